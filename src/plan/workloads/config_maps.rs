//! The ConfigMaps with M3's config.

use std::collections::BTreeSet;

use super::ensure;
use crate::api::names;
use crate::plan::output::{Action, Kind, PlanBuilder};
use crate::plan::state::ClusterState;
use crate::render::Desired;

fn is_mounted(state: &ClusterState, name: &str) -> bool {
    let objects = &state.snapshot.objects;
    objects.sets.iter().any(|set| set.config == name)
        || objects.deployments.iter().any(|deployment| deployment.config == name)
        || objects.pods.iter().chain(&objects.coordinators).any(|pod| pod.config == name)
}

/// Whether the spec or a pod needs it, whoever owns it.
pub fn is_in_use(state: &ClusterState, desired: &Desired, name: &str) -> bool {
    let cluster = &state.snapshot.cluster;
    name == desired.config.copy
        || name == cluster.spec.own_config_map().unwrap_or(&names::config_map(cluster.name()))
        || desired.coordinators().is_some_and(|wanted| wanted.config_name == name)
        || is_mounted(state, name)
}

/// Those without which no pod could start.
pub fn create_missing(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) {
    ensure::config_exists(state, &desired.config.copy, &desired.config.content, out);
    let mut known = BTreeSet::from([&desired.config.copy]);
    for set in state.snapshot.objects.sets.iter().filter(|set| state.config(&set.config).is_none()) {
        let content = set.meta.annotation(names::MOUNTED_CONFIG).and_then(|json| serde_json::from_str(json).ok());
        if let Some(content) = content.filter(|_| known.insert(&set.config)) {
            ensure::config_exists(state, &set.config, &content, out);
        }
    }
}

pub fn plan(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) {
    let (cluster, wanted) = (&state.snapshot.cluster, &desired.config);
    create_missing(state, desired, out);
    if wanted.with_dollars_read.as_ref() == Some(&wanted.content) {
        out.notice(
            "From the next edit on, $word and $$ in spec.configOverrides are text. For a variable, write ${NAME}."
                .into(),
        );
    }
    // Pods from the Go operator mount this one itself, so it keeps its content for as long as any does.
    let shown = names::config_map(cluster.name());
    if cluster.spec.own_config_map().is_none()
        && let Some(config) = ensure::config_exists(state, &shown, &wanted.content, out)
        && config.digest != wanted.digest
        && !is_mounted(state, &shown)
    {
        out.act(Action::UpdateConfig { target: Kind::Config.target(&config.meta), content: wanted.content.clone() });
    }
    for config in state.own_configs().filter(|it| it.meta.name.starts_with(&shown)) {
        let unused = Some(&config.meta).filter(|meta| !is_in_use(state, desired, &meta.name));
        ensure::gone(Kind::Config, unused, "nothing mounts it", out);
    }
}
