//! Taking the API server or a machine away. For exclusive scenarios.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::{Lab, repository, run};

/// A part of the lab that is out of order. It comes back when this is dropped, so also when a scenario fails.
#[must_use = "the part comes back when this is dropped"]
pub struct Breakdown {
    lab: Lab,
    part: String,
    is_over: bool,
}

pub(crate) fn script() -> String {
    repository().join("scripts/lab").display().to_string()
}

impl Breakdown {
    /// `scripts/lab HOW PART`: `pause` or `stop`, and `apiserver` or a node's name.
    pub async fn begin(lab: &Lab, how: &str, part: &str) -> Result<Self> {
        ensure!(lab.is_exclusive(), "other scenarios share {part}: move this one to the module `exclusive`");
        lab.note(&format!("{how} {part}"));
        let breakdown = Self { lab: lab.clone(), part: part.to_owned(), is_over: false };
        run(&script(), &[how, part], "").await?;
        Ok(breakdown)
    }

    /// Returns once the part is ready.
    pub async fn end(mut self) -> Result<()> {
        self.is_over = true;
        run(&script(), &["start", &self.part], "").await?;
        self.lab.note(&format!("{} is back", self.part));
        Ok(())
    }
}

impl Drop for Breakdown {
    fn drop(&mut self) {
        if !self.is_over && !Command::new(script()).args(["start", &self.part]).status().is_ok_and(|it| it.success()) {
            self.lab.note(&format!("{} did not come back", self.part));
        }
    }
}
