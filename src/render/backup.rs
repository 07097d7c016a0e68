//! The copy of the placement and the namespaces that Kubernetes keeps, in a ConfigMap that outlives the cluster.

use std::sync::Arc;

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::config::ConfigData;
use super::metadata::cluster_labels;
use crate::api::endpoint::node_endpoint;
use crate::api::{M3DBCluster, names};
use crate::m3::HostId;
use crate::m3::namespace::Registry;
use crate::m3::placement::{Placement, ShardState};

pub const FORMAT: &str = "1";

#[derive(Clone, Debug, PartialEq)]
pub struct Backup {
    pub placement: Arc<Placement>,
    /// As etcd has it, with the fields that we do not know.
    pub registry: Arc<[u8]>,
}

impl Backup {
    /// Each of etcd's two values in base64.
    pub fn stored(&self) -> ConfigData {
        let base64 = |bytes: Vec<u8>| json!(ByteString(bytes)).as_str().unwrap_or_default().to_owned();
        let data = [
            ("format", FORMAT.to_owned()),
            ("placement", base64(self.placement.encode())),
            ("namespaces", base64(self.registry.to_vec())),
        ];
        ConfigData { data: data.map(|(key, value)| (key.into(), value)).into(), ..Default::default() }
    }

    /// An error follows the name of whatever holds it.
    pub fn from_stored(stored: &ConfigData) -> Result<Self, String> {
        let format = stored.data.get("format").map_or("none", String::as_str);
        if format != FORMAT {
            return Err(format!("has format {format}, and this version reads format {FORMAT}"));
        }
        let bytes = |key: &str| {
            let decoded = serde_json::from_value::<ByteString>(json!(stored.data.get(key)));
            decoded.map(|bytes| bytes.0).map_err(|_| format!("has no {key} in base64"))
        };
        let registry = bytes("namespaces")?;
        Registry::from_bytes(&registry).map_err(|error| format!("has damaged namespaces: {error}"))?;
        let placement =
            Placement::decode(&bytes("placement")?).map_err(|error| format!("has a damaged placement: {error}"))?;
        Ok(Self { placement: placement.into(), registry: registry.into() })
    }

    /// It has no owner, so that deleting the cluster leaves it.
    pub fn config_map(&self, cluster: &M3DBCluster) -> Value {
        let (name, namespace) = (names::backup(cluster.name()), cluster.namespace());
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name, "namespace": namespace, "labels": cluster_labels(cluster.name())},
            "data": self.stored().data,
        })
    }
}

/// One node of a cluster that comes back under another name.
#[derive(Clone, Debug, PartialEq)]
pub struct RenamedNode {
    pub earlier_id: String,
    pub earlier_pod: String,
    pub id: String,
    pub pod: String,
    pub set: String,
    pub group: String,
}

impl Backup {
    /// The same shards on the same volumes, for the pods of `cluster`. An error follows the name of whatever held it.
    pub fn renamed(&self, cluster: &M3DBCluster) -> Result<(Self, Vec<RenamedNode>), String> {
        let spec = &cluster.spec;
        let (shards, replicas) = (self.placement.num_shards, self.placement.replica_factor);
        if (i64::from(shards), i64::from(replicas)) != (spec.number_of_shards.into(), spec.replication_factor.into()) {
            return Err(format!("has {shards} shards and {replicas} replicas, unlike the spec"));
        }
        let mut placement = (*self.placement).clone();
        let mut nodes = Vec::new();
        for (earlier_id, mut instance) in std::mem::take(&mut placement.instances) {
            let stranger = || format!("lists {earlier_id}, which is no pod of a group in the spec");
            let earlier = HostId::parse(&earlier_id).ok_or_else(stranger)?;
            let (set, ordinal) = names::split_pod(&earlier.name).ok_or_else(stranger)?;
            let index = set.rsplit_once("-rep").and_then(|(_, index)| index.parse().ok());
            let is_known = spec.isolation_groups.iter().any(|group| group.name == instance.isolation_group);
            let set = names::stateful_set(cluster.name(), index.filter(|_| is_known).ok_or_else(stranger)?);
            if !instance.all(ShardState::Available) {
                return Err("was made while shards were on the move".into());
            }
            // Without its machine, since a copy can come up anywhere.
            let pod = names::pod(&set, ordinal);
            instance.id = HostId { name: pod.clone(), uid: earlier.uid, ..Default::default() }.to_string();
            instance.endpoint = node_endpoint(&spec.node_endpoint_format, cluster.namespace(), cluster.name(), &pod)?;
            instance.hostname = format!("{pod}.{}", names::node_service(cluster.name()));
            instance.zone = spec.zone().into();
            let (id, group) = (instance.id.clone(), instance.isolation_group.clone());
            placement.instances.insert(id.clone(), instance);
            nodes.push(RenamedNode { earlier_id, earlier_pod: earlier.name, id, pod, set, group });
        }
        Ok((Self { placement: placement.into(), registry: self.registry.clone() }, nodes))
    }
}
