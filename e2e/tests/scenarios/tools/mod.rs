//! Other people's tools, each with what integrations/ has for it. Most need `scripts/lab-install` and no Kubernetes.

mod argocd;
mod helm;
mod manifests;
mod monitoring;
mod promql;

use e2e::prelude::*;
use tempfile::TempDir;

/// Files for a tool to read.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    pub fn path(&self) -> String {
        self.0.path().display().to_string()
    }

    /// Returns its path. JSON serves as YAML.
    pub fn write(&self, name: &str, content: &Value) -> Result<String> {
        let path = format!("{}/{name}", self.path());
        std::fs::write(&path, content.to_string())?;
        Ok(path)
    }
}

fn read(path: &str) -> Result<Value> {
    Ok(serde_saphyr::from_str(&std::fs::read_to_string(e2e::repository().join(path))?)?)
}
