//! One operator process: the controller's loop, cut into steps between which anything can happen.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use m3db_operator::api::{Gate, Status, condition};
use m3db_operator::plan::view::Meta;
use m3db_operator::plan::{self, Action, Health, Kind, Plan, Refusal, Snapshot, TURN_USABLE_SECONDS, Target};

use crate::checker::Violation;
use crate::simulation::Stage;
use crate::world::{Failure, Source, World};

/// No action starts later than this after its snapshot's time.
const DEADLINE: i64 = TURN_USABLE_SECONDS + 4;
const ATTEMPTS_BEFORE_REFUSAL: u32 = 3;
const FAILURES_REMEMBERED_FOR: i64 = 60;

/// What the loop does about stale reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Defence {
    /// A grave plan is made again from live reads.
    Confirmation,
    /// Those reads come in a fixed order.
    ReadOrder,
    /// Nodes are asked for their health, since readiness lags.
    NodeHealth,
    /// A write names the UID and version of its object.
    Preconditions,
    PlacementVersion,
    StatusVersion,
    Deadline,
    /// A write's result goes into the cache at once.
    OwnWrites,
}

/// What is switched off, to show that the simulation notices.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Without {
    #[default]
    Nothing,
    Gate(Gate),
    Defence(Defence),
}

impl Without {
    pub(crate) fn plan(self, snapshot: &Snapshot) -> Plan {
        match self {
            Self::Gate(gate) => plan::plan_without(snapshot, Some(gate)),
            _ => plan::plan(snapshot),
        }
    }
}

impl std::str::FromStr for Without {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        use Defence::*;
        let defences =
            [Confirmation, ReadOrder, NodeHealth, Preconditions, PlacementVersion, StatusVersion, Deadline, OwnWrites];
        let defence = defences.into_iter().find(|defence| format!("{defence:?}") == name).map(Self::Defence);
        let gate = Gate::ALL.iter().find(|gate| gate.name() == name).copied().map(Self::Gate);
        defence.or(gate).or((name == "Nothing").then_some(Self::Nothing)).ok_or("no gate or defence has this name")
    }
}

/// What becomes of a write on the way.
#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    Delivers,
    LosesRequest,
    LosesReply,
}

#[derive(Clone, Copy)]
enum Read {
    List(Source),
    Nodes,
    Coordinators,
}

#[derive(Clone, Default)]
enum Phase {
    #[default]
    Idle,
    /// The last of `reads` comes next.
    Reading {
        snapshot: Box<Snapshot>,
        began: u64,
        reads: Vec<Read>,
    },
    Writing(Box<Pass>),
}

#[derive(Clone)]
struct Pass {
    snapshot: Snapshot,
    /// The step at which its reading began.
    began: u64,
    actions: Vec<Action>,
    status: Status,
    has_succeeded: bool,
}

#[derive(Clone)]
pub struct Operator {
    pub without: Without,
    cache: Snapshot,
    /// For each source, the last change that its cache has.
    seen: [Option<u64>; Source::ALL.len()],
    phase: Phase,
    /// By `Action::key`: how often it has failed, and when it last did.
    failures: BTreeMap<String, (u32, i64)>,
    is_woken: bool,
    pub is_polling: bool,
}

impl Operator {
    pub fn start(world: &World, name: String, without: Without) -> Self {
        let mut operator = Self {
            without,
            cache: world.blank_snapshot(name.into()),
            seen: Default::default(),
            phase: Phase::Idle,
            failures: BTreeMap::new(),
            is_woken: true,
            is_polling: false,
        };
        operator.catch_up(world);
        operator
    }

    fn has(&self, defence: Defence) -> bool {
        self.without != Without::Defence(defence)
    }

    pub fn lags(&self, world: &World, source: Source) -> bool {
        self.seen[source as usize] != Some(world.last_change(source))
    }

