//! Namespace defaults, and which edits M3 allows.

use m3db_operator::api::Invalid;
use m3db_operator::api::duration::{HOUR, MINUTE};
use m3db_operator::m3::namespace::{Aggregation, Update};
use m3db_operator::render::desired;
use m3db_operator::render::namespace::Settings;
use serde_json::{Value, json};

fn settings(mut namespace: Value) -> Result<Settings, Invalid> {
    namespace["name"] = "n".into();
    desired(&crate::cluster(json!({"namespaces": [namespace]})), None).unwrap().namespaces[0].settings.clone()
}

fn retention(options: Value) -> Result<Settings, Invalid> {
    settings(json!({"options": {"retentionOptions": options}}))
}

#[test]
fn a_retention_alone_gives_a_namespace_that_keeps_its_writes() {
    let options = retention(json!({"retentionPeriod": "2d", "blockSize": "10m"})).unwrap().for_creation(true);
    assert!(
        options.bootstrap_enabled && options.flush_enabled && options.writes_to_commit_log && options.snapshot_enabled
    );
    assert!(options.takes_raw_writes() && options.index_options.unwrap().enabled);
    let kept = options.retention_options.unwrap();
    assert_eq!((kept.retention_period_nanos, kept.buffer_past_nanos), (48 * HOUR, 5 * MINUTE));
    assert_eq!(options.index_options.unwrap().block_size_nanos, 10 * MINUTE);
}

#[test]
fn a_preset_that_takes_raw_writes_stops_downsampling_into_itself() {
    let preset = settings(json!({"preset": "10s:2d"})).unwrap();
    let as_the_go_operator_made_it = preset.for_creation(false);
    assert_eq!(as_the_go_operator_made_it.aggregations().collect::<Vec<_>>(), [Aggregation::at(MINUTE / 6, true)]);
    let update = preset.update(&as_the_go_operator_made_it, true).unwrap();
    assert_eq!(update.aggregations.unwrap(), [Aggregation::RAW, Aggregation::at(MINUTE / 6, false)]);
    assert_eq!(preset.update(&preset.for_creation(true), true), Ok(Update::default()));
}

#[test]
fn only_what_the_spec_spells_out_is_compared() {
    let mut stored = retention(json!({"retentionPeriod": "48h", "blockSize": "1h"})).unwrap().for_creation(true);
    stored.snapshot_enabled = false;
    let edit = |options| retention(options).unwrap().update(&stored, true);
    assert_eq!(edit(json!({"retentionPeriod": "2d"})), Ok(Update::default()));
    let longer = edit(json!({"retentionPeriod": "3d", "blockSize": "60m"})).unwrap();
    assert_eq!(longer.to_json(), json!({"retentionOptions": {"retentionPeriodNanos": 72 * HOUR}}));
    let refusal = edit(json!({"retentionPeriod": "2d", "blockSize": "2h"})).unwrap_err();
    assert_eq!(refusal.field, "spec.namespaces[0].options.retentionOptions.blockSize");
    assert!(refusal.problem.contains("1h"));
}

#[test]
fn a_namespace_that_cannot_work_names_its_field() {
    let day = json!({"retentionPeriod": "1d"});
    for (namespace, field) in [
        (json!({}), "preset"),
        (json!({"preset": "10s:2d", "options": {}}), "preset"),
        (json!({"options": {}}), "options.retentionOptions.retentionPeriod"),
        (
            json!({"options": {"retentionOptions": {"retentionPeriod": "1w"}}}),
            "options.retentionOptions.retentionPeriod",
        ),
        (
            json!({"options": {"retentionOptions": {"retentionPeriod": "1h", "blockSize": "2h"}}}),
            "options.retentionOptions.blockSize",
        ),
        (
            json!({"options": {"retentionOptions": {"retentionPeriod": "1d", "bufferPast": "2h"}}}),
            "options.retentionOptions.bufferPast",
        ),
        (
            json!({"options": {"retentionOptions": {"retentionPeriod": "1d", "blockSize": "1h"}, "indexOptions": {"blockSize": "2h"}}}),
            "options.indexOptions.blockSize",
        ),
        (
            json!({"options": {"retentionOptions": day, "aggregationOptions": {"aggregations": [{"aggregated": true}]}}}),
            "options.aggregationOptions.aggregations[0].attributes.resolution",
        ),
    ] {
        assert_eq!(settings(namespace).unwrap_err().field, format!("spec.namespaces[0].{field}"));
    }
    assert!(settings(json!({"preset": "1m:4d"})).unwrap_err().problem.contains("10s:2d and 1m:40d"));
}
