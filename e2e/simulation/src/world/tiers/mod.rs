//! A managed etcd and the aggregators: StatefulSets of one pod, made from the very manifests that the operator writes.

mod aggregators;
mod etcd;
mod faults;
mod pods;
mod reads;
mod writes;

use std::collections::BTreeMap;
use std::sync::Arc;

use m3db_operator::api::{Tier, names};
use m3db_operator::plan::view::{BudgetView, ClaimView, Meta, PodView, SetView};

pub use aggregators::{SETTLES_IN, WINDOW};
pub use faults::TierFault;
pub use pods::Step;

use crate::manifest::{CLUSTER, Release};

const MEMBERS: usize = 5;
const PAIRS: usize = 3;

/// A member of etcd, or after those an aggregator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Post(pub usize);

#[derive(Clone, Default)]
pub struct Tiers {
    /// Only those that have ever had an object.
    pub places: BTreeMap<Post, Place>,
    pub budgets: Vec<Arc<BudgetView>>,
    pub secrets: Vec<Arc<Meta>>,
    pub raft: etcd::Raft,
    /// When the keys last came into another etcd than the one that the nodes were using.
    pub moved_at: Option<i64>,
}

#[derive(Clone, Default)]
pub struct Place {
    pub set: Option<(Arc<SetView>, Release)>,
    pub pod: Option<(Arc<PodView>, Release)>,
    pub claim: Option<Arc<ClaimView>>,
    /// Of etcd: the token and the member's ID.
    pub data: Option<(i64, u64)>,
    pub is_damaged: bool,
    /// Its machine is away, with its volume.
    pub is_away: bool,
    pub mebibytes: u64,
    /// Of an aggregator: whether it leads, and from when on it has all that its leader has yet to emit.
    pub leads: bool,
    pub informed_at: i64,
}

impl Post {
    pub const COUNT: usize = MEMBERS + 2 * PAIRS;

    pub fn member(index: usize) -> Self {
        Self(index)
    }

    pub fn aggregator(pair: usize, side: usize) -> Self {
        Self(MEMBERS + 2 * pair + side)
    }

    /// From the name of its set, pod or claim.
    pub fn named(name: &str) -> Option<Self> {
        let rest = name.strip_prefix("m3db-data-").unwrap_or(name).strip_prefix(CLUSTER)?.as_bytes();
        match rest {
            [b'-', b'e', b't', b'c', b'd', index, ..] => Some(Self::member(usize::from(index - b'0'))),
            [b'-', b'a', b'g', b'g', pair, side, ..] => {
                Some(Self::aggregator((pair - b'0').into(), (side - b'a').into()))
            }
            _ => None,
        }
    }

    pub fn tier(self) -> Tier {
        if self.0 < MEMBERS { Tier::Etcd } else { Tier::Aggregators }
    }

    pub fn pair(self) -> usize {
        (self.0 - MEMBERS) / 2
    }

    pub fn partner(self) -> Self {
        Self::aggregator(self.pair(), 1 - (self.0 - MEMBERS) % 2)
    }
}

impl std::fmt::Display for Post {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.tier() {
            Tier::Etcd => f.write_str(&names::etcd_pod(CLUSTER, self.0 as u32)),
            _ => write!(f, "{}-0", names::aggregator_sets(CLUSTER, self.pair() as u32)[(self.0 - MEMBERS) % 2]),
        }
    }
}

impl Tiers {
    pub fn pod(&self, post: Post) -> Option<&PodView> {
        Some(&self.places.get(&post)?.pod.as_ref()?.0)
    }

    pub fn at(&mut self, post: Post) -> &mut Place {
        self.places.entry(post).or_default()
    }

    pub fn is_up(&self, post: Post) -> bool {
        self.pod(post).is_some_and(|pod| pod.is_running && !pod.meta.is_deleting) && !self.places[&post].is_away
    }
}
