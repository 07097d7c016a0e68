//! The works, and what they share.

mod churn;
mod console;
mod cures;
mod fleet;
mod loaded;
mod operations;
mod scale;
mod sizing;

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail};
use e2e::{Kind, Lab, Manifest};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::audit;
use crate::figures::Figures;
use crate::hollow::Hollow;
use crate::script::Script;
use crate::subject::Subject;

/// After this an operation counts as unfinished.
const LIMIT: Duration = Duration::from_secs(900);

const SERIES: usize = 200_000;
const FLEET: usize = 100;

/// A work may end in `:SIZE`.
fn name_and_size(work: &str) -> Result<(&str, Option<usize>)> {
    let (name, size) = work.split_once(':').map_or((work, None), |(name, size)| (name, Some(size)));
    Ok((name, size.map(str::parse).transpose().with_context(|| format!("the size in {work}"))?))
}

pub async fn by_script(work: &str, script: &Script, figures: &Figures) -> Result<()> {
    match name_and_size(work)? {
        ("loaded", size) => loaded::run(&script.lab, figures, size.unwrap_or(SERIES), Some(script)).await,
        ("fleet", size) => fleet::by_script(&script.lab, figures, size.unwrap_or(FLEET)).await,
        (name, _) => timeout(LIMIT, operations::by_script(name, script, figures)).await?,
    }
}

pub async fn run(work: &str, lab: &Lab, subject: &mut Subject, figures: &Figures) -> Result<()> {
    let (name, size) = name_and_size(work)?;
    let (size_or, hollow) = (|default: usize| size.unwrap_or(default), Hollow::default());
    match name {
        "loaded" => loaded::run(lab, figures, size_or(SERIES), None).await,
        "create" | "create-managed" | "upgrade" | "grow" | "shrink" => operations::run(name, lab, figures).await,
        "cures" => cures::run(lab, figures, size_or(SERIES)).await,
        "sizing" => sizing::run(lab, figures, size_or(500_000)).await,
        "fleet" => fleet::apply(lab, subject, figures, size_or(FLEET)).await,
        "hung" => hollow.host(lab, fleet::beside_hung_clusters(lab, figures)).await,
        "clusters" => hollow.host(lab, scale::clusters(lab, subject, figures, &hollow, size_or(1000))).await,
        "nodes" => hollow.host(lab, scale::nodes(lab, subject, figures, size_or(300))).await,
        "foreign" => hollow.host(lab, scale::foreign_pods(lab, subject, figures, size_or(5000))).await,
        "churn" => hollow.host(lab, churn::run(lab, subject, figures, size_or(60))).await,
        _ => bail!("no work is called {name}"),
    }
}

/// `None` for what did not finish.
fn put_time(figures: &Figures, figure: &str, time: Option<Duration>) -> Result<()> {
    match time {
        Some(time) => figures.seconds(figure, time),
        None => figures.put(&format!("{figure} (s)"), format!("unfinished at {}", LIMIT.as_secs())),
    }
}

/// Three groups of `size`, in a form that 0.14 can run too: it supplies no defaults for a namespace, and its default
/// host ID loses a node's data at each restart.
fn manifest(name: &str, size: u32) -> Manifest {
    let options = json!({
        "bootstrapEnabled": true,
        "flushEnabled": true,
        "writesToCommitLog": true,
        "cleanupEnabled": true,
        "snapshotEnabled": true,
        "retentionOptions": {
            "retentionPeriod": "4h",
            "blockSize": "2h",
            "bufferFuture": "10m",
            "bufferPast": "10m",
            "blockDataExpiry": true,
            "blockDataExpiryAfterNotAccessPeriod": "5m",
        },
        "indexOptions": {"enabled": true, "blockSize": "2h"},
        "aggregationOptions": {"aggregations": [{"aggregated": false}]},
    });
    let spec = json!({"namespaces": [{"name": "default", "options": options}], "podIdentityConfig": {"sources": []}});
    Manifest::new(name).sizes(&[size; 3]).spec(spec)
}

/// For any machine, and without volumes.
fn hollow_manifest(name: &str, size: u32) -> Manifest {
    let anywhere = |manifest: Manifest, group| manifest.group(group, json!({"nodeAffinityTerms": null}));
    (0..3).fold(manifest(name, size).without_volumes(), anywhere)
}

/// Several at a time, and with no kubectl in between.
async fn create_all(kind: Kind, objects: impl Iterator<Item = (Lab, Value)>) -> Result<()> {
    let create = async |(lab, object): (Lab, Value)| {
        lab.api(kind).create(&Default::default(), &serde_json::from_value(object)?).await?;
        Ok(())
    };
    stream::iter(objects).map(create).buffer_unordered(16).try_collect().await
}

/// What an operator spends from one moment to another.
struct Meter {
    began: SystemTime,
    stopwatch: Instant,
    processor_time: Duration,
}

impl Meter {
    fn start(subject: &Subject) -> Result<Self> {
        Ok(Self { began: SystemTime::now(), stopwatch: Instant::now(), processor_time: subject.processor_time()? })
    }

    async fn stop(self, what: &str, lab: &Lab, subject: &Subject, figures: &Figures) -> Result<()> {
        let (time, ended) = (self.stopwatch.elapsed(), SystemTime::now());
        figures.seconds(what, time)?;
        figures.seconds(&format!("{what}: CPU"), subject.processor_time()? - self.processor_time)?;
        let mut requests = audit::requests_since(lab, self.began).await?;
        requests.retain(|request| request.at <= ended);
        figures.put(&format!("{what}: requests"), requests.len())?;
        audit::show(&requests);
        Ok(())
    }
}
