//! Losing etcd or the resource, and coming back elsewhere from copies of the volumes.

use e2e::prelude::*;
use e2e::{OwnEtcd, Series, run};
use kube::api::Patch;
use prost::Message;

use super::etcd::{COPY, placement_in, wait_copy_current};
use crate::faults::joins;
use crate::plugin::{expect, m3db};

const WAIT: &str = "wait metrics --timeout 10m";

pub async fn wait_until_found(cluster: &Cluster, series: Series) -> Result<()> {
    eventually("the series to be indexed", async || {
        cluster.database()?.finds(series).await?.then_some(()).context("not yet")
    })
    .await
}

/// The placement's field 4, `isSharded`. Without it no move ever ends.
#[derive(prost::Message)]
struct Sharding {
    #[prost(bool, tag = "4")]
    is_sharded: bool,
}

/// Makes the copy one that 0.15 took through a coordinator.
async fn spoil_copy(lab: &Lab, copy: &Value) -> Result<()> {
    // Of two values for a field, protobuf takes the last.
    let placement = k8s_openapi::ByteString([placement_in(copy)?, vec![4 << 3, 0]].concat());
    let patch = Patch::Merge(json!({"data": {"placement": placement, "owner": null, "versions": null}}));
    lab.api(Kind::ConfigMap).patch(COPY, &Default::default(), &patch).await?;
    Ok(())
}

#[test]
#[ignore = "needs the lab"]
fn a_lost_etcd_is_restored_and_the_cluster_then_grows() {
    scenario(async |lab| {
        let mut etcd = OwnEtcd::new(lab).await?;
        let cluster = lab.create(&Manifest::new("metrics").spec(json!({"etcdEndpoints": [etcd.url()]}))).await?;
        let (database, early) = (cluster.database()?, Series::fresh());
        database.write(early).await?;
        wait_until_found(&cluster, early).await?;
        expect(lab, "restore metrics", "", 1, &["never overwritten"]).await?;
        let ids = cluster.each_pod(Pod::host_id).await?;
        let copy = wait_copy_current(&cluster).await?;

        etcd.lose().await?;
        let stalled = cluster.wait_reason("Stalled", "PlacementMissing").await?;
        assert!(text(&stalled["message"]).contains(&key("restore=true")), "{stalled}");
        spoil_copy(lab, &copy).await?;
        let pods = cluster.each_pod(Pod::uid).await?;
        // The resource changes under the command, as it does when the operator writes status.
        let keep_changing = async {
            for count in 0..200 {
                let patch = Patch::Merge(json!({"metadata": {"annotations": {"count": count.to_string()}}}));
                lab.api(Kind::Cluster).patch("metrics", &Default::default(), &patch).await?;
            }
            Ok(())
        };
        tokio::try_join!(expect(lab, "restore metrics", "", 0, &["the placement of 3 nodes"]), keep_changing)?;
        expect(lab, WAIT, "", 0, &["ready"]).await?;
        assert_eq!(cluster.each_pod(Pod::host_id).await?, ids);
        assert!(
            cluster.each_pod(Pod::uid).await?.iter().all(|uid| !pods.contains(uid)),
            "a node still follows the earlier etcd"
        );
        let placement_key = format!("_sd.placement/{}/m3db", cluster.environment());
        let stored = cluster.etcd().await?.client().get(placement_key, None).await?;
        assert!(Sharding::decode(stored.kvs().first().context("no placement")?.value())?.is_sharded);
        // By ID, since after a restart M3's index can lack a recent series that the node does hold.
        for ip in cluster.each_pod(Pod::ip).await? {
            assert!(database.node_holds(&ip, "default", early).await?, "{ip} lost the series");
        }

        let monitor = cluster.monitor().await?;
        cluster.resize(&[2, 1, 1]).await?;
        cluster.wait_ready().await?;
        assert_eq!(monitor.finish().await?.changes, [joins("metrics-rep0-1")]);
        Ok(())
    });
}

/// Copies a stopped node's volume onto a new claim, on the same machine.
pub async fn copy_volume(from: &Lab, claim: &str, to: &Lab, copy: &str) -> Result<()> {
    let original = from.get(Kind::Claim, claim).await?;
    let (machine, number) =
        text(&original["spec"]["volumeName"]).rsplit_once('-').context("not one of the lab's volumes")?;
    let (name, volumes) = (format!("{}-{machine}", from.namespace()), from.state().join(machine).join("lib/volumes"));
    run("cp", &["-a", &volumes.join(number).display().to_string(), &volumes.join(&name).display().to_string()], "")
        .await?;
    let on_machine = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [machine]});
    let common = |mut spec: Value| {
        (spec["storageClassName"], spec["accessModes"]) = (json!("copies"), json!(["ReadWriteOnce"]));
        spec
    };
    let volume = common(json!({
        "capacity": {"storage": "1Gi"},
        "local": {"path": format!("/var/lib/volumes/{name}")},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_machine]}]}},
    }));
    to.apply_object(
        &json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume}),
    )
    .await?;
    let claim = common(json!({"volumeName": name, "resources": {"requests": {"storage": "1Gi"}}}));
    to.apply_object(
        &json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": copy}, "spec": claim}),
    )
    .await
    .map(drop)
}

#[test]
#[ignore = "needs the lab"]
fn a_deleted_cluster_comes_back_in_place_and_under_another_name() {
    scenario(async |lab| {
        let manifest = Manifest::new("metrics").spec(json!({"preventDelete": true}));
        let cluster = lab.create(&manifest).await?;
        let early = Series::fresh();
        cluster.database()?.write(early).await?;
        let (ids, export) = (cluster.each_pod(Pod::host_id).await?, m3db(lab, "export metrics", "", 0).await?);
        wait_until_found(&cluster, early).await?;

        let refusal = cluster.begin_delete().await.err().context("the delete was not refused")?;
        assert!(format!("{refusal:#}").contains("spec.preventDelete is set"), "{refusal:#}");
        cluster.patch(json!({"preventDelete": false})).await?;
        cluster.delete().await?;
        assert_eq!(lab.etcd().await?.keys(&cluster.environment()).await?, [].into());

        let import = "import -f - --name copy --timeout 10m";
        expect(lab, import, &export, 1, &["m3db-data-copy-rep2-0, a copy of m3db-data-metrics-rep2-0"]).await?;
        for index in 0..3 {
            copy_volume(lab, &format!("m3db-data-metrics-rep{index}-0"), lab, &format!("m3db-data-copy-rep{index}-0"))
                .await?;
        }
        expect(lab, "plan -f -", &manifest.json().to_string(), 0, &["back into etcd", "0 shards would move"]).await?;
        let cluster = lab.create(&manifest).await?;
        assert_eq!(cluster.each_pod(Pod::host_id).await?, ids);
        assert!(cluster.database()?.finds(early).await?);
        assert!(cluster.monitor().await?.finish().await?.is_quiet());
        expect(lab, "import -f -", &export, 1, &["m3dbcluster/metrics exists"]).await?;
        cluster.patch(json!({"preventDelete": false})).await?;
        cluster.delete().await?;

        expect(lab, import, &export, 0, &["ready"]).await?;
        let copy = lab.cluster("copy");
        assert!(copy.database()?.finds(early).await?);
        let monitor = copy.monitor().await?;
        // Its disk has taken the new ID, so a restart needs nothing from the import.
        let pod = copy.delete_pod("copy-rep0-0").await?;
        copy.wait_restarted(&pod).await?;
        assert_eq!(monitor.finish().await?.changes, []);
        Ok(())
    });
}
