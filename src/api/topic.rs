//! `spec.topics`: the topics of M3's message queue.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Topic {
    /// The topic's name.
    pub name: String,
    /// Its shards. M3 cannot change them.
    pub number_of_shards: i32,
    /// Services that consume it. Any others that it has are left alone.
    pub consumer_services: Vec<ConsumerService>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ConsumerService {
    /// The service's name, such as `m3aggregator`.
    pub name: String,
    /// Defaults to the cluster's, `<namespace>/<name>`.
    pub environment: String,
    /// Defaults to `spec.zone`.
    pub zone: String,
    /// `Shared` (the default): one instance gets each message. `Replicated`: every replica does.
    pub consumption_type: Option<ConsumptionType>,
    /// How long a message is retried, such as `5m`. Without it, for ever.
    #[serde(rename = "messageTTL")]
    pub message_ttl: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum ConsumptionType {
    Shared,
    Replicated,
}
