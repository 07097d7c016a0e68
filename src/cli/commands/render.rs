//! `render`: the objects that the operator would create for a new cluster.

use serde_json::{Value, json};

use super::lint;
use crate::api::{M3DBCluster, names};
use crate::cli::arguments::{Files, Place};
use crate::cli::failure::{Result, fail};
use crate::cli::input;
use crate::cli::output::{self, Format};
use crate::render::budget::Budget;
use crate::render::config_map::config_map;
use crate::render::{Desired, coordinator, desired, drop_nulls, service, stateful_set};

pub(super) fn run(place: &Place, files: &Files, format: Option<Format>) -> Result {
    let documents = input::read(files, place, &place.offline_namespace())?;
    lint::require_valid(&documents)?;
    let clusters = documents.iter().filter(|document| document.is_cluster()).map(lint::cluster);
    let mut clusters = clusters.collect::<Result<Vec<_>>>()?;
    clusters.sort_by_key(|cluster| cluster.environment());
    let mut all = Vec::new();
    for cluster in clusters {
        let config = input::own_config(&documents, &cluster)?;
        if let (Some(name), None) = (cluster.spec.own_config_map(), &config) {
            return fail(format!("the pods of {} depend on configmap/{name}; add it with another -f", cluster.name()));
        }
        let desired = desired(&cluster, config.as_ref());
        let problems = desired.as_ref().map_or_else(Vec::clone, |it| it.mistakes().cloned().collect());
        let Some(desired) = desired.ok().filter(|_| problems.is_empty()) else {
            return fail(problems.iter().map(|it| format!("{it}\n")).collect::<String>());
        };
        all.extend(objects(&cluster, &desired));
    }
    if format == Some(Format::Json) {
        return output::print(&Format::Json.text(&json!({"apiVersion": "v1", "kind": "List", "items": all}))?);
    }
    all.iter().try_for_each(|object| output::print(&format!("---\n{}", Format::Yaml.text(object)?)))
}

fn objects(cluster: &M3DBCluster, desired: &Desired) -> Vec<Value> {
    let (name, config) = (cluster.name(), &desired.config);
    let mut objects = Vec::new();
    if cluster.spec.own_config_map().is_none() {
        objects.push(config_map(cluster, &names::config_map(name), &config.content));
    }
    objects.push(config_map(cluster, &config.copy, &config.content));
    objects.push(config_map(cluster, &names::revision(name, &desired.revision), &desired.stored_revision));
    objects.extend(desired.services.iter().map(|wanted| service::service(cluster, wanted)));
    for (index, group) in desired.groups.iter().enumerate() {
        let set = names::stateful_set(name, index);
        objects.push(stateful_set::stateful_set(cluster, desired, group, &set, group.spec.size()).manifest);
    }
    objects.push(Budget::Open(desired.groups.iter().map(|group| group.spec.size()).sum()).object(cluster));
    if let Some(wanted) = desired.coordinators() {
        objects.push(config_map(cluster, &wanted.config_name, &wanted.config));
        objects.extend([wanted.deployment(cluster, None).manifest, coordinator::budget(cluster)]);
    }
    for object in &mut objects {
        // Its owner has no UID yet.
        object["metadata"]["ownerReferences"].take();
        drop_nulls(object);
        object.sort_all_objects();
    }
    objects
}
