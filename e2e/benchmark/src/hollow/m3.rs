//! Every hollow pod's M3: the stand-in's admin API, nodes that are always healthy, and shards that arrive at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use e2e::{LAB_ETCD, Lab};
use etcd_client::{Compare, CompareOp, Txn, TxnOp, WatchOptions};
use prost::Message;
use serde_json::{Value, json};
use stand_in::config::{CoordinatorSettings, Service};
use stand_in::coordinator::{self, Coordinator};
use stand_in::kv::{Kv, placement_key};
use stand_in::model::placement::{Instance, Placement, Shard, State};
use stand_in::peer::Peers;
use tokio::net::TcpListener;

async fn admin_api() -> Result<Router> {
    let kv: Arc<dyn Kv> = Arc::new(stand_in::etcd::Etcd::connect(&[LAB_ETCD.into()], None).await?);
    let service: Service = serde_json::from_value(json!({"env": "hollow", "zone": "embedded", "etcdClusters": []}))?;
    let settings = CoordinatorSettings {
        aggregator_topic: None,
        results_address: None,
        embedded: true,
        address: String::new(),
        carbon_address: None,
        add_all_candidates: true,
        allow_partial_replace: false,
    };
    let topology = stand_in::topology::watch(&kv, &service.env).await?;
    let others = coordinator::routes(&Coordinator::start(&settings, &service, &kv, &topology, Peers::new()?).await?);
    let init =
        async move |headers, body| init(&*kv, headers, body).await.map_err(|it| (StatusCode::CONFLICT, it.to_string()));
    Ok(Router::new().route("/api/v1/services/m3db/placement/init", post(init)).fallback_service(others))
}

/// Deals the shards out in each group. The stand-in copies M3's own method, and needs minutes for 300 nodes.
async fn init(kv: &dyn Kv, headers: HeaderMap, body: String) -> Result<()> {
    let mut request: Value = serde_json::from_str(&body)?;
    let mut instances: Vec<Instance> = serde_json::from_value(request["instances"].take())?;
    let num_shards: u32 = serde_json::from_value(request["numShards"].take())?;
    let mut placement = Placement { num_shards, is_sharded: true, ..Placement::default() };
    for group in instances.chunk_by_mut(|a, b| a.isolation_group == b.isolation_group) {
        (0..num_shards).for_each(|id| group[id as usize % group.len()].put(Shard::new(id, State::Initializing, "")));
        placement.replica_factor += 1;
    }
    placement.instances = instances.into_iter().map(|instance| (instance.id.clone(), instance)).collect();
    let env = headers.get("Cluster-Environment-Name").context("no environment")?.to_str()?;
    ensure!(kv.put_if(&placement_key(env), 0, placement.encode_to_vec()).await?, "key already has a value");
    Ok(())
}

pub async fn serve(calls: Arc<AtomicUsize>) -> Result<()> {
    let node = Router::new().route("/health", get(r#"{"bootstrapped": true}"#)).route("/fetch", post("{}"));
    let coordinator = Router::new().route("/api/v1/query_range", get("{}")).fallback_service(admin_api().await?);
    let listen = async |port: u16, routes: Router| -> Result<()> {
        let calls = calls.clone();
        let count = move |request: Request| {
            calls.fetch_add(1, Ordering::Relaxed);
            async { request }
        };
        let routes = routes.layer(axum::middleware::map_request(count));
        Ok(axum::serve(TcpListener::bind(("0.0.0.0", port)).await?, routes).await?)
    };
    tokio::try_join!(listen(9002, node), listen(7201, coordinator)).map(drop)
}

pub async fn mark_shards(lab: &Lab) -> Result<()> {
    let mut etcd = lab.etcd().await?.client();
    let mut stream = etcd.watch("_sd.placement/", Some(WatchOptions::new().with_prefix())).await?;
    loop {
        let reply = stream.message().await?.context("etcd ended the watch")?;
        for pair in reply.events().iter().filter_map(|event| event.kv()) {
            let before = Placement::from_bytes(pair.value())?;
            let mut after = before.clone();
            for (id, instance) in &before.instances {
                instance.shards_in(State::Initializing).for_each(|shard| after.mark_available(id, shard));
            }
            if after != before {
                let is_current = Compare::mod_revision(pair.key(), CompareOp::Equal, pair.mod_revision());
                let write = TxnOp::put(pair.key(), after.encode_to_vec(), None);
                etcd.txn(Txn::new().when([is_current]).and_then([write])).await?;
            }
        }
    }
}
