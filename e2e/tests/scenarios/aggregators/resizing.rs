//! Dedicated coordinators, through a new rule, a second pair, their own upgrade and a hibernation.

use e2e::prelude::*;
use e2e::{Rule, now};

use super::{COARSE, aggregating, downsampling, processes, start_judging};

#[test]
#[ignore = "needs the lab"]
fn no_window_is_lost_to_a_new_rule_or_to_a_pair_that_comes_and_goes() {
    scenario(async |lab| {
        let dedicated = json!({"coordinator": {"image": IMAGE, "replicas": 3}});
        let cluster = lab.create(&downsampling().sizes(&[1]).spec(aggregating()).spec(dedicated)).await?;
        let mut feed = start_judging(&cluster).await?;
        let before = processes(lab).await?;

        let mut rules = Rule::spec(COARSE);
        let mut rate = rules["rollup"][1].clone();
        (rate["name"], rate["metricName"], rate["transform"]) = (json!("rate"), json!("rate"), json!("PerSecond"));
        rules["rollup"].as_array_mut().context("no rollups")?.push(rate);
        cluster.patch(json!({"rules": rules, "aggregator": {"pairs": 2}})).await?;
        cluster.wait_ready().await?;
        cluster.wait_pairs(2).await?;
        assert_eq!(lab.names(Kind::Budget, &format!("{}=aggregator", key("component"))).await?.len(), 2);
        feed.wait_result("rate", 0).await?;
        feed.mark("a new rule, and one pair to two");

        let removed = now() * 1000;
        cluster.patch(json!({"rules": Rule::spec(COARSE), "aggregator": {"pairs": 1}})).await?;
        cluster.wait_ready().await?;
        cluster.wait_pairs(1).await?;
        assert_eq!(lab.names(Kind::Budget, &format!("{}=aggregator", key("component"))).await?.len(), 1);
        assert_eq!(processes(lab).await?, before);
        feed.mark("a removed rule, and two pairs to one");

        cluster.patch(json!({"coordinator": {"image": NEXT_IMAGE}})).await?;
        assert_eq!(cluster.wait_ready().await?["coordinators"]["updated"], 3);
        eventually("the earlier coordinators to stop", async || {
            let pods = lab.names(Kind::Pod, &format!("{}=coordinator", key("component"))).await?;
            ensure!(pods.len() == 3, "{pods:?} run");
            Ok(())
        })
        .await?;
        feed.mark("an upgrade of the coordinators");

        feed.stop("a hibernation").await?;
        cluster.patch(json!({"hibernate": true})).await?;
        cluster.wait_blocker("NotHibernating").await?;
        cluster.patch(json!({"hibernate": false})).await?;
        cluster.wait_ready().await?;
        feed.check().await?;
        let rates = feed.results("rate").await?;
        assert!(rates.values().flat_map(|points| points.keys()).all(|end| *end < removed + 30_000), "{rates:?}");
        Ok(())
    });
}
