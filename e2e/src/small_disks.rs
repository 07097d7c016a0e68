//! Volumes that are file systems of their own, and small enough to fill.

use anyhow::Result;
use serde_json::json;

use crate::breakdown::script;
use crate::local_class::MACHINE;
use crate::{Kind, Lab, Manifest, run, text};

const SIZE: u32 = 64;

/// A storage class that can expand, named after the namespace, with a tmpfs of 64 MiB for each volume.
pub struct SmallDisks(Lab);

impl SmallDisks {
    /// All are in the first zone.
    pub async fn create(lab: &Lab, count: u32) -> Result<Self> {
        let names = Vec::from_iter((0..count).map(|number| format!("{}-{number}", lab.namespace())));
        for name in &names {
            run(&script(), &["disk", MACHINE, name, &format!("{SIZE}m")], "").await?;
        }
        lab.create_local_class(&names, &format!("{SIZE}Mi"), true).await?;
        Ok(Self(lab.clone()))
    }

    pub fn for_nodes(&self, manifest: Manifest) -> Manifest {
        let claim = json!({"storageClassName": self.0.namespace(), "resources": {"requests": {"storage": format!("{SIZE}Mi")}}});
        manifest.spec(json!({"dataDirVolumeClaimTemplate": {"spec": claim}}))
    }

    /// Has one file take this much of the pod's volume, or all that is left.
    pub async fn fill(&self, pod: &str, mebibytes: u32) -> Result<()> {
        let write = format!("dd if=/dev/zero of=/var/lib/m3db/filler bs=1M count={mebibytes} conv=notrunc || true");
        self.0.kubectl(&["exec", pod, "--", "sh", "-c", &write]).await.map(drop)
    }

    /// Waits for the pod's claim to ask for this size, and does a storage driver's part.
    pub async fn expand(&self, pod: &str, mebibytes: u32) -> Result<()> {
        let (name, size) = (format!("m3db-data-{pod}"), format!("{mebibytes}Mi"));
        let asks = |claim: &serde_json::Value| claim["spec"]["resources"]["requests"]["storage"] == size;
        let claim = self.0.wait_object(Kind::Claim, &name, &format!("to ask for {size}"), asks).await?;
        run(&script(), &["disk", MACHINE, text(&claim["spec"]["volumeName"]), &format!("{mebibytes}m")], "").await?;
        let status = json!({"status": {"capacity": {"storage": size}}}).to_string();
        self.0.kubectl(&["patch", "pvc", &name, "--subresource=status", "--type=merge", "-p", &status]).await.map(drop)
    }
}
