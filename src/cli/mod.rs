//! The plugin `kubectl m3db`.

mod act;
mod advice;
mod apply;
mod arguments;
mod commands;
mod confirm;
mod console;
mod diff;
mod failure;
pub mod goal;
mod input;
mod kubeconfig;
mod output;
mod progress;
mod read;
pub mod redact;
mod rendered;
pub mod selector;
mod session;
mod trial;
pub mod verdict;
pub mod workload;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use arguments::Arguments;
use commands::complete;
use failure::Failure;

pub fn main(words: Vec<OsString>) -> ExitCode {
    crate::clients::install_tls_provider();
    let outcome = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Failure::from);
    let outcome = outcome.and_then(|runtime| {
        let outcome = match complete::request(&words) {
            Some(typed) => runtime.block_on(complete::answer(typed)),
            None => runtime.block_on(commands::run(Arguments::parse_from(words))),
        };
        runtime.shutdown_background();
        outcome
    });
    outcome.map_or_else(
        |failure| {
            let lead = if failure.code == Failure::WOULD_CHANGE { "" } else { "error: " };
            output::note(&format!("{lead}{}", failure.message));
            ExitCode::from(failure.code)
        },
        |()| ExitCode::SUCCESS,
    )
}
