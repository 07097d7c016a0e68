//! A tier's revisions, and what each changed.

use serde_json::{Value, json};

use crate::api::{HistoryEntry, Outcome, Tier};
use crate::cli::diff::{self, Change};
use crate::cli::output::Tone;
use crate::cli::session::Session;
use crate::render::drop_nulls;

pub struct Revision<'a> {
    pub entry: &'a HistoryEntry,
    pub tone: Tone,
    pub is_of_spec: bool,
    /// Since the one before. `None` for the first, and where either cannot be read.
    pub changes: Option<Vec<Change>>,
}

/// Oldest first.
pub async fn revisions<'a>(
    session: &Session,
    name: &str,
    tier: Tier,
    history: &'a [HistoryEntry],
    current: &str,
) -> Vec<Revision<'a>> {
    let current = history.iter().rfind(|entry| entry.revision == current);
    let (mut revisions, mut earlier) = (Vec::new(), None);
    for entry in history {
        let tone = match entry.outcome {
            Outcome::Completed => Tone::Good,
            Outcome::InProgress => Tone::Busy,
            Outcome::Failed | Outcome::Aborted => Tone::Bad,
            Outcome::Superseded => Tone::Dim,
        };
        let later = fields(session, name, tier, &entry.revision).await;
        let changes = earlier.as_ref().zip(later.as_ref()).map(|(from, to)| diff::between("", from, to));
        revisions.push(Revision { entry, tone, is_of_spec: current == Some(entry), changes });
        earlier = later;
    }
    revisions
}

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
    drop_nulls(&mut fields);
    Some(fields)
}
