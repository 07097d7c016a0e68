//! `export`: all that `import` needs besides the volumes, as ordinary manifests without a namespace.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::api::names;
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::output::{self, Format};
use crate::cli::session::Session;
use crate::m3::placement::ShardState;
use crate::observe::parse;
use crate::plan::Kind;
use crate::render::config_map::ConfigData;
use crate::render::copy::{TopologyCopy, Versions};

pub(super) async fn run(session: &Session, name: &str, folder: Option<&Path>) -> Result {
    let text = manifests(session, name).await?;
    let Some(folder) = folder else { return output::print(&text) };
    let path = folder.join(format!("{}.{name}.yaml", session.namespace));
    // An earlier export stays whole until this one is.
    let partial = path.with_extension("partial");
    let written =
        fs::create_dir_all(folder).and_then(|()| fs::write(&partial, text)).and_then(|()| fs::rename(&partial, &path));
    written.map_err(|error| Failure::new(format!("{}: {error}", path.display())))?;
    output::say(&format!("Wrote {}", path.display()))
}

async fn manifests(session: &Session, name: &str) -> Result<String> {
    let (object, copy) = (session.object(name).await?, names::copy(name));
    let Some(stored) = session.scope(Kind::Config).get(&copy).await?.as_ref().map(parse::config_data) else {
        return fail(format!("configmap/{copy} does not exist; the operator writes it once {name} has a placement"));
    };
    let saved = TopologyCopy::from_stored(&stored).map_err(|why| Failure::new(format!("configmap/{copy} {why}")))?;
    if !saved.placement.instances.values().all(|instance| instance.all(ShardState::Available)) {
        return fail(format!("shards are on the move; wait for that to end: {}", session.command("wait", name)));
    }
    let cluster = parse::cluster(&object).cluster;
    let mut documents = vec![json!({
        "apiVersion": "operator.m3db.io/v1alpha1",
        "kind": "M3DBCluster",
        "metadata": {"name": name},
        "spec": object.data["spec"],
    })];
    let own = cluster.spec.own_config_map().zip(session.own_config(&cluster).await?);
    documents.extend(own.map(|(name, content)| config_map(name, &content)));
    // These describe this etcd. With them, the imported cluster would pass for the owner of this one's keys.
    let portable = TopologyCopy { owner: String::new(), versions: Versions::default(), ..saved };
    documents.push(config_map(&copy, &portable.stored()));
    documents.iter().map(|document| Ok(format!("---\n{}", Format::Yaml.text(document)?))).collect()
}

fn config_map(name: &str, content: &ConfigData) -> Value {
    let mut object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    json_patch::merge(&mut object, &json!(content));
    object
}
