//! `status.history`, and the ConfigMap that holds the fields of each revision in it.

use super::counts;
use crate::api::{M3DBCluster, Outcome, RolloutStatus, names};
use crate::plan::output::{Action, Kind, Object, PlanBuilder, delete};
use crate::plan::state::{ClusterState, Group, history};
use crate::render::config_map::ConfigData;
use crate::render::revision::Revision;
use crate::render::{self, Desired};

/// A revision is stored while the spec has it, since afterwards nothing else does.
pub fn keep_revisions(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) {
    let (cluster, configs) = (&state.snapshot.cluster, &state.snapshot.objects.configs);
    history::prune(state, &mut out.record_mut().history);
    let listed = cluster.status.iter().flat_map(|status| &status.history).map(|entry| entry.revision.as_str());
    let mut has_current = false;
    for config in configs.iter().filter(|config| config.revision.is_some()) {
        let revision = config.meta.name.rsplit('-').next().unwrap_or_default();
        has_current |= revision == desired.revision;
        let is_wanted = revision == state.revision || listed.clone().any(|kept| kept == revision);
        if config.meta.is_deleting {
            continue;
        } else if !is_wanted && config.meta.owner.as_deref() == Some(cluster.uid()) {
            out.act(delete(Kind::Config.target(&config.meta), "its revision is not in the history"));
        } else if revision == desired.revision && config.revision.iter().any(|it| is_damaged(cluster, desired, it)) {
            out.act(delete(Kind::Config.target(&config.meta), "it is damaged, and is made again from the spec"));
        }
    }
    if !has_current {
        let name = names::revision(cluster.name(), &desired.revision);
        out.act(Action::Create(Object::Config { name, content: desired.stored_revision.clone() }));
    }
}

/// It may differ from the spec in spelling alone, as in `1Gi` and `1024Mi`.
fn is_damaged(cluster: &M3DBCluster, desired: &Desired, stored: &ConfigData) -> bool {
    let gives_revision = |it: Revision| {
        let cluster = M3DBCluster { spec: it.restore(&cluster.spec), ..cluster.clone() };
        render::desired(&cluster, it.own_config.as_ref()).is_ok_and(|again| again.revision == desired.revision)
    };
    *stored != desired.stored_revision && !Revision::from_stored(stored).is_some_and(gives_revision)
}

fn add(state: &ClusterState, out: &mut PlanBuilder, outcome: Outcome) {
    history::note(state, &mut out.record_mut().history, state.revision, &state.snapshot.cluster.spec.image, outcome);
}

pub fn begin(state: &ClusterState, out: &mut PlanBuilder) {
    supersede(out);
    add(state, out, Outcome::InProgress);
}

pub fn supersede(out: &mut PlanBuilder) {
    history::supersede(&mut out.record_mut().history);
}

/// A restart that fails is no evidence against a revision that has completed.
pub fn set_outcome(out: &mut PlanBuilder, rollout: &RolloutStatus, outcome: Outcome) {
    let entry = out.record_mut().history.last_mut().filter(|last| last.revision == rollout.revision);
    entry.into_iter().filter(|entry| entry.outcome != Outcome::Completed).for_each(|entry| entry.outcome = outcome);
}

/// A cluster can come to a revision without a rollout: when it is new or adopted, or its spec is set back.
pub fn note_if_settled(state: &ClusterState, out: &mut PlanBuilder) {
    let last = out.record().history.last();
    let is_noted = last.is_some_and(|last| last.revision == state.revision && last.outcome == Outcome::Completed);
    let is_current =
        |group: &Group| !group.has_other_revision() && counts::is_reported(group) && !group.has_outdated_pods();
    if !is_noted && state.is_healthy() && state.groups.iter().all(is_current) {
        if last.is_some() {
            out.require_live_read();
        }
        add(state, out, Outcome::Completed);
    }
}
