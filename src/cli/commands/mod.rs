//! One file for each command, or for a few that differ little.

mod backup;
pub(super) mod complete;
mod deploy;
mod edit;
mod export;
mod history;
mod import;
mod lint;
mod logs;
mod placement;
mod plan;
mod pod_tree;
mod render;
mod replace;
mod report;
mod restore;
mod several;
mod status;
mod steer;
mod undo;
mod wait;
mod workloads;

use super::arguments::{Arguments, Clusters, Command, SetCommand};
use super::console;
use super::failure::Result;
use super::session::Session;
use crate::api::Steering;

pub(super) async fn run(Arguments { place, command }: Arguments) -> Result {
    let connect = async || Session::open(&place).await;
    let request = async |clusters: Clusters, request: Steering| {
        several::each(&connect().await?, &clusters, async |session, name| steer::request(session, name, request).await)
            .await
    };
    match command {
        Command::Status { clusters, watch, output } => {
            status::run(&connect().await?, &clusters, watch, output.format).await
        }
        Command::Console(request) => console::run(connect().await?, &place, &request).await,
        Command::Plan { files, exit_code, output } => {
            plan::run(&connect().await?, &place, &files, exit_code, output.format).await
        }
        Command::Wait { cluster, goal, patience } => wait::run(&connect().await?, &cluster.name, goal, &patience).await,
        Command::Deploy { files, dry_run, patience } => {
            deploy::run(&connect().await?, &place, &files, dry_run, &patience).await
        }
        Command::Logs(request) if request.follow => {
            logs::run(&Session::open_for_streams(&place).await?, &request).await
        }
        Command::Logs(request) => logs::run(&connect().await?, &request).await,
        Command::Scale(request) => edit::scale(&connect().await?, &request).await,
        Command::Set(SetCommand::Image { cluster, image, tier, editing }) => {
            edit::set_image(&connect().await?, &cluster.name, &image, tier, &editing).await
        }
        Command::Update { clusters: Clusters { name: Some(name), .. }, parallel, .. } => {
            steer::update(&connect().await?, &name, parallel).await
        }
        Command::Update { clusters, parallel, patience } => {
            let update =
                async |session: &Session, name: &str| steer::update_and_wait(session, name, parallel, &patience).await;
            several::in_turn(&connect().await?, &clusters, update).await
        }
        Command::Restart(clusters) => several::each(&connect().await?, &clusters, steer::restart).await,
        Command::Reindex(clusters) => several::each(&connect().await?, &clusters, steer::reindex).await,
        Command::Pause(clusters) => several::each(&connect().await?, &clusters, steer::pause).await,
        Command::Promote { clusters, full: true } => request(clusters, Steering::PromoteAll).await,
        Command::Promote { clusters, .. } => request(clusters, Steering::Promote).await,
        Command::Abort(clusters) => request(clusters, Steering::Abort).await,
        Command::Retry(clusters) => request(clusters, Steering::Retry).await,
        Command::Undo(request) => undo::run(&connect().await?, &request).await,
        Command::History { cluster, output } => history::run(&connect().await?, &cluster.name, output.format).await,
        Command::Replace { pod, yes } => replace::run(&connect().await?, &pod, yes).await,
        Command::Placement { cluster, output } => placement::run(&connect().await?, &cluster.name, output.format).await,
        Command::Restore(cluster) => restore::run(&connect().await?, &cluster.name).await,
        Command::Export { clusters, to } => {
            several::each(&connect().await?, &clusters, async |session, name| {
                export::run(session, name, to.as_deref()).await
            })
            .await
        }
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
