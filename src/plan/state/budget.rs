//! Our disruption budget, and a user's own.

use kube::core::{Selector, SelectorExt};

use super::cluster::ClusterState;
use super::group::Group;
use super::slot::Slot;
use crate::api::names;
use crate::plan::input::view::BudgetView;
use crate::plan::output::budget_key;
use crate::render::budget::Budget;

fn is_ours(state: &ClusterState, budget: &BudgetView) -> bool {
    let cluster = &state.snapshot.cluster;
    let is_labelled = budget.meta.marks.labels.get(names::CLUSTER).is_some_and(|name| name == cluster.name());
    (is_labelled || budget.meta.owner.as_deref() == Some(cluster.uid()))
        && budget.meta.name == names::node_service(cluster.name())
}

pub fn ours<'a>(state: &ClusterState<'a>) -> Option<&'a BudgetView> {
    state.snapshot.objects.budgets.iter().map(AsRef::as_ref).find(|budget| is_ours(state, budget))
}

pub fn users_own<'a>(state: &ClusterState<'a>) -> Option<&'a BudgetView> {
    let covers_our_pods = |budget: &BudgetView| {
        let selector = budget.selector.clone().and_then(|selector| Selector::try_from(selector).ok());
        selector.is_some_and(|selector| {
            state.sets().any(|(_, set)| selector.matches(&set.template_marks.labels.clone().into()))
        })
    };
    let budgets = state.snapshot.objects.budgets.iter().map(AsRef::as_ref);
    budgets.filter(|budget| !is_ours(state, budget)).find(|budget| covers_our_pods(budget))
}

/// An eviction that was admitted outside `group`, and that its pod may not show yet.
pub fn evicting_elsewhere<'a>(state: &ClusterState, budget: &'a BudgetView, group: &str) -> Option<&'a String> {
    let mut others = state.groups.iter().filter(|other| other.name != group).flat_map(|other| &other.slots);
    others.find_map(|slot| budget.evicting.iter().find(|pod| **pod == slot.name))
}

pub fn expected_pods(state: &ClusterState) -> u32 {
    let is_expected = |group: &Group, slot: &Slot| slot.ordinal < group.replicas() || slot.live_pod().is_some();
    state.groups.iter().flat_map(|group| group.slots.iter().map(move |slot| u32::from(is_expected(group, slot)))).sum()
}

/// False while an open budget is about to count more pods.
pub fn expects_every_pod(state: &ClusterState) -> bool {
    let Some(budget) = ours(state).filter(|_| users_own(state).is_none()) else { return true };
    let expected = expected_pods(state);
    !matches!(budget.shape, Some(Budget::Open(pods)) if pods < expected)
        || is_refused(state, &Budget::Open(expected))
        || is_refused(state, &Budget::Closed)
}

/// Whether a set may go without the budget losing count of its pods.
pub fn is_sealed(state: &ClusterState) -> bool {
    ours(state).is_none_or(|budget| budget.shape == Some(Budget::Sealed)) || is_refused(state, &Budget::Sealed)
}

/// A quota or a policy that keeps drains unguarded must not stop our own work too.
pub fn is_refused(state: &ClusterState, budget: &Budget) -> bool {
    state.snapshot.refusals.get(budget_key(budget)).is_some_and(|refusal| refusal.is_final)
}
