//! `wait`: follow a cluster to a verdict, and explain a bad one.

use std::time::Duration;

use kube::api::DynamicObject;
use tokio::time::{Instant, sleep};

use crate::api::{duration, names};
use crate::cli::advice;
use crate::cli::arguments::Patience;
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::output::{self, Tone, age, printable, say};
use crate::cli::session::{Session, event_time};
use crate::cli::verdict::{Sight, Verdict};
use crate::observe::parse;
use crate::plan::Kind;
use crate::{clients, render};

pub(super) const POLL: Duration = Duration::from_millis(500);
/// How long a failure must stand. The operator's writes to several objects are not one step.
const CONFIRMATION: Duration = Duration::from_secs(3);
/// After this, a revision other than the one that we compute is put down to an operator of another version.
const CONFIG_LAG: Duration = Duration::from_secs(20);
/// A restart this near counts as due, since the operator's clock may differ from the API server's.
const NEAR_SECONDS: i64 = 30;
const EVENTS: usize = 10;
const LOG_LINES: i64 = 20;

pub(super) struct Follower {
    session: Session,
    name: String,
    uid: Option<String>,
    generation: Option<i64>,
    approves: bool,
    began: Instant,
    last_line: String,
    last_sight: Option<Sight>,
}

pub(super) async fn run(session: &Session, name: &str, patience: &Patience) -> Result {
    follow(vec![Follower::new(session.clone(), &session.object(name).await?)], patience).await
}

/// Ends at the first failure.
pub(super) async fn follow(mut followers: Vec<Follower>, patience: &Patience) -> Result {
    let deadline = Instant::now().checked_add(patience.timeout).filter(|_| !patience.timeout.is_zero());
    let all = followers.iter_mut().map(async |follower| {
        let outcome = match deadline {
            Some(deadline) => tokio::time::timeout_at(deadline, follower.until_verdict()).await.ok(),
            None => Some(follower.until_verdict().await),
        };
        let failure = match outcome {
            Some(Ok(())) => return Ok(()),
            Some(Err(failure)) => Failure::new(format!("cannot become ready: {}", failure.message)),
            None => {
                let length = duration::format(i64::try_from(patience.timeout.as_nanos()).unwrap_or(i64::MAX));
                Failure { message: format!("is not ready after {length}"), code: Failure::TIMED_OUT }
            }
        };
        if let Ok(explanation) = tokio::time::timeout(Duration::from_secs(15), follower.explain()).await {
            output::print(&explanation)?;
        }
        Err(Failure { message: format!("m3dbcluster/{} {}", follower.name, failure.message), ..failure })
    });
    futures::future::try_join_all(all).await.map(drop)
}

impl Follower {
    pub fn new(session: Session, cluster: &DynamicObject) -> Self {
        let meta = cluster.metadata.clone();
        Self {
            session,
            name: meta.name.unwrap_or_default(),
            uid: meta.uid,
            generation: meta.generation,
            approves: false,
            began: Instant::now(),
            last_line: String::new(),
            last_sight: None,
        }
    }

    /// Approves what this generation of the spec needs, and nothing that someone else applies later.
    pub fn approving(self) -> Self {
        Self { approves: true, ..self }
    }

    async fn until_verdict(&mut self) -> Result {
        let mut failing_since = None;
        loop {
            let verdict = match self.judge().await {
                Ok(verdict) => verdict,
                Err(clients::Error::Refused(why)) => return fail(why),
                Err(error) => Verdict::Waiting(format!("trying again: {error}")),
            };
            let command = |verb| self.session.command(verb, &self.name);
            let failure = match verdict {
                Verdict::Ready => {
                    let nodes = self.last_sight.as_ref().map_or("", |sight| &sight.status().nodes);
                    return self.tell(&format!("{} ready, with {nodes} nodes healthy", Tone::Good.paint("✔")));
                }
                Verdict::Hibernating => return self.tell(&format!("{} hibernating", Tone::Good.paint("✔"))),
                Verdict::Waiting(what) => self.progress(&what).map(|()| None)?,
                Verdict::Paused(what) => {
                    self.progress(&format!("{what}; go on with: {}", command("promote"))).map(|()| None)?
                }
                Verdict::Unapproved => {
                    Some(format!("nobody has approved its update; do so with: {}", command("update")))
                }
                Verdict::Failed(why) => Some(why),
            };
            match failure {
                Some(why) if failing_since.get_or_insert_with(Instant::now).elapsed() >= CONFIRMATION => {
                    return fail(why);
                }
                Some(_) => {}
                None => failing_since = None,
            }
            sleep(if self.began.elapsed().as_secs() < 60 { POLL } else { 4 * POLL }).await;
        }
    }

