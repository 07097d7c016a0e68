//! The operator's replicas: one that leaves, dies, loses its Lease or the API server, and two that both lead.

use std::time::Duration;

use e2e::prelude::*;
use e2e::{Breakdown, Operator, Sample, under_killer};
use futures::{Stream, StreamExt, TryStreamExt};
use kube::runtime::{WatchStreamExt, watcher};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::faults::{
    A1, B0, audit_moves, break_and_correct_the_image, joins, replaced, resize_and_upgrade, with_slow_moves,
};

const LEASE: &str = "m3db-operator";
const LONGER_THAN_THE_LEASE: Duration = Duration::from_secs(18);

/// Every version of an object from now on, for states that are over too soon to poll for.
async fn versions(lab: &Lab, kind: Kind, name: &str) -> Result<impl Stream<Item = Value> + use<>> {
    let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
    let mut objects = watcher::watcher(lab.api(kind), config).default_backoff().touched_objects().boxed();
    // The list that it starts with fixes the point from which it watches.
    objects.try_next().await?;
    Ok(objects.filter_map(async |object| Some(json!(object.ok()?))))
}

async fn first(versions: impl Stream<Item = Value>, pick: impl Fn(&Value) -> Option<Value>) -> Result<Value> {
    let picked = versions.filter_map(|version| std::future::ready(pick(&version)));
    let found = timeout(Duration::from_secs(120), std::pin::pin!(picked).next()).await;
    found.ok().flatten().context("no version of the object had what we waited for")
}

async fn hold_lease(operator: &Operator, holder: &str) -> Result<()> {
    let patch = json!({"spec": {"holderIdentity": holder}}).to_string();
    operator.lab().kubectl(&["patch", "lease", LEASE, "--type=merge", "-p", &patch]).await.map(drop)
}

/// Waits until none of the replicas leads, and returns how many writes they have tried.
async fn wait_leaderless(operator: &Operator, replicas: &[Pod]) -> Result<u64> {
    eventually("no replica to lead", async || {
        let mut writes = 0;
        for pod in replicas {
            ensure!(!operator.leads(pod).await?, "{} does", pod.name());
            writes += operator.writes(pod).await?;
        }
        Ok(writes)
    })
    .await
}

