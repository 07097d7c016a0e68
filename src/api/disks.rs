//! `spec.volumeGrowth`, and how full status says that the volumes are.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::quantity;
use super::rollout::percentage;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct VolumeGrowth {
    /// How full a volume may get before it is expanded. Defaults to `80%`.
    pub threshold: Option<String>,
    /// The least that an expansion adds. Defaults to `25%`.
    pub by: Option<String>,
    /// The largest size that a volume is given, such as `2Ti`.
    pub limit: String,
}

impl VolumeGrowth {
    /// In percent. Each of these three is `None` if its field cannot be read.
    pub fn threshold(&self) -> Option<u32> {
        self.threshold.as_deref().map_or(Some(80), percentage)
    }

    pub fn by(&self) -> Option<u32> {
        self.by.as_deref().map_or(Some(25), percentage)
    }

    pub fn limit_bytes(&self) -> Option<u64> {
        quantity::bytes(quantity::millis(&self.limit)?)
    }
}

/// The use of a group's volumes. A figure is written anew once it is off by three points.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct DiskStatus {
    /// The pod with the fullest volume.
    pub pod: String,
    /// How full that is.
    pub percent: u32,
    /// Each volume whose use is known.
    pub volumes: Vec<VolumeUse>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct VolumeUse {
    /// The pod that mounts it.
    pub pod: String,
    /// How full it is.
    pub percent: u32,
    /// The size of its file system.
    pub mebibytes: u32,
}

impl VolumeUse {
    /// From here on, status and the plugin warn.
    pub const WARNING_PERCENT: u32 = 80;
    pub const FULL_PERCENT: u32 = 95;
}
