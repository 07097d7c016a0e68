//! Restarts, which hide the open block's series unless cold writes are on, and `reindex`.

use e2e::prelude::*;
use e2e::{Blocks, Series, now, on_real_m3};

use super::{COMPLETE, restart, wait_complete};
use crate::faults::{A0, B0, C0, went_down, with_own_config};
use crate::recorded::Recording;

/// As a drain does.
async fn evict(cluster: &Cluster, name: &str) -> Result<()> {
    let (lab, pod) = (cluster.lab(), cluster.pod(name).await?);
    let path = format!("/api/v1/namespaces/{}/pods/{name}/eviction", lab.namespace());
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}).to_string();
    let create = ["create", "--raw", &path, "-f", "-"];
    eventually("the budget to allow an eviction", async || lab.kubectl_with(&create, &eviction).await).await?;
    cluster.wait_restarted(&pod).await
}

/// How many nodes have the series in their index.
async fn indexed_on(cluster: &Cluster, series: Series) -> Result<usize> {
    let (database, times, mut count) = (cluster.database()?, series.timestamp()..series.timestamp() + 1, 0);
    for ip in cluster.each_pod(Pod::ip).await? {
        count += usize::from(database.node_index(&ip, "default", "e2e", &times).await?.contains(&series.id()));
    }
    Ok(count)
}

/// M3 lists a series for as long as it has one of its blocks in memory, which each read prolongs.
async fn forget_late_series(cluster: &Cluster) -> Result<()> {
    cluster.wait_file("data/default/*/*-1-checkpoint.db").await?;
    cluster.wait_snapshot(A0).await?;
    let counted = cluster.database()?.node_metric(cluster.pod(A0).await?.ip(), "database_series_cold_writes").await?;
    ensure!(counted == 1.0, "the alert's metric counts {counted} late samples");
    restart(cluster).await
}

#[test]
#[ignore = "needs the lab"]
fn a_restart_and_an_eviction_hide_nothing() {
    scenario(async |lab| {
        let cluster = lab.create(&Manifest::new("metrics")).await?;
        let mut monitor = cluster.monitor().await?;
        cluster.wait_snapshot(A0).await?;
        restart(&cluster).await?;
        assert_eq!(went_down(&monitor.audit().await?), [A0, B0, C0]);
        let readings = monitor.readings()?;
        assert!(readings.between_turns > 0 && readings.at_ready > 0, "the reader slept: {readings:?}");

        evict(&cluster, B0).await?;
        assert_eq!(went_down(&monitor.finish().await?), [B0]);
        wait_complete(&cluster).await
    });
}

#[test]
#[ignore = "needs the lab"]
fn reindex_brings_back_a_series_that_was_new_to_a_closed_block() {
    scenario(async |lab| {
        let cluster = lab.create(&Manifest::new("metrics")).await?;
        let (mut monitor, database) = (cluster.monitor().await?, cluster.database()?);
        let late = Series::fresh().at(Blocks::staying_open().start_of(now()) - 60);
        database.write(late).await?;
        if on_real_m3() {
            forget_late_series(&cluster).await?;
            monitor.audit().await?;
        }
        eventually("every node to hold the series, and none to list it", async || {
            for ip in cluster.each_pod(Pod::ip).await? {
                ensure!(database.node_holds(&ip, "default", late).await?, "{ip} lacks it");
            }
            ensure!(indexed_on(&cluster, late).await? == 0, "it is still in an index");
            Ok(())
        })
        .await?;
        assert!(!database.finds(late).await?);

        let last = cluster.pod(C0).await?;
        cluster.annotate("reindex=1").await?;
        cluster.wait_restarted(&last).await?;
        let is_done = |cluster: &Value| cluster["metadata"]["annotations"][key("reindex")].is_null();
        lab.wait_object(Kind::Cluster, "metrics", "to drop the request", is_done).await?;
        assert_eq!(indexed_on(&cluster, late).await?, 3);
        assert!(database.finds(late).await?);
        assert_eq!(monitor.finish().await?.went_down, [A0, B0, C0]);
        Ok(())
    });
}

/// The namespace is stored as 0.15 stored it, and the operator can reach it only through a coordinator.
#[test]
#[ignore = "needs the lab"]
fn cold_writes_reach_an_existing_namespace_under_an_own_config() {
    scenario(async |lab| {
        let namespace = Blocks::staying_open().namespace("default");
        let mut without = namespace.clone();
        without["options"]["coldWritesEnabled"] = json!(false);
        let manifest = with_own_config(lab, LAB_ETCD).await?;
        let cluster = lab.create(&manifest.spec(json!({"namespaces": [without]}))).await?;
        assert_eq!(cluster.wait_reason(COMPLETE, "ColdWritesOff").await?["status"], "False");

        let (mut monitor, early) = (cluster.monitor_by_id().await?, Series::fresh());
        cluster.database()?.write(early).await?;
        cluster.wait_snapshot(A0).await?;
        evict(&cluster, A0).await?;
        assert_eq!(indexed_on(&cluster, early).await?, 2, "the fault did not show, so its cure proves nothing");

        cluster.patch(json!({"namespaces": [namespace]})).await?;
        assert_eq!(cluster.wait_reason(COMPLETE, "IndexSuspect").await?["status"], "False");
        assert_eq!(cluster.database()?.namespaces().await?["default"]["coldWritesEnabled"], true);
        restart(&cluster).await?;
        wait_complete(&cluster).await?;
        monitor.start_reading().await?;
        assert_eq!(indexed_on(&cluster, early).await?, 3);
        monitor.finish().await.map(drop)
    });
}

#[test]
#[ignore = "needs the lab"]
fn an_eviction_hides_nothing_in_a_namespace_that_the_go_operator_made() {
    scenario(async |lab| {
        let recording = Recording::load(lab)?;
        let cluster = recording.play().await?;
        let monitor = cluster.monitor().await?;
        recording.stop_playing().await?;
        cluster.wait_ready().await?;
        assert_eq!(cluster.wait_reason(COMPLETE, "IndexSuspect").await?["status"], "False");
        // Early in one of its two-hour blocks, the eviction would do no harm even without them.
        for (name, options) in cluster.database()?.namespaces().await?.as_object().context("no namespaces")? {
            assert_eq!(options["coldWritesEnabled"], true, "{name}");
        }

        cluster.wait_snapshot(A0).await?;
        evict(&cluster, A0).await?;
        assert_eq!(monitor.finish().await?.went_down, [A0]);
        Ok(())
    });
}
