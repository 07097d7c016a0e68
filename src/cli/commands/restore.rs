//! `restore`: have the operator put its copy of the placement and the namespaces back into an etcd that has lost them.

use std::sync::Arc;

use super::steer;
use crate::api::{Gate, M3DBCluster, names};
use crate::cli::act::settle::{require_valid, settled};
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::session::Session;
use crate::observe::{once, parse};
use crate::plan::usable_copy;

pub(super) async fn run(session: &Session, name: &str) -> Result {
    loop {
        let (cluster, nodes) = check(session, name).await?;
        if session.annotate(&cluster, names::RESTORE, "true").await? {
            let effect = format!("restoring the placement of {nodes} nodes, which then restart in turn");
            return steer::say_done(session, name, &effect).await;
        }
    }
}

/// The cluster as it was judged fit for a restore, and the number of nodes in the copy.
async fn check(session: &Session, name: &str) -> Result<(Arc<M3DBCluster>, usize)> {
    let sight = settled(session, name).await?;
    require_valid(&sight)?;
    if sight.blocker(Gate::PlacementExists).or(sight.blocker(Gate::PlacementIsCurrent)).is_none() {
        return fail(match (sight.blocker(Gate::TopologyKnown), sight.blocker(Gate::KeysAreOurs)) {
            (_, Some(blocker)) => format!("cannot restore: {}. {}", blocker.message, blocker.advice),
            (Some(blocker), _) => format!("etcd has to be back first: {}", blocker.message),
            (None, None) => format!("the placement of {name} is current, and a current one is never overwritten"),
        });
    }
    let view = parse::cluster(&session.object(name).await?);
    let (cluster, config) = (view.cluster.clone(), session.own_config(&view.cluster).await?);
    let snapshot =
        once::snapshot(&session.kubernetes, &session.http, view, config.as_ref(), session.now().await?).await?;
    let saved = usable_copy(&snapshot).map_err(|why| Failure::new(format!("cannot restore: {why}")))?;
    Ok((cluster, saved.placement.instances.len()))
}
