//! Volumes that cannot be read, that hold another node's data, or that never last.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use e2e::prelude::*;

use super::{A0, break_and_correct, went_down, with_slow_moves};
use crate::plugin::expect;

/// Where the lab keeps the volume of a pod.
pub async fn folder_of(lab: &Lab, pod: &str) -> Result<PathBuf> {
    let claim = lab.get(Kind::Claim, &format!("m3db-data-{pod}")).await?;
    let (machine, number) =
        text(&claim["spec"]["volumeName"]).rsplit_once('-').context("not one of the lab's volumes")?;
    Ok(lab.state().join(machine).join("lib/volumes").join(number))
}

#[test]
#[ignore = "needs the lab"]
fn an_unreadable_one_is_not_lost_and_refills_that_never_last_stall() {
    scenario(async |lab| {
        let cluster = lab.create(&with_slow_moves()).await?;
        let mut monitor = cluster.monitor().await?;

        let folder = folder_of(lab, A0).await?;
        let mode = folder.metadata()?.permissions();
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        let stranger = cluster.patch(json!({"podSecurityContext": {"runAsUser": 1000}}));
        let revert = async {
            expect(lab, "status metrics", "", 0, &[A0, "cannot read"]).await?;
            cluster.patch(json!({"podSecurityContext": null})).await
        };
        let outcome = break_and_correct(&cluster, &mut monitor, "cannot read", stranger, revert).await;
        // The lab gives the folder to another scenario later.
        fs::set_permissions(&folder, mode)?;
        outcome?;

        // The member, and then three replacements in a row.
        let mut lost = cluster.pod(A0).await?;
        for count in 0..4 {
            if count > 0 {
                lost = eventually("the next replacement", async || {
                    let pod = cluster.wait_receiving(A0).await?;
                    ensure!(pod.host_id() != lost.host_id(), "it is still the last one");
                    Ok(pod)
                })
                .await?;
            }
            cluster.wipe_disk(A0).await?;
            cluster.wait_successor(&cluster.delete_pod(A0).await?).await?;
        }
        let stalled = cluster.wait_reason("Stalled", "RefillsFailing").await?;
        assert_eq!(stalled["status"], "True");
        expect(lab, "status metrics", "", 0, &[A0, &key("failed-refills-")]).await?;
        assert!(cluster.is_receiving(&lost).await?, "a fourth replacement took its place");

        lab.kubectl(&["annotate", "statefulset/metrics-rep0", &key("failed-refills-")]).await?;
        cluster.wait_refilled(&lost).await?;
        let phase = monitor.finish().await?;
        assert_eq!((phase.changes.len(), went_down(&phase)), (4, vec![A0]));
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn one_with_another_nodes_data_is_named_and_left_alone() {
    const STRANGER: &str = r#"{"name":"earlier-rep2-7","uid":"1234"}"#;
    scenario(async |lab| {
        let name = lab.namespace();
        let folder = lab.state().join("node-1/lib/volumes").join(name);
        let (mark, shard) = (folder.join(".host-id"), folder.join("data/theirs/99"));
        fs::create_dir_all(&shard)?;
        fs::write(&mark, STRANGER)?;
        let machine = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": ["node-1"]});
        let retained = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": {
            "storageClassName": name,
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": format!("/var/lib/volumes/{name}")},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [machine]}]}},
        }});
        lab.apply_object(&retained).await?;

        let manifest = Manifest::new("metrics").sizes(&[1]).group(0, json!({"storageClassName": name}));
        let cluster = lab.apply(&manifest).await?;
        cluster.wait_blocker_naming("VolumeIsOwn", &[A0, STRANGER]).await?;
        assert_eq!(cluster.wait_reason("Stalled", "ForeignVolume").await?["status"], "True");
        expect(lab, "status metrics", "", 0, &[STRANGER]).await?;
        assert_eq!(fs::read_to_string(&mark)?, STRANGER);
        assert!(shard.exists());

        fs::remove_dir_all(folder.join("data"))?;
        fs::remove_file(&mark)?;
        cluster.delete_pod(A0).await?;
        cluster.wait_settled().await?;
        assert_eq!(fs::read_to_string(&mark)?, cluster.pod(A0).await?.host_id());
        Ok(())
    });
}
