//! A real Prometheus that scrapes series which come and go, and writes them through the coordinator Service.

use std::fmt::Write as _;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use parking_lot::Mutex;
use reqwest::Client;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::process::{Child, Command};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::blocks::now;
use crate::database::{range_query, send};
use crate::ledger::parse_samples;
use crate::proxy::HUB;
use crate::{Cluster, Ledger, eventually, on_real_m3};

const METRIC: &str = "churn";
/// In seconds, of a series that comes and goes.
const LIFE: u64 = 20;

/// Runs until it is dropped.
pub struct Prometheus {
    sender: Sender,
    folder: PathBuf,
    process: Child,
    _tasks: JoinSet<()>,
}

#[derive(Clone)]
struct Sender {
    url: String,
    client: Client,
    ledger: Ledger,
    /// The ledger has every sample from before this Unix second.
    recorded_until: Arc<Mutex<u64>>,
}

/// Half of the series stay, and the others are replaced one after another. The stand-in writes them singly, so it gets few.
fn exposition(time: u64) -> String {
    let (count, mut text) = (if on_real_m3() { 100 } else { 3 }, String::new());
    for slot in 0..count {
        let generation = (time + slot) / LIFE;
        writeln!(text, "{METRIC}{{n=\"{slot}\"}} {time}\n{METRIC}{{n=\"{slot}-{generation}\"}} {time}").ok();
    }
    text
}

impl Prometheus {
    /// Returns once the database has acknowledged its first samples.
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        let (lab, mut tasks) = (cluster.lab(), JoinSet::new());
        let exporter = TcpListener::bind((HUB, 0)).await?;
        let config = json!({
            "global": {"scrape_interval": if on_real_m3() { "5s" } else { "1s" }},
            "scrape_configs": [{"job_name": "e2e", "static_configs": [{"targets": [exporter.local_addr()?]}]}],
            "remote_write": [{
                "url": cluster.database()?.remote_write_url(),
                "remote_timeout": "10s",
                // One shard sends in order, so its latest timestamp vouches for all the earlier ones.
                "queue_config": {"max_shards": 1, "batch_send_deadline": "1s", "max_backoff": "1s"},
                "write_relabel_configs": [{"source_labels": ["__name__"], "regex": METRIC, "action": "keep"}],
            }],
        });
        let routes = Router::new().fallback(async || exposition(now()));
        tasks.spawn(async move { drop(axum::serve(exporter, routes).await) });

        let folder = lab.state().join(format!("prometheus-{}", lab.namespace()));
        std::fs::create_dir(&folder)?;
        std::fs::write(folder.join("prometheus.yml"), config.to_string())?;
        let log = File::create(lab.state().join(format!("logs/prometheus-{}.log", lab.namespace())))?;
        let address = TcpListener::bind((HUB, 0)).await?.local_addr()?;
        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command.arg(format!("--web.listen-address={address}")).current_dir(&folder);
        let process = command.stdout(log.try_clone()?).stderr(log).kill_on_drop(true).spawn()?;

        let sender = Sender {
            url: format!("http://{address}"),
            client: Client::builder().no_proxy().tls_certs_only([]).build()?,
            ledger: Ledger::new(METRIC),
            recorded_until: Arc::new(Mutex::new(now())),
        };
        tasks.spawn(sender.clone().keep_recording());
        let prometheus = Self { sender, folder, process, _tasks: tasks };
        prometheus.wait_sent().await?;
        Ok(prometheus)
    }

    /// What its own storage holds of the time that the database has acknowledged.
    pub fn ledger(&self) -> Ledger {
        self.sender.ledger.clone()
    }

    /// Waits until the ledger has all that was scraped so far. Fails if the database has refused a sample.
    pub async fn wait_sent(&self) -> Result<()> {
        let called = now();
        eventually("Prometheus to have sent its samples", async || {
            let until = *self.sender.recorded_until.lock();
            ensure!(until > called, "it is {} s behind", called - until);
            Ok(())
        })
        .await?;
        let failed = self.sender.gauge("samples_failed_total").await?;
        ensure!(failed == 0, "Prometheus gave up on {failed} samples");
        Ok(())
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        self.process.start_kill().ok();
        // Whatever is left goes with the lab.
        std::fs::remove_dir_all(&self.folder).ok();
    }
}

impl Sender {
    async fn gauge(&self, name: &str) -> Result<u64> {
        let scrape = send(self.client.get(format!("{}/metrics", self.url))).await?;
        let line = scrape.lines().find(|line| line.starts_with(&format!("prometheus_remote_storage_{name}{{")));
        let value = line.and_then(|line| line.rsplit(' ').next()).with_context(|| format!("no metric {name}"))?;
        Ok(value.parse::<f64>()? as u64)
    }

    async fn keep_recording(self) {
        loop {
            // A lasting failure shows in `wait_sent`.
            self.record().await.ok();
            sleep(Duration::from_secs(1)).await;
        }
    }

    async fn record(&self) -> Result<()> {
        let from = *self.recorded_until.lock();
        let until = self.gauge("queue_highest_sent_timestamp_seconds").await?;
        if until > from {
            let query = range_query(&format!("{}/api/v1", self.url), METRIC, from * 1000 - 1, until * 1000)?;
            for (id, points) in parse_samples(&serde_json::from_str(&send(self.client.get(query)).await?)?)? {
                for (time, value) in points.range(from * 1000..until * 1000) {
                    self.ledger.record(id.clone(), *time, *value);
                }
            }
            *self.recorded_until.lock() = until;
        }
        Ok(())
    }
}
