//! Looking ahead: the planner, run again and again on a world in which everything that is tried works.

mod m3;
mod step;
mod tiers;
mod world;
mod writes;

use super::database::retention;
use super::view::Meta;
use super::workloads::node_sets::HAS_SHRUNK;
use super::{Action, BackupView, Blocked, Kind, Object, Plan, Snapshot, plan};
use crate::api::{Analysis, BackupStatus, Gate, Steering, StepKind, duration, names, time};
pub use step::{Effect, Step};
use world::World;

/// Enough to roll several hundred pods one at a time.
const MOST_PLANS: usize = 5000;

#[derive(Clone, Debug)]
pub struct Forecast {
    pub steps: Vec<Step>,
    /// What would still stand in the way at the end.
    pub blockers: Vec<Blocked>,
    pub notices: Vec<String>,
    /// The look-ahead reached its bound, so more steps follow.
    pub is_cut_short: bool,
    /// The imagined world after the last step.
    pub end: Snapshot,
}

pub fn forecast(snapshot: Snapshot) -> Forecast {
    let mut steps = tiers::steps(&snapshot);
    let mut world = World::new(snapshot);
    for _ in 0..MOST_PLANS {
        world.settle();
        let plan = plan(&world.snapshot);
        let has_news = world.store_status(&plan.status);
        let first = steps.len();
        for action in &plan.actions {
            let shards = world.apply(action);
            match (describe(action, shards), steps.get_mut(first..).and_then(<[Step]>::last_mut)) {
                (Some(step), Some(last)) if step.effect == Effect::Restart && last.effect == Effect::Restart => {
                    last.pods.extend(step.pods);
                    let why = step.description.split_once(": ").filter(|(_, why)| why.contains("index"));
                    let why = why.map(|(_, why)| format!(": {why}")).unwrap_or_default();
                    last.description = format!("restart {} together{why}", last.pods.join(", "));
                }
                (step, _) => steps.extend(step),
            }
        }
        if has_news || !plan.actions.is_empty() {
            continue;
        }
        // Waiting for the same thing twice in a row means that passing it did not help.
        match pass_wait(&mut world, &plan).filter(|step| steps.last() != Some(step)) {
            Some(step) => steps.push(step),
            None => {
                let (blockers, notices) = (plan.blockers, plan.status.notices);
                return Forecast { steps, blockers, notices, is_cut_short: false, end: world.snapshot };
            }
        }
    }
    Forecast { steps, blockers: Vec::new(), notices: Vec::new(), is_cut_short: true, end: world.snapshot }
}

/// The first status that a backup would get, if one were asked for now.
pub fn start_of_backup(mut snapshot: Snapshot) -> Option<BackupStatus> {
    const NAME: &str = "(imagined)";
    let meta = Meta { name: NAME.into(), created: snapshot.now, ..Default::default() };
    snapshot.objects.backups.runs.push(BackupView { meta, ..Default::default() }.into());
    plan(&snapshot).actions.into_iter().find_map(|action| match action {
        Action::WriteBackupStatus(target, status) if target.name == NAME => Some(*status),
        _ => None,
    })
}

/// Does what a person, the clock or a measurement would, where the plan waits for one.
fn pass_wait(world: &mut World, plan: &Plan) -> Option<Step> {
    let is_closed = |gates: &[Gate]| plan.blockers.iter().any(|blocked| gates.contains(&blocked.gate));
    if is_closed(&[Gate::NotFrozen]) {
        return None;
    }
    if let Some(blocked) = plan.blockers.iter().find(|blocked| blocked.gate == Gate::RetentionConsented) {
        let mut namespaces = world.snapshot.desired.iter().flat_map(|desired| &desired.namespaces);
        let wanted = namespaces.find(|it| blocked.object.strip_prefix("namespace ") == Some(&it.name))?;
        let consent = retention::consent(&wanted.name, wanted.settings.as_ref().ok()?.retention_nanos());
        let step = format!("wait for {}={consent}, since {}", names::SHORTEN_RETENTION, blocked.message);
        world.annotate(names::SHORTEN_RETENTION, &consent);
        return Some(Step::new(Effect::Delete, step));
    }
    if is_closed(&[Gate::UpdateApproved, Gate::ResizeApproved]) {
        world.annotate(names::UPDATE, "enabled");
        return Some(Step::new(Effect::Approval, "wait for approval, which `deploy` or `update` gives"));
    }
    let stops_at = plan.status.stops_at.as_deref().and_then(time::seconds).filter(|it| *it > world.snapshot.now);
    if let Some(moment) = stops_at {
        let length = duration::format_seconds(moment - std::mem::replace(&mut world.snapshot.now, moment));
        return Some(Step::new(Effect::Pause, format!("wait {length}, until the aggregators' open windows are out")));
    }
    let held_name = plan.blockers.first().filter(|blocked| blocked.gate == Gate::NamespacesReady);
    if let Some((blocked, moment)) = held_name.zip(plan.wake_at) {
        world.snapshot.now = moment;
        return Some(Step::new(Effect::Pause, format!("wait, since {}", blocked.message)));
    }
    let is_at_a_step = is_closed(&[Gate::Promoted, Gate::PauseElapsed, Gate::AnalysisPassed, Gate::AnalysisConclusive]);
    if is_closed(&[Gate::WindowOpen]) && !is_at_a_step {
        let start = plan.status.next_window.as_deref()?;
        world.snapshot.now = time::seconds(start)?;
        return Some(Step::new(Effect::Pause, format!("wait for the window that opens at {start}")));
    }
    let (rollout, policy) = (plan.status.rollout.as_ref(), world.snapshot.cluster.spec.rollout());
    let step = if is_closed(&[Gate::NotPaused]) {
        Step::new(Effect::Pause, "wait for `promote`, since the cluster is paused")
    } else if is_closed(&[Gate::AnalysisAllowed]) {
        return None;
    } else if is_at_a_step && plan.blockers.iter().any(|blocked| blocked.object == "spec.rollout.analysis") {
        Step::new(Effect::Analysis, "wait until the analysis that runs in the background has passed")
    } else if is_at_a_step {
        let index = rollout?.step;
        let (effect, what) = match policy.steps.get(index as usize)?.kind() {
            StepKind::Pause(None) => (Effect::Pause, "pause until `promote`".into()),
            StepKind::Pause(Some(length)) => (Effect::Pause, format!("pause for {}", duration::format_seconds(length))),
            StepKind::Analysis(Analysis { config_map_key_ref: Some(it), .. }) => {
                (Effect::Analysis, format!("run the analysis {} of configmap/{}", it.key, it.name))
            }
            StepKind::Analysis(it) => {
                (Effect::Analysis, format!("run the {} analysis; measurements to pass: {}", it.provider(), it.count()))
            }
            StepKind::Pods(_) | StepKind::Groups(_) => return None,
        };
        Step::new(effect, format!("{what} (rollout step {})", index + 1))
    } else {
        return None;
    };
    world.annotate(names::ROLLOUT, Steering::Promote.name());
    Some(step)
}

