//! From a cluster under load to another one, with nothing but the bucket in between.

use e2e::prelude::*;
use e2e::{ObjectStore, now};

use super::{closing_blocks, recorded_time, samples, start_store, wait_backup, wait_no_movers};
use crate::plugin::{expect, m3db};

#[test]
#[ignore = "needs the lab"]
fn six_nodes_are_backed_up_under_load_and_restored_onto_three_with_every_sample() {
    scenario(async |lab| {
        let (store, blocks, began) = (start_store(lab).await?, closing_blocks(), now());
        let doomed = &lab.in_namespace(&format!("{}-old", lab.namespace()));
        doomed.kubectl(&["create", "namespace", doomed.namespace()]).await?;
        ObjectStore::give_login(doomed, ObjectStore::SECRET).await?;
        let source = doomed.create(&Manifest::new("metrics").sizes(&[2, 2, 2]).blocks(blocks)).await?;
        let monitor = source.monitor().await?;
        source.wait_flushed(blocks).await?;

        // Each replica now lacks some writes.
        let last = source.pod("metrics-rep2-1").await?;
        m3db(doomed, "restart metrics", "", 0).await?;
        source.wait_restarted(&last).await?;
        let pods = source.each_pod(Pod::uid).await?;
        source.patch(json!({"backup": store.place("metrics")})).await?;
        expect(doomed, "backup create metrics --name first", "", 0, &["█ 6/6 nodes", "first completed"]).await?;
        let time = recorded_time(&wait_backup(doomed, "first", "Completed", "").await?)?;
        monitor.finish().await?;
        assert_eq!(source.each_pod(Pod::uid).await?, pods);
        let owed = samples(&source, blocks, began, time).await?;
        let count: usize = owed.iter().map(|block| block.len()).sum();
        ensure!(count > 100, "only {count} samples were written");
        assert_eq!(source.wait_ready().await?["backup"]["last"], "first");
        wait_no_movers(doomed).await?;

        let objects = store.objects("metrics").await?;
        doomed.kubectl(&["delete", "namespace", doomed.namespace(), "--wait=false"]).await?;
        source.wait_gone().await?;
        assert_eq!(store.objects("metrics").await?, objects);

        let bucket = format!("s3://{}/metrics --endpoint {} --secret login", ObjectStore::BUCKET, store.url());
        expect(lab, &format!("backup list {bucket}"), "", 0, &["first", "/metrics", "not verified"]).await?;
        let printed = m3db(lab, &format!("backup manifest {bucket} --name copy"), "", 0).await?;
        let manifest =
            printed.split("This restores").next().unwrap_or_default().replace("numInstances: 2", "numInstances: 1");
        expect(lab, "plan -f -", &manifest, 0, &["fill the volumes from the backup first"]).await?;
        expect(lab, "deploy -f - --timeout 10m", &manifest, 0, &["ready, with 3/3 nodes"]).await?;
        let restored = lab.cluster("copy");
        assert_eq!(samples(&restored, blocks, began, time).await?, owed);
        lab.note(&format!("PromQL finds all {count} samples, in {} blocks", owed.len()));
        let status = restored.wait_ready().await?;
        assert_eq!(status["restore"]["phase"], "Completed");
        assert!(status["restore"]["series"].as_u64() > Some(30), "{}", status["restore"]);
        assert_eq!(find(&status["conditions"], "type", "AnswersComplete")["status"], "True");
        restored.monitor().await?.finish().await?;
        wait_no_movers(lab).await?;

        restored.patch(json!({"backup": store.place("metrics")})).await?;
        expect(lab, "backup create copy --name second", "", 1, &["belongs to the cluster", "take-over-backups"])
            .await?;
        assert_eq!(store.objects("metrics").await?, objects);
        Ok(())
    });
}
