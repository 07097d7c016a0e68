//! Putting the copy of the placement and the namespaces back into an etcd that has lost them, or has gone back.

use super::action::{Action, Kind, Purpose, Target};
use super::draft::{Blocked, Halt, PlanBuilder};
use super::fleet::{ClusterState, Group, Slot};
use super::rewind::{self, Older};
use super::snapshot::{Snapshot, Topology};
use super::view::VolumeState;
use super::{copy, handover, ownership};
use crate::api::{Gate, names};
use crate::render::backup::{Backup, Versions};
use crate::render::metadata::MarkChanges;

/// Pods made between the stamp and the restore have seen nothing of the earlier etcd.
const STAMP_GOOD_FOR: i64 = 10;

/// The copy, if it describes the data that is there. An error says why not.
pub fn usable_copy(snapshot: &Snapshot) -> Result<Backup, String> {
    check(&ClusterState::new(snapshot, None, None)).cloned()
}

fn check<'a>(state: &ClusterState<'a>) -> Result<&'a Backup, String> {
    let cluster = &state.snapshot.cluster;
    let object = Kind::Config.named(&names::backup(cluster.name()));
    let backup = copy::config(&state.snapshot.objects).ok_or(format!("{object} does not exist"))?.1;
    let backup = backup.as_ref().map_err(|why| format!("{object} {why}"))?;
    let (placement, spec) = (&backup.placement, &cluster.spec);
    let (shards, replicas) = (placement.num_shards, placement.replica_factor);
    if (i64::from(shards), i64::from(replicas)) != (spec.number_of_shards.into(), spec.replication_factor.into()) {
        return Err(format!("{object} has {shards} shards and {replicas} replicas, unlike the spec"));
    }
    let is_listed = |slot: &Slot| {
        let id = if slot.has_volume { slot.claim?.identity() } else { slot.pod?.identity() };
        Some(placement.instances.contains_key(id?))
    };
    let has_left = |group: &Group, slot: &Slot| match slot.has_volume {
        true => slot.claim.is_some_and(handover::is_noted),
        false => slot.ordinal >= group.size(),
    };
    for (group, slot) in state.groups.iter().flat_map(|group| group.slots.iter().map(move |slot| (group, slot))) {
        match (slot.state(), is_listed(slot)) {
            (Some(VolumeState::Member), Some(false)) if !has_left(group, slot) => {
                return Err(format!("{} has the data of a node that {object} does not list", slot.name));
            }
            (Some(VolumeState::Retired), Some(true)) => {
                return Err(format!("{} has handed over shards that {object} still gives it", slot.name));
            }
            _ => {}
        }
    }
    match state.slots().any(|slot| is_listed(slot) == Some(true)) {
        true => Ok(backup),
        false => Err(format!("no volume has the data of a node in {object}")),
    }
}

fn mark(state: &ClusterState, out: &mut PlanBuilder, key: &str, value: Option<&str>, what: &'static str) {
    let changes = MarkChanges::default().annotate(key, value);
    out.mark(Target::cluster(&state.snapshot.cluster), changes, Purpose::Progress, what);
}

/// Has every pod restarted that exists by now.
pub(super) fn stamp(state: &ClusterState, out: &mut PlanBuilder) {
    let time = (state.snapshot.now + 1).to_string();
    mark(state, out, names::RESTORED_AT, Some(&time), "note that its nodes need a restart after the restore");
}

pub(super) fn restarts_are_due() -> Blocked {
    Blocked::waiting(Gate::ChangesApplied, "etcd", "the nodes are about to restart, since etcd was restored")
}

/// Sees to a stamp, and returns whether it has come. From then on the cluster cannot pass for ready before the restarts.
pub(super) fn has_fresh_stamp(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    let now = state.snapshot.now;
    match state.snapshot.cluster.restored_at().filter(|at| at.abs_diff(now) <= STAMP_GOOD_FOR.unsigned_abs()) {
        Some(at) if at <= now => return true,
        Some(_) => out.wake_at(now + 1),
        None => stamp(state, out),
    }
    false
}

fn is_asked(state: &ClusterState) -> bool {
    state.snapshot.cluster.annotation(names::RESTORE) == Some("true")
}

fn lacks_placement(state: &ClusterState) -> bool {
    state.placement.is_none() && state.was_initialised
}

