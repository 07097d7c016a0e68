//! What the page can do to a cluster. The set is closed, and has nothing that discards data.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::rights::Rights;
use crate::api::{Blocker, Gate, RolloutStatus, Steering, Tier, names};
use crate::cli::act::backup;
use crate::cli::act::preview::Preview;
use crate::cli::act::steer::{self, Prepared};
use crate::cli::act::undo::{self, Undo, Undoing};
use crate::cli::advice;
use crate::cli::diff::Change;
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::output::{self, Tone};
use crate::cli::session::Session;
use crate::cli::verdict::Sight;

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    Update,
    Promote,
    PromoteAll,
    Retry,
    Pause,
    Abort,
    Undo,
    Restart,
    BackUp,
}

#[derive(Deserialize)]
pub struct Button {
    verb: Verb,
    /// For an undo: the tier, and the number in its history.
    to: Option<(Tier, u32)>,
}

#[derive(Deserialize)]
pub struct Consent {
    button: Button,
    /// As the preview gave it.
    basis: Value,
    /// The cluster's name, where the preview had a warning.
    #[serde(default)]
    typed: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Offer {
    verb: Verb,
    /// Whether `status` would suggest it.
    is_called_for: bool,
}

pub fn offered(sight: &Sight, rights: Rights) -> Vec<Offer> {
    let (spec, status, choices) = (&sight.cluster.spec, sight.status(), advice::choices(sight));
    let applies = |name: &str| status.requests.iter().any(|it| it == name);
    let is_abortable = applies("abort") && status.rollout.as_ref().is_some_and(|it| !it.revision.is_empty());
    let steering = [
        (Verb::Update, "update", sight.needs_approval()),
        (Verb::Promote, "promote", applies("promote")),
        (Verb::PromoteAll, "", applies("promote-all")),
        (Verb::Retry, "retry", applies("retry")),
        (Verb::Pause, "", applies("pause")),
        (Verb::Abort, "abort", is_abortable && rights.read_revisions),
        (Verb::Undo, "undo", undo::is_possible(status) && !spec.frozen && rights.read_revisions),
        (Verb::Restart, "", applies("restart")),
    ];
    let all = steering.into_iter().filter(|_| rights.steer);
    all.chain([(Verb::BackUp, "", rights.back_up && spec.backup.is_some())])
        .filter(|(.., applies)| *applies && sight.cluster.metadata.deletion_timestamp.is_none())
        .map(|(verb, command, _)| Offer { verb, is_called_for: choices.iter().any(|it| it.0 == command) })
        .collect()
}

enum Proposal {
    Request(Prepared),
    Undo(Box<Undoing>),
    Backup(Sight),
}

impl Button {
    fn command(&self, session: &Session, name: &str) -> String {
        let (verb, flags) = match (self.verb, self.to) {
            (Verb::Update, _) => ("update", String::new()),
            (Verb::Promote, _) => ("promote", String::new()),
            (Verb::PromoteAll, _) => ("promote", " --full".into()),
            (Verb::Retry, _) => ("retry", String::new()),
            (Verb::Pause, _) => ("pause", String::new()),
            (Verb::Abort, _) => ("abort", String::new()),
            (Verb::Undo, None) => ("undo", String::new()),
            (Verb::Undo, Some((tier, number))) => ("undo", format!(" --tier {} --to-revision {number}", tier.name())),
            (Verb::Restart, _) => ("restart", String::new()),
            (Verb::BackUp, _) => ("backup create", String::new()),
        };
        session.command(verb, &format!("{name}{flags}"))
    }

    async fn propose(&self, session: &Session, name: &str) -> Result<Proposal> {
        let steering = |request| steer::steering(session, name, request);
        Ok(Proposal::Request(match self.verb {
            Verb::Update => {
                steer::approval(session, name, None).await?.ok_or(Failure::new("no update waits for approval"))?
            }
            Verb::Promote => steering(Steering::Promote).await?,
            Verb::PromoteAll => steering(Steering::PromoteAll).await?,
            Verb::Retry => steering(Steering::Retry).await?,
            Verb::Abort => steering(Steering::Abort).await?,
            Verb::Pause => steer::pause(session, name).await?,
            Verb::Restart => steer::restart(session, name).await?,
            Verb::BackUp => return Ok(Proposal::Backup(session.look(name).await?)),
            Verb::Undo => {
                let (tier, number) = self.to.map(|(tier, number)| (tier, number.to_string())).unzip();
                return match undo::prepare(session, name, tier, number.as_deref()).await? {
                    Undo::Needless(why) => fail(why),
                    Undo::Due(undoing) => Ok(Proposal::Undo(undoing)),
                };
            }
        }))
    }

