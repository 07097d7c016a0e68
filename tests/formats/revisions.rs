//! A spec keeps the revisions that 0.15 gave it. With any other, upgrading the operator would restart its pods.

use m3db_operator::api::M3DBCluster;
use m3db_operator::render::config_map::ConfigData;
use m3db_operator::render::desired;
use serde_json::{Value, json};

use crate::{sample, samples};

#[test]
fn nodes_and_coordinators_keep_their_revisions() {
    let (clusters, configs): (Vec<_>, Vec<_>) =
        samples("manifests.yaml").into_iter().partition(|it| it["kind"] == "M3DBCluster");
    let own_config: ConfigData = serde_json::from_value(configs[0].clone()).unwrap();
    let revisions = clusters.into_iter().map(|manifest| {
        let cluster: M3DBCluster = serde_json::from_value(manifest).unwrap();
        let desired = desired(&cluster, Some(&own_config)).unwrap();
        let revisions = json!({
            "cluster": desired.revision,
            "groups": desired.groups.iter().map(|group| group.revision.as_str()).collect::<Value>(),
            "coordinators": desired.coordinators().map(|it| it.revision(None)),
        });
        (cluster.name().to_owned(), revisions)
    });
    let revisions: Value = revisions.collect();
    assert!(revisions == sample("revisions.json"), "they are now {revisions}");
}
