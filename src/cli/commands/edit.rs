//! `scale` and `set image`: small edits of a stored spec.

use kube::ResourceExt;
use kube::api::{DynamicObject, PatchParams, Request};
use serde_json::{Value, json};

use super::wait::Follower;
use super::{plan, steer};
use crate::api::{Tier, validate};
use crate::cli::act::settle::{require_valid, settled};
use crate::cli::act::steer::approve;
use crate::cli::arguments::{Editing, Scale};
use crate::cli::diff;
use crate::cli::failure::{Result, fail};
use crate::cli::output::{self, say};
use crate::cli::session::{Session, unless_edited};
use crate::observe::parse;
use crate::plan::Kind;

/// An update that waits stays unapproved, and so may hold the resize.
pub(super) async fn scale(session: &Session, request: &Scale) -> Result {
    let (live, _) = read(session, &request.cluster.name, &request.editing).await?;
    let mut spec = live.data["spec"].clone();
    if let Some(size) = request.nodes_per_group {
        resize_groups(&mut spec, &request.group, size)?;
    }
    for (tier, field, size) in [
        (Tier::Coordinators, "replicas", request.coordinators),
        (Tier::Etcd, "replicas", request.etcd_members),
        (Tier::Aggregators, "pairs", request.aggregator_pairs),
    ] {
        size.map_or(Ok(()), |size| set(&live, &mut spec, tier, field, size.into()))?;
    }
    edit(session, live, spec, &request.editing, false).await
}

pub(super) async fn set_image(session: &Session, name: &str, image: &str, tier: Tier, editing: &Editing) -> Result {
    let (live, has_no_other_edit) = read(session, name, editing).await?;
    let mut spec = live.data["spec"].clone();
    set(&live, &mut spec, tier, "image", image.into())?;
    edit(session, live, spec, editing, tier.is_nodes() && has_no_other_edit).await
}

/// With whether no edit is known to wait. An approval covers the whole spec, and someone else's is not ours to approve.
async fn read(session: &Session, name: &str, editing: &Editing) -> Result<(DynamicObject, bool)> {
    if editing.dry_run {
        return Ok((session.object(name).await?, false));
    }
    let (sight, live) = (settled(session, name).await?, session.object(name).await?);
    let shows_all = sight.cluster.metadata.generation == live.metadata.generation
        && require_valid(&sight).is_ok()
        && !sight.cluster.spec.hibernate;
    Ok((live, shows_all && !sight.needs_approval()))
}

fn resize_groups(spec: &mut Value, named: &[String], size: u32) -> Result {
    let Some(groups) = spec["isolationGroups"].as_array_mut() else { return fail("its spec has no isolationGroups") };
    let names: Vec<_> = groups.iter().filter_map(|it| it["name"].as_str()).collect();
    if let Some(unknown) = named.iter().find(|name| !names.contains(&name.as_str())) {
        return fail(format!("--group: there is no group {unknown}; it has {}", names.join(", ")));
    }
    let is_named = |group: &&mut Value| named.is_empty() || named.iter().any(|name| group["name"] == **name);
    groups.iter_mut().filter(is_named).for_each(|group| json_patch::merge(group, &json!({"numInstances": size})));
    Ok(())
}

fn set(live: &DynamicObject, spec: &mut Value, tier: Tier, field: &str, value: Value) -> Result {
    let (cluster, patch) = (parse::cluster(live).cluster, json!({field: value}));
    let patch = match tier {
        Tier::Nodes => patch,
        Tier::Coordinators if cluster.spec.coordinator.is_some() => json!({"coordinator": patch}),
        Tier::Aggregators if cluster.spec.aggregator.is_some() => json!({"aggregator": patch}),
        Tier::Etcd if cluster.spec.manages_etcd() => json!({"etcd": patch}),
        _ => return fail(format!("the operator runs no {} for {}", tier.name(), cluster.name())),
    };
    json_patch::merge(spec, &patch);
    Ok(())
}

async fn edit(session: &Session, live: DynamicObject, spec: Value, editing: &Editing, approves: bool) -> Result {
    let (name, changes) = (live.name_any(), diff::between("spec", &live.data["spec"], &spec));
    let tried = store(session, &live, &spec, true).await?;
    refuse_new_mistakes(&live, &tried)?;
    if editing.dry_run {
        return plan::show_edit(session, live, tried).await;
    }
    let stored = store(session, &live, &spec, false).await?;
    say(&format!("m3dbcluster/{name}{}", if changes.is_empty() { " has that already" } else { " edited" }))?;
    output::print(&changes.iter().map(diff::Change::text).collect::<String>())?;
    let approves = approves && !changes.is_empty();
    if editing.wait {
        let follower = Follower::new(session.clone(), &stored);
        return if approves { follower.approving() } else { follower }.follow(&editing.patience).await;
    }
    if approves && approve(session, &name, None, stored.metadata.generation).await? {
        return steer::say_done(session, &name, "update approved").await;
    }
    match settled(session, &name).await?.needs_approval() {
        true => say(&format!("An update waits for approval. Give it with: {}", session.command("update", &name))),
        false => say(&format!("Follow it with: {}", session.command("wait", &name))),
    }
}

/// Only if nobody has edited the spec since it was read.
async fn store(session: &Session, live: &DynamicObject, spec: &Value, dry_run: bool) -> Result<DynamicObject> {
    let patch = unless_edited(live.metadata.generation, vec![json!({"op": "add", "path": "/spec", "value": spec})])?;
    let params = PatchParams { dry_run, field_manager: Some("kubectl-m3db".into()), ..Default::default() };
    let url = session.scope(Kind::Cluster).api.resource_url().to_owned();
    let request = Request::new(url).patch(&live.name_any(), &params, &patch)?;
    match session.write(&format!("m3dbcluster/{}", live.name_any()), request).await {
        Err(_) if session.object(&live.name_any()).await?.metadata.generation != live.metadata.generation => {
            fail("somebody has just edited its spec; nothing was changed, so run this again")
        }
        outcome => outcome,
    }
}

/// One that the spec has already must not stand in the way of a correction.
fn refuse_new_mistakes(live: &DynamicObject, edited: &DynamicObject) -> Result {
    let [before, after] = [live, edited].map(|it| validate(&it.name_any(), &parse::cluster(it).cluster.spec));
    match after.iter().find(|it| !before.contains(it)) {
        Some(mistake) => fail(format!("{} {}; nothing was changed", mistake.field, mistake.problem)),
        None => Ok(()),
    }
}
