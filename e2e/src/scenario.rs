//! A scenario's life: a namespace, the body, a report if it failed, and cleaning up.

use std::panic::AssertUnwindSafe;

use anyhow::{Result, anyhow};
use futures::FutureExt;

use crate::killer::under_killer_if_asked;
use crate::{Lab, on_real_m3, report};

/// Runs `body` in a Kubernetes namespace of its own, named after the calling test.
pub fn scenario(body: impl AsyncFnOnce(&Lab) -> Result<()>) {
    let test = std::thread::current().name().unwrap_or("scenario").to_owned();
    // One thread, so that libtest attributes what background tasks print to this test.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
    if let Err(error) = runtime.block_on(run(&test, body)) {
        panic!("{error:#}");
    }
}

async fn run(test: &str, body: impl AsyncFnOnce(&Lab) -> Result<()>) -> Result<()> {
    let exclusive = test.starts_with("exclusive::");
    let lab = Lab::enter(test, exclusive).await?;
    let outcome = under_killer_if_asked(&lab, AssertUnwindSafe(body(&lab)).catch_unwind()).await;
    let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("an assertion failed; see above")));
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
