//! Whether the pods are to be stopped now.

use super::aggregators::settles_in;
use super::cluster::ClusterState;
use super::group::Group;
use super::sets;
use super::slot::Slot;
use crate::api::{BackupPhase, time};
use crate::plan::input::view::{PodView, SetView};

/// In seconds.
const MACHINE_WITHIN: i64 = 900;
const OPEN_WINDOWS: &str = "the aggregators have emitted their open windows";

fn is_asked_for(state: &ClusterState) -> bool {
    let spec = &state.snapshot.cluster.spec;
    spec.hibernate && spec.data_dir_volume_claim_template.is_some() && state.groups.iter().all(|it| it.has_volumes())
}

/// When the windows are out that the aggregators had open as the hibernation was asked for, in Unix seconds.
pub fn stops_at(state: &ClusterState) -> Option<i64> {
    let snapshot = state.snapshot;
    let latest =
        snapshot.now + settles_in(&snapshot.objects).filter(|_| is_asked_for(state) && state.was_initialised)?;
    let stored = snapshot.cluster.status.as_ref().and_then(|it| time::seconds(it.stops_at.as_deref()?));
    stored.map(|it| it.min(latest)).or((!has_begun(state)).then_some(latest))
}

fn has_begun(state: &ClusterState) -> bool {
    state.sets().any(|(_, set)| set.replicas == 0)
}

/// What it waits for, to follow "once". When the first set is down, nothing holds back the rest.
pub fn obstacle(state: &ClusterState) -> Option<&'static str> {
    let (cluster, objects) = (&state.snapshot.cluster, &state.snapshot.objects);
    if !is_asked_for(state) || has_begun(state) {
        return None;
    }
    let is_moving = |slot: &Slot| slot.arriving > 0 || slot.needs_repair() || !slot.departing.is_empty();
    let is_being_remade = state.groups.iter().any(|group| sets::is_between_sets(state, group));
    let is_half_way = |(group, set): (&Group, &SetView)| {
        group.has_outdated_pods() || set.update_revision.is_none() || set.was_edited_by_hand()
    };
    Some(match () {
        () if cluster.spec.frozen => "the cluster is not frozen",
        () if is_being_remade || state.sets().any(|(_, set)| !set.is_adopted()) => "every StatefulSet is ours",
        () if cluster.status.iter().flat_map(|it| &it.restore).any(|it| !it.is_over()) => "the restore is over",
        () if state.was_initialised && state.placement.is_none() => "the placement can be read",
        () if state.slots().any(is_moving) || state.aggregators.iter().any(|it| it.is_moving()) => {
            "every shard has arrived"
        }
        // Each of its pods would wake with the new template, whatever the steps say.
        () if state.sets().any(is_half_way) => "no group is half-way through an update",
        () if objects.backups.runs.iter().any(|it| it.status.phase == BackupPhase::Running) => "the backup has ended",
        () if stops_at(state).is_some_and(|time| state.snapshot.now < time) => OPEN_WINDOWS,
        () => return None,
    })
}

/// Only time stands in its way, so nothing new may begin that it would then have to wait for.
pub fn awaits_windows(state: &ClusterState) -> bool {
    obstacle(state) == Some(OPEN_WINDOWS)
}

pub fn is_asleep(state: &ClusterState) -> bool {
    is_asked_for(state) && obstacle(state).is_none()
}

pub fn has_slept(state: &ClusterState) -> bool {
    state.snapshot.cluster.status.as_ref().is_some_and(|it| it.waking)
}

pub fn is_waking(state: &ClusterState) -> bool {
    has_slept(state) && !state.is_healthy()
}

/// Its machine may have been given up meanwhile, and an autoscaler takes minutes to bring another.
pub fn awaits_machine(state: &ClusterState, slot: &Slot) -> bool {
    let is_early = |pod: &PodView| pod.machine.is_none() && state.snapshot.now < pod.meta.created + MACHINE_WITHIN;
    is_waking(state) && slot.pod.is_some_and(is_early)
}
