//! `history`: the revisions that `undo` can return to.

use serde_json::json;

use crate::api::{HistoryEntry, Tier};
use crate::cli::diff::Change;
use crate::cli::failure::Result;
use crate::cli::output::{self, Format, Tone, plain};
use crate::cli::read::history::{Revision, revisions};
use crate::cli::session::Session;

const CHANGES_SHOWN: usize = 3;

pub(super) async fn run(session: &Session, name: &str, format: Option<Format>) -> Result {
    let status = session.cluster(name).await?.status.clone().unwrap_or_default();
    if let Some(format) = format {
        let all = json!({"revision": status.revision, "history": status.history, "coordinators": status.coordinators});
        return output::print(&format.text(&all)?);
    }
    if status.history.is_empty() {
        return output::say(&format!("m3dbcluster/{name} has no history yet; it begins once the cluster is up"));
    }
    let nodes = table(session, name, Tier::Nodes, &status.history, &status.revision).await;
    let Some(tier) = &status.coordinators else { return output::print(&nodes) };
    let coordinators = table(session, name, Tier::Coordinators, &tier.history, &tier.revision).await;
    output::print(&format!(
        "{}\n{nodes}\n{}\n{coordinators}",
        Tone::Bold.paint("Nodes"),
        Tone::Bold.paint("Coordinators")
    ))
}

/// Without the image, which has a column of its own.
fn other_changes(changes: &[Change]) -> String {
    let changes: Vec<_> = changes.iter().filter(|it| it.field() != "image").collect();
    let more = (changes.len() > CHANGES_SHOWN).then(|| format!("and {} more", changes.len() - CHANGES_SHOWN));
    changes.into_iter().take(CHANGES_SHOWN).map(Change::summary).chain(more).collect::<Vec<_>>().join(", ")
}

async fn table(session: &Session, name: &str, tier: Tier, history: &[HistoryEntry], current: &str) -> String {
    let row = |Revision { entry, tone, is_of_spec, changes }| {
        vec![
            plain(entry.number),
            plain(format!("{}{}", entry.revision, if is_of_spec { " ← the spec" } else { "" })),
            (tone, format!("{:?}", entry.outcome)),
            plain(&entry.time),
            plain(&entry.image),
            plain(other_changes(&changes.unwrap_or_default())),
        ]
    };
    let rows = revisions(session, name, tier, history, current).await.into_iter().map(row).collect();
    output::table(&["NUMBER", "REVISION", "OUTCOME", "BEGAN", "IMAGE", "OTHER CHANGES"], rows)
}
