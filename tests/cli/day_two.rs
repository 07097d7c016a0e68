//! What `plan` foresees for volumes, coordinators, topics and runtime options; and what `import` refuses offline.

use m3db_operator::api::Gate;
use m3db_operator::plan::forecast::{Effect, Forecast, forecast};
use m3db_operator::plan::{Snapshot, StorageClass};
use serde_json::{Value, json};

use crate::forecast::{running, with_spec};

fn volumes(spec: Value) -> Value {
    json!({"dataDirVolumeClaimTemplate": {"spec": spec}})
}

fn size(size: &str) -> Value {
    volumes(json!({"resources": {"requests": {"storage": size}}}))
}

fn steps(forecast: &Forecast) -> Vec<&str> {
    assert!(forecast.blockers.is_empty() && !forecast.is_cut_short, "{:#?} {:#?}", forecast.steps, forecast.blockers);
    forecast.steps.iter().map(|step| step.description.as_str()).collect()
}

fn on_class(class: &str) -> Snapshot {
    forecast(with_spec(&running(), volumes(json!({"storageClassName": class})))).end
}

#[test]
fn growth_expands_each_claim_and_restarts_nothing() {
    let grown = forecast(with_spec(&on_class("fast"), size("9Ti")));
    assert_eq!(steps(&grown).iter().filter(|step| step.ends_with("to 9Ti")).count(), 3);
    assert_eq!(steps(&grown).iter().filter(|step| step.ends_with("again around its pods")).count(), 3);
    assert!(grown.steps.iter().all(|step| step.effect == Effect::Change));
}

#[test]
fn a_shrink_and_a_class_that_cannot_expand_or_does_not_exist_are_refused() {
    let mut start = on_class("fast");
    start.classes = [("fast".into(), StorageClass::Fixed), ("fsat".into(), StorageClass::Absent)].into();
    for (patch, gate, words) in [
        (size("1Mi"), Gate::VolumesMatchSpec, "resources.requests.storage is below"),
        (size("9Ti"), Gate::StorageClassFits, "\"fast\" cannot expand"),
        (volumes(json!({"storageClassName": "fsat"})), Gate::StorageClassFits, "fsat, which does not exist"),
    ] {
        let Forecast { steps, blockers, .. } = forecast(with_spec(&start, patch));
        assert!(
            steps.is_empty() && blockers[0].gate == gate && blockers[0].message.contains(words),
            "{steps:?} {blockers:?}"
        );
    }
}

#[test]
fn another_class_waits_for_approval_and_replaces_each_node() {
    let moved = forecast(with_spec(&running(), volumes(json!({"storageClassName": "fast"}))));
    assert_eq!(steps(&moved).iter().filter(|step| step.starts_with("replace ")).count(), 3);
    assert_eq!(moved.steps[0].effect, Effect::Approval);
    assert!(moved.end.objects.claims.iter().all(|claim| claim.class.as_deref() == Some("fast")));
}

#[test]
fn the_service_turns_to_coordinators_that_are_up_and_away_before_they_go() {
    let service = "bring service/m3coordinator-metrics up to the spec";
    let with = forecast(with_spec(&running(), json!({"coordinator": {"image": "m3coordinator"}})));
    assert_eq!(steps(&with), ["create the dedicated coordinators", service]);
    let without = forecast(with_spec(&with.end, json!({"coordinator": null})));
    assert_eq!(steps(&without), [service, "delete deployment/m3coordinator-metrics: the spec has no coordinator"]);
}

#[test]
fn topics_and_options_are_written_once_and_kept_when_dropped() {
    let topic =
        |shards| json!([{"name": "ingest", "numberOfShards": shards, "consumerServices": [{"name": "m3aggregator"}]}]);
    let set =
        forecast(with_spec(&running(), json!({"topics": topic(8), "runtimeOptions": {"encodersPerBlockLimit": 0}})));
    assert_eq!(steps(&set).len(), 3);
    assert_eq!(forecast(with_spec(&set.end, json!({"topics": topic(9)}))).blockers[0].gate, Gate::TopicValid);
    assert!(steps(&forecast(with_spec(&set.end, json!({"topics": null, "runtimeOptions": null})))).is_empty());
}
