//! A scenario's life: a namespace, the body, a report if it failed, and cleaning up.

use std::any::Any;
use std::fs::File;
use std::io::Write;
use std::panic::AssertUnwindSafe;
use std::time::Instant;

use anyhow::{Result, anyhow};
use futures::FutureExt;

use crate::killer::under_killer_if_asked;
use crate::{Lab, on_real_m3, report};

/// Runs `body` in a Kubernetes namespace of its own, named after the calling test.
pub fn scenario(body: impl AsyncFnOnce(&Lab) -> Result<()>) {
    let test = std::thread::current().name().unwrap_or("scenario").to_owned();
    // One thread, so that libtest attributes what background tasks print to this test.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
    let began = Instant::now();
    let outcome = runtime.block_on(run(&test, body));
    record(&test, began, &outcome).expect("a line in E2E_OUTCOMES");
    if let Err(error) = outcome {
        panic!("{error:#}");
    }
}

/// For the summary that `scripts/test` ends with, since a long log is often read only at its end.
fn record(test: &str, began: Instant, outcome: &Result<()>) -> std::io::Result<()> {
    let Some(path) = std::env::var_os("E2E_OUTCOMES") else { return Ok(()) };
    let why = outcome.as_ref().err().map(|error| format!("{error:#}")).unwrap_or_default();
    let line =
        format!("{}\t{test}\t{:.600}\n", began.elapsed().as_secs(), Vec::from_iter(why.split_whitespace()).join(" "));
    File::options().append(true).open(path)?.write_all(line.as_bytes())
}

fn failed_assertion(panic: Box<dyn Any + Send>) -> Result<()> {
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    Err(anyhow!("{}", message.unwrap_or("an assertion failed")))
}

async fn run(test: &str, body: impl AsyncFnOnce(&Lab) -> Result<()>) -> Result<()> {
    let exclusive = test.starts_with("exclusive::");
    let lab = Lab::enter(test, exclusive).await?;
    let outcome = under_killer_if_asked(&lab, AssertUnwindSafe(body(&lab)).catch_unwind()).await;
    let outcome = outcome.unwrap_or_else(failed_assertion);
    match &outcome {
        Ok(()) => lab.note("passed"),
        Err(error) => {
            lab.note(&format!("failed: {error:#}"));
            println!("{}", report::describe(&lab).await);
            if std::env::var_os("E2E_KEEP").is_some() {
                lab.note(&format!("keeping the namespace {}", lab.namespace()));
                return outcome;
            }
        }
    }
    // Real nodes are too large to overlap with the next scenario's.
    let mut cleaned = lab.leave(exclusive || on_real_m3()).await;
    if exclusive {
        cleaned = cleaned.and(lab.operator().restore().await);
    }
    if let Err(error) = &cleaned {
        lab.note(&format!("cleaning up failed: {error:#}"));
    }
    outcome.and(cleaned)
}
