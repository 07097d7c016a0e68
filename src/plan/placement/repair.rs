//! Members whose data is gone. Each is replaced in the placement before its pod learns its new ID, so that it
//! never looks ready while it is empty.

use std::collections::BTreeSet;

use super::{lost_shards, refills};
use crate::api::{Gate, names};
use crate::m3::placement::{Instance, Placement, Shard, ShardState};
use crate::m3::replace::{self, Refill};
use crate::plan::gates;
use crate::plan::identity::{adoption, host_ids};
use crate::plan::input::Topology;
use crate::plan::input::view::{ClaimView, VolumeState};
use crate::plan::output::{
    Action, Blocked, Disruption, Exemption, Kind, NeedsConsent, PlanBuilder, Purpose, Verdict, delete,
};
use crate::plan::state::{Ask, ClusterState, Group, Slot, machines};
use crate::render::metadata::MarkChanges;

struct Damage<'a> {
    state: &'a ClusterState<'a>,
    topology: &'a Topology,
    placement: &'a Placement,
    /// For each shard, the whole copies that are neither lost nor about to be discarded.
    survivors: Vec<u32>,
    /// No write can have been accepted yet, so there is nothing to lose.
    is_unwritten: bool,
}

pub fn plan(state: &ClusterState, out: &mut PlanBuilder) -> NeedsConsent {
    let mut consent = NeedsConsent::default();
    let Some((topology, placement)) = state.topology.zip(state.placement) else { return consent };
    let is_lowered = topology.bootstrap_level.restored().is_some();
    if !is_lowered && !state.slots().any(|slot| slot.needs_repair() || !slot.departing.is_empty()) {
        return consent;
    }
    let damage = Damage {
        state,
        topology,
        placement,
        survivors: state.copies(|slot| !slot.needs_repair(), |shard| shard != ShardState::Initializing),
        is_unwritten: placement.in_first_bootstrap() && !topology.registry.namespaces.values().any(|it| it.is_ready()),
    };
    consent.is_needed |= state.slots().any(Slot::needs_repair);
    state.slots().for_each(|slot| note_loss(slot, out));
    let queued = state.slots().filter(|slot| slot.is_discarded() && !slot.is_lost);
    out.notice_all(queued.map(|slot| format!("{} is to be replaced: its volume goes once that is safe.", slot.name)));
    if !damage.moves_can_finish(is_lowered, &mut consent, out) {
        return consent;
    }
    for group in state.groups.iter().filter(|group| group.slots.iter().any(Slot::needs_repair)) {
        match refills::last(state, group, out).and_then(|()| damage.gates(group)) {
            Ok(()) => {
                let actions = damage.next_steps(group, out);
                out.propose(Disruption::Repair, group.name, Ok(()), actions);
            }
            Err(blocked) => out.block(blocked),
        }
    }
    consent
}

/// Pods are read before the placement, so a member can look lost because another process has just replaced it, pod and
/// all. This write succeeds only if the pod is still there, and a repair goes on only from a later read that shows it.
fn note_loss(slot: &Slot, out: &mut PlanBuilder) {
    let Some((pod, member)) = slot.live_pod().zip(slot.member).filter(|_| slot.is_lost && !slot.is_discarded()) else {
        return;
    };
    if !pod.is_noted_to_lack(&member.id) {
        let changes = MarkChanges::default().annotate(names::LOST_HOST_ID, Some(&member.id));
        out.mark(Kind::Pod.target(&pod.meta), changes, Purpose::Progress, "note that it lacks its member's data");
    }
}

