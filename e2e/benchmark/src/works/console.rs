//! The console in Chromium, on whatever another work has made.

use std::time::Instant;

use anyhow::{Context, Result};
use e2e::{Browser, Console, Lab};

use crate::figures::Figures;
use crate::subject::{Subject, mebibytes};

/// Chromium reports each frame that takes over 50 ms.
const NOTE_FRAMES: &str = "window.slow = [];
    new PerformanceObserver(list => slow.push(...list.getEntries().map(it => it.duration))).observe({type: 'long-animation-frame'})";

/// Opens the page at `route` until it has such an element, and keeps it open through `change`.
pub async fn measure(
    lab: &Lab,
    subject: &Subject,
    figures: &Figures,
    (route, element): (&str, &str),
    change: impl Future<Output = Result<()>>,
) -> Result<()> {
    let mut console = Console::start(subject.folder()?, &[])?;
    let (browser, link) = (Browser::start(lab).await?, console.link().await?);
    browser.open(&link).await?;
    browser.sees("#top", &["All clusters"]).await?;
    let page = browser.run("return location.href", "").await?;
    browser.open("about:blank").await?;
    let began = Instant::now();
    browser.open(&format!("{}#/{route}", e2e::text(&page))).await?;
    while browser.run("return document.querySelector(arguments[0]) === null", element).await? == true {}
    figures.seconds("console: until it shows", began.elapsed())?;
    browser.photograph(&format!("large-{}", route.replace('/', "-"))).await?;
    browser.run(NOTE_FRAMES, "").await?;
    let began = Instant::now();
    change.await?;
    figures.seconds("console: kept open for", began.elapsed())?;
    let slow = browser.run("return [slow.length, Math.round(Math.max(0, ...slow))]", "").await?;
    figures.put("console: frames over 50 ms", slow.get(0).context("no count")?)?;
    figures.put("console: the slowest of those (ms)", &slow[1])?;
    figures.mebibytes("console: peak memory of the plugin", mebibytes(console.pid()?, "VmHWM:")?)
}
