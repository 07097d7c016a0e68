//! Logs: one JSON object a line, on standard error.

use std::io::IsTerminal;

use k8s_openapi::jiff::Timestamp;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;
use tracing_subscriber::prelude::*;

use super::flags::Flags;

struct Clock {
    is_human: bool,
}

impl FormatTime for Clock {
    fn format_time(&self, out: &mut Writer<'_>) -> std::fmt::Result {
        let now = Timestamp::now();
        if self.is_human {
            write!(out, "{now:.3}")
        } else {
            write!(out, "{}.{:03}", now.as_second(), now.subsec_millisecond())
        }
    }
}

pub(super) fn init(flags: &Flags) {
    // We report the libraries' failures ourselves, with the cluster that they concern.
    let filter =
        Targets::new().with_target(env!("CARGO_CRATE_NAME"), if flags.debug { Level::DEBUG } else { Level::INFO });
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = lines.with_timer(Clock { is_human: flags.human_time || flags.devel });
    let lines = match flags.devel {
        true => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
        false => lines.json().flatten_event(true).boxed(),
    };
    let _already_set = tracing_subscriber::registry().with(lines).with(filter).try_init();
}
