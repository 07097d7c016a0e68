//! Taking over a cluster that the Go operator made.

use e2e::prelude::*;
use e2e::{Sample, Watcher};

use crate::faults::{A0, B0, C0, audit_moves, folder_of, replaced};
use crate::recorded::{PODS, Recording};

/// What the operator has written in the scenario's namespace, other than status, events and questions.
fn operator_writes(lab: &Lab) -> Result<Vec<String>> {
    let is_write = |request: &Value| {
        request["objectRef"]["namespace"] == lab.namespace()
            && !["get", "list", "watch"].contains(&text(&request["verb"]))
            && request["objectRef"]["subresource"] != "status"
            && !["events", "localsubjectaccessreviews"].contains(&text(&request["objectRef"]["resource"]))
    };
    let writes = lab.operator_requests()?.into_iter().filter(is_write);
    Ok(writes.map(|request| format!("{} {}", request["verb"], request["requestURI"])).collect())
}

#[test]
#[ignore = "needs the lab"]
fn restarts_nothing_and_the_first_rollout_keeps_ids_and_data() {
    scenario(async |lab| {
        let recording = Recording::load(lab)?;
        let cluster = recording.play().await?;
        let mut monitor = cluster.monitor().await?;
        let (uids, ids) = (cluster.each_pod(Pod::uid).await?, cluster.each_pod(Pod::host_id).await?);
        let mut registry = cluster.database()?.namespaces().await?;

        assert_eq!(cluster.wait_reason("Ready", "LegacyOperatorRunning").await?["status"], "False");
        let blocker = cluster.wait_blocker_naming("LegacyOperatorStopped", &["m3db-operator-0"]).await?;
        assert!(text(&blocker["advice"]).contains(lab.namespace()), "{blocker}");
        assert_eq!(operator_writes(lab)?, [""; 0], "written while the Go operator ran");

        recording.stop_playing().await?;
        cluster.wait_ready().await?;
        assert!(monitor.audit().await?.is_quiet());
        assert!(!operator_writes(lab)?.is_empty(), "the audit log does not show the operator's writes");
        assert_eq!(cluster.each_pod(Pod::uid).await?, uids);
        for options in registry.as_object_mut().context("no namespaces")?.values_mut() {
            options["coldWritesEnabled"] = json!(true);
        }
        assert_eq!(cluster.database()?.namespaces().await?, registry);
        assert_eq!(cluster.get().await?["metadata"]["generation"], 1, "the spec was written");
        for (pod, id) in PODS.iter().zip(&ids) {
            let claim = lab.get(Kind::Claim, &format!("m3db-data-{pod}")).await?;
            assert_eq!(claim["metadata"]["annotations"][key("host-id")], *id);
        }

        // The Go operator pairs groups with sets by position, and would have swapped two of them here.
        let mut groups = items(&cluster.get().await?["spec"]["isolationGroups"]).to_vec();
        groups.reverse();
        cluster.patch(json!({"isolationGroups": groups})).await?;
        let status = cluster.wait_ready().await?;
        assert_eq!(find(&status["groups"], "name", "a")["statefulSet"], "metrics-rep0");
        assert!(monitor.audit().await?.is_quiet());

        cluster.patch(json!({"image": NEXT_IMAGE, "labels": {"tier": "gold"}})).await?;
        cluster.wait_reason("Ready", "UpdatePending").await?;
        cluster.annotate("update=enabled").await?;
        cluster.wait_ready().await?;
        let phase = monitor.finish().await?;
        assert_eq!((phase.went_down.len(), phase.most_down_at_once), (3, 1), "{:?}", phase.went_down);
        assert!(phase.placements.is_empty(), "the first rollout moved shards");
        assert_eq!(cluster.each_pod(Pod::host_id).await?, ids);
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE; 3]);
        assert_eq!(cluster.each_pod(|pod| pod.label("isolation-group")).await?, ["a", "b", "c"]);
        assert_eq!(lab.names(Kind::Pod, "team=observability,tier=gold").await?, PODS);
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn finishes_a_resize_and_an_update_and_stops_at_a_leftover_claim() {
    scenario(async |lab| {
        let recording = Recording::load(lab)?;
        let cluster = recording.play().await?;
        // Not the writer: under the Go operator's config, M3's clients follow a move late and receivers miss writes.
        let sample = Sample::write(&cluster).await?;
        let ids = cluster.each_pod(Pod::host_id).await?;

        // Group a has a new pod that is no member yet; b has the new template and its old pod; a and c wait their turn.
        cluster.resize(&[2, 1, 1]).await?;
        lab.kubectl(&["scale", "statefulset/metrics-rep0", "--replicas=2"]).await?;
        recording.identify("metrics-rep0-1").await?;
        lab.kubectl(&["wait", "--for=jsonpath={.status.phase}=Running", "pod/metrics-rep0-1", "--timeout=3m"]).await?;
        cluster.patch(json!({"image": NEXT_IMAGE})).await?;
        let half_done = json!({
            "metadata": {"annotations": {key("parallel-update-in-progress"): "1"}},
            "spec": {
                "updateStrategy": {"type": "OnDelete", "rollingUpdate": null},
                "template": {"spec": {"containers": [{"name": "metrics-rep1", "image": NEXT_IMAGE}]}},
            },
        });
        lab.kubectl(&["patch", "statefulset/metrics-rep1", "-p", &half_done.to_string()]).await?;
        cluster.annotate_set(0, "update=enabled").await?;
        cluster.annotate_set(2, "update=enabled").await?;
        let leftover = recording.leave_claim(2).await?;

        let watcher = Watcher::start(&cluster).await?;
        recording.stop_playing().await?;
        cluster.wait_ready().await?;
        assert_eq!(watcher.phase().await?.changes, [Change::of(&["metrics-rep0-1"], &[])]);
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE; 4]);
        let now = cluster.each_pod(Pod::host_id).await?;
        assert!(ids.iter().all(|id| now.contains(id)), "{ids:?} became {now:?}");
        for set in cluster.wait_sets().await? {
            for annotation in ["update", "parallel-update-in-progress"] {
                assert!(set["metadata"]["annotations"][key(annotation)].is_null(), "{annotation} was left on a set");
            }
        }
        sample.is_whole().await?;

        cluster.resize(&[3, 1, 1]).await?;
        cluster.wait_blocker_naming("NoLeftoverVolume", &[&leftover]).await?;
        assert_eq!(cluster.wait_reason("Stalled", "LeftoverVolume").await?["status"], "True");
        assert_eq!(lab.get(Kind::StatefulSet, "metrics-rep0").await?["spec"]["replicas"], 2);
        lab.kubectl(&["delete", "pvc", &leftover, "--wait=false"]).await?;
        cluster.wait_ready().await?;
        assert_eq!(watcher.phase().await?.changes, [Change::of(&["metrics-rep0-2"], &[])]);
        watcher.check()?;
        sample.is_whole().await
    });
}

