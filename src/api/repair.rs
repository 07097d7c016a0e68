//! `spec.repair`: M3's own comparison of replicas.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Repair {
    /// Compare the closed blocks of every namespace with the other replicas', for ever. Defaults to false.
    pub enabled: bool,
    /// The pause after each block of a namespace. Defaults to M3's 90s.
    pub throttle: Option<String>,
    /// The pause between two rounds. Defaults to M3's 1m.
    pub check_interval: Option<String>,
}
