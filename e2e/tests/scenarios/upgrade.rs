//! Rolling out a new image or config.

use e2e::prelude::*;

#[test]
#[ignore = "needs the lab"]
fn an_image_waits_for_each_set_and_rolls_one_pod_at_a_time() {
    scenario(async |lab| {
        let by_uid = json!({"podIdentityConfig": {"sources": ["PodUID"]}});
        let cluster = lab.create(&Manifest::new("metrics").sizes(&[2, 1, 1]).spec(by_uid)).await?;
        let mut monitor = cluster.monitor().await?;
        let ids = cluster.each_pod(Pod::host_id).await?;

        cluster.patch(json!({"image": NEXT_IMAGE})).await?;
        assert_eq!(cluster.wait_reason("Ready", "UpdatePending").await?["status"], "False");
        let blocker = cluster.wait_blocker("UpdateApproved").await?;
        assert!(text(&blocker["advice"]).contains(&key("update")), "{blocker}");
        assert!(monitor.audit().await?.is_quiet());
        for set in lab.list(Kind::StatefulSet, "").await? {
            assert_eq!(set["spec"]["template"]["spec"]["containers"][0]["image"], IMAGE);
        }

        cluster.annotate_set(0, "update=enabled").await?;
        let only_the_rest_waits = |status: &Value| {
            let group = find(&status["groups"], "name", "a");
            let reason = &find(&status["conditions"], "type", "Ready")["reason"];
            let current = group["revision"] == group["desiredRevision"];
            (current && group["updated"] == 2 && group["healthy"] == 2 && reason == "UpdatePending").then_some(())
        };
        cluster.wait_status("group a is updated and the others wait", only_the_rest_waits).await?;
        let first = monitor.audit().await?;
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE, NEXT_IMAGE, IMAGE, IMAGE]);
        assert_eq!((first.went_down.len(), first.most_down_at_once), (2, 1), "{:?}", first.went_down);

        cluster.annotate_set(1, "update=enabled").await?;
        cluster.annotate_set(2, "update=enabled").await?;
        cluster.wait_ready().await?;
        let rest = monitor.finish().await?;
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE; 4]);
        assert_eq!((rest.went_down.len(), rest.most_down_at_once), (2, 1), "{:?}", rest.went_down);

        assert_eq!(cluster.each_pod(Pod::host_id).await?, ids);
        assert!(first.placements.is_empty() && rest.placements.is_empty(), "an upgrade must move no shard");
        for set in lab.list(Kind::StatefulSet, "").await? {
            for annotation in ["update", "parallel-update-in-progress"] {
                assert!(set["metadata"]["annotations"][key(annotation)].is_null(), "{annotation} was left on a set");
            }
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_config_change_rolls_out_like_an_image() {
    scenario(async |lab| {
        let cluster = lab.create(&Manifest::new("metrics")).await?;
        let mut monitor = cluster.monitor().await?;
        let ids = cluster.each_pod(Pod::host_id).await?;
        let knows_carbon = async |pod: &str| -> Result<bool> {
            Ok(lab.kubectl(&["exec", pod, "--", "cat", "/etc/m3db/m3.yml"]).await?.contains("carbon"))
        };

        cluster.patch(json!({"enableCarbonIngester": true})).await?;
        cluster.wait_reason("Ready", "UpdatePending").await?;
        assert!(monitor.audit().await?.is_quiet());
        assert!(!knows_carbon("metrics-rep0-0").await?, "the config changed under a running pod");

        cluster.annotate("update=enabled").await?;
        cluster.wait_ready().await?;
        let phase = monitor.finish().await?;
        assert_eq!((phase.went_down.len(), phase.most_down_at_once), (3, 1), "{:?}", phase.went_down);
        assert_eq!(cluster.each_pod(Pod::host_id).await?, ids);
        for (name, pod) in cluster.pods().await? {
            assert!(knows_carbon(&name).await?, "{name} has the old config");
            let mounted = text(&find(&pod["spec"]["volumes"], "name", "m3-configuration")["configMap"]["name"]);
            assert!(mounted.starts_with("m3db-config-map-metrics-"), "{mounted}");
            assert_eq!(lab.get(Kind::ConfigMap, mounted).await?["immutable"], true);
        }
        assert!(cluster.get().await?["metadata"]["annotations"][key("update")].is_null(), "the approval was left");
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn pods_without_volumes_are_refilled_in_turn() {
    scenario(async |lab| {
        // With the name alone as its ID, an empty pod looks just like the full one that it replaces.
        let manifest = Manifest::new("metrics").without_volumes().spec(json!({"podIdentityConfig": {"sources": []}}));
        let cluster = lab.create(&manifest).await?;
        let monitor = cluster.monitor().await?;
        let old_ids = cluster.each_pod(Pod::host_id).await?;

        cluster.patch(json!({"image": NEXT_IMAGE})).await?;
        cluster.wait_reason("Ready", "UpdatePending").await?;
        cluster.annotate("update=enabled").await?;
        cluster.wait_ready().await?;

        let mut phase = monitor.finish().await?;
        phase.changes.sort();
        let pods = ["metrics-rep0-0", "metrics-rep1-0", "metrics-rep2-0"];
        assert_eq!(phase.changes, pods.map(|pod| Change::of(&[pod], &[pod])));
        assert_eq!(phase.most_down_at_once, 1);
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE; 3]);
        let ids = cluster.each_pod(Pod::host_id).await?;
        assert!(ids.iter().all(|id| !old_ids.contains(id)), "an empty pod kept its ID: {ids:?}");
        Ok(())
    });
}
