//! `deploy`: apply server-side, approve, and follow to a verdict.

use super::wait::{self, Follower};
use super::{lint, plan};
use crate::cli::apply::{apply, blame, rehearse, title};
use crate::cli::arguments::{Files, Patience, Place};
use crate::cli::failure::Result;
use crate::cli::input::{self};
use crate::cli::output::say;
use crate::cli::session::Session;

pub(super) async fn run(session: &Session, place: &Place, files: &Files, dry_run: bool, patience: &Patience) -> Result {
    let mut documents = input::read(files, place, &session.namespace)?;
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
        return plan::show(session, &documents, None).await;
    }
    let mut followers = Vec::new();
    for document in &documents {
        let applied = apply(session, document, false).await.map_err(|failure| blame(document, failure, ""))?;
        say(&format!("{} applied", title(document)))?;
        if document.is_cluster() {
            followers.push(Follower::new(session.within(&document.namespace), &applied).approving());
        }
    }
    wait::follow(followers, patience).await
}
