//! Starting `kubectl m3db`, and its console.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

pub fn built_programs() -> Result<PathBuf> {
    // The lab has no /proc/self for `current_exe` to read.
    let test = std::path::absolute(std::env::args().next().context("no program name")?)?;
    Ok(test.ancestors().nth(2).context("the test is not in Cargo's target directory")?.into())
}

/// Through kubectl.
pub fn plugin(arguments: &[&str]) -> Result<Child> {
    let built = built_programs()?;
    let mut command = Command::new("kubectl");
    command.arg("m3db").args(arguments).env("PATH", format!("{}:{}", built.display(), std::env::var("PATH")?));
    Ok(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?)
}

/// It serves until it is dropped.
pub struct Console {
    printed: Lines<BufReader<ChildStdout>>,
    process: Child,
}

impl Console {
    /// `programs` is the folder that has the plugin.
    pub fn start(programs: &Path, flags: &[&str]) -> Result<Self> {
        let mut command = Command::new(programs.join("kubectl-m3db"));
        let mut process = command.arg("console").args(flags).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        Ok(Self { printed: BufReader::new(process.stdout.take().context("no stdout")?).lines(), process })
    }

    pub fn pid(&self) -> Result<u32> {
        self.process.id().context("the console has ended")
    }

    /// The next that it prints.
    pub async fn link(&mut self) -> Result<String> {
        loop {
            let line = self.printed.next_line().await?.context("the console has ended")?;
            if let Some(start) = line.find("http://") {
                return Ok(line[start..].to_owned());
            }
        }
    }
}
