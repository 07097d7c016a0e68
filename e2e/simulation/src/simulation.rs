//! The world, the operators and the checker, put together; and running them while nothing goes wrong.

use std::fmt::{Display, Write};
use std::hash::{DefaultHasher, Hash, Hasher};

use m3db_operator::api::{RolloutStatus, Status, condition};
use m3db_operator::plan::{Action, Snapshot};

use crate::checker::{Checker, Rule, Verdict, Violation, rest, restarts_process};
use crate::incident::Incident;
use crate::manifest::{Manifest, Release};
use crate::operator::{Network, Operator, Without};
use crate::world::{Admission, Event, Failure, Platform, Seat, Source, World};

/// When the operator is let look again, in seconds since the last change: past a poll, a turn, and every timeout.
const LOOKS: [i64; 5] = [1, 31, STILL_FROM, 2331, LAST_LOOK];
const LAST_LOOK: i64 = 4331;
/// From then on, it must make under one request a minute.
const STILL_FROM: i64 = 431;
const MOST_STEPS_TO_REST: u64 = 20_000;

/// The world under the checker's eye. Every change goes through here.
#[derive(Clone)]
pub(crate) struct Stage {
    pub world: World,
    pub step: u64,
    checker: Checker,
    story: Option<String>,
    /// Whether the story has every event and turn, and says when and by whom.
    is_detailed: bool,
    /// Of each status that was written during a detailed story.
    statuses: DefaultHasher,
    /// Counts the changes after which time should pass slowly again.
    progress: u64,
}

/// Who goes first when both the operator and a node could.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// The operator plans while nodes bootstrap, which gives it every chance to be rash.
    SlowNodes,
    /// Far fewer plans.
    QuickNodes,
}

#[derive(Clone)]
pub struct Simulation {
    pub(crate) stage: Stage,
    pub(crate) operators: Vec<Operator>,
    /// Pods, by seat and UID, that a drain keeps trying to evict.
    pub(crate) draining: Vec<(Seat, String)>,
    without: Without,
    started: u32,
}

impl Stage {
    pub fn tell(&mut self, line: impl Display) {
        let now = self.world.now % 100_000;
        match &mut self.story {
            Some(story) if self.is_detailed => _ = writeln!(story, "{now:>5}s {line}"),
            Some(story) => _ = writeln!(story, "{line}"),
            None => {}
        }
    }

    fn conclude(&mut self, is_deliberate: bool) -> Verdict {
        self.step += 1;
        self.world.hold_election();
        let verdict = self.checker.after_step(&self.world, self.step, is_deliberate);
        self.step += 1;
        verdict
    }

    pub fn happen(&mut self, event: Event) -> Verdict {
        if self.is_detailed {
            self.tell(format_args!("      ({event})"));
        }
        self.world.happen(event);
        self.progress += u64::from(event != Event::SyncBudget);
        self.conclude(false)
    }

    pub fn write(&mut self, action: &Action, from: &Snapshot, began: u64) -> Result<Result<(), Failure>, Violation> {
        if self.world.undoes(action) {
            return Ok(Ok(()));
        }
        let verdict = self.checker.judge(&self.world, action, from, began);
        let outcome = self.world.write(action, from);
        if outcome.is_ok() {
            match self.is_detailed || *from.operator != *"#1" {
                true => self.tell(format_args!("    {} {action}", from.operator)),
                false => self.tell(format_args!("    {action}")),
            }
            self.checker.after_write(action, verdict?, self.step);
            let is_disruptive = matches!(
                action,
                Action::Delete { .. } | Action::ScaleSet { .. } | Action::AddInstances(_) | Action::RemoveInstances(_)
            );
            // Each try of a write that is refused takes a turn, and closes the budget for it.
            self.progress += u64::from(!action.object().starts_with("pdb"));
            self.world.hold_election();
            self.checker.judge_outcome(&self.world, action, began)?;
            self.conclude(is_disruptive || restarts_process(action))?;
        }
        Ok(outcome)
    }

