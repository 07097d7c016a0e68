//! The two Services.

use std::borrow::Cow;

use k8s_openapi::api::core::v1::ServicePort;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::json;

use super::ensure;
use crate::api::names;
use crate::plan::input::view::ServiceView;
use crate::plan::output::{Action, Kind, Object, PlanBuilder, Purpose};
use crate::plan::state::{ClusterState, dedicated, downsampling};
use crate::render::Desired;
use crate::render::metadata::component_labels;
use crate::render::service::{self, WantedService};

pub fn plan(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) {
    for (have, wanted) in pairs(state, desired) {
        if let Some(service) = ensure::exists(have, || Object::Service((*wanted).clone()), out) {
            follow_spec(service, &wanted, out);
        }
    }
}

fn find<'a>(state: &ClusterState<'a>, name: &str) -> Option<&'a ServiceView> {
    state.snapshot.objects.services.iter().map(AsRef::as_ref).find(|service| service.meta.name == name)
}

/// One of etcd's, or of the aggregators'.
pub fn keep(state: &ClusterState, wanted: &WantedService, out: &mut PlanBuilder) {
    match ensure::exists(find(state, &wanted.name), || Object::Service(wanted.clone()), out) {
        Some(service) if service.meta.owner.is_none() => ensure::owned(Kind::Service, &service.meta, out),
        Some(service) => follow_spec(service, wanted, out),
        None => {}
    }
}

pub fn remove(state: &ClusterState, name: &str, why: &'static str, out: &mut PlanBuilder) {
    ensure::gone(Kind::Service, find(state, name).map(|it| &it.meta), why, out);
}

pub fn create_missing(state: &ClusterState, desired: &Desired, out: &mut PlanBuilder) {
    for (have, wanted) in pairs(state, desired) {
        ensure::exists(have, || Object::Service(wanted.into_owned()), out);
    }
}

/// Coordinators cannot be made again from an invalid spec, and every read and write would fail meanwhile.
pub fn fall_back_to_nodes(state: &ClusterState, out: &mut PlanBuilder) {
    let stranded = dedicated::service(state).filter(|_| dedicated::are_missed(state));
    out.act_all(stranded.map(|have| Action::UpdateService {
        target: Kind::Service.target(&have.meta),
        selector: component_labels(state.snapshot.cluster.name(), names::COMPONENT_NODE),
        ports: have.ports.iter().map(|port| json!(port)).collect(),
        publish_unready: have.publishes_unready,
        keeps_senders: have.keeps_senders,
    }));
}

/// Each Service, and how it should be just now.
fn pairs<'a>(
    state: &'a ClusterState,
    desired: &'a Desired,
) -> impl Iterator<Item = (Option<&'a ServiceView>, Cow<'a, WantedService>)> {
    desired.services.iter().map(move |wanted| {
        let mut wanted = dedicated::service_meanwhile(state, desired, wanted).map_or(Cow::Borrowed(wanted), Cow::Owned);
        if let Some(keeps_senders) = downsampling::keeps_senders(state, desired).filter(|_| !wanted.headless) {
            wanted.to_mut().keeps_senders = Some(keeps_senders);
        }
        (find(state, &wanted.name), wanted)
    })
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
