//! Volumes that fill, and pods that crash.

use e2e::prelude::*;
use e2e::{Sample, SmallDisks};

use crate::faults::{A0, A1};
use crate::plugin::expect;

async fn wait_use(cluster: &Cluster, test: impl Fn(&[u64]) -> bool) -> Result<Value> {
    let shown = |status: &Value| {
        let volumes = items(&status["groups"][0]["disk"]["volumes"]).iter();
        let percents: Vec<_> = volumes.filter_map(|it| it["percent"].as_u64()).collect();
        (percents.len() == 2 && test(&percents)).then(|| status.clone())
    };
    cluster.wait_status("the use of both volumes", shown).await
}

#[test]
#[ignore = "needs the lab"]
fn a_filling_disk_warns_holds_a_shrink_is_named_in_a_crash_and_grows() {
    scenario(async |lab| {
        let disks = SmallDisks::create(lab, 2).await?;
        let manifest = disks.for_nodes(Manifest::new("metrics").sizes(&[2]));
        let cluster = lab.create(&manifest).await?;
        let sample = Sample::write(&cluster).await?;
        disks.fill(A0, 53).await?;
        disks.fill(A1, 20).await?;
        let status = wait_use(&cluster, |percents| percents[0] >= 80 && percents[1] >= 29).await?;
        assert_eq!(status["groups"][0]["disk"]["pod"], A0);
        expect(lab, "status metrics", "", 0, &["DISK", "% of 64Mi", "Note: The volume of metrics-rep0-0 is 8"]).await?;

        let figures = ["does not shrink to 1", "metrics-rep0-0 would hold about 7", "on a volume of 64Mi"];
        expect(lab, "plan -f -", &manifest.sizes(&[1]).json().to_string(), 1, &figures).await?;
        cluster.resize(&[1]).await?;
        cluster.wait_blocker_naming("ReceiversHaveRoom", &figures).await?;
        assert_eq!(cluster.placement().await?.instances.len(), 2);
        cluster.resize(&[2]).await?;
        cluster.wait_ready().await?;

        cluster.wait_snapshot(A0).await?;
        disks.fill(A0, 64).await?;
        cluster.wait_blocker_naming("DisksHaveSpace", &[A0, "% full"]).await?;
        // It may have stopped by itself.
        lab.kill_container(&cluster.pod(A0).await?).await.ok();
        let crash = cluster
            .wait_blocker_naming("PodNotBroken", &[A0, "its disk is full", "its log ends: ", "o space left on device"])
            .await?;
        assert!(text(&crash["advice"]).contains("spec.volumeGrowth"), "{crash}");
        expect(lab, "status metrics", "", 0, &["✘ DiskFull"]).await?;

        cluster.patch(json!({"volumeGrowth": {"limit": "96Mi"}})).await?;
        disks.expand(A0, 96).await?;
        cluster.wait_settled().await?;
        wait_use(&cluster, |percents| percents[0] < 80).await?;
        let other = lab.get(Kind::Claim, "m3db-data-metrics-rep0-1").await?;
        assert_eq!(other["spec"]["resources"]["requests"]["storage"], "64Mi");
        sample.is_whole().await
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_process_that_outgrows_its_memory_is_named() {
    scenario(async |lab| {
        // Real M3 needs no help with that.
        let hungry = json!({"name": "m3dbnode", "command": ["/bin/sh", "-c", "sleep 1; exec dd if=/dev/zero of=/dev/null bs=200M count=1"]});
        let template = (!e2e::on_real_m3()).then(|| json!({"spec": {"containers": [hungry]}}));
        let spec = json!({"containerResources": {"limits": {"memory": "64Mi"}}, "podTemplate": template});
        let cluster = lab.apply(&Manifest::new("metrics").sizes(&[1]).spec(spec)).await?;
        let crash = cluster.wait_blocker_naming("PodNotBroken", &[A0, "keeps running out of memory"]).await?;
        assert!(text(&crash["advice"]).contains("Raise the memory in spec.containerResources"), "{crash}");
        Ok(())
    });
}
