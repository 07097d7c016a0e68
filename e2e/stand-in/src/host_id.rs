//! `db.hostID`: where a node learns who it is.

use std::{env, fs, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use crate::model::duration;

#[derive(Debug, Deserialize)]
#[serde(tag = "resolver", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum HostId {
    Config { value: String },
    Environment { env_var_name: String },
    Hostname { hostname: Option<HostnameFormat> },
    File { file: IdFile },
}

#[derive(Debug, Deserialize)]
pub struct HostnameFormat {
    format: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct IdFile {
    path: PathBuf,
    timeout: Option<String>,
}

impl Default for HostId {
    fn default() -> Self {
        Self::Config { value: "m3db_local".to_owned() }
    }
}

impl HostId {
    pub async fn resolve(&self) -> Result<String> {
        match self {
            Self::Config { value } => Ok(value.clone()),
            Self::Environment { env_var_name } => env::var(env_var_name)
                .ok()
                .filter(|id| !id.is_empty())
                .with_context(|| format!("missing host ID: {env_var_name} is empty")),
            Self::Hostname { hostname } => {
                let name = fs::read_to_string("/proc/sys/kernel/hostname")?;
                let format = hostname.as_ref().and_then(|settings| settings.format.as_deref());
                Ok(format
                    .unwrap_or("{{.Hostname}}")
                    .replace("{{ .Hostname }}", name.trim())
                    .replace("{{.Hostname}}", name.trim()))
            }
            Self::File { file } => file.wait().await,
        }
    }
}

impl IdFile {
    async fn wait(&self) -> Result<String> {
        let timeout = self.timeout.as_deref().map_or(Ok(0), duration::parse)?;
        let deadline = Instant::now() + Duration::from_nanos(timeout.try_into().unwrap_or(0));
        loop {
            let content = fs::read_to_string(&self.path).unwrap_or_default();
            if !content.trim().is_empty() {
                return Ok(content.trim().to_owned());
            }
            if Instant::now() >= deadline {
                bail!("missing host ID: {} is absent or blank", self.path.display());
            }
            sleep(Duration::from_millis(250)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_file_is_awaited_only_with_a_timeout() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("id");
        fs::write(&path, "\n").unwrap();
        let mut file = IdFile { path: path.clone(), timeout: None };
        assert!(file.wait().await.is_err());

        file.timeout = Some("5m".to_owned());
        let (id, ()) = tokio::join!(biased; file.wait(), async { fs::write(&path, " a0\n").unwrap() });
        assert_eq!(id.unwrap(), "a0");
    }
}
