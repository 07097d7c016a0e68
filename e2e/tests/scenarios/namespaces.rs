//! M3 namespaces: adding, editing and deleting them.

use e2e::prelude::*;
use e2e::{Sample, Series};

use crate::faults::{A0, A1, folder_of};
use crate::plugin::expect;

const HOUR: u64 = 3_600_000_000_000;
/// Means something in YAML and in a URL.
const ODD: &str = r#"odd: "name" #1?"#;

fn namespace(name: &str, retention: &str, block: &str) -> Value {
    json!({"name": name, "options": {"retentionOptions": {"retentionPeriod": retention, "blockSize": block}}})
}

/// Lists `default` as `Manifest::new` has it, and then these.
async fn list(cluster: &Cluster, others: &[Value]) -> Result<()> {
    let all = [&[e2e::Blocks::staying_open().namespace("default")], others].concat();
    cluster.patch(json!({"namespaces": all})).await
}

async fn stored(cluster: &Cluster, name: &str) -> Result<Value> {
    // Adding a namespace takes every node out of the Service for a moment.
    let database = cluster.database()?;
    Ok(eventually("a coordinator", async || database.namespaces().await).await?[name].clone())
}

fn hours(options: &Value, field: &str) -> Option<u64> {
    text(&options["retentionOptions"][field]).parse::<u64>().ok().map(|nanos| nanos / HOUR)
}

/// Two that cannot work, beside two that can.
async fn add(cluster: &Cluster) -> Result<()> {
    let mut extended = namespace("extended", "2h", "2h");
    extended["options"]["extendedOptions"] = json!({"type": "no-such-extension", "options": {"depth": {"most": 3}}});
    let good = [namespace("long", "1d12h", "12h"), namespace(ODD, "2h", "2h")];
    list(cluster, &[&[namespace("with/slash", "2h", "2h"), extended], &good[..]].concat()).await?;
    cluster.wait_blocker_naming("NamespaceValid", &["spec.namespaces[1].name"]).await?;
    cluster.wait_blocker_naming("WriteAccepted", &["extended", "no-such-extension"]).await?;
    let readiness = |status: &Value| {
        ["default", "with/slash", "extended", "long", ODD]
            .map(|name| find(&status["namespaces"], "name", name)["ready"].as_bool())
    };
    let expected = [true, false, false, true, true].map(Some);
    cluster.wait_status("the good ones are ready", |status| (readiness(status) == expected).then_some(())).await?;

    let long = stored(cluster, "long").await?;
    assert_eq!([hours(&long, "retentionPeriodNanos"), hours(&long, "blockSizeNanos")], [Some(36), Some(12)]);
    for flag in ["bootstrapEnabled", "flushEnabled", "writesToCommitLog", "cleanupEnabled", "snapshotEnabled"] {
        assert_eq!(long[flag], true, "{flag}");
    }
    assert_eq!(long["indexOptions"]["enabled"], true);
    Ok(())
}

async fn drop_and_delete(cluster: &Cluster) -> Result<()> {
    // The same durations in other words, which is no edit.
    list(cluster, &[namespace("long", "36h", "720m")]).await?;
    let status = cluster.wait_ready().await?;
    assert!(!text(&find(&status["namespaces"], "name", ODD)["message"]).is_empty(), "{status}");
    cluster.wait_notice(ODD, true).await?;
    assert!(stored(cluster, ODD).await?.is_object(), "an unlisted namespace was deleted");

    cluster.patch(json!({"deleteNamespaces": [ODD, "never-existed"]})).await?;
    let status = cluster.wait_ready().await?;
    assert!(find(&status["namespaces"], "name", ODD).is_null(), "{status}");
    assert!(stored(cluster, ODD).await?.is_null());
    assert!(stored(cluster, "long").await?.is_object());
    Ok(())
}

