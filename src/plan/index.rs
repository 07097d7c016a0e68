//! A node that receives a shard does not load the index of its closed blocks until it next starts, and leaves their
//! series out of every answer. So each pod records the shards that its process has indexed, and restarts for the rest.

use super::action::{Action, Kind, Purpose, Target};
use super::copy::readable_copy;
use super::draft::{Blocked, Disruption, NeedsConsent, PlanBuilder, delete};
use super::fleet::{ClusterState, Group, Slot};
use super::gates::{self, Verdict};
use super::view::PodView;
use super::{approval, cold_writes, defaults, rollout};
use crate::api::duration::SECOND;
use crate::api::{Gate, names};
use crate::m3::ShardSet;
use crate::m3::namespace::Options;
use crate::m3::placement::{Instance, Shard, ShardState};
use crate::render::metadata::MarkChanges;

/// For clocks that differ.
const MARGIN: i64 = 10;
/// M3 counts its blocks from the year 1.
const SECONDS_BEFORE_1970: i64 = 62_135_596_800;

/// Whether a shard that has arrived by now can have brought a closed block that has an index.
pub(super) fn can_have_closed_blocks(state: &ClusterState) -> bool {
    let (snapshot, Some(topology)) = (state.snapshot, state.topology) else { return true };
    let created = snapshot.cluster.metadata.creation_timestamp.as_ref().map(|time| time.0.as_second());
    let started_empty = snapshot.cluster.status.as_ref().is_some_and(|status| status.started_empty);
    let first_write = created
        .filter(|created| started_empty && snapshot.objects.claims.iter().all(|claim| claim.meta.created >= *created));
    let has_closed_block = |options: &Options| {
        let retention = options.retention_options.unwrap_or_default();
        let (block, buffer) = ((retention.block_size_nanos / SECOND).max(1), retention.buffer_past_nanos / SECOND);
        let first_closes =
            first_write.map(|time| time + block - (time - buffer + SECONDS_BEFORE_1970).rem_euclid(block));
        options.index_options.is_some_and(|index| index.enabled) && first_closes < Some(snapshot.now + MARGIN)
    };
    // One that the spec does not list may take writes without ever being marked ready.
    let is_listed = |name: &String| snapshot.cluster.spec.namespaces.iter().any(|wanted| wanted.name == *name);
    let is_unwritten = topology.registry.namespaces.iter().all(|(name, it)| !it.is_ready() && is_listed(name));
    !is_unwritten && topology.registry.namespaces.values().any(has_closed_block)
}

/// For `status.startedEmpty`. An init container, a data source or a backfill may bring blocks of any age.
pub(super) fn started_empty(state: &ClusterState) -> bool {
    let (cluster, objects) = (&state.snapshot.cluster, &state.snapshot.objects);
    let (spec, was_so) = (&cluster.spec, cluster.status.as_ref().is_some_and(|status| status.started_empty));
    let claim = spec.data_dir_volume_claim_template.as_ref().map(|template| &template.spec);
    let may_bring_data = !spec.init_containers.is_empty()
        || cluster.annotation(names::REINDEX).is_some()
        || spec.pod_template.get("spec").is_some_and(|pod| pod.get("initContainers").is_some())
        || claim.is_some_and(|claim| claim.data_source.is_some() || claim.data_source_ref.is_some());
    !may_bring_data && (was_so || (!state.was_initialised && objects.sets.is_empty() && objects.claims.is_empty()))
}

fn record(pod: &PodView) -> Option<ShardSet<'_>> {
    pod.meta.annotation(names::INDEXED_SHARDS).map(ShardSet)
}

/// The shards that a process would index if it started now, and that pass the test. A first copy has no earlier block.
fn shards_at_start(member: Option<&Instance>, keep: impl Fn(u32) -> bool) -> String {
    let is_indexed = |it: &&Shard| it.is_first_copy() || (it.state != ShardState::Initializing && keep(it.id));
    ShardSet::text(member.into_iter().flat_map(|member| &member.shards).filter(is_indexed).map(|shard| shard.id))
}

