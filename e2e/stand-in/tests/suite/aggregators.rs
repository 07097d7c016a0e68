//! Pairs of aggregators, on a clock of short windows, with a receiver of results in the coordinator's place.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{Json, Router, routing::post};
use parking_lot::Mutex;
use prost::Message;
use serde_json::json;
use stand_in::{
    aggregator::{self, Aggregator},
    config::AggregatorSettings,
    kv::{self, Kv},
    messages::{Producer, Results},
    model::{
        placement::{Instance, Placement, Shard, Staged},
        series::{Tags, now},
        windows::{Policy, Sample, Stream, Transform},
    },
    peer::{Call, PeerError, Peers},
};
use tokio::task::JoinHandle;

use crate::{
    in_process::{ENV, serve},
    memory_kv::MemoryKv,
    support::{self, get, until},
};

const WINDOW: i64 = 1000;
/// Of the counter in each window.
const GROWTH: f64 = 1.0;

async fn sleep_until(time: i64) {
    tokio::time::sleep(Duration::from_millis((time - now()).try_into().unwrap_or(0))).await;
}

struct Member {
    instance: Instance,
    http: String,
    task: JoinHandle<anyhow::Result<()>>,
}

impl Member {
    async fn status(&self) -> (bool, bool) {
        let status = get(&self.http, "/status").await.1["status"]["flushStatus"].take();
        (status["electionState"] == "leader", status["canLead"] == true)
    }

    async fn until_it_leads(&self) {
        until("it leads", async || self.status().await.0).await;
    }

    async fn resign(&self) -> u64 {
        support::post(&self.http, "/resign", json!({})).await.0
    }

    fn with_shard(&self, cutover: i64, cutoff: i64) -> Instance {
        let shard = Shard { cutover_nanos: cutover * 1_000_000, cutoff_nanos: cutoff * 1_000_000, ..Shard::default() };
        Instance { shards: vec![shard], ..self.instance.clone() }
    }
}

struct Tier {
    store: Arc<MemoryKv>,
    /// By the window's end.
    results: Arc<Mutex<BTreeMap<i64, f64>>>,
}

impl Tier {
    async fn new() -> Self {
        let tier = Self { store: Arc::default(), results: Arc::default() };
        let results = tier.results.clone();
        let store = async move |Json(Results(all))| {
            results.lock().extend(all.into_iter().flat_map(|(_, series)| series.points));
            Json(Ok::<_, PeerError>(()))
        };
        let endpoint = serve(Router::new().route(Results::PATH, post(store))).await;
        let instances = [(String::new(), Instance { endpoint, ..Instance::default() })].into();
        let receivers = Placement { instances, ..Placement::default() };
        tier.store.seed(&kv::coordinator_placement_key(ENV), 1, receivers.encode_to_vec());
        // One shard.
        tier.store.seed(&kv::topic_key(ENV, "ingest"), 1, b"\x10\x01".into());
        tier
    }

    async fn try_start(&self, id: &str, shard_set_id: u32, topic: &str) -> anyhow::Result<Member> {
        let (sample_address, http_address) = Default::default();
        let settings = AggregatorSettings {
            sample_address,
            http_address,
            topic: topic.into(),
            buffer: 3000,
            delay: 12_000,
            lease: 5000,
        };
        let started = Aggregator::start(id.into(), ENV, &settings, &(self.store.clone() as Arc<dyn Kv>)).await?;
        let endpoint = serve(aggregator::sample_routes(&started)).await;
        let instance = Instance { id: id.into(), endpoint, shard_set_id, ..Instance::default() };
        Ok(Member { instance, http: serve(aggregator::http_routes(&started)).await, task: tokio::spawn(started.run()) })
    }

    async fn start(&self, id: &str, shard_set: u32) -> Member {
        self.try_start(id, shard_set, "ingest").await.unwrap()
    }

    fn place(&self, instances: &[Instance]) {
        let instances = instances.iter().map(|it| (it.id.clone(), it.clone())).collect();
        let snapshots = vec![Placement { instances, num_shards: 1, ..Placement::default() }];
        self.store.seed(&kv::aggregator_placement_key(ENV), 1, Staged { snapshots }.encode_to_vec());
    }

