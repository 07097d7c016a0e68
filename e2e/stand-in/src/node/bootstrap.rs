//! Fills INITIALIZING shards from peers, and marks them AVAILABLE.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{Context, Result};
use futures::future::join_all;
use prost::Message;
use tokio::time::sleep;

use super::Node;
use crate::{
    model::{
        placement::{Placement, State},
        placement_rules::check_sharded,
        series,
    },
    peer::{PeerError, Peers, ShardData, Stream},
    topology::View,
};

const RETRY: Duration = Duration::from_secs(1);
/// What each shard costs at a peer that answers with an error. M3 spends 10 s on each block.
const REFUSAL_COST: Duration = Duration::from_secs(2);

pub async fn run(node: &Node, peers: &Peers, mark_delay: Duration) -> Result<()> {
    let mut topology = node.topology.clone();
    loop {
        let view = topology.borrow_and_update().clone();
        node.take_up_namespaces()?;
        let shards = node.placement().map(|placement| node.initializing(&placement)).unwrap_or_default();
        node.streamed.lock().retain(|shard| shards.contains(shard));
        if shards.is_empty() {
            topology.changed().await?;
            continue;
        }

        let lacking = stream(node, peers, &view, &shards, REFUSAL_COST).await?;
        node.awaited.lock().clone_from(&lacking);
        if !lacking.is_empty() {
            eprintln!("{} shards lack peers for level {}", lacking.len(), view.bootstrap_level.name());
            sleep(RETRY).await;
            continue;
        }
        // With nothing to stream, M3 still takes a while to open its database, and then waits for a snapshot.
        let opening =
            if view.placement.as_deref().is_some_and(has_no_source) { mark_delay / 2 } else { Duration::ZERO };
        sleep(opening).await;
        eprintln!("bootstrapped {} shards", shards.len());
        node.streamed.lock().clone_from(&shards);
        sleep(mark_delay - opening).await;
        let marked_by = loop {
            // Picks up writes from coordinators that could not resolve this node's name yet.
            let view = topology.borrow().clone();
            stream(node, peers, &view, &shards, Duration::ZERO).await?;
            match mark_available(node, &shards).await {
                Ok(revision) => break revision,
                Err(error) => eprintln!("marking shards available: {error}"),
            }
            sleep(RETRY).await;
        };
        eprintln!("marked {} shards available", shards.len());
        topology.wait_for(|view| view.placement_revision >= marked_by).await?;
    }
}

fn has_no_source(placement: &Placement) -> bool {
    placement.instances.values().all(|it| it.shards_in(State::Initializing).count() == it.shards.len())
}

/// Stores each shard for which enough peers answer. Returns the shards that must wait.
async fn stream(
    node: &Node,
    peers: &Peers,
    view: &View,
    shards: &BTreeSet<u32>,
    refusal_cost: Duration,
) -> Result<BTreeSet<u32>> {
    let placement = view.placement.as_deref().context("no placement")?;
    let mut sources: BTreeMap<_, BTreeSet<u32>> = BTreeMap::new();
    for &shard in shards {
        for (holder, state) in placement.copies(shard) {
            if state != State::Initializing && holder.id != node.id {
                sources.entry((&holder.id, &holder.endpoint)).or_default().insert(shard);
            }
        }
    }
    let requests = sources.into_iter().map(|((_, endpoint), shards)| {
        let request = Stream { shards, placement_revision: view.placement_revision };
        ask(peers, endpoint, request, refusal_cost)
    });
    let mut answers: BTreeMap<u32, Vec<ShardData>> = BTreeMap::new();
    for data in join_all(requests).await.into_iter().flatten() {
        answers.entry(data.shard).or_default().push(data);
    }

    let mut lacking = BTreeSet::new();
    for &shard in shards {
        node.own(shard)?;
        let copies = answers.remove(&shard).unwrap_or_default();
        let count = |state| placement.count_copies(shard, state);
        let asked = count(State::Available) + count(State::Leaving);
        if view.bootstrap_level.is_met(copies.len(), asked, placement.replica_factor) {
            for (namespace, all) in copies.into_iter().flat_map(|copy| copy.namespaces) {
                if let Ok(options) = node.namespace(&namespace) {
                    node.store.lock().receive(&namespace, &options, shard, all, series::now())?;
                }
            }
        } else if count(State::Initializing) <= count(State::Leaving) {
            // With more, M3 takes the shard for one that never had data, and starts it empty.
            lacking.insert(shard);
        }
    }
    Ok(lacking)
}

async fn ask(peers: &Peers, endpoint: &str, mut request: Stream, refusal_cost: Duration) -> Vec<ShardData> {
    let mut received = Vec::new();
    loop {
        let served = match peers.call(endpoint, &request).await {
            Ok(served) => served,
            Err(PeerError::Unreachable(_)) => return received,
            Err(_) => Vec::new(),
        };
        for data in served {
            request.shards.remove(&data.shard);
            received.push(data);
        }
        match request.shards.pop_first() {
            Some(shard) if !refusal_cost.is_zero() => eprintln!("{endpoint} refuses shard {shard}"),
            _ => return received,
        }
        sleep(refusal_cost).await;
    }
}

/// Returns a revision from which on the placement shows the marks.
async fn mark_available(node: &Node, shards: &BTreeSet<u32>) -> Result<i64> {
    let key = &node.placement_key;
    loop {
        let stored = node.kv.get(key).await?.context("key not found")?;
        let before = Placement::from_bytes(&stored.value)?;
        check_sharded(&before)?;
        let mut after = before.clone();
        for &shard in shards {
            after.mark_available(&node.id, shard);
        }
        if after == before {
            return Ok(stored.revision);
        }
        if node.kv.put_if(key, stored.version, after.encode_to_vec()).await? {
            return Ok(stored.revision + 1);
        }
    }
}
