//! How cost grows: with clusters, with the nodes of one, and with other people's pods. And what rest costs.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use e2e::{IMAGE, Kind, Lab, NEXT_IMAGE, eventually, find, within};
use futures::{StreamExt, TryStreamExt};
use kube::ResourceExt;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{LIMIT, Meter, console, create_all, hollow_manifest};
use crate::audit;
use crate::figures::Figures;
use crate::hollow::{Hollow, MACHINE};
use crate::subject::Subject;

const CLUSTERS_PER_NAMESPACE: usize = 10;
/// For the last status and events to be written.
const CALMING: Duration = Duration::from_secs(5);
const REST: Duration = Duration::from_secs(30);

async fn all_ready(lab: &Lab, clusters: usize) -> Result<()> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("operator.m3db.io", "v1alpha1", "M3DBCluster"));
    let api = Api::<DynamicObject>::all_with(lab.client(), &resource);
    let (mut events, mut ready) =
        (watcher::watcher(api, Default::default()).applied_objects().boxed(), BTreeSet::new());
    while ready.len() < clusters {
        let cluster = events.try_next().await?.context("the watch has ended")?;
        if find(&cluster.data["status"]["conditions"], "type", "Ready")["status"] == "True" {
            ready.insert(cluster.uid());
        }
    }
    Ok(())
}

async fn namespaces(lab: &Lab, count: usize) -> Result<Vec<Lab>> {
    let names: Vec<_> = (0..count).map(|number| format!("n{number}")).collect();
    let namespace = |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let items: Vec<_> = names.iter().map(namespace).collect();
    lab.apply_object(&json!({"apiVersion": "v1", "kind": "List", "items": items})).await?;
    let labs: Vec<_> = names.iter().map(|name| lab.in_namespace(name)).collect();
    let last = labs.last().context("the size must be 1 or more")?;
    eventually("their accounts", async || last.kubectl(&["get", "serviceaccount", "default"]).await).await?;
    Ok(labs)
}

/// Of three nodes each: until they are ready, at rest, and across a restart.
pub async fn clusters(
    lab: &Lab,
    subject: &mut Subject,
    figures: &Figures,
    hollow: &Hollow,
    count: usize,
) -> Result<()> {
    let labs = namespaces(lab, count.div_ceil(CLUSTERS_PER_NAMESPACE)).await?;
    let cluster = |number: usize| {
        (labs[number / CLUSTERS_PER_NAMESPACE].clone(), hollow_manifest(&format!("c{number}"), 1).json().clone())
    };
    let meter = Meter::start(subject)?;
    let work = async { tokio::try_join!(all_ready(lab, count), create_all(Kind::Cluster, (0..count).map(cluster))) };
    timeout(LIMIT, work).await.context("some never became ready")??;
    meter.stop("until all are ready", lab, subject, figures).await?;
    sleep(CALMING).await;
    figures.mebibytes("memory", subject.memory()?)?;
    figures.put("connections to etcd", subject.connections_to(2379).await?)?;

    let etcd_calls = r#"client_calls_total{client="etcd""#;
    let before = (hollow.calls(), subject.metric(etcd_calls).await?, subject.processor_time()?);
    let began = SystemTime::now();
    sleep(REST).await;
    let requests = audit::requests_since(lab, began).await?;
    let is_routine = |it: &&audit::Request| it.is_lease() || it.verb == "watch";
    figures.seconds("30 s of rest: CPU", subject.processor_time()? - before.2)?;
    figures.put("30 s of rest: renewals of the lease and of watches", requests.iter().filter(is_routine).count())?;
    figures.put("30 s of rest: other requests", requests.iter().filter(|it| !is_routine(it)).count())?;
    figures.put("30 s of rest: calls to M3", hollow.calls() - before.0)?;
    figures.put("30 s of rest: calls to etcd", subject.metric(etcd_calls).await? - before.1)?;

    let began = SystemTime::now();
    subject.restart().await?;
    within(LIMIT, "it to have judged every cluster", async || {
        let judged = subject.metric("cluster_state").await?;
        ensure!(judged as usize == count, "it has judged {judged}");
        Ok(())
    })
    .await?;
    figures.seconds("restart", began.elapsed()?)?;
    sleep(CALMING).await;
    figures
        .put("restart: writes", audit::requests_since(lab, began).await?.iter().filter(|it| it.is_write()).count())?;
    figures.mebibytes("restart: memory", subject.memory()?)?;

    let edit_a_tenth = async {
        for (number, lab) in (0..count).step_by(CLUSTERS_PER_NAMESPACE).zip(&labs) {
            let cluster = lab.cluster(&format!("c{number}"));
            cluster.patch(json!({"image": NEXT_IMAGE})).await?;
            sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    };
    console::measure(lab, subject, figures, ("", "#clusters a"), edit_a_tenth).await
}

/// One cluster, with 4,096 shards for each 300 nodes: until it is ready, and through an upgrade.
pub async fn nodes(lab: &Lab, subject: &Subject, figures: &Figures, count: usize) -> Result<()> {
    let (size, shards) = (u32::try_from(count / 3)?, count * 4096 / 300);
    let rollout = json!({"trigger": "Automatic", "maxUnavailable": "50%"});
    let manifest = hollow_manifest("large", size).spec(json!({"numberOfShards": shards, "rollout": rollout}));
    let meter = Meter::start(subject)?;
    let cluster = lab.create(&manifest).await?;
    meter.stop("until it is ready", lab, subject, figures).await?;

    let meter = Meter::start(subject)?;
    cluster.patch(json!({"image": NEXT_IMAGE})).await?;
    cluster.wait_ready().await?;
    meter.stop("upgrade", lab, subject, figures).await?;
    figures.mebibytes("peak memory", subject.peak_memory()?)?;

    let plans = subject.metric("plan_duration_seconds_count").await?;
    let quick = subject.metric(r#"plan_duration_seconds_bucket{le="0.005"}"#).await?;
    let mean = subject.metric("plan_duration_seconds_sum").await? / plans;
    figures.put("plan, mean (ms)", format!("{:.2}", mean * 1000.0))?;
    figures.put("plans under 5 ms", format!("{quick} of {plans}"))?;

    let upgrade = async {
        cluster.patch(json!({"image": IMAGE})).await?;
        cluster.wait_ready().await.map(drop)
    };
    console::measure(lab, subject, figures, (&format!("{}/large", lab.namespace()), ".pod .available"), upgrade).await
}

pub async fn foreign_pods(lab: &Lab, subject: &mut Subject, figures: &Figures, count: usize) -> Result<()> {
    lab.create(&hollow_manifest("ours", 1)).await?;
    subject.restart().await?;
    sleep(CALMING).await;
    figures.mebibytes("memory after a start without them", subject.memory()?)?;
    let spec = json!({"nodeName": MACHINE, "containers": [{"name": "other", "image": IMAGE}]});
    let pod =
        |number| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("p{number}")}, "spec": spec});
    create_all(Kind::Pod, (0..count).map(|number| (lab.clone(), pod(number)))).await?;
    figures.mebibytes("memory once they are there", subject.memory()?)?;
    subject.restart().await?;
    sleep(CALMING).await;
    figures.mebibytes("memory after a start with them", subject.memory()?)
}
