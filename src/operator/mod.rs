//! The process: flags, logs, the lease, metrics, and a worker for each cluster.

mod admission;
mod controller;
pub mod flags;
mod lease;
mod logs;
mod metrics;
mod worker;

use std::net::Ipv6Addr;
use std::sync::Arc;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::signal::unix::{SignalKind, signal};

use crate::api::names;
use crate::clients::http::Http;
use crate::clients::kubelet::Kubelets;
use crate::clients::kubernetes::Kubernetes;
use crate::clients::{self, Clients};
use crate::observe::{pauses, spawn};
use admission::Admission;
use flags::Flags;
use lease::Lease;
use metrics::Metrics;
use worker::Shared;

type Failure = Box<dyn std::error::Error>;

/// Runs until SIGTERM or SIGINT. All progress lives in Kubernetes and etcd, so there is nothing to finish first.
pub async fn run(flags: Flags) -> Result<(), Failure> {
    logs::init(&flags);
    clients::install_tls_provider();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let client = kube::Client::try_from(kube_config(&flags).await?)?;
    let metrics = Arc::new(Metrics::new(&flags.environment));
    // As in Go. The second is for a machine without IPv6.
    let both_families =
        flags.listen.ip().is_unspecified().then_some((Ipv6Addr::UNSPECIFIED, flags.listen.port()).into());
    let addresses: Vec<_> = both_families.into_iter().chain([flags.listen]).collect();
    let listener = tokio::net::TcpListener::bind(&addresses[..]).await;
    let listener = listener.map_err(|error| format!("cannot listen on {} (--listen): {error}", flags.listen))?;
    let _server = spawn(metrics::serve(listener, metrics.clone()));

    // With a client of its own, so that a busy fleet cannot delay a renewal.
    let lease = Lease::new(Kubernetes::new(client.clone()), &flags)?;
    let (http, kubernetes) = (Http::new(flags.proxy.then(|| client.clone()))?, Kubernetes::new(client));
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        namespace = flags.namespace,
        identity = lease.identity,
        "starting"
    );
    let work = async {
        let (allowed_hosts, account) =
            (flags.allowed_hosts.clone().into(), own_account(&kubernetes).await.map(Arc::new));
        let mover_image = flags.mover_image.as_deref().map(Arc::from);
        let kubelets = account.as_deref().and_then(|account| kubelets(&kubernetes, account, &flags));
        let shared = Shared {
            clients: Clients {
                http,
                kubernetes,
                etcd: Default::default(),
                allowed_hosts,
                account,
                mover_image,
                kubelets,
            },
            admission: Admission::new(),
            first_looks: Admission::new(),
            identity: lease.identity.as_str().into(),
            metrics,
        };
        if !flags.leader_elect {
            return controller::run(&shared, &flags).await;
        }
        loop {
            let held = lease.acquire().await;
            tokio::select! {
                biased;
                () = lease.keep(held) => tracing::warn!("lost the lease, and stopped writing"),
                () = controller::run(&shared, &flags) => {}
            }
        }
    };
    tokio::select! {
        () = work => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    if flags.leader_elect {
        lease.release().await;
    }
    tracing::info!("stopped");
    Ok(())
}

fn kubelets(kubernetes: &Kubernetes, (namespace, own): &(String, String), flags: &Flags) -> Option<Arc<Kubelets>> {
    let interval = Some(Duration::from_secs(flags.disk_interval.into())).filter(|it| !it.is_zero())?;
    let kubelets = Kubelets::new(kubernetes.clone(), (namespace.clone(), names::stats_account(own)), interval);
    kubelets.inspect_err(|error| tracing::warn!(%error, "the use of volumes stays unknown")).ok().map(Arc::new)
}

/// Until it is known, any cluster beside the operator could have its pods run under it.
async fn own_account(kubernetes: &Kubernetes) -> Option<(String, String)> {
    let mut waits = pauses(Duration::from_millis(200));
    loop {
        match kubernetes.own_account().await {
            Ok(account) => return account,
            Err(error) => tracing::warn!(%error, "cannot learn its own ServiceAccount"),
        }
        tokio::time::sleep(waits.next().unwrap_or_default()).await;
    }
}

async fn kube_config(flags: &Flags) -> Result<kube::Config, Failure> {
    let url = flags.masterhost.as_deref().filter(|host| !host.is_empty()).map(|host| {
        let url = if host.contains("://") { host.to_owned() } else { format!("https://{host}") };
        url.parse::<http::Uri>().map_err(|error| format!("--masterhost {host}: {error}"))
    });
    let url = url.transpose()?;
    let mut config = match flags.kubecfg_file.as_deref().filter(|path| !path.is_empty()) {
        Some(path) => {
            let file = Kubeconfig::read_from(path).map_err(|error| format!("--kubecfg-file: {error}"))?;
            kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?
        }
        None => match (kube::Config::infer().await, &url) {
            (Err(_), Some(url)) => kube::Config::new(url.clone()),
            (inferred, _) => {
                inferred.map_err(|error| format!("no Kubernetes cluster to talk to; give --kubecfg-file ({error})"))?
            }
        },
    };
    config.cluster_url = url.unwrap_or(config.cluster_url);
    Ok(config)
}
