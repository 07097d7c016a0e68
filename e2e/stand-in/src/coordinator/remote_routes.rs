//! Prometheus remote write and read: protobuf under snappy.

use std::{collections::BTreeMap, sync::Arc};

use axum::{Router, body::Bytes, extract::State, routing::post};
use futures::future::try_join_all;
use prost::Message;

use super::{Coordinator, error::ApiError};
use crate::model::{
    consistency::Level,
    series::{Selection, Series},
};

/// A write request, and the result of one query.
#[derive(Message)]
struct SeriesList {
    #[prost(message, repeated, tag = "1")]
    series: Vec<TimeSeries>,
}

#[derive(Message)]
struct TimeSeries {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct Sample {
    #[prost(double, tag = "1")]
    value: f64,
    #[prost(int64, tag = "2")]
    time: i64,
}

#[derive(Message)]
struct ReadRequest {
    #[prost(message, repeated, tag = "1")]
    queries: Vec<Query>,
}

#[derive(Message)]
struct Query {
    #[prost(int64, tag = "1")]
    start: i64,
    #[prost(int64, tag = "2")]
    end: i64,
    #[prost(message, repeated, tag = "3")]
    matchers: Vec<Matcher>,
}

#[derive(Message)]
struct Matcher {
    /// 0 for equality.
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(string, tag = "3")]
    value: String,
}

#[derive(Message)]
struct ReadReply {
    #[prost(message, repeated, tag = "1")]
    results: Vec<SeriesList>,
}

pub fn routes() -> Router<Arc<Coordinator>> {
    Router::new().route("/api/v1/prom/remote/write", post(write)).route("/api/v1/prom/remote/read", post(read))
}

fn decode<T: Message + Default>(body: &[u8]) -> Result<T, ApiError> {
    let bytes = snap::raw::Decoder::new().decompress_vec(body).map_err(ApiError::invalid)?;
    T::decode(bytes.as_slice()).map_err(ApiError::invalid)
}

async fn write(State(coordinator): State<Arc<Coordinator>>, body: Bytes) -> Result<(), ApiError> {
    let mut batch: BTreeMap<String, Series> = BTreeMap::new();
    for TimeSeries { labels, samples } in decode::<SeriesList>(&body)?.series {
        let mut series = Series::with_point(labels.into_iter().map(|it| (it.name, it.value)).collect(), 0, 0.0);
        // The stand-in's own files are JSON, which has no NaN.
        series.points = samples.iter().filter(|it| it.value.is_finite()).map(|it| (it.time, it.value)).collect();
        let points = std::mem::take(&mut series.points);
        batch.entry(series.id.clone()).or_insert(series).points.extend(points);
    }
    let batch: Vec<_> = batch.into_values().collect();
    coordinator.downsample(&batch);
    // One after another, they would each wait for a node that is down, and the sender would never catch up.
    try_join_all(batch.into_iter().map(|series| coordinator.session.write(series))).await.map(drop)
}

async fn read(State(coordinator): State<Arc<Coordinator>>, body: Bytes) -> Result<Vec<u8>, ApiError> {
    let (session, mut results) = (&coordinator.session, Vec::new());
    for Query { start, end, matchers } in decode::<ReadRequest>(&body)?.queries {
        if matchers.iter().any(|matcher| matcher.kind != 0) {
            return Err(ApiError::invalid("the stand-in matches only by equality"));
        }
        let selection =
            Selection { equal: matchers.into_iter().map(|it| (it.name, it.value)).collect(), start, end: end + 1 };
        let found = session.read(&session.unaggregated()?, selection, Level::UnstrictMajority).await?;
        let convert = |series: Series| TimeSeries {
            labels: series.tags.into_iter().map(|(name, value)| Label { name, value }).collect(),
            samples: series.points.into_iter().map(|(time, value)| Sample { value, time }).collect(),
        };
        results.push(SeriesList { series: found.into_iter().map(convert).collect() });
    }
    Ok(snap::raw::Encoder::new().compress_vec(&ReadReply { results }.encode_to_vec())?)
}
