//! The coordinator: the admin API, and writes and reads across the cluster.

mod admin;
mod aggregation;
mod carbon;
mod data_routes;
mod difference;
mod downsampler;
mod error;
mod kvstore_routes;
mod namespace_routes;
mod placement_routes;
mod remote_routes;
mod session;
mod topic_routes;

use std::{collections::HashMap, sync::Arc, time::Instant};

use anyhow::Result;
use axum::Router;
use parking_lot::Mutex;

use self::{aggregation::RemoteAggregator, downsampler::Downsampler, session::Session};
pub use self::{aggregation::result_routes, carbon::ingest_carbon, downsampler::flush_windows};
use crate::{
    config::{CoordinatorSettings, Service},
    kv::{self, Entry, Kv},
    model::series::Series,
    peer::Peers,
    topology::Topology,
};

pub struct Coordinator {
    settings: CoordinatorSettings,
    env: String,
    zone: String,
    kv: Arc<dyn Kv>,
    /// What admin calls fall back on when etcd does not answer.
    last_read: Mutex<HashMap<String, Entry>>,
    session: Session,
    downsampler: Downsampler,
    remote: Option<RemoteAggregator>,
    started: Instant,
}

impl Coordinator {
    pub async fn start(
        settings: &CoordinatorSettings,
        service: &Service,
        kv: &Arc<dyn Kv>,
        topology: &Topology,
        peers: Peers,
    ) -> Result<Arc<Self>> {
        // M3's downsampler leaves this key behind, so a clean-up has to know about it.
        let key = kv::rule_namespaces_key(&service.env);
        if kv.get(&key).await?.is_none() {
            kv.put_if(&key, 0, Vec::new()).await?;
        }
        let remote = match &settings.aggregator_topic {
            Some(topic) => match RemoteAggregator::start(kv, &service.env, topic, &peers).await {
                // It stays up, and downsamples nothing until it is restarted.
                Err(error) if settings.embedded => {
                    eprintln!("no downsampler: {error}");
                    None
                }
                started => Some(started?),
            },
            None => None,
        };
        Ok(Arc::new(Self {
            settings: settings.clone(),
            env: service.env.clone(),
            zone: service.zone.clone(),
            kv: kv.clone(),
            last_read: Mutex::default(),
            session: Session { topology: topology.clone(), peers },
            downsampler: Downsampler::default(),
            remote,
            started: Instant::now(),
        }))
    }

    fn downsample(&self, batch: &[Series]) {
        let registry = self.session.registry();
        match self.settings.aggregator_topic {
            Some(_) => self.remote.iter().for_each(|remote| remote.send(&registry, batch)),
            None => batch.iter().for_each(|series| self.downsampler.add(&registry, series)),
        }
    }
}

pub fn routes(coordinator: &Arc<Coordinator>) -> Router {
    data_routes::routes()
        .nest("/api/v1/services/m3db/placement", placement_routes::routes())
        .nest("/api/v1/services/m3db/namespace", namespace_routes::routes())
        .merge(kvstore_routes::routes())
        .merge(remote_routes::routes())
        .merge(topic_routes::routes())
        .with_state(coordinator.clone())
}
