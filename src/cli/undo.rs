//! `undo`: bring back the pod fields of an earlier revision.

use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use super::output::{self, say};
use super::session::Session;
use super::{Failure, Result, diff, fail, steer};
use crate::api::{HistoryEntry, Outcome, Spec, Status, names};
use crate::observe::parse;
use crate::plan::Kind;
use crate::render::config::ConfigData;
use crate::render::drop_nulls;
use crate::render::revision::Revision;

pub(super) async fn run(session: &Session, name: &str, wanted: Option<&str>) -> Result {
    let sight = steer::settled(session, name).await?;
    let (cluster, history) = (&sight.cluster, session.command("history", name));
    let entry = choose(sight.status(), wanted).ok_or_else(|| match wanted {
        Some(wanted) => Failure::new(format!("{name} has no revision {wanted}; see: {history}")),
        None => Failure::new(format!("{name} has no earlier revision that completed; see: {history}")),
    })?;
    if entry.revision == sight.status().revision {
        return say(&format!("m3dbcluster/{name}: the spec is at revision {} already", entry.revision));
    }
    let stored = names::revision(name, &entry.revision);
    let revision = session.scope(Kind::Config).get(&stored).await?;
    let Some(revision) = revision.and_then(|it| Revision::from_stored(&parse::config_data(&it))) else {
        return fail(format!("configmap/{stored}, which held that revision, is gone or damaged"));
    };
    let restored = revision.restore(&cluster.spec);
    let (from, to) = (fields(&cluster.spec), fields(&restored));
    let mut operations =
        vec![json!({"op": "test", "path": "/metadata/generation", "value": cluster.metadata.generation})];
    for key in json!(restored).as_object().into_iter().flatten().map(|(key, _)| key).filter(|key| from[key] != to[key])
    {
        operations.push(match to.get(key) {
            Some(value) => json!({"op": "add", "path": format!("/spec/{key}"), "value": value}),
            None => json!({"op": "remove", "path": format!("/spec/{key}")}),
        });
    }
    let patch = Patch::<()>::Json(serde_json::from_value(operations.into())?);
    let api = session.scope(Kind::Cluster).api;
    // Tried first, so that a refusal leaves the ConfigMap alone too.
    api.patch(name, &PatchParams::default().dry_run(), &patch).await?;
    if let Some((config_map, content)) = restored.own_config_map().zip(revision.own_config.as_ref()) {
        restore_config(session, config_map, content).await?;
    }
    api.patch(name, &PatchParams::default(), &patch).await?;
    output::print(&diff::between("spec", &from, &to).iter().map(diff::Change::text).collect::<String>())?;
    steer::approve(session, name, None).await.map_err(|failure| {
        Failure::new(format!("the spec is set back, but its update is not approved: {}", failure.message))
    })?;
    steer::say_done(session, name, &format!("going back to revision {} (number {})", entry.revision, entry.number))
        .await
}

fn choose<'a>(status: &'a Status, wanted: Option<&str>) -> Option<&'a HistoryEntry> {
    status.history.iter().rfind(|entry| match wanted {
        Some(wanted) => entry.revision == wanted || entry.number.to_string() == wanted,
        None => entry.outcome == Outcome::Completed && entry.revision != status.revision,
    })
}

/// Without what is unset, as a person would write it.
fn fields(spec: &Spec) -> Value {
    let tidy = |object: &mut Value| {
        let is_unset = |key: &str, value: &Value| {
            let is_blank_map =
                *value == json!({}) && matches!(key, "labels" | "annotations" | "configOverrides" | "podTemplate");
            is_blank_map || *value == "" || *value == false || *value == json!([])
        };
        object.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, value| !is_unset(key, value)));
    };
    let mut spec = json!(spec);
    drop_nulls(&mut spec);
    spec["isolationGroups"].as_array_mut().into_iter().flatten().for_each(tidy);
    tidy(&mut spec);
    spec
}

async fn restore_config(session: &Session, name: &str, content: &ConfigData) -> Result {
    let scope = session.scope(Kind::Config);
    let (data, binary) = (json!(content.data), json!(content.binary_data));
    match scope.get(name).await? {
        Some(current) if parse::config_data(&current) == *content => return Ok(()),
        Some(mut current) => {
            (current.data["data"], current.data["binaryData"]) = (data, binary);
            scope.api.replace(name, &PostParams::default(), &current).await?
        }
        None => {
            let metadata = json!({"name": name});
            let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data, "binaryData": binary});
            scope.create(object).await?
        }
    };
    say(&format!("configmap/{name}: earlier content restored"))
}
