//! Work that disturbs a group: it waits for the group's turn, or says why it need not.

use super::action::Action;
use crate::api::Tier;

/// Why a group is disturbed, in order of priority.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disruption {
    Repair,
    Resize,
    Update,
}

/// Actions that disturb one group, and that their own gates allow. At most one proposal is taken for each plan.
pub struct Proposal {
    pub kind: Disruption,
    pub tier: Tier,
    /// In another tier than the nodes, the pod.
    pub group: String,
    pub actions: Vec<Action>,
}

impl Proposal {
    /// What it disturbs, for a sentence.
    pub fn subject(&self) -> String {
        subject(self.tier, &self.group)
    }
}

pub fn subject(tier: Tier, group: &str) -> String {
    if tier.is_nodes() { format!("group {group}") } else { group.into() }
}

/// Why a pod may be deleted, or the placement written, without waiting for the group's turn.
pub enum Exemption {
    /// It is broken or has never been ready, so it serves nothing now.
    BrokenPod,
    HoldsNoShards,
    /// It is a member of etcd that has no vote, or can reach no peer.
    HasNoVote,
    /// Somebody else has already deleted it.
    IsStopping,
    /// `accept-data-loss` covers it.
    Consent,
    /// A move cannot end otherwise, and no turn comes until it has.
    StuckMove,
    /// No replica serves yet.
    FirstBootstrap,
}
