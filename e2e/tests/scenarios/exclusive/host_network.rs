//! Pods in their machine's network, whose ports only one cluster can have.

use e2e::prelude::*;

#[test]
#[ignore = "needs the lab"]
fn nodes_find_each_other_and_a_machine_takes_one() {
    scenario(async |lab| {
        let cluster = lab.create(&Manifest::new("metrics").spec(json!({"hostNetwork": true}))).await?;
        let monitor = cluster.monitor().await?;
        for pod in cluster.pods().await?.values() {
            assert_eq!(pod["status"]["hostIP"], pod.ip());
            assert_eq!(pod["spec"]["dnsPolicy"], "ClusterFirstWithHostNet");
        }

        cluster.resize(&[2, 1, 1]).await?;
        cluster.wait_blocker_naming("PodNotBroken", &["metrics-rep0-1", "ports"]).await?;
        cluster.resize(&[1, 1, 1]).await?;
        cluster.wait_ready().await?;
        assert!(monitor.finish().await?.is_quiet());
        Ok(())
    });
}
