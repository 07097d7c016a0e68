//! `plan`: what a file would change, and what the operator would then do.

use kube::api::DynamicObject;
use serde_json::json;

use super::lint;
use crate::api::MeasurementResult;
use crate::cli::act::preview::Preview;
use crate::cli::apply;
use crate::cli::arguments::{Place, SelectedFiles};
use crate::cli::diff::Change;
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::input::{self, Document};
use crate::cli::output::{self, Format, Tone, printable};
use crate::cli::session::Session;
use crate::cli::trial::Trial;
use crate::plan::Kind;

pub(super) async fn run(
    session: &Session,
    place: &Place,
    files: &SelectedFiles,
    tells_changes: bool,
    format: Option<Format>,
) -> Result {
    let documents = input::read_selected(files, place, &session.namespace)?;
    lint::require_valid(&documents)?;
    let mut changing = show(session, &documents, format).await?;
    if !tells_changes {
        return Ok(());
    }
    for document in documents.iter().filter(|document| !document.is_cluster()) {
        let would_change = apply::would_change(session, document, &documents).await;
        changing.extend(would_change.map_err(|it| apply::blame(document, it, ""))?.then(|| apply::title(document)));
    }
    match changing.is_empty() {
        true => Ok(()),
        false => Err(Failure { message: format!("{} would change", changing.join(", ")), code: Failure::WOULD_CHANGE }),
    }
}

/// Returns the titles of the clusters that would change.
pub(super) async fn show(session: &Session, documents: &[Document], format: Option<Format>) -> Result<Vec<String>> {
    let mut previews = Vec::new();
    for document in documents.iter().filter(|document| document.is_cluster()) {
        let session = session.within(&document.namespace);
        let live = session.scope(Kind::Cluster).get(document.name()).await?;
        previews.push(match apply::rehearse(&session, document, documents).await {
            Ok(applied) => Preview::of_edit(&session, (live.as_ref(), &applied), documents).await?,
            Err(failure) => Preview::of_refused(&session, (live.as_ref(), &document.object()?), failure),
        });
    }
    print(&previews, format)?;
    let changing = previews.iter().filter(|it| it.is_new || !it.changes.is_empty() || !it.steps.is_empty());
    Ok(changing.map(|it| format!("m3dbcluster/{}", it.name)).collect())
}

/// `edited` is what the API server would store.
pub(super) async fn show_edit(session: &Session, live: DynamicObject, edited: DynamicObject) -> Result {
    print(&[Preview::of_edit(session, (Some(&live), &edited), &[]).await?], None)
}

fn print(previews: &[Preview], format: Option<Format>) -> Result {
    match format {
        Some(format) => output::print(&format.text(&json!({"clusters": previews}))?)?,
        None => output::print(&previews.iter().map(Preview::text).collect::<Vec<_>>().join("\n"))?,
    }
    match previews.iter().find(|preview| !preview.refusals.is_empty()) {
        Some(preview) => fail(format!("m3dbcluster/{} would not reach this spec", preview.name)),
        None => Ok(()),
    }
}

impl Preview {
    fn text(&self) -> String {
        let heading = |text: &str| format!("\n{}\n", Tone::Bold.paint(text));
        let title = Tone::Bold.paint(&format!("m3dbcluster/{}", self.name));
        let mut text = format!("{title} in {}{}\n", self.namespace, if self.is_new { " is new" } else { "" });
        if !self.changes.is_empty() {
            text += &heading("Changes");
            text.extend(self.changes.iter().map(Change::text));
        }
        if !self.steps.is_empty() {
            text += &heading("Steps");
        }
        for (step, number) in self.steps.iter().zip(1..) {
            text += &format!("{number:>4}. {}\n", Self::tone(step).paint(&step.description));
        }
        if self.is_cut_short {
            text += "      … and more: the look-ahead ends here\n";
        }
        if !self.queries.is_empty() {
            text += &heading("Queries");
        }
        for Trial { field, result, message } in &self.queries {
            let tone = if *result == Some(MeasurementResult::Passed) { Tone::Plain } else { Tone::Busy };
            text += &format!("  {}\n", tone.paint(&format!("{field} {message}")));
        }
        for (title, blockers, tone) in [("Refused", &self.refusals, Tone::Bad), ("Then waits", &self.waits, Tone::Busy)]
        {
            if !blockers.is_empty() {
                text += &heading(title);
                text.extend(blockers.iter().map(|blocker| output::blocker(blocker, tone, false)));
            }
        }
        text.extend(self.notices.iter().map(|notice| format!("\nNote: {}\n", printable(notice))));
        if !self.steps.is_empty() || (!self.changes.is_empty() && self.refusals.is_empty()) {
            text += &format!("\n{}\n", self.totals());
        } else if self.refusals.is_empty() && self.waits.is_empty() && !self.is_cut_short {
            text += "\nNothing would change.\n";
        }
        text
    }
}
