//! Killing the operator's leader over and over, and asking a replica what it does.

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::{sleep, timeout};

use crate::{Lab, Operator, Pod, eventually};

/// How many seconds each leader gets, in turn. They differ so that kills fall on different steps.
const LIVES: [u64; 5] = [2, 7, 4, 11, 5];
const LONGEST_ROUND: Duration = Duration::from_secs(90);

/// Scenarios that run side by side take turns, or no leader would live to do anything.
static TURN: Mutex<()> = Mutex::const_new(());

/// Does `work` while one leader after another is killed. Also returns how many were.
pub async fn under_killer<T>(lab: &Lab, work: impl Future<Output = T>) -> (T, usize) {
    let mut kills = 0;
    let killer = async {
        loop {
            let _turn = TURN.lock().await;
            let life = Duration::from_secs(LIVES[kills % LIVES.len()]);
            match timeout(LONGEST_ROUND, kill_leader(lab, life)).await {
                Ok(Ok(())) => kills += 1,
                Ok(Err(error)) => lab.note(&format!("the killer missed: {error:#}")),
                Err(_) => lab.note("the killer found no leader"),
            }
        }
    };
    let outcome = tokio::select! {
        outcome = Box::pin(work) => outcome,
        never = Box::pin(killer) => never,
    };
    (outcome, kills)
}

pub(crate) async fn under_killer_if_asked<T>(lab: &Lab, work: impl Future<Output = T>) -> T {
    let work = Box::pin(work);
    if std::env::var("E2E_KILL_OPERATOR").is_ok_and(|value| value == "1") {
        let (outcome, kills) = under_killer(lab, work).await;
        lab.note(&format!("this scenario killed the operator {kills} times"));
        return outcome;
    }
    work.await
}

async fn kill_leader(lab: &Lab, life: Duration) -> Result<()> {
    let operator = lab.operator();
    operator.working_leader().await?;
    sleep(life).await;
    let leader = operator.working_leader().await?;
    lab.kill_container(&leader).await?;
    // The kubelet restarts a container at once only the first time, and the new process takes its own pod's Lease.
    // After that the pod goes too, and a standby waits the Lease out.
    if leader.restarts() > 0 && operator.pods().await?.iter().filter(|pod| pod.is_ready()).count() > 1 {
        lab.note(&format!("deleting {} by force", leader.name()));
        operator.lab().kubectl(&["delete", "pod", leader.name(), "--force", "--grace-period=0"]).await?;
    }
    Ok(())
}

impl Operator {
    /// Keeps the killer away for as long as the result lives, for a scenario that studies the replicas themselves.
    pub async fn spare(&self) -> Result<MutexGuard<'static, ()>> {
        let turn = TURN.lock().await;
        self.lab().kubectl(&["rollout", "status", "deployment/m3db-operator", "--timeout=5m"]).await?;
        Ok(turn)
    }

    /// The holder of the Lease, once it says itself that it leads.
    pub async fn working_leader(&self) -> Result<Pod> {
        eventually("a leader that works", async || {
            let leader = self.leader().await?;
            ensure!(self.leads(&leader).await?, "{} does not lead yet", leader.name());
            Ok(leader)
        })
        .await
    }

    /// By its own account, which needs no API server.
    pub async fn leads(&self, pod: &Pod) -> Result<bool> {
        Ok(self.total(pod, "m3db_operator_leader").await? > 0)
    }

    /// How many writes the replica has tried.
    pub async fn writes(&self, pod: &Pod) -> Result<u64> {
        self.total(pod, "m3db_operator_actions_total").await
    }

    async fn total(&self, pod: &Pod, metric: &str) -> Result<u64> {
        let metrics = timeout(Duration::from_secs(5), self.get(pod, "/metrics")).await??;
        let series = metrics.lines().filter(|line| line.split(['{', ' ']).next() == Some(metric));
        series.map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<u64>()?)).sum()
    }
}
