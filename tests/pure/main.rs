//! Tests of the modules that do no I/O. The planner's are in e2e/simulation.

mod analyses;
mod answers;
mod backups;
mod coordinators;
mod day_two;
mod disks;
mod docs;
mod fields;
mod first_bootstrap;
mod first_ids;
mod flags;
mod hibernation;
mod keys;
mod layers;
mod movers;
mod namespaces;
mod obstacles;
mod parsers;
mod pods;
mod pulls;
mod render;
mod restores;
mod rollouts;
mod schedules;
mod settled;
mod tiers;
mod validation;
mod windows;
mod wire;

use m3db_operator::api::M3DBCluster;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

/// A valid cluster, with a merge patch applied to its spec.
fn cluster(patch: Value) -> M3DBCluster {
    let mut spec = json!({
        "image": "quay.io/m3db/m3dbnode:v1.5.0",
        "replicationFactor": 1,
        "numberOfShards": 8,
        "isolationGroups": [{"name": "a", "numInstances": 1}],
        "etcdEndpoints": ["http://etcd-0.etcd:2379"],
        "namespaces": [{"name": "default", "preset": "10s:2d"}],
    });
    json_patch::merge(&mut spec, &patch);
    let metadata = json!({"name": "metrics", "namespace": "m3", "uid": "1"});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), cases: 512, failure_persistence: None, ..Config::default() }
}

fn repository_file(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}
