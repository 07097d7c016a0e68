//! The look-ahead, from a cluster that does not exist yet and from one that it has brought up itself.

use m3db_operator::api::{Gate, M3DBCluster, names};
use m3db_operator::plan::Snapshot;
use m3db_operator::plan::forecast::{Effect, Forecast, forecast};
use m3db_operator::plan::view::{ConfigView, Held};
use m3db_operator::render::desired;
use m3db_operator::render::saved_set::SavedSet;
use serde_json::{Value, json};

pub fn with_spec(snapshot: &Snapshot, patch: Value) -> Snapshot {
    let mut cluster = json!(snapshot.cluster);
    json_patch::merge(&mut cluster["spec"], &patch);
    let mut cluster: M3DBCluster = serde_json::from_value(cluster).unwrap();
    cluster.metadata.generation = Some(cluster.metadata.generation.unwrap_or(0) + 1);
    Snapshot {
        now: snapshot.now + 60,
        desired: desired(&cluster, None).into(),
        cluster: cluster.into(),
        ..snapshot.clone()
    }
}

fn nothing_yet() -> Snapshot {
    let mut cluster: M3DBCluster = serde_saphyr::from_str(crate::MINIMAL).unwrap();
    (cluster.metadata.namespace, cluster.metadata.generation) = (Some("default".into()), Some(1));
    let desired = desired(&cluster, None).into();
    Snapshot::empty(cluster.into(), desired, "test".into(), 1_800_000_000)
}

fn to_the_end(snapshot: Snapshot) -> Forecast {
    let forecast = forecast(snapshot);
    assert!(forecast.blockers.is_empty() && !forecast.is_cut_short, "{:#?} {:#?}", forecast.steps, forecast.blockers);
    forecast
}

pub fn running() -> Snapshot {
    to_the_end(nothing_yet()).end
}

fn retention(period: &str) -> Value {
    json!({"namespaces": [{"name": "metrics", "options": {"retentionOptions": {"retentionPeriod": period}}}]})
}

fn with_retention(period: &str) -> Snapshot {
    to_the_end(with_spec(&nothing_yet(), retention(period))).end
}

fn sizes(sizes: [u32; 3]) -> Value {
    let groups = ["a", "b", "c"].iter().zip(sizes).map(|(name, size)| json!({"name": name, "numInstances": size}));
    json!({"isolationGroups": groups.collect::<Vec<_>>()})
}

fn moves(forecast: &Forecast) -> Vec<u32> {
    forecast.steps.iter().filter(|step| step.effect == Effect::Move).map(|step| step.shards).collect()
}

#[test]
fn a_new_cluster_is_only_created_and_then_rests() {
    let created = to_the_end(nothing_yet());
    assert!(created.steps.iter().all(|step| step.effect == Effect::Create));
    assert_eq!(created.steps.last().unwrap().description, "create the placement with 3 nodes");
    assert_eq!(to_the_end(created.end).steps, []);
}

#[test]
fn a_rollout_takes_its_steps_in_order() {
    use Effect::*;
    let analysis = json!({"analysis": {"prometheus": {"query": "up"}, "min": 1}});
    let steps = json!([{"pods": 1}, {"pause": {"duration": "5m"}}, analysis, {"groups": 2}, {"pause": {}}]);
    let steps = to_the_end(with_spec(&running(), json!({"image": "m3:next", "rollout": {"steps": steps}}))).steps;
    let effects: Vec<_> = steps.iter().map(|step| step.effect).collect();
    assert_eq!(effects, [Approval, Restart, Pause, Analysis, Restart, Pause, Restart]);
    let pods: Vec<_> = steps.iter().flat_map(|step| &step.pods).collect();
    assert_eq!(pods, ["metrics-rep0-0", "metrics-rep1-0", "metrics-rep2-0"]);
}

#[test]
fn resizes_count_their_shards_and_can_be_refused() {
    let grown = to_the_end(with_spec(&running(), sizes([3, 2, 1])));
    assert_eq!(moves(&grown), [16, 12]);
    assert_eq!(moves(&to_the_end(with_spec(&grown.end, sizes([2, 2, 1])))), [8]);
    let guarded = with_spec(&grown.end, json!({"preventScaleDown": true}));
    let refused = forecast(with_spec(&guarded, sizes([1, 1, 1])));
    assert_eq!((refused.steps.len(), refused.blockers[0].gate), (0, Gate::ScaleDownAllowed));
}

#[test]
fn pods_without_volumes_are_refilled_as_they_restart() {
    let created = to_the_end(with_spec(&nothing_yet(), json!({"dataDirVolumeClaimTemplate": null})));
    assert_eq!(moves(&to_the_end(with_spec(&created.end, json!({"image": "m3:next"})))), [24, 24, 24]);
}

#[test]
fn receivers_restart_before_the_next_group_grows() {
    let steps = to_the_end(with_spec(&running(), sizes([3, 2, 1]))).steps;
    let steps: Vec<_> = steps.iter().filter(|step| matches!(step.effect, Effect::Move | Effect::Restart)).collect();
    let pods: Vec<_> = steps.iter().map(|step| step.pods.join(" ")).collect();
    assert_eq!(pods, ["", "metrics-rep0-1 metrics-rep0-2", "", "metrics-rep1-1"]);
    assert!(steps.iter().all(|step| step.pods.is_empty() || step.description.contains("index")), "{steps:#?}");
}

#[test]
fn a_shorter_retention_says_first_what_would_go() {
    let steps = to_the_end(with_spec(&with_retention("30d"), retention("3d"))).steps;
    assert_eq!(steps[0].effect, Effect::Delete);
    assert!(["shorten-retention=metrics=3d", "oldest 27d"].iter().all(|it| steps[0].description.contains(it)));
}

#[test]
fn a_name_that_is_added_again_is_created_after_the_restarts_and_a_wait() {
    let [first, second] = ["metrics", "other"].map(|name| json!({"name": name, "preset": "10s:2d"}));
    let both = json!({"namespaces": [first, second], "deleteNamespaces": null});
    let before = to_the_end(with_spec(&nothing_yet(), both.clone())).end;
    let deleted = to_the_end(with_spec(&before, json!({"namespaces": [first], "deleteNamespaces": ["other"]}))).end;
    let effects: Vec<_> = to_the_end(with_spec(&deleted, both)).steps.iter().map(|step| step.effect).collect();
    assert!(effects.ends_with(&[Effect::Restart, Effect::Pause, Effect::Create]), "{effects:?}");
}

#[test]
fn a_set_that_is_really_being_made_again_does_not_run_the_look_ahead_to_its_bound() {
    let mut between = running();
    let mut saved = ConfigView {
        held: Some(Held::Set(Some(SavedSet { uid: "gone".into(), version: 1, object: Value::Null }))),
        ..Default::default()
    };
    saved.meta.name = format!("{}{}", names::SAVED_PREFIX, between.objects.sets.remove(0).meta.name);
    between.objects.configs.push(saved.into());
    assert!(!forecast(between).is_cut_short);
}
