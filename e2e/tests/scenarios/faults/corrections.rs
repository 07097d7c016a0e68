//! A mistake stops at the first group, and its correction always gets through.

use e2e::prelude::*;

use super::{
    A0, A1, B0, C0, WRITES_AND_GROUPS, approve, break_and_correct, break_and_correct_the_image, setting, store,
    store_config, went_down, with_own_config,
};

#[test]
#[ignore = "needs the lab"]
fn a_bad_image_and_pods_that_fit_nowhere() {
    scenario(async |lab| {
        // Its zone has one machine, so the group has room for one pod.
        let one_to_a_machine = json!({"usePodAntiAffinity": true, "podAffinityTopologyKey": "kubernetes.io/hostname"});
        let cluster = lab.create(&Manifest::new("metrics").group(0, one_to_a_machine)).await?;
        let mut monitor = cluster.monitor().await?;

        break_and_correct_the_image(&cluster, &mut monitor).await?;

        let greedy = cluster.patch(json!({"containerResources": {"requests": {"cpu": "10000"}}}));
        let modest = cluster.patch(json!({"containerResources": null}));
        break_and_correct(&cluster, &mut monitor, "Insufficient cpu", greedy, modest).await?;

        cluster.resize(&[2, 1, 1]).await?;
        cluster.wait_blocker_naming("PodNotBroken", &[A1, "cannot be scheduled"]).await?;
        cluster.resize(&[1, 1, 1]).await?;
        cluster.wait_settled().await?;
        assert_eq!(cluster.each_pod(Pod::name).await?, [A0, B0, C0]);
        assert!(monitor.finish().await?.is_quiet());
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_bad_config_and_a_crash_loop_on_every_node() {
    scenario(async |lab| {
        let cluster = lab.create(&with_own_config(lab, LAB_ETCD).await?).await?;
        let mut monitor = cluster.monitor().await?;
        let ids = cluster.each_pod(Pod::host_id).await?;

        let (unknown_key, corrected) = (store_config(lab, Some("noSuchKey")), store_config(lab, None));
        break_and_correct(&cluster, &mut monitor, "keeps failing", unknown_key, corrected).await?;

        // No rollout gets this far, so the mistake is in a variable that each pod reads when it starts.
        store(lab, "settings", json!({"ETCD": LAB_ETCD, "RESOLVER": "nonsense"})).await?;
        monitor.suspend(WRITES_AND_GROUPS)?;
        for pod in [A0, B0, C0] {
            cluster.delete_pod(pod).await?;
        }
        for pod in [A0, B0, C0] {
            cluster.wait_blocker_naming("PodNotBroken", &[pod, "keeps failing"]).await?;
        }
        assert_eq!(cluster.wait_condition("Available", false).await?["state"], "red");

        cluster.patch(json!({"envVars": [setting("ETCD"), {"name": "RESOLVER", "value": "file"}]})).await?;
        approve(&cluster).await?;
        cluster.wait_settled().await?;
        monitor.resume().await?;
        let phase = monitor.finish().await?;
        assert_eq!(went_down(&phase), [A0, B0, C0]);
        assert!(phase.placements.is_empty(), "shards moved");
        assert_eq!(cluster.each_pod(Pod::host_id).await?, ids);
        Ok(())
    });
}
