//! The copy of the placement and the namespaces that Kubernetes keeps, in a ConfigMap that outlives the cluster.

use std::io::{Read, Write};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::config_map::ConfigData;
use super::metadata::cluster_labels;
use crate::api::endpoint::node_endpoint;
use crate::api::{M3DBCluster, StringMap, names};
use crate::m3::HostId;
use crate::m3::namespace::Registry;
use crate::m3::placement::{Instance, Placement, ShardState};

const WEIGHT: u32 = 100;
const PLAIN: &str = "1";
const COMPRESSED: &str = "2";
/// A ConfigMap holds 1 MiB. A copy that fits stays plain, so that 0.15 can read it.
const LARGEST_PLAIN: usize = 700_000;
const LARGEST_VALUE: u64 = 64 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopologyCopy {
    pub placement: Arc<Placement>,
    /// As etcd has it, with the fields that we do not know.
    pub registry: Arc<[u8]>,
    /// The token of whoever owned the keys. Empty in an export, and in a copy from 0.15.
    pub owner: String,
    pub versions: Versions,
}

/// How far an etcd has come, by which one that has gone back is known. All zero where that is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Versions {
    /// When the keys were claimed or last restored, in Unix seconds. The two counts start over in a new etcd.
    pub epoch: i64,
    /// The writes of each key.
    pub placement: i64,
    pub namespaces: i64,
}

fn gzip(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}

fn gunzip(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    let length = GzDecoder::new(bytes).take(LARGEST_VALUE).read_to_end(&mut plain).ok()?;
    ((length as u64) < LARGEST_VALUE).then_some(plain)
}

impl TopologyCopy {
    /// Each of etcd's two values in base64.
    pub fn stored(&self) -> ConfigData {
        let plain = [self.placement.encode(), self.registry.to_vec()];
        let is_large = plain.iter().map(Vec::len).sum::<usize>() > LARGEST_PLAIN;
        let compressed = is_large.then(|| Some([gzip(&plain[0]).ok()?, gzip(&plain[1]).ok()?])).flatten();
        let format = if compressed.is_some() { COMPRESSED } else { PLAIN };
        let [placement, namespaces] = compressed.unwrap_or(plain).map(|bytes| BASE64_STANDARD.encode(bytes));
        let versions =
            if self.versions == Versions::default() { String::new() } else { json!(self.versions).to_string() };
        let required = [("format", format.to_owned()), ("placement", placement), ("namespaces", namespaces)];
        let optional = [("owner", self.owner.clone()), ("versions", versions)];
        let entries = required.into_iter().chain(optional.into_iter().filter(|(_, value)| !value.is_empty()));
        let data: StringMap = entries.collect();
        ConfigData { data, ..Default::default() }
    }

    /// An error follows the name of whatever holds it.
    pub fn from_stored(stored: &ConfigData) -> Result<Self, String> {
        let text = |key: &str| stored.data.get(key);
        let format = text("format").unwrap_or("none");
        if ![PLAIN, COMPRESSED].contains(&format) {
            return Err(format!("has format {format}, and this version reads formats {PLAIN} and {COMPRESSED}"));
        }
        let bytes = |key: &str| {
            let decoded = text(key).and_then(|text| BASE64_STANDARD.decode(text).ok());
            let decoded = decoded.ok_or_else(|| format!("has no {key} in base64"))?;
            match format {
                COMPRESSED => gunzip(&decoded).ok_or_else(|| format!("has no {key} in gzip, or one of over 64 MiB")),
                _ => Ok(decoded),
            }
        };
        let registry = bytes("namespaces")?;
        Registry::from_bytes(&registry).map_err(|error| format!("has damaged namespaces: {error}"))?;
        let placement =
            Placement::decode(&bytes("placement")?).map_err(|error| format!("has a damaged placement: {error}"))?;
        Ok(Self {
            // 0.15 left it out of a copy that it made through a coordinator.
            placement: Placement { is_sharded: true, ..placement }.into(),
            registry: registry.into(),
            owner: text("owner").unwrap_or_default().into(),
            versions: text("versions").and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default(),
        })
    }

    /// It has no owner, so that deleting the cluster leaves it.
    pub fn config_map(&self, cluster: &M3DBCluster) -> Value {
        let (name, namespace) = (names::copy(cluster.name()), cluster.namespace());
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name, "namespace": namespace, "labels": cluster_labels(cluster.name())},
            "data": self.stored().data,
        })
    }
}

/// A pod as a member of the placement, with no shards yet.
pub fn member(cluster: &M3DBCluster, group: &str, pod: &str, id: &str) -> Option<Instance> {
    Some(Instance {
        id: id.into(),
        isolation_group: group.into(),
        zone: cluster.spec.zone().into(),
        weight: WEIGHT,
        endpoint: node_endpoint(&cluster.spec.node_endpoint_format, cluster.namespace(), cluster.name(), pod).ok()?,
        hostname: format!("{pod}.{}", names::node_service(cluster.name())),
        port: names::port::NODE.into(),
        ..Default::default()
    })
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

impl TopologyCopy {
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
        Ok((Self { placement: placement.into(), registry: self.registry.clone(), ..Default::default() }, nodes))
    }
}
