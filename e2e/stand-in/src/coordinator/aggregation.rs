//! Downsampling through aggregators: matching the rules and sending samples, and on port 7507 storing the results.

use std::sync::Arc;

use anyhow::Result;
use axum::{Json, Router, extract::State, routing::post};
use futures::future::try_join_all;
use tokio::sync::watch::Receiver;

use super::Coordinator;
use crate::{
    kv::{self, Kv},
    messages::{Producer, Results},
    model::{
        namespace::Registry,
        rules::{Namespaces, RuleSet},
        series::{Series, now},
        windows::Sample,
    },
    peer::{Call, PeerError, Peers},
    topology::latest,
};

pub struct RemoteAggregator {
    producer: Producer,
    listed: Receiver<Namespaces>,
    rules: Receiver<RuleSet>,
}

impl RemoteAggregator {
    pub async fn start(kv: &Arc<dyn Kv>, env: &str, topic: &str, peers: &Peers) -> Result<Self> {
        Ok(Self {
            producer: Producer::start(kv, env, topic, peers).await?,
            listed: latest(kv, kv::rule_namespaces_key(env)).await?,
            rules: latest(kv, kv::rule_set_key(env)).await?,
        })
    }

    pub fn send(&self, registry: &Registry, batch: &[Series]) {
        let (stored, none) = (self.rules.borrow(), RuleSet::default());
        let rules = if self.listed.borrow().names.iter().any(|name| name == "default") { &*stored } else { &none };
        let mut samples = Vec::new();
        for series in batch {
            for stream in rules.streams(&series.tags, registry.downsampled().map(|(_, policy)| policy), now()) {
                let sample =
                    |(&time, &value)| Sample { stream: stream.clone(), source: series.id.clone(), time, value };
                samples.extend(series.points.iter().map(sample));
            }
        }
        self.producer.send(samples);
    }
}

pub fn result_routes(coordinator: &Arc<Coordinator>) -> Router {
    Router::new().route(Results::PATH, post(store)).with_state(coordinator.clone())
}

/// A result whose policy is not exactly a namespace's is dropped.
async fn store(
    State(coordinator): State<Arc<Coordinator>>,
    Json(results): Json<Results>,
) -> Json<Result<(), PeerError>> {
    let (session, registry) = (&coordinator.session, coordinator.session.registry());
    let write = |(policy, series)| Some(session.write_to(registry.with_policy(policy)?.to_owned(), series));
    let written = try_join_all(results.0.into_iter().filter_map(write)).await;
    Json(written.map(drop).map_err(|error| PeerError::Internal(error.text)))
}
