//! What a managed etcd keeps in Kubernetes besides its volumes. Both outlive the resource, as those do.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::config_map::ConfigData;
use super::metadata::tier_labels;
use crate::api::{Etcd, M3DBCluster, StringMap, Tier, names};

const KEY: &str = "record.json";

/// The ConfigMap from which each member takes its flags at every start. One that is not admitted cannot start on an
/// empty volume: it would found a second etcd, or vote with no memory of its votes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// Names this etcd among those that the cluster has had. A later one is larger.
    pub token: i64,
    /// Its first quorum has yet to form.
    pub is_founding: bool,
    pub voters: BTreeSet<u32>,
    /// Members that have never started, and so may do that on an empty volume.
    pub admitted: BTreeSet<u32>,
    /// The member that is to go on alone, since too many others have lost their data.
    pub survivor: Option<u32>,
    /// When it was chosen, in Unix seconds.
    pub survivor_since: i64,
    /// False while the cluster still runs on the user's own etcd.
    pub is_in_use: bool,
    /// It has the keys of the user's own etcd, and some pods have yet to restart and use it.
    pub is_moving: bool,
    /// It succeeds an etcd that was lost, and has yet to get the keys.
    pub is_rebuilt: bool,
    pub default_image: String,
}

/// What the certificates in a Secret are for, and how long they last. Times are Unix seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Terms {
    /// When the authority's key was made. A renewed authority keeps its key, so old and new certificates mix.
    pub authority: i64,
    pub authority_ends: i64,
    /// What that was before the last renewal, which pods from before it still have.
    pub earlier_authority_ends: i64,
    /// The rest is for the members' Secret alone. Each token has a peer authority of its own.
    pub token: i64,
    pub members_begin: i64,
    pub members_end: i64,
}

impl Terms {
    pub fn of_clients(self) -> Self {
        Self { authority: self.authority, authority_ends: self.authority_ends, ..Self::default() }
    }

    pub fn from_stored(text: Option<&str>) -> Option<Self> {
        serde_json::from_str(text?).ok()
    }

    /// A pod that was made for another cannot talk to the others, or must not.
    pub fn fence(self) -> String {
        format!("{}.{}", self.token, self.authority)
    }
}

/// With no owner, so that deleting the cluster leaves it.
pub fn lasting_meta(cluster: &M3DBCluster, name: &str, annotations: Value) -> Value {
    let labels = tier_labels(cluster.name(), Tier::Etcd);
    json!({"name": name, "namespace": cluster.namespace(), "labels": labels, "annotations": annotations})
}

impl Record {
    pub fn founding(token: i64, members: u32) -> Self {
        let all: BTreeSet<_> = (0..members).collect();
        let default_image = Etcd::DEFAULT_IMAGE.into();
        Self { token, is_founding: true, voters: all.clone(), admitted: all, default_image, ..Self::default() }
    }

    pub fn stored(&self, cluster: &str) -> ConfigData {
        let peer = |member: u32| {
            format!("{}={}", names::etcd_set(cluster, member), names::etcd_url(cluster, member, names::port::ETCD_PEER))
        };
        let all = self.voters.union(&self.admitted).copied().map(peer).collect::<Vec<_>>().join(",");
        let mut data = StringMap::from_iter([(KEY, json!(self).to_string())]);
        data.insert("state", if self.is_founding { "new" } else { "existing" });
        for member in 0..Etcd::MOST_MEMBERS {
            // With no peer to ask, it exits unless it has data.
            let has_peers = self.is_founding || self.admitted.contains(&member);
            data.insert(format!("peers-{member}"), if has_peers { all.clone() } else { peer(member) });
            data.insert(format!("alone-{member}"), (self.survivor == Some(member)).to_string());
        }
        ConfigData { data, ..Default::default() }
    }

    pub fn from_stored(stored: &ConfigData) -> Option<Self> {
        let is_sound = |it: &Self| it.voters.union(&it.admitted).all(|member| *member < Etcd::MOST_MEMBERS);
        serde_json::from_str(stored.data.get(KEY)?).ok().filter(is_sound)
    }

    pub fn config_map(&self, cluster: &M3DBCluster) -> Value {
        let metadata = lasting_meta(cluster, &names::etcd_record(cluster.name()), json!({}));
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": self.stored(cluster.name()).data})
    }
}
