//! `history`: the revisions that `undo` can return to.

use serde_json::json;

use crate::api::{HistoryEntry, Outcome};
use crate::cli::failure::Result;
use crate::cli::output::{self, Format, Tone, plain};
use crate::cli::session::Session;

pub(super) async fn run(session: &Session, name: &str, format: Option<Format>) -> Result {
    let status = session.cluster(name).await?.status.clone().unwrap_or_default();
    if let Some(format) = format {
        return output::print(&format.text(&json!({"revision": status.revision, "history": status.history}))?);
    }
    if status.history.is_empty() {
        return output::say(&format!("m3dbcluster/{name} has no history yet; it begins once the cluster is up"));
    }
    let current = status.history.iter().rfind(|entry| entry.revision == status.revision);
    let row = |entry: &HistoryEntry| {
        let tone = match entry.outcome {
            Outcome::Completed => Tone::Good,
            Outcome::InProgress => Tone::Busy,
            Outcome::Failed | Outcome::Aborted => Tone::Bad,
            Outcome::Superseded => Tone::Dim,
        };
        let (outcome, mark) = (format!("{:?}", entry.outcome), if current == Some(entry) { "← the spec" } else { "" });
        vec![
            plain(entry.number),
            plain(&entry.revision),
            (tone, outcome),
            plain(&entry.time),
            plain(&entry.image),
            plain(mark),
        ]
    };
    let headings = ["NUMBER", "REVISION", "OUTCOME", "BEGAN", "IMAGE"];
    output::print(&output::table(&headings, status.history.iter().map(row).collect()))
}