    /// What the person has seen. A dialog can stay open while others edit the spec, or the rollout reaches another
    /// pause or fails. Pods that come and go do not count, or nobody could ever confirm an abort.
    fn basis(&self, proposal: &Proposal) -> Value {
        let (sight, undoing) = match proposal {
            Proposal::Request(Prepared { sight, .. }) | Proposal::Backup(sight) => (sight, None),
            Proposal::Undo(it) => (&it.sight, Some((&it.target, &it.warning))),
        };
        let (cluster, status) = (&sight.cluster, sight.status());
        let goes_on = matches!(self.verb, Verb::Promote | Verb::PromoteAll | Verb::Retry);
        let stage = goes_on.then(|| {
            let troubles = |it: &RolloutStatus| (it.failed, it.background.as_ref().map(|it| it.tally.failed));
            // The effect says what a promote passes.
            let effect = if let Proposal::Request(it) = proposal { &it.effect } else { "" };
            let doubt = sight.blocker(Gate::AnalysisConclusive).map(|it| &it.object);
            (effect, doubt, sight.is_paused(), status.rollout.as_ref().map(|it| (it.step, it.phase, troubles(it))))
        });
        json!([cluster.uid(), cluster.metadata.generation, status.revision, undoing, stage])
    }
}

async fn foresee(session: &Session, name: &str, verb: Verb, proposal: &Proposal) -> Result<Preview> {
    let live = session.object(name).await?;
    Ok(match proposal {
        Proposal::Request(it) => {
            let mut preview = Preview::of_request(session, (Some(&live), &it.rehearse(session).await?), None).await;
            if verb == Verb::Update {
                match undo::pending_changes(session, &it.sight).await {
                    Ok(changes) => drop(preview.changes.splice(..0, changes)),
                    Err(why) => preview.notices.push(format!("The edits that wait are unknown: {}", why.message)),
                }
            }
            preview
        }
        Proposal::Undo(it) => {
            let (mut edited, config) = (it.rehearse(session).await?, it.own_config().map(|it| it.1.clone()));
            if it.approves {
                edited.metadata.annotations.get_or_insert_default().insert(names::UPDATE.into(), "enabled".into());
            }
            let preview = Preview::of_request(session, (Some(&live), &edited), config).await;
            Preview { changes: it.changes.clone(), ..preview }
        }
        Proposal::Backup(_) => Preview::of_backup(session, &live).await,
    })
}

pub async fn preview(session: &Session, name: &str, button: &Button) -> Result<Value> {
    let proposal = button.propose(session, name).await?;
    let preview = foresee(session, name, button.verb, &proposal).await?;
    let (effect, warning) = match &proposal {
        Proposal::Request(it) => (Some(it.effect.clone()), None),
        Proposal::Undo(it) => (Some(it.effect()), it.warning.as_ref()),
        Proposal::Backup(_) => (None, None),
    };
    let steps = preview.steps.iter().map(|it| (Preview::tone(it), &it.description));
    let ends = preview.refusals.iter().map(|it| (Tone::Bad, it)).chain(preview.waits.iter().map(|it| (Tone::Busy, it)));
    let end =
        |(tone, it): (Tone, &Blocker)| json!({"message": (tone, &it.message), "advice": output::advice(it, true)});
    Ok(json!({
        "command": button.command(session, name),
        "effect": effect,
        "changes": Vec::from_iter(preview.changes.iter().flat_map(Change::lines)),
        "steps": Vec::from_iter(steps),
        "isCutShort": preview.is_cut_short,
        "totals": (!preview.steps.is_empty() && button.verb != Verb::Pause).then(|| preview.totals()),
        "ends": Value::from_iter(ends.map(end)),
        "notices": preview.notices,
        "warning": warning,
        "basis": button.basis(&proposal),
    }))
}

/// Returns the effect.
pub async fn press(session: &Session, name: &str, Consent { button, basis, typed }: &Consent) -> Result<String> {
    loop {
        let proposal = button.propose(session, name).await?;
        if button.basis(&proposal) != *basis {
            return fail("the cluster has changed since this preview, so nothing was done; close it, and look again");
        }
        match proposal {
            Proposal::Request(it) if it.make(session).await? => return Ok(it.effect),
            Proposal::Request(_) => {}
            Proposal::Undo(it) if it.warning.is_some() && typed.trim() != name => {
                return fail("that is not its name; nothing was changed");
            }
            Proposal::Undo(it) => return it.make(session).await,
            Proposal::Backup(it) => {
                return Ok(format!("m3dbbackup/{} created", backup::request(session, &it.cluster, None).await?));
            }
        }
    }
}