/// `None` for bookkeeping.
fn describe(action: &Action, shards: u32) -> Option<Step> {
    let effect = match action {
        Action::Delete { why: HAS_SHRUNK, .. } => Effect::Delete,
        Action::Delete { target, why, .. } if target.kind == Kind::Pod => {
            let step = Step::new(Effect::Restart, format!("restart {}: {why}", target.name));
            return Some(Step { pods: vec![target.name.clone()], ..step });
        }
        Action::Mark { target, changes, .. } if changes.annotations.iter().any(|it| it.0 == names::RESTART_PROCESS) => {
            return Some(Step { pods: vec![target.name.clone()], ..Step::new(Effect::Restart, action.to_string()) });
        }
        Action::AddInstances(_) | Action::RemoveInstances(_) | Action::WritePlacement { .. } => {
            let moves = if shards == 1 { "1 shard moves".into() } else { format!("{shards} shards move") };
            return Some(Step { shards, ..Step::new(Effect::Move, format!("{action}: {moves}")) });
        }
        Action::Delete { target, .. }
            if matches!(target.kind, Kind::Claim | Kind::Set | Kind::Deployment | Kind::NetworkPolicy) =>
        {
            Effect::Delete
        }
        Action::DeleteNamespace(_) | Action::Finalize(_) => Effect::Delete,
        Action::Create(Object::Set(_) | Object::Service(_) | Object::Coordinators(_) | Object::NetworkPolicy(_))
        | Action::CreateNamespace { .. }
        | Action::InitTopic { .. }
        | Action::RestoreTopology { .. }
        | Action::InitPlacement(_) => Effect::Create,
        Action::WriteTemplate { template, .. }
            if template.changes.annotations.iter().any(|(key, _)| key == names::MOVE_TO_MACHINES) =>
        {
            let what = format!(
                "move group {} to other machines; a node whose volume cannot follow is refilled on a new one",
                template.group.spec.name
            );
            return Some(Step::new(Effect::Change, what));
        }
        Action::ExpandClaim { .. }
        | Action::Create(Object::SavedSet { .. })
        | Action::UpdateCoordinators(..)
        | Action::UpdateNetworkPolicy(..)
        | Action::SetConsumers { .. }
        | Action::SwitchColdWrites(_)
        | Action::SetOption { .. } => Effect::Change,
        Action::ScaleSet { .. } | Action::UpdateService { .. } | Action::UpdateNamespace { .. } => Effect::Change,
        Action::AddFinalizer
        | Action::Mark { .. }
        | Action::Own(_)
        | Action::Delete { .. }
        | Action::Create(Object::Config { .. } | Object::Budget(_) | Object::CoordinatorBudget(_))
        | Action::UpdateConfig { .. }
        | Action::LeaveService(_)
        | Action::UpdateBudget { .. }
        | Action::MakeOnDelete(_)
        | Action::WriteTemplate { .. }
        | Action::SaveSet { .. }
        | Action::OrphanSet(_)
        | Action::SaveTopology { .. }
        | Action::ClaimKeys { .. }
        | Action::ReadyNamespace(_)
        | Action::Create(Object::OfTier(..))
        | Action::WriteBackupStatus(..)
        | Action::Tier(_)
        | Action::SetBootstrapLevel { .. } => return None,
    };
    Some(Step::new(effect, action.to_string()))
}
