//! Whether the other tiers are well enough for one to be disturbed by choice.

use super::health;
use crate::api::{Gate, Tier};
use crate::plan::output::{Blocked, Verdict};
use crate::plan::state::{ClusterState, aggregators, dedicated, hibernation};

fn is_disturbed(state: &ClusterState, tier: Tier) -> bool {
    let (cluster, objects) = (&state.snapshot.cluster, &state.snapshot.objects);
    match tier {
        // etcd still needs its updates and its new certificates.
        Tier::Nodes | Tier::Aggregators if hibernation::is_asleep(state) => false,
        Tier::Nodes => {
            let lacks_indexes = || state.groups.iter().any(|group| group.lacks_indexes());
            state.was_initialised
                && (!state.is_healthy() || lacks_indexes() || health::coordinators_connected(state).is_err())
        }
        Tier::Coordinators => dedicated::are_disturbed(state),
        Tier::Etcd => {
            let size = state.snapshot.desired.iter().find_map(|it| it.etcd()).map_or(0, |it| it.spec.members());
            state.etcd_in_use().is_some_and(|etcd| !etcd.is_healthy(size))
        }
        // Those that nothing uses yet, or that the spec has dropped, must not hold up the restarts that drop them.
        Tier::Aggregators => {
            let are_in_use = || cluster.spec.aggregator.is_some() && aggregators::senders(objects).any(|uses| uses);
            state.aggregators.as_ref().is_some_and(|it| !it.are_healthy() && are_in_use())
        }
    }
}

pub fn other_disturbed_tier(state: &ClusterState, own: Tier) -> Option<Tier> {
    Tier::ALL.into_iter().find(|tier| *tier != own && is_disturbed(state, *tier))
}

pub fn waiting_for_tier(subject: &str, tier: Tier) -> Blocked {
    let (gate, until) = match tier {
        Tier::Nodes => (Gate::OtherTiersHealthy, "every node is healthy"),
        Tier::Coordinators => (Gate::CoordinatorsReady, "every coordinator is up"),
        Tier::Etcd => (Gate::OtherTiersHealthy, "every member of etcd is healthy"),
        Tier::Aggregators => (Gate::OtherTiersHealthy, "every aggregator is in step"),
    };
    Blocked::waiting(gate, subject, format!("{subject} waits until {until}"))
}

pub fn other_tiers_healthy(state: &ClusterState, own: Tier, subject: &str) -> Verdict {
    state.gate(other_disturbed_tier(state, own).map(|tier| waiting_for_tier(subject, tier)))
}

/// A coordinator that sends to aggregators downsamples nothing by itself, so they must be up before the first does.
pub fn aggregators_not_up(state: &ClusterState) -> Option<Blocked> {
    let tier = state.aggregators.as_ref().filter(|_| state.snapshot.cluster.spec.aggregator.is_some())?;
    let is_switching = state.was_initialised && !aggregators::senders(&state.snapshot.objects).any(|uses| uses);
    let message = "the coordinators turn to the aggregators once every pair has a leader";
    let blocked = Blocked::waiting(Gate::AggregatorsReady, "spec.aggregator", message);
    // The nodes would hear of no change while some of them are on the former etcd.
    (is_switching && !tier.are_healthy() && !state.is_moving_etcd()).then_some(blocked)
}
