//! `undo`: bring back the pod fields of an earlier revision.

use super::steer;
use crate::cli::act::undo::{self, Undo};
use crate::cli::failure::Result;
use crate::cli::output::{self, note, say};
use crate::cli::session::Session;
use crate::cli::{arguments, confirm, diff};

pub(super) async fn run(session: &Session, request: &arguments::Undo) -> Result {
    let name = &request.cluster.name;
    let undoing = match undo::prepare(session, name, request.tier, request.to_revision.as_deref()).await? {
        Undo::Needless(why) => return say(&format!("m3dbcluster/{name}: {why}")),
        Undo::Due(undoing) => undoing,
    };
    say(&format!("Going back to {} changes:", undoing.target))?;
    output::print(&undoing.changes.iter().map(diff::Change::text).collect::<String>())?;
    undoing.warning.iter().for_each(|warning| note(warning));
    if request.dry_run {
        undoing.rehearse(session).await?;
        return say("This was a dry run, so nothing was changed.");
    }
    if undoing.warning.is_some() && !request.yes {
        confirm::by_name("cluster", name)?;
    }
    let effect = undoing.make(session).await?;
    if let Some((config, _)) = undoing.own_config() {
        say(&format!("configmap/{config}: earlier content restored"))?;
    }
    steer::say_done(session, name, &effect).await
}
