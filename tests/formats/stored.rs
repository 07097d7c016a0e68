//! Each form that 0.15 stores still opens, and means what it meant.

use std::process::Command;
use std::sync::Arc;

use kube::api::DynamicObject;
use m3db_operator::api::{Gate, Phase};
use m3db_operator::m3::namespace::Registry;
use m3db_operator::m3::placement::Shard;
use m3db_operator::observe::parse;
use m3db_operator::plan::forecast::{Effect, forecast};
use m3db_operator::plan::view::VolumeState;
use m3db_operator::plan::{Objects, Snapshot, Topology};
use m3db_operator::render::config_map::ConfigData;
use m3db_operator::render::copy::TopologyCopy;
use m3db_operator::render::desired;
use m3db_operator::render::revision::Revision;
use m3db_operator::render::saved_set::SavedSet;
use serde_json::{Value, json};

use crate::{sample, sample_path, samples};

fn object(json: Value) -> DynamicObject {
    serde_json::from_value(json).unwrap()
}

fn stored(kind: &str) -> Vec<DynamicObject> {
    let lines = std::fs::read_to_string(sample_path("objects.jsonl")).unwrap();
    let all = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    all.filter(|it| it["kind"] == kind).map(object).collect()
}

fn views<View>(kind: &str, parse: fn(&DynamicObject) -> View) -> Vec<Arc<View>> {
    stored(kind).iter().map(|object| parse(object).into()).collect()
}

fn config_map(name: &str) -> ConfigData {
    parse::config_data(stored("ConfigMap").iter().find(|it| it.metadata.name.as_deref() == Some(name)).unwrap())
}

fn copy() -> TopologyCopy {
    TopologyCopy::from_stored(&config_map("m3db-backup-metrics")).unwrap()
}

/// What today's operator would see at its first look.
fn snapshot() -> Snapshot {
    let (cluster, copy) = (parse::cluster(&stored("M3DBCluster")[0]).cluster, copy());
    let pods = views("Pod", parse::pod);
    let now = pods.iter().map(|pod| pod.meta.created).max().unwrap() + 600;
    let (coordinators, pods) = pods.into_iter().partition(|pod| pod.meta.group().is_none());
    let objects = Objects {
        sets: views("StatefulSet", parse::set),
        pods,
        coordinators,
        deployments: views("Deployment", parse::deployment),
        claims: views("PersistentVolumeClaim", parse::claim),
        services: views("Service", parse::service),
        configs: views("ConfigMap", parse::config),
        budgets: views("PodDisruptionBudget", parse::budget),
        ..Default::default()
    };
    let registry = Registry::from_bytes(&copy.registry).unwrap().into();
    let topology = Topology { placement: Some(copy.placement), registry, version: 1, ..Default::default() };
    let desired = desired(&cluster, Some(&config_map("mine"))).into();
    Snapshot { objects, topology: Ok(topology), ..Snapshot::empty(cluster, desired, "test".into(), now) }
}

fn lint(file: &str) {
    let mut plugin = Command::new(env!("CARGO_BIN_EXE_kubectl-m3db"));
    let output = plugin.args(["lint", "-n", "m3", "-f", file]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// Whether every value in `part` is also in `whole`.
fn is_within(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(name, value)| is_within(value, &whole[name])),
        Value::Array(items) => items.iter().enumerate().all(|(index, item)| is_within(item, &whole[index])),
        _ => part == whole,
    }
}

#[test]
fn the_resource_loses_nothing_of_its_spec_or_status() {
    let resource = &stored("M3DBCluster")[0];
    let view = parse::cluster(resource);
    assert!(view.unreadable.is_empty());
    assert!(is_within(&resource.data, &json!(view.cluster)), "{:#}", json!(view.cluster));
    let status = view.cluster.status.as_ref().unwrap();
    assert_eq!(status.rollout.as_ref().unwrap().phase, Phase::Paused);
    assert!(status.blockers.iter().any(|blocker| blocker.gate == Gate::Promoted.name()));
}

