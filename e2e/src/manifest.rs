//! M3DBCluster manifests, as JSON.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::{Blocks, repository, text};

/// `scripts/test` publishes the same program under both names.
pub const IMAGE: &str = "quay.io/m3db/m3dbnode:v1.5.0";
pub const NEXT_IMAGE: &str = "quay.io/m3db/m3dbnode:next";
pub const LAB_ETCD: &str = "http://10.88.0.1:2379";

const GROUPS: [&str; 3] = ["a", "b", "c"];

/// A label or annotation key of the operator's.
pub fn key(name: &str) -> String {
    format!("operator.m3db.io/{name}")
}

#[derive(Clone, Debug)]
pub struct Manifest(Value);

impl Manifest {
    /// Groups `a`, `b` and `c` of one node each, in their zones, with volumes, 12 shards, and the namespace
    /// `default`. No block of it ends while a scenario runs, and its retention is short because M3 bootstraps block by
    /// block, even with no data.
    pub fn new(name: &str) -> Self {
        let manifest = json!({
            "apiVersion": "operator.m3db.io/v1alpha1",
            "kind": "M3DBCluster",
            "metadata": {"name": name},
            "spec": {
                "image": IMAGE,
                "numberOfShards": 12,
                "etcdEndpoints": [LAB_ETCD],
                "namespaces": [Blocks::staying_open().namespace("default")],
                "dataDirVolumeClaimTemplate": {
                    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
                },
                // The lab's host may lack SYS_RESOURCE, which the default asks for.
                "securityContext": {},
            },
        });
        Self(manifest).sizes(&[1, 1, 1])
    }

    /// From a YAML file, by its path in the repository.
    pub fn from_file(path: &str) -> Result<Self> {
        let yaml = std::fs::read_to_string(repository().join(path)).with_context(|| format!("reading {path}"))?;
        Ok(Self(serde_saphyr::from_str(&yaml)?))
    }

    /// Up to three groups with these numbers of nodes, and a replica for each group.
    pub fn sizes(self, sizes: &[u32]) -> Self {
        let group = |(name, size)| {
            let zone = json!({"key": "topology.kubernetes.io/zone", "values": [format!("zone-{name}")]});
            json!({"name": name, "numInstances": size, "nodeAffinityTerms": [zone]})
        };
        let groups: Vec<Value> = GROUPS.iter().zip(sizes).map(group).collect();
        self.spec(json!({"replicationFactor": sizes.len(), "isolationGroups": groups}))
    }

    /// One node that no machine takes, for checks that need no database.
    pub fn unschedulable(self) -> Self {
        let nowhere = json!({"key": "topology.kubernetes.io/zone", "values": ["nowhere"]});
        self.sizes(&[1]).group(0, json!({"nodeAffinityTerms": [nowhere]}))
    }

    pub fn blocks(self, blocks: Blocks) -> Self {
        self.spec(json!({"namespaces": [blocks.namespace("default")]}))
    }

    /// The smallest that there can be.
    /// With its usual request, a member that keeps dialling a lost peer gets fifty times the processor time of a node.
    pub fn with_managed_etcd(self) -> Self {
        let etcd = json!({"storage": {"size": "512Mi"}, "resources": {"requests": {"cpu": "4m"}}});
        self.spec(json!({"etcdEndpoints": null, "etcd": etcd}))
    }

    pub fn without_volumes(self) -> Self {
        self.spec(json!({"dataDirVolumeClaimTemplate": null}))
    }

    /// Changes the spec as a merge patch does: objects merge, lists are replaced, and null removes.
    pub fn spec(mut self, patch: Value) -> Self {
        merge(&mut self.0["spec"], patch);
        self
    }

    /// Likewise, for the group at `index`.
    pub fn group(mut self, index: usize, patch: Value) -> Self {
        merge(&mut self.0["spec"]["isolationGroups"][index], patch);
        self
    }

    pub fn name(&self) -> &str {
        text(&self.0["metadata"]["name"])
    }

    pub fn json(&self) -> &Value {
        &self.0
    }
}

fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (name, change) in changes {
                if change.is_null() {
                    fields.remove(&name);
                } else {
                    merge(fields.entry(name).or_insert(Value::Null), change);
                }
            }
        }
        (target, patch) => *target = patch,
    }
}
