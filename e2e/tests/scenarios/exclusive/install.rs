use e2e::prelude::*;

#[test]
#[ignore = "needs the lab"]
fn the_bundle_takes_over_from_an_uninstalled_chart_and_takes_no_cluster_with_it() {
    scenario(async |lab| {
        let cluster = lab.create(&Manifest::new("metrics")).await?;
        let monitor = cluster.monitor().await?;

        lab.operator().uninstall().await?;
        assert!(cluster.get().await?["metadata"]["deletionTimestamp"].is_null(), "the CRD must outlive the chart");

        let default = lab.in_namespace("default");
        default.kubectl(&["apply", "-f", "bundle.yaml"]).await?;
        default.kubectl(&["rollout", "status", "deployment/m3db-operator", "--timeout=3m"]).await?;
        cluster.resize(&[2, 1, 1]).await?;
        cluster.wait_ready().await?;

        let phase = monitor.finish().await?;
        assert_eq!(phase.changes, [Change::of(&["metrics-rep0-1"], &[])]);
        assert!(phase.went_down.iter().all(|pod| pod == "metrics-rep0-1"), "restarted: {:?}", phase.went_down);
        cluster.delete().await?;

        let survivor = lab.apply(&Manifest::new("survivor").unschedulable()).await?;
        let outcome = default.kubectl(&["delete", "-f", "bundle.yaml", "--timeout=1m"]).await;
        assert!(format!("{outcome:?}").contains("every M3DBCluster would go"), "{outcome:?}");
        assert!(survivor.get().await?["metadata"]["deletionTimestamp"].is_null());
        Ok(())
    });
}
