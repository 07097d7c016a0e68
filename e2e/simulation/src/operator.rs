//! One operator process: the operator's own loop, cut into steps between which anything can happen.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use m3db_operator::api::{Gate, Status};
use m3db_operator::control::{self, Loop, Round};
use m3db_operator::plan::view::Meta;
use m3db_operator::plan::{
    self, Action, Backend, Health, Kind, Plan, Refusal, Snapshot, TURN_USABLE_SECONDS, Target, TierAction,
};

use crate::checker::Violation;
use crate::manifest::CLUSTER;
use crate::simulation::Stage;
use crate::world::{Failure, Post, Source, World};

/// No action starts later than this after its snapshot's time.
const DEADLINE: i64 = TURN_USABLE_SECONDS + 4;
/// To Kubernetes, for one live read.
const REQUESTS_PER_READ: u32 = 5;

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
    Record,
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
    round: Round,
    status: Status,
    outcomes: Vec<(Action, Result<(), control::Failure>)>,
}

#[derive(Clone)]
pub struct Operator {
    pub without: Without,
    cache: Snapshot,
    /// For each source, the last change that its cache has.
    seen: [Option<u64>; Source::ALL.len()],
    phase: Phase,
    control: Loop,
    started: i64,
    is_woken: bool,
    /// When it looks again unless it is woken.
    next_look: Option<i64>,
    /// Its last round wrote, so it has more to do even if it was made to pause.
    is_unfinished: bool,
    /// All that it has asked of Kubernetes, and how much of that before its last round.
    pub requests: u32,
    requests_before: u32,
}

fn whole_seconds(pause: Duration) -> i64 {
    pause.as_secs_f64().ceil() as i64
}

impl Operator {
    pub fn start(world: &World, name: String, without: Without) -> Self {
        let mut operator = Self {
            without,
            cache: world.blank_snapshot(name.into()),
            seen: Default::default(),
            phase: Phase::Idle,
            control: Loop::default(),
            started: world.now,
            is_woken: true,
            next_look: None,
            is_unfinished: false,
            requests: 0,
            requests_before: 0,
        };
        operator.catch_up(world);
        operator
    }

    fn has(&self, defence: Defence) -> bool {
        self.without != Without::Defence(defence)
    }

    fn clock(&self, world: &World) -> Duration {
        Duration::from_secs((world.now - self.started).unsigned_abs())
    }

    fn spend(&mut self, requests: u32) {
        self.requests += requests;
        self.control.spend(requests);
    }

    pub fn is_polling(&self) -> bool {
        self.next_look.is_some()
    }

    pub fn refusals(&self) -> &BTreeMap<String, Refusal> {
        &self.cache.refusals
    }

    /// Seconds until a write that it has put off is due.
    pub fn next_write(&self, world: &World) -> Option<i64> {
        let put_off = self.control.next_write(self.clock(world)).map(whole_seconds);
        let resumed = self.next_look.filter(|_| self.is_unfinished).map(|at| at - world.now);
        put_off.into_iter().chain(resumed).min().map(|seconds| seconds.max(1))
    }

    /// Seconds until it looks again, if its last look cost a request.
    pub fn next_costly_look(&self, world: &World) -> Option<i64> {
        self.next_look.filter(|_| self.requests > self.requests_before).map(|at| (at - world.now).max(1))
    }

    pub fn lags(&self, world: &World, source: Source) -> bool {
        self.seen[source as usize] != Some(world.last_change(source))
    }

    fn learn(&mut self, world: &World, source: Source) {
        world.read(source, &mut self.cache);
        self.seen[source as usize] = Some(world.last_change(source));
    }

    /// A watch delivers all that it has.
    pub fn deliver(&mut self, world: &World, source: Source) {
        self.learn(world, source);
        self.control.hear_news(self.clock(world));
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
        self.is_woken |= self.next_look.is_some_and(|at| at <= world.now) || world.has_unnoticed_machine();
    }

    pub fn is_in_a_pass(&self) -> bool {
        !matches!(self.phase, Phase::Idle)
    }

