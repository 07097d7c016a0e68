//! `/api/v1/kvstore`, for the registry alone. It checks no rule and no version, and ignores the environment's header.

use std::sync::Arc;

use axum::{Json, Router, body::Bytes, extract::State, routing::post};
use prost::Message;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Coordinator,
    error::{ApiError, Reply, parse},
};
use crate::{kv::registry_key, model::namespace::Registry};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Update {
    key: String,
    value: Value,
    commit: bool,
}

pub fn routes() -> Router<Arc<Coordinator>> {
    Router::new().route("/api/v1/kvstore", post(update))
}

async fn update(State(coordinator): State<Arc<Coordinator>>, body: Bytes) -> Reply {
    let Update { key, value, commit } = parse(&body)?;
    if key != "m3db.node.namespaces" {
        return Err(ApiError::internal(format!("unsupported kvstore key {key}")));
    }
    let (new, stored_at) = (serde_json::from_value::<Registry>(value.clone())?, registry_key(&coordinator.env));
    loop {
        let stored = coordinator.kv.get(&stored_at).await?;
        let version = stored.as_ref().map_or(0, |entry| entry.version);
        if !commit || coordinator.kv.put_if(&stored_at, version, new.encode_to_vec()).await? {
            let old = stored.and_then(|entry| Registry::decode(entry.value.as_slice()).ok()).unwrap_or_default();
            let version = if commit { version + 1 } else { 0 };
            return Ok(Json(json!({"key": key, "old": old, "new": value, "version": version})));
        }
    }
}