impl Damage<'_> {
    fn survivors(&self, shard: &Shard) -> u32 {
        self.survivors.get(shard.id as usize).copied().unwrap_or(0)
    }

    /// The shards of these instances that cannot be refilled from a majority.
    fn endangered<'a>(&self, instances: impl Iterator<Item = &'a Instance>) -> Vec<&'a Shard> {
        let wanted = instances.flat_map(|instance| &instance.shards).filter(|shard| shard.state != ShardState::Leaving);
        let at_risk = |shard: &&Shard| {
            !self.is_unwritten && !shard.is_first_copy() && self.survivors(shard) < self.placement.majority()
        };
        wanted.filter(at_risk).collect()
    }

    fn without_any_copy(&self, shards: &[&Shard]) -> BTreeSet<u32> {
        shards.iter().filter(|shard| self.survivors(shard) == 0).map(|shard| shard.id).collect()
    }

    fn majority_survives(&self, endangered: &[&Shard]) -> Verdict {
        self.state.gate((!endangered.is_empty() && !self.state.accepts_data_loss()).then(|| {
            let count = endangered.iter().map(|shard| shard.id).collect::<BTreeSet<_>>().len();
            let gone = self.state.slots().filter(|slot| slot.needs_repair() || !slot.departing.is_empty());
            let message = format!(
                "without the data of {}, {count} shards lack a majority of their copies, and {} of those have none",
                gone.map(|slot| slot.name.as_str()).collect::<Vec<_>>().join(", "),
                self.without_any_copy(endangered).len(),
            );
            let advice = "Bring the volumes back if you can. To refill from what is left, and start empty what is not";
            self.state.asking(Ask::AcceptDataLoss, Blocked::new(Gate::MajoritySurvives, "placement", message, advice))
        }))
    }

    /// A receiver needs a majority of peers. With consent, one peer will do, or none. Returns whether to go on.
    fn moves_can_finish(&self, is_lowered: bool, consent: &mut NeedsConsent, out: &mut PlanBuilder) -> bool {
        let members = |is_lost: bool| {
            self.state.slots().filter(move |slot| slot.needs_repair() == is_lost).flat_map(|slot| slot.member)
        };
        let mut arriving = self.endangered(members(false));
        arriving.retain(|shard| shard.state == ShardState::Initializing);
        let to_replace = self.endangered(members(true));
        let level = &self.topology.bootstrap_level;
        let needs_lowering = arriving.iter().chain(&to_replace).any(|shard| self.survivors(shard) > 0);
        if let Some(earlier) = level.restored().filter(|_| !needs_lowering) {
            out.act(Action::SetBootstrapLevel { from: level.clone(), to: earlier });
        }
        arriving.retain(|shard| !is_lowered || self.survivors(shard) == 0);
        consent.is_needed |= !arriving.is_empty();
        if let Err(blocked) = self.majority_survives(&arriving) {
            out.block(blocked);
        }
        if !self.state.accepts_data_loss() {
            return true;
        }
        if needs_lowering && !is_lowered {
            out.act(Action::SetBootstrapLevel { from: level.clone(), to: level.lowered() });
            // Without etcd it cannot be set, and the refusal says how to do it by hand.
            return self.topology.detour.is_some();
        }
        let mut hopeless = self.without_any_copy(&arriving);
        // A disk that has AVAILABLE shards must hold its mark, so a receiver has to have run first.
        let unstarted = self.state.slots().filter(|slot| !slot.needs_repair() && slot.health.is_none());
        for shard in unstarted.flat_map(|slot| slot.member).flat_map(|member| &member.shards) {
            hopeless.remove(&shard.id);
        }
        if !hopeless.is_empty() && lost_shards::mark_receivers(self.state, &hopeless, out) {
            let mut placement = self.placement.clone();
            replace::start_empty(&mut placement, &hopeless);
            let what = format!("start {} shards empty, since no copy of them is left", hopeless.len());
            let write = Action::WritePlacement { version: self.topology.version, placement, what };
            out.act_out_of_turn(write, Exemption::Consent);
        }
        hopeless.is_empty()
    }

    fn gates(&self, group: &Group) -> Verdict {
        let state = self.state;
        let members = || group.slots.iter().filter(|slot| slot.needs_repair()).flat_map(|slot| slot.member);
        if self.is_unwritten || members().all(|member| member.shards.iter().all(Shard::is_first_copy)) {
            return Ok(());
        }
        let mut endangered = self.endangered(members());
        // The receivers still need what a donor is handing over.
        let discarded = group.slots.iter().filter(|slot| slot.is_discarded() && !slot.is_lost);
        let leaving = discarded.flat_map(|slot| slot.member).flat_map(|member| &member.shards);
        endangered.extend(
            leaving.filter(|it| it.state == ShardState::Leaving && self.survivors(it) < self.placement.majority()),
        );
        // A receiver may finish before its volume goes, and its donor then drops the shard.
        let running = group.slots.iter().filter(|slot| slot.is_discarded() && !slot.is_lost && slot.health.is_some());
        let arriving = running.flat_map(|slot| slot.member).flat_map(|member| &member.shards);
        let has_living_donor = |shard: &Shard| {
            group
                .slots
                .iter()
                .any(|it| !it.needs_repair() && it.member.is_some_and(|donor| donor.id == shard.source_id))
        };
        endangered
            .extend(arriving.filter(|it| has_living_donor(it) && self.survivors(it) <= self.placement.majority()));
        self.majority_survives(&endangered)?;
        let others = || state.groups.iter().filter(|other| other.name != group.name);
        if state.accepts_data_loss() {
            // Two receivers of one shard would keep asking each other for it.
            let needed: BTreeSet<_> = members().flat_map(|member| &member.shards).map(|shard| shard.id).collect();
            let is_needed = |shard: &Shard| shard.state == ShardState::Initializing && needed.contains(&shard.id);
            let is_receiving =
                |slot: &Slot| !slot.needs_repair() && slot.member.is_some_and(|it| it.shards.iter().any(is_needed));
            // Unless the first may be waiting for a pod that this one holds up.
            let may_wait = !group.slots.iter().any(|slot| slot.needs_repair() && group.is_held_up_by(slot));
            let mut receiving = others().filter(|other| may_wait && other.slots.iter().any(is_receiving));
            return state.gate(receiving.find_map(gates::shards_moving));
        }
        let is_beyond_healing = |slot: &Slot| slot.is_lost || (slot.is_discarded() && slot.is_disturbed());
        let also_lost = others().find(|other| other.slots.iter().any(is_beyond_healing));
        state.gate(also_lost.filter(|_| group.slots.iter().any(is_beyond_healing)).map(|other| {
            let message = format!(
                "groups {} and {} have both lost data, so neither can be refilled in turn",
                group.name, other.name
            );
            let advice = "To refill them one after the other from the copies that are left";
            state.asking(Ask::AcceptDataLoss, Blocked::new(Gate::OneGroupLost, "placement", message, advice))
        }))?;
        gates::other_groups_healthy(state, group)?;
        gates::other_indexes_loaded(state, group)?;
        self.donors_answer(group)
    }

    /// Below three replicas the majority needs the donor's copy, and one that is down may turn out to be lost too.
    fn donors_answer(&self, group: &Group) -> Verdict {
        let lost = group.slots.iter().filter(|slot| slot.needs_repair()).flat_map(|slot| slot.member);
        let needed =
            lost.flat_map(|member| &member.shards).filter(|it| self.survivors(it) <= self.placement.majority());
        let is_needed = |donor: &Instance| needed.clone().any(|shard| shard.source_id == donor.id);
        let silent = |slot: &&Slot| !slot.needs_repair() && slot.health.is_none() && slot.member.is_some_and(is_needed);
        self.state.gate(group.slots.iter().find(silent).map(|slot| {
            let message = format!("a repair in group {} waits for {}, which {}", group.name, slot.name, slot.trouble());
            Blocked::new(
                Gate::GroupHealthy,
                slot.object(),
                message,
                "See to that pod if it does not recover by itself.",
            )
        }))
    }

    fn next_steps(&self, group: &Group, out: &mut PlanBuilder) -> Vec<Action> {
        let mut actions = Vec::new();
        let mut placement = None;
        let mut replaced = Vec::new();
        for slot in group.slots.iter().filter(|slot| slot.needs_repair()) {
            let Some(member) = slot.member else { continue };
            if slot.is_discarded() {
                actions.extend(discard(self.state, slot));
            } else if let Some(successor) = self.successor(group, slot, member, &mut actions, out) {
                // A pod without a volume cannot be restarted to make it give up, so it must never start asking.
                let mut endangered = self.endangered([member].into_iter());
                endangered.retain(|_| !slot.has_volume && self.state.accepts_data_loss());
                let except = &self.without_any_copy(&endangered);
                let refill = if self.is_unwritten { Refill::Nothing } else { Refill::FromPeers { except } };
                replace::replace(
                    placement.get_or_insert_with(|| self.placement.clone()),
                    &member.id,
                    &successor,
                    refill,
                );
                replaced.push(slot.name.as_str());
            }
        }
        let what = format!("replace {} in the placement, to be refilled under a new host ID", replaced.join(", "));
        actions.extend(placement.map(|placement| Action::WritePlacement {
            version: self.topology.version,
            placement,
            what,
        }));
        actions
    }

    /// The ID to replace `member` with, once a pod waits for it and the claim has recorded it.
    fn successor(
        &self,
        group: &Group,
        slot: &Slot,
        member: &Instance,
        actions: &mut Vec<Action>,
        out: &mut PlanBuilder,
    ) -> Option<String> {
        let state = self.state;
        let pod = slot.live_pod().filter(|pod| pod.is_noted_to_lack(&member.id))?;
        let is_unused = |id: &&str| !self.placement.instances.contains_key(*id);
        let mut recorded = None;
        if slot.has_volume {
            if pod.machine.is_some() && slot.claim.is_some_and(|claim| claim.meta.is_deleting) {
                actions.push(delete(Kind::Pod.target(&pod.meta), "its claim is being deleted"));
                return None;
            }
            let claim = slot
                .live_claim()
                .filter(|_| slot.state().is_some() && adoption::first_record(state, group, slot).is_none())?;
            // A move to a retired claim would be called off again.
            let is_usable = slot.is_on_its_machine == Some(true) && slot.state() != Some(VolumeState::Retired);
            recorded = claim.identity().filter(is_unused).filter(|_| is_usable);
            let is_unusable = claim.identity().is_some() || pod.identity().is_none();
            if recorded.is_none() && is_unusable {
                let id = match pod.identity() {
                    Some(running_as) => Some(running_as).filter(is_unused).map(String::from),
                    None => Some(host_ids::new_id(state, pod, true, out)?).filter(|id| is_unused(&id.as_str())),
                };
                let changes = host_ids::claim_record(state, group, claim, id.as_deref(), VolumeState::New);
                let (target, what) = (Kind::Claim.target(&claim.meta), "record that its data is lost");
                actions.push(match changes.is_empty() {
                    true => delete(Kind::Pod.target(&pod.meta), "the host ID made for it is taken"),
                    false => Action::Mark { target, changes, purpose: Purpose::Progress, what },
                });
                return None;
            }
        }
        if pod.identity().is_some() {
            // Even one that runs under its future ID: its client would go on asking the dead ID's endpoint, itself.
            actions.push(delete(Kind::Pod.target(&pod.meta), "its data is lost"));
            return None;
        }
        if let Err(blocked) = receivers_finished(state, group, member) {
            out.block(blocked);
            return None;
        }
        recorded.map(String::from).or_else(|| host_ids::new_id(state, pod, true, out))
    }
}

