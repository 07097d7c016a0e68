//! A coordinator's health, JSON writes and queries.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Query, State},
    http::HeaderMap,
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Coordinator, difference,
    error::{ApiError, Reply, parse},
};
use crate::model::{
    consistency::Level,
    duration,
    series::{Selection, Series, Tags, json_number, parse_selector, parse_time},
    windows::Policy,
};

const LOOKBACK_MILLIS: i64 = 5 * 60 * 1000;
const MAX_STEPS: i64 = 11_000;

pub fn routes() -> Router<Arc<Coordinator>> {
    Router::new()
        .route("/health", get(health))
        .route("/ready", get(ready))
        .route("/api/v1/json/write", post(write))
        .route("/api/v1/query", get(query))
        .route("/api/v1/query_range", get(query_range))
}

async fn health(State(coordinator): State<Arc<Coordinator>>) -> Json<Value> {
    let uptime = format!("{}s", coordinator.started.elapsed().as_secs_f64());
    Json(json!({"uptime": uptime, "now": jiff::Timestamp::now().to_string()}))
}

/// Looks only at READY namespaces, so it passes when there are none.
async fn ready(State(coordinator): State<Arc<Coordinator>>) -> Reply {
    let registry = coordinator.session.registry();
    let mut ready = Vec::new();
    for (name, options) in registry.namespaces.iter().filter(|(_, options)| options.is_ready()) {
        ready.extend(options.resolutions().map(|resolution| {
            json!({"id": name, "attributes": {
                "metricsType": if resolution.is_some() { "aggregated" } else { "unaggregated" },
                "retention": duration::format(options.retention().retention_period_nanos),
                "resolution": duration::format(resolution.unwrap_or(0)),
            }})
        }));
    }
    if ready.is_empty() {
        return Ok(Json(json!({})));
    }
    coordinator.session.placement()?;
    Ok(Json(json!({"readyReads": ready, "readyWrites": ready})))
}

#[derive(Deserialize)]
struct WriteRequest {
    tags: Tags,
    timestamp: Value,
    #[serde(default)]
    value: f64,
}

async fn write(State(coordinator): State<Arc<Coordinator>>, body: Bytes) -> Result<(), ApiError> {
    let WriteRequest { tags, timestamp, value } = parse(&body)?;
    if timestamp.is_number() {
        return Err(ApiError::invalid(
            "json: cannot unmarshal number into Go struct field WriteQuery.timestamp of type string",
        ));
    }
    let time = timestamp.as_str().and_then(parse_time);
    let time = time.ok_or_else(|| ApiError::invalid(format!("invalid timestamp for {timestamp}")))?;
    coordinator.session.write(Series::with_point(tags, time, value)).await
}