#[test]
#[ignore = "needs the lab"]
fn keeps_an_intact_disk_and_checks_each_volume_at_its_next_start() {
    scenario(async |lab| {
        let recording = Recording::load(lab)?;
        let cluster = recording.play().await?;
        let sample = Sample::write(&cluster).await?;
        let watcher = Watcher::start(&cluster).await?;

        // It restarts while no operator runs, so only its disk can show whose data that is.
        let orphan = cluster.delete_pod(C0).await?;
        cluster.wait_successor(&orphan).await?;
        recording.stop_playing().await?;
        cluster.wait_restarted(&orphan).await?;
        cluster.wait_restarted(&cluster.delete_pod(B0).await?).await?;
        assert!(watcher.phase().await?.placements.is_empty(), "an intact disk was refilled");
        for name in [B0, C0] {
            let pod = cluster.pod(name).await?;
            assert!(find(&pod["spec"]["initContainers"], "name", "volume-check").is_object(), "{name} has no check");
        }
        sample.is_whole().await?;

        let mut monitor = cluster.monitor().await?;
        // The running process keeps the old folder, or its next write would make the new one look used.
        let folder = folder_of(lab, A0).await?;
        std::fs::rename(&folder, folder.with_extension(lab.namespace()))?;
        std::fs::create_dir(&folder)?;
        let wiped = cluster.delete_pod(A0).await?;
        cluster.wait_refilled(&wiped).await?;
        audit_moves(&mut monitor, A0, &[replaced(A0)]).await?;
        monitor.finish().await?;
        sample.is_whole().await
    });
}

#[test]
#[ignore = "needs the lab"]
fn its_sets_are_made_again_and_its_services_owned_under_openshifts_admission() {
    scenario(async |lab| {
        let recording = Recording::load(lab)?;
        let cluster = recording.play().await?;
        recording.stop_playing().await?;
        cluster.wait_ready().await?;
        let (pods, set) = (cluster.each_pod(Pod::uid).await?, lab.get(Kind::StatefulSet, "metrics-rep2").await?);
        assert_eq!(set["metadata"]["ownerReferences"][0]["blockOwnerDeletion"], true);

        let disown = r#"--patch={"metadata": {"ownerReferences": null}}"#;
        lab.kubectl(&["patch", "service/m3dbnode-metrics", "--type=merge", disown]).await?;
        lab.wait_object(Kind::Service, "m3dbnode-metrics", "to be owned", |it| {
            it["metadata"]["ownerReferences"].is_array()
        })
        .await?;
        cluster
            .patch(json!({"dataDirVolumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": "2Ti"}}}}}))
            .await?;
        let has_grown =
            |it: &Value| it["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"] == "2Ti";
        for name in ["metrics-rep0", "metrics-rep1", "metrics-rep2"] {
            lab.wait_object(Kind::StatefulSet, name, "to be made again", has_grown).await?;
        }
        cluster.wait_ready().await?;
        assert_eq!(cluster.each_pod(Pod::uid).await?, pods);
        Ok(())
    });
}