/// How many of its AVAILABLE shards a restart would add to the slot's index.
pub(super) fn count_missing(state: &ClusterState, group: &Group, slot: &Slot) -> u32 {
    let missing = count_unrecorded(slot);
    if missing > 0 && can_be_cured(state, group, slot) && can_have_closed_blocks(state) { missing } else { 0 }
}

fn count_unrecorded(slot: &Slot) -> u32 {
    let member = slot.member.filter(|_| !slot.is_lost);
    let Some((member, record)) = member.zip(slot.live_pod().and_then(record)) else { return 0 };
    member.shards.iter().map(|it| u32::from(it.state == ShardState::Available && !record.contains(it.id))).sum()
}

/// A pod without a volume that can only be deleted is refilled, which helps only if its successor can restart.
fn can_be_cured(state: &ClusterState, group: &Group, slot: &Slot) -> bool {
    let successor_can =
        || group.set.is_some_and(|it| it.restarts_on_request) || defaults::can_refresh(state.snapshot, group);
    slot.has_volume || slot.pod.is_some_and(|pod| pod.restarts_on_request) || (state.replicas() >= 3 && successor_can())
}

/// What a pod is told along with its host ID.
pub(super) fn first_record(state: &ClusterState, pod: &PodView, id: &str, mut changes: MarkChanges) -> MarkChanges {
    let copied = readable_copy(&state.snapshot.objects).map(|copy| &*copy.placement).filter(|_| state.was_initialised);
    let placement = state.placement.or(copied);
    if placement.is_some() || state.knows_members() {
        let member = placement.and_then(|placement| placement.instances.get(id));
        changes = changes.annotate(names::INDEXED_SHARDS, Some(&shards_at_start(member, |_| true)));
    }
    if cold_writes::start_would_hide_series(state) {
        changes = changes.annotate(names::INDEX_SUSPECT, Some("true"));
    }
    match reindex_request(state.snapshot.cluster.annotation(names::REINDEX)).filter(|_| pod.has_current_defaults()) {
        Some(request) => changes.annotate(names::REINDEX, Some(request)),
        None => changes,
    }
}

pub(super) fn reindex_request(annotation: Option<&str>) -> Option<&str> {
    annotation.filter(|value| !value.is_empty())
}

/// Whether it may lack series for a reason that was none of our doing, or that we cannot cure.
pub(super) fn is_suspect(slot: &Slot) -> bool {
    let pod = slot.live_pod().filter(|pod| pod.identity().is_some() && slot.member.is_some() && !slot.is_lost);
    pod.is_some_and(|pod| record(pod).is_none() || pod.meta.annotation(names::INDEX_SUSPECT).is_some())
}

/// A shard that has left must leave the record too, or it would pass for indexed when it comes back.
/// Returns whether a record has yet to be written.
pub(super) fn keep_records(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    if state.placement.is_none() {
        return false;
    }
    let mut is_recording = false;
    for slot in state.slots().filter(|slot| !slot.is_lost) {
        let Some(pod) = slot.live_pod().filter(|pod| pod.identity().is_some()) else { continue };
        let have = record(pod);
        let wanted = shards_at_start(slot.member, |id| slot.unindexed == 0 || have.is_some_and(|it| it.contains(id)));
        let is_doubtful = match have {
            None => slot.member.is_some_and(|member| member.held().next().is_some()),
            Some(_) => slot.unindexed == 0 && count_unrecorded(slot) > 0 && can_have_closed_blocks(state),
        };
        let mut changes = MarkChanges::default();
        if have.is_none_or(|have| have.0 != wanted) {
            changes = changes.annotate(names::INDEXED_SHARDS, Some(&wanted));
            is_recording = true;
        }
        let has_hidden_series = pod.restarts > 0 && cold_writes::start_would_hide_series(state);
        if (is_doubtful || has_hidden_series) && pod.meta.annotation(names::INDEX_SUSPECT).is_none() {
            changes = changes.annotate(names::INDEX_SUSPECT, Some("true"));
        }
        out.mark(Kind::Pod.target(&pod.meta), changes, Purpose::Identity, "record the shards in its index");
    }
    is_recording
}