#[test]
#[ignore = "needs the lab"]
fn are_added_edited_and_deleted_as_m3_allows() {
    scenario(async |lab| {
        let cluster = lab.create(&Manifest::new("metrics").sizes(&[1])).await?;
        let sample = Sample::write(&cluster).await?;
        let uids = cluster.each_pod(Pod::uid).await?;
        add(&cluster).await?;
        drop_and_delete(&cluster).await?;

        list(&cluster, &[namespace("long", "36h", "6h")]).await?;
        cluster
            .wait_blocker_naming("NamespaceValid", &["spec.namespaces[1].options.retentionOptions.blockSize"])
            .await?;
        assert_eq!(cluster.wait_reason("Stalled", "NamespaceRefused").await?["status"], "True");
        assert_eq!(hours(&stored(&cluster, "long").await?, "blockSizeNanos"), Some(12));

        let mut long = namespace("long", "36h", "12h");
        long["options"]["aggregationOptions"] =
            json!({"aggregations": [{"aggregated": true, "attributes": {"resolution": "1m"}}]});
        list(&cluster, std::slice::from_ref(&long)).await?;
        cluster.wait_ready().await?;
        let options = stored(&cluster, "long").await?;
        assert_eq!(options["aggregationOptions"]["aggregations"][0]["attributes"]["resolutionNanos"], "60000000000");

        long["options"]["retentionOptions"]["retentionPeriod"] = json!("2d");
        list(&cluster, &[long]).await?;
        cluster.wait_reason("Ready", "UpdatePending").await?;
        cluster.wait_blocker_naming("UpdateApproved", &["retention", "long"]).await?;
        assert_eq!(hours(&stored(&cluster, "long").await?, "retentionPeriodNanos"), Some(48));
        assert_eq!(cluster.each_pod(Pod::uid).await?, uids, "a pod restarted without approval");

        cluster.annotate("update=enabled").await?;
        cluster.wait_ready().await?;
        assert_ne!(cluster.each_pod(Pod::uid).await?, uids, "the node still has the old retention");
        sample.is_whole().await
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_shorter_retention_waits_for_a_consent_that_names_it() {
    scenario(async |lab| {
        let with = |retention| {
            let namespaces = [namespace("default", retention, "2h")];
            Manifest::new("metrics")
                .sizes(&[1])
                .spec(json!({"namespaces": namespaces, "rollout": {"trigger": "Automatic"}}))
        };
        let cluster = lab.create(&with("10h")).await?;
        let (sample, pod) = (Sample::write(&cluster).await?, cluster.pod(A0).await?);
        let retention = async || anyhow::Ok(hours(&stored(&cluster, "default").await?, "retentionPeriodNanos"));
        let consent = key("shorten-retention=default=4h");
        expect(lab, "plan -f -", &with("4h").json().to_string(), 0, &["default", "erases its oldest 6h", &consent])
            .await?;

        // Neither entry names both this namespace and this retention.
        cluster.annotate("shorten-retention=default=6h,other=4h").await?;
        lab.apply(&with("4h")).await?;
        let held = cluster.wait_blocker_naming("RetentionConsented", &["default", "4h"]).await?;
        assert!(text(&held["advice"]).contains(&consent), "{held}");
        assert_eq!(cluster.wait_reason("Ready", "RetentionHeld").await?["status"], "False");
        expect(lab, "status metrics", "", 0, &[&consent]).await?;
        assert_eq!((retention().await?, cluster.pod(A0).await?.uid()), (Some(10), pod.uid()));

        cluster.annotate("shorten-retention=default=4h").await?;
        cluster.wait_restarted(&pod).await?;
        assert_eq!(retention().await?, Some(4));
        sample.is_whole().await
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_deleted_ones_name_is_held_until_every_node_has_erased_it() {
    scenario(async |lab| {
        let other = namespace("other", "2h", "2h");
        let namespaces = json!({"namespaces": [namespace("default", "4h", "2h"), other]});
        let cluster = lab.create(&Manifest::new("metrics").sizes(&[2]).spec(namespaces)).await?;
        let database = cluster.database()?;
        let deleted: Vec<_> = std::iter::repeat_with(Series::fresh).take(12).collect();
        for &series in &deleted {
            eventually("a write", async || database.write(series).await).await?;
        }
        // M3 itself sweeps neither of these folders.
        let mut files = Vec::new();
        for pod in [A0, A1] {
            let volume = folder_of(lab, pod).await?;
            for folder in ["index/data/default", "snapshots/default"].map(|folder| volume.join(folder)) {
                std::fs::create_dir_all(&folder)?;
                std::fs::write(folder.join("left"), "")?;
                files.push(folder.join("left"));
            }
        }

        cluster.patch(json!({"namespaces": [other], "deleteNamespaces": ["default"]})).await?;
        let is_gone = |status: &Value| find(&status["namespaces"], "name", "default").is_null().then_some(());
        cluster.wait_status("the namespace is deleted", is_gone).await?;
        cluster
            .patch(json!({"namespaces": [namespace("default", "4h", "1h"), other], "deleteNamespaces": null}))
            .await?;
        cluster.wait_blocker_naming("NamespaceErased", &["default"]).await?;
        expect(lab, "status metrics", "", 0, &["default", "restart"]).await?;

        let restarted = cluster.wait_successor(&cluster.delete_pod(A1).await?).await?;
        lab.wait_object(Kind::Pod, restarted.name(), "to be ready", |pod| Pod(pod.clone()).is_ready()).await?;
        cluster.wait_status("both nodes are healthy", |status| (status["nodes"] == "2/2").then_some(())).await?;
        cluster.wait_blocker_naming("NamespaceErased", &["default"]).await?;
        assert!(stored(&cluster, "default").await?.is_null(), "it was made while a node still served the old one");

        cluster.annotate("update=enabled").await?;
        cluster.wait_settled().await?;
        assert_eq!(hours(&stored(&cluster, "default").await?, "blockSizeNanos"), Some(1));
        files.retain(|file| file.exists());
        assert!(files.is_empty(), "{files:?} are left");
        let (placement, pods) = (cluster.placement().await?, cluster.pods().await?);
        for series in deleted {
            for owner in placement.owners(series.shard(placement.shards)) {
                assert!(!database.node_holds(pods[owner.pod()].ip(), "default", series).await?, "{series:?} is back");
            }
        }
        Ok(())
    });
}
