//! Port 9000: answers coordinators and bootstrapping peers.

use std::sync::atomic::Ordering;
use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::State,
    routing::{get, post},
};
use tokio::time::timeout;

use super::Node;
use crate::peer::{Call, PeerError, Read, ShardData, Stream, Write};

type Reply<C> = Json<Result<<C as Call>::Reply, PeerError>>;

pub fn peer_routes(node: &Arc<Node>) -> Router {
    Router::new()
        .route(Write::PATH, post(write))
        .route(Read::PATH, post(read))
        .route(Stream::PATH, post(stream))
        .with_state(node.clone())
}

async fn write(State(node): State<Arc<Node>>, Json(call): Json<Write>) -> Reply<Write> {
    Json(
        node.write(&call.namespace, call.series).inspect_err(|_| _ = node.write_errors.fetch_add(1, Ordering::Relaxed)),
    )
}

pub fn debug_routes(node: &Arc<Node>) -> Router {
    Router::new().route("/metrics", get(metrics)).with_state(node.clone())
}

async fn metrics(State(node): State<Arc<Node>>) -> String {
    let mut text = format!("database_write_tagged_errors {}\n", node.write_errors.load(Ordering::Relaxed));
    // There are none before the database is open.
    for name in node.placement().map(|_| node.namespaces.lock().clone()).unwrap_or_default().keys() {
        let label = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        text += &format!("database_status_active_series{{namespace=\"{label}\"}} 0\n");
    }
    text
}

async fn read(State(node): State<Arc<Node>>, Json(call): Json<Read>) -> Reply<Read> {
    Json(node.select(&call.namespace, &call.selection))
}

async fn stream(State(node): State<Arc<Node>>, Json(call): Json<Stream>) -> Reply<Stream> {
    // Any write that this reply misses must learn from us that the receiver exists.
    let mut topology = node.topology.clone();
    let caught_up = topology.wait_for(|view| view.placement_revision >= call.placement_revision);
    if timeout(Duration::from_secs(2), caught_up).await.is_err() {
        return Json(Err(PeerError::Unreachable("the peer's placement is behind".to_owned())));
    }
    Json(node.placement().map(|placement| {
        let (namespaces, store) = (node.namespaces.lock(), node.store.lock());
        let data = |shard| {
            let copy = |name: &String| (name.clone(), store.disk.series(name, shard).cloned().collect());
            ShardData { shard, namespaces: namespaces.keys().map(copy).collect() }
        };
        call.shards.into_iter().filter(|shard| node.can_read(&placement, *shard)).map(data).collect()
    }))
}
