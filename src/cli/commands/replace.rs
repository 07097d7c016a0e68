//! `replace`: consent to discard one node's volume.

use kube::api::{Patch, PatchParams};
use serde_json::json;

use crate::api::{Tier, names};
use crate::cli::failure::{Result, fail};
use crate::cli::output::{count, note};
use crate::cli::session::Session;
use crate::cli::{confirm, output};
use crate::observe::parse;
use crate::plan::Kind;
use crate::plan::view::PodView;

pub(super) async fn run(session: &Session, name: &str, is_sure: bool) -> Result {
    let Some(pod) = session.scope(Kind::Pod).get(name).await?.as_ref().map(parse::pod) else {
        return fail(format!("namespace {} has no pod {name}", session.namespace));
    };
    let cluster = match pod.meta.marks.labels.get(names::CLUSTER) {
        Some(cluster) if pod.meta.group().is_some() => warn_of_node(session, cluster, &pod).await.map(|()| cluster)?,
        Some(label) if pod.meta.tier() == Some(Tier::Etcd) => {
            note(&format!(
                "This discards the data of {name} for good. Without a quorum, it may have the latest writes."
            ));
            Tier::cluster_of(label)
        }
        _ => return fail(format!("{name} is not a node of an M3DBCluster, nor a member of its etcd")),
    };
    if !is_sure {
        confirm::by_name("pod", name)?;
    }
    // With the UID, so that the consent cannot land on a successor.
    let patch = json!({"metadata": {"uid": pod.meta.uid, "annotations": {names::REPLACE: "true"}}});
    session.scope(Kind::Pod).api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    output::say(&format!("pod/{name}: to be replaced, once that is safe"))?;
    output::say(&format!("Follow it with: {}", session.command("wait", cluster)))
}

async fn warn_of_node(session: &Session, cluster: &str, pod: &PodView) -> Result {
    let sight = session.look(cluster).await?;
    let placement = session.topology(&sight).await.ok().and_then(|topology| topology.placement);
    let held = placement.and_then(|it| Some(it.instances.get(pod.identity()?)?.shards.len()));
    let shards = held.map_or("its shards".into(), |held| format!("its {}", count(held, "shard")));
    note(&format!(
        "This discards the data of {} for good, and streams {shards} from the other replicas.",
        pod.meta.name
    ));
    note(&format!("{cluster} is {}: {}", sight.status().state, sight.status().message));
    if sight.cluster.spec.replication_factor < 3 {
        note("With fewer than three replicas there is no spare copy, so the operator may refuse.");
    }
    Ok(())
}
