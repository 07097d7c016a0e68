//! The hostile scheduler. It interleaves everything, and holds back one party after another for a while.

use fastrand::Rng;
use m3db_operator::plan::{Action, TierAction};

use super::draw::{self, one_in, pick};
use super::draw_tiers;
use crate::checker::Verdict;
use crate::incident::Incident;
use crate::operator::Network;
use crate::simulation::{Pace, Simulation};
use crate::world::{Event, Source};

#[derive(Clone, Copy)]
enum Move {
    World(Event),
    Operator(usize),
    Watch(usize),
}

/// What stands still for now.
#[derive(Clone, Copy, PartialEq)]
enum Held {
    Nothing,
    Operator(usize),
    Watch(Source),
    /// The kubelets and nodes of one group.
    Group(usize),
    Bootstraps,
    /// Readiness, the budget's status and the coordinators' connections.
    Reports,
}

struct Storm<'a> {
    simulation: &'a mut Simulation,
    rng: &'a mut Rng,
    held: Held,
    held_for: u32,
    /// One in so many of an operator's steps kills it, or loses a request or a reply.
    mishaps: u32,
    has_slow_bootstraps: bool,
    has_duels: bool,
    has_tiers: bool,
    /// An operator has just been stopped between a read and a write: a good moment for the next incident.
    is_ambush: bool,
    events: Vec<Event>,
    /// The step of the world for which `events` holds.
    events_as_of: u64,
    moves: Vec<Move>,
}

pub fn run(simulation: &mut Simulation, rng: &mut Rng, has_tiers: bool) -> Verdict {
    if one_in(rng, 5) {
        simulation.start_operator();
    }
    let mishaps = pick(rng, &[u32::MAX, 100, 20]);
    let (rounds, has_drains) = (rng.u32(2..=5), one_in(rng, 3));
    let (events, moves, is_ambush) = Default::default();
    let (has_slow_bootstraps, has_duels) = (one_in(rng, 3), rng.bool());
    let mut storm = Storm {
        simulation,
        rng,
        held: Held::Nothing,
        held_for: 0,
        mishaps,
        has_slow_bootstraps,
        has_duels,
        has_tiers,
        is_ambush,
        events,
        events_as_of: 0,
        moves,
    };
    if storm.simulation.stage.world.written == 0 {
        storm.interlude(false)?;
    }
    for _ in 0..rounds {
        let draw = if has_tiers { draw_tiers::incidents } else { draw::incidents };
        for incident in draw(storm.rng, &storm.simulation.stage.world) {
            storm.simulation.inflict(incident)?;
        }
        storm.interlude(has_drains)?;
    }
    (0..simulation.operators.len()).try_for_each(|index| simulation.finish_pass(index))
}

fn is_disruptive(action: &Action) -> bool {
    matches!(
        action,
        Action::Delete { .. }
            | Action::Tier(TierAction::Evict { .. } | TierAction::Call { .. })
            | Action::AddInstances(_)
            | Action::RemoveInstances(_)
            | Action::WritePlacement { .. }
    )
}

