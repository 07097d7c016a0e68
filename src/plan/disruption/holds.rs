//! What holds back work that its own gates allow.

use crate::api::Gate;
use crate::plan::output::{Action, Blocked, Disruption, PlanBuilder, Purpose, frozen};
use crate::plan::state::{ClusterState, dedicated};

#[derive(Clone, Copy)]
pub enum Hold {
    ForeignPlacement,
    /// A new namespace makes every node bootstrap, which would blur what a move or a rollout is waiting for.
    NamespacesChanging,
    OtherTierDisturbed,
}

impl Hold {
    /// After a restore each tier may need the other to restart.
    pub fn for_other_tiers(state: &ClusterState) -> Option<Self> {
        let is_restored = state.snapshot.cluster.restored_at().is_some();
        (dedicated::are_disturbed(state) && !is_restored).then_some(Self::OtherTierDisturbed)
    }

    fn permits(self, kind: Disruption) -> bool {
        match self {
            Self::ForeignPlacement => false,
            Self::NamespacesChanging | Self::OtherTierDisturbed => kind == Disruption::Repair,
        }
    }
}

/// `awaits_config` says that a set or a template cannot be written until the spec's config has its copy.
pub fn apply(state: &ClusterState, hold: Option<Hold>, awaits_config: bool, out: &mut PlanBuilder) {
    out.collected().proposals.retain(|proposal| hold.is_none_or(|hold| hold.permits(proposal.kind)));
    if state.snapshot.cluster.spec.frozen {
        freeze(state, awaits_config, out);
    }
}

/// Drops everything but identities, and says what was held.
fn freeze(state: &ClusterState, awaits_config: bool, out: &mut PlanBuilder) {
    out.notice("spec.frozen is set: the operator changes nothing, and holds deletion.".into());
    let work = out.collected();
    let is_kept = |action: &Action| matches!(action, Action::Mark { purpose: Purpose::Identity, .. });
    let held: Vec<_> = work.actions.extract_if(.., |action| !is_kept(action)).collect();
    let proposed = work.proposals.drain(..).flat_map(|proposal| proposal.actions);
    let is_missed = |action: &Action| match action {
        Action::CreateConfig { name, .. } => {
            awaits_config || state.snapshot.objects.pods.iter().any(|pod| pod.config == *name)
        }
        Action::AddFinalizer => true,
        _ => !action.traits().is_upkeep,
    };
    // A placement that is about to be made or taken waits for upkeep, such as the deletion of an earlier copy.
    let is_placement_next = work.blockers.iter().any(|it| it.gate == Gate::ChangesApplied && it.object == "placement");
    let awaited = held.last().filter(|_| is_placement_next).cloned();
    let first = proposed.chain(held).find(is_missed).or(awaited);
    if let Some(action) = first {
        // Whatever else a broken or held-up pod needs, it waits for the thaw.
        let of_pods = |it: &&mut Blocked| matches!(it.gate, Gate::PodNotBroken | Gate::PodsCanBeCreated);
        work.blockers.iter_mut().filter(of_pods).for_each(|it| it.is_stalled = false);
        out.block(frozen(&action.to_string()));
    }
}