/// Running receivers keep the dead donor's old endpoint. While nothing listens there they skip it at once.
fn receivers_finished(state: &ClusterState, group: &Group, donor: &Instance) -> Verdict {
    let draws_on_donor = |member: &Instance| member.shards.iter().any(|shard| shard.source_id == donor.id);
    let receiver = group.slots.iter().find(|slot| {
        !slot.needs_repair() && slot.health.is_some() && slot.arriving > 0 && slot.member.is_some_and(draws_on_donor)
    });
    state.gate(receiver.map(|slot| {
        let message = format!("{} is still receiving shards of a node that has lost its data", slot.name);
        Blocked::waiting(Gate::ReceiversFinished, slot.object(), message)
    }))
}

/// The claim first: the pod carries the consent, so it must be the last to go.
pub fn discard(state: &ClusterState, slot: &Slot) -> Option<Action> {
    // Kubernetes makes a new claim for a pod that is pending, as often as we would delete it.
    let is_remade = |claim: &&ClaimView| {
        slot.state() == Some(VolumeState::New)
            && claim.identity().is_none()
            && !(claim.is_bound && slot.has_original_claim())
    };
    if let Some(claim) = slot.live_claim().filter(|claim| !is_remade(claim)) {
        return Some(delete(Kind::Claim.target(&claim.meta), "its pod is annotated for replacement"));
    }
    let at_once = machines::gone_machine(state, slot).is_some();
    let pod = slot.pod.filter(|pod| at_once || !pod.meta.is_deleting)?;
    Some(Action::Delete { target: Kind::Pod.target(&pod.meta), why: "it is annotated for replacement", at_once })
}
