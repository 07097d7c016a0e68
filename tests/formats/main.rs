//! What released versions have stored in clusters and files. README.md says where the samples come from.

mod revisions;
mod stored;

use serde_json::Value;

fn sample_path(name: &str) -> String {
    format!("{}/tests/formats/0.15/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// The documents of a file of YAML or JSON.
fn samples(name: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(&std::fs::read_to_string(sample_path(name)).unwrap()).unwrap()
}

fn sample(name: &str) -> Value {
    samples(name).remove(0)
}
