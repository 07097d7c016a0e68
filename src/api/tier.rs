//! The kinds of workload that a cluster has.

use super::names;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Nodes,
    Coordinators,
}

impl Tier {
    /// By the label `component`, which a claim that a user made may lack. `None` for what is part of no tier.
    pub fn of(component: Option<&str>) -> Option<Self> {
        match component {
            None | Some(names::COMPONENT_NODE) => Some(Self::Nodes),
            Some(names::COMPONENT_COORDINATOR) => Some(Self::Coordinators),
            Some(_) => None,
        }
    }
}