    /// A watch delivers all that it has.
    pub fn deliver(&mut self, world: &World, source: Source) {
        world.read(source, &mut self.cache);
        self.seen[source as usize] = Some(world.last_change(source));
        self.is_woken = true;
    }

    pub fn catch_up(&mut self, world: &World) {
        for source in Source::ALL {
            if self.lags(world, source) {
                self.deliver(world, source);
            }
        }
    }

    /// Even at rest it looks at the nodes.
    pub fn time_passes(&mut self, world: &World) {
        self.is_woken |= self.is_polling || world.has_unnoticed_machine();
    }

    pub fn is_in_a_pass(&self) -> bool {
        !matches!(self.phase, Phase::Idle)
    }

    pub fn next_action(&self) -> Option<&Action> {
        if let Phase::Writing(pass) = &self.phase { pass.actions.first() } else { None }
    }

    pub fn name(&self) -> &str {
        &self.cache.operator
    }

    pub fn has_work(&self, world: &World) -> bool {
        self.is_in_a_pass() || (self.is_woken && !world.is_gone)
    }

    /// Without `rng`, a live read takes one step, and actions come in the order of the plan.
    pub fn step(&mut self, stage: &mut Stage, rng: Option<&mut Rng>, network: Network) -> Result<(), Violation> {
        match std::mem::take(&mut self.phase) {
            Phase::Idle => self.plan_from_caches(stage, rng),
            Phase::Reading { mut snapshot, began, mut reads } => {
                let count = rng.map_or(reads.len(), |rng| rng.usize(1..=4).min(reads.len()));
                for read in reads.drain(reads.len() - count..).rev() {
                    self.read(&stage.world, read, &mut snapshot);
                }
                if reads.is_empty() {
                    let plan = self.without.plan(&snapshot);
                    self.begin_writing(&stage.world, *snapshot, began, plan);
                } else {
                    self.phase = Phase::Reading { snapshot, began, reads };
                }
            }
            Phase::Writing(pass) if pass.actions.is_empty() => self.write_status(stage, *pass, network),
            Phase::Writing(mut pass) => {
                let action = pass.actions.remove(rng.map_or(0, |rng| rng.usize(..pass.actions.len())));
                pass.has_succeeded |= self.act(stage, &action, &pass, network)?;
                self.phase = Phase::Writing(pass);
            }
        }
        Ok(())
    }

    /// Begins a live read, and stands still once it has this source.
    pub fn read_up_to(&mut self, stage: &Stage, last: Source) {
        self.plan_from_caches(stage, None);
        let mut phase = std::mem::take(&mut self.phase);
        if let Phase::Reading { snapshot, reads, .. } = &mut phase {
            while let Some(read) = reads.pop() {
                self.read(&stage.world, read, snapshot);
                if matches!(read, Read::List(source) if source == last) {
                    break;
                }
            }
        }
        self.phase = phase;
    }

    fn read(&self, world: &World, read: Read, into: &mut Snapshot) {
        match read {
            Read::List(Source::Configs) if into.objects.sets.len() >= world.sets.len() => {}
            Read::List(source) => world.read(source, into),
            Read::Coordinators => world.probe_coordinators(into),
            Read::Nodes => {
                world.probe_nodes(into);
                if !self.has(Defence::NodeHealth) {
                    let ready = into.objects.pods.iter().filter(|pod| pod.is_ready);
                    into.probes.nodes.extend(ready.map(|pod| (pod.meta.uid.clone(), Health::Bootstrapped)));
                }
            }
        }
    }

