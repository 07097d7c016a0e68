//! The hostile scheduler. It interleaves everything, and holds back one party after another for a while.

use fastrand::Rng;

use super::draw::{self, one_in, pick};
use crate::checker::Verdict;
use crate::incident::Incident;
use crate::operator::Network;
use crate::simulation::Simulation;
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
    events: Vec<Event>,
    /// The step of the world for which `events` holds.
    events_as_of: u64,
    moves: Vec<Move>,
}

pub fn run(simulation: &mut Simulation, rng: &mut Rng) -> Verdict {
    if one_in(rng, 3) {
        simulation.start_operator();
    }
    let mishaps = pick(rng, &[u32::MAX, 100, 20]);
    let (rounds, has_drains) = (rng.u32(1..=5), one_in(rng, 3));
    let (events, moves) = Default::default();
    let mut storm =
        Storm { simulation, rng, held: Held::Nothing, held_for: 0, mishaps, events, events_as_of: 0, moves };
    if storm.simulation.stage.world.written == 0 {
        storm.interlude(false)?;
    }
    for _ in 0..rounds {
        for incident in draw::incidents(storm.rng, &storm.simulation.stage.world) {
            storm.simulation.inflict(incident)?;
        }
        storm.interlude(has_drains)?;
    }
    Ok(())
}

impl Storm<'_> {
    fn interlude(&mut self, has_drains: bool) -> Verdict {
        let longest = pick(self.rng, &[4, 40, 150, 300]);
        let mut idle_waits = 0;
        for _ in 0..self.rng.u32(..longest) {
            if has_drains && one_in(self.rng, 40) {
                self.simulation.drain(draw::seat(self.rng, &self.simulation.stage.world));
            }
            if self.step()? {
                continue;
            }
            // Nothing can move: first time passes, then what was held goes on, and then there is no more to see.
            idle_waits += 1;
            self.simulation.wait(pick(self.rng, &[1, 1, 3, 9, 26]));
            if self.rng.bool() && std::mem::replace(&mut self.held, Held::Nothing) == Held::Nothing && idle_waits > 3 {
                break;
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
        if one_in(self.rng, 24) {
            self.simulation.wait(1);
        }
        let Simulation { stage, operators, .. } = &mut *self.simulation;
        match pick(self.rng, &self.moves) {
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
        if operators[index].is_in_a_pass()
            && one_in(self.rng, if operators[index].next_action().is_some() { 6 } else { 30 })
        {
            (self.held, self.held_for) = (Held::Operator(index), self.rng.u32(..100));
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
