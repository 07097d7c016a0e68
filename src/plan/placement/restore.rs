//! Putting the copy of the placement and the namespaces back into an etcd that has lost them, or has gone back.

use std::sync::Arc;

use super::rewind;
use super::stamp::{self, STAMP_GOOD_FOR};
use crate::api::{Gate, names};
use crate::plan::input::Topology;
use crate::plan::input::view::PodView;
use crate::plan::output::{Action, Blocked, Halt, PlanBuilder};
use crate::plan::state::{ClusterState, Older, dedicated, keys, older_etcd, rebuild, restorable};
use crate::render::copy::{TopologyCopy, Versions};

fn is_asked(state: &ClusterState) -> bool {
    state.snapshot.cluster.annotation(names::RESTORE) == Some("true")
}

fn lacks_placement(state: &ClusterState) -> bool {
    state.placement.is_none() && state.was_initialised
}

/// Removes the request, and then the stamp. `is_idle` says that no write is pending, such as that of the copy.
pub fn finish(state: &ClusterState, is_idle: bool, out: &mut PlanBuilder) {
    let (stamp, now) = (state.snapshot.cluster.restored_at(), state.snapshot.now);
    if state.snapshot.topology.is_err() || lacks_placement(state) {
        return;
    }
    if is_asked(state) {
        stamp::mark(state, out, names::RESTORE, None, "remove the request to restore, since no placement is missing");
    } else if let Some(at) = stamp.filter(|at| (now + 1..=now + STAMP_GOOD_FOR).contains(at)) {
        out.wake_at(at);
        out.block(stamp::restarts_are_due());
    } else if stamp > Some(now) {
        stamp::write(state, out);
    } else if stamp.is_some() && is_idle && have_all_restarted(state) {
        stamp::mark(state, out, names::RESTORED_AT, None, "note that every node has restarted since the restore");
    }
}

fn have_all_restarted(state: &ClusterState) -> bool {
    let mut aggregators = state.snapshot.objects.aggregators.pods.iter().filter(|pod| !pod.meta.is_deleting);
    let is_newer = |pod: &Arc<PodView>| Some(pod.meta.created) >= state.snapshot.cluster.restored_at();
    state.is_healthy()
        && (state.snapshot.cluster.spec.aggregator.is_none() || aggregators.all(is_newer))
        && !restorable::has_pods_from_before_restore(state)
        && !dedicated::have_pods_from_before_restore(state)
        && older_etcd::seen_under_a_pod(state).is_none()
}

/// A new resource over its earlier claims needs no asking, nor does a rebuilt etcd whose nodes bear the copy out.
/// It waits for the notes of erasures, since afterwards nothing
/// shows which nodes were at risk.
pub fn restore(state: &ClusterState, is_noting_erasures: bool, out: &mut PlanBuilder) -> Result<(), Halt> {
    let Some(topology) = state.snapshot.topology.as_ref().ok().filter(|_| lacks_placement(state)) else {
        return Ok(());
    };
    if state.has_gone_back() && state.accepts_data_loss() {
        rewind::accept(state, out);
        return Err(under_way(out, "the older placement is being taken"));
    }
    let is_reborn = !state.is_recorded && state.snapshot.objects.pods.is_empty() && !state.accepts_data_loss();
    let is_proven = rebuild::awaits_keys(state) && rebuild::check(state).is_ok();
    if !is_asked(state) && !is_proven && (!is_reborn || state.has_gone_back()) {
        return Ok(());
    }
    let direct = topology.detour.as_ref().map_or(Ok(()), |why| Err(format!("the operator cannot reach etcd: {why}")));
    match direct.and_then(|()| restorable::check(state)) {
        Err(why) if is_asked(state) => {
            let advice = format!("Put that right, or remove the annotation {}.", names::RESTORE);
            out.block(Blocked::new(Gate::CopyMatchesVolumes, "placement", format!("cannot restore: {why}"), advice));
            return Ok(());
        }
        Err(_) => return Ok(()),
        Ok(_) if is_noting_erasures => {}
        Ok(saved) if is_reborn || stamp::is_fresh(state, out) => out.act(put_back(state, topology, saved)),
        Ok(_) => {}
    }
    Err(under_way(out, "the placement is being restored"))
}

fn under_way(out: &mut PlanBuilder, what: &str) -> Halt {
    out.block_in_place_of(Gate::PlacementIsCurrent, Blocked::waiting(Gate::ChangesApplied, "placement", what));
    Halt::Restore
}

/// Namespaces that etcd has stay, unless they are older than the copy's.
fn put_back(state: &ClusterState, topology: &Topology, copy: &TopologyCopy) -> Action {
    let is_newer = !topology.registry.namespaces.is_empty() && !Older::than(copy, topology).namespaces;
    let saved = TopologyCopy {
        placement: copy.placement.clone(),
        registry: topology.stored_registry.clone().filter(|_| is_newer).unwrap_or_else(|| copy.registry.clone()),
        owner: state.snapshot.cluster.uid().into(),
        versions: Versions { epoch: keys::next_epoch(state.snapshot), ..Versions::default() },
    };
    Action::RestoreTopology { saved, version: topology.version, namespaces_version: topology.versions.namespaces }
}