#[test]
#[ignore = "needs the lab"]
fn a_clean_exit_a_lost_lease_and_a_lost_api_server() {
    scenario(async |lab| {
        let operator = lab.operator();
        let _spared = operator.spare().await?;
        let cluster = lab.create(&with_slow_moves()).await?;
        let mut monitor = cluster.monitor().await?;

        let (leader, replicas) = (operator.working_leader().await?, operator.pods().await?);
        assert_eq!(replicas.len(), 2);
        let standby = replicas.iter().find(|pod| pod.name() != leader.name()).context("no standby")?;
        let lease = versions(operator.lab(), Kind::Lease, LEASE).await?;
        let pod = versions(operator.lab(), Kind::Pod, leader.name()).await?;
        // So that the leader's replacement cannot get there before the standby.
        lab.kubectl(&["cordon", "--selector=kubernetes.io/hostname"]).await?;
        operator.lab().kubectl(&["delete", "pod", leader.name()]).await?;
        let exit_code = |pod: &Value| pod.pointer("/status/containerStatuses/0/state/terminated/exitCode").cloned();
        assert_eq!(first(pod, exit_code).await?, 0);
        let next_holder = |lease: &Value| {
            Some(json!(text(&lease["spec"]["holderIdentity"])))
                .filter(|holder| !text(holder).starts_with(leader.name()))
        };
        assert_eq!(first(lease, next_holder).await?, "", "the Lease was not released");
        assert_eq!(operator.working_leader().await?.name(), standby.name());
        lab.kubectl(&["uncordon", "--selector=kubernetes.io/hostname"]).await?;
        operator.lab().kubectl(&["rollout", "status", "deployment/m3db-operator", "--timeout=3m"]).await?;
        let replicas = operator.pods().await?;

        // Each new holder counts as a renewal. The pauses give a leader that went on the time to show it.
        hold_lease(&operator, "someone-else").await?;
        let writes = wait_leaderless(&operator, &replicas).await?;
        cluster.resize(&[2, 1, 1]).await?;
        for renewal in 0..3 {
            hold_lease(&operator, &format!("someone-else-{renewal}")).await?;
            sleep(Duration::from_secs(2)).await;
        }
        let unseen = cluster.get().await?;
        assert_ne!(unseen["status"]["observedGeneration"], unseen["metadata"]["generation"]);
        assert_eq!(lab.get(Kind::StatefulSet, "metrics-rep0").await?["spec"]["replicas"], 1);
        assert_eq!(wait_leaderless(&operator, &replicas).await?, writes);
        hold_lease(&operator, "").await?;

        // No shrink: kube-proxy can take a minute to find the API server again, and would go on using a deleted pod.
        for (how, sizes, receiver) in [("pause", [2, 1, 1], A1), ("stop", [2, 2, 1], "metrics-rep1-1")] {
            cluster.resize(&sizes).await?;
            cluster.wait_receiving(receiver).await?;
            let breakdown = Breakdown::begin(lab, how, "apiserver").await?;
            let until = Instant::now() + LONGER_THAN_THE_LEASE;
            let writes = wait_leaderless(&operator, &replicas).await?;
            sleep_until(until).await;
            assert_eq!(wait_leaderless(&operator, &replicas).await?, writes, "it wrote without its Lease");
            breakdown.end().await?;
            operator.working_leader().await?;
            cluster.wait_settled().await?;
            audit_moves(&mut monitor, receiver, &[joins(receiver)]).await?;
        }
        monitor.finish().await?;

        // It also shows that every kubelet, DNS and kube-proxy are back before the next scenario.
        Sample::write(&lab.create(&Manifest::new("afterwards")).await?).await.map(drop)
    });
}

#[test]
#[ignore = "needs the lab"]
fn two_that_both_lead_keep_the_guarantees() {
    scenario(async |lab| {
        let operator = lab.operator();
        let _spared = operator.spare().await?;
        operator.install(&["--set", "extraArgs={--leader-elect=false}"]).await?;
        eventually("both replicas to lead", async || {
            let replicas = operator.pods().await?;
            ensure!(replicas.len() == 2, "there are {}", replicas.len());
            for pod in &replicas {
                ensure!(operator.leads(pod).await?, "{} does not", pod.name());
            }
            Ok(())
        })
        .await?;
        let cluster = lab.create(&Manifest::new("metrics")).await?;
        let monitor = cluster.monitor().await?;

        resize_and_upgrade(&cluster, [2, 1, 1]).await?;
        cluster.wait_settled().await?;
        let phase = monitor.finish().await?;
        assert_eq!(phase.changes, [joins(A1)]);
        assert_eq!(phase.most_down_at_once, 1, "{:?}", phase.went_down);
        assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE; 4]);
        for pod in operator.pods().await? {
            assert!(operator.writes(&pod).await? > 0, "{} did no work", pod.name());
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs the lab"]
fn the_leader_is_killed_over_and_over() {
    scenario(async |lab| {
        let (outcome, kills) = under_killer(lab, async {
            let cluster = lab.create(&Manifest::new("metrics")).await?;
            let mut monitor = cluster.monitor().await?;

            let [lost] = cluster.lose_volumes([B0]).await?;
            cluster.wait_refilled(&lost).await?;
            audit_moves(&mut monitor, B0, &[replaced(B0)]).await?;

            break_and_correct_the_image(&cluster, &mut monitor).await?;

            cluster.resize(&[2, 1, 1]).await?;
            cluster.wait_settled().await?;
            audit_moves(&mut monitor, A1, &[joins(A1)]).await?;
            monitor.finish().await.map(drop)
        })
        .await;
        outcome?;
        assert!(kills >= 2, "the operator was killed only {kills} times");
        Ok(())
    });
}
