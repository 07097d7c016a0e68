//! Running kubectl, helm and the like.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Runs a program in the repository's root and returns what it printed. An error carries its complaint.
pub async fn run(program: &str, arguments: &[&str], input: &str) -> Result<String> {
    let mut child = Command::new(program)
        .args(arguments)
        .current_dir(repository())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("starting {program}"))?;
    let mut stdin = child.stdin.take().context("no stdin")?;
    // A program that exits without reading explains itself better than the broken pipe does.
    let feed = async move { stdin.write_all(input.as_bytes()).await.ok() };
    let output = tokio::join!(feed, child.wait_with_output()).1?;
    if !output.status.success() {
        // Two layers, so that a test can read the complaint without the command line in it.
        let complaint = anyhow!("{}", String::from_utf8_lossy(&output.stderr).trim());
        return Err(complaint.context(format!("{program} {} failed", arguments.join(" "))));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
