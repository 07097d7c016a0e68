//! `import`: make a cluster from an export and copies of its volumes. It leaves what a deleted cluster would have
//! left, and the operator takes it from there.

use serde_json::json;

use super::lint;
use super::wait::Follower;
use crate::api::names;
use crate::cli::apply;
use crate::cli::arguments::{Files, Patience, Place};
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::input;
use crate::cli::output::say;
use crate::cli::session::Session;
use crate::observe::parse;
use crate::plan::Kind;
use crate::render::copy::TopologyCopy;
use crate::render::metadata::set_labels;

pub(super) async fn run(
    session: &Session,
    place: &Place,
    files: &Files,
    name: Option<&str>,
    patience: &Patience,
) -> Result {
    let mut documents = input::read(files, place, &session.namespace)?;
    let mut clusters = documents.iter_mut().filter(|document| document.is_cluster());
    let (Some(document), None) = (clusters.next(), clusters.next()) else {
        return fail("import takes one cluster at a time");
    };
    let copy = names::copy(document.name());
    name.into_iter().for_each(|name| document.value["metadata"]["name"] = name.into());
    let cluster = lint::cluster(document)?;
    // Its downsampling rules were running already, and a recovery is no time to refuse them.
    json_patch::merge(&mut document.value, &json!({"metadata": {"annotations": {names::ACCEPT_RULES: "true"}}}));
    let Some(index) = documents.iter().position(|it| it.kind() == "ConfigMap" && it.name() == copy) else {
        return fail(format!("the input has no configmap/{copy}, so it is not what `export` wrote"));
    };
    let stored = documents.remove(index);
    let refuse = |why| Failure::new(format!("{}:{}: configmap/{copy} {why}", stored.file, stored.line("data")));
    let saved = TopologyCopy::from_stored(&parse::config_data(&stored.object()?)).map_err(refuse)?;
    lint::require_valid(&documents)?;
    let (saved, nodes) = saved.renamed(&cluster).map_err(refuse)?;

    let (session, name) = (&session.within(cluster.namespace()), cluster.name());
    if session.scope(Kind::Cluster).get(name).await?.is_some() {
        return fail(format!("m3dbcluster/{name} exists; give another name with --name, or another namespace"));
    }
    let earlier = session.scope(Kind::Config).get(&names::copy(name)).await?.as_ref().map(parse::config_data);
    let is_same = |copy: TopologyCopy| copy.placement == saved.placement && copy.registry == saved.registry;
    if earlier.as_ref().is_some_and(|it| !TopologyCopy::from_stored(it).is_ok_and(is_same)) {
        return fail(format!(
            "configmap/{} is left from another cluster; delete it if that one is not needed",
            names::copy(name)
        ));
    }
    let (mut claims, mut missing) = (Vec::new(), Vec::new());
    for node in &nodes {
        match session.scope(Kind::Claim).get(&names::claim(&node.pod)).await?.as_ref().map(parse::claim) {
            Some(claim) if claim.identity().is_some_and(|id| id != node.id && id != node.earlier_id) => {
                return fail(format!("pvc/{} is marked as the volume of another node", claim.meta.name));
            }
            Some(claim) => claims.push((node, claim)),
            None => {
                missing.push(format!("\n  {}, a copy of {}", names::claim(&node.pod), names::claim(&node.earlier_pod)))
            }
        }
    }
    if !missing.is_empty() {
        return fail(format!("create these claims in namespace {} first:{}", session.namespace, missing.concat()));
    }
    for document in &documents {
        apply::rehearse(session, document, &documents).await?;
    }

    for (node, claim) in claims {
        let annotations =
            json!({names::HOST_ID: node.id, names::VOLUME_STATE: "member", names::COPY_OF: node.earlier_id});
        let patch =
            json!({"metadata": {"labels": set_labels(name, &node.set, &node.group), "annotations": annotations}});
        session.scope(Kind::Claim).merge(&Kind::Claim.target(&claim.meta), patch).await?;
        say(&format!("pvc/{} is marked as the volume of {}", claim.meta.name, node.pod))?;
    }
    if earlier.is_none() {
        session.scope(Kind::Config).create(saved.config_map(&cluster)).await?;
    }
    documents.sort_by_key(input::Document::is_cluster);
    let mut followers = Vec::new();
    for document in &documents {
        let applied = apply::apply(session, document, false).await?;
        followers.extend(document.is_cluster().then(|| Follower::new(session.clone(), &applied)));
    }
    say(&format!("m3dbcluster/{name} applied"))?;
    futures::future::try_join_all(followers.into_iter().map(|it| it.follow(patience))).await.map(drop)
}
