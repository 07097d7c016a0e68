//! From a spec to the objects and M3 settings that it asks for.

pub mod backup;
pub mod budget;
pub(crate) mod config;
pub mod config_map;
pub mod coordinator;
mod desired;
pub(crate) mod downsampling;
pub mod group;
pub mod job;
mod json;
pub mod legacy;
pub mod metadata;
pub mod namespace;
pub(crate) mod network_policy;
mod overrides;
mod own_config;
pub mod pod;
pub mod revision;
pub mod saved_set;
pub mod service;
pub(crate) mod settings;
pub mod stateful_set;
pub mod volume;

use crate::api::{Invalid, M3DBCluster, validate};
use config_map::ConfigData;
pub use desired::Desired;
use group::WantedGroup;
pub use json::digest;
pub(crate) use json::drop_nulls;

/// `own_config` is the content of `spec.configMapName`, if that ConfigMap exists.
pub fn desired(cluster: &M3DBCluster, own_config: Option<&ConfigData>) -> Result<Desired, Vec<Invalid>> {
    let spec = &cluster.spec;
    let mut invalid = validate(cluster.name(), spec);
    let mut part = |fields: &[&str]| {
        let own: Vec<_> = invalid.extract_if(.., |it| fields.iter().any(|field| it.field.starts_with(field))).collect();
        if own.is_empty() { Ok(()) } else { Err(own) }
    };
    let (coordinator, settings) = (part(&["spec.coordinator"]), part(&["spec.topics", "spec.runtimeOptions"]));
    if !invalid.is_empty() {
        return Err([coordinator, settings]
            .into_iter()
            .filter_map(Result::err)
            .fold(invalid, |all, it| [all, it].concat()));
    }
    let config = config::config(cluster, own_config).map_err(|invalid| vec![invalid])?;
    stateful_set::check_pod_template(cluster, &config).map_err(|invalid| vec![invalid])?;
    let groups: Vec<_> = spec.isolation_groups.iter().map(|group| WantedGroup::new(spec, group, &config)).collect();
    let coordinator = coordinator.and_then(|()| coordinator::coordinator(cluster, &config).map_err(|it| vec![it]));
    let mut stored_revision = revision::Revision::of(spec, own_config).stored();
    stored_revision.data.extend(config.with_dollars_read.iter().map(|_| (revision::DOLLARS_KEY.into(), "true".into())));
    Ok(Desired {
        revision: revision::name(&groups),
        stored_revision,
        services: service::services(cluster),
        groups,
        set_marks: metadata::annotated_marks(cluster, crate::api::names::COMPONENT_NODE),
        namespaces: namespace::namespaces(spec),
        downsampling: coordinator.as_ref().ok().and_then(|it| downsampling::local(cluster, &config, it.as_ref())),
        coordinator,
        settings: settings.map(|()| settings::settings(cluster)),
        config,
    })
}

/// What `desired` refuses. Without the user's own ConfigMap, it is all that does not depend on that.
pub fn mistakes(cluster: &M3DBCluster, own_config: Option<&ConfigData>) -> Vec<Invalid> {
    let mut cluster = cluster.clone();
    if own_config.is_none() && cluster.spec.config_map_name.take().is_some() && cluster.spec.etcd_endpoints.is_empty() {
        cluster.spec.etcd_endpoints = vec!["https://etcd:2379".into()];
    }
    desired(&cluster, own_config).map_or_else(|all| all, |it| it.mistakes().cloned().collect())
}
