//! Creating, upgrading and resizing one cluster of nodes that run.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use e2e::{Blocks, Cluster, IMAGE, Kind, Lab, Manifest, NEXT_IMAGE, Series, find, within};
use futures::{StreamExt, TryStreamExt};
use kube::api::Patch;
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{LIMIT, create_all, manifest, put_time};
use crate::figures::Figures;
use crate::follower::{Follower, Seen};
use crate::script::Script;
use crate::timeline::percentile;
use crate::{audit, writes};

/// `scripts/bench` publishes the lab's etcd under the default name too, and the layers are the same.
const ETCD_IMAGE: &str = "quay.io/coreos/etcd:next";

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
            "create" => operation.first_write(manifest("metrics", 1)).await,
            "create-managed" => operation.first_write(manifest("metrics", 1).with_managed_etcd()).await,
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

pub async fn by_script(work: &str, script: &Script, figures: &Figures) -> Result<()> {
    pull_images(&script.lab).await?;
    let (database, mut began) = (script.lab.cluster("metrics").database()?, Instant::now());
    script.create(if work == "create" { 1 } else { 2 }, Blocks { size: 7200, buffer_past: 600 }).await?;
    writes::first(&database).await;
    if work == "upgrade" {
        script.until_connected().await?;
        began = Instant::now();
        let write = async |_| database.write(Series::fresh()).await;
        figures.put("writes that failed", writes::during(script.upgrade(NEXT_IMAGE), write).await?)?;
    }
    figures.seconds("time", began.elapsed())
}

/// A first pull would be timed along with the operator.
pub(super) async fn pull_images(lab: &Lab) -> Result<()> {
    let lab = lab.in_namespace("default");
    let container = |(name, image)| json!({"name": name, "image": image, "command": ["true"]});
    let etcd = json!({"name": "etcd", "image": ETCD_IMAGE, "command": ["etcd", "--version"]});
    let containers = [container(("a", IMAGE)), container(("b", NEXT_IMAGE)), etcd];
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
    async fn create(&self, manifest: Manifest) -> Result<()> {
        create_all(Kind::Cluster, [(self.cluster.lab().clone(), manifest.json().clone())].into_iter()).await?;
        writes::first(&self.cluster.database()?).await;
        Ok(())
    }

    async fn first_write(&self, manifest: Manifest) -> Result<()> {
        let (began, database) = (Instant::now(), self.cluster.database()?);
        let after_ready = async {
            let mut clusters =
                watcher(self.cluster.lab().api(Kind::Cluster), Default::default()).applied_objects().boxed();
            while let Some(cluster) = clusters.try_next().await? {
                if find(&cluster.data["status"]["conditions"], "type", "Ready")["status"] == "True" {
                    break;
                }
            }
            self.figures.seconds("until Ready", began.elapsed())?;
            let (ready, outcome) = (Instant::now(), database.write(Series::fresh()).await);
            self.figures.put("a write at Ready", if outcome.is_ok() { "succeeds" } else { "fails" })?;
            if outcome.is_err() {
                writes::first(&database).await;
            }
            self.figures.seconds("from Ready until a write has succeeded", ready.elapsed())
        };
        let write = async {
            let has_finished = timeout(LIMIT, self.create(manifest)).await.ok().transpose()?.is_some();
            put_time(self.figures, "time", has_finished.then_some(began.elapsed()))
        };
        // 0.14 has no such condition.
        if self.figures.is_ours() { tokio::try_join!(write, after_ready).map(drop) } else { write.await }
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
        timeout(LIMIT, self.create(manifest("metrics", size))).await??;
        timeout(LIMIT, self.until(|seen| seen.is_settled_at(3 * size as usize) && seen.has_answered())).await?;
        let database = self.cluster.database()?;
        let write_a_few = async || {
            for _ in 0..20 {
                database.write(Series::fresh()).await?;
            }
            Ok(())
        };
        within(LIMIT, "every coordinator to take writes", write_a_few).await?;

        let write = async |_| database.write(Series::fresh()).await;
        self.figures.put("writes that failed", writes::during(self.timed(SystemTime::now(), change), write).await?)?;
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