    fn plan_from_caches(&mut self, stage: &Stage, rng: Option<&mut Rng>) {
        let world = &stage.world;
        self.is_woken = false;
        self.failures.retain(|_, (_, last)| world.now < *last + FAILURES_REMEMBERED_FOR);
        self.cache.refusals.retain(|key, _| self.failures.contains_key(key));
        let mut snapshot = Snapshot { now: world.now, ..self.cache.clone() };
        self.read(world, Read::Nodes, &mut snapshot);
        self.read(world, Read::Coordinators, &mut snapshot);
        let plan = self.without.plan(&snapshot);
        let is_mistaken = plan.assumes_no_placement && (world.etcd.is_down || world.etcd.placement.is_some());
        if !(plan.needs_confirmation || is_mistaken) || !self.has(Defence::Confirmation) {
            return self.begin_writing(world, snapshot, stage.step, plan);
        }
        // Services stay as the caches have them, and so do configs unless a set is missing.
        let mut lists =
            [Source::Budgets, Source::Sets, Source::Pods, Source::Claims, Source::Cluster, Source::Topology];
        if let Some(rng) = rng {
            rng.shuffle(&mut lists[..2]);
            rng.shuffle(&mut lists[3..5]);
        }
        if !self.has(Defence::ReadOrder) {
            lists.reverse();
        }
        let mut reads: Vec<_> = lists.into_iter().map(Read::List).chain([Read::Nodes, Read::Coordinators]).collect();
        reads.insert(lists.len() - 1, Read::List(Source::Configs));
        reads.reverse();
        snapshot.is_live = true;
        self.phase = Phase::Reading { snapshot: snapshot.into(), began: stage.step, reads };
    }

    fn begin_writing(&mut self, world: &World, snapshot: Snapshot, began: u64, plan: Plan) {
        self.is_polling = plan.needs_polling || plan.wake_at.is_some();
        if let Some(measure) = plan.measure {
            self.cache.reading = Some(world.measure(measure, &snapshot));
            self.is_woken = true;
        }
        let snapshot = plan.basis.map_or(snapshot, |basis| *basis);
        if !plan.actions.is_empty() || snapshot.cluster.status.as_ref() != Some(&plan.status) {
            let pass = Pass { snapshot, began, actions: plan.actions, status: plan.status, has_succeeded: false };
            self.phase = Phase::Writing(pass.into());
        }
    }

    /// Returns whether it is known to have succeeded.
    fn act(&mut self, stage: &mut Stage, action: &Action, pass: &Pass, network: Network) -> Result<bool, Violation> {
        let is_late = stage.world.now > pass.snapshot.now + DEADLINE && self.has(Defence::Deadline);
        let mut outcome = if is_late || stage.world.is_gone || !self.preconditions_hold(&stage.world, action, pass) {
            Err(Failure::Conflict)
        } else if network == Network::LosesRequest {
            Err(Failure::Unavailable)
        } else {
            stage.write(action, &pass.snapshot, pass.began)?
        };
        if network == Network::LosesReply {
            outcome = Err(Failure::Unavailable);
        }
        let Err(failure) = outcome else {
            self.remember(&stage.world, action);
            if !self.failures.is_empty() {
                self.failures.remove(&action.key());
            }
            self.is_woken = true;
            return Ok(true);
        };
        self.is_polling = true;
        if failure == Failure::Conflict {
            stage.conflicts += 1;
            return Ok(false);
        }
        let (attempts, last) = self.failures.entry(action.key()).or_default();
        (*attempts, *last) = (*attempts + 1, stage.world.now);
        let refusal = match failure {
            Failure::Refused(message) => Some(Refusal { message, is_final: true }),
            _ => {
                (*attempts >= ATTEMPTS_BEFORE_REFUSAL).then(|| Refusal { message: "no answer".into(), is_final: false })
            }
        };
        self.cache.refusals.extend(refusal.map(|refusal| (action.key(), refusal)));
        Ok(false)
    }

    fn preconditions_hold(&self, world: &World, action: &Action, pass: &Pass) -> bool {
        let is_current = |target: &Target| {
            world.current(target).is_some_and(|current| current == *target || !self.has(Defence::Preconditions))
        };
        match action {
            Action::WritePlacement { version, .. } => {
                *version == world.etcd.version || !self.has(Defence::PlacementVersion)
            }
            Action::AddFinalizer => is_current(&Target::cluster(&pass.snapshot.cluster)),
            _ => target(action).is_none_or(is_current),
        }
    }

