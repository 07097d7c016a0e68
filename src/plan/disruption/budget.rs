//! The disruption budget: drains follow the same rule as we do, one group at a time.

use crate::api::{Gate, Turn, names};
use crate::plan::gates;
use crate::plan::input::view::BudgetView;
use crate::plan::output::{Action, Blocked, Kind, Object, PlanBuilder, Purpose, Verdict, delete};
use crate::plan::state::{ClusterState, Group, budget};
use crate::render::budget::Budget;
use crate::render::metadata::MarkChanges;

pub fn plan(state: &ClusterState, turn: Option<&Turn>, is_recreating_sets: bool, out: &mut PlanBuilder) {
    let cluster = &state.snapshot.cluster;
    let have = budget::ours(state);
    // An existing budget follows the cluster's health even so: left as it is, it could block every drain.
    let may_change = !cluster.spec.frozen;
    if let Some(theirs) = budget::users_own(state) {
        let name = &theirs.meta.name;
        out.notice(format!(
            "The disruption budget {name} covers these pods, so the operator keeps none and drains may cross groups."
        ));
        let target = have.filter(|_| may_change).map(|budget| Kind::Budget.target(&budget.meta));
        return out.act_all(target.map(|target| delete(target, "a pod under two budgets cannot be evicted")));
    }
    let wanted = wanted(state, have, turn, is_recreating_sets);
    match have {
        None if may_change && state.was_initialised => out.act(Action::Create(Object::Budget(wanted))),
        Some(have) if have.shape.as_ref() != Some(&wanted) => {
            // A seal ends only once the sets are back, which a cache can claim too early.
            let loosens = wanted != Budget::Sealed && (wanted != Budget::Closed || have.shape == Some(Budget::Sealed));
            out.act(Action::UpdateBudget { target: Kind::Budget.target(&have.meta), budget: wanted, loosens });
        }
        _ => {}
    }
}

fn wanted(state: &ClusterState, have: Option<&BudgetView>, turn: Option<&Turn>, is_recreating_sets: bool) -> Budget {
    let is_unsettled =
        |group: &Group| group.set.is_none_or(|set| set.meta.is_deleting || set.update_revision.is_none());
    if is_recreating_sets || (has_seal(state) && state.groups.iter().any(is_unsettled)) {
        return Budget::Sealed;
    }
    let disturbed: Vec<_> =
        state.groups.iter().filter(|group| state.is_disturbed(group) || group.lacks_indexes()).collect();
    // A single replica has no other group to protect, and a drain may have to take several of its pods.
    let has_spare = state.replicas() >= 3 && state.foreign_members.is_empty();
    match disturbed[..] {
        [] if state.knows_members() && turn.is_none() && gates::coordinators_connected(state).is_ok() => {
            let may_be_evicting = have.is_some_and(|budget| match budget.shape {
                // An eviction in the spared group leaves no trace in the budget, so that group is covered again first.
                Some(Budget::Except(_)) => true,
                Some(Budget::Open(pods)) if pods == budget::expected_pods(state) => false,
                _ => state.slots().any(|slot| budget.evicting.contains(&slot.name)),
            });
            if may_be_evicting { Budget::Closed } else { Budget::Open(budget::expected_pods(state)) }
        }
        [group] if state.groups.len() == 1 => Budget::Except(group.name.into()),
        [group] if has_spare && turn.is_none_or(|turn| !turn.tier.is_nodes() || turn.group == group.name) => {
            let is_alone = have.is_none_or(|budget| match &budget.shape {
                Some(Budget::Except(spared)) => spared == group.name,
                Some(_) => budget::evicting_elsewhere(state, budget, group.name).is_none(),
                None => false,
            });
            if is_alone { Budget::Except(group.name.into()) } else { Budget::Closed }
        }
        _ => Budget::Closed,
    }
}

pub fn has_seal(state: &ClusterState) -> bool {
    budget::ours(state).is_some_and(|budget| budget.shape == Some(Budget::Sealed))
}

/// No eviction outside `group` can be admitted, and none at all is under way.
pub fn budget_closed(state: &ClusterState, group: &str) -> Verdict {
    let wait = |message: String| {
        let object = Kind::Budget.named(&names::node_service(state.snapshot.cluster.name()));
        Blocked::waiting(Gate::BudgetClosed, object, message)
    };
    let closing = || wait(format!("the disruption budget closes before group {group} is disturbed"));
    // One in the group itself counts too: its pod would be down on top of those that we restart.
    let evicting = |budget: &BudgetView| {
        let slot = state.slots().find(|slot| budget.evicting.contains(&slot.name))?;
        Some(wait(format!("{} is being evicted", slot.name)))
    };
    state.gate(match (budget::users_own(state), budget::ours(state)) {
        (Some(theirs), _) => evicting(theirs),
        (None, ours) if budget::is_refused(state, &Budget::Closed) => ours.and_then(evicting),
        (None, None) => state.was_initialised.then(closing),
        (None, Some(budget)) => match &budget.shape {
            Some(Budget::Closed) => evicting(budget),
            Some(Budget::Except(spared)) if spared == group => evicting(budget),
            _ => Some(closing()),
        },
    })
}

/// Another process may be about to open a closed budget, from a read made before the turn was taken. This write
/// makes that one fail, and whoever reads the budget after it goes on to read the turn.
pub fn claim_for_turn(state: &ClusterState, turn: &Turn, out: &mut PlanBuilder) -> Verdict {
    let Some(budget) = budget::ours(state).filter(|budget| budget.shape == Some(Budget::Closed)) else { return Ok(()) };
    let claim = format!("{} {} {}", turn.group, turn.since, turn.holder);
    let target = Kind::Budget.target(&budget.meta);
    let unclaimed = (budget.meta.annotation(names::CLOSED_FOR) != Some(&claim)).then(|| {
        let message = format!("the disruption budget closes before group {} is disturbed", turn.group);
        Blocked::waiting(Gate::BudgetClosed, target.to_string(), message)
    });
    state.gate(unclaimed).inspect_err(|_| {
        let changes = MarkChanges::default().annotate(names::CLOSED_FOR, Some(&claim));
        out.mark(target, changes, Purpose::Upkeep, "keep it closed for this turn");
    })
}
