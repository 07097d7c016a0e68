//! Judges every step from the ground truth. It calls nothing in the planner.
//!
//! A write is held to what was true from before its reading began until it landed, and to whatever evictions and
//! operators did in between. Only a fault or an edit in that window excuses it.

mod answers;
mod consent;
mod course;
mod data;
mod disturbance;
mod permission;
pub mod rest;
mod tiers;

use std::fmt;

use m3db_operator::api::names;
use m3db_operator::plan::{Action, Kind, Snapshot};

use crate::incident::{Fault, Incident};
use crate::manifest::{GROUPS, Manifest};
use crate::world::{World, group_of_set};
use disturbance::Disturbance;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// Guarantee 1.
    OneGroupAtATime,
    /// Guarantee 2.
    NoDataGoes,
    /// Nothing is done that the user has not asked for, or has forbidden.
    OnlyWhatIsApproved,
    /// Within a group, a move or a rollout does not get in the way of another.
    Orderly,
    /// The cluster reaches its spec or says why not, the advice works, and planning again changes nothing.
    ComesToRest,
    /// Guarantee 6.
    RightAnswers,
    /// etcd keeps its quorum and each pair its windows, and one tier is disturbed at a time.
    TiersStayUp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub rule: Rule,
    pub message: String,
}

pub type Verdict = Result<(), Violation>;

impl Rule {
    pub fn broken(self, message: impl Into<String>) -> Verdict {
        Err(Violation { rule: self, message: message.into() })
    }

    fn require(self, holds: bool, message: impl FnOnce() -> String) -> Verdict {
        if holds { Ok(()) } else { self.broken(message()) }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.rule, self.message)
    }
}

/// Times here are steps of the simulation.
#[derive(Clone, Default)]
pub struct Checker {
    /// By seat.
    disturbances: Vec<Disturbance>,
    bootstrapped_since: Option<u64>,
    /// Groups whose set went in the moment before its need of a restart was noted on its pods.
    forgot_restart: [bool; GROUPS.len()],
    /// For each group, when an operator last took its turn there.
    last_turn: [u64; GROUPS.len()],
    last_fault: u64,
    consents: consent::Consents,
    last_unwritten: u64,
    last_without_legacy_operator: u64,
    /// Each earlier manifest, and when it was replaced.
    manifests: Vec<(u64, Manifest)>,
    /// For each group, the most pods at once that the user has ever approved.
    approved: [u32; GROUPS.len()],
    steered: course::Steered,
    tiers: tiers::Tiers,
    /// A set has been deleted, or its template changed behind the rollout's back.
    was_edited_by_hand: bool,
    /// A set or its saved form has been deleted, and with it the record of an approved move.
    has_lost_records: bool,
}

/// One write, about to land.
struct Write<'a> {
    checker: &'a Checker,
    world: &'a World,
    action: &'a Action,
    from: &'a Snapshot,
    began: u64,
}

pub fn restarts_process(action: &Action) -> bool {
    matches!(action, Action::Mark { changes, .. } if changes.annotations.iter().any(|it| it.0 == names::RESTART_PROCESS))
}

fn is_unnoted(world: &World, group: usize) -> bool {
    let mut pods = world.seats().filter(|seat| seat.group == group).filter_map(|seat| world.pod(seat));
    pods.any(|pod| pod.view.meta.annotation(names::RESTART_FOR).is_none())
}

impl Checker {
    pub fn before_incident(&mut self, world: &World, incident: Incident, step: u64) {
        self.steered.before_incident(incident);
        match incident {
            Incident::Edit(_) => self.manifests.push((step, world.manifest)),
            Incident::MoveEtcd => self.steered.was_taken_up = true,
            Incident::AcceptDataLoss => self.consents.give(world, step),
            Incident::Approve { group, at_once } => {
                for (_, most) in self.approved.iter_mut().enumerate().filter(|(it, _)| group.is_none_or(|g| g == *it)) {
                    *most = at_once.max(*most);
                }
            }
            Incident::Fault(fault) => {
                match fault {
                    Fault::DeleteSet { group, orphan: true } => self.forgot_restart[group] |= is_unnoted(world, group),
                    Fault::DeleteBudget => self.excuse_evictions(world),
                    _ => {}
                }
                self.was_edited_by_hand |= matches!(fault, Fault::DeleteSet { .. } | Fault::EditTemplate(_));
                self.has_lost_records |= matches!(fault, Fault::DeleteSet { .. } | Fault::DeleteConfigs);
                self.fault_strikes(fault, step);
            }
            _ => {}
        }
    }

    pub fn at_rest(&mut self) {
        self.tiers.has_unseen_fault = false;
    }

    fn fault_strikes(&mut self, fault: Fault, step: u64) {
        self.last_fault = step;
        self.tiers.has_unseen_fault |= matches!(fault, Fault::Tier(_));
        if let Some(group) = fault.group() {
            self.excuse(group);
        }
    }

    /// The verdict counts only if the write then succeeds. Returns the group that it disturbs in turn, if any.
    pub fn judge(
        &self,
        world: &World,
        action: &Action,
        from: &Snapshot,
        began: u64,
    ) -> Result<Option<usize>, Violation> {
        let write = Write { checker: self, world, action, from, began };
        write.keeps_data()?;
        write.keeps_to_one_group()?;
        write.keeps_answers_right()?;
        write.keeps_tiers_up()?;
        write.is_approved()?;
        write.is_orderly()?;
        write.follows_the_course()?;
        Ok(write.disturbed_groups().first().copied())
    }

    pub fn after_write(&mut self, action: &Action, group: Option<usize>, step: u64) {
        if let Some(group) = group {
            self.last_turn[group] = step;
        }
        if let Action::WriteTemplate { target, .. } = action {
            group_of_set(&target.name).into_iter().for_each(|group| self.steered.last_template[group] = step);
        }
        if matches!(action, Action::Delete { target, .. } if target.kind == Kind::Set) {
            (self.was_edited_by_hand, self.has_lost_records) = (true, true);
        }
        if matches!(action, Action::InitPlacement(_)) {
            self.bootstrapped_since = None;
        }
    }

    pub fn after_step(&mut self, world: &World, step: u64, is_deliberate: bool) -> Verdict {
        self.consents.after_step(world, step);
        if world.written == 0 {
            self.last_unwritten = step;
        }
        if !world.is_legacy_operator_running {
            self.last_without_legacy_operator = step;
        }
        self.steered.after_step(world, step);
        self.track_disturbances(world, step, is_deliberate);
        if !world.tiers.places.is_empty() {
            self.track_tiers(world, step)?;
        }
        data::no_replica_is_hollow(world)
    }
}

impl Write<'_> {
    fn was_overtaken_by_fault(&self) -> bool {
        self.checker.last_fault >= self.began
    }

    /// Whether any manifest that the operator could have read passes the test.
    fn manifest_allowed(&self, test: impl Fn(&Manifest) -> bool) -> bool {
        test(&self.world.manifest) || self.checker.manifests.iter().any(|(until, it)| *until >= self.began && test(it))
    }
}
