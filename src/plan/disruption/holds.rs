//! What holds back work that its own gates allow.

use crate::api::{Gate, Tier};
use crate::plan::gates;
use crate::plan::output::{Action, Blocked, Disruption, Object, PlanBuilder, Proposal, Purpose, TierAction, frozen};
use crate::plan::state::ClusterState;

#[derive(Clone, Copy)]
pub enum Hold {
    ForeignPlacement,
    /// A new namespace makes every node bootstrap, which would blur what a move or a rollout is waiting for.
    NamespacesChanging,
    OtherTierDisturbed(Tier),
    /// Nodes that are still on the former etcd would not hear of a new placement.
    MovingEtcd,
}

impl Hold {
    /// After a restore each tier may need the other to restart, and a rollback may be what brings the other up.
    pub fn for_other_tiers(state: &ClusterState) -> Option<Self> {
        let is_restored = state.snapshot.cluster.restored_at().is_some();
        let disturbed = gates::other_disturbed_tier(state, Tier::Nodes).filter(|tier| match tier {
            Tier::Etcd => true,
            _ => !is_restored && !state.is_rolling_back,
        });
        let disturbed = disturbed.filter(|tier| state.gate(Some(gates::waiting_for_tier("", *tier))).is_err());
        disturbed.map(Self::OtherTierDisturbed).or(state.is_moving_etcd().then_some(Self::MovingEtcd))
    }

    fn permits(self, kind: Disruption) -> bool {
        match self {
            Self::ForeignPlacement => false,
            Self::NamespacesChanging | Self::OtherTierDisturbed(_) => kind == Disruption::Repair,
            Self::MovingEtcd => kind != Disruption::Resize,
        }
    }
}

/// `awaits_config` says that a set or a template cannot be written until the spec's config has its copy.
pub fn apply(state: &ClusterState, hold: Option<Hold>, awaits_config: bool, out: &mut PlanBuilder) {
    let is_held = |it: &mut Proposal| it.tier.is_nodes() && hold.is_some_and(|hold| !hold.permits(it.kind));
    let held: Vec<_> = out.collected().proposals.extract_if(.., is_held).collect();
    match hold.zip(held.first().map(Proposal::subject)) {
        Some((Hold::OtherTierDisturbed(tier), group)) => out.block(gates::waiting_for_tier(&group, tier)),
        Some((Hold::MovingEtcd, group)) => {
            let message = format!("{group} is resized once every pod has moved to the managed etcd");
            out.block(Blocked::waiting(Gate::NoRolloutUnderWay, group, message));
        }
        _ => {}
    }
    if state.snapshot.cluster.spec.frozen {
        freeze(state, awaits_config, out);
    }
}

/// Drops everything but identities, readiness gates and certificates, and says what was held.
fn freeze(state: &ClusterState, awaits_config: bool, out: &mut PlanBuilder) {
    out.notice("spec.frozen is set: the operator changes nothing, and holds deletion.".into());
    let work = out.collected();
    let is_kept = |action: &Action| {
        matches!(action, Action::Mark { purpose: Purpose::Identity, .. })
            // No member of etcd can restart without it.
            || matches!(action, Action::Tier(TierAction::Record { target: None, record, .. }) if !record.is_founding)
            || matches!(action, Action::Tier(TierAction::SetInStep(..) | TierAction::Issue { target: Some(_), .. }))
    };
    let held: Vec<_> = work.actions.extract_if(.., |action| !is_kept(action)).collect();
    let proposed = work.proposals.drain(..).flat_map(|proposal| proposal.actions);
    let is_missed = |action: &Action| match action {
        Action::Create(Object::Config { name, .. }) => {
            awaits_config || state.snapshot.objects.pods.iter().any(|pod| pod.config == *name)
        }
        Action::AddFinalizer => true,
        _ => !action.traits().is_upkeep,
    };
    // A new placement waits for upkeep, such as the deletion of an earlier copy, and coordinators wait for their config.
    let awaits_upkeep = |it: &Blocked| {
        it.gate == Gate::CoordinatorsReady || (it.gate == Gate::ChangesApplied && it.object == "placement")
    };
    let awaited = held.last().filter(|_| work.blockers.iter().any(awaits_upkeep)).cloned();
    let first = proposed.chain(held).find(is_missed).or(awaited);
    if let Some(action) = first {
        // Whatever else a broken or held-up pod needs, it waits for the thaw.
        let of_pods = |it: &&mut Blocked| matches!(it.gate, Gate::PodNotBroken | Gate::PodsCanBeCreated);
        work.blockers.iter_mut().filter(of_pods).for_each(|it| it.is_stalled = false);
        out.block(frozen(&action.to_string()));
    }
}
