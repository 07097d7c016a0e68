//! HTTP calls and waiting, for nodes in this process or in their own.

use std::time::Duration;

use serde_json::{Value, json};
use stand_in::{
    model::{
        placement::{Placement, Shard, State},
        series::now,
    },
    peer::http_client,
};

use crate::recordings;

pub const PLACEMENT: &str = "/api/v1/services/m3db/placement";
pub const NAMESPACE: &str = "/api/v1/services/m3db/namespace";

/// Sends a request given in the recordings' form. Status 0 is no answer.
pub async fn send(address: &str, line: &Value) -> (u64, Value) {
    let url = format!("http://{address}{}", line["path"].as_str().unwrap());
    let mut request = http_client().unwrap().request(line["method"].as_str().unwrap().parse().unwrap(), url);
    for (name, value) in line["headers"].as_object().into_iter().flatten() {
        request = request.header(name, value.as_str().unwrap());
    }
    request = match &line["body"] {
        Value::Null => request,
        Value::String(raw) => request.body(raw.clone()),
        body => request.json(body),
    };
    let Ok(response) = request.send().await else {
        return (0, Value::Null);
    };
    let status = response.status().as_u16().into();
    let text = response.text().await.unwrap();
    (status, serde_json::from_str(&text).unwrap_or(text.into()))
}

pub async fn get(address: &str, path: &str) -> (u64, Value) {
    send(address, &json!({"method": "GET", "path": path})).await
}

pub async fn post(address: &str, path: &str, body: Value) -> (u64, Value) {
    send(address, &json!({"method": "POST", "path": path, "body": body})).await
}

pub async fn post_ok(address: &str, path: &str, body: Value) {
    let (status, reply) = post(address, path, body).await;
    assert_eq!(status, 200, "{path}: {reply}");
}

pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    };
    let result = tokio::time::timeout(Duration::from_secs(120), wait).await;
    assert!(result.is_ok(), "gave up waiting until {what}");
}

pub async fn until_bootstrapped(address: &str) {
    until("the node is bootstrapped", async || get(address, "/bootstrapped").await.0 == 200).await;
}

pub async fn until_settled(coordinator: &str) {
    let settled = async || {
        let (status, reply) = get(coordinator, PLACEMENT).await;
        status == 200 && !reply.to_string().contains("INITIALIZING")
    };
    until("every shard is AVAILABLE", settled).await;
}

/// An ID's first letter is its group.
pub fn instance(id: &str, endpoint: &str) -> Value {
    json!({"id": id, "isolationGroup": id[..1], "zone": "embedded", "weight": 100, "endpoint": endpoint})
}

/// The request that adds the namespace `default`.
pub fn recorded_namespace() -> Value {
    recordings::lines("init")[2]["body"].clone()
}

/// Likewise, in a form whose index keeps new series over a restart or a move, at any time of day.
pub fn with_cold_writes() -> Value {
    let mut request = recorded_namespace();
    request["options"]["coldWritesEnabled"] = true.into();
    request
}

/// Creates the namespace and 12 shards at RF 3, and returns once a write succeeds.
pub async fn create_cluster(coordinator: &str, namespace: Value, instances: Vec<Value>) {
    post_ok(coordinator, NAMESPACE, namespace).await;
    let init = json!({"instances": instances, "numShards": 12, "replicationFactor": 3});
    post_ok(coordinator, &format!("{PLACEMENT}/init"), init).await;
    until_settled(coordinator).await;
    post_ok(coordinator, &format!("{NAMESPACE}/ready"), json!({"name": "default", "force": true})).await;
    until("a write succeeds", async || write(coordinator, 0).await == 200).await;
}

pub async fn write(coordinator: &str, n: usize) -> u64 {
    let tags = json!({"__name__": "canary", "n": n.to_string()});
    let body = json!({"tags": tags, "timestamp": (now() / 1000).to_string(), "value": 42});
    post(coordinator, "/api/v1/json/write", body).await.0
}

pub async fn series_on(node: &str) -> usize {
    for _ in 0..40 {
        post(node, "/health", json!({})).await;
    }
    let query = json!({"term": {"field": "__name__", "term": "canary"}});
    let body = json!({"nameSpace": "default", "query": query, "rangeStart": 0, "rangeEnd": now()});
    let (status, reply) = post(node, "/query", body).await;
    assert_eq!(status, 200, "{reply}");
    reply["results"].as_array().unwrap().len()
}

/// The hand-made replace: `old` turns LEAVING at `dead_end`, and `new` takes its shards and endpoint.
pub async fn replace_by_hand(coordinator: &str, old: &str, dead_end: &str, new: Value) {
    let stored = get(coordinator, PLACEMENT).await.1["placement"].take();
    let mut placement: Placement = serde_json::from_value(stored).unwrap();
    let mut new: stand_in::model::placement::Instance = serde_json::from_value(new).unwrap();
    let donor = placement.instances.get_mut(old).unwrap();
    donor.endpoint = dead_end.to_owned();
    for shard in &mut donor.shards {
        shard.set_state(State::Leaving);
        new.put(Shard::new(shard.id, State::Initializing, old));
    }
    placement.instances.insert(new.id.clone(), new);
    post_ok(coordinator, &format!("{PLACEMENT}/set"), json!({"placement": placement, "confirm": true})).await;
}