    async fn judge(&mut self) -> clients::Result<Verdict> {
        let object = self.session.scope(Kind::Cluster).get(&self.name).await?;
        let Some(object) = object.filter(|object| object.metadata.uid == self.uid) else {
            self.last_sight = None;
            return Ok(Verdict::Failed("it was deleted".into()));
        };
        let sight = &*self.last_sight.insert(self.session.sight(parse::cluster(&object).cluster).await?);
        if self.began.elapsed() < CONFIG_LAG && lags_behind_config(&self.session, sight).await? {
            return Ok(Verdict::Waiting("the operator has not seen this config yet".into()));
        }
        if self.approves && object.metadata.generation == self.generation && sight.needs_approval() {
            let is_done = self.session.annotate(&sight.cluster, names::UPDATE, "enabled").await?;
            return Ok(Verdict::Waiting(if is_done { "approved the update".into() } else { String::new() }));
        }
        let mut restart_at = sight.cluster.spec.rollout().restart_at();
        if restart_at.is_some_and(|at| sight.pods.iter().any(|pod| pod.meta.created < at)) {
            let now = self.session.now().await.map_err(|failure| clients::Error::Failed(failure.message))?;
            restart_at = restart_at.filter(|at| *at <= now + NEAR_SECONDS);
        }
        Ok(sight.verdict(restart_at))
    }

    fn progress(&mut self, what: &str) -> Result {
        let rollout = self.last_sight.as_ref().and_then(|sight| sight.status().rollout.as_ref());
        let counts = rollout.map(|it| format!("{}/{} pods updated; ", it.updated_pods, it.total_pods));
        let line = printable(&(counts.unwrap_or_default() + what));
        if what.is_empty() || line == self.last_line {
            return Ok(());
        }
        self.tell(&line)?;
        self.last_line = line;
        Ok(())
    }

    fn tell(&self, line: &str) -> Result {
        let seconds = self.began.elapsed().as_secs();
        say(&format!("{} {}: {line}", Tone::Dim.paint(&format!("[{}:{:02}]", seconds / 60, seconds % 60)), self.name))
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
            let container = named.unwrap_or(pod.meta.container());
            let log = match self.session.log(name, container, LOG_LINES, false).await {
                Some(log) => log,
                None => self.session.log(name, container, LOG_LINES, true).await.unwrap_or_default(),
            };
            section(
                &format!("Last log lines of {name}"),
                log.lines().map(|it| format!("  {}\n", printable(it))).collect(),
            );
        }
        text + &advice::next(&self.session, sight) + "\n"
    }
}

/// An edit of a user's own ConfigMap changes no generation, so only the revision tells whether status has seen it.
pub(super) async fn lags_behind_config(session: &Session, sight: &Sight) -> clients::Result<bool> {
    if sight.cluster.spec.own_config_map().is_none() {
        return Ok(false);
    }
    let config = session.own_config(&sight.cluster).await?;
    let revision = render::desired(&sight.cluster, config.as_ref()).map(|desired| desired.revision);
    Ok(revision.unwrap_or_default() != sight.status().revision)
}

fn event_row(event: &DynamicObject) -> Vec<output::Cell> {
    let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().replace('\n', " ");
    let tone = if event.data["type"] == "Warning" { Tone::Busy } else { Tone::Plain };
    vec![
        (Tone::Dim, format!("  {} ago", age(event_time(event)))),
        output::plain(text(&event.data["involvedObject"]["name"])),
        (tone, text(&event.data["reason"])),
        output::plain(text(&event.data["message"])),
    ]
}