    pub fn next_action(&self) -> Option<&Action> {
        if let Phase::Writing(pass) = &self.phase { pass.round.actions.first() } else { None }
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
                    let plan = self.plan(&stage.world, &mut snapshot);
                    self.begin_writing(&stage.world, *snapshot, began, plan);
                } else {
                    self.phase = Phase::Reading { snapshot, began, reads };
                }
            }
            Phase::Writing(pass) if pass.round.actions.is_empty() => self.end_pass(stage, *pass, network),
            Phase::Writing(mut pass) => {
                let actions = &mut pass.round.actions;
                let action = actions.remove(rng.map_or(0, |rng| rng.usize(..actions.len())));
                let outcome = self.act(stage, &action, &pass, network)?;
                pass.outcomes.push((action, outcome));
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
            Read::List(Source::Configs) => world.read_all_but_the_record(&mut into.objects),
            Read::List(source) => world.read(source, into),
            Read::Record => world.read_record(&mut into.objects),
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

    fn plan(&mut self, world: &World, snapshot: &mut Snapshot) -> Plan {
        self.control.inform(snapshot, self.clock(world));
        self.cache.refusals.clone_from(&snapshot.refusals);
        self.without.plan(snapshot)
    }

    fn plan_from_caches(&mut self, stage: &Stage, rng: Option<&mut Rng>) {
        let world = &stage.world;
        (self.is_woken, self.requests_before) = (false, self.requests);
        let mut snapshot = Snapshot { now: world.now, ..self.cache.clone() };
        if world.is_cut_off {
            world.read(Source::Topology, &mut snapshot);
        }
        self.read(world, Read::Nodes, &mut snapshot);
        self.read(world, Read::Coordinators, &mut snapshot);
        let plan = self.plan(world, &mut snapshot);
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
        if world.manifest.etcd.is_some() {
            reads.insert(0, Read::Record);
        }
        reads.reverse();
        snapshot.is_live = true;
        self.spend(REQUESTS_PER_READ);
        self.phase = Phase::Reading { snapshot: snapshot.into(), began: stage.step, reads };
    }

    fn begin_writing(&mut self, world: &World, snapshot: Snapshot, began: u64, plan: Plan) {
        let round = self.control.begin(&snapshot, &plan, false, self.clock(world));
        if !plan.measures.is_empty() {
            self.cache.readings = plan.measures.into_iter().map(|it| world.measure(it, &snapshot)).collect();
            self.is_woken = true;
        }
        if !round.has_work() {
            return self.sleep(world, Some(&round));
        }
        self.phase = Phase::Writing(Pass { snapshot, began, round, status: plan.status, outcomes: Vec::new() }.into());
    }

    fn sleep(&mut self, world: &World, round: Option<&Round>) {
        let pause = self.control.end(round, Duration::ZERO, self.clock(world));
        self.is_woken |= pause == Some(Duration::ZERO);
        self.is_unfinished = round.is_some_and(|round| round.has_written || round.moves_on);
        self.next_look = pause.map(|pause| world.now + whole_seconds(pause));
    }

    fn act(
        &mut self,
        stage: &mut Stage,
        action: &Action,
        pass: &Pass,
        network: Network,
    ) -> Result<Result<(), control::Failure>, Violation> {
        self.spend((action.traits().backend == Backend::Kubernetes).into());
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
        if outcome.is_ok() {
            self.remember(&stage.world, action);
        }
        Ok(outcome.map_err(|failure| match failure {
            Failure::Conflict => control::Failure::Stale(String::new()),
            Failure::Unavailable => control::Failure::Failed("no answer".into()),
            Failure::Refused(message) => control::Failure::Refused(message),
        }))
    }

    fn preconditions_hold(&self, world: &World, action: &Action, pass: &Pass) -> bool {
        let is_current = |target: &Target| {
            world.current(target).is_some_and(|current| current == *target || !self.has(Defence::Preconditions))
        };
        match action {
            Action::WritePlacement { version, .. } => {
                *version == world.etcd.version || !self.has(Defence::PlacementVersion)
            }
            Action::Tier(TierAction::Evict { target, .. } | TierAction::Resign(target)) => {
                world.current(target).is_some_and(|current| current.uid == target.uid)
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
            (Action::Tier(TierAction::Record { .. } | TierAction::Issue { .. }), _) => {
                return self.deliver(world, Source::Configs);
            }
            (Action::Tier(TierAction::CopyKeys { .. }), _) => return self.catch_up(world),
            (_, Some(target)) => (target.kind, target.name.clone()),
            (Action::Create(object), _) => object.identify(CLUSTER),
            (Action::SaveTopology { .. }, _) => return self.deliver(world, Source::Configs),
            (Action::AddFinalizer | Action::Finalize(_), _) => (Kind::Cluster, String::new()),
            _ => return self.deliver(world, Source::Topology),
        };
        let mut fresh = world.blank_snapshot(self.cache.operator.clone());
        world.read(Source::of(kind), &mut fresh);
        let (cached, fresh) = (&mut self.cache.objects, fresh.objects);
        match kind {
            _ if Post::named(&name).is_some() => self.deliver(world, Source::of(kind)),
            Kind::Cluster
            | Kind::Budget
            | Kind::Deployment
            | Kind::NetworkPolicy
            | Kind::Secret
            | Kind::Job
            | Kind::Backup => self.deliver(world, Source::of(kind)),
            Kind::Set => put(&mut cached.sets, fresh.sets, &name, |it| &it.meta),
            Kind::Pod => put(&mut cached.pods, fresh.pods, &name, |it| &it.meta),
            Kind::Claim => put(&mut cached.claims, fresh.claims, &name, |it| &it.meta),
            Kind::Service => put(&mut cached.services, fresh.services, &name, |it| &it.meta),
            Kind::Config => put(&mut cached.configs, fresh.configs, &name, |it| &it.meta),
        }
    }

    fn end_pass(&mut self, stage: &mut Stage, pass: Pass, network: Network) {
        let Pass { snapshot, mut round, status, mut outcomes, .. } = pass;
        self.control.record(&mut round, &mut outcomes, self.clock(&stage.world));
        let has_failed = round.writes_status() && !self.write_status(stage, &snapshot, status, network);
        self.sleep(&stage.world, Some(&round).filter(|round| round.has_written || !has_failed));
    }

    /// Returns whether it is known to have succeeded.
    fn write_status(&mut self, stage: &mut Stage, from: &Snapshot, status: Status, network: Network) -> bool {
        self.spend(1);
        let is_current = from.cluster.metadata.resource_version == stage.world.cluster.metadata.resource_version;
        let lands = (is_current || !self.has(Defence::StatusVersion)) && network != Network::LosesRequest;
        if lands {
            stage.write_status(status, &from.operator);
        }
        let is_known = lands && network == Network::Delivers;
        if is_known {
            self.control.status_is_stored();
        }
        if is_known && self.has(Defence::OwnWrites) {
            self.learn(&stage.world, Source::Cluster);
        }
        is_known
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
        | Action::UpdateCoordinators(target, _)
        | Action::SaveTopology { target: Some(target), .. }
        | Action::Tier(
            TierAction::WriteSpec(target, _) | TierAction::SetInStep(target, _) | TierAction::CopyKeys { target, .. },
        )
        | Action::WriteTemplate { target, .. } => Some(target),
        Action::Tier(TierAction::Record { target, .. } | TierAction::Issue { target, .. }) => target.as_ref(),
        _ => None,
    }
}
