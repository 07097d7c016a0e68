//! `deploy`: apply server-side, approve, and follow to a verdict.

use futures::future::try_join_all;
use tokio::time::Instant;

use super::wait::Follower;
use super::{lint, plan, workloads};
use crate::cli::apply::{apply, blame, rehearse, title};
use crate::cli::arguments::{Patience, Place, SelectedFiles};
use crate::cli::failure::Result;
use crate::cli::input::{self};
use crate::cli::output::say;
use crate::cli::session::Session;

pub(super) async fn run(
    session: &Session,
    place: &Place,
    files: &SelectedFiles,
    dry_run: bool,
    patience: &Patience,
) -> Result {
    let mut documents = input::read_selected(files, place, &session.namespace)?;
    lint::require_valid(&documents)?;
    // What others need comes first, and a cluster after its ConfigMap.
    documents.sort_by_key(|it| (!matches!(it.kind(), "Namespace" | "CustomResourceDefinition"), it.is_cluster()));
    for document in documents.iter().filter(|document| !(dry_run && document.is_cluster())) {
        rehearse(session, document, &documents)
            .await
            .map_err(|failure| blame(document, failure, "; nothing was applied"))?;
        if dry_run {
            say(&format!("{} would be applied", title(document)))?;
        }
    }
    if dry_run {
        return plan::show(session, &documents, None).await.map(drop);
    }
    let mut all = Vec::new();
    for document in &documents {
        all.push((document, apply(session, document, false).await.map_err(|failure| blame(document, failure, ""))?));
        say(&format!("{} applied", title(document)))?;
    }
    // The clusters come first. The others may crash until there is a database, and must not cost one its approval.
    let (began, clusters) = (Instant::now(), all.iter().filter(|(document, _)| document.is_cluster()));
    let followers = clusters.map(|(document, applied)| Follower::new(session.within(&document.namespace), applied));
    try_join_all(followers.map(|it| it.approving().follow(patience))).await?;
    try_join_all(all.iter().map(|(_, applied)| workloads::follow(session, applied, patience, began))).await.map(drop)
}
