//! Deleting the resource. Its keys go from etcd; its claims stay, as a StatefulSet's do.

use super::action::{Action, Cleanup, Kind};
use super::draft::{self, Blocked, Draft, delete};
use super::fleet::Fleet;
use super::{coordinators, copy, gates, identity};
use crate::api::{Gate, names};

/// A pod on a dead machine never stops.
const LONGEST_WAIT_FOR_PODS: i64 = 60;

pub(super) fn plan(fleet: &Fleet, draft: &mut Draft) {
    let (cluster, objects) = (&fleet.snapshot.cluster, &fleet.snapshot.objects);
    let has_finalizer = |name: &str| cluster.metadata.finalizers.iter().flatten().any(|finalizer| finalizer == name);
    if !has_finalizer(names::FINALIZER) {
        return;
    }
    if cluster.spec.frozen {
        identity::plan(fleet, draft);
        return draft.block(draft::frozen("delete it"));
    }
    // Nodes that live on, as after `--cascade=orphan`, or that were never ours, still need the keys.
    let is_orphaning = has_finalizer("orphan") || fleet.sets().any(|(_, set)| set.meta.owner.is_none());
    if cluster.spec.keep_etcd_data_on_delete || is_orphaning || !fleet.strangers.is_empty() || fleet.distrust.is_some()
    {
        return draft.act(Action::Finalize(Cleanup::KeepKeys));
    }
    let Some(topology) = fleet.topology else {
        if !fleet.was_initialised && fleet.slots().all(|slot| slot.health.is_none()) {
            return draft.act(Action::Finalize(Cleanup::KeepKeys));
        }
        identity::plan(fleet, draft);
        let advice = "Make etcd reachable, or set spec.keepEtcdDataOnDelete to delete the cluster without its keys.";
        return draft
            .blockers
            .extend(gates::topology_unknown(fleet).map(|blocked| Blocked { advice: advice.into(), ..blocked }));
    };
    // With the claims, this copy is all that it takes to bring the cluster back.
    if copy::keep(fleet, draft) {
        return;
    }
    // In a Kubernetes namespace that is being deleted no copy can be made, and the claims go too.
    let takes_no_copy = fleet.snapshot.refusals.values().any(|refusal| refusal.message.contains("being terminated"));
    if !copy::is_current(fleet, topology) && !takes_no_copy {
        return draft.act(Action::Finalize(Cleanup::KeepKeys));
    }
    // A starting coordinator writes a key of its own, so the pods go first, unless we work through them.
    if topology.detour.is_none() {
        let sets = fleet.sets().filter(|(_, set)| !set.meta.is_deleting);
        draft.actions.extend(sets.map(|(_, set)| delete(Kind::Set.target(&set.meta), "the cluster is being deleted")));
        let deployment = coordinators::deployment(fleet).filter(|it| !it.meta.is_deleting);
        draft
            .actions
            .extend(deployment.map(|it| delete(Kind::Deployment.target(&it.meta), "the cluster is being deleted")));
        let since = cluster.metadata.deletion_timestamp.as_ref().map_or(0, |time| time.0.as_second());
        let may_run =
            objects.pods.iter().chain(&objects.coordinators).any(|pod| pod.is_running || !pod.meta.is_deleting);
        if !draft.actions.is_empty() || (may_run && fleet.snapshot.now < since + LONGEST_WAIT_FOR_PODS) {
            return draft.block(Blocked::waiting(
                Gate::ChangesApplied,
                "pods",
                "the cluster is being deleted; its pods stop first",
            ));
        }
    }
    draft.act(Action::Finalize(Cleanup::DeleteKeys));
}
