//! `plan`: what a file would change, and what the operator would then do.

use std::collections::BTreeMap;

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Serialize;
use serde_json::{Value, json};

use super::lint;
use crate::api::{Blocker, Gate, M3DBCluster, MeasurementResult};
use crate::cli::apply;
use crate::cli::arguments::{Place, SelectedFiles};
use crate::cli::diff::{self, Change};
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::input::{self, Document};
use crate::cli::output::{self, Format, Tone, count, printable};
use crate::cli::rendered;
use crate::cli::session::Session;
use crate::cli::trial::{self, Trial};
use crate::m3::topic::Topic;
use crate::observe::{once, parse};
use crate::plan::forecast::{Effect, Step, forecast};
use crate::plan::{Kind, Stored};
use crate::render::settings::{Settings, settings};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Preview {
    name: String,
    namespace: String,
    is_new: bool,
    changes: Vec<Change>,
    steps: Vec<Step>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    queries: Vec<Trial>,
    /// By the API server or by the operator.
    refusals: Vec<Blocker>,
    /// What the steps end at, short of a ready cluster.
    waits: Vec<Blocker>,
    notices: Vec<String>,
    is_cut_short: bool,
}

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
        let (applied, refusal) = match apply::rehearse(&session, document, documents).await {
            Ok(applied) => (applied, None),
            Err(failure) => (document.object()?, Some(failure)),
        };
        previews.push(preview(&session, live, (applied, refusal), documents).await?);
    }
    print(&previews, format)?;
    let changing = previews.iter().filter(|it| it.is_new || !it.changes.is_empty() || !it.steps.is_empty());
    Ok(changing.map(|it| format!("m3dbcluster/{}", it.name)).collect())
}

/// `edited` is what the API server would store.
pub(super) async fn show_edit(session: &Session, live: DynamicObject, edited: DynamicObject) -> Result {
    print(&[preview(session, Some(live), (edited, None), &[]).await?], None)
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

async fn preview(
    session: &Session,
    live: Option<DynamicObject>,
    (applied, refusal): (DynamicObject, Option<Failure>),
    documents: &[Document],
) -> Result<Preview> {
    let (name, namespace) = (applied.name_any(), session.namespace.clone());
    let refusals = refusal.into_iter().map(|failure| by_api_server(failure.message)).collect();
    let mut preview = Preview { name, namespace, is_new: live.is_none(), refusals, ..Default::default() };
    if let Some(live) = &live {
        preview.changes = diff::between("spec", &live.data["spec"], &applied.data["spec"]);
        if preview.refusals.is_empty() {
            preview.changes.extend(diff::between("metadata", &marks(live), &marks(&applied)));
        }
    }
    if !preview.refusals.is_empty() {
        return Ok(preview);
    }
    let view = parse::cluster(&applied);
    let (stored, given) = (session.own_config(&view.cluster).await?, input::own_config(documents, &view.cluster)?);
    if let (Some(name), Some(stored), Some(given)) = (view.cluster.spec.own_config_map(), &stored, &given) {
        preview.changes.extend(diff::between(
            &format!("configmap/{name} data"),
            &json!(stored.data),
            &json!(given.data),
        ));
    }
    let (config, now) = (given.or(stored), session.now().await?);
    let mut snapshot = once::snapshot(&session.kubernetes, &session.http, view, config.as_ref(), now).await?;
    if let Some((live, topology)) = live.as_ref().zip(snapshot.topology.as_mut().ok()) {
        // No coordinator shows them, so they are taken to be as the stored spec has them.
        topology.settings = stored_settings(&parse::cluster(live).cluster);
    }
    let mut notices = Vec::new();
    if let Ok(desired) = snapshot.desired.as_ref() {
        let trial =
            rendered::try_creating(session, (&snapshot.cluster, desired), snapshot.objects.sets.is_empty(), documents)
                .await?;
        preview.refusals.extend(trial.refusals.into_iter().map(by_api_server));
        notices = trial.doubts;
        if !trial.untried.is_empty() {
            notices.push(format!(
                "You may not create these, so Kubernetes has not checked them: {}.",
                trial.untried.join(", ")
            ));
        }
    }
    if !preview.refusals.is_empty() {
        return Ok(preview);
    }
    snapshot.analysis_configs = trial::configs(session, snapshot.cluster.spec.rollout(), documents).await?;
    preview.queries = trial::of_queries(session, &snapshot).await;
    let forecast = forecast(snapshot);
    notices.extend(forecast.notices);
    for blocked in forecast.blockers {
        if blocked.gate == Gate::TopologyKnown {
            return fail(format!("cannot look ahead for m3dbcluster/{}: {}", preview.name, blocked.message));
        }
        let list = if blocked.is_stalled { &mut preview.refusals } else { &mut preview.waits };
        list.push(blocked.blocker());
    }
    let mut steps = forecast.steps;
    // No coordinator shows the rules in etcd either.
    if live.as_ref().map_or(&Value::Null, |live| &live.data["spec"]["rules"]) != &applied.data["spec"]["rules"] {
        steps.push(Step::new(Effect::Change, "write the rules to etcd, where they hold from their next windows on"));
    }
    Ok(Preview { steps, notices, is_cut_short: forecast.is_cut_short, ..preview })
}

fn stored_settings(cluster: &M3DBCluster) -> BTreeMap<String, Stored> {
    let Settings { topics, options, keys } = settings(cluster);
    let values = topics.iter().map(Topic::to_bytes).chain(options.iter().map(|option| option.setting.over(&[])));
    keys.into_iter().zip(values.map(|value| Stored { version: 1, value })).collect()
}

fn marks(object: &DynamicObject) -> Value {
    let mut annotations = object.metadata.annotations.clone().unwrap_or_default();
    annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    json!({"labels": object.metadata.labels.clone().unwrap_or_default(), "annotations": annotations})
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
            let tone = match step.effect {
                Effect::Delete => Tone::Bad,
                Effect::Approval | Effect::Pause | Effect::Analysis => Tone::Busy,
                _ => Tone::Plain,
            };
            text += &format!("{number:>4}. {}\n", tone.paint(&step.description));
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
        let restarts = self.steps.iter().map(|step| step.pods.len()).sum();
        let moves = self.steps.iter().map(|step| step.shards as usize).sum();
        if !self.steps.is_empty() || (!self.changes.is_empty() && self.refusals.is_empty()) {
            text += &format!("\n{} would restart, and {} would move.\n", count(restarts, "pod"), count(moves, "shard"));
        } else if self.refusals.is_empty() && self.waits.is_empty() && !self.is_cut_short {
            text += "\nNothing would change.\n";
        }
        text
    }
}

fn by_api_server(message: String) -> Blocker {
    Blocker { gate: "API server".into(), message, ..Default::default() }
}
