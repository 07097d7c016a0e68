//! An m3msg topic, as etcd has it and as the topic API takes it.

use prost::Message;
use serde_json::{Value, json};

use super::DecodeError;

#[derive(Clone, PartialEq, Message)]
pub struct Topic {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint32, tag = "2")]
    pub shards: u32,
    #[prost(message, repeated, tag = "3")]
    pub consumers: Vec<Consumer>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Consumer {
    #[prost(message, required, tag = "1")]
    pub service: Service,
    #[prost(int32, tag = "2")]
    pub consumption: i32,
    #[prost(int64, tag = "3")]
    pub message_ttl_nanos: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Service {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub environment: String,
    #[prost(string, tag = "3")]
    pub zone: String,
}

impl Topic {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, DecodeError> {
        Ok(Self::decode(bytes)?)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode_to_vec()
    }
}

impl Consumer {
    pub const SHARED: i32 = 1;
    pub const REPLICATED: i32 = 2;

    pub fn to_json(&self) -> Value {
        let Service { name, environment, zone } = &self.service;
        json!({
            "serviceId": {"name": name, "environment": environment, "zone": zone},
            "consumptionType": if self.consumption == Self::REPLICATED { "REPLICATED" } else { "SHARED" },
            "messageTtlNanos": self.message_ttl_nanos.to_string(),
        })
    }
}
