//! What stands in for m3msg, on ports 6000 and 7507: JSON over HTTP, sent again until it is acknowledged.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use prost::Message;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch::Receiver, task::JoinHandle, time::sleep};

use crate::{
    kv::{self, Kv},
    model::{
        placement::{Placement, Staged},
        series::Series,
        windows::{Policy, Sample},
    },
    peer::{Call, Peers},
    topology::latest,
};

const RETRY_AFTER: Duration = Duration::from_secs(1);
const ATTEMPTS: usize = 60;

#[derive(Default, Deserialize, Serialize)]
pub struct Samples(pub Vec<Sample>);

impl Call for Samples {
    const PATH: &str = "/samples";
    type Reply = ();
}

#[derive(Deserialize, Serialize)]
pub struct Results(pub Vec<(Policy, Series)>);

impl Call for Results {
    const PATH: &str = "/results";
    type Reply = ();
}

#[derive(Message)]
struct Topic {
    #[prost(uint32, tag = "2")]
    shards: u32,
}

/// Sends to the aggregators.
pub struct Producer {
    /// The topic's, which nothing makes the placement's.
    shards: u32,
    placement: Receiver<Staged>,
    peers: Peers,
}

impl Producer {
    /// Fails without the topic.
    pub async fn start(kv: &Arc<dyn Kv>, env: &str, topic: &str, peers: &Peers) -> Result<Self> {
        let stored = kv.get(&kv::topic_key(env, topic)).await?.with_context(|| format!("there is no topic {topic}"))?;
        let placement = latest(kv, kv::aggregator_placement_key(env)).await?;
        Ok(Self { shards: Topic::decode(&*stored.value)?.shards, placement, peers: peers.clone() })
    }

    pub fn placement(&self) -> Placement {
        self.placement.borrow().snapshots.last().cloned().unwrap_or_default().normalised()
    }

    /// Each goes to all who have its shard, whatever the shard's state and times.
    pub fn send(&self, samples: Vec<Sample>) {
        let placement = Placement { num_shards: self.shards, ..self.placement() };
        let mut batches: BTreeMap<String, Samples> = BTreeMap::new();
        for sample in samples {
            for (holder, _) in placement.copies(placement.shard_of(&sample.stream.id())) {
                batches.entry(holder.endpoint.clone()).or_default().0.push(sample.clone());
            }
        }
        for (endpoint, batch) in batches {
            deliver(&self.peers, endpoint, batch);
        }
    }
}

pub fn deliver<C: Call<Reply = ()> + Send + Sync + 'static>(
    peers: &Peers,
    endpoint: String,
    message: C,
) -> JoinHandle<()> {
    let peers = peers.clone();
    tokio::spawn(async move {
        for _ in 0..ATTEMPTS {
            if peers.call(&endpoint, &message).await.is_ok() {
                return;
            }
            sleep(RETRY_AFTER).await;
        }
        eprintln!("dropping a message for {endpoint}");
    })
}
