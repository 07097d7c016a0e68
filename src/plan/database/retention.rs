//! Changing a retention. Nodes read it only at start, and then erase whatever is older.

use crate::api::{Gate, M3DBCluster, duration, names};
use crate::m3::namespace::Registry;
use crate::plan::output::{Blocked, Kind, PlanBuilder, Purpose, Target, Verdict};
use crate::plan::state::{Ask, ClusterState, Slot};
use crate::render::metadata::MarkChanges;

fn entries(cluster: &M3DBCluster) -> impl Iterator<Item = &str> {
    let annotation = cluster.annotation(names::SHORTEN_RETENTION);
    annotation.into_iter().flat_map(|entries| entries.split(',')).map(str::trim).filter(|entry| !entry.is_empty())
}

pub fn has_consent(cluster: &M3DBCluster, name: &str, nanos: i64) -> bool {
    entries(cluster).filter_map(parse).any(|entry| entry == (&spelt(name), nanos))
}

fn parse(entry: &str) -> Option<(&str, i64)> {
    let (name, period) = entry.rsplit_once('=')?;
    Some((name, duration::parse(period)?))
}

/// The value of the annotation that lets this namespace have this retention. A comma in the name is spelt `/`, which
/// no name has.
pub fn consent(name: &str, nanos: i64) -> String {
    format!("{}={}", spelt(name), duration::format(nanos))
}

fn spelt(name: &str) -> String {
    name.trim().replace(',', "/")
}

pub fn consented(state: &ClusterState, name: &str, from: i64, to: i64) -> Verdict {
    let is_given = || has_consent(&state.snapshot.cluster, name, to);
    state.gate((to < from && state.was_initialised && !is_given()).then(|| {
        let [old, new, lost] = [from, to, from - to].map(duration::format);
        let message =
            format!("the retention of {name} would go from {old} to {new}, which erases its oldest {lost} of data");
        let (object, advice) = (format!("namespace {name}"), "Set the retention back, or consent");
        let blocked = Blocked::new(Gate::RetentionConsented, object, message, advice);
        state.asking(Ask::ShortenRetention(&consent(name, to)), blocked)
    }))
}

/// A consent that stayed would cover the same edit a second time.
pub fn spend_consent(state: &ClusterState, registry: &Registry, out: &mut PlanBuilder) {
    let cluster = &state.snapshot.cluster;
    if let Some(entry) = entries(cluster).find(|entry| parse(entry).is_none()) {
        let object = Kind::Cluster.named(cluster.name());
        let message = format!("{} on {object} has {entry:?}, and must be as in metrics=3d", names::SHORTEN_RETENTION);
        out.block(Blocked::new(Gate::AnnotationValid, object, message, "Correct the annotation, or remove it."));
    }
    let is_spent = |entry: &&str| {
        registry.namespaces.iter().any(|(name, stored)| parse(entry) == Some((&spelt(name), stored.retention_nanos())))
    };
    let (spent, left): (Vec<_>, Vec<_>) = entries(cluster).partition(is_spent);
    if !spent.is_empty() {
        let left = Some(left.join(",")).filter(|left| !left.is_empty());
        let changes = MarkChanges::default().annotate(names::SHORTEN_RETENTION, left.as_deref());
        out.mark(Target::cluster(cluster), changes, Purpose::Progress, "remove the consent to a shorter retention");
    }
}

/// Marks each set as in need of a restart. Returns whether one has yet to be marked.
pub fn require_restart(state: &ClusterState, name: &str, out: &mut PlanBuilder) -> bool {
    let mut is_pending = false;
    for (_, set) in state.sets().filter(|(_, set)| !set.needs_restart()) {
        let changes =
            MarkChanges::default().annotate(names::RESTART_FOR, Some(&format!("the new retention of {name}")));
        out.mark(Kind::Set.target(&set.meta), changes, Purpose::Progress, "note that it needs a restart");
        is_pending = true;
    }
    is_pending
}

/// Pods carry their set's need of a restart too, since they outlive a set that is deleted with `--cascade=orphan`.
pub fn remember_restarts(state: &ClusterState, out: &mut PlanBuilder) {
    for (group, set) in state.sets().filter(|(_, set)| set.update_revision.is_some() && !set.was_edited_by_hand()) {
        let mut pods = group.slots.iter().filter(|slot| !slot.is_outdated).filter_map(Slot::live_pod);
        let note = |why: &str| MarkChanges::default().annotate(names::RESTART_FOR, Some(why));
        if let Some(why) = set.meta.annotation(names::RESTART_FOR) {
            for pod in pods.filter(|pod| pod.meta.annotation(names::RESTART_FOR).is_none()) {
                out.mark(Kind::Pod.target(&pod.meta), note(why), Purpose::Identity, "note that it needs a restart");
            }
        } else if let Some(why) = pods.find_map(|pod| pod.meta.annotation(names::RESTART_FOR)) {
            out.mark(Kind::Set.target(&set.meta), note(why), Purpose::Progress, "note that it needs a restart");
        }
    }
}
