//! Writes and reads across replicas. Only AVAILABLE copies count towards a consistency level.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::timeout;

use super::error::ApiError;
use crate::{
    model::{
        consistency::Level,
        namespace::Registry,
        placement::{Placement, State},
        series::{Selection, Series},
    },
    peer::{Call, PeerError, Peers, Read, Write},
    topology::Topology,
};

/// How long stragglers may hold up a reply once enough nodes have answered.
const GRACE: Duration = Duration::from_millis(250);

/// By host ID.
type Answers<T> = BTreeMap<String, Result<T, PeerError>>;

pub struct Session {
    pub topology: Topology,
    pub peers: Peers,
}

impl Session {
    pub fn registry(&self) -> Arc<Registry> {
        self.topology.borrow().registry.clone()
    }

    pub fn unaggregated(&self) -> Result<String, ApiError> {
        let name = self.registry().unaggregated().map(str::to_owned);
        name.ok_or_else(|| ApiError::internal("unaggregated namespace is not yet initialized"))
    }

    pub fn placement(&self) -> Result<Arc<Placement>, ApiError> {
        let placement = self.topology.borrow().placement.clone();
        placement.ok_or_else(|| ApiError::internal("M3DB session not yet initialized"))
    }

    pub async fn write(&self, series: Series) -> Result<(), ApiError> {
        self.write_to(self.unaggregated()?, series).await
    }

    pub async fn write_to(&self, namespace: String, series: Series) -> Result<(), ApiError> {
        let call = Write { namespace, series };
        let placement = self.placement()?;
        let shard = placement.shard_of(&call.series.id);
        let enough = |answers: &Answers<_>| is_met(Level::Majority, &placement, shard, answers);
        let holders = placement.copies(shard).filter(|copy| copy.1 != State::Initializing);
        let holders: Vec<_> = holders.map(|(holder, _)| (&holder.id, &holder.endpoint)).collect();
        let answers = self.gather(holders.clone(), &call, enough).await;

        // Receivers come second, with any that only the holders know of. So a receiver either
        // takes this write, or has yet to stream the shard from holders that have it.
        let listed = placement.copies(shard).map(|(holder, _)| &holder.endpoint);
        let mut receivers: BTreeSet<_> = listed.chain(answers.values().flatten().flatten()).collect();
        receivers.retain(|endpoint| holders.iter().all(|(_, written)| written != endpoint));
        self.gather(receivers.into_iter().map(|endpoint| (endpoint, endpoint)).collect(), &call, |_| true).await;

        if enough(&answers) {
            return Ok(());
        }
        let text = shortfall(Level::Majority, &placement, shard, &answers, "writing to");
        if answers.values().any(|answer| matches!(answer, Err(PeerError::BadRequest(_)))) {
            return Err(ApiError::invalid(text));
        }
        Err(ApiError::internal(text))
    }

    /// Merges what the nodes return, so an empty replica goes unnoticed.
    pub async fn read(&self, namespace: &str, selection: Selection, level: Level) -> Result<Vec<Series>, ApiError> {
        let placement = self.placement()?;
        let call = Read { namespace: namespace.to_owned(), selection };
        let first_short = |level, answers: &Answers<_>| {
            (0..placement.num_shards).find(|shard| !is_met(level, &placement, *shard, answers))
        };
        let awaited = match level {
            Level::All | Level::UnstrictAll => Level::All,
            _ => Level::Majority,
        };
        let nodes = placement.instances.values().map(|instance| (&instance.id, &instance.endpoint));
        let answers = self.gather(nodes.collect(), &call, |answers| first_short(awaited, answers).is_none()).await;
        if let Some(shard) = first_short(level, &answers) {
            return Err(ApiError::internal(format!(
                "unable to satisfy consistency requirements, shards={}: {}",
                placement.num_shards,
                shortfall(level, &placement, shard, &answers, "fetching tagged from")
            )));
        }
        let mut merged = BTreeMap::new();
        for mut series in answers.into_values().flatten().flatten() {
            let points = std::mem::take(&mut series.points);
            merged.entry(series.id.clone()).or_insert(series).points.extend(points);
        }
        Ok(merged.into_values().collect())
    }

    /// Calls each (host ID, endpoint). Calls that outlast the grace go on in the background.
    async fn gather<C>(
        &self,
        nodes: Vec<(&String, &String)>,
        call: &C,
        enough: impl Fn(&Answers<C::Reply>) -> bool,
    ) -> Answers<C::Reply>
    where
        C: Call<Reply: Send> + Clone + Send + Sync + 'static,
    {
        let mut pending = FuturesUnordered::new();
        for (id, endpoint) in nodes {
            let (peers, id, endpoint, call) = (self.peers.clone(), id.clone(), endpoint.clone(), call.clone());
            pending.push(tokio::spawn(async move { (id, peers.call(&endpoint, &call).await) }));
        }
        let mut answers = BTreeMap::new();
        while !enough(&answers)
            && let Some(answer) = pending.next().await
        {
            answers.extend(answer);
        }
        while let Ok(Some(answer)) = timeout(GRACE, pending.next()).await {
            answers.extend(answer);
        }
        answers
    }
}

fn successes<T>(placement: &Placement, shard: u32, answers: &Answers<T>) -> usize {
    let available = placement.copies(shard).filter(|copy| copy.1 == State::Available);
    available.filter(|(holder, _)| answers.get(&holder.id).is_some_and(Result::is_ok)).count()
}

fn is_met<T>(level: Level, placement: &Placement, shard: u32, answers: &Answers<T>) -> bool {
    level.is_met(successes(placement, shard, answers), placement.copies(shard).count(), placement.replica_factor)
}

fn shortfall<T>(level: Level, placement: &Placement, shard: u32, answers: &Answers<T>, action: &str) -> String {
    let errors: Vec<_> = placement
        .copies(shard)
        .filter_map(|(holder, state)| {
            let id = &holder.id;
            match (answers.get(id), state) {
                (Some(Err(error)), _) => Some(format!("error {action} host {id}: {error}")),
                (_, State::Initializing) => Some(format!("shard {shard} in host {id} is not available (initializing)")),
                (_, State::Leaving) => Some(format!("shard {shard} in host {id} not available (leaving)")),
                (_, State::Available) => None,
            }
        })
        .collect();
    let asked = placement.copies(shard).count();
    format!(
        "failed to meet consistency level {} with {}/{asked} success, {asked} nodes responded, errors: [{}]",
        level.name(),
        successes(placement, shard, answers),
        errors.join(" ")
    )
}