/// A pod is restarted under the template that it has, or in place. Otherwise the rollout is what restarts it.
fn cure(group: &Group, slot: &Slot) -> Option<Action> {
    let pod = slot.live_pod()?;
    let target = Kind::Pod.target(&pod.meta);
    if !slot.has_volume && pod.restarts_on_request {
        let changes = MarkChanges::default()
            .annotate(names::RESTART_PROCESS, Some(&pod.restarts.to_string()))
            .annotate(names::INDEXED_SHARDS, Some(&shards_at_start(slot.member, |_| true)));
        let what = "restart its process, to load the index of the shards that it received";
        return Some(Action::Mark { target, changes, purpose: Purpose::Progress, what });
    }
    let set = group.set.filter(|set| set.update_revision.is_some() && !set.meta.is_deleting)?;
    let keeps_template = !slot.is_outdated && !set.was_edited_by_hand() && set.has_approved_class();
    keeps_template.then(|| delete(target, "it has to load the index of the shards that it received"))
}

fn waiting(group: &Group, slot: &Slot) -> Blocked {
    let message =
        format!("{} restarts once, to load the index of {} shards that it received", slot.name, slot.unindexed);
    Blocked::waiting(Gate::IndexesLoaded, group.object(), message)
}

/// All of a group's receivers restart together, as they were all unready together while they received.
pub(super) fn plan(state: &ClusterState, out: &mut PlanBuilder) -> NeedsConsent {
    let mut consent = NeedsConsent::default();
    for group in &state.groups {
        let receivers = group.slots.iter().filter(|slot| slot.unindexed > 0 && !slot.needs_repair());
        let cures: Vec<_> = receivers.filter_map(|slot| Some((slot, cure(group, slot)?))).collect();
        let Some((first, _)) = cures.first() else { continue };
        out.block(waiting(group, first));
        let deleted = cures.iter().filter(|(_, action)| matches!(action, Action::Delete { .. }));
        let verdict = gates::no_shards_moving(state)
            .and_then(|()| gates::other_groups_healthy(state, group))
            .and_then(|()| gates::group_healthy(state, group))
            .and_then(|()| rollout::data_can_be_refilled(state, deleted.map(|(slot, _)| *slot), &mut consent));
        out.propose(Disruption::Repair, group.name, verdict, cures.into_iter().map(|(_, action)| action).collect());
    }
    finish_reindex(state, out);
    consent
}

fn finish_reindex(state: &ClusterState, out: &mut PlanBuilder) {
    let cluster = &state.snapshot.cluster;
    let Some(request) = reindex_request(cluster.annotation(names::REINDEX)) else { return };
    let mut members = state.slots().filter(|slot| slot.member.is_some());
    if !members.all(|slot| slot.pod.is_some_and(|pod| pod.meta.annotation(names::REINDEX) == Some(request))) {
        out.notice("Each node rebuilds its index at its next restart.".into());
    } else if state.is_healthy() {
        let changes = MarkChanges::default().annotate(names::REINDEX, None);
        out.mark(Target::cluster(cluster), changes, Purpose::Progress, "note that every index has been rebuilt");
    }
}

fn objection(state: &ClusterState, group: &Group) -> Option<Blocked> {
    let slot = group.slots.iter().find(|slot| slot.unindexed > 0)?;
    let needs_approval =
        cure(group, slot).is_none() && group.has_update_pending() && !approval::is_approved(state, group);
    Some(if needs_approval { approval::unapproved(state, group) } else { waiting(group, slot) })
}

/// With two incomplete copies of a shard, a query can miss series.
pub(super) fn all_loaded(state: &ClusterState) -> Verdict {
    state.gate(state.groups.iter().find_map(|group| objection(state, group)))
}

/// A group that is down or incomplete already may go on, and so may one that the other's rollout could be waiting for.
pub(super) fn others_loaded(state: &ClusterState, group: &Group) -> Verdict {
    if state.is_disturbed(group) || group.lacks_indexes() {
        return Ok(());
    }
    let curable = |other: &Group| {
        other.slots.iter().find(|slot| slot.unindexed > 0 && cure(other, slot).is_some()).map(|it| waiting(other, it))
    };
    state.gate(state.groups.iter().find_map(curable))
}
