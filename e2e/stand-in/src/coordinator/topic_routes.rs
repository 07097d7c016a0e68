//! Creating, reading and replacing a topic.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Bytes,
    http::HeaderMap,
    routing::{get, post},
};
use prost::Message;
use serde_json::{Value, json};

use super::{
    Coordinator,
    admin::Admin,
    error::{ApiError, Reply, parse},
};
use crate::kv::topic_key;

const CONSUMPTION: [&str; 3] = ["UNKNOWN", "SHARED", "REPLICATED"];

#[derive(Message)]
struct Topic {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(uint32, tag = "2")]
    shards: u32,
    #[prost(message, repeated, tag = "3")]
    consumers: Vec<Consumer>,
}

#[derive(Message)]
struct Consumer {
    #[prost(message, required, tag = "1")]
    id: ServiceId,
    #[prost(uint32, tag = "2")]
    consumption: u32,
    #[prost(int64, tag = "3")]
    ttl: i64,
}

#[derive(Message)]
struct ServiceId {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    environment: String,
    #[prost(string, tag = "3")]
    zone: String,
}

pub fn routes() -> Router<Arc<Coordinator>> {
    Router::new().route("/api/v1/topic", get(read).put(replace)).route("/api/v1/topic/init", post(init))
}

/// Its name and its key. Unlike the other routes, these never default to the coordinator's own environment.
fn locate(headers: &HeaderMap) -> (String, String) {
    let header = |name, default| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or(default);
    let name = header("Topic-Name", "aggregated_metrics");
    (name.into(), topic_key(header("Cluster-Environment-Name", "default_env"), name))
}

fn reply(topic: &Topic, version: i64) -> Reply {
    let consumer = |Consumer { id, consumption, ttl }: &Consumer| {
        json!({
            "serviceId": {"name": id.name, "environment": id.environment, "zone": id.zone},
            "consumptionType": CONSUMPTION.get(*consumption as usize),
            "messageTtlNanos": ttl.to_string(),
        })
    };
    let consumers: Value = topic.consumers.iter().map(consumer).collect();
    let topic = json!({"name": topic.name, "numberOfShards": topic.shards, "consumerServices": consumers});
    Ok(Json(json!({"topic": topic, "version": version})))
}

async fn stored(admin: &Admin, key: &str) -> Result<(Topic, i64), ApiError> {
    let entry = admin.read(key).await?.ok_or_else(|| ApiError::not_found("key not found"))?;
    Ok((Topic::decode(entry.value.as_slice())?, entry.version))
}

async fn read(admin: Admin, headers: HeaderMap) -> Reply {
    let (topic, version) = stored(&admin, &locate(&headers).1).await?;
    reply(&topic, version)
}

async fn init(admin: Admin, headers: HeaderMap, body: Bytes) -> Reply {
    let (name, key) = locate(&headers);
    let shards = parse::<Value>(&body)?["numberOfShards"].as_u64().and_then(|count| u32::try_from(count).ok());
    let shards = shards.filter(|count| *count > 0).ok_or_else(|| ApiError::internal("invalid topic: zero shards"))?;
    let topic = Topic { name, shards, consumers: Vec::new() };
    reply(&topic, admin.write(&key, 0, &topic).await?)
}

async fn replace(admin: Admin, headers: HeaderMap, body: Bytes) -> Reply {
    let (request, key) = (parse::<Value>(&body)?, locate(&headers).1);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let consumer = |it: &Value| {
        let [name, environment, zone] = ["name", "environment", "zone"].map(|field| text(&it["serviceId"][field]));
        let consumption = CONSUMPTION.iter().position(|name| it["consumptionType"] == *name).unwrap_or(0) as u32;
        Consumer {
            id: ServiceId { name, environment, zone },
            consumption,
            ttl: text(&it["messageTtlNanos"]).parse().unwrap_or(0),
        }
    };
    let (mut topic, _) = stored(&admin, &key).await?;
    topic.consumers = request["consumerServices"].as_array().into_iter().flatten().map(consumer).collect();
    let written = admin.write(&key, request["version"].as_i64().unwrap_or(0), &topic).await;
    // M3 does say "deleting" of an update.
    let explain =
        |error: ApiError| ApiError::internal(format!("error deleting service '{}': {}", topic.name, error.text));
    reply(&topic, written.map_err(explain)?)
}