    pub fn write_status(&mut self, status: Status, operator: &str) {
        if self.is_detailed
            && self.world.cluster.status.as_ref().and_then(|it| it.turn.as_ref()) != status.turn.as_ref()
        {
            let turn = status.turn.as_ref().map_or("nobody", |turn| &turn.group);
            self.tell(format_args!("    {operator} give the turn to {turn}"));
        }
        let before = self.world.cluster.status.as_ref().and_then(|it| it.rollout.as_ref());
        if before.map(RolloutStatus::stage) != status.rollout.as_ref().map(RolloutStatus::stage) {
            self.progress += 1;
            if let Some(it) = status.rollout.as_ref().filter(|it| it.steps > 0 || it.phase.has_failed()) {
                self.tell(format_args!(
                    "    ({:?}: {} steps done, {} measurements passed)",
                    it.phase, it.step, it.passed
                ));
            }
        }
        if self.is_detailed {
            serde_json::to_string(&status).ok().hash(&mut self.statuses);
        }
        self.world.edit_cluster(|cluster| cluster.status = Some(status));
    }

    fn suffer(&mut self, incident: Incident) -> Verdict {
        if self.world.is_gone {
            return Ok(());
        }
        self.progress += 1;
        if let Incident::EvictFromTier(post) = incident {
            if self.world.evict_from_tier(post) {
                self.tell(incident);
                self.world.hold_election();
                self.checker.judge_tier_eviction(&self.world, post, self.step)?;
            }
            return self.conclude(false);
        }
        let Incident::Evict(seat) = incident else {
            self.tell(incident);
            self.checker.before_incident(&self.world, incident, self.step);
            self.world.suffer(incident);
            return self.conclude(false);
        };
        let Some(admission) = self.world.admission(seat) else { return Ok(()) };
        self.tell(incident);
        self.checker.judge_eviction(&self.world, seat, admission, false)?;
        // No budget stands between a drain and a single replica's only copy.
        let takes_only_copy = self.world.manifest.replicas == 1 && !self.world.manifest.has_volumes;
        let is_fault = admission == Admission::Unguarded || takes_only_copy;
        if is_fault && self.world.etcd.members.iter().any(|member| member.seat == seat) {
            self.checker.before_incident(&self.world, Incident::Fault(crate::Fault::DeletePod(seat)), self.step);
        }
        self.checker.note_eviction(self.step);
        self.world.evict(seat, admission);
        self.conclude(!is_fault)
    }
}

impl Simulation {
    /// The manifest has just been applied.
    pub fn new(manifest: Manifest, platform: Platform) -> Self {
        let stage = Stage {
            world: World::new(manifest, platform),
            step: 1,
            checker: Checker::default(),
            story: None,
            is_detailed: false,
            statuses: DefaultHasher::new(),
            progress: 0,
        };
        let mut simulation =
            Self { stage, operators: Vec::new(), draining: Vec::new(), without: Without::Nothing, started: 0 };
        simulation.start_operator();
        simulation
    }

    /// From here on it is a cluster that release 0.15 made, and the operator has just been upgraded.
    pub fn inherit_from_0_15(&mut self) {
        self.stage.world.make_as_of_0_15();
        self.operators.iter_mut().for_each(|operator| operator.catch_up(&self.stage.world));
        self.stage.tell("the operator is upgraded from 0.15");
    }

    pub fn begin_story(&mut self, is_detailed: bool) {
        (self.stage.story, self.stage.is_detailed) = (Some(String::new()), is_detailed);
    }

    pub fn story(&self) -> &str {
        self.stage.story.as_deref().unwrap_or_default()
    }

    /// Of the story and, if that is detailed, of every status along the way.
    pub fn digest(&self) -> u64 {
        let mut hasher = self.stage.statuses.clone();
        self.story().hash(&mut hasher);
        hasher.finish()
    }

    pub fn status(&self) -> Option<&Status> {
        self.stage.world.cluster.status.as_ref().filter(|_| !self.stage.world.is_gone)
    }

    /// All that can be read just now.
    pub fn snapshot(&self) -> Snapshot {
        self.stage.world.whole_snapshot("kubectl-m3db".into())
    }

