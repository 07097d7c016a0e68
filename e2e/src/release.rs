//! The release that `scripts/test` has made, and pushed to the lab's registry.

use anyhow::{Context, Result};

use crate::Lab;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const REGISTRY: &str = "10.88.0.1:5000/release";
/// What tells Helm to take the chart from there.
pub const PUSHED_CHART: [&str; 4] =
    ["oci://10.88.0.1:5000/release/charts/m3db-operator", "--plain-http", "--version", VERSION];

impl Lab {
    /// The path of one of its files.
    pub fn released(&self, name: &str) -> String {
        self.state().join("release").join(name).display().to_string()
    }

    pub fn released_chart(&self) -> String {
        self.released(&format!("m3db-operator-{VERSION}.tgz"))
    }

    /// The image's name and digest, by the index of its archive.
    pub async fn released_image(&self) -> Result<String> {
        let archive = self.released(&format!("m3db-operator-{VERSION}.oci.tar"));
        let index: serde_json::Value =
            serde_json::from_str(&crate::run("tar", &["-xOf", &archive, "index.json"], "").await?)?;
        let digest = index["manifests"][0]["digest"].as_str().context("no digest")?;
        Ok(format!("{REGISTRY}/m3db-operator:v{VERSION}@{digest}"))
    }
}
