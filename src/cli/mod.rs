//! The plugin `kubectl m3db`.

mod arguments;
mod complete;
mod confirm;
mod deploy;
mod diff;
mod export;
mod history;
mod import;
mod input;
mod lint;
mod output;
mod placement;
mod plan;
pub mod redact;
mod render;
mod replace;
mod report;
mod restore;
mod session;
mod status;
mod steer;
mod undo;
pub mod verdict;
mod wait;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use crate::api::Steering;
use arguments::{Arguments, Command};
use session::Session;

/// Why a command did not succeed, for its user, and the exit code.
#[derive(Debug)]
struct Failure {
    message: String,
    code: u8,
}

type Result<T = ()> = std::result::Result<T, Failure>;

impl Failure {
    /// As krane has it, so that pipelines can tell "too slow" from "broken".
    const TIMED_OUT: u8 = 70;

    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), code: 1 }
    }
}

impl<E: std::error::Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        let mut cause: &(dyn std::error::Error + 'static) = &error;
        match cause.downcast_ref() {
            Some(kube::Error::Api(status)) => Self::new(&status.message),
            Some(kube::Error::Service(_) | kube::Error::HyperError(_)) => {
                while let Some(deeper) = cause.source() {
                    cause = deeper;
                }
                Self::new(format!("the API server: {cause}"))
            }
            _ => Self::new(error.to_string()),
        }
    }
}

fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(Failure::new(message))
}

pub fn main(words: Vec<OsString>) -> ExitCode {
    crate::clients::install_tls_provider();
    let outcome = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::from);
    let outcome = outcome.and_then(|runtime| {
        let outcome = match complete::request(&words) {
            Some(typed) => runtime.block_on(complete::answer(typed)),
            None => runtime.block_on(run(Arguments::parse_from(words))),
        };
        runtime.shutdown_background();
        outcome
    });
    outcome.map_or_else(
        |failure| {
            output::note(&format!("error: {}", failure.message));
            ExitCode::from(failure.code)
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn run(Arguments { place, command }: Arguments) -> Result {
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
        Command::Undo { cluster, to_revision, dry_run, yes } => {
            undo::run(&connect().await?, &cluster.name, to_revision.as_deref(), dry_run, yes).await
        }
        Command::History { cluster, output } => history::run(&connect().await?, &cluster.name, output.format).await,
        Command::Replace { pod, yes } => replace::run(&connect().await?, &pod, yes).await,
        Command::Placement { cluster, output } => placement::run(&connect().await?, &cluster.name, output.format).await,
        Command::Restore(cluster) => restore::run(&connect().await?, &cluster.name).await,
        Command::Export(cluster) => export::run(&connect().await?, &cluster.name).await,
        Command::Import { files, name, patience } => {
            import::run(&connect().await?, &place, &files, name.as_deref(), &patience).await
        }
        Command::Lint { files, output } => lint::run(&place, &files, output.format),
        Command::Render { files, output } => render::run(&place, &files, output.format),
        Command::Report { cluster, to } => report::run(&connect().await?, &cluster.name, to).await,
        Command::Completion { shell } => complete::script(shell),
    }
}
