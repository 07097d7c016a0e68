//! Running a command on each cluster that `-l` and `-A` select.

use kube::ResourceExt;
use kube::core::Selector;

use crate::cli::arguments::Clusters;
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::output::{self, count};
use crate::cli::session::Session;

pub(super) fn sought(session: &Session, everywhere: bool, selector: Option<&Selector>) -> String {
    let place = if everywhere { "any namespace".into() } else { format!("namespace {}", session.namespace) };
    format!("M3DBCluster{} in {place}", selector.map(|it| format!(" with {it}")).unwrap_or_default())
}

/// Each with a session in its namespace.
pub(super) async fn selected(session: &Session, clusters: &Clusters) -> Result<Vec<(Session, String)>> {
    let found = session.clusters(clusters.all_namespaces, clusters.selector.as_ref()).await?;
    if found.is_empty() {
        return fail(format!("there is no {}", sought(session, clusters.all_namespaces, clusters.selector.as_ref())));
    }
    Ok(found.iter().map(|it| (session.within(&it.namespace().unwrap_or_default()), it.name_any())).collect())
}

/// One that fails keeps no other from its turn: an abort must reach them all.
pub(super) async fn each(
    session: &Session,
    clusters: &Clusters,
    command: impl AsyncFn(&Session, &str) -> Result,
) -> Result {
    if let Some(name) = &clusters.name {
        return command(session, name).await;
    }
    let (all, mut failed) = (selected(session, clusters).await?, Vec::new());
    for (session, name) in &all {
        output::note(&format!("== {}/{name}", session.namespace));
        if let Err(failure) = command(session, name).await {
            output::note(&format!("error: {}", failure.message));
            failed.push(format!("{}/{name}", session.namespace));
        }
    }
    match failed.len() {
        0 => Ok(()),
        number => fail(format!("it failed for {number} of {}: {}", count(all.len(), "cluster"), failed.join(", "))),
    }
}

/// Stops at the first that fails, and names those that it has not reached.
pub(super) async fn in_turn(
    session: &Session,
    clusters: &Clusters,
    command: impl AsyncFn(&Session, &str) -> Result,
) -> Result {
    let mut rest = selected(session, clusters).await?.into_iter();
    while let Some((session, name)) = rest.next() {
        output::note(&format!("== {}/{name}", session.namespace));
        if let Err(failure) = command(&session, &name).await {
            let left: Vec<_> = rest.map(|(session, name)| format!("{}/{name}", session.namespace)).collect();
            let sequel =
                if left.is_empty() { String::new() } else { format!("\nLeft as they were: {}", left.join(", ")) };
            return Err(Failure { message: failure.message + &sequel, ..failure });
        }
    }
    Ok(())
}
