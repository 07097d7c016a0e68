use std::{env, fs, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use axum::Router;
use stand_in::{
    aggregator::{self, Aggregator},
    config::Config,
    coordinator::{self, Coordinator},
    etcd::Etcd,
    kv::Kv,
    node::{self, Node},
    peer::Peers,
    topology,
};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let result = tokio::select! {
        result = run() => result,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };
    if let Err(error) = &result {
        eprintln!("fatal: {error:#}");
    }
    // Dropping the runtime would wait for DNS look-ups in progress.
    std::process::exit(i32::from(result.is_err()))
}

async fn run() -> Result<()> {
    eprintln!("this is a stand-in for tests, not M3");
    let config = Config::parse(&config_files()?, &|name| env::var(name).ok())?;
    let host_id = match &config.db {
        Some(db) => db.host_id.resolve().await?,
        None => String::new(),
    };
    let service = &config.service;
    let kv: Arc<dyn Kv> = match config.db.as_ref().and_then(|db| db.static_topology.clone()) {
        Some(fixed) => fixed,
        None => {
            let (endpoints, tls) = service.etcd()?;
            Arc::new(Etcd::connect(endpoints, tls).await?)
        }
    };
    let mut tasks = JoinSet::new();
    if let Some((id, settings)) = &config.aggregator {
        let aggregator = Aggregator::start(id.resolve().await?, &service.env, settings, &kv).await?;
        serve(&mut tasks, &settings.sample_address, aggregator::sample_routes(&aggregator)).await?;
        serve(&mut tasks, &settings.http_address, aggregator::http_routes(&aggregator)).await?;
        return aggregator.run().await;
    }

    let topology = topology::watch(&kv, &service.env).await?;
    let peers = Peers::new()?;
    if let Some(db) = &config.db {
        eprintln!("host ID {host_id}");
        let node = Node::open(host_id, &service.env, &db.data_dir, &kv, &topology)?;
        serve(&mut tasks, &db.peer_address, node::peer_routes(&node)).await?;
        serve(&mut tasks, &db.http_address, node::http_routes(&node)).await?;
        if !db.debug_address.is_empty() {
            serve(&mut tasks, &db.debug_address, node::debug_routes(&node)).await?;
        }
        tasks.spawn(node.run(peers.clone(), mark_delay()?));
    }
    if let Some(settings) = config.coordinator {
        let coordinator = Coordinator::start(&settings, service, &kv, &topology, peers).await?;
        serve(&mut tasks, &settings.address, coordinator::routes(&coordinator)).await?;
        tasks.spawn(coordinator::flush_windows(coordinator.clone()));
        if let Some(address) = &settings.results_address {
            serve(&mut tasks, address, coordinator::result_routes(&coordinator)).await?;
        }
        if let Some(address) = &settings.carbon_address {
            tasks.spawn(coordinator::ingest_carbon(listen(address).await?, coordinator));
        }
    }
    tasks.join_next().await.context("nothing to run")??
}

fn config_files() -> Result<Vec<String>> {
    let mut files = Vec::new();
    let mut arguments = env::args().skip(1);
    while let Some(flag) = arguments.next() {
        let path = match flag.split_once('=') {
            Some(("-f" | "--f", path)) => path.to_owned(),
            None if flag == "-f" || flag == "--f" => arguments.next().context("-f needs a file")?,
            _ => bail!("flag provided but not defined: {flag}"),
        };
        files.push(fs::read_to_string(&path).with_context(|| format!("reading {path}"))?);
    }
    ensure!(!files.is_empty(), "usage: m3dbnode -f CONFIG [-f CONFIG]...");
    Ok(files)
}

fn mark_delay() -> Result<Duration> {
    let milliseconds = match env::var("STAND_IN_MARK_DELAY_MS") {
        Ok(text) => text.parse().context("STAND_IN_MARK_DELAY_MS")?,
        Err(_) => 1000,
    };
    Ok(Duration::from_millis(milliseconds))
}

async fn listen(address: &str) -> Result<TcpListener> {
    // Go reads ":9000" and "0.0.0.0:9000" as every interface, of both families.
    let listener = match address.trim_start_matches("0.0.0.0").strip_prefix(':') {
        Some(port) => {
            TcpListener::bind(
                &[format!("[::]:{port}").parse::<std::net::SocketAddr>()?, format!("0.0.0.0:{port}").parse()?][..],
            )
            .await
        }
        None => TcpListener::bind(address).await,
    };
    listener.with_context(|| format!("listening on {address}"))
}

async fn serve(tasks: &mut JoinSet<Result<()>>, address: &str, routes: Router) -> Result<()> {
    let listener = listen(address).await?;
    tasks.spawn(async move { Ok(axum::serve(listener, routes).await?) });
    Ok(())
}
