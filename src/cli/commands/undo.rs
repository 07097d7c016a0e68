//! `undo`: bring back the pod fields of an earlier revision.

use kube::api::{DynamicObject, Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use super::steer;
use crate::api::{Coordinator, M3DBCluster, Spec, Tier};
use crate::cli::arguments::Undo;
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::output::{self, note, say};
use crate::cli::returns::{Return, returns};
use crate::cli::session::{Session, unless_edited};
use crate::cli::{confirm, diff};
use crate::observe::parse;
use crate::plan::Kind;
use crate::render::config_map::ConfigData;
use crate::render::drop_nulls;

pub(super) async fn run(session: &Session, request: &Undo) -> Result {
    let (name, wanted) = (&request.cluster.name, request.to_revision.as_deref());
    let sight = steer::settled(session, name).await?;
    let (cluster, history) = (&sight.cluster, session.command("history", name));
    let returns = returns(sight.status(), request.tier, wanted);
    if returns.is_empty() {
        let what = wanted.map_or("earlier revision that completed".into(), |wanted| format!("revision {wanted}"));
        return fail(format!("{name} has no {what}; see: {history}"));
    }
    if let Some(it) = returns.iter().find(|it| it.to.revision == it.from) {
        return say(&format!("m3dbcluster/{name}: the spec is at revision {} already", it.from));
    }
    let (mut restored, mut own_config) = (cluster.spec.clone(), None);
    for Return { tier, to, .. } in &returns {
        match tier {
            Tier::Nodes => {
                let revision = session.revision(name, &to.revision).await?;
                (restored, own_config) = (revision.restore(&restored), revision.own_config);
            }
            Tier::Etcd | Tier::Aggregators => {}
            Tier::Coordinators => {
                let earlier = session.coordinator_revision(name, &to.revision).await?;
                restored.coordinator =
                    restored.coordinator.map(|it| Coordinator { replicas: it.replicas, ..earlier }.into());
            }
        }
    }
    if restored.manages_etcd() != cluster.spec.manages_etcd()
        && sight.status().etcd.as_ref().is_some_and(|it| it.healthy > 0)
    {
        return fail(format!(
            "that revision of {name} ran on another etcd, whose keys may be out of date; edit the spec instead"
        ));
    }
    let config = match restored.own_config_map().zip(own_config.as_ref()) {
        Some((name, content)) => ConfigEdit::needed(session, name, content).await?,
        None => None,
    };

    let target = returns.iter().map(Return::target).collect::<Vec<_>>().join(" and ");
    let mut changes = diff::between("spec", &fields(&cluster.spec), &fields(&restored));
    changes.extend(config.iter().flat_map(ConfigEdit::changes));
    say(&format!("Going back to {target} changes:"))?;
    output::print(&changes.iter().map(diff::Change::text).collect::<String>())?;
    if let Some((it, healthy)) = returns.iter().find_map(|it| Some((it, it.leaves?))) {
        let (revision, image, pods) = (&healthy.revision, &healthy.image, it.tier.name());
        note(&format!("Revision {revision} ({image}) was rolled out in full, and the {pods} would leave it."));
        if !request.dry_run && !request.yes {
            confirm::by_name("cluster", name)?;
        }
    }

    let (api, patch) = (session.scope(Kind::Cluster).api, patch(cluster, &restored)?);
    // Tried first, so that a refusal leaves the ConfigMap alone too.
    api.patch(name, &PatchParams::default().dry_run(), &patch).await?;
    if request.dry_run {
        return say("This was a dry run, so nothing was changed.");
    }
    if let Some(config) = config {
        config.write(session).await?;
    }
    api.patch(name, &PatchParams::default(), &patch).await?;
    // An update of the nodes that was pending all along is nobody's to approve here.
    if returns.iter().any(|it| it.tier == Tier::Nodes) {
        steer::approve(session, name, None).await.map_err(|failure| {
            Failure::new(format!("the spec is set back, but its update is not approved: {}", failure.message))
        })?;
    }
    steer::say_done(session, name, &format!("going back to {target}")).await
}

/// It fails if the spec is no longer the one whose changes were shown.
fn patch(cluster: &M3DBCluster, restored: &Spec) -> Result<Patch<()>> {
    let (from, to) = (fields(&cluster.spec), fields(restored));
    let mut operations = Vec::new();
    for key in json!(restored).as_object().into_iter().flatten().map(|(key, _)| key).filter(|key| from[key] != to[key])
    {
        operations.push(match to.get(key) {
            Some(value) => json!({"op": "add", "path": format!("/spec/{key}"), "value": value}),
            None => json!({"op": "remove", "path": format!("/spec/{key}")}),
        });
    }
    unless_edited(cluster.metadata.generation, operations)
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

/// A user's own ConfigMap, and the earlier content that it is to get.
struct ConfigEdit<'a> {
    name: &'a str,
    current: Option<DynamicObject>,
    content: &'a ConfigData,
}

impl<'a> ConfigEdit<'a> {
    async fn needed(session: &Session, name: &'a str, content: &'a ConfigData) -> Result<Option<Self>> {
        let current = session.scope(Kind::Config).get(name).await?;
        let differs = current.as_ref().is_none_or(|it| parse::config_data(it) != *content);
        Ok(differs.then_some(Self { name, current, content }))
    }

    fn changes(&self) -> Vec<diff::Change> {
        let (from, to) = (self.current.as_ref().map(parse::config_data).unwrap_or_default(), self.content);
        let field = |part: &str| format!("configmap/{} {part}", self.name);
        let mut changes = diff::between(&field("data"), &json!(from.data), &json!(to.data));
        changes.extend(diff::between(&field("binaryData"), &json!(from.binary_data), &json!(to.binary_data)));
        changes
    }

    async fn write(self, session: &Session) -> Result {
        let (scope, name) = (session.scope(Kind::Config), self.name);
        let (data, binary) = (json!(self.content.data), json!(self.content.binary_data));
        match self.current {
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
}
