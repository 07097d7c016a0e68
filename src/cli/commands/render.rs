//! `render`: the objects that the operator would create for a new cluster.

use serde_json::json;

use super::lint;
use crate::cli::arguments::{Files, Place};
use crate::cli::failure::{Result, fail};
use crate::cli::input;
use crate::cli::output::{self, Format};
use crate::cli::rendered::objects;
use crate::render::desired;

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
