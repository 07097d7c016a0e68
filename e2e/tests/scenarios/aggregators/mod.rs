//! Aggregators and rules: every window is exact, whatever is done to the cluster.

mod resizing;
mod restarts;
mod switching;

use e2e::prelude::*;
use e2e::{AGGREGATOR_IMAGE, Blocks, Feed, Rule, WINDOW};

const COARSE: &str = "coarse";

/// With a namespace that downsamples every series.
fn downsampling() -> Manifest {
    let blocks = Blocks::staying_open();
    let mut coarse = blocks.namespace(COARSE);
    let attributes = json!({"resolution": format!("{}s", WINDOW / 1000)});
    coarse["options"]["aggregationOptions"] = json!({"aggregations": [{"aggregated": true, "attributes": attributes}]});
    Manifest::new("metrics").spec(json!({"namespaces": [blocks.namespace("default"), coarse]}))
}

/// One pair, with short waits.
pub fn quick_aggregator() -> Value {
    let times = json!({"bufferDurationForPastTimedMetric": "2s", "electionManager": {"election": {"ttlSeconds": 4}}});
    json!({"image": AGGREGATOR_IMAGE, "numberOfShards": 8, "configOverrides": {"aggregator": times}})
}

/// The part of a spec that adds that pair, and the feed's rules.
fn aggregating() -> Value {
    json!({"aggregator": quick_aggregator(), "rules": Rule::spec(COARSE)})
}

/// On a cluster that is ready, and whose Service spreads one sender over three coordinators.
async fn start_judging(cluster: &Cluster) -> Result<Feed> {
    let service = cluster.lab().get(Kind::Service, "m3coordinator-metrics").await?["spec"].take();
    let labels = service["selector"].as_object().context("no selector")?.iter();
    let selector = Vec::from_iter(labels.map(|(name, value)| format!("{name}={}", text(value)))).join(",");
    assert_eq!(service["sessionAffinity"], "None");
    assert_eq!(cluster.lab().names(Kind::Pod, &selector).await?.len(), 3);
    let mut feed = Feed::start(cluster).await?;
    feed.begin_judging().await?;
    Ok(feed)
}

/// Changes if any pod of the scenario comes, goes or restarts.
async fn processes(lab: &Lab) -> Result<Vec<(String, u64)>> {
    Ok(lab.list(Kind::Pod, "").await?.into_iter().map(Pod).map(|pod| (pod.uid().into(), pod.restarts())).collect())
}