/// Removes the request, and then the stamp. `is_idle` says that no write is pending, such as that of the copy.
pub(super) fn finish(state: &ClusterState, is_idle: bool, out: &mut PlanBuilder) {
    let (stamp, now) = (state.snapshot.cluster.restored_at(), state.snapshot.now);
    if state.snapshot.topology.is_err() || lacks_placement(state) {
        return;
    }
    if is_asked(state) {
        mark(state, out, names::RESTORE, None, "remove the request to restore, since no placement is missing");
    } else if let Some(at) = stamp.filter(|at| (now + 1..=now + STAMP_GOOD_FOR).contains(at)) {
        out.wake_at(at);
        out.block(restarts_are_due());
    } else if stamp.is_some_and(|at| at <= now) && state.is_healthy() && !has_pods_from_before_restore(state) && is_idle
    {
        mark(state, out, names::RESTORED_AT, None, "note that every node has restarted since the restore");
    }
}

/// A new resource over its earlier claims needs no asking. It waits for the notes of erasures, since afterwards nothing
/// shows which nodes were at risk.
pub(super) fn restore(state: &ClusterState, is_noting_erasures: bool, out: &mut PlanBuilder) -> Result<(), Halt> {
    let Some(topology) = state.snapshot.topology.as_ref().ok().filter(|_| lacks_placement(state)) else {
        return Ok(());
    };
    if state.has_gone_back() && state.accepts_data_loss() {
        rewind::accept(state, out);
        return Err(under_way(out, "the older placement is being taken"));
    }
    let is_reborn = !state.is_recorded && state.snapshot.objects.pods.is_empty() && !state.accepts_data_loss();
    if !is_asked(state) && (!is_reborn || state.has_gone_back()) {
        return Ok(());
    }
    let direct = topology.detour.as_ref().map_or(Ok(()), |why| Err(format!("the operator cannot reach etcd: {why}")));
    match direct.and_then(|()| check(state)) {
        Err(why) if is_asked(state) => {
            let advice = format!("Put that right, or remove the annotation {}.", names::RESTORE);
            out.block(Blocked::new(Gate::CopyMatchesVolumes, "placement", format!("cannot restore: {why}"), advice));
            return Ok(());
        }
        Err(_) => return Ok(()),
        Ok(_) if is_noting_erasures => {}
        Ok(backup) if is_reborn || has_fresh_stamp(state, out) => out.act(put_back(state, topology, backup)),
        Ok(_) => {}
    }
    Err(under_way(out, "the placement is being restored"))
}

fn under_way(out: &mut PlanBuilder, what: &str) -> Halt {
    out.block_in_place_of(Gate::PlacementIsCurrent, Blocked::waiting(Gate::ChangesApplied, "placement", what));
    Halt::Restore
}

/// Namespaces that etcd has stay, unless they are older than the copy's.
fn put_back(state: &ClusterState, topology: &Topology, copy: &Backup) -> Action {
    let is_newer = !topology.registry.namespaces.is_empty() && !Older::than(copy, topology).namespaces;
    let backup = Backup {
        placement: copy.placement.clone(),
        registry: topology.stored_registry.clone().filter(|_| is_newer).unwrap_or_else(|| copy.registry.clone()),
        owner: state.snapshot.cluster.uid().into(),
        versions: Versions { epoch: ownership::next_epoch(state.snapshot), ..Versions::default() },
    };
    Action::RestoreTopology { backup, version: topology.version, namespaces_version: topology.versions.namespaces }
}

/// A new etcd counts its revisions from the start, and a node ignores those below the last that it saw.
pub(super) fn is_from_before_restore(state: &ClusterState, slot: &Slot) -> bool {
    let pod = slot.live_pod().filter(|pod| slot.member.is_some() || pod.identity().is_some());
    pod.zip(state.snapshot.cluster.restored_at()).is_some_and(|(pod, at)| pod.meta.created < at)
}

pub(super) fn has_pods_from_before_restore(state: &ClusterState) -> bool {
    state.snapshot.cluster.restored_at().is_some() && state.slots().any(|slot| is_from_before_restore(state, slot))
}

/// For the advice when the placement has vanished.
pub(super) fn restore_advice(state: &ClusterState) -> String {
    match check(state) {
        Ok(_) => {
            let cluster = Kind::Cluster.named(state.snapshot.cluster.name());
            format!("put the operator's copy back: {}", state.annotate_command(&cluster, names::RESTORE, "true"))
        }
        Err(why) => format!("restore etcd from a backup of your own, since {why}"),
    }
}
