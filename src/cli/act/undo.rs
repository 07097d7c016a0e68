//! Bringing back the pod fields of an earlier revision.

use kube::api::{DynamicObject, Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use super::returns::{Return, returns};
use super::settle::settled;
use super::steer;
use crate::api::{Coordinator, M3DBCluster, Spec, Status, Tier, last_completed};
use crate::cli::diff::{self, Change};
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::session::{Session, unless_edited};
use crate::cli::verdict::Sight;
use crate::observe::parse;
use crate::plan::Kind;
use crate::render::config_map::ConfigData;
use crate::render::drop_nulls;

pub enum Undo {
    /// Why there is nothing to do.
    Needless(String),
    Due(Box<Undoing>),
}

pub struct Undoing {
    /// What it was judged by.
    pub sight: Sight,
    /// The revisions that it returns to.
    pub target: String,
    pub changes: Vec<Change>,
    /// What a person has to confirm by typing the cluster's name.
    pub warning: Option<String>,
    /// An update of the nodes that was pending all along is nobody's to approve here.
    pub approves: bool,
    patch: Patch<()>,
    config: Option<ConfigEdit>,
}

pub fn is_possible(status: &Status) -> bool {
    !returns(status, None, None).is_empty()
}

/// What an approval would roll out: the edits since the last rollout that completed.
pub async fn pending_changes(session: &Session, sight: &Sight) -> Result<Vec<Change>> {
    let cluster = &sight.cluster;
    let Some(last) = last_completed(&sight.status().history) else { return Ok(Vec::new()) };
    let revision = session.revision(cluster.name(), &last.revision).await?;
    let mut changes = diff::between("spec", &fields(&revision.restore(&cluster.spec)), &fields(&cluster.spec));
    for it in sight.status().groups.iter().filter(|it| it.members != it.desired) {
        let field = format!("the nodes of group {}", it.name);
        changes.extend(diff::between(&field, &it.members.into(), &it.desired.into()));
    }
    if let Some((earlier, now)) = revision.own_config.zip(session.own_config(cluster).await?) {
        changes.extend(diff::between("config", &json!(earlier.data), &json!(now.data)));
    }
    Ok(changes)
}

pub async fn prepare(session: &Session, name: &str, tier: Option<Tier>, wanted: Option<&str>) -> Result<Undo> {
    let sight = settled(session, name).await?;
    let (cluster, history) = (&sight.cluster, session.command("history", name));
    let returns = returns(sight.status(), tier, wanted);
    if returns.is_empty() {
        let what = wanted.map_or("earlier revision that completed".into(), |wanted| format!("revision {wanted}"));
        return fail(format!("{name} has no {what}; see: {history}"));
    }
    if let Some(it) = returns.iter().find(|it| it.to.revision == it.from) {
        return Ok(Undo::Needless(format!("the spec is at revision {} already", it.from)));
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
    let warning = returns.iter().find_map(|it| Some((it.tier.name(), it.leaves?))).map(|(pods, healthy)| {
        let (revision, image) = (&healthy.revision, &healthy.image);
        format!("Revision {revision} ({image}) was rolled out in full, and the {pods} would leave it.")
    });
    let (patch, approves) = (patch(cluster, &restored)?, returns.iter().any(|it| it.tier == Tier::Nodes));
    Ok(Undo::Due(Undoing { sight, target, changes, warning, approves, patch, config }.into()))
}

impl Undoing {
    /// The user's own ConfigMap, if that is set back too, and what it is to hold.
    pub fn own_config(&self) -> Option<(&str, &ConfigData)> {
        self.config.as_ref().map(|it| (it.name.as_str(), &it.content))
    }

    /// The cluster as the API server would store it.
    pub async fn rehearse(&self, session: &Session) -> Result<DynamicObject> {
        let api = session.scope(Kind::Cluster).api;
        Ok(api.patch(self.sight.cluster.name(), &PatchParams::default().dry_run(), &self.patch).await?)
    }

    pub fn effect(&self) -> String {
        format!("going back to {}", self.target)
    }

    /// Returns its effect.
    pub async fn make(&self, session: &Session) -> Result<String> {
        let Some(config) = &self.config else { return self.set_spec_back(session).await };
        // Tried first, so that a refusal leaves the ConfigMap alone too.
        self.rehearse(session).await?;
        config.write(session).await?;
        let outcome = self.set_spec_back(session).await;
        outcome.map_err(|it| {
            Failure::new(format!("configmap/{} has its earlier content again, but: {}", config.name, it.message))
        })
    }

    async fn set_spec_back(&self, session: &Session) -> Result<String> {
        let name = self.sight.cluster.name();
        let stored = session.scope(Kind::Cluster).api.patch(name, &PatchParams::default(), &self.patch).await?;
        let (generation, unapproved) =
            (stored.metadata.generation, "the spec is set back, but its update is not approved");
        if self.approves {
            let approval = steer::approve(session, name, None, generation).await;
            let is_given = approval.map_err(|it| Failure::new(format!("{unapproved}: {}", it.message)))?;
            if !is_given && session.cluster(name).await?.metadata.generation != generation {
                return fail(format!("{unapproved}, since somebody has edited it again"));
            }
        }
        Ok(self.effect())
    }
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
struct ConfigEdit {
    name: String,
    current: Option<DynamicObject>,
    content: ConfigData,
}

impl ConfigEdit {
    async fn needed(session: &Session, name: &str, content: &ConfigData) -> Result<Option<Self>> {
        let current = session.scope(Kind::Config).get(name).await?;
        let differs = current.as_ref().is_none_or(|it| parse::config_data(it) != *content);
        Ok(differs.then_some(Self { name: name.into(), current, content: content.clone() }))
    }

    fn changes(&self) -> Vec<diff::Change> {
        let (from, to) = (self.current.as_ref().map(parse::config_data).unwrap_or_default(), &self.content);
        let field = |part: &str| format!("configmap/{} {part}", self.name);
        let mut changes = diff::between(&field("data"), &json!(from.data), &json!(to.data));
        changes.extend(diff::between(&field("binaryData"), &json!(from.binary_data), &json!(to.binary_data)));
        changes
    }

    async fn write(&self, session: &Session) -> Result {
        let (scope, name) = (session.scope(Kind::Config), &self.name);
        let (data, binary) = (json!(self.content.data), json!(self.content.binary_data));
        match self.current.clone() {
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
        Ok(())
    }
}