#[test]
fn claims_name_the_members_of_the_copy() {
    let claims: Vec<_> = stored("PersistentVolumeClaim").iter().map(parse::claim).collect();
    let in_state = |state| claims.iter().filter(move |claim| VolumeState::of(&claim.meta) == Some(state));
    let members: Vec<_> = in_state(VolumeState::Member).filter_map(|claim| claim.identity()).collect();
    let placement = copy().placement;
    assert_eq!(members, placement.instances.keys().collect::<Vec<_>>());
    assert_eq!((placement.num_shards, placement.replica_factor, members.len()), (12, 3, 3));
    let retired: Vec<_> = in_state(VolumeState::Retired).map(|claim| &claim.meta.name).collect();
    assert_eq!(retired, ["m3db-data-metrics-rep0-1"]);
}

#[test]
fn the_paused_rollout_ends_with_the_pods_that_it_had_left() {
    let forecast = forecast(snapshot());
    assert!(forecast.blockers.is_empty() && !forecast.is_cut_short, "{:#?}", forecast.blockers);
    let disturbs = |effect| matches!(effect, Effect::Pause | Effect::Restart | Effect::Move | Effect::Delete);
    let steps = forecast.steps.iter().filter(|step| disturbs(step.effect));
    let steps: Vec<_> = steps.map(|step| (step.effect, step.pods.concat())).collect();
    let restart = |pod: &str| (Effect::Restart, pod.to_owned());
    let expected = [(Effect::Pause, String::new()), restart("metrics-rep1-0"), restart("metrics-rep2-0")];
    assert_eq!(steps, expected, "{:#?}", forecast.steps);
}

#[test]
fn each_revision_restores_a_spec_of_that_revision() {
    let current = parse::cluster(&stored("M3DBCluster")[0]).cluster;
    let history = &current.status.as_ref().unwrap().history;
    assert_eq!(history.len(), 2);
    for entry in history {
        let content = config_map(&format!("m3db-revision-metrics-{}", entry.revision));
        let (revision, mut cluster) = (Revision::from_stored(&content).unwrap(), (*current).clone());
        cluster.spec = revision.restore(&current.spec);
        let desired = desired(&cluster, revision.own_config.as_ref()).unwrap();
        assert_eq!((&desired.revision, &cluster.spec.image), (&entry.revision, &entry.image));
        assert_eq!(desired.stored_revision, content);
    }
}

#[test]
fn a_saved_set_takes_the_place_of_the_stored_one() {
    let saved = SavedSet::from_stored(&parse::config_data(&object(sample("saved-set.json")))).unwrap();
    let (earlier, later) = (parse::set(&stored("StatefulSet")[0]), parse::set(&object(saved.object)));
    assert_eq!((&saved.uid, &later.fingerprint), (&earlier.meta.uid, &earlier.fingerprint));
    assert_eq!((earlier.volume_size.as_str(), later.volume_size.as_str()), ("1Gi", "2Gi"));
}

#[test]
fn an_export_passes_lint_and_fits_a_cluster_of_another_name() {
    lint(&sample_path("export.yaml"));
    let [mut cluster, _config, copy] = samples("export.yaml").try_into().unwrap();
    cluster["metadata"] = json!({"name": "copy", "namespace": "elsewhere"});
    let backup = TopologyCopy::from_stored(&parse::config_data(&object(copy))).unwrap();
    let (_, nodes) = backup.renamed(&parse::cluster(&object(cluster)).cluster).unwrap();
    assert_eq!(nodes.iter().map(|node| &node.pod).collect::<Vec<_>>(), ["copy-rep0-0", "copy-rep1-0", "copy-rep2-0"]);
}

#[test]
fn a_small_copy_is_still_written_as_it_was() {
    assert_eq!(copy().stored(), config_map("m3db-backup-metrics"));
}

#[test]
fn an_export_with_a_compressed_copy_passes_lint_and_opens() {
    let mut large = copy();
    for member in Arc::make_mut(&mut large.placement).instances.values_mut() {
        member.shards = (0..65_536).map(|id| Shard { id, ..member.shards[0].clone() }).collect();
    }
    let mut documents = samples("export.yaml");
    documents[2]["data"] = json!(large.stored().data);
    assert_eq!(documents[2]["data"]["format"], "2");
    let file = format!("{}/large-export.yaml", env!("CARGO_TARGET_TMPDIR"));
    let text = serde_saphyr::to_string_multiple(&documents).unwrap();
    std::fs::write(&file, &text).unwrap();
    lint(&file);
    let read: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
    assert!(TopologyCopy::from_stored(&parse::config_data(&object(read[2].clone()))) == Ok(large));
}
