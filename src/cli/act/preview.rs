//! What a change would alter, and what the operator would then do.

use std::collections::BTreeMap;

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::{BackupPhase, Blocker, Gate, M3DBCluster};
use crate::cli::diff::{self, Change};
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::input::{self, Document};
use crate::cli::output::{Tone, count};
use crate::cli::rendered;
use crate::cli::session::Session;
use crate::cli::trial::{self, Trial};
use crate::m3::topic::Topic;
use crate::observe::{once, parse};
use crate::plan::forecast::{Effect, Step, forecast, start_of_backup};
use crate::plan::{Snapshot, Stored};
use crate::render::config_map::ConfigData;
use crate::render::settings::{Settings, settings};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub name: String,
    pub namespace: String,
    pub is_new: bool,
    pub changes: Vec<Change>,
    pub steps: Vec<Step>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub queries: Vec<Trial>,
    /// By the API server or by the operator.
    pub refusals: Vec<Blocker>,
    /// What the steps end at, short of a ready cluster.
    pub waits: Vec<Blocker>,
    pub notices: Vec<String>,
    pub is_cut_short: bool,
}

/// The cluster as it is stored, if it is, and as it would be.
type Edit<'a> = (Option<&'a DynamicObject>, &'a DynamicObject);

impl Preview {
    fn of_spec(session: &Session, (live, edited): Edit) -> Self {
        let changes = live.map(|live| diff::between("spec", &live.data["spec"], &edited.data["spec"]));
        let (name, namespace) = (edited.name_any(), session.namespace.clone());
        Self { name, namespace, is_new: live.is_none(), changes: changes.unwrap_or_default(), ..Default::default() }
    }

    fn of_changes(session: &Session, edit @ (live, edited): Edit) -> Self {
        let mut preview = Self::of_spec(session, edit);
        preview.changes.extend(live.iter().flat_map(|live| diff::between("metadata", &marks(live), &marks(edited))));
        preview
    }

    pub fn of_refused(session: &Session, edit: Edit, refusal: Failure) -> Self {
        Self { refusals: vec![by_api_server(refusal.message)], ..Self::of_spec(session, edit) }
    }

    /// Of a new spec, whose objects and queries are tried too.
    pub async fn of_edit(session: &Session, edit: Edit<'_>, documents: &[Document]) -> Result<Self> {
        let mut preview = Self::of_changes(session, edit);
        let given = input::own_config(documents, &parse::cluster(edit.1).cluster)?;
        let snapshot = preview.snapshot(session, edit, given, documents).await?;
        if let Ok(desired) = snapshot.desired.as_ref() {
            let is_first = snapshot.objects.sets.is_empty();
            let trial = rendered::try_creating(session, (&snapshot.cluster, desired), is_first, documents).await?;
            preview.refusals.extend(trial.refusals.into_iter().map(by_api_server));
            preview.notices = trial.doubts;
            if !trial.untried.is_empty() {
                let untried = trial.untried.join(", ");
                preview
                    .notices
                    .push(format!("You may not create these, so Kubernetes has not checked them: {untried}."));
            }
        }
        if preview.refusals.is_empty() {
            preview.queries = trial::of_queries(session, &snapshot).await;
            preview.look_ahead(edit, snapshot).await?;
        }
        Ok(preview)
    }

    /// Of a request. One may be needed just when the planner cannot look ahead, so that is only a notice.
    pub async fn of_request(session: &Session, edit: Edit<'_>, own_config: Option<ConfigData>) -> Self {
        let mut preview = Self::of_changes(session, edit);
        let outcome = match preview.snapshot(session, edit, own_config, &[]).await {
            Ok(snapshot) => preview.look_ahead(edit, snapshot).await,
            Err(failure) => Err(failure),
        };
        preview.noting(outcome)
    }

    /// Likewise.
    pub async fn of_backup(session: &Session, live: &DynamicObject) -> Self {
        let mut preview = Self::of_spec(session, (Some(live), live));
        let outcome = preview.look_ahead_to_backup(session, live).await;
        preview.noting(outcome)
    }

