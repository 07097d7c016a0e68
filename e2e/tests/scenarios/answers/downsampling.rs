//! Coordinators that each downsample what they receive.

use e2e::prelude::*;
use e2e::{Blocks, TimeSeries, now};

use super::{COMPLETE, wait_complete};

const SERIES: usize = 40;
const LAST: u8 = 6;

fn downsampling() -> Manifest {
    let blocks = Blocks::staying_open();
    let mut coarse = blocks.namespace("coarse");
    let every_series = json!({"resolution": "5s", "downsampleOptions": {"all": true}});
    coarse["options"]["aggregationOptions"] =
        json!({"aggregations": [{"aggregated": true, "attributes": every_series}]});
    Manifest::new("metrics").spec(json!({"namespaces": [blocks.namespace("default"), coarse]}))
}

/// Counts each series up to `LAST`, with a new connection for every sample.
async fn send(cluster: &Cluster, metric: &str, count: usize) -> Result<()> {
    let database = cluster.database()?;
    for number in (0..count).map(|number| number.to_string()) {
        let start = now() * 1000;
        for value in 1..=LAST {
            let sample =
                TimeSeries::new(&[("__name__", metric), ("n", &number)], start + u64::from(value), value.into());
            database.remote_write(vec![sample]).await?;
        }
    }
    Ok(())
}

/// For each node and series, the value of the latest window.
async fn downsampled(cluster: &Cluster, metric: &str, count: usize) -> Result<Vec<f64>> {
    let (database, times, mut values) = (cluster.database()?, now() - 900..now() + 60, Vec::new());
    for ip in cluster.each_pod(Pod::ip).await? {
        for id in (0..count).map(|number| format!(r#"{{__name__="{metric}",n="{number}"}}"#)) {
            let points = database.node_points(&ip, "coarse", &id, &times).await?;
            values.push(*points.values().next_back().with_context(|| format!("{ip} has no window of {id}"))?);
        }
    }
    Ok(values)
}

#[test]
#[ignore = "needs the lab"]
fn a_window_holds_its_last_sample_and_inexact_rules_are_refused() {
    scenario(async |lab| {
        let cluster = lab.create(&downsampling()).await?;
        cluster.wait_settled().await?;
        eventually("downsampling to begin", async || {
            send(&cluster, "first", 1).await?;
            downsampled(&cluster, "first", 1).await
        })
        .await?;
        send(&cluster, "steps", SERIES).await?;
        eventually("each window to hold its last sample", async || {
            let values = downsampled(&cluster, "steps", SERIES).await?;
            let wrong = values.iter().filter(|value| **value as u8 != LAST).count();
            ensure!(wrong == 0, "{wrong} of {} copies of a window hold an earlier one", values.len());
            Ok(())
        })
        .await?;
        wait_complete(&cluster).await?;

        cluster.patch(json!({"sessionAffinity": "None"})).await?;
        assert_eq!(cluster.wait_reason(COMPLETE, "SendersSpread").await?["status"], "False");
        cluster.wait_ready().await?;
        cluster.patch(json!({"sessionAffinity": "ClientIP"})).await?;
        wait_complete(&cluster).await?;

        let pods = cluster.each_pod(Pod::uid).await?;
        let rollup = json!({
            "name": "total",
            "filter": "__name__:steps",
            "transforms": [{"rollup": {"metricName": "total", "groupBy": ["job"], "aggregations": ["Sum"]}}],
            "storagePolicies": [{"resolution": "5s", "retention": "4h"}],
        });
        let overrides = json!({"coordinator": {"downsample": {"rules": {"rollupRules": [rollup]}}}});
        cluster.patch(json!({"configOverrides": overrides, "rollout": {"trigger": "Automatic"}})).await?;
        cluster.wait_reason("Stalled", "RulesRefused").await?;
        cluster.patch(json!({"configOverrides": null})).await?;
        cluster.wait_ready().await?;
        assert_eq!(cluster.each_pod(Pod::uid).await?, pods);
        Ok(())
    });
}
