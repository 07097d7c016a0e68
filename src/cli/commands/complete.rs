//! Completion: scripts for shells, and the protocol by which kubectl completes a plugin's arguments.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use clap::{CommandFactory, FromArgMatches};
use kube::api::ListParams;

use crate::api::names;
use crate::cli::arguments::{Arguments, Place};
use crate::cli::failure::Result;
use crate::cli::output;
use crate::cli::session::Session;
use crate::plan::Kind;

const PROGRAM: &str = "kubectl-m3db";
const PLACEHOLDER: &str = "name-to-complete";
/// The last line of an answer tells the shell whether to offer files as well.
const WITH_FILES: &str = ":0";
const WITHOUT_FILES: &str = ":4";

pub(super) fn script(shell: clap_complete::Shell) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), PROGRAM, &mut script);
    output::print(&String::from_utf8_lossy(&script))
}

/// The words typed so far, if we were called through the link that kubectl looks for, or with `__complete`.
pub(in crate::cli) fn request(words: &[OsString]) -> Option<&[OsString]> {
    match words {
        [program, rest @ ..] if Path::new(program).file_stem().is_some_and(|it| it == "kubectl_complete-m3db") => {
            Some(rest)
        }
        [_, first, rest @ ..] if first == "__complete" => Some(rest),
        _ => None,
    }
}

pub(in crate::cli) async fn answer(typed: &[OsString]) -> Result {
    let nothing = OsString::new();
    let (partial, before) = typed.split_last().unwrap_or((&nothing, &[]));
    if before.last().is_some_and(|flag| ["-f", "--filename", "--kubeconfig", "--to"].iter().any(|it| flag == it)) {
        return output::say(WITH_FILES);
    }
    let line = |last: &OsString| [&[PROGRAM.into()], before, std::slice::from_ref(last)].concat();
    let partial_text = partial.to_string_lossy();
    let lookup = tokio::time::timeout(Duration::from_secs(3), live_names(line(&PLACEHOLDER.into())));
    let found = if partial_text.starts_with('-') { None } else { lookup.await.ok().flatten() };
    let candidates: Vec<_> = match found {
        Some(names) => names.into_iter().filter(|name| name.starts_with(&*partial_text)).collect(),
        None => clap_complete::engine::complete(&mut Arguments::command(), line(partial), before.len() + 1, None)
            .unwrap_or_default()
            .iter()
            .map(|it| {
                format!("{}\t{}", it.get_value().display(), it.get_help().map(ToString::to_string).unwrap_or_default())
            })
            .collect(),
    };
    output::say(&(candidates.iter().map(|it| format!("{}\n", it.trim_end())).collect::<String>() + WITHOUT_FILES))
}

/// The clusters or pods that could stand where the placeholder does.
async fn live_names(line: Vec<OsString>) -> Option<Vec<String>> {
    let matches = Arguments::command().try_get_matches_from(line).ok()?;
    let (_, command) = matches.subcommand()?;
    let is_next = |id| command.try_get_one::<String>(id).ok().flatten().is_some_and(|value| value == PLACEHOLDER);
    let (kind, selector) = match (is_next("name"), is_next("pod")) {
        (true, _) => (Kind::Cluster, ""),
        (_, true) => (Kind::Pod, names::ISOLATION_GROUP),
        _ => return None,
    };
    let session = Session::open(&Place::from_arg_matches(&matches).ok()?).await.ok()?;
    let objects = session.scope(kind).list(&ListParams::default().labels(selector)).await.ok()?;
    Some(objects.into_iter().filter_map(|object| object.metadata.name).collect())
}
