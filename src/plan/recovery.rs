//! Keeping a copy of the placement and the namespaces in Kubernetes, and putting it back into an empty etcd.

use super::action::{Action, Kind, Purpose, Target};
use super::draft::{Blocked, Draft};
use super::fleet::{Fleet, Slot};
use super::gates;
use super::snapshot::Snapshot;
use super::view::{ConfigView, Held, VolumeState};
use crate::api::{Gate, names};
use crate::render::backup::Backup;
use crate::render::metadata::MarkChanges;

/// A ConfigMap holds 1 MiB.
const MOST_SHARD_COPIES: usize = 100_000;
/// Pods made between the stamp and the restore have seen nothing of the earlier etcd.
const STAMP_GOOD_FOR: i64 = 10;

fn copy(snapshot: &Snapshot) -> Option<(&ConfigView, &Result<Backup, String>)> {
    snapshot.objects.configs.iter().find_map(|config| match &config.held {
        Some(Held::Backup(backup)) => Some((config.as_ref(), backup)),
        _ => None,
    })
}

/// Returns whether the copy is about to be written.
pub(super) fn keep_copy(fleet: &Fleet, draft: &mut Draft) -> bool {
    let Some(topology) = fleet.topology.filter(|_| gates::mismatch(fleet).is_none()) else { return false };
    let Some(placement) = topology.placement.clone().filter(|_| !topology.registry.namespaces.is_empty()) else {
        return false;
    };
    if placement.num_shards as usize * placement.replica_factor as usize > MOST_SHARD_COPIES {
        draft.notices.push("The placement is too large for a ConfigMap, so no copy of it is kept.".into());
        return false;
    }
    let backup = Backup { placement, registry: topology.registry_bytes() };
    let have = copy(fleet.snapshot);
    if have.is_some_and(|(_, stored)| stored.as_ref() == Ok(&backup)) {
        return false;
    }
    let action = Action::SaveTopology { target: have.map(|(config, _)| Kind::Config.target(&config.meta)), backup };
    let is_refused = fleet.snapshot.refusals.contains_key(&action.key());
    draft.act(action);
    !is_refused
}

/// The copy, if it describes the data that is there. An error says why not.
pub fn usable_copy(snapshot: &Snapshot) -> Result<Backup, String> {
    check(&Fleet::new(snapshot, None, None)).cloned()
}

fn check<'a>(fleet: &Fleet<'a>) -> Result<&'a Backup, String> {
    let cluster = &fleet.snapshot.cluster;
    let object = Kind::Config.named(&names::backup(cluster.name()));
    let backup = copy(fleet.snapshot).ok_or(format!("{object} does not exist"))?.1;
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
    for slot in fleet.slots() {
        match (slot.state(), is_listed(slot)) {
            (Some(VolumeState::Member), Some(false)) => {
                return Err(format!("{} has the data of a node that {object} does not list", slot.name));
            }
            (Some(VolumeState::Retired), Some(true)) => {
                return Err(format!("{} has handed over shards that {object} still gives it", slot.name));
            }
            _ => {}
        }
    }
    match fleet.slots().any(|slot| is_listed(slot) == Some(true)) {
        true => Ok(backup),
        false => Err(format!("no volume has the data of a node in {object}")),
    }
}

/// Returns whether a restore is under way. A new resource over its earlier claims needs no asking.
pub(super) fn restore(fleet: &Fleet, draft: &mut Draft) -> bool {
    let (cluster, now) = (&fleet.snapshot.cluster, fleet.snapshot.now);
    let Some(topology) = fleet.topology else { return false };
    let is_asked = cluster.annotation(names::RESTORE) == Some("true");
    let mark = |draft: &mut Draft, key, value: Option<&str>, what| {
        draft.mark(Target::cluster(cluster), MarkChanges::default().annotate(key, value), Purpose::Progress, what);
    };
    if fleet.placement.is_some() || !fleet.was_initialised {
        if is_asked {
            mark(draft, names::RESTORE, None, "remove the request to restore, since no placement is missing");
        } else if cluster.restored_at().is_some_and(|at| at <= now) && fleet.is_healthy() && !has_deaf_nodes(fleet) {
            mark(draft, names::RESTORED_AT, None, "note that every node has restarted since the restore");
        }
        return false;
    }
    let is_reborn = !fleet.is_recorded && fleet.snapshot.objects.pods.is_empty() && !fleet.accepts_data_loss();
    if !is_asked && !is_reborn {
        return false;
    }
    let direct = topology.detour.as_ref().map_or(Ok(()), |why| Err(format!("the operator cannot reach etcd: {why}")));
    match direct.and_then(|()| check(fleet)) {
        Err(why) if is_asked => {
            let advice = format!("Put that right, or remove the annotation {}.", names::RESTORE);
            draft.block(Blocked::new(Gate::CopyMatchesVolumes, "placement", format!("cannot restore: {why}"), advice));
            return false;
        }
        Err(_) => return false,
        Ok(_)
            if !is_reborn
                && cluster
                    .restored_at()
                    .is_none_or(|at| !(now - STAMP_GOOD_FOR..=now + STAMP_GOOD_FOR).contains(&at)) =>
        {
            mark(
                draft,
                names::RESTORED_AT,
                Some(&(now + 1).to_string()),
                "note that its nodes need a restart after the restore",
            );
        }
        // Once the stamp has come, the cluster cannot pass for ready before the restarts.
        Ok(_) if !is_reborn && cluster.restored_at().is_some_and(|at| now < at) => draft.wake_at(now + 1),
        Ok(backup) => draft.act(Action::RestoreTopology(backup.clone())),
    }
    draft.block(Blocked::waiting(Gate::ChangesApplied, "placement", "the placement is being restored"));
    true
}

/// A new etcd counts its revisions from the start, and a node ignores those below the last that it saw.
pub(super) fn has_deaf_nodes(fleet: &Fleet) -> bool {
    let restored_at = fleet.snapshot.cluster.restored_at();
    let members = fleet.slots().filter(|slot| slot.member.is_some()).filter_map(Slot::live_pod);
    restored_at.is_some_and(|at| members.into_iter().any(|pod| pod.meta.created < at))
}

/// For the advice when the placement has vanished.
pub(super) fn way_out(fleet: &Fleet) -> String {
    match check(fleet) {
        Ok(_) => {
            let cluster = Kind::Cluster.named(fleet.snapshot.cluster.name());
            format!("put the operator's copy back: {}", fleet.annotate_command(&cluster, names::RESTORE, "true"))
        }
        Err(why) => format!("restore etcd from a backup of your own, since {why}"),
    }
}
