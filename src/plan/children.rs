//! The Services and the ConfigMaps.

use std::borrow::Cow;

use k8s_openapi::api::core::v1::ServicePort;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::json;

use super::action::{Action, Kind, Purpose};
use super::draft::{PlanBuilder, delete};
use super::fleet::ClusterState;
use super::view::{Meta, ServiceView};
use super::{coordinators, downsampling};
use crate::api::names;
use crate::render::Desired;
use crate::render::config::ConfigData;
use crate::render::service::{self, WantedService};

pub(super) fn services(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) {
    let objects = &state.snapshot.objects;
    for wanted in &desired.services {
        let meanwhile = coordinators::service_meanwhile(state, desired, wanted);
        let mut wanted = meanwhile.map_or(Cow::Borrowed(wanted), Cow::Owned);
        if let Some(keeps_senders) = downsampling::keeps_senders(state, desired).filter(|_| !wanted.headless) {
            wanted.to_mut().keeps_senders = Some(keeps_senders);
        }
        match objects.services.iter().find(|service| service.meta.name == wanted.name) {
            Some(service) => follow_spec(service, &wanted, out),
            None => out.act(Action::CreateService(wanted.into_owned())),
        }
    }
}

pub(super) fn own_orphans(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) {
    let objects = &state.snapshot.objects;
    let sets = objects.sets.iter().map(|set| (Kind::Set, &set.meta));
    let services = objects.services.iter().map(|service| (Kind::Service, &service.meta));
    let configs = objects.configs.iter().map(|config| (Kind::Config, &config.meta));
    let is_ours = |kind, meta: &Meta| match kind {
        Kind::Service => desired.services.iter().any(|wanted| wanted.name == meta.name),
        Kind::Config => meta.name == desired.config.copy,
        _ => state.groups.iter().any(|group| group.set_name == meta.name),
    };
    for (kind, meta) in sets.chain(services).chain(configs) {
        if meta.owner.is_none() && !meta.is_deleting && is_ours(kind, meta) {
            out.act(Action::Own(kind.target(meta)));
        }
    }
}

/// Its type, and ports that others added, stay as they are.
fn follow_spec(have: &ServiceView, wanted: &WantedService, out: &mut PlanBuilder) {
    let target = || Kind::Service.target(&have.meta);
    let is_port = |port: &ServicePort, name: &str, number: u16| {
        let number = i32::from(number);
        port.name.as_deref() == Some(name) && port.port == number && port.target_port == Some(IntOrString::Int(number))
    };
    let stays = |port: &&ServicePort| {
        wanted.ports.iter().any(|(name, number)| is_port(port, name, *number))
            || (!service::is_our_port(port.name.as_deref().unwrap_or_default())
                && wanted.ports.iter().all(|(_, number)| i32::from(*number) != port.port))
    };
    let missing =
        || wanted.ports.iter().filter(|(name, number)| !have.ports.iter().any(|it| is_port(it, name, *number)));
    let publish_unready = wanted.headless || have.publishes_unready;
    let has_right_ports = have.ports.iter().all(|port| stays(&port)) && missing().next().is_none();
    let keeps_senders = wanted.keeps_senders.unwrap_or(have.keeps_senders);
    let has_right_switches = (have.publishes_unready, have.keeps_senders) == (publish_unready, keeps_senders);
    if !has_right_ports || have.selector != wanted.selector || !has_right_switches {
        let kept = have.ports.iter().filter(stays).map(|port| json!(port));
        let ports = kept.chain(missing().map(|(name, number)| service::port(name, *number))).collect();
        return out.act(Action::UpdateService {
            target: target(),
            selector: wanted.selector.clone(),
            ports,
            publish_unready,
            keeps_senders,
        });
    }
    let changes = have.meta.marks.changes_towards(&wanted.marks);
    if !changes.is_empty() {
        out.mark(target(), changes, Purpose::Upkeep, "follow the spec's labels and annotations");
    }
}

pub(super) fn configs(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) {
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

/// A template may only name a config that exists.
pub(super) fn has_config(state: &ClusterState, desired: &Desired) -> bool {
    state.snapshot.objects.configs.iter().any(|config| config.meta.name == desired.config.copy)
}
