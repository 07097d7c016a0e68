//! M3's placement as etcd stores it: only the fields that scenarios read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::Pod;

#[derive(Clone, PartialEq, prost::Message)]
pub struct Placement {
    #[prost(btree_map = "string, message", tag = "1")]
    pub instances: BTreeMap<String, Instance>,
    #[prost(uint32, tag = "2")]
    pub replicas: u32,
    #[prost(uint32, tag = "3")]
    pub shards: u32,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Instance {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(string, tag = "2")]
    pub group: String,
    #[prost(string, tag = "3")]
    pub zone: String,
    #[prost(uint32, tag = "4")]
    pub weight: u32,
    #[prost(string, tag = "5")]
    pub endpoint: String,
    #[prost(message, repeated, tag = "6")]
    pub shards: Vec<Shard>,
    #[prost(string, tag = "8")]
    pub hostname: String,
    #[prost(uint32, tag = "9")]
    pub port: u32,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Shard {
    #[prost(uint32, tag = "1")]
    pub id: u32,
    #[prost(enumeration = "ShardState", tag = "2")]
    pub state: i32,
    #[prost(string, tag = "3")]
    pub source: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum ShardState {
    Initializing = 0,
    Available = 1,
    Leaving = 2,
}

/// One write to the placement that changed who belongs to it, by the names of their pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub joining: BTreeSet<String>,
    pub leaving: BTreeSet<String>,
}

impl Change {
    pub fn of(joining: &[&str], leaving: &[&str]) -> Self {
        let set = |pods: &[&str]| pods.iter().map(ToString::to_string).collect();
        Self { joining: set(joining), leaving: set(leaving) }
    }
}

impl Instance {
    pub fn pod(&self) -> &str {
        self.hostname.split('.').next().unwrap_or_default()
    }

    pub fn all(&self, state: ShardState) -> bool {
        self.shards.iter().all(|shard| shard.state() == state)
    }

    /// Why this member counts as disturbed, if it does.
    fn disturbance(&self, pod: Option<&Pod>) -> Option<&'static str> {
        match pod {
            None => Some("is missing"),
            Some(pod) if pod.is_terminating() => Some("is terminating"),
            Some(pod) if pod.host_id() != self.id => Some("has another host ID"),
            Some(_) if !self.all(ShardState::Available) => Some("has a shard that is not AVAILABLE"),
            Some(pod) if !pod.is_ready() => Some("is not ready"),
            Some(_) => None,
        }
    }
}

impl Placement {
    pub fn is_settled(&self) -> bool {
        self.instances.values().all(|instance| instance.all(ShardState::Available))
    }

    pub fn pods(&self) -> BTreeSet<&str> {
        self.instances.values().map(Instance::pod).collect()
    }

    pub fn owners(&self, shard: u32) -> impl Iterator<Item = &Instance> {
        self.instances.values().filter(move |instance| instance.shards.iter().any(|owned| owned.id == shard))
    }

    /// The groups with a disturbed member, each with a reason.
    pub fn disturbed_groups(&self, pods: &BTreeMap<String, Pod>) -> BTreeMap<String, String> {
        let disturbed = |member: &Instance| {
            let why = member.disturbance(pods.get(member.pod()))?;
            Some((member.group.clone(), format!("{} {why}", member.pod())))
        };
        self.instances.values().filter_map(disturbed).collect()
    }

    /// None when the write only marked shards, or dropped a member that had handed over its last.
    pub fn change_since(&self, before: &Self) -> Option<Change> {
        let mut change = Change::default();
        for (id, now) in &self.instances {
            match before.instances.get(id) {
                None => change.joining.insert(now.pod().to_owned()),
                Some(was) if now.all(ShardState::Leaving) && !was.all(ShardState::Leaving) => {
                    change.leaving.insert(now.pod().to_owned())
                }
                Some(_) => continue,
            };
        }
        (change != Change::default()).then_some(change)
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for instance in self.instances.values() {
            write!(f, "{} {} at {}:", instance.group, instance.id, instance.endpoint)?;
            for state in [ShardState::Available, ShardState::Initializing, ShardState::Leaving] {
                let shards: Vec<u32> = instance.shards.iter().filter(|s| s.state() == state).map(|s| s.id).collect();
                if !shards.is_empty() {
                    write!(f, " {state:?} {shards:?}")?;
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
