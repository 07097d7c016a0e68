//! Mistakes and damage. Each gets a clear message, and harms no backup.

use e2e::prelude::*;
use e2e::{ObjectStore, Series};

use super::{ask_for_backup, start_store, wait_backup, wait_no_movers};
use crate::plugin::{expect, m3db};

const WRONG: &str = "planted-wrong-key";

fn single(name: &str) -> Manifest {
    Manifest::new(name).sizes(&[1])
}

async fn fails_with(cluster: &Cluster, name: &str, words: &str) -> Result<()> {
    ask_for_backup(cluster, name).await?;
    wait_backup(cluster.lab(), name, "Failed", words).await.map(drop)
}

#[test]
#[ignore = "needs the lab"]
fn mistakes_are_named_and_a_schedule_backs_up_verifies_and_prunes() {
    scenario(async |lab| {
        let store = start_store(lab).await?;
        let cluster = lab.create(&single("metrics")).await?;
        fails_with(&cluster, "nowhere", "has no spec.backup").await?;
        ask_for_backup(&lab.cluster("absent"), "orphan").await?;
        wait_backup(lab, "orphan", "Pending", "spec.cluster must name").await?;

        cluster.patch(json!({"backup": store.place("metrics")})).await?;
        cluster.patch(json!({"backup": {"schedule": "0 3 30 2 *"}})).await?;
        cluster.wait_blocker_naming("SpecValid", &["spec.backup.schedule", "never comes"]).await?;
        cluster.patch(json!({"backup": {"schedule": null, "destination": "s3://absent/metrics"}})).await?;
        fails_with(&cluster, "no-bucket", "does not exist").await?;
        cluster.patch(json!({"backup": store.place("metrics")})).await?;
        ObjectStore::give_login(lab, WRONG).await?;
        fails_with(&cluster, "no-login", "refuses the credentials").await?;
        cluster.wait_notice("Backup no-login failed", true).await?;
        cluster.wait_ready().await?;
        let told =
            format!("{:?}{}{:?}", lab.list(Kind::Backup, "").await?, cluster.get().await?, cluster.events().await?);
        assert!(![WRONG, ObjectStore::KEY].iter().any(|it| told.contains(it)), "{told}");

        ObjectStore::give_login(lab, ObjectStore::SECRET).await?;
        ask_for_backup(&cluster, "by-hand").await?;
        wait_backup(lab, "by-hand", "Completed", "").await?;
        cluster
            .patch(json!({"backup": {"schedule": "* * * * *", "timeZone": "Europe/Paris", "keep": {"last": 1}}}))
            .await?;
        wait_backup(lab, "by-hand", "Expired", "keep").await?;
        cluster.patch(json!({"backup": {"schedule": null, "verifySchedule": "* * * * *"}})).await?;
        let verified = |status: &Value| {
            Some(status["backup"]["lastVerified"].clone()).filter(|it| text(it).starts_with("metrics-2"))
        };
        let name = cluster.wait_status("a scheduled backup is verified", verified).await?;
        cluster.patch(json!({"backup": {"verifySchedule": null}})).await?;
        eventually("the time of the verified backup in the metrics", async || {
            let scraped = lab.operator().get(&lab.operator().leader().await?, "/metrics").await?;
            let is_it =
                |line: &&str| line.contains("cluster_last_verified_backup_seconds") && line.contains(lab.namespace());
            let time: u64 =
                scraped.lines().find(is_it).and_then(|it| it.rsplit(' ').next()).context("it has none")?.parse()?;
            ensure!(time.abs_diff(e2e::now()) < 3600, "it is {time}");
            Ok(())
        })
        .await?;
        assert!(!store.objects("metrics/backups").await?.iter().any(|(key, _)| key.contains("by-hand")));

        expect(lab, &format!("backup delete metrics {}", text(&name)), "", 1, &["--yes"]).await?;
        expect(lab, &format!("backup delete metrics {} --yes", text(&name)), "", 0, &["is deleted"]).await?;
        assert!(!lab.names(Kind::Backup, "").await?.contains(&text(&name).to_owned()));
        Ok(())
    });
}

