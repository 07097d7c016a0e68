//! What settled clusters cost.

use std::collections::BTreeSet;
use std::time::Instant;

use e2e::prelude::*;

/// The operator's requests so far, other than watches, which the API server ends from time to time.
fn requests(lab: &Lab) -> Result<Vec<String>> {
    let all = lab.operator_requests()?.into_iter().filter(|request| request["verb"] != "watch");
    Ok(all.map(|request| format!("{} {}", text(&request["verb"]), text(&request["objectRef"]["resource"]))).collect())
}

async fn leader_metrics(lab: &Lab, prefix: &str) -> Result<BTreeSet<String>> {
    let scrape = lab.operator().get(&lab.operator().leader().await?, "/metrics").await?;
    Ok(scrape.lines().filter(|line| line.starts_with(prefix)).map(String::from).collect())
}

async fn calls(lab: &Lab, client: &str) -> Result<u64> {
    let lines = leader_metrics(lab, "m3db_operator_client_calls_total").await?;
    let counts = lines.iter().filter(|line| line.contains(&format!("client=\"{client}\"")));
    let counts = counts.filter_map(|line| line.rsplit(' ').next()?.parse::<u64>().ok());
    counts.reduce(|sum, count| sum + count).with_context(|| format!("no count for {client} in {lines:?}"))
}

/// Returns what else was requested while the lease was renewed twice.
async fn meanwhile(lab: &Lab) -> Result<Vec<String>> {
    let before = requests(lab)?.len();
    eventually("two renewals of the lease", async || {
        let (leases, others): (Vec<_>, _) =
            requests(lab)?.split_off(before).into_iter().partition(|it| it.ends_with("leases"));
        ensure!(leases.iter().filter(|it| it.starts_with("update")).count() >= 2, "{leases:?}");
        Ok(others)
    })
    .await
}

#[test]
#[ignore = "needs the lab"]
fn settled_clusters_cost_no_call_and_a_restart_writes_nothing() {
    scenario(async |lab| {
        let create = async |name| lab.create(&Manifest::new(name).sizes(&[1])).await;
        tokio::try_join!(create("one"), create("two"))?;
        // The last writes, and the clusters of earlier scenarios, may take a moment to end.
        eventually("a time with no call but the nodes' health checks", async || {
            let started = Instant::now();
            let (etcd, http) = (calls(lab, "etcd").await?, calls(lab, "http").await?);
            let others = meanwhile(lab).await?;
            ensure!(others.is_empty(), "{others:?}");
            let (etcd, http) = (calls(lab, "etcd").await? - etcd, calls(lab, "http").await? - http);
            // Each of the two nodes is asked every ten seconds, so a time without any call may never come.
            let checks = 2 * (1 + started.elapsed().as_secs() / 10);
            ensure!(etcd == 0 && http <= checks, "{etcd} calls to etcd and {http} to pods");
            Ok(())
        })
        .await?;

        let (before, operator) = (requests(lab)?.len(), lab.operator());
        let leader = operator.leader().await?;
        let sockets = std::fs::read_to_string(operator.process(&leader)?.join("net/tcp"))?;
        // The far port, and the state of a connection that is established.
        let is_to_etcd = |line: &&str| line.contains(&format!(":{:04X} 01 ", 2379));
        assert_eq!(sockets.lines().filter(is_to_etcd).count(), 1, "{sockets}");

        operator.lab().kubectl(&["delete", "pod", leader.name()]).await?;
        eventually("the next leader to have judged both", async || {
            let mut states = leader_metrics(lab, "m3db_operator_cluster_state").await?;
            states.retain(|line| line.contains(lab.namespace()) && line.contains("green"));
            ensure!(states.len() == 2, "{states:?}");
            Ok(())
        })
        .await?;
        meanwhile(lab).await?;
        let mut writes = requests(lab)?.split_off(before);
        writes.retain(|it| !it.starts_with("list") && !it.ends_with("leases") && !it.ends_with("reviews"));
        assert_eq!(writes, [""; 0]);
        Ok(())
    });
}
