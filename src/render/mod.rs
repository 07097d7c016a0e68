//! From a spec to the objects and M3 settings that it asks for.

pub mod backup;
pub mod budget;
pub mod config;
pub mod coordinator;
pub mod downsampling;
pub mod job;
pub mod legacy;
pub mod metadata;
pub mod namespace;
mod overrides;
mod own_config;
pub mod pod;
pub mod revision;
pub mod saved_set;
pub mod service;
pub mod settings;
pub mod stateful_set;

use serde_json::Value;

use crate::api::{Invalid, M3DBCluster, validate};
use config::{Config, ConfigData};
use metadata::Marks;
use namespace::WantedNamespace;
use service::WantedService;
use stateful_set::WantedGroup;

/// All that follows from one valid spec. It is computed once for each generation, not for each plan.
#[derive(Clone, Debug)]
pub struct Desired {
    /// The revision of all the groups together, and what to keep of it.
    pub revision: String,
    pub stored_revision: ConfigData,
    pub config: Config,
    pub services: [WantedService; 2],
    pub groups: Vec<WantedGroup>,
    /// What every set carries besides its selector's labels.
    pub set_marks: Marks,
    pub namespaces: Vec<WantedNamespace>,
    pub coordinator: Option<coordinator::WantedCoordinator>,
    pub downsampling: Option<downsampling::LocalDownsampling>,
    pub settings: settings::Settings,
}

/// `own_config` is the content of `spec.configMapName`, if that ConfigMap exists.
pub fn desired(cluster: &M3DBCluster, own_config: Option<&ConfigData>) -> Result<Desired, Vec<Invalid>> {
    let spec = &cluster.spec;
    let invalid = validate(cluster.name(), spec);
    if !invalid.is_empty() {
        return Err(invalid);
    }
    let config = config::config(cluster, own_config).map_err(|invalid| vec![invalid])?;
    stateful_set::check_pod_template(cluster, &config).map_err(|invalid| vec![invalid])?;
    let groups: Vec<_> = spec.isolation_groups.iter().map(|group| WantedGroup::new(spec, group, &config)).collect();
    let coordinator = coordinator::coordinator(cluster, &config).map_err(|invalid| vec![invalid])?;
    Ok(Desired {
        revision: revision::name(&groups),
        stored_revision: revision::Revision::of(spec, own_config).stored(),
        services: service::services(cluster),
        groups,
        set_marks: metadata::annotated_marks(cluster, crate::api::names::COMPONENT_NODE),
        namespaces: namespace::namespaces(spec),
        downsampling: downsampling::local(cluster, &config, coordinator.as_ref()),
        coordinator,
        settings: settings::settings(cluster),
        config,
    })
}

/// A short name for some JSON. Stored objects hold these, so the method must never change.
pub fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    let hash = ring::digest::digest(&ring::digest::SHA256, value.to_string().as_bytes());
    hash.as_ref().iter().take(5).map(|byte| format!("{byte:02x}")).collect()
}

/// Except in the free-form fields, where a null means something.
pub(crate) fn drop_nulls(json: &mut Value) {
    match json {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields
                .iter_mut()
                .filter(|(name, _)| !["extendedOptions", "configOverrides", "podTemplate"].contains(&name.as_str()))
                .for_each(|(_, value)| drop_nulls(value));
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(true) | Value::Number(_) => false,
    }
}

/// An object without its unset fields.
fn compact(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !is_empty(value));
    }
    object
}
