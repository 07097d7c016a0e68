//! Turning aggregators on and off in a running cluster, and rules that are refused.

use e2e::prelude::*;
use e2e::{Feed, Rule, now};

use super::{COARSE, aggregating, downsampling, processes};
use crate::plugin::expect;

/// All that the aggregators could leave behind. The nodes' configs come and go with their revisions.
async fn inventory(cluster: &Cluster) -> Result<Vec<String>> {
    let mut names = Vec::from_iter(cluster.etcd().await?.keys(&cluster.environment()).await?.into_keys());
    for kind in [Kind::Budget, Kind::ConfigMap, Kind::Pod, Kind::Service, Kind::StatefulSet] {
        names.extend(cluster.lab().names(kind, "").await?.iter().map(|name| format!("{kind:?} {name}")));
    }
    names.retain(|name| !name.contains("m3db-config-map") && !name.contains("revision"));
    Ok(names)
}

async fn switch(cluster: &Cluster, patch: Value) -> Result<()> {
    let nodes = cluster.each_pod(Pod::uid).await?;
    cluster.patch(patch).await?;
    cluster.wait_blocker("UpdateApproved").await?;
    let edited = downsampling().spec(cluster.get().await?["spec"].take()).json().to_string();
    expect(cluster.lab(), "plan -f -", &edited, 0, &["once approved", "costs a few windows"]).await?;
    assert_eq!(cluster.each_pod(Pod::uid).await?, nodes);
    cluster.annotate("update=enabled").await?;
    cluster.wait_ready().await.map(drop)
}

/// Each leaves the pods alone, and the rules that hold.
async fn refuse_bad_rules(cluster: &Cluster) -> Result<()> {
    let (lab, etcd) = (cluster.lab(), cluster.etcd().await?);
    let rule_set = format!("_kv/{}//ruleset/default", cluster.environment());
    let state = async || anyhow::Ok((etcd.keys(&cluster.environment()).await?[&rule_set], processes(lab).await?));
    let before = state().await?;
    for (field, value, why) in [
        ("filter", json!("__name__:[a"), "not closed"),
        ("namespaces", json!(["default"]), "not downsampled"),
        ("namespaces", json!(["none"]), "lacks"),
    ] {
        let mut spec = aggregating();
        spec["rules"]["mapping"][0][field] = value;
        let (field, manifest) = (format!("spec.rules.mapping[0].{field}"), downsampling().spec(spec.clone()));
        expect(lab, "lint -f -", &manifest.json().to_string(), 1, &[&field, why]).await?;
        cluster.patch(spec).await?;
        cluster.wait_blocker_naming("SpecValid", &[&field, why]).await?;
    }
    assert_eq!(state().await?, before);
    Ok(())
}

#[test]
#[ignore = "needs the lab"]
fn aggregators_come_and_go_with_approval_and_bad_rules_are_refused() {
    scenario(async |lab| {
        let cluster = lab.create(&downsampling()).await?;
        cluster.wait_settled().await?;
        let before = inventory(&cluster).await?;
        cluster.patch(json!({"rules": Rule::spec(COARSE)})).await?;
        cluster.wait_blocker_naming("SpecValid", &["spec.rules.rollup", "add spec.aggregator"]).await?;

        let feed = Feed::start(&cluster).await?;
        switch(&cluster, aggregating()).await?;
        feed.wait_result(Rule::PlainRollup.metric(), 0).await?;
        refuse_bad_rules(&cluster).await?;

        switch(&cluster, json!({"aggregator": null, "rules": null})).await?;
        let off = now() * 1000;
        eventually("nothing to be left of the aggregators", async || {
            let mut left = inventory(&cluster).await?;
            // The emptied rule set has to stay, since a coordinator ignores the deletion of a key.
            left.retain(|name| !before.contains(name) && !name.ends_with("/ruleset/default"));
            ensure!(left.is_empty(), "{left:?} are");
            Ok(())
        })
        .await?;
        feed.wait_result(Rule::Last.metric(), off).await?;
        let totals = feed.results(Rule::PlainRollup.metric()).await?;
        assert!(totals.values().flat_map(|points| points.keys()).all(|end| *end < off), "a rule still holds");
        feed.check_writes()?;

        drop(feed);
        let etcd = cluster.etcd().await?;
        cluster.delete().await?;
        assert_eq!(etcd.keys(&cluster.environment()).await?, [].into());
        Ok(())
    });
}
