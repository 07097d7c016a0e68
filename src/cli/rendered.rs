//! The objects that the operator would create for a new cluster, and whether Kubernetes would take them.

use serde_json::{Value, json};

use super::input::Document;
use super::session::Session;
use crate::api::{M3DBCluster, names};
use crate::clients::Error;
use crate::clients::kubernetes::Resource;
use crate::plan::Kind;
use crate::render::budget::Budget;
use crate::render::config_map::config_map;
use crate::render::etcd_record::Record;
use crate::render::network_policy::{USUAL_OPERATOR_NAMESPACE, network_policy};
use crate::render::{Desired, aggregator, coordinator, drop_nulls, etcd, job, service, stateful_set};

pub(super) fn objects(cluster: &M3DBCluster, desired: &Desired) -> Vec<Value> {
    let (name, config) = (cluster.name(), &desired.config);
    let mut objects = Vec::new();
    if cluster.spec.own_config_map().is_none() {
        objects.push(config_map(cluster, &names::config_map(name), &config.content));
    }
    objects.push(config_map(cluster, &config.copy, &config.content));
    objects.push(config_map(cluster, &names::revision(name, &desired.revision), &desired.stored_revision));
    objects.extend(desired.services.iter().map(|wanted| service::service(cluster, wanted)));
    for (index, group) in desired.groups.iter().enumerate() {
        let set = names::stateful_set(name, index);
        objects.push(stateful_set::stateful_set(cluster, desired, group, &set, group.spec.size()).manifest);
    }
    objects.push(Budget::Open(desired.groups.iter().map(|group| group.spec.size()).sum()).object(cluster));
    if let Some(wanted) = desired.coordinators() {
        objects.push(config_map(cluster, &wanted.config_name, &wanted.config));
        objects.extend([wanted.deployment(cluster, None).manifest, coordinator::budget(cluster)]);
    }
    objects.extend(of_etcd(cluster, desired));
    objects.extend(of_aggregators(cluster, desired));
    objects.extend(network_policy(cluster, USUAL_OPERATOR_NAMESPACE));
    for object in &mut objects {
        // Its owner has no UID yet.
        object["metadata"]["ownerReferences"].take();
        drop_nulls(object);
        object.sort_all_objects();
    }
    objects
}

/// Without its Secrets, and with 0 for the token and the times that the operator would choose.
fn of_etcd(cluster: &M3DBCluster, desired: &Desired) -> Vec<Value> {
    let Some(wanted) = desired.etcd() else { return Vec::new() };
    let (size, volume) = (wanted.spec.members(), (wanted.spec.volume_size(), wanted.storage_class()));
    let record = Record { is_in_use: true, ..Record::founding(0, size) };
    let members = (0..size).zip(&wanted.members).flat_map(|(index, member)| {
        [
            etcd::claim(cluster, index, 0, volume),
            wanted.stateful_set(cluster, index, member, &record, Default::default()),
        ]
    });
    let service = service::service(cluster, &etcd::service(cluster.name()));
    [record.config_map(cluster), service, etcd::budget(cluster, size)].into_iter().chain(members).collect()
}

fn of_aggregators(cluster: &M3DBCluster, desired: &Desired) -> Vec<Value> {
    let Some(wanted) = desired.aggregators() else { return Vec::new() };
    let services =
        aggregator::services(cluster, desired.coordinators().is_some()).map(|it| service::service(cluster, &it));
    let sets = wanted.pairs.iter().flatten().map(|member| wanted.stateful_set(cluster, member, None));
    let budgets = (0..wanted.spec.pairs()).map(|pair| aggregator::budget(cluster, pair, false));
    [wanted.config_map(cluster)].into_iter().chain(services).chain(sets).chain(budgets).collect()
}

