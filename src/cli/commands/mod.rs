//! One file for each command, or for a few that differ little.

mod backup;
pub(super) mod complete;
mod deploy;
mod export;
mod history;
mod import;
mod lint;
mod placement;
mod plan;
mod pod_tree;
mod render;
mod replace;
mod report;
mod restore;
mod status;
mod steer;
mod undo;
mod wait;

use super::arguments::{Arguments, Command};
use super::failure::Result;
use super::session::Session;
use crate::api::Steering;

pub(super) async fn run(Arguments { place, command }: Arguments) -> Result {
    let connect = async || Session::open(&place).await;
    match command {
        Command::Status { name, all_namespaces, watch, output } => {
            status::run(&connect().await?, name.as_deref(), all_namespaces, watch, output.format).await
        }
        Command::Plan { files, output } => plan::run(&connect().await?, &place, &files, output.format).await,
        Command::Wait { cluster, patience } => wait::run(&connect().await?, &cluster.name, &patience).await,
        Command::Deploy { files, dry_run, patience } => {
            deploy::run(&connect().await?, &place, &files, dry_run, &patience).await
        }
        Command::Update { cluster, parallel } => steer::update(&connect().await?, &cluster.name, parallel).await,
        Command::Restart(cluster) => steer::restart(&connect().await?, &cluster.name).await,
        Command::Reindex(cluster) => steer::reindex(&connect().await?, &cluster.name).await,
        Command::Pause(cluster) => steer::pause(&connect().await?, &cluster.name).await,
        Command::Promote { cluster, full } => {
            let request = if full { Steering::PromoteAll } else { Steering::Promote };
            steer::request(&connect().await?, &cluster.name, request).await
        }
        Command::Abort(cluster) => steer::request(&connect().await?, &cluster.name, Steering::Abort).await,
        Command::Retry(cluster) => steer::request(&connect().await?, &cluster.name, Steering::Retry).await,
        Command::Undo(request) => undo::run(&connect().await?, &request).await,
        Command::History { cluster, output } => history::run(&connect().await?, &cluster.name, output.format).await,
        Command::Replace { pod, yes } => replace::run(&connect().await?, &pod, yes).await,
        Command::Placement { cluster, output } => placement::run(&connect().await?, &cluster.name, output.format).await,
        Command::Restore(cluster) => restore::run(&connect().await?, &cluster.name).await,
        Command::Export(cluster) => export::run(&connect().await?, &cluster.name).await,
        Command::Import { files, name, patience } => {
            import::run(&connect().await?, &place, &files, name.as_deref(), &patience).await
        }
        Command::Backup(command) => backup::run(&place, command).await,
        Command::Lint { files, output } => lint::run(&place, &files, output.format),
        Command::Render { files, output } => render::run(&place, &files, output.format),
        Command::Report { cluster, to, all_logs } => report::run(&connect().await?, &cluster.name, to, all_logs).await,
        Command::Completion { shell } => complete::script(shell),
    }
}
