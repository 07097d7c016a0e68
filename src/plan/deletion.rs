//! Deleting the resource. Its keys go from etcd; its claims stay, as a StatefulSet's do.

use super::output::{Action, Blocked, Cleanup, Halt, Kind, PlanBuilder, delete, frozen};
use super::state::ClusterState;
use super::{gates, identity, placement};
use crate::api::{Gate, names};
use crate::plan::state::{copy, dedicated};

/// A pod on a dead machine never stops.
const LONGEST_WAIT_FOR_PODS: i64 = 60;
/// An etcd in a Kubernetes namespace that is being deleted does not come back.
const LONGEST_WAIT_FOR_ETCD: i64 = 20;

fn has_waited(state: &ClusterState, seconds: i64) -> bool {
    state
        .snapshot
        .cluster
        .metadata
        .deletion_timestamp
        .iter()
        .all(|time| state.snapshot.now >= time.0.as_second() + seconds)
}

fn has_finalizer(state: &ClusterState, name: &str) -> bool {
    state.snapshot.cluster.metadata.finalizers.iter().flatten().any(|finalizer| finalizer == name)
}

/// Before anything is written to etcd, or a deletion would leave that behind.
pub fn add_finalizer(state: &ClusterState, out: &mut PlanBuilder) -> Result<(), Halt> {
    if has_finalizer(state, names::FINALIZER) {
        return Ok(());
    }
    out.act(Action::AddFinalizer);
    if state.was_initialised && state.is_refused(&Action::AddFinalizer) { Ok(()) } else { Err(Halt::Finalizer) }
}

pub fn plan(state: &ClusterState, out: &mut PlanBuilder) {
    let (cluster, is_namespace_ending) = (&state.snapshot.cluster, state.snapshot.is_namespace_ending);
    if !has_finalizer(state, names::FINALIZER) {
        return;
    }
    if cluster.spec.frozen {
        identity::host_ids::plan(state, |_| true, out);
        return out.block(frozen("delete it"));
    }
    // Nodes that live on, as after `--cascade=orphan`, or that were never ours, still need the keys.
    let is_orphaning = has_finalizer(state, "orphan") || state.sets().any(|(_, set)| set.meta.owner.is_none());
    if cluster.spec.keep_etcd_data_on_delete
        || is_orphaning
        || !state.foreign_members.is_empty()
        || state.distrust.is_some()
    {
        return out.act(Action::Finalize(Cleanup::KeepKeys));
    }
    let Some(topology) = state.topology else {
        let never_ran = !state.was_initialised && state.slots().all(|slot| slot.health.is_none());
        // A managed etcd may be going too, and its claims keep the keys for no other cluster than this.
        let may_be_gone = is_namespace_ending || cluster.spec.manages_etcd();
        if never_ran || (may_be_gone && has_waited(state, LONGEST_WAIT_FOR_ETCD)) {
            return out.act(Action::Finalize(Cleanup::KeepKeys));
        }
        identity::host_ids::plan(state, |_| true, out);
        let advice = "Make etcd reachable, or set spec.keepEtcdDataOnDelete to delete the cluster without its keys.";
        return out
            .block_all(gates::topology_unknown(state).map(|blocked| Blocked { advice: advice.into(), ..blocked }));
    };
    // With the claims, this copy is all that it takes to bring the cluster back. A namespace takes both with it.
    if !is_namespace_ending && placement::keep_copy::keep(state, out) {
        let message = "the cluster is being deleted; the copy of its placement is brought up to date first";
        return out.block(Blocked::waiting(Gate::ChangesApplied, "the copy of the placement", message));
    }
    if !is_namespace_ending && !copy::is_current(state, topology) {
        return out.act(Action::Finalize(Cleanup::KeepKeys));
    }
    // A starting coordinator writes a key of its own, so the pods go first, unless we work through them.
    if topology.detour.is_none() && stop_pods(state, out) {
        let message = "the cluster is being deleted; its pods stop first";
        return out.block(Blocked::waiting(Gate::ChangesApplied, "pods", message));
    }
    out.act(Action::Finalize(Cleanup::DeleteKeys));
}

/// Returns whether some have yet to stop.
fn stop_pods(state: &ClusterState, out: &mut PlanBuilder) -> bool {
    let objects = &state.snapshot.objects;
    let sets = state.sets().map(|(_, set)| set).chain(objects.aggregators.sets.iter().map(AsRef::as_ref));
    let sets = sets.map(|set| (Kind::Set, &set.meta));
    let workloads = sets.chain(dedicated::deployment(state).map(|it| (Kind::Deployment, &it.meta)));
    let left = workloads.filter(|(_, meta)| !meta.is_deleting);
    let deletions: Vec<_> =
        left.map(|(kind, meta)| delete(kind.target(meta), "the cluster is being deleted")).collect();
    let mut pods = objects.pods.iter().chain(&objects.coordinators).chain(&objects.aggregators.pods);
    let may_run = pods.any(|pod| pod.is_running || !pod.meta.is_deleting);
    let is_pending = !deletions.is_empty() || (may_run && !has_waited(state, LONGEST_WAIT_FOR_PODS));
    out.act_all(deletions);
    is_pending
}
