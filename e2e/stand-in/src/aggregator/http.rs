//! Port 6000, which takes samples, and port 6001: health, status and resigning.

use std::sync::{Arc, atomic::Ordering};

use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use serde_json::{Value, json};

use super::{Aggregator, Role};
use crate::{
    messages::Samples,
    peer::{Call, PeerError},
};

pub fn sample_routes(aggregator: &Arc<Aggregator>) -> Router {
    Router::new().route(Samples::PATH, post(add)).with_state(aggregator.clone())
}

async fn add(State(aggregator): State<Arc<Aggregator>>, Json(samples): Json<Samples>) -> Json<Result<(), PeerError>> {
    aggregator.add(samples.0);
    Json(Ok(()))
}

pub fn http_routes(aggregator: &Arc<Aggregator>) -> Router {
    Router::new()
        .route("/health", get(async || Json(json!({"state": "OK"}))))
        .route("/status", get(status))
        .route("/resign", post(resign))
        .with_state(aggregator.clone())
}

async fn status(State(aggregator): State<Arc<Aggregator>>) -> Json<Value> {
    let (state, can_lead) = match *aggregator.role.lock() {
        Role::Leader => ("leader", true),
        Role::Follower { can_lead } => ("follower", can_lead),
    };
    Json(json!({"status": {"flushStatus": {"electionState": state, "canLead": can_lead}}}))
}

/// Succeeds whether or not the other can lead.
async fn resign(State(aggregator): State<Arc<Aggregator>>) -> (StatusCode, Json<Value>) {
    if !aggregator.producer.placement().instances.contains_key(&aggregator.id) {
        return (StatusCode::INTERNAL_SERVER_ERROR, Json(Value::Null));
    }
    aggregator.is_resigning.store(*aggregator.role.lock() == Role::Leader, Ordering::Relaxed);
    (StatusCode::OK, Json(json!({"state": "OK"})))
}