    pub fn now(&self) -> i64 {
        self.stage.world.now
    }

    /// Of the pods, in the order of their names.
    pub fn releases(&self) -> Vec<Release> {
        self.stage.world.seats().filter_map(|seat| Some(self.stage.world.pod(seat)?.release)).collect()
    }

    pub fn coordinators_started(&self) -> u32 {
        self.stage.world.coordinators.started
    }

    pub fn has_keys_in_etcd(&self) -> bool {
        self.stage.world.etcd.placement.is_some() || !self.stage.world.etcd.registry.namespaces.is_empty()
    }

    pub fn takes_writes(&self) -> bool {
        self.stage.world.written != 0
    }

    pub fn is_polling(&self, operator: usize) -> bool {
        self.operators[operator].is_polling()
    }

    pub fn switch_off(&mut self, without: Without) {
        self.operators.iter_mut().for_each(|operator| operator.without = without);
        self.without = without;
    }

    pub fn start_operator(&mut self) {
        self.started += 1;
        if self.started > 1 {
            self.stage.tell(format_args!("operator #{} starts", self.started));
        }
        self.operators.push(Operator::start(&self.stage.world, format!("#{}", self.started), self.without));
    }

    pub fn kill_operator(&mut self, index: usize) {
        let operator = self.operators.remove(index);
        self.stage.tell(format_args!("operator {} dies", operator.name()));
    }

    pub fn inflict(&mut self, incident: Incident) -> Verdict {
        // Restoring etcd takes longer than any plan lasts or any cache lags.
        if matches!(incident, Incident::Fault(crate::Fault::RewindEtcd(_))) && self.stage.world.can_rewind() {
            self.wait(30);
            self.operators.iter_mut().for_each(|operator| operator.catch_up(&self.stage.world));
        }
        self.stage.suffer(incident)
    }

    /// From now on, this pod's eviction is asked for until it is admitted.
    pub fn drain(&mut self, seat: Seat) {
        self.draining.extend(self.stage.world.pod(seat).map(|pod| (seat, pod.view.meta.uid.clone())));
    }

    /// The first drain that the eviction API would admit.
    pub(crate) fn admitted_drain(&mut self) -> Option<Seat> {
        let world = &self.stage.world;
        self.draining.retain(|(seat, uid)| {
            world.pod(*seat).is_some_and(|pod| pod.view.meta.uid == *uid && !pod.view.meta.is_deleting)
        });
        self.draining.iter().map(|(seat, _)| *seat).find(|seat| !world.is_gone && world.admission(*seat).is_some())
    }

    pub fn wait(&mut self, seconds: i64) {
        self.stage.world.now += seconds;
        self.operators.iter_mut().for_each(|operator| operator.time_passes(&self.stage.world));
    }

    /// Lets Kubernetes and the nodes do all that they can while the operators stand still. Slow nodes do not
    /// get to the end of a bootstrap.
    pub fn run_world(&mut self, pace: Pace) -> Verdict {
        let mut events = Vec::new();
        while let Some(event) = self.next_event(&mut events, pace) {
            self.stage.happen(event)?;
        }
        Ok(())
    }

    /// Lets one operator do all that it can while the world stands still.
    pub fn run_operator(&mut self, index: usize) -> Verdict {
        loop {
            self.operators[index].catch_up(&self.stage.world);
            if !self.operators[index].has_work(&self.stage.world) {
                return Ok(());
            }
            self.operators[index].step(&mut self.stage, None, Network::Delivers)?;
        }
    }

    /// Likewise, while its watches deliver nothing.
    pub fn run_operator_unwatched(&mut self, index: usize) -> Verdict {
        while self.operators[index].has_work(&self.stage.world) {
            self.operators[index].step(&mut self.stage, None, Network::Delivers)?;
        }
        Ok(())
    }

    /// The operator begins a live read, and stands still between the pods and the claims.
    pub fn read_pods(&mut self, index: usize) {
        self.operators[index].read_up_to(&self.stage, Source::Pods);
    }

