//! `history`: the revisions that `undo` can return to.

use serde_json::{Value, json};

use crate::api::{HistoryEntry, Outcome, Tier};
use crate::cli::diff;
use crate::cli::failure::Result;
use crate::cli::output::{self, Format, Tone, plain};
use crate::cli::session::Session;
use crate::render::drop_nulls;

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
async fn fields(session: &Session, name: &str, tier: Tier, revision: &str) -> Option<Value> {
    let mut fields = match tier {
        Tier::Coordinators => json!(session.coordinator_revision(name, revision).await.ok()?),
        Tier::Etcd | Tier::Aggregators => return None,
        Tier::Nodes => {
            let revision = session.revision(name, revision).await.ok()?;
            let mut fields = json!(revision.spec);
            fields["config"] = json!(revision.own_config.map(|config| config.data));
            fields
        }
    };
    fields["image"].take();
    drop_nulls(&mut fields);
    Some(fields)
}

fn changes(from: &Value, to: &Value) -> String {
    let changes = diff::between("", from, to);
    let more = (changes.len() > CHANGES_SHOWN).then(|| format!("and {} more", changes.len() - CHANGES_SHOWN));
    changes.iter().take(CHANGES_SHOWN).map(diff::Change::summary).chain(more).collect::<Vec<_>>().join(", ")
}

async fn table(session: &Session, name: &str, tier: Tier, history: &[HistoryEntry], current: &str) -> String {
    let current = history.iter().rfind(|entry| entry.revision == current);
    let (mut rows, mut earlier) = (Vec::new(), None);
    for entry in history {
        let tone = match entry.outcome {
            Outcome::Completed => Tone::Good,
            Outcome::InProgress => Tone::Busy,
            Outcome::Failed | Outcome::Aborted => Tone::Bad,
            Outcome::Superseded => Tone::Dim,
        };
        let later = fields(session, name, tier, &entry.revision).await;
        rows.push(vec![
            plain(entry.number),
            plain(format!("{}{}", entry.revision, if current == Some(entry) { " ← the spec" } else { "" })),
            (tone, format!("{:?}", entry.outcome)),
            plain(&entry.time),
            plain(&entry.image),
            plain(earlier.as_ref().zip(later.as_ref()).map(|(from, to)| changes(from, to)).unwrap_or_default()),
        ]);
        earlier = later;
    }
    output::table(&["NUMBER", "REVISION", "OUTCOME", "BEGAN", "IMAGE", "OTHER CHANGES"], rows)
}
