//! Topics and runtime options. What the spec does not name is left alone.

use crate::api::Gate;
use crate::m3::keys;
use crate::m3::topic::Topic;
use crate::plan::input::{Stored, Topology};
use crate::plan::output::{Action, Blocked, PlanBuilder, Verdict};
use crate::plan::state::ClusterState;
use crate::render::settings::Settings;

pub fn plan(state: &ClusterState, wanted: &Settings, out: &mut PlanBuilder) {
    let Some(topology) = state.topology.filter(|_| !wanted.keys.is_empty()) else { return };
    if let Some(why) = &topology.detour {
        let field = if wanted.topics.is_empty() { "spec.runtimeOptions" } else { "spec.topics" };
        let message = format!("{field} can be kept only with access to etcd: {why}");
        return out.block(Blocked::new(Gate::TopologyKnown, field, message, "Let the operator reach etcd."));
    }
    for option in &wanted.options {
        // A repair that has lowered the level restores it first.
        let is_lowered = option.key.ends_with(keys::BOOTSTRAP_LEVEL) && topology.bootstrap_level.restored().is_some();
        let stored = topology.settings.get(&option.key);
        let value = option.setting.over(stored.map_or(&[], |stored| &stored.value));
        if !is_lowered && stored.is_none_or(|stored| stored.value != value) {
            let (field, key, version) = (option.field, option.key.clone(), stored.map_or(0, |stored| stored.version));
            out.act(Action::SetOption { field, key, version, value });
        }
    }
    for (index, topic) in wanted.topics.iter().enumerate() {
        converge(state, topology, index, topic, out).unwrap_or_else(|blocked| out.block(blocked));
    }
}

fn converge(state: &ClusterState, topology: &Topology, index: usize, wanted: &Topic, out: &mut PlanBuilder) -> Verdict {
    let (name, object) = (wanted.name.clone(), format!("topic {}", wanted.name));
    let refuse = |message: String, advice: &str| Blocked::new(Gate::TopicValid, &object, message, advice);
    let action = match topology.settings.get(&keys::topic(&state.snapshot.cluster.environment(), &name)) {
        None => Action::InitTopic { name, shards: wanted.shards },
        Some(Stored { version, value }) => {
            let unreadable = |error| refuse(format!("{object} in etcd cannot be read: {error}"), "Delete its key.");
            let stored = Topic::from_bytes(value).map_err(unreadable)?;
            if stored.shards != wanted.shards {
                let message = format!(
                    "spec.topics[{index}].numberOfShards is {}, but {object} has {}, which M3 cannot change",
                    wanted.shards, stored.shards
                );
                return Err(refuse(message, "Set it back, or give the topic another name."));
            }
            let mut consumers = stored.consumers.clone();
            for consumer in &wanted.consumers {
                match consumers.iter_mut().find(|known| known.service == consumer.service) {
                    Some(known) => *known = consumer.clone(),
                    None => consumers.push(consumer.clone()),
                }
            }
            if consumers == stored.consumers {
                return Ok(());
            }
            Action::SetConsumers { name, version: *version, consumers }
        }
    };
    if !state.snapshot.cluster.spec.has_external_coordinator() && state.slots().all(|slot| slot.health.is_none()) {
        return Err(Blocked::waiting(Gate::ChangesApplied, &object, format!("{object} waits for a pod to run")));
    }
    out.act(action);
    Ok(())
}
