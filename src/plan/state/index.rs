//! A node that receives a shard does not load the index of its closed blocks until it next starts, and leaves their
//! series out of every answer. So each pod records the shards that its process has indexed.

use super::cluster::ClusterState;
use super::group::Group;
use super::slot::Slot;
use super::{copy, defaults};
use crate::api::duration::SECOND;
use crate::api::names;
use crate::m3::namespace::{Options, Registry};
use crate::m3::placement::{Instance, Shard, ShardState};
use crate::m3::{ShardSet, files};
use crate::plan::input::view::PodView;
use crate::plan::output::{Action, Kind, Purpose, delete};
use crate::render::metadata::MarkChanges;

/// For clocks that differ.
const MARGIN: i64 = 10;

pub fn start_would_hide_series(state: &ClusterState) -> bool {
    let hides = |registry: &Registry| registry.namespaces.values().any(Options::hides_series_at_restart);
    match state.topology.filter(|_| state.placement.is_some() || !state.was_initialised) {
        Some(topology) => hides(&topology.registry),
        None => {
            let copied =
                copy::readable_copy(&state.snapshot.objects).and_then(|it| Registry::from_bytes(&it.registry).ok());
            copied.map_or(state.was_initialised && !state.knows_members(), |registry| hides(&registry))
        }
    }
}

/// Whether a shard that has arrived by now can have brought a closed block that has an index.
pub fn can_have_closed_blocks(state: &ClusterState) -> bool {
    let (snapshot, Some(topology)) = (state.snapshot, state.topology) else { return true };
    let created = snapshot.cluster.metadata.creation_timestamp.as_ref().map(|time| time.0.as_second());
    let started_empty = snapshot.cluster.status.as_ref().is_some_and(|status| status.started_empty);
    let first_write = created
        .filter(|created| started_empty && snapshot.objects.claims.iter().all(|claim| claim.meta.created >= *created));
    let has_closed_block = |options: &Options| {
        let retention = options.retention_options.unwrap_or_default();
        let (block, buffer) = ((retention.block_size_nanos / SECOND).max(1), retention.buffer_past_nanos / SECOND);
        let first_closes =
            first_write.map(|time| files::block_start(time - buffer, retention.block_size_nanos) + block + buffer);
        options.index_options.is_some_and(|index| index.enabled) && first_closes < Some(snapshot.now + MARGIN)
    };
    // One that the spec does not list may take writes without ever being marked ready.
    let is_listed = |name: &String| snapshot.cluster.spec.namespaces.iter().any(|wanted| wanted.name == *name);
    let is_unwritten = topology.registry.namespaces.iter().all(|(name, it)| !it.is_ready() && is_listed(name));
    !is_unwritten && topology.registry.namespaces.values().any(has_closed_block)
}

/// For `status.startedEmpty`. An init container, a data source, a restore or a backfill may bring blocks of any age.
pub fn started_empty(state: &ClusterState) -> bool {
    let (cluster, objects) = (&state.snapshot.cluster, &state.snapshot.objects);
    let (spec, was_so) = (&cluster.spec, cluster.status.as_ref().is_some_and(|status| status.started_empty));
    let claim = spec.data_dir_volume_claim_template.as_ref().map(|template| &template.spec);
    let may_bring_data = !spec.init_containers.is_empty()
        || spec.restore_from.is_some()
        || cluster.annotation(names::REINDEX).is_some()
        || spec.pod_template.get("spec").is_some_and(|pod| pod.get("initContainers").is_some())
        || claim.is_some_and(|claim| claim.data_source.is_some() || claim.data_source_ref.is_some());
    !may_bring_data && (was_so || (!state.was_initialised && objects.sets.is_empty() && objects.claims.is_empty()))
}

pub fn record(pod: &PodView) -> Option<ShardSet<'_>> {
    pod.meta.annotation(names::INDEXED_SHARDS).map(ShardSet)
}

/// The shards that a process would index if it started now, and that pass the test. A first copy has no earlier block.
pub fn shards_at_start(member: Option<&Instance>, keep: impl Fn(u32) -> bool) -> String {
    let is_indexed = |it: &&Shard| it.is_first_copy() || (it.state != ShardState::Initializing && keep(it.id));
    ShardSet::text(member.into_iter().flat_map(|member| &member.shards).filter(is_indexed).map(|shard| shard.id))
}

/// How many of its AVAILABLE shards a restart would add to the slot's index.
pub fn count_missing(state: &ClusterState, group: &Group, slot: &Slot) -> u32 {
    let missing = count_unrecorded(slot);
    if missing > 0 && can_be_cured(state, group, slot) && can_have_closed_blocks(state) { missing } else { 0 }
}

pub fn count_unrecorded(slot: &Slot) -> u32 {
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
pub fn first_record(state: &ClusterState, pod: &PodView, id: &str, mut changes: MarkChanges) -> MarkChanges {
    let copied =
        copy::readable_copy(&state.snapshot.objects).map(|copy| &*copy.placement).filter(|_| state.was_initialised);
    let placement = state.placement.or(copied);
    if placement.is_some() || state.knows_members() {
        let member = placement.and_then(|placement| placement.instances.get(id));
        changes = changes.annotate(names::INDEXED_SHARDS, Some(&shards_at_start(member, |_| true)));
    }
    if start_would_hide_series(state) {
        changes = changes.annotate(names::INDEX_SUSPECT, Some("true"));
    }
    match reindex_request(state.snapshot.cluster.annotation(names::REINDEX)).filter(|_| pod.has_current_defaults()) {
        Some(request) => changes.annotate(names::REINDEX, Some(request)),
        None => changes,
    }
}

pub fn reindex_request(annotation: Option<&str>) -> Option<&str> {
    annotation.filter(|value| !value.is_empty())
}

/// Whether it may lack series for a reason that was none of our doing, or that we cannot cure.
pub fn is_suspect(slot: &Slot) -> bool {
    let pod = slot.live_pod().filter(|pod| pod.identity().is_some() && slot.member.is_some() && !slot.is_lost);
    pod.is_some_and(|pod| record(pod).is_none() || pod.meta.annotation(names::INDEX_SUSPECT).is_some())
}

/// A pod is restarted under the template that it has, or in place. Otherwise the rollout is what restarts it.
pub fn cure(group: &Group, slot: &Slot) -> Option<Action> {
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
