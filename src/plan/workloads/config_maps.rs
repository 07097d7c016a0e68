//! The ConfigMaps with M3's config.

use crate::api::names;
use crate::plan::output::{Action, Kind, PlanBuilder, delete};
use crate::plan::state::ClusterState;
use crate::render::Desired;
use crate::render::config_map::ConfigData;

pub fn plan(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) {
    let (cluster, objects, wanted) = (&state.snapshot.cluster, &state.snapshot.objects, &desired.config);
    let find = |name: &str| objects.configs.iter().find(|config| config.meta.name == name);
    let is_mounted = |name: &str| {
        objects.sets.iter().any(|set| set.config == name)
            || objects.pods.iter().chain(&objects.coordinators).any(|pod| pod.config == name)
    };
    let mut created = Vec::new();
    let mut create = |name: &str, content: &ConfigData| {
        let action = Action::CreateConfig { name: name.into(), content: content.clone() };
        if !created.contains(&action) {
            created.push(action.clone());
            out.act(action);
        }
    };
    if find(&wanted.copy).is_none() {
        create(&wanted.copy, &wanted.content);
    }
    for set in objects.sets.iter().filter(|set| find(&set.config).is_none()) {
        if let Some(content) =
            set.meta.annotation(names::MOUNTED_CONFIG).and_then(|json| serde_json::from_str(json).ok())
        {
            create(&set.config, &content);
        }
    }

    // Pods from the Go operator mount this one itself, so it keeps its content for as long as any does.
    let shown = names::config_map(cluster.name());
    let own = cluster.spec.own_config_map();
    match find(&shown) {
        None if own.is_none() => create(&shown, &wanted.content),
        Some(config) if own.is_none() && config.digest != wanted.digest && !is_mounted(&shown) => {
            out.act(Action::UpdateConfig {
                target: Kind::Config.target(&config.meta),
                content: wanted.content.clone(),
            });
        }
        _ => {}
    }
    for config in objects.configs.iter().filter(|config| config.meta.owner.as_deref() == Some(cluster.uid())) {
        let name = config.meta.name.as_str();
        let is_coordinators = desired.coordinator.as_ref().is_some_and(|it| it.config_name == name);
        let is_wanted = is_coordinators || name == wanted.copy || name == own.unwrap_or(&shown) || is_mounted(name);
        if name.starts_with(&shown) && !is_wanted && !config.meta.is_deleting {
            out.act(delete(Kind::Config.target(&config.meta), "nothing mounts it"));
        }
    }
}
