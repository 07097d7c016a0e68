//! `spec.etcd`: how the nodes and the operator reach etcd over TLS.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Etcd {
    /// A Secret with `ca.crt`, `tls.crt` and `tls.key`, by which the nodes and the operator reach etcd.
    pub tls_secret_name: String,
}
