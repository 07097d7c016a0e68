//! From a spec to the objects and M3 settings that it asks for.

pub mod aggregator;
mod aggregator_config;
pub mod budget;
pub(crate) mod config;
pub mod config_map;
pub mod coordinator;
pub mod copy;
mod desired;
pub(crate) mod downsampling;
pub mod etcd;
mod etcd_client;
pub mod etcd_record;
pub mod group;
pub mod job;
mod json;
pub mod legacy;
pub mod member;
pub mod metadata;
pub mod mover;
pub mod namespace;
pub(crate) mod network_policy;
mod overrides;
mod own_config;
pub mod pod;
pub mod pull;
pub mod revision;
pub mod rules;
pub mod saved_set;
pub mod service;
pub(crate) mod settings;
pub mod stateful_set;
pub mod volume;

use crate::api::{Invalid, M3DBCluster, validate};
use crate::m3::keys;
use config_map::ConfigData;
pub use desired::Desired;
use group::WantedGroup;
pub use json::digest;
pub(crate) use json::drop_nulls;

/// `own_config` is the content of `spec.configMapName`, if that ConfigMap exists.
pub fn desired(cluster: &M3DBCluster, own_config: Option<&ConfigData>) -> Result<Desired, Vec<Invalid>> {
    render(cluster, own_config, cluster.spec.aggregator.is_some())
}

/// The keys in etcd that are read besides the placement and the namespaces. Status has what the spec has dropped.
pub fn watched_keys(cluster: &M3DBCluster, desired: Option<&Desired>) -> Vec<String> {
    let (env, status) = (cluster.environment(), cluster.status.as_ref());
    let mut found = desired.and_then(|it| Some(it.settings.as_ref().ok()?.keys.clone())).unwrap_or_default();
    if cluster.spec.aggregator.is_some() || status.is_some_and(|it| it.aggregators.is_some()) {
        found.extend(aggregator::keys(&env));
    }
    if cluster.spec.rules.is_some() || status.is_some_and(|it| it.rules.is_some()) {
        found.extend([keys::rule_set(&env), keys::rule_namespaces(&env)]);
    }
    found
}

/// For a spec that has just lost its aggregators, whose last windows still need a coordinator that takes them.
pub fn desired_taking_results(cluster: &M3DBCluster) -> Option<Desired> {
    render(cluster, None, true).ok()
}

fn render(
    cluster: &M3DBCluster,
    own_config: Option<&ConfigData>,
    takes_results: bool,
) -> Result<Desired, Vec<Invalid>> {
    let spec = &cluster.spec;
    let mut invalid = validate(cluster.name(), spec);
    let mut part = |fields: &[&str]| {
        let own: Vec<_> = invalid.extract_if(.., |it| fields.iter().any(|field| it.field.starts_with(field))).collect();
        if own.is_empty() { Ok(()) } else { Err(own) }
    };
    let (coordinator, settings) = (part(&["spec.coordinator"]), part(&["spec.topics", "spec.runtimeOptions"]));
    let etcd =
        part(&["spec.etcd.replicas", "spec.etcd.image", "spec.etcd.resources", "spec.etcd.storage", "spec.etcd.cert"]);
    let (aggregators, rules, backups) = (part(&["spec.aggregator."]), part(&["spec.rules"]), part(&["spec.backup"]));
    if !invalid.is_empty() {
        invalid.extend(
            [coordinator, settings, etcd, aggregators, rules, backups].into_iter().filter_map(Result::err).flatten(),
        );
        return Err(invalid);
    }
    let config = config::config(cluster, own_config, takes_results).map_err(|invalid| vec![invalid])?;
    stateful_set::check_pod_template(cluster, &config).map_err(|invalid| vec![invalid])?;
    if spec.restore_from.is_some() {
        mover::data_directory(&config, "spec.restoreFrom").map_err(|invalid| vec![invalid])?;
    }
    let groups: Vec<_> = spec.isolation_groups.iter().map(|group| WantedGroup::new(spec, group, &config)).collect();
    let coordinator =
        coordinator.and_then(|()| coordinator::coordinator(cluster, &config, takes_results).map_err(|it| vec![it]));
    let dedicated = coordinator.as_ref().ok();
    let downsampling = dedicated.and_then(|it| downsampling::local(cluster, &config, it.as_ref()));
    // The mistake may as well be the removal of the aggregators, or a further coordinator, so it holds everything.
    let are_several = downsampling.as_ref().is_some_and(|it| it.coordinators > 1);
    if let Some(invalid) = rules::wrong_with_several_coordinators(spec).filter(|_| are_several) {
        return Err(vec![invalid]);
    }
    let aggregators =
        aggregators.and_then(|()| aggregator::wanted(cluster, &config.etcd_endpoints).map_err(|it| vec![it]));
    let rules = rules.and_then(|()| {
        let mut found = rules::check_namespaces(spec, aggregators.iter().flatten().map(|it| it.times).next());
        found.extend(downsampling::rules_in_config(cluster, &config, dedicated.and_then(Option::as_ref)));
        if found.is_empty() { Ok(()) } else { Err(found) }
    });
    let mut stored_revision = revision::Revision::of(spec, own_config).stored();
    stored_revision.data.extend(config.with_dollars_read.iter().map(|_| (revision::DOLLARS_KEY, "true")));
    Ok(Desired {
        revision: revision::name(&groups),
        stored_revision,
        services: service::services(cluster),
        groups,
        set_marks: metadata::annotated_marks(cluster, crate::api::names::COMPONENT_NODE),
        namespaces: namespace::namespaces(spec),
        downsampling,
        coordinator: boxed(coordinator),
        etcd: boxed(etcd.map(|()| etcd::wanted(cluster))),
        aggregators: boxed(aggregators),
        rules,
        backups: boxed(backups.and_then(|()| mover::wanted(cluster, &config).map_err(|it| vec![it]))),
        settings: settings.map(|()| settings::settings(cluster)),
        config,
    })
}

/// A cluster without the part would keep room for it all the same.
fn boxed<T, E>(part: Result<Option<T>, E>) -> Result<Option<Box<T>>, E> {
    Ok(part?.map(Box::new))
}

/// What `desired` refuses. Without the user's own ConfigMap, it is all that does not depend on that.
pub fn mistakes(cluster: &M3DBCluster, own_config: Option<&ConfigData>) -> Vec<Invalid> {
    let mut cluster = cluster.clone();
    if own_config.is_none() && cluster.spec.config_map_name.take().is_some() && cluster.spec.etcd_endpoints.is_empty() {
        cluster.spec.etcd_endpoints = vec!["https://etcd:2379".into()];
    }
    desired(&cluster, own_config).map_or_else(|all| all, |it| it.mistakes().cloned().collect())
}