    /// Sends a counter to an `Increase` rollup for ever. Returns the end of a window from which results are exact.
    async fn feed(&self) -> i64 {
        let kv = self.store.clone() as Arc<dyn Kv>;
        let producer = Producer::start(&kv, ENV, "ingest", &Peers::new().unwrap()).await.unwrap();
        let stream = Stream {
            transform: Some(Transform { kind: 3, result: Tags::new(), function: 7 }),
            ..Stream::new(Tags::new(), Policy { resolution: WINDOW, retention: 0 }, Stream::LAST)
        };
        let first = now() / WINDOW;
        tokio::spawn(async move {
            for window in first.. {
                sleep_until(window * WINDOW).await;
                let (time, value) = (window * WINDOW, window as f64 * GROWTH);
                producer.send(vec![Sample { stream: stream.clone(), source: String::new(), time, value }]);
            }
        });
        (first + 2) * WINDOW
    }

    /// One that leads, alone, and has emitted a result.
    async fn with_leader() -> (Self, Member, i64) {
        let tier = Self::new().await;
        let leader = tier.start("a", 1).await;
        tier.place(&[leader.with_shard(0, 0)]);
        leader.until_it_leads().await;
        let first = tier.feed().await;
        until("a window is emitted", async || tier.results.lock().contains_key(&first)).await;
        (tier, leader, first)
    }

    /// How many windows are missing or wrong, from this one to the present one.
    async fn inexact_since(&self, first: i64) -> usize {
        let last = now() + WINDOW;
        until("the present window is emitted", async || self.results.lock().range(last..).next().is_some()).await;
        (first..last).step_by(WINDOW as usize).filter(|end| self.results.lock().get(end) != Some(&GROWTH)).count()
    }
}

#[tokio::test]
async fn it_needs_the_topic_and_cannot_lead_before_a_sample() {
    let tier = Tier::new().await;
    assert!(tier.try_start("a", 1, "other").await.is_err());
    let (a, b) = (tier.start("a", 1).await, tier.start("b", 1).await);
    assert_eq!((get(&a.http, "/health").await.0, a.status().await, a.resign().await), (200, (false, false), 500));
    tier.place(&[a.with_shard(0, 0)]);
    a.until_it_leads().await;
    tier.place(&[a.with_shard(0, 0), b.with_shard(0, 0)]);
    until("it has resigned", async || a.resign().await == 200 && b.status().await.0 && !a.status().await.0).await;
    assert_eq!(a.status().await, (false, false));
}

#[tokio::test]
async fn a_follower_takes_over_with_no_loss_only_once_it_can_lead() {
    let inexact = async |waits: bool, resigns: bool| {
        let (tier, a, first) = Tier::with_leader().await;
        let b = tier.start("b", 1).await;
        tier.place(&[a.with_shard(0, 0), b.with_shard(0, 0)]);
        until("it can lead", async || !waits || b.status().await.1).await;
        match resigns {
            true => until("it has resigned", async || a.resign().await == 200 && b.status().await.0).await,
            false => a.task.abort(),
        }
        b.until_it_leads().await;
        tier.inexact_since(first).await
    };
    let (resigned, killed, hasty) = tokio::join!(inexact(true, true), inexact(true, false), inexact(false, true));
    assert!(resigned == 0 && killed == 0 && hasty > 0, "{resigned}, {killed} and {hasty} windows are inexact");
}

#[tokio::test]
async fn a_move_is_exact_only_if_it_is_neither_cut_over_nor_settled_early() {
    let inexact = async |windows_ahead: i64, settles_after: i64| {
        let (tier, donor, first) = Tier::with_leader().await;
        let receiver = tier.start("b", 2).await;
        let cutover = (now() / WINDOW + windows_ahead) * WINDOW;
        tier.place(&[donor.with_shard(0, cutover), receiver.with_shard(cutover, 0)]);
        sleep_until(cutover + settles_after).await;
        tier.place(&[receiver.with_shard(cutover, 0)]);
        tier.inexact_since(first).await
    };
    let (right, soon, short) = tokio::join!(inexact(4, 16_000), inexact(-1, 16_000), inexact(4, 0));
    assert!(right == 0 && soon > 0 && short > 0, "{right}, {soon} and {short} windows are inexact");
}