    /// Puts the one object that was written into the cache.
    fn remember(&mut self, world: &World, action: &Action) {
        if !self.has(Defence::OwnWrites) {
            return;
        }
        let (kind, name) = match (action, target(action)) {
            (Action::SaveSet { .. }, _) => return self.deliver(world, Source::Configs),
            (_, Some(target)) => (target.kind, target.name.as_str()),
            (Action::CreateConfig { name, .. }, _) => (Kind::Config, name.as_str()),
            (Action::CreateService(service), _) => (Kind::Service, service.name.as_str()),
            (Action::SaveTopology { .. }, _) => return self.deliver(world, Source::Configs),
            (Action::CreateSet { name, .. } | Action::RestoreSet(name), _) => (Kind::Set, name.as_str()),
            (Action::CreateBudget(_), _) => (Kind::Budget, ""),
            (Action::AddFinalizer | Action::Finalize(_), _) => (Kind::Cluster, ""),
            _ => return self.deliver(world, Source::Topology),
        };
        let mut fresh = world.blank_snapshot(self.cache.operator.clone());
        world.read(Source::of(kind), &mut fresh);
        let (cached, fresh) = (&mut self.cache.objects, fresh.objects);
        match kind {
            Kind::Cluster | Kind::Budget | Kind::Deployment => self.deliver(world, Source::of(kind)),
            Kind::Set => put(&mut cached.sets, fresh.sets, name, |it| &it.meta),
            Kind::Pod => put(&mut cached.pods, fresh.pods, name, |it| &it.meta),
            Kind::Claim => put(&mut cached.claims, fresh.claims, name, |it| &it.meta),
            Kind::Service => put(&mut cached.services, fresh.services, name, |it| &it.meta),
            Kind::Config => put(&mut cached.configs, fresh.configs, name, |it| &it.meta),
        }
    }

    fn write_status(&mut self, stage: &mut Stage, pass: Pass, network: Network) {
        let Pass { snapshot, status, has_succeeded, .. } = pass;
        let before = snapshot.cluster.status.as_ref();
        let is_urgent = before.is_none_or(|before| status.moves_on_from(before))
            || (before.is_some_and(|it| it.is_true(condition::READY)) && !status.is_true(condition::READY));
        if before == Some(&status) || (has_succeeded && !is_urgent) {
            return;
        }
        let is_current = snapshot.cluster.metadata.resource_version == stage.world.cluster.metadata.resource_version;
        let lands = (is_current || !self.has(Defence::StatusVersion)) && network != Network::LosesRequest;
        if lands {
            stage.write_status(status, &snapshot.operator);
        }
        if lands && network == Network::Delivers && self.has(Defence::OwnWrites) {
            self.deliver(&stage.world, Source::Cluster);
        } else {
            self.is_polling = true;
        }
    }
}

fn put<T>(cached: &mut Vec<Arc<T>>, fresh: Vec<Arc<T>>, name: &str, meta: fn(&T) -> &Meta) {
    cached.retain(|object| meta(object).name != name);
    cached.extend(fresh.into_iter().filter(|object| meta(object).name == name));
}

fn target(action: &Action) -> Option<&Target> {
    match action {
        Action::Mark { target, .. }
        | Action::Own(target)
        | Action::LeaveService(target)
        | Action::Delete { target, .. }
        | Action::UpdateConfig { target, .. }
        | Action::UpdateService { target, .. }
        | Action::UpdateBudget { target, .. }
        | Action::ScaleSet { target, .. }
        | Action::MakeOnDelete(target)
        | Action::ExpandClaim { target, .. }
        | Action::OrphanSet(target)
        | Action::SaveTopology { target: Some(target), .. }
        | Action::WriteTemplate { target, .. } => Some(target),
        _ => None,
    }
}
