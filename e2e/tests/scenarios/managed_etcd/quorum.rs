//! Losing the quorum: for a while, with a survivor, and for good.

use e2e::prelude::*;
use e2e::{Sample, Series};

use super::{MEMBERS, voters, wait_new_voters};
use crate::faults::{A0, C0, joins, wait_annotation_spent};
use crate::plugin::expect;

async fn wait_copy_confirmed(cluster: &Cluster) -> Result<()> {
    cluster.wait_status("no write is unconfirmed", |status| (status["etcd"]["writingSince"] == 0).then_some(())).await
}

#[test]
#[ignore = "needs the lab"]
fn members_that_are_away_are_waited_for_and_a_survivor_beats_the_copy() {
    scenario(async |lab| {
        let cluster = lab.create(&Manifest::new("metrics").sizes(&[1]).with_managed_etcd()).await?;
        let (sample, ids) = (Sample::write(&cluster).await?, voters(&cluster).await?);
        cluster.etcd().await?.put("only-in-etcd", b"kept").await?;
        let node = cluster.pod(A0).await?;

        for name in &MEMBERS[1..] {
            lab.kubectl(&["set", "image", &format!("pod/{name}"), "etcd=quay.io/coreos/etcd:absent"]).await?;
        }
        let waits = |status: &Value| find(&status["blockers"], "gate", "EtcdHasQuorum")["remedy"] == "Replace";
        cluster.wait_status("the members are waited for", |status| waits(status).then_some(())).await?;
        // The members stop before their kubelet says why.
        eventually("the plugin to say why", async || {
            expect(lab, "status metrics", "", 0, &["no quorum", "ImagePullFailed"]).await
        })
        .await?;
        cluster.database()?.write(Series::fresh()).await?;
        for name in &MEMBERS[1..] {
            cluster.delete_pod(name).await?;
        }
        wait_new_voters(&cluster, &ids, 0).await?;

        cluster.lose_volumes([MEMBERS[1], MEMBERS[2]]).await?;
        wait_new_voters(&cluster, &ids, 2).await?;
        let kept = eventually("a read", async || Ok(cluster.etcd().await?.client().get("only-in-etcd", None).await?));
        assert_eq!(kept.await?.kvs().len(), 1);
        assert_eq!(cluster.pod(A0).await?.uid(), node.uid());

        // A lone member is replaced by way of a second.
        cluster.patch(json!({"etcd": {"replicas": 1}})).await?;
        cluster.wait_ready().await?;
        let lone = voters(&cluster).await?;
        cluster.patch(json!({"etcd": {"storage": {"size": "600Mi"}}})).await?;
        cluster.wait_ready().await?;
        let next = voters(&cluster).await?;
        assert!(lone.len() == 1 && next.len() == 1 && lone != next, "{lone:?} and then {next:?}");
        assert_eq!(cluster.etcd().await?.client().get("only-in-etcd", None).await?.kvs().len(), 1);
        sample.is_whole().await
    });
}

#[test]
#[ignore = "needs the lab"]
fn one_that_is_lost_for_good_is_rebuilt_unless_the_copy_is_stale() {
    scenario(async |lab| {
        let cluster = lab.create(&Manifest::new("metrics").with_managed_etcd()).await?;
        let (early, ids) = (Sample::write(&cluster).await?, voters(&cluster).await?);
        let (placement, last) = (cluster.placement().await?, cluster.pod(C0).await?);
        // The restarts are a repair, which a pause does not hold.
        cluster.annotate("paused=true").await?;
        wait_copy_confirmed(&cluster).await?;
        let writer = e2e::Writer::start(&cluster).await?;
        cluster.lose_volumes(MEMBERS).await?;
        wait_new_voters(&cluster, &ids, 3).await?;
        cluster.wait_restarted(&last).await?;
        writer.check()?;
        drop(writer);
        cluster.annotate("paused-").await?;
        assert_eq!(cluster.placement().await?, placement);
        early.is_whole().await?;

        // Only nodes that follow the new etcd can finish a move.
        let monitor = cluster.monitor().await?;
        cluster.resize(&[2, 1, 1]).await?;
        cluster.wait_settled().await?;
        assert_eq!(monitor.finish().await?.changes, [joins("metrics-rep0-1")]);

        // A frozen operator does not copy a namespace that somebody adds by hand.
        wait_copy_confirmed(&cluster).await?;
        cluster.patch(json!({"frozen": true})).await?;
        cluster.wait_notice("spec.frozen is set", true).await?;
        let (database, ip) = (cluster.database()?, cluster.pod(A0).await?.ip().to_owned());
        let by_hand = json!({"name": "by-hand", "options": database.namespaces().await?["default"]});
        let request = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        let request = request.post(format!("http://{}:7201/api/v1/services/m3db/namespace", e2e::host(&ip)));
        request
            .header("Cluster-Environment-Name", cluster.environment())
            .json(&by_hand)
            .send()
            .await?
            .error_for_status()?;
        eventually("a node to have it", async || {
            let metrics = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
            let scrape = metrics.get(format!("http://{}:9004/metrics", e2e::host(&ip))).send().await?.text().await?;
            let has_it = |line: &str| line.starts_with("database_status_active_series") && line.contains("by_hand");
            scrape.lines().any(has_it).then_some(()).context("its metrics lack it")
        })
        .await?;
        cluster.lose_volumes(MEMBERS).await?;
        cluster.patch(json!({"frozen": false})).await?;
        let stalled = cluster.wait_reason("Stalled", "PlacementMissing").await?;
        for words in ["has other namespaces than the copy", &key("restore=true")] {
            assert!(text(&stalled["message"]).contains(words), "{stalled}");
        }
        let last = cluster.pod(C0).await?;
        expect(lab, "restore metrics", "", 0, &["the placement of 4 nodes"]).await?;
        cluster.wait_restarted(&last).await?;
        wait_annotation_spent(&cluster, "restore").await?;
        early.is_whole().await
    });
}
