//! Port 9002: a node's health, and its own data.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Request, State},
    http::StatusCode,
    middleware::{self, Next},
    routing::{get, post},
};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};

use super::Node;
use crate::{
    model::{
        proto_json::unknown_field,
        series::{Selection, Series, json_number},
    },
    peer::PeerError,
};

type Failure = (StatusCode, Json<Value>);
type Reply = Result<Json<Value>, Failure>;

/// M3 has 32,768.
const POOLED_CONTEXTS: u32 = 40;

pub fn http_routes(node: &Arc<Node>) -> Router {
    let drawn = Arc::new(AtomicU32::new(0));
    // A query that draws a context which was never used panics, and that drops the connection.
    let draw_context = move |request: Request, next: Next| {
        if drawn.fetch_add(1, Ordering::Relaxed) < POOLED_CONTEXTS && request.uri().path() == "/query" {
            std::panic::resume_unwind(Box::new(()));
        }
        next.run(request)
    };
    let refuse = async || StatusCode::BAD_REQUEST;
    Router::new()
        .route("/health", get(health).head(refuse))
        .route("/bootstrapped", get(bootstrapped).head(refuse))
        .route("/bootstrappedinplacementornoplacement", get(bootstrapped_or_no_placement).head(refuse))
        .route("/fetch", post(fetch))
        .route("/query", post(query))
        .layer(middleware::from_fn(draw_context))
        .with_state(node.clone())
}

fn failure(error: PeerError) -> Failure {
    let (kind, text) = error.kind_and_text();
    let body = json!({"error": {"message": error.to_string(), "data": {"type": kind, "message": text}}});
    (StatusCode::INTERNAL_SERVER_ERROR, Json(body))
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|error| {
        let cause = unknown_field(&error).map_or(error.to_string(), |field| format!("unknown field {field:?}"));
        let message = format!("invalid request body: json: {cause}");
        (StatusCode::BAD_REQUEST, Json(json!({"error": {"message": message, "data": {}}})))
    })
}

async fn health(State(node): State<Arc<Node>>) -> Json<Value> {
    Json(json!({"ok": true, "status": "up", "bootstrapped": node.check_bootstrapped().is_ok()}))
}

async fn bootstrapped(State(node): State<Arc<Node>>) -> Reply {
    node.check_bootstrapped().map_err(failure)?;
    Ok(Json(json!({})))
}

/// Asks etcd every time, so it hangs and fails in an outage.
async fn bootstrapped_or_no_placement(State(node): State<Arc<Node>>) -> Reply {
    match node.kv.get(&node.placement_key).await {
        Ok(None) => Ok(Json(json!({}))),
        Ok(Some(_)) => bootstrapped(State(node)).await,
        Err(error) => Err(failure(PeerError::Internal(error.to_string()))),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct FetchRequest {
    name_space: String,
    id: String,
    range_start: i64,
    range_end: i64,
}

async fn fetch(State(node): State<Arc<Node>>, body: Bytes) -> Reply {
    let request: FetchRequest = parse(&body)?;
    let (start, end) = (request.range_start.saturating_mul(1000), request.range_end.saturating_mul(1000));
    let series = node.fetch(&request.name_space, &request.id).map_err(failure)?;
    let points = series.map(|series| datapoints(&series.between(start, end)));
    Ok(Json(json!({"datapoints": points.unwrap_or_default()})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct QueryRequest {
    name_space: String,
    query: Query,
    range_start: i64,
    range_end: i64,
    limit: Option<usize>,
    #[serde(default)]
    no_data: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
enum Query {
    All(IgnoredAny),
    Term { field: String, term: String },
    Conjunction { queries: Vec<Query> },
}

impl Query {
    fn terms(self) -> Vec<(String, String)> {
        match self {
            Self::All(_) => Vec::new(),
            Self::Term { field, term } => vec![(field, term)],
            Self::Conjunction { queries } => queries.into_iter().flat_map(Self::terms).collect(),
        }
    }
}

async fn query(State(node): State<Arc<Node>>, body: Bytes) -> Reply {
    let request: QueryRequest = parse(&body)?;
    let selection = Selection {
        equal: request.query.terms(),
        start: request.range_start.saturating_mul(1000),
        end: request.range_end.saturating_mul(1000),
    };
    let found = node.select(&request.name_space, &selection).map_err(failure)?;
    let limit = request.limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
    let result = |series: &Series| {
        let tags: Vec<_> = series.tags.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        json!({"id": series.id, "tags": tags, "datapoints": (!request.no_data).then(|| datapoints(series))})
    };
    let results: Value = found.iter().take(limit).map(result).collect();
    let reply = [("results", results), ("exhaustive", (found.len() <= limit).into())];
    Ok(Json(reply.into_iter().collect()))
}

fn datapoints(series: &Series) -> Vec<Value> {
    let points = series.points.iter();
    points.map(|(time, value)| json!({"timestamp": time / 1000, "value": json_number(*value)})).collect()
}