impl Storm<'_> {
    fn interlude(&mut self, has_drains: bool) -> Verdict {
        let longest = if matches!(self.held, Held::Operator(_)) { 300 } else { pick(self.rng, &[4, 40, 200, 400]) };
        let mut idle_waits = 0;
        for _ in 0..self.rng.u32(..longest) {
            if has_drains && one_in(self.rng, 40) {
                self.simulation.drain(draw::seat(self.rng, &self.simulation.stage.world));
            }
            if self.has_tiers && has_drains && one_in(self.rng, 15) {
                self.simulation
                    .inflict(Incident::EvictFromTier(draw_tiers::post(self.rng, &self.simulation.stage.world)))?;
            }
            if self.step()? {
                if std::mem::take(&mut self.is_ambush) && self.ambush()? {
                    break;
                }
                continue;
            }
            // Nothing can move, until what was held goes on or time passes.
            if self.held != Held::Nothing && self.rng.bool() {
                self.held = Held::Nothing;
                continue;
            }
            idle_waits += 1;
            self.simulation.wait(pick(self.rng, &[1, 1, 3, 9, if self.has_tiers { 200 } else { 26 }]));
            if self.held == Held::Nothing && idle_waits > 3 {
                break;
            }
        }
        Ok(())
    }

    /// Uses the moment for an eviction, a long pause or a second operator. Returns whether an incident follows.
    fn ambush(&mut self) -> Result<bool, crate::Violation> {
        match self.rng.u32(..8) {
            4 if self.has_duels => return self.duel().map(|()| false),
            0 | 1 => self.simulation.inflict(Incident::Evict(draw::seat(self.rng, &self.simulation.stage.world)))?,
            2 | 3 if self.simulation.operators.len() == 1 => self.simulation.start_operator(),
            _ => {}
        }
        if one_in(self.rng, 6) {
            self.simulation.wait(pick(self.rng, &[10, 26]));
        }
        Ok(one_in(self.rng, 3))
    }

    /// While one operator stands still, another is given work, mostly in another group. Then both write.
    fn duel(&mut self) -> Verdict {
        let Held::Operator(held) = std::mem::replace(&mut self.held, Held::Nothing) else { return Ok(()) };
        self.has_duels = false;
        if self.simulation.operators.len() == 1 {
            self.simulation.start_operator();
        }
        let (simulation, other) = (&mut *self.simulation, 1 - held);
        simulation.inflict(draw::work(self.rng, &simulation.stage.world))?;
        simulation.run_until(other, Pace::SlowNodes, is_disruptive)?;
        if self.rng.bool() {
            simulation.run_until(held, Pace::SlowNodes, is_disruptive)?;
        }
        for index in pick(self.rng, &[[held, other], [other, held]]) {
            simulation.finish_pass(index)?;
            if self.rng.bool() {
                simulation.run_world(Pace::SlowNodes)?;
                simulation.inflict(Incident::Evict(draw::seat(self.rng, &simulation.stage.world)))?;
            }
        }
        Ok(())
    }

    /// Returns whether anything could move.
    fn step(&mut self) -> Result<bool, crate::Violation> {
        self.change_hold();
        if let Some(seat) = self.simulation.admitted_drain().filter(|_| one_in(self.rng, 3)) {
            return self.simulation.inflict(Incident::Evict(seat)).map(|()| true);
        }
        self.list_moves();
        if self.moves.is_empty() {
            return Ok(false);
        }
        if one_in(self.rng, 32) {
            self.simulation.wait(1);
        }
        let Simulation { stage, operators, .. } = &mut *self.simulation;
        match pick(self.rng, &self.moves) {
            Move::World(event) if event.is_slow() && self.has_slow_bootstraps && !one_in(self.rng, 20) => {}
            Move::World(event) => stage.happen(event)?,
            Move::Watch(index) => {
                for source in Source::ALL.into_iter().filter(|source| self.held != Held::Watch(*source)) {
                    if operators[index].lags(&stage.world, source) && !one_in(self.rng, 4) {
                        operators[index].deliver(&stage.world, source);
                    }
                }
            }
            Move::Operator(index) => self.operator_step(index)?,
        }
        Ok(true)
    }

    fn operator_step(&mut self, index: usize) -> Verdict {
        let mut network = Network::Delivers;
        if one_in(self.rng, self.mishaps) {
            if one_in(self.rng, 3) {
                self.simulation.kill_operator(index);
                self.simulation.start_operator();
                return Ok(());
            }
            network = pick(self.rng, &[Network::LosesRequest, Network::LosesReply]);
        }
        let Simulation { stage, operators, .. } = &mut *self.simulation;
        operators[index].step(stage, Some(self.rng), network)?;
        // The worst moment to stand still is between a read and the write that rests on it.
        let odds = match operators[index].next_action() {
            Some(action) if is_disruptive(action) => 3,
            Some(Action::UpdateBudget { loosens: true, .. }) => 6,
            Some(_) => 40,
            None => 20,
        };
        if operators[index].is_in_a_pass() && !matches!(self.held, Held::Operator(_)) && one_in(self.rng, odds) {
            (self.held, self.held_for, self.is_ambush) = (Held::Operator(index), self.rng.u32(..200), true);
        }
        Ok(())
    }

    fn change_hold(&mut self) {
        if self.held != Held::Nothing && self.held_for > 0 {
            self.held_for -= 1;
            return;
        }
        self.held_for = self.rng.u32(..100);
        self.held = match self.rng.u32(..60) {
            0 => Held::Operator(self.rng.u32(..self.simulation.operators.len() as u32) as usize),
            1 | 2 => Held::Watch(pick(self.rng, &Source::ALL)),
            3 => Held::Group(self.rng.u32(..self.simulation.stage.world.sets.len() as u32) as usize),
            4 => Held::Bootstraps,
            5 | 6 => Held::Reports,
            _ => Held::Nothing,
        };
    }

    fn list_moves(&mut self) {
        let Simulation { stage, operators, .. } = &*self.simulation;
        if std::mem::replace(&mut self.events_as_of, stage.step) != stage.step {
            stage.world.due(&mut self.events);
        }
        let held = self.held;
        let is_held = |event: Event| match (held, event) {
            (Held::Group(group), Event::Kubelet(seat, _) | Event::Node(seat, _)) => seat.group == group,
            (Held::Bootstraps, _) => event.is_slow(),
            (Held::Reports, _) => stage.world.is_late_report(event),
            _ => false,
        };
        self.moves.clear();
        self.moves.extend(self.events.iter().copied().filter(|event| !is_held(*event)).map(Move::World));
        for (index, operator) in operators.iter().enumerate().filter(|(index, _)| held != Held::Operator(*index)) {
            if operator.has_work(&stage.world) {
                self.moves.push(Move::Operator(index));
            }
            if Source::ALL.into_iter().any(|source| held != Held::Watch(source) && operator.lags(&stage.world, source))
            {
                self.moves.push(Move::Watch(index));
            }
        }
    }
}
