//! Many new clusters, until their pods have host IDs.

use std::collections::BTreeSet;
use std::future::ready;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use e2e::{Kind, Lab, Manifest, key};
use futures::{StreamExt, TryStreamExt};
use kube::ResourceExt;
use kube::api::Patch;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{LIMIT, Meter, create_all, hollow_manifest, manifest, put_time};
use crate::figures::Figures;
use crate::hollow::{self, all_pods};
use crate::script::Script;
use crate::subject::Subject;
use crate::timeline::percentile;

/// For an operator's caches to fill and its memory to settle.
const WARM_UP: Duration = Duration::from_secs(5);
const UNTIL_IDENTIFIED: &str = "until every pod has its ID";
const DEAD_COORDINATOR: &str = "10.88.0.1:7299";

/// Applies them, and waits until each of their pods has a host ID. Returns whether that came about in time.
async fn identify(lab: &Lab, manifests: &[Manifest], pods: usize) -> Result<bool> {
    let names: BTreeSet<_> = manifests.iter().map(Manifest::name).collect();
    let count = async {
        let (mut identified, mut events) = (BTreeSet::new(), all_pods(lab));
        while identified.len() < pods {
            let pod = events.try_next().await?.context("the watch has ended")?;
            let is_theirs = pod.labels().get(&key("cluster")).is_some_and(|name| names.contains(name.as_str()));
            if is_theirs && pod.annotations().contains_key(&key("pod-identity")) {
                identified.insert(pod.name_any());
            }
        }
        Ok(())
    };
    let apply = create_all(Kind::Cluster, manifests.iter().map(|it| (lab.clone(), it.json().clone())));
    Ok(timeout(LIMIT, async { tokio::try_join!(count, apply) }).await.ok().transpose()?.is_some())
}

pub async fn apply(lab: &Lab, subject: &Subject, figures: &Figures, clusters: usize) -> Result<()> {
    sleep(WARM_UP).await;
    figures.mebibytes("memory with no cluster", subject.memory()?)?;
    let manifests: Vec<_> = (0..clusters).map(|number| manifest(&format!("c{number}"), 3)).collect();
    let meter = Meter::start(subject)?;
    ensure!(identify(lab, &manifests, 9 * clusters).await?, "some pods never got an ID");
    meter.stop(UNTIL_IDENTIFIED, lab, subject, figures).await?;
    sleep(WARM_UP).await;
    figures.mebibytes("memory with them all", subject.memory()?)?;
    figures.mebibytes("peak memory", subject.peak_memory()?)
}

/// The limit: three StatefulSets for each cluster, and one write to each pod.
pub async fn by_script(lab: &Lab, figures: &Figures, clusters: usize) -> Result<()> {
    sleep(WARM_UP).await;
    let sets = (0..3 * clusters).map(|it| (lab.clone(), Script::set(&format!("c{}", it / 3), it % 3, 3)));
    let mut seen = BTreeSet::new();
    let names = all_pods(lab).map_ok(|pod| pod.name_any()).try_filter(move |name| ready(seen.insert(name.clone())));
    let identify = names.take(9 * clusters).try_for_each_concurrent(16, async |name| {
        let id = Patch::Merge(json!({"metadata": {"annotations": {key("pod-identity"): name}}}));
        Ok(lab.api(Kind::Pod).patch_metadata(&name, &Default::default(), &id).await.map(drop)?)
    });
    let began = Instant::now();
    timeout(LIMIT, async { tokio::try_join!(identify, create_all(Kind::StatefulSet, sets)) }).await??;
    figures.seconds(UNTIL_IDENTIFIED, began.elapsed())
}

fn with_coordinator(name: &str, endpoint: &str) -> Manifest {
    let coordinator = json!({"selector": {"app": "coordinator"}, "serviceEndpoint": endpoint});
    hollow_manifest(name, 1).spec(json!({"externalCoordinator": coordinator}))
}

/// The median of three, unless one is unfinished.
async fn time_a_new_cluster(lab: &Lab, prefix: &str) -> Result<Option<Duration>> {
    let mut times = Vec::new();
    for number in 0..3 {
        sleep(WARM_UP).await;
        let began = Instant::now();
        if !identify(lab, &[with_coordinator(&format!("{prefix}{number}"), hollow::COORDINATOR)], 3).await? {
            return Ok(None);
        }
        times.push(began.elapsed());
    }
    Ok(Some(percentile(&times, 50)))
}

pub async fn beside_hung_clusters(lab: &Lab, figures: &Figures) -> Result<()> {
    put_time(figures, "a new cluster, alone", time_a_new_cluster(lab, "alone").await?)?;

    let (listener, (callers, mut calls)) = (TcpListener::bind(DEAD_COORDINATOR).await?, watch::channel(Vec::new()));
    let never_answer = async {
        while let Ok((connection, _)) = listener.accept().await {
            callers.send_modify(|held| held.push(connection));
        }
    };
    let measure = async {
        let hung: Vec<_> = (0..5).map(|number| with_coordinator(&format!("hung{number}"), DEAD_COORDINATOR)).collect();
        ensure!(identify(lab, &hung, 15).await?, "some pods never got an ID");
        timeout(LIMIT, calls.wait_for(|held| !held.is_empty())).await.context("no call hangs")?.map(drop)?;
        put_time(figures, "a new cluster, while five hang", time_a_new_cluster(lab, "beside").await?)
    };
    tokio::select! {
        outcome = measure => outcome,
        () = never_answer => bail!("the dead coordinator cannot accept calls"),
    }
}
