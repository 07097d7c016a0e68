//! Asking for a backup.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use crate::api::M3DBCluster;
use crate::cli::failure::{Result, fail};
use crate::cli::session::Session;
use crate::plan::Kind;

/// Returns the name of the M3DBBackup.
pub async fn request(session: &Session, cluster: &M3DBCluster, name: Option<String>) -> Result<String> {
    let of = cluster.name();
    if cluster.spec.backup.is_none() {
        return fail(format!("m3dbcluster/{of} has no spec.backup, to say where backups go"));
    }
    let name = name.unwrap_or_else(|| format!("{of}-{}", Timestamp::now().strftime("%Y%m%d-%H%M%S")));
    let request = json!({"apiVersion": "operator.m3db.io/v1alpha1", "kind": "M3DBBackup", "metadata": {"name": name}, "spec": {"cluster": of}});
    session.scope(Kind::Backup).create(request).await?;
    Ok(name)
}