/// Kubernetes checks much of a pod only when a controller makes it, and then tells nobody but in an event.
fn pod_of(workload: &Value) -> Option<Value> {
    let mut pod = workload["spec"].get("template")?.clone();
    let name = format!("{}-0", workload["metadata"]["name"].as_str()?);
    json_patch::merge(&mut pod, &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}}));
    if workload["spec"]["volumeClaimTemplates"].is_array() {
        let volume = json!({"name": names::DATA_VOLUME, "persistentVolumeClaim": {"claimName": names::claim(&name)}});
        pod["spec"]["volumes"].as_array_mut()?.push(volume);
    }
    Some(pod)
}

fn claim_of(set: &Value) -> Option<Value> {
    let mut claim = set["spec"]["volumeClaimTemplates"].get(0)?.clone();
    json_patch::merge(&mut claim, &json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim"}));
    Some(claim)
}

fn resource(object: &Value) -> Option<Resource> {
    Some(match object["kind"].as_str()? {
        "ConfigMap" => Kind::Config.into(),
        "Deployment" => Kind::Deployment.into(),
        "Job" => Kind::Job.into(),
        "NetworkPolicy" => Kind::NetworkPolicy.into(),
        "PersistentVolumeClaim" => Kind::Claim.into(),
        "Pod" => Kind::Pod.into(),
        "Service" => Kind::Service.into(),
        "StatefulSet" => Kind::Set.into(),
        // A budget that is refused stops nothing.
        _ => return None,
    })
}

#[derive(Default)]
pub(super) struct Trial {
    /// The first for each kind, since the groups' are alike.
    pub refusals: Vec<String>,
    /// The kinds that the user may not create, and so cannot try.
    pub untried: Vec<String>,
    pub doubts: Vec<String>,
}

/// A dry run of each object. Those of a cluster that exists count against a quota already.
pub(super) async fn try_creating(
    session: &Session,
    (cluster, desired): (&M3DBCluster, &Desired),
    is_new: bool,
    documents: &[Document],
) -> Result<Trial, Error> {
    let analyses = cluster.spec.rollout().steps.iter().filter_map(|step| step.analysis.as_ref());
    let jobs = analyses.filter_map(|it| Some(job::job(cluster, "0", it.job.as_ref()?, it.timeout_seconds())));
    let workloads: Vec<_> = objects(cluster, desired).into_iter().chain(jobs).collect();
    let made: Vec<_> = workloads.iter().flat_map(|it| [pod_of(it), claim_of(it)]).flatten().collect();
    let is_on_its_way = |why: &str| {
        let is_missed = |name: &str| {
            why.contains(&format!("\"{name}\" not found")) || why.contains(&format!("name {name} was found"))
        };
        is_missed("default") || documents.iter().any(|it| !it.is_cluster() && is_missed(it.name()))
    };
    let (mut trial, mut settled) = (Trial::default(), Vec::new());
    for mut object in workloads.into_iter().chain(made) {
        let Some(resource) = resource(&object).filter(|it| !settled.contains(it)) else { continue };
        object["metadata"]["ownerReferences"].take();
        let kind = object["kind"].as_str().unwrap_or_default().to_owned();
        match session.scope(resource).try_creating(object).await {
            Err(Error::Refused(why)) if why.contains("cannot create resource") => trial.untried.push(kind),
            Err(Error::Refused(why)) if is_on_its_way(&why) || (!is_new && why.contains("exceeded quota")) => continue,
            // The real one is a controller's, which a policy of the platform may treat differently.
            Err(Error::Refused(why)) if kind == "Pod" && why.contains(" denied ") => {
                trial
                    .doubts
                    .push(format!("A pod like these, made by you and not by a controller, would be refused: {why}"));
            }
            Err(Error::Refused(why)) => trial.refusals.push(why),
            // It is valid and its name is taken, or its namespace is yet to be applied.
            Ok(_) | Err(Error::Stale(_)) => continue,
            Err(error) => return Err(error),
        }
        settled.push(resource);
    }
    Ok(trial)
}