/// Keeps its size, so that no listing shows it.
async fn alter_a_piece(store: &ObjectStore) -> Result<()> {
    let record =
        async |key: String| anyhow::Ok(serde_json::from_str::<Value>(&store.read(&format!("metrics/{key}")).await?)?);
    let manifest = record("backups/first.json".into()).await?;
    let part = record(format!("nodes/{}", text(&manifest["backup"]["contents"]["nodes"][0]["part"]))).await?;
    for (shard, list) in part["shards"].as_object().context("no shards")? {
        let filesets = record(format!("shards/{shard}/{}", text(list))).await?;
        if let Some(fileset) = items(&filesets).iter().rfind(|it| it["stage"] == "data") {
            let size: u64 = items(&fileset["sizes"]).iter().filter_map(Value::as_u64).sum();
            let key = format!("metrics/shards/{shard}/{}", text(&fileset["pieces"][0]));
            return store.write(&key, &"x".repeat(size as usize)).await;
        }
    }
    anyhow::bail!("the backup has no closed block")
}

#[test]
#[ignore = "needs the lab"]
fn a_damaged_backup_neither_verifies_nor_restores_until_the_next_one_mends_it() {
    scenario(async |lab| {
        let (store, blocks) = (start_store(lab).await?, super::closing_blocks());
        let source =
            lab.create(&single("metrics").blocks(blocks).spec(json!({"backup": store.place("metrics")}))).await?;
        let (database, written) = (source.database()?, Vec::from_iter(std::iter::repeat_with(Series::fresh).take(24)));
        for &series in &written {
            eventually("a write", async || database.write(series).await).await?;
        }
        // The namespace has gone quiet, so the sample series must come from an earlier block than the last.
        blocks.wait_closed(written[23].timestamp() + blocks.size).await;
        source.wait_file("data/default/*/*-checkpoint.db").await?;
        expect(lab, "backup create metrics --name first", "", 0, &["completed"]).await?;
        alter_a_piece(&store).await?;

        let restoring = single("copy")
            .sizes(&[2])
            .with_managed_etcd()
            .spec(json!({"etcd": {"replicas": 1}}))
            .spec(json!({"restoreFrom": store.place("metrics")}));
        let copy = lab.apply(&restoring).await?;
        copy.wait_blocker_naming("BackupRestorable", &["spec.namespaces[0].options.retentionOptions.blockSize"])
            .await?;
        assert!(!lab.names(Kind::Claim, "").await?.iter().any(|it| it.contains("copy-rep")));
        lab.apply(&restoring.clone().blocks(blocks)).await?;
        copy.wait_blocker_naming("BackupRestorable", &["first", "is altered"]).await?;
        assert_eq!(copy.pods().await?.len(), 0);
        expect(lab, "backup verify metrics first", "", 1, &["first is damaged", "is altered"]).await?;
        expect(lab, "backup list metrics", "", 0, &["damaged"]).await?;
        source.wait_status("no backup counts", |it| (it["backup"]["last"] == "").then_some(())).await?;

        expect(lab, "backup create metrics --name second", "", 0, &["completed"]).await?;
        copy.annotate("try-again=1").await?;
        let said = m3db(lab, "backup verify metrics first", "", 0).await?;
        assert!(said.contains("first is verified") && !said.contains(" 0 sample series"), "{said}");
        assert_eq!(copy.wait_ready().await?["restore"]["backup"], "first");
        for &series in &written {
            let restored = copy.database()?;
            assert!(eventually("an answer", async || restored.finds(series).await).await?, "{series:?} is lost");
        }
        wait_no_movers(lab).await?;

        let refusal =
            source.patch(json!({"restoreFrom": store.place("metrics")})).await.err().context("it was taken")?;
        assert!(format!("{refusal:#}").contains("only on a new cluster"), "{refusal:#}");
        source.delete().await?;
        let again = single("metrics").blocks(blocks).spec(json!({"restoreFrom": store.place("metrics")}));
        lab.apply(&again)
            .await?
            .wait_blocker_naming("BackupRestorable", &["pvc/m3db-data-metrics-rep0-0", "never writes over"])
            .await?;
        Ok(())
    });
}
