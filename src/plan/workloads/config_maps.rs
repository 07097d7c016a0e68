//! The ConfigMaps with M3's config.

use crate::api::names;
use crate::plan::input::view::ConfigView;
use crate::plan::output::{Action, Kind, PlanBuilder, delete};
use crate::plan::state::ClusterState;
use crate::render::Desired;
use crate::render::config_map::ConfigData;

fn find<'a>(state: &ClusterState<'a>, name: &str) -> Option<&'a ConfigView> {
    state.snapshot.objects.configs.iter().map(AsRef::as_ref).find(|config| config.meta.name == name)
}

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
    let (objects, wanted, find) = (&state.snapshot.objects, &desired.config, |name: &str| find(state, name));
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
}

pub fn plan(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) {
    let (cluster, wanted) = (&state.snapshot.cluster, &desired.config);
    create_missing(state, desired, out);
    // Pods from the Go operator mount this one itself, so it keeps its content for as long as any does.
    let (shown, content) = (names::config_map(cluster.name()), || wanted.content.clone());
    match find(state, &shown) {
        _ if cluster.spec.own_config_map().is_some() => {}
        None => out.act(Action::CreateConfig { name: shown.clone(), content: content() }),
        Some(config) if config.digest != wanted.digest && !is_mounted(state, &shown) => {
            out.act(Action::UpdateConfig { target: Kind::Config.target(&config.meta), content: content() });
        }
        Some(_) => {}
    }
    let ours = state.snapshot.objects.configs.iter().filter(|it| it.meta.owner.as_deref() == Some(cluster.uid()));
    for config in ours.filter(|it| it.meta.name.starts_with(&shown) && !it.meta.is_deleting) {
        if !is_in_use(state, desired, &config.meta.name) {
            out.act(delete(Kind::Config.target(&config.meta), "nothing mounts it"));
        }
    }
}
