//! `wait`: follow a cluster to a verdict, and explain a bad one.

use std::time::Duration;

use kube::ResourceExt;
use kube::api::DynamicObject;

use crate::api::names;
use crate::cli::act::settle::lags_behind_config;
use crate::cli::advice;
use crate::cli::arguments::Patience;
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::goal::Goal;
use crate::cli::output::{self, Tone};
use crate::cli::progress::Progress;
use crate::cli::read::summary::describe_event;
use crate::cli::session::Session;
use crate::cli::verdict::{Sight, Verdict};
use crate::clients;
use crate::observe::parse;
use crate::plan::Kind;

/// After this, a revision other than the one that we compute is put down to an operator of another version.
const CONFIG_LAG: Duration = Duration::from_secs(20);
/// A restart this near counts as due, since the operator's clock may differ from the API server's.
const NEAR_SECONDS: i64 = 30;
const EVENTS: usize = 10;

pub(super) struct Follower {
    session: Session,
    name: String,
    uid: Option<String>,
    generation: Option<i64>,
    goal: Goal,
    approves: bool,
    progress: Progress,
    last_sight: Option<Sight>,
}

pub(super) async fn run(session: &Session, name: &str, goal: Goal, patience: &Patience) -> Result {
    Follower { goal, ..Follower::new(session.clone(), &session.object(name).await?) }.follow(patience).await
}

impl Follower {
    pub fn new(session: Session, cluster: &DynamicObject) -> Self {
        let (meta, name) = (cluster.metadata.clone(), cluster.name_any());
        let (goal, progress) = (Goal::Ready, Progress::of(name.clone()));
        Self {
            session,
            name,
            uid: meta.uid,
            generation: meta.generation,
            goal,
            approves: false,
            progress,
            last_sight: None,
        }
    }

    /// Approves what this generation of the spec needs, and nothing that someone else applies later.
    pub fn approving(self) -> Self {
        Self { approves: true, ..self }
    }

    pub async fn follow(mut self, patience: &Patience) -> Result {
        let (cannot, has_not) = self.goal.misses();
        let Err(failure) = patience.with(tokio::time::Instant::now(), (&cannot, &has_not), self.until_verdict()).await
        else {
            return Ok(());
        };
        if let Ok(explanation) = tokio::time::timeout(Duration::from_secs(15), self.explain()).await {
            output::print(&explanation)?;
        }
        Err(Failure { message: format!("m3dbcluster/{} {}", self.name, failure.message), ..failure })
    }

    async fn until_verdict(&mut self) -> Result {
        loop {
            let verdict = match self.judge().await {
                Ok(Ok(how)) => return self.progress.done(&how),
                Ok(Err(verdict)) => verdict,
                Err(clients::Error::Refused(why)) => return fail(why),
                Err(error) => Verdict::Waiting(format!("trying again: {error}")),
            };
            let command = |verb| self.session.command(verb, &self.name);
            match verdict {
                Verdict::Ready | Verdict::Hibernating => {}
                Verdict::Waiting(what) => self.waiting(&what)?,
                Verdict::Paused(what) => self.waiting(&format!("{what}; go on with: {}", command("promote")))?,
                Verdict::Unapproved => {
                    let why = format!("nobody has approved its update; do so with: {}", command("update"));
                    self.progress.failing(why)?;
                }
                Verdict::Failed(why) => self.progress.failing(why)?,
            }
            self.progress.rest().await;
        }
    }

    async fn judge(&mut self) -> clients::Result<std::result::Result<String, Verdict>> {
        let object = self.session.scope(Kind::Cluster).get(&self.name).await?;
        let Some(object) = object.filter(|object| object.metadata.uid == self.uid) else {
            self.last_sight = None;
            return Ok(Err(Verdict::Failed("it was deleted".into())));
        };
        let sight = &*self.last_sight.insert(self.session.sight(parse::cluster(&object).cluster).await?);
        if self.progress.elapsed() < CONFIG_LAG && lags_behind_config(&self.session, sight).await? {
            return Ok(Err(Verdict::Waiting("the operator has not seen this config yet".into())));
        }
        if self.approves && object.metadata.generation == self.generation && sight.needs_approval() {
            let is_done = self.session.annotate(&sight.cluster, names::UPDATE, "enabled").await?;
            return Ok(Err(Verdict::Waiting(if is_done { "approved the update".into() } else { String::new() })));
        }
        let mut restart_at = sight.cluster.spec.rollout().restart_at();
        if restart_at.is_some_and(|at| sight.pods.iter().any(|pod| pod.meta.created < at)) {
            let now = self.session.now().await.map_err(|failure| clients::Error::Failed(failure.message))?;
            restart_at = restart_at.filter(|at| *at <= now + NEAR_SECONDS);
        }
        Ok(self.goal.judge(sight, restart_at))
    }

    fn waiting(&mut self, what: &str) -> Result {
        let rollout =
            self.last_sight.as_ref().and_then(|sight| sight.status().rollout.as_ref()).filter(|_| !what.is_empty());
        let counts = rollout.map(|it| format!("{}/{} pods updated; ", it.updated_pods, it.total_pods));
        self.progress.waiting(&(counts.unwrap_or_default() + what))
    }

    async fn explain(&self) -> String {
        let Some(sight) = &self.last_sight else { return String::new() };
        let mut text = String::new();
        let mut section = |title: &str, body: String| {
            if !body.is_empty() {
                text += &format!("\n{}\n{body}", Tone::Bold.paint(title));
            }
        };
        if sight.is_observed() {
            section("Blocked by", advice::blockers(sight));
        } else {
            section(
                "No status",
                "  The operator has not seen this spec. Does it run, and watch this namespace?\n".into(),
            );
        }
        let events = self.session.events(&self.name).await.unwrap_or_default();
        // One that says what blocks it now would repeat the above, with another spelling of its command.
        let is_shown =
            |it: &DynamicObject| sight.status().blockers.iter().any(|blocker| it.data["reason"] == blocker.reason());
        let is_telling = |it: &&DynamicObject| {
            (it.data["type"] == "Warning" || it.data["involvedObject"]["kind"] == "M3DBCluster") && !is_shown(it)
        };
        let events: Vec<_> = events.iter().filter(is_telling).map(event_row).collect();
        section("Latest events", output::table(&[], events[events.len().saturating_sub(EVENTS)..].to_vec()));
        let unready = sight.pods.iter().chain(sight.other_pods()).filter(|pod| !pod.is_ready && !pod.meta.is_deleting);
        if let Some(pod) = unready.max_by_key(|pod| (pod.fault.is_some(), pod.restarts)) {
            let name = &pod.meta.name;
            let named =
                pod.fault.as_ref().and_then(|it| it.message.strip_prefix("container ")?.split([' ', ':']).next());
            let lines = self.session.last_lines(name, named.unwrap_or(pod.meta.container())).await;
            section(&format!("Last log lines of {name}"), lines);
        }
        text + &advice::next(&self.session, sight) + "\n"
    }
}

fn event_row(event: &DynamicObject) -> Vec<output::Cell> {
    let mut cells = describe_event(event);
    cells[0].1.insert_str(0, "  ");
    cells.into()
}