    pub fn tone(step: &Step) -> Tone {
        match step.effect {
            Effect::Delete => Tone::Bad,
            Effect::Approval | Effect::Pause | Effect::Analysis => Tone::Busy,
            _ => Tone::Plain,
        }
    }

    pub fn totals(&self) -> String {
        let restarts = self.steps.iter().map(|step| step.pods.len()).sum();
        let moves = self.steps.iter().map(|step| step.shards as usize).sum();
        format!("{} would restart, and {} would move.", count(restarts, "pod"), count(moves, "shard"))
    }

    fn noting(mut self, outcome: Result) -> Self {
        self.notices.extend(outcome.err().map(|it| format!("The steps are unknown: {}", it.message)));
        self
    }

    async fn snapshot(
        &mut self,
        session: &Session,
        (live, edited): Edit<'_>,
        given: Option<ConfigData>,
        documents: &[Document],
    ) -> Result<Snapshot> {
        let view = parse::cluster(edited);
        let stored = session.own_config(&view.cluster).await?;
        if let (Some(name), Some(stored), Some(given)) = (view.cluster.spec.own_config_map(), &stored, &given) {
            let field = format!("configmap/{name} data");
            self.changes.extend(diff::between(&field, &json!(stored.data), &json!(given.data)));
        }
        // A restart is asked for from the next second on.
        let (config, now) = (given.or(stored), session.now().await? + 1);
        let mut snapshot = once::snapshot(&session.kubernetes, &session.http, view, config.as_ref(), now).await?;
        if let Some((live, topology)) = live.zip(snapshot.topology.as_mut().ok()) {
            // No coordinator shows them, so they are taken to be as the stored spec has them.
            topology.settings = stored_settings(&parse::cluster(live).cluster);
        }
        snapshot.analysis_configs = trial::configs(session, snapshot.cluster.spec.rollout(), documents).await?;
        Ok(snapshot)
    }

    async fn look_ahead(&mut self, (live, edited): Edit<'_>, snapshot: Snapshot) -> Result {
        // For hundreds of nodes it takes seconds, in which the console must go on serving.
        let forecast = tokio::task::spawn_blocking(|| forecast(snapshot)).await?;
        self.notices.extend(forecast.notices);
        for blocked in forecast.blockers {
            if blocked.gate == Gate::TopologyKnown {
                return fail(format!("cannot look ahead for m3dbcluster/{}: {}", self.name, blocked.message));
            }
            let list = if blocked.is_stalled { &mut self.refusals } else { &mut self.waits };
            list.push(blocked.blocker());
        }
        (self.steps, self.is_cut_short) = (forecast.steps, forecast.is_cut_short);
        // No coordinator shows the rules in etcd either.
        if live.map_or(&Value::Null, |live| &live.data["spec"]["rules"]) != &edited.data["spec"]["rules"] {
            let what = "write the rules to etcd, where they hold from their next windows on";
            self.steps.push(Step::new(Effect::Change, what));
        }
        Ok(())
    }

    async fn look_ahead_to_backup(&mut self, session: &Session, live: &DynamicObject) -> Result {
        let mut snapshot = self.snapshot(session, (Some(live), live), None, &[]).await?;
        snapshot.objects.backups.runs = session.backups(&self.name).await?.into_iter().map(Into::into).collect();
        let Some(start) = start_of_backup(snapshot) else { return fail("the operator would not take it up just now") };
        let held = |message| Blocker { gate: "Backup".into(), message, ..Default::default() };
        match start.phase {
            BackupPhase::Failed => self.refusals.push(held(start.message)),
            BackupPhase::Pending => self.waits.push(held(start.message)),
            _ => {
                let nodes =
                    if start.group.is_empty() { "node".into() } else { format!("node of group {}", start.group) };
                let copy = format!("copy the new files of each {nodes} to {}, while it serves", start.destination);
                let commit = "write the backup's manifest, and prune as spec.backup.keep says";
                self.steps = vec![Step::new(Effect::Create, copy), Step::new(Effect::Change, commit)];
            }
        }
        Ok(())
    }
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

fn by_api_server(message: String) -> Blocker {
    Blocker { gate: "API server".into(), message, ..Default::default() }
}
