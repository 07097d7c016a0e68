//! Printing: colour, tables, bars, and the formats for programs.

use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anstream::{AutoStream, ColorChoice};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::failure::Result;
use crate::api::Blocker;

static IS_CLOSED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    Json,
    Yaml,
}

impl Format {
    pub fn text(self, value: &impl Serialize) -> Result<String> {
        Ok(match self {
            Self::Json => serde_json::to_string_pretty(value)? + "\n",
            Self::Yaml => serde_saphyr::to_string(value)?,
        })
    }
}

/// A reader that has gone is no error: a deploy goes on to its verdict.
pub(super) fn print(text: &str) -> Result {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => IS_CLOSED.store(true, Ordering::Relaxed),
        outcome => outcome?,
    }
    Ok(())
}

pub(super) fn say(line: &str) -> Result {
    print(&format!("{line}\n"))
}

/// To standard error.
pub(super) fn note(line: &str) {
    let _nowhere_to_complain = writeln!(std::io::stderr(), "{}", printable(line));
}

pub(super) fn is_closed() -> bool {
    IS_CLOSED.load(Ordering::Relaxed)
}

pub(super) fn is_terminal() -> bool {
    std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Text from logs, files and servers must not steer the terminal.
pub(super) fn printable(text: &str) -> String {
    text.chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t')).collect()
}

/// The values are ANSI's.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Tone {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Bad = 31,
    Good = 32,
    Busy = 33,
}

impl Tone {
    pub fn paint(self, text: &str) -> String {
        let has_colour = self != Self::Plain && AutoStream::choice(&std::io::stdout()) != ColorChoice::Never;
        if has_colour { format!("\x1b[{}m{}\x1b[0m", self as u8, printable(text)) } else { printable(text) }
    }

    pub fn of_state(state: &str) -> Self {
        match state {
            "green" => Self::Good,
            "red" => Self::Bad,
            crate::api::HIBERNATING => Self::Dim,
            _ => Self::Busy,
        }
    }
}

pub(super) type Cell = (Tone, String);

pub(super) fn plain(text: impl ToString) -> Cell {
    (Tone::Plain, text.to_string())
}

pub(super) fn table(headings: &[&str], mut rows: Vec<Vec<Cell>>) -> String {
    if !headings.is_empty() {
        rows.insert(0, headings.iter().map(|heading| (Tone::Dim, heading.to_string())).collect());
    }
    let width = |cell: &Cell| printable(&cell.1).width();
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(width).max().unwrap_or(0);
    let widths: Vec<_> = (0..columns).map(widest).collect();
    let line = |row: &Vec<Cell>| {
        let padded = |(cell, most): (&Cell, &usize)| cell.0.paint(&cell.1) + &" ".repeat(most + 2 - width(cell));
        row.iter().zip(&widths).map(padded).collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub(super) fn bar(done: u32, total: u32) -> String {
    const WIDTH: u64 = 24;
    let filled = (u64::from(done.min(total)) * WIDTH).checked_div(total.into()).unwrap_or(0);
    format!("{}{} {done}/{total}", "█".repeat(filled as usize), "░".repeat((WIDTH - filled) as usize))
}

pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(super) fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(5);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power as usize];
    format!("{:.*} {unit}", usize::from(power > 0), bytes as f64 / 1024_f64.powi(power as i32))
}

/// Since a moment in Unix seconds, in its largest unit.
pub(super) fn age(since: i64) -> String {
    match Timestamp::now().as_second().saturating_sub(since).max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// `has_command` says that the plugin's own command or button for it follows, in place of the annotation in its advice.
pub(super) fn advice(blocker: &Blocker, has_command: bool) -> Option<String> {
    let advice = match blocker.advice.split(": kubectl ").next().filter(|_| has_command) {
        Some(advice) => advice.split_inclusive(". ").filter(|it| !it.starts_with("To go on")).collect(),
        None => blocker.advice.clone(),
    };
    // An advice of a word or two says no more than the message or the command does.
    (advice.split(' ').count() > 2).then(|| advice.trim_end().into())
}

pub(super) fn blocker(blocker: &Blocker, tone: Tone, has_command: bool) -> String {
    let text = format!("  {} {}\n", tone.paint(&format!("{}:", blocker.reason())), printable(&blocker.message));
    text + &advice(blocker, has_command).map(|it| format!("    → {}\n", printable(&it))).unwrap_or_default()
}
