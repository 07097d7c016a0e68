//! An etcd that goes back in time, and one that is full.

use e2e::prelude::*;
use e2e::{OwnEtcd, Sample};

use crate::faults::{A1, B0, leaves, wait_annotation_spent};
use crate::plugin::expect;

pub const COPY: &str = "m3db-backup-metrics";

async fn data_of(lab: &Lab, config_map: &str) -> Result<Value> {
    Ok(lab.get(Kind::ConfigMap, config_map).await?["data"].take())
}

pub fn placement_in(copy: &Value) -> Result<Vec<u8>> {
    Ok(serde_json::from_value::<k8s_openapi::ByteString>(copy["placement"].clone())?.0)
}

/// Returns the copy's data.
pub async fn wait_copy_current(cluster: &Cluster) -> Result<Value> {
    eventually("the copy to have the placement", async || {
        let copy = data_of(cluster.lab(), COPY).await?;
        let copied: e2e::Placement = prost::Message::decode(&*placement_in(&copy)?)?;
        ensure!(copied == cluster.placement().await?, "it has:\n{copied}");
        Ok(copy)
    })
    .await
}

/// Each claim's name, UID, state, and when it was deleted.
async fn claims(lab: &Lab) -> Result<Vec<Value>> {
    let brief =
        |it: &Value| json!([it["name"], it["uid"], it["annotations"][key("volume-state")], it["deletionTimestamp"]]);
    Ok(lab.list(Kind::Claim, "").await?.iter().map(|claim| brief(&claim["metadata"])).collect())
}

#[test]
#[ignore = "needs the lab"]
fn an_old_snapshot_costs_no_volume_and_the_newer_placement_comes_back() {
    scenario(async |lab| {
        let mut etcd = OwnEtcd::new(lab).await?;
        let cluster = lab.create(&Manifest::new("metrics").spec(json!({"etcdEndpoints": [etcd.url()]}))).await?;
        let early = Sample::write(&cluster).await?;
        etcd.save_snapshot().await?;
        let older = cluster.placement().await?;
        cluster.resize(&[2, 2, 2]).await?;
        cluster.wait_settled().await?;
        let late = Sample::write(&cluster).await?;
        let (newer, copy, volumes) =
            (cluster.placement().await?, wait_copy_current(&cluster).await?, claims(lab).await?);

        etcd.restore_snapshot().await?;
        let stalled = cluster.wait_reason("Stalled", "EtcdWentBack").await?;
        assert!(text(&stalled["message"]).contains(&key("restore=true")), "{stalled}");
        expect(lab, "status metrics", "", 0, &["restore"]).await?;
        // Under the older placement this node owns nothing, and would erase its shards.
        cluster.wait_successor(&cluster.delete_pod(A1).await?).await?;
        let is_missed = |status: &Value| (status["groups"][0]["healthy"].as_u64() < Some(2)).then_some(());
        cluster.wait_status("the pod is missed", is_missed).await?;
        cluster.resize(&[2, 1, 2]).await?;
        cluster.wait_reason("Stalled", "EtcdWentBack").await?;
        cluster.resize(&[2, 2, 2]).await?;
        cluster.wait_reason("Stalled", "EtcdWentBack").await?;
        assert_eq!(cluster.pod(A1).await?.host_id(), "", "a node was started under the older placement");
        assert_eq!(cluster.placement().await?, older);
        assert_eq!((data_of(lab, COPY).await?, claims(lab).await?), (copy, volumes.clone()));

        let deaf = cluster.pod(B0).await?;
        expect(lab, "restore metrics", "", 0, &["the placement of 6 nodes"]).await?;
        cluster.wait_restarted(&deaf).await?;
        wait_annotation_spent(&cluster, "restore").await?;
        assert_eq!((cluster.placement().await?, claims(lab).await?), (newer, volumes));
        early.is_whole().await?;
        late.is_whole().await?;

        // Only nodes that follow the new etcd can finish a move.
        let monitor = cluster.monitor().await?;
        cluster.resize(&[1, 2, 2]).await?;
        cluster.wait_settled().await?;
        assert_eq!(monitor.finish().await?.changes, [leaves(A1)]);
        early.is_whole().await?;
        late.is_whole().await
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_full_one_is_read_and_named_and_only_the_real_copy_follows_it() {
    scenario(async |lab| {
        let mut etcd = OwnEtcd::new(lab).await?;
        let manifest = Manifest::new("metrics").sizes(&[1]).spec(json!({"etcdEndpoints": [etcd.url()]}));
        let cluster = lab.create(&manifest).await?;
        let sample = Sample::write(&cluster).await?;
        let copy = wait_copy_current(&cluster).await?;
        // One name sorts before the real one, and the other after it.
        let duplicates = ["m3db-backup-before-upgrade", "m3db-backup-metrics-old"];
        for name in duplicates {
            let mut duplicate = lab.get(Kind::ConfigMap, COPY).await?;
            duplicate["metadata"] = json!({"name": name, "labels": duplicate["metadata"]["labels"]});
            lab.apply_object(&duplicate).await?;
        }

        // The restart ends the operator's watches, so it has to read the keys anew.
        etcd.fill().await?;
        etcd.kill().await?;
        etcd.start().await?;
        cluster.resize(&[2]).await?;
        assert_eq!(cluster.wait_reason("Stalled", "EtcdFull").await?["status"], "True");
        cluster.wait_notice("through a coordinator", false).await?;
        expect(lab, "status metrics", "", 0, &["etcd", "full"]).await?;
        assert_eq!(data_of(lab, COPY).await?, copy);

        etcd.make_room().await?;
        cluster.wait_settled().await?;
        sample.is_whole().await?;
        let grown = wait_copy_current(&cluster).await?;
        assert_ne!(grown, copy);
        for name in duplicates {
            assert_eq!(data_of(lab, name).await?, copy, "{name} was overwritten");
        }
        expect(lab, "export metrics", "", 0, &[text(&grown["placement"])]).await
    });
}