    fn next_event(&self, events: &mut Vec<Event>, pace: Pace) -> Option<Event> {
        self.stage.world.due(events);
        events.iter().copied().find(|event| pace == Pace::QuickNodes || !event.is_slow())
    }

    /// Runs one operator, with the world, until `stop` holds for the next action that it is about to take.
    /// The other operators stand still. Returns whether it came to that, and not to rest.
    pub fn run_until(&mut self, index: usize, pace: Pace, stop: impl Fn(&Action) -> bool) -> Result<bool, Violation> {
        let (mut events, mut progress, mut changed_at) = (Vec::new(), self.stage.progress, self.now());
        let mut requests_before = None;
        for _ in 0..MOST_STEPS_TO_REST {
            if progress != self.stage.progress {
                (progress, changed_at, requests_before) = (self.stage.progress, self.now(), None);
            }
            if self.operators[index].next_action().is_some_and(&stop) {
                return Ok(true);
            }
            if !self.operators[index].is_in_a_pass() {
                if let Some(event) = self.next_event(&mut events, pace) {
                    self.stage.happen(event)?;
                    continue;
                }
                if let Some(seat) = self.admitted_drain() {
                    self.inflict(Incident::Evict(seat))?;
                    continue;
                }
                self.operators[index].catch_up(&self.stage.world);
            }
            if self.operators[index].has_work(&self.stage.world) {
                self.operators[index].step(&mut self.stage, None, Network::Delivers)?;
            } else if let Some(event) = events.first() {
                self.stage.happen(*event)?;
            } else {
                let (still_for, requests) = (self.now() - changed_at, self.operators[index].requests);
                let since_still =
                    (still_for >= STILL_FROM).then(|| requests - *requests_before.get_or_insert(requests));
                let Some(seconds) = self.next_wait(index, still_for) else {
                    return rest::is_quiet(since_still.unwrap_or(0), still_for - STILL_FROM).map(|()| false);
                };
                self.wait(seconds);
            }
        }
        Rule::ComesToRest.broken("the operator never stops writing").map(|()| false)
    }

    /// A look that costs no request changes nothing either, so most of those are skipped.
    fn next_wait(&self, index: usize, still_for: i64) -> Option<i64> {
        let (operator, world) = (&self.operators[index], &self.stage.world);
        let write = operator.next_write(world);
        let Some(look) = LOOKS.into_iter().find(|look| *look > still_for) else {
            return write.filter(|seconds| *seconds == 1 && still_for < 2 * LAST_LOOK);
        };
        let costly = operator.next_costly_look(world).filter(|_| still_for >= STILL_FROM);
        [Some(look - still_for), write, costly].into_iter().flatten().min()
    }

    /// The operator takes the actions that are left of its current plan.
    pub fn finish_pass(&mut self, index: usize) -> Verdict {
        while self.operators[index].is_in_a_pass() {
            self.operators[index].step(&mut self.stage, None, Network::Delivers)?;
        }
        Ok(())
    }

    /// The operator plans and acts once, before Kubernetes has reacted to anything.
    pub fn hurry(&mut self, index: usize) -> Verdict {
        self.operators[index].catch_up(&self.stage.world);
        self.operators[index].step(&mut self.stage, None, Network::Delivers)?;
        self.finish_pass(index)
    }

    /// Runs the first operator until nothing happens any more, and checks the state that this leaves.
    pub fn settle(&mut self, pace: Pace) -> Verdict {
        self.run_until(0, pace, |_| false)?;
        if self.stage.story.is_some() {
            self.stage.tell(format!("=> {}", self.outcome()));
        }
        self.stage.checker.at_rest();
        rest::check(&self.stage.checker, &self.stage.world, &self.operators[0])
    }

    fn outcome(&self) -> String {
        let Some(status) = self.status() else { return "gone".into() };
        match status.condition(condition::READY).filter(|ready| ready.status != "True") {
            None => "Ready".into(),
            Some(ready) => {
                let kind = if status.is_true(condition::STALLED) { "Stalled" } else { "not Ready" };
                format!("{kind} ({}), {}: {}", ready.reason, status.state, ready.message)
            }
        }
    }
}
