//! What is known of a managed etcd and of the aggregators.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::view::{ClaimView, PodView, SetView};

#[derive(Clone, Debug, Default)]
pub struct TierObjects {
    pub sets: Vec<Arc<SetView>>,
    pub pods: Vec<Arc<PodView>>,
    pub claims: Vec<Arc<ClaimView>>,
}

/// What their processes say of themselves, by pod UID. A pod that is not here did not answer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TierProbes {
    pub etcd: BTreeMap<String, EtcdAnswer>,
    /// From a member that has a quorum; empty without one.
    pub etcd_members: Vec<ListedMember>,
    pub aggregators: BTreeMap<String, AggregatorAnswer>,
    /// Of the nodes, and only while a rebuilt etcd waits for its keys.
    pub holdings: BTreeMap<String, Holdings>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EtcdAnswer {
    pub id: u64,
    pub is_leader: bool,
    /// A read that needs a quorum went through it.
    pub serves: bool,
    /// How far its log goes. Only of a member without a quorum, since otherwise it changes all the time.
    pub index: u64,
    /// The size of its database's file, which is what the quota counts.
    pub mebibytes: u64,
    /// It refuses writes until the alarm is lifted, however small its file is by now.
    pub has_space_alarm: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ListedMember {
    pub id: u64,
    /// `None` for one that is not ours.
    pub member: Option<u32>,
    pub is_learner: bool,
    pub has_started: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AggregatorAnswer {
    pub leads: bool,
    /// The leader has emitted every window that was open when this process started. False until the first sample.
    pub can_lead: bool,
}

/// What a running node believes, from the last placement and namespaces that it saw.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Holdings {
    /// Whether it has every shard that the operator's copy gives it.
    pub has_copied_shards: bool,
    pub namespaces: BTreeSet<String>,
}

impl Holdings {
    /// A node keeps a `deleted` namespace until it restarts. Its metrics have only the letters and digits of a name.
    pub fn has_namespaces(&self, names: &[&str], deleted: &[&str]) -> bool {
        let plain = |name: &str| name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        let is_known = |own: &String| names.iter().chain(deleted).any(|name| plain(name) == *own);
        names.iter().all(|name| self.namespaces.contains(&plain(name))) && self.namespaces.iter().all(is_known)
    }
}
