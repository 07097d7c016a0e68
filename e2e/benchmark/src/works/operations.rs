//! Creating, upgrading and resizing one cluster of nodes that run.

use std::cell::Cell;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use e2e::{Cluster, IMAGE, Kind, Lab, NEXT_IMAGE, Series, within};
use kube::api::Patch;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{LIMIT, create_all, manifest, put_time};
use crate::audit;
use crate::figures::Figures;
use crate::follower::{Follower, Seen};
use crate::timeline::percentile;

const WRITE_EVERY: Duration = Duration::from_millis(250);

struct Operation<'a> {
    cluster: Cluster,
    follower: Follower,
    figures: &'a Figures,
}

pub async fn run(work: &str, lab: &Lab, figures: &Figures) -> Result<()> {
    pull_images(lab).await?;
    let cluster = lab.cluster("metrics");
    let operation = Operation { follower: Follower::new(&cluster), cluster, figures };
    let measure = async {
        match work {
            "create" => operation.timed(SystemTime::now(), operation.create(1)).await,
            "upgrade" => operation.change(2, operation.upgrade()).await,
            "grow" => operation.change(1, operation.resize(3)).await,
            _ => operation.change(3, operation.resize(1)).await,
        }
    };
    tokio::select! {
        outcome = measure => outcome,
        outcome = operation.follower.follow() => bail!("cannot follow the cluster: {:?}", outcome.err()),
    }
}

/// A first pull would be timed along with the operator.
async fn pull_images(lab: &Lab) -> Result<()> {
    let lab = lab.in_namespace("default");
    let container = |(name, image)| json!({"name": name, "image": image, "command": ["true"]});
    let containers = [("a", IMAGE), ("b", NEXT_IMAGE)].map(container);
    for machine in ["node-1", "node-2", "node-3"] {
        let spec = json!({"nodeName": machine, "restartPolicy": "Never", "containers": containers});
        lab.apply_object(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": machine}, "spec": spec}))
            .await?;
    }
    lab.kubectl(&["wait", "pods", "--all", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=5m"]).await?;
    lab.kubectl(&["delete", "pods", "--all"]).await.map(drop)
}

impl Operation<'_> {
    async fn until(&self, holds: impl Fn(&Seen) -> bool) {
        while !holds(&self.follower.seen.lock()) {
            sleep(Duration::from_millis(20)).await;
        }
    }

    /// Until a write succeeds.
    async fn create(&self, size: u32) -> Result<()> {
        let cluster = (self.cluster.lab().clone(), manifest("metrics", size).json().clone());
        create_all(Kind::Cluster, [cluster].into_iter()).await?;
        self.until(|seen| seen.placement.as_ref().is_some_and(|it| it.is_settled())).await;
        let database = self.cluster.database()?;
        while database.write(Series::fresh()).await.is_err() {
            sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    /// Not through kubectl, whose start would be timed as the operator's.
    async fn patch(&self, kind: Kind, name: &str, patch: Value) -> Result<()> {
        self.cluster.lab().api(kind).patch(name, &Default::default(), &Patch::Merge(patch)).await?;
        Ok(())
    }

    async fn upgrade(&self) -> Result<()> {
        self.patch(Kind::Cluster, "metrics", json!({"spec": {"image": NEXT_IMAGE}})).await?;
        for set in ["metrics-rep0", "metrics-rep1", "metrics-rep2"] {
            let approval = json!({"metadata": {"annotations": {e2e::key("update"): "enabled"}}});
            self.patch(Kind::StatefulSet, set, approval).await?;
        }
        self.until(|seen| seen.is_settled_at(6) && seen.pods.values().all(|pod| pod.image() == NEXT_IMAGE)).await;
        Ok(())
    }

    async fn resize(&self, size: u32) -> Result<()> {
        let groups = manifest("metrics", size).json()["spec"]["isolationGroups"].clone();
        self.patch(Kind::Cluster, "metrics", json!({"spec": {"isolationGroups": groups}})).await?;
        self.until(|seen| seen.is_settled_at(3 * size as usize)).await;
        Ok(())
    }

    /// Times a change to a settled cluster with groups of `size`, while it takes writes.
    async fn change(&self, size: u32, change: impl Future<Output = Result<()>>) -> Result<()> {
        timeout(LIMIT, self.create(size)).await??;
        timeout(LIMIT, self.until(|seen| seen.is_settled_at(3 * size as usize) && seen.has_answered())).await?;
        let database = self.cluster.database()?;
        let write_a_few = async || {
            for _ in 0..20 {
                database.write(Series::fresh()).await?;
            }
            Ok(())
        };
        within(LIMIT, "every coordinator to take writes", write_a_few).await?;

        let (writes, failures) = (Cell::new(0), Cell::new(0));
        let keep_writing = async {
            loop {
                let has_failed = database.write(Series::fresh()).await.is_err();
                writes.set(writes.get() + 1);
                failures.set(failures.get() + u32::from(has_failed));
                sleep(WRITE_EVERY).await;
            }
        };
        tokio::select! {
            outcome = self.timed(SystemTime::now(), change) => outcome?,
            () = keep_writing => {}
        }
        self.figures.put("writes that failed", format!("{} of {}", failures.get(), writes.get()))?;
        let moves = std::mem::take(&mut self.follower.seen.lock().moves);
        self.figures.put("shard moves", moves.values().map(|receivers| receivers.len()).sum::<usize>())?;
        self.figures.put("shards that moved twice", moves.values().filter(|receivers| receivers.len() > 1).count())
    }

    async fn timed(&self, began: SystemTime, operation: impl Future<Output = Result<()>>) -> Result<()> {
        let has_finished = timeout(LIMIT, operation).await.ok().transpose()?.is_some();
        let (ended, figures) = (SystemTime::now(), self.figures);
        put_time(figures, "time", has_finished.then_some(ended.duration_since(began)?))?;
        let breakdown = self.follower.seen.lock().timeline.breakdown(began, ended);
        figures.seconds("waiting for M3", breakdown.m3)?;
        figures.seconds("waiting for Kubernetes", breakdown.kubernetes)?;
        figures.seconds("waiting for the operator", breakdown.operator_time())?;

        let requests = audit::requests_since(self.cluster.lab(), began).await?;
        let actions: Vec<_> = requests.iter().filter(|it| it.is_action()).map(|it| it.at).collect();
        let reactions = breakdown.reactions(&actions);
        figures.put("requests", requests.len())?;
        figures.put("reactions", reactions.len())?;
        figures.put("reaction, median (ms)", percentile(&reactions, 50).as_millis())?;
        figures.put("reaction, 95th percentile (ms)", percentile(&reactions, 95).as_millis())?;
        for ((start, end), reaction) in breakdown.operator.iter().zip(reactions) {
            let (at, length) = (start.duration_since(began)?, end.duration_since(*start)?);
            println!("  at {at:.2?} the operator was awaited for {length:.0?}, and acted after {reaction:.0?}");
        }
        Ok(())
    }
}
