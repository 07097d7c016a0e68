//! M3 namespaces: adding, editing and deleting them.

use e2e::Sample;
use e2e::prelude::*;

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

/// Lets a pod past its init container `hold`.
async fn release(lab: &Lab, pod: &str) -> Result<()> {
    eventually(&format!("{pod} to pass its hold"), async || {
        // Fails both before the container runs and when it ends at once.
        lab.kubectl(&["exec", pod, "-c", "hold", "--", "touch", "/tmp/go"]).await.ok();
        let pod = lab.get(Kind::Pod, pod).await?;
        let state = &find(&pod["status"]["initContainerStatuses"], "name", "hold")["state"];
        ensure!(state["terminated"].is_object(), "it is {state}");
        Ok(())
    })
    .await
}

#[test]
#[ignore = "needs the lab"]
fn wait_for_a_move_and_for_a_rollout() {
    scenario(async |lab| {
        let slow_moves = json!({"envVars": [{"name": "STAND_IN_MARK_DELAY_MS", "value": "4000"}]});
        let cluster = lab.create(&Manifest::new("metrics").sizes(&[1]).spec(slow_moves)).await?;
        let added = [namespace("after-move", "2h", "2h"), namespace("after-rollout", "2h", "2h")];

        cluster.resize(&[2]).await?;
        eventually("the move to begin", async || {
            ensure!(cluster.placement().await?.instances.len() == 2, "the new node is no member");
            Ok(())
        })
        .await?;
        list(&cluster, &added[..1]).await?;
        eventually("the namespace", async || {
            ensure!(stored(&cluster, "after-move").await?.is_object(), "M3 lacks it");
            Ok(())
        })
        .await?;
        assert!(cluster.placement().await?.is_settled(), "a namespace was added during a move");
        cluster.wait_ready().await?;

        let hold = ["sh", "-c", "trap exit TERM; until [ -e /tmp/go ]; do sleep 0.2; done"];
        cluster.patch(json!({"initContainers": [{"name": "hold", "image": IMAGE, "command": hold}]})).await?;
        cluster.wait_reason("Ready", "UpdatePending").await?;
        cluster.annotate("update=enabled").await?;
        let one_is_replaced = |status: &Value| (status["rollout"]["updated"] == 1).then_some(());
        cluster.wait_status("the first pod is replaced", one_is_replaced).await?;
        list(&cluster, &added).await?;
        cluster.wait_blocker_naming("NoRolloutUnderWay", &["spec.namespaces"]).await?;
        assert!(stored(&cluster, "after-rollout").await?.is_null(), "a namespace was added during a rollout");

        release(lab, "metrics-rep0-1").await?;
        release(lab, "metrics-rep0-0").await?;
        let status = cluster.wait_ready().await?;
        assert_eq!(find(&status["namespaces"], "name", "after-rollout")["ready"], true);
        Ok(())
    });
}
