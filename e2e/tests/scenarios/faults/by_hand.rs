//! The operator's own objects, deleted or edited by hand.

use e2e::prelude::*;

use super::{A0, A1, B0, C0, WRITES, went_down};

/// Deletes the object, and waits for another with the same `content`, which is a JSON pointer.
async fn delete(lab: &Lab, kind: Kind, name: &str, content: &str) -> Result<()> {
    let before = lab.get(kind, name).await?;
    ensure!(before.pointer(content).is_some(), "{name} has no {content}");
    lab.note(&format!("deleting {kind:?} {name}"));
    lab.api(kind).delete(name, &Default::default()).await?;
    let is_back = |now: &Value| {
        now["metadata"]["uid"] != before["metadata"]["uid"] && now.pointer(content) == before.pointer(content)
    };
    lab.wait_object(kind, name, "to come back", is_back).await.map(drop)
}

/// Sets the field at a JSON pointer, and waits until it is put back.
async fn edit(lab: &Lab, kind: Kind, name: &str, field: &str, value: Value) -> Result<()> {
    let before = lab.get(kind, name).await?;
    ensure!(before.pointer(field) != Some(&value), "that is no edit");
    lab.note(&format!("setting {field} of {kind:?} {name}"));
    let patch = serde_json::from_value(json!([{"op": "replace", "path": field, "value": value}]))?;
    lab.api(kind).patch(name, &Default::default(), &kube::api::Patch::<()>::Json(patch)).await?;
    let is_back = |now: &Value| {
        let is_applied =
            kind != Kind::StatefulSet || now["status"]["observedGeneration"] == now["metadata"]["generation"];
        is_applied && now.pointer(field) == before.pointer(field)
    };
    lab.wait_object(kind, name, &format!("to have its {field} back"), is_back).await.map(drop)
}

#[test]
#[ignore = "needs the lab"]
fn everything_comes_back() {
    scenario(async |lab| {
        let cluster =
            lab.create(&Manifest::new("metrics").sizes(&[2, 1, 1]).spec(json!({"preventScaleDown": true}))).await?;
        let mut monitor = cluster.monitor().await?;

        let pod = cluster.pod(A0).await?;
        let mounted = text(&find(&pod["spec"]["volumes"], "name", "m3-configuration")["configMap"]["name"]);
        delete(lab, Kind::ConfigMap, mounted, "/data").await?;
        let refusal = edit(lab, Kind::ConfigMap, mounted, "/data/m3.yml", json!("{}")).await.err();
        assert!(format!("{refusal:?}").contains("immutable"), "{refusal:?}");
        delete(lab, Kind::ConfigMap, "m3db-config-map-metrics", "/data").await?;
        edit(lab, Kind::ConfigMap, "m3db-config-map-metrics", "/data/m3.yml", json!("{}")).await?;

        lab.wait_object(Kind::Budget, "m3dbnode-metrics", "to open", |it| it["spec"]["minAvailable"] == 3).await?;
        delete(lab, Kind::Budget, "m3dbnode-metrics", "/spec").await?;
        edit(lab, Kind::Budget, "m3dbnode-metrics", "/spec/minAvailable", json!(0)).await?;

        // Writes go through these.
        monitor.suspend(WRITES)?;
        for service in ["m3dbnode-metrics", "m3coordinator-metrics"] {
            delete(lab, Kind::Service, service, "/spec/ports").await?;
            edit(lab, Kind::Service, service, "/spec/selector", json!({"app": "other"})).await?;
        }
        assert_eq!(lab.get(Kind::Service, "m3dbnode-metrics").await?["spec"]["clusterIP"], "None");
        monitor.resume().await?;

        edit(lab, Kind::StatefulSet, "metrics-rep1", "/spec/template/spec/containers/0/image", json!(NEXT_IMAGE))
            .await?;
        cluster.wait_settled().await?;
        assert!(monitor.audit().await?.is_quiet());

        let restarted = [cluster.pod(B0).await?, cluster.pod(C0).await?];
        lab.kubectl(&["rollout", "restart", "statefulset/metrics-rep1", "statefulset/metrics-rep2"]).await?;
        for pod in &restarted {
            cluster.wait_restarted(pod).await?;
        }
        let phase = monitor.audit().await?;
        assert_eq!((went_down(&phase), phase.most_down_at_once), (vec![B0, C0], 1));
        assert!(phase.placements.is_empty(), "shards moved");

        // The spec now asks for one pod, and the placement still needs two.
        cluster.resize(&[1, 1, 1]).await?;
        cluster.wait_reason("Stalled", "ScaleDownPrevented").await?;
        let deleted = [pod.clone(), cluster.pod(A1).await?];
        delete(lab, Kind::StatefulSet, "metrics-rep0", "/spec/replicas").await?;
        let set = lab.get(Kind::StatefulSet, "metrics-rep0").await?;
        assert_eq!(set["metadata"]["generation"], 1, "it came back at another size first");
        for pod in &deleted {
            cluster.wait_successor(pod).await?;
        }
        edit(lab, Kind::StatefulSet, "metrics-rep0", "/spec/replicas", json!(1)).await?;
        cluster.resize(&[2, 1, 1]).await?;
        for pod in &deleted {
            cluster.wait_restarted(pod).await?;
        }
        let phase = monitor.finish().await?;
        assert_eq!(went_down(&phase), [A0, A1]);
        assert!(phase.placements.is_empty(), "shards moved");
        Ok(())
    });
}