/// A selector is the range of one step that ends now. One such as `up[5m]` gives the samples themselves.
async fn query(
    coordinator: State<Arc<Coordinator>>,
    Query(mut parameters): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Reply {
    let now = parameters.get("time").cloned().unwrap_or_else(|| jiff::Timestamp::now().as_second().to_string());
    if let Some((selector, range)) = parameters.get("query").and_then(|it| it.strip_suffix(']')?.rsplit_once('[')) {
        let bad = || ApiError::invalid(format!("the stand-in cannot use {selector}[{range}] at {now}"));
        let (equal, end) = parse_selector(selector).zip(parse_time(&now)).ok_or_else(bad)?;
        let start = end - duration::parse(range).map_err(|_| bad())? / 1_000_000;
        return samples(&coordinator, Selection { equal, start, end: end + 1 }, &headers).await;
    }
    parameters.extend([("start", &*now), ("end", &now), ("step", "1")].map(|(name, it)| (name.into(), it.into())));
    let text = parameters.get("query").cloned().unwrap_or_default();
    let of = |selector| vector(coordinator.clone(), parameters.clone(), selector, headers.clone());
    let result = match difference::parse(&text) {
        None => of(text).await?,
        Some(sides) => {
            let mut highest = Vec::new();
            for selectors in sides {
                let found = futures::future::try_join_all(selectors.into_iter().map(of)).await?.concat();
                highest.push(found.iter().filter_map(|it| it["value"][1].as_str()?.parse().ok()).reduce(f64::max));
            }
            let at = parse_time(&now).unwrap_or(0);
            Vec::from_iter(highest[0].zip(highest[1]).map(|(a, b)| json!({"metric": {}, "value": sample(at, a - b)})))
        }
    };
    Ok(Json(json!({"status": "success", "data": {"resultType": "vector", "result": result}})))
}

async fn vector(
    coordinator: State<Arc<Coordinator>>,
    mut parameters: HashMap<String, String>,
    selector: String,
    headers: HeaderMap,
) -> Result<Vec<Value>, ApiError> {
    parameters.insert("query".into(), selector);
    let Json(range) = query_range(coordinator, Query(parameters), headers).await?;
    let series = range["data"]["result"].as_array().into_iter().flatten();
    Ok(series.map(|it| json!({"metric": it["metric"], "value": it["values"][0]})).collect())
}

async fn samples(coordinator: &Coordinator, selection: Selection, headers: &HeaderMap) -> Reply {
    let (namespace, level) = (namespace(coordinator, headers)?, read_level(headers)?);
    let row = |series: Series| {
        let values: Value = series.points.iter().map(|(time, value)| sample(*time, *value)).collect();
        json!({"metric": series.tags, "values": values})
    };
    let result: Value = coordinator.session.read(&namespace, selection, level).await?.into_iter().map(row).collect();
    Ok(Json(json!({"status": "success", "data": {"resultType": "matrix", "result": result}})))
}

fn sample(time: i64, value: f64) -> Value {
    json!([json_number(time as f64 / 1000.0), value.to_string()])
}

/// The unaggregated one, unless a header names another by its resolution and its retention.
fn namespace(coordinator: &Coordinator, headers: &HeaderMap) -> Result<String, ApiError> {
    let Some(policy) = headers.get("M3-Storage-Policy") else {
        return coordinator.session.unaggregated();
    };
    let (resolution, retention) = policy.to_str()?.split_once(':').unwrap_or_default();
    let policy = Policy::from_nanos(duration::parse(resolution)?, duration::parse(retention)?);
    let name = coordinator.session.registry().with_policy(policy).map(str::to_owned);
    name.ok_or_else(|| ApiError::invalid("could not find namespace for storage policy"))
}

fn read_level(headers: &HeaderMap) -> Result<Level, ApiError> {
    let Some(name) = headers.get("M3-Read-Consistency-Level") else {
        return Ok(Level::UnstrictMajority);
    };
    name.to_str().ok().and_then(Level::parse).ok_or_else(|| ApiError::invalid("unknown read consistency level"))
}

async fn query_range(
    State(coordinator): State<Arc<Coordinator>>,
    Query(parameters): Query<HashMap<String, String>>,
    headers: HeaderMap,
) -> Reply {
    let text = |name: &str| parameters.get(name).map_or("", String::as_str);
    let bad = |name: &str| ApiError::invalid(format!("the stand-in cannot use {name}={}", text(name)));
    let equal = parse_selector(text("query")).ok_or_else(|| bad("query"))?;
    let start = parse_time(text("start")).ok_or_else(|| bad("start"))?;
    let end = parse_time(text("end")).filter(|end| *end >= start).ok_or_else(|| bad("end"))?;
    let step = parse_time(text("step"))
        .or_else(|| Some(duration::parse(text("step")).ok()? / 1_000_000))
        .filter(|step| *step > 0 && (end - start) / step <= MAX_STEPS)
        .ok_or_else(|| bad("step"))?;
    let (namespace, level) = (namespace(&coordinator, &headers)?, read_level(&headers)?);

    let selection = Selection { equal, start: start - LOOKBACK_MILLIS, end: end + 1 };
    let mut result = Vec::new();
    for series in coordinator.session.read(&namespace, selection, level).await? {
        let latest = |time: i64| {
            let (_, value) = series.points.range(time - LOOKBACK_MILLIS..=time).next_back()?;
            Some(sample(time, *value))
        };
        let values: Vec<_> = (start..=end).step_by(step as usize).filter_map(latest).collect();
        if !values.is_empty() {
            result.push(json!({"metric": series.tags, "values": values}));
        }
    }
    Ok(Json(json!({"status": "success", "data": {"resultType": "matrix", "result": result}})))
}
