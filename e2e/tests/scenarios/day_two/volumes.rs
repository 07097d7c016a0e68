//! Growing volumes, and moving a group to another storage class or to other machines.

use e2e::prelude::*;

use crate::faults::{A0, A1, audit_moves, replaced};
use crate::plugin::expect;

const ROOM: &str = "example.com/room";

fn sized(size: &str) -> Value {
    json!({"dataDirVolumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": size}}}}})
}

/// A class that cannot expand, named after the namespace, with two volumes in the first zone.
async fn create_class(lab: &Lab) -> Result<()> {
    let names = [1, 2].map(|number| format!("{}-{number}", lab.namespace()));
    for name in &names {
        std::fs::create_dir_all(lab.state().join("node-1/lib/volumes").join(name))?;
    }
    lab.create_local_class(&names, "5Ti", false).await
}

/// The lab has no storage driver, so this does its part.
async fn finish_expansion(lab: &Lab, size: &str) -> Result<()> {
    let status = json!({"status": {"capacity": {"storage": size}}}).to_string();
    for claim in lab.names(Kind::Claim, "").await? {
        lab.wait_object(Kind::Claim, &claim, "to ask for more", |it| {
            it["spec"]["resources"]["requests"]["storage"] == size
        })
        .await?;
        lab.kubectl(&["patch", "pvc", &claim, "--subresource=status", "--type=merge", "-p", &status]).await?;
    }
    Ok(())
}

#[test]
#[ignore = "needs the lab"]
fn volumes_grow_and_a_group_moves_to_another_class() {
    scenario(async |lab| {
        create_class(lab).await?;
        let manifest = Manifest::new("metrics").sizes(&[2, 1, 1]).spec(sized("4Ti"));
        let cluster = lab.create(&manifest).await?;
        let mut monitor = cluster.monitor().await?;
        let pods = cluster.each_pod(Pod::uid).await?;

        cluster.patch(sized("3Ti")).await?;
        cluster.wait_blocker_naming("VolumesMatchSpec", &["resources.requests.storage", "cannot shrink"]).await?;
        // With an update that nobody has approved, which must not get in with the new sets.
        let larger = manifest.spec(sized("4100Gi")).spec(json!({"image": NEXT_IMAGE}));
        expect(lab, "plan -f -", &larger.json().to_string(), 0, &["expand pvc/m3db-data-metrics-rep0-1 to 4100Gi"])
            .await?;
        lab.apply(&larger).await?;
        cluster.wait_blocker_naming("VolumesExpanded", &["2 volumes in group a have yet to reach 4100Gi"]).await?;
        finish_expansion(lab, "4100Gi").await?;
        cluster.patch(json!({"image": IMAGE})).await?;
        assert_eq!(cluster.wait_ready().await?["groups"][0]["currentVolumes"], 2);
        for set in lab.list(Kind::StatefulSet, "").await? {
            assert_eq!(set["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"], "4100Gi");
        }
        assert!(monitor.audit().await?.is_quiet());
        assert_eq!(cluster.each_pod(Pod::uid).await?, pods);

        let on =
            |class: &str| larger.clone().spec(json!({"image": IMAGE})).group(0, json!({"storageClassName": class}));
        lab.apply(&on("mistyped")).await?;
        cluster.annotate("update=enabled").await?;
        cluster.wait_blocker_naming("StorageClassFits", &["mistyped, which does not exist"]).await?;
        assert!(monitor.audit().await?.is_quiet());
        let moved = on(lab.namespace()).json().to_string();
        expect(lab, "plan -f -", &moved, 0, &["replace metrics-rep0-1", "12 shards would move"]).await?;
        expect(lab, "deploy -f - --timeout 10m", &moved, 0, &["ready"]).await?;
        audit_moves(&mut monitor, A0, &[replaced(A1), replaced(A0)]).await?;
        for pod in [A0, A1] {
            assert_eq!(
                lab.get(Kind::Claim, &format!("m3db-data-{pod}")).await?["spec"]["storageClassName"],
                lab.namespace()
            );
        }

        cluster.patch(sized("6Ti")).await?;
        cluster.wait_blocker_naming("StorageClassFits", &[lab.namespace(), "cannot expand"]).await?;
        monitor.finish().await.map(drop)
    });
}

/// Gives a machine one of a resource that only this scenario asks for, or takes it away.
async fn offer_room(lab: &Lab, machine: &str, has_room: bool) -> Result<()> {
    let room = json!({ROOM: has_room.then_some("1")});
    let status = json!({"status": {"capacity": room, "allocatable": room}}).to_string();
    lab.kubectl(&["patch", "node", machine, "--subresource=status", "--type=merge", "-p", &status]).await.map(drop)
}

#[test]
#[ignore = "needs the lab"]
fn a_group_moves_to_other_machines_and_a_mistake_costs_no_volume() {
    scenario(async |lab| {
        let manifest = Manifest::new("metrics");
        let cluster = lab.create(&manifest).await?;
        let mut monitor = cluster.monitor().await?;
        let before = cluster.pod(A0).await?;
        offer_room(lab, "node-1", false).await?;
        offer_room(lab, "node-2", true).await?;
        let move_to = async |zones: &[&str]| {
            let terms = json!([{"key": "topology.kubernetes.io/zone", "values": zones}]);
            let resources = json!({"requests": {"cpu": "1m"}, "limits": {ROOM: "1"}});
            let own = json!({"nodeAffinityTerms": terms, "containerResources": resources});
            lab.apply(&manifest.clone().group(0, own)).await?;
            crate::faults::approve(&cluster).await
        };

        move_to(&["nowhere"]).await?;
        cluster.wait_blocker_naming("PodNotBroken", &[A0, "cannot be scheduled"]).await?;
        let claim = lab.get(Kind::Claim, "m3db-data-metrics-rep0-0").await?;
        assert_eq!(claim["metadata"]["annotations"][key("host-id")], before.host_id());

        // The volume's machine fits and is only full, though the scheduler blames the volume for the other one.
        move_to(&["zone-a", "zone-b"]).await?;
        cluster.wait_blocker_naming("PodNotBroken", &[A0, "Insufficient", "PersistentVolume"]).await?;
        offer_room(lab, "node-1", true).await?;
        cluster.wait_restarted(&before).await?;
        audit_moves(&mut monitor, A0, &[]).await?;

        move_to(&["zone-b"]).await?;
        cluster.wait_refilled(&before).await?;
        audit_moves(&mut monitor, A0, &[replaced(A0)]).await?;
        let pod = cluster.pod(A0).await?;
        assert_eq!(pod["spec"]["nodeName"], "node-2");
        assert_eq!(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"], "1m");
        monitor.finish().await.map(drop)
    });
}
