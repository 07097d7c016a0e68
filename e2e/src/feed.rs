//! The feed: samples that are spread over the coordinators, and a judge of every window that rules make of them.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use parking_lot::Mutex;
use reqwest::Client;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::database::{range_query, send};
use crate::ledger::parse_samples;
use crate::windows::{Reading, Rule, SERIES, WINDOW};
use crate::{Cluster, Database, Lab, Samples, eventually, text, within};

const PAUSE: Duration = Duration::from_millis(1300);
/// In each round. Each has a connection of its own, and a series is in another one each time.
const REQUESTS: u64 = 3;
/// For a result that an aggregator has to send again.
const STRAGGLING: Duration = Duration::from_secs(20);

#[derive(Default)]
struct Log {
    readings: Vec<Reading>,
    failures: Vec<String>,
    is_over: bool,
}

/// Writes until it is dropped.
#[must_use = "end it with `check`, or its findings are lost"]
pub struct Feed {
    lab: Lab,
    api: String,
    policy: String,
    client: Client,
    started: u64,
    log: Arc<Mutex<Log>>,
    task: JoinHandle<()>,
    /// The end of the first window that is judged.
    first: Option<u64>,
    /// What was done, and the end of the window in which it was over.
    steps: Vec<(&'static str, u64)>,
}

fn now_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

impl Feed {
    /// The results are read from the cluster's last namespace.
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        let (lab, database, log) = (cluster.lab().clone(), cluster.database()?, Arc::<Mutex<Log>>::default());
        let object = cluster.get().await?;
        let namespace = crate::items(&object["spec"]["namespaces"]).last().context("no namespace")?;
        Ok(Self {
            api: database.remote_write_url().replace("/prom/remote/write", ""),
            policy: format!(
                "{}s:{}",
                WINDOW / 1000,
                text(&namespace["options"]["retentionOptions"]["retentionPeriod"])
            ),
            client: Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(30)).build()?,
            started: now_millis(),
            task: tokio::spawn(keep_writing(lab.clone(), database, log.clone())),
            lab,
            log,
            first: None,
            steps: Vec::new(),
        })
    }

    /// All that a query finds of a metric, by series and by the end of the window.
    pub async fn results(&self, metric: &str) -> Result<Samples> {
        let request = self.client.get(range_query(&self.api, metric, self.started, now_millis())?);
        let request = request.header("M3-Metrics-Type", "aggregated").header("M3-Storage-Policy", &self.policy);
        parse_samples(&serde_json::from_str(&send(request).await?)?)
    }

    /// Waits until the metric has a window that ends at this Unix millisecond or later, and returns the first such end.
    pub async fn wait_result(&self, metric: &str, earliest: u64) -> Result<u64> {
        eventually(&format!("a result of {metric}"), async || {
            let results = self.results(metric).await?;
            let ends = results.values().filter_map(|points| Some(*points.range(earliest..).next()?.0));
            ends.max().context("there is none yet")
        })
        .await
    }

    /// Waits until the rules hold. The first window may be partial, and `Increase` needs a whole one before its own.
    pub async fn begin_judging(&mut self) -> Result<()> {
        self.first = Some(self.wait_result(Rule::PlainRollup.metric(), 0).await? + 2 * WINDOW);
        self.lab.note("judging the windows");
        Ok(())
    }

    /// Waits until the point of a window at which no result is on its way, which a killed leader would take with it.
    pub async fn between_results(&self) {
        sleep(Duration::from_millis((WINDOW + 3300 - now_millis() % WINDOW) % WINDOW)).await;
    }

    /// The windows since the last call are counted under this name.
    pub fn mark(&mut self, step: &'static str) {
        self.lab.note(&format!("done: {step}"));
        self.steps.push((step, now_millis().next_multiple_of(WINDOW)));
    }

    /// Writes one more round, early in a window, which is then the last to be judged.
    pub async fn stop(&mut self, step: &'static str) -> Result<()> {
        sleep(Duration::from_millis(WINDOW + WINDOW / 10 - now_millis() % WINDOW)).await;
        self.log.lock().is_over = true;
        (&mut self.task).await?;
        let last = self.log.lock().readings.last().context("nothing was written")?.time;
        self.steps.push((step, (last + 1).next_multiple_of(WINDOW)));
        Ok(())
    }

    /// Fails if a write has failed.
    pub fn check_writes(&self) -> Result<()> {
        let Log { failures, is_over, .. } = &*self.log.lock();
        ensure!(failures.is_empty(), "{} writes failed; the first: {}", failures.len(), failures[0]);
        ensure!(*is_over || !self.task.is_finished(), "the feed died");
        Ok(())
    }

    /// Fails on any window up to the last mark that is missing or wrong. Prints how many it has compared.
    pub async fn check(&self) -> Result<()> {
        let last = self.steps.last().context("no step is marked")?.1;
        self.wait_result(Rule::IncreaseRollup.metric(), last).await?;
        self.check_writes()?;
        let lines = within(STRAGGLING, "every window to be exact", async || self.compare().await).await?;
        lines.iter().for_each(|line| self.lab.note(line));
        Ok(())
    }

    async fn compare(&self) -> Result<Vec<String>> {
        let (mut found, mut lines, mut faults) = (Vec::new(), Vec::new(), Vec::new());
        for rule in Rule::ALL {
            let expected = rule.apply(&self.log.lock().readings);
            found.push((rule, expected, self.results(rule.metric()).await?));
        }
        let mut first = self.first.context("judging has not begun")?;
        for (step, last) in self.steps.iter().copied() {
            let mut counts = Vec::new();
            for (rule, expected, stored) in &found {
                let mut count = 0;
                for (id, points) in expected {
                    for (end, value) in points.range(first..).take_while(|(end, _)| **end <= last) {
                        let stored = stored.get(id).and_then(|points| points.get(end));
                        if stored != Some(value) {
                            faults.push((*end, format!("{step}: {id} at {} is {stored:?}, not {value}", end / 1000)));
                        }
                        count += 1;
                    }
                }
                ensure!(count > 0, "{step} has no window of {rule:?}");
                counts.push(format!("{count} of {rule:?}"));
            }
            let windows = (last - first) / WINDOW + 1;
            lines.push(format!("== {step}: {windows} windows are exact, in points: {}", counts.join(", ")));
            first = last + WINDOW;
        }
        faults.sort();
        let shown: Vec<_> = faults.iter().take(60).map(|(_, fault)| fault.as_str()).collect();
        ensure!(
            faults.is_empty(),
            "{} points are not; it is {} now:\n{}",
            faults.len(),
            crate::now(),
            shown.join("\n")
        );
        Ok(lines)
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn keep_writing(lab: Lab, database: Database, log: Arc<Mutex<Log>>) {
    for round in 1.. {
        let time = now_millis();
        let write = async |request| {
            let numbers = (0..SERIES).filter(|number| (number + round) % REQUESTS == request);
            let readings: Vec<_> = numbers.map(|number| Reading { number, round, time }).collect();
            match write(&database, &readings).await {
                Ok(()) => log.lock().readings.extend(readings),
                Err(error) => {
                    lab.note(&format!("FAULT: a write failed: {error:#}"));
                    log.lock().failures.push(format!("{error:#}"));
                }
            }
        };
        let pause = sleep(PAUSE);
        join_all((0..REQUESTS).map(write)).await;
        if log.lock().is_over {
            return;
        }
        pause.await;
    }
}

/// Tries again only if it reached no coordinator, since a sample that one has refused may still count in a sum.
async fn write(database: &Database, readings: &[Reading]) -> Result<()> {
    let attempt = || database.remote_write(readings.iter().flat_map(Reading::series).collect());
    match attempt().await {
        Err(error) if error.downcast_ref().is_some_and(reqwest::Error::is_connect) => attempt().await,
        outcome => outcome,
    }
}
