//! The database node. It believes the placement: an AVAILABLE shard is whole, whatever the disk holds.

mod bootstrap;
mod commit_log;
mod disk;
mod fileset;
mod http;
mod index;
mod peer_server;
mod store;

use std::sync::atomic::AtomicU64;
use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use self::store::Store;
pub use self::{
    http::http_routes,
    peer_server::{debug_routes, peer_routes},
};
use crate::{
    kv::{self, Kv},
    model::{
        namespace::Options,
        placement::{Placement, State},
        series::{self, Selection, Series},
    },
    peer::{PeerError, Peers},
    topology::Topology,
};

const NAMESPACE_BOOTSTRAP: Duration = Duration::from_millis(300);
const FLUSH_EVERY: Duration = Duration::from_secs(1);
const CYCLE: Duration = Duration::from_secs(3);
const CLEANUP_DELAY: Duration = Duration::from_secs(3);
/// M3 deletes the commit logs that it found at its start one round of flushing after it is ready.
const EARLIER_LOGS_LAST: Duration = Duration::from_secs(30);

pub struct Node {
    id: String,
    placement_key: String,
    kv: Arc<dyn Kv>,
    topology: Topology,
    store: Mutex<Store>,
    /// As first seen: M3 needs a restart to take up a change or a deletion.
    namespaces: Mutex<BTreeMap<String, Options>>,
    unready_until: Mutex<Instant>,
    /// INITIALIZING shards whose data has arrived.
    streamed: Mutex<BTreeSet<u32>>,
    /// Shards for which too few peers have answered. M3 goes on asking even if somebody makes them AVAILABLE.
    awaited: Mutex<BTreeSet<u32>>,
    write_errors: AtomicU64,
}

impl Node {
    pub fn open(id: String, env: &str, data_dir: &Path, kv: &Arc<dyn Kv>, topology: &Topology) -> Result<Arc<Self>> {
        let store = Store::open(data_dir).with_context(|| format!("opening {}", data_dir.display()))?;
        let node = Self {
            id,
            placement_key: kv::placement_key(env),
            kv: kv.clone(),
            topology: topology.clone(),
            store: Mutex::new(store),
            namespaces: Mutex::default(),
            unready_until: Mutex::new(Instant::now()),
            streamed: Mutex::default(),
            awaited: Mutex::default(),
            write_errors: AtomicU64::default(),
        };
        node.take_up_namespaces()?;
        Ok(Arc::new(node))
    }

    /// The background work. It ends only on a fatal error.
    pub async fn run(self: Arc<Self>, peers: Peers, mark_delay: Duration) -> Result<()> {
        tokio::try_join!(
            self.follow_registry(),
            self.clean_up(),
            self.flush(),
            self.cycle(),
            bootstrap::run(&self, &peers, mark_delay)
        )?;
        Ok(())
    }

    async fn follow_registry(&self) -> Result<()> {
        let mut topology = self.topology.clone();
        loop {
            topology.changed().await?;
            self.take_up_namespaces()?;
        }
    }

    fn take_up_namespaces(&self) -> Result<()> {
        let registry = self.topology.borrow().registry.clone();
        let mut known = self.namespaces.lock();
        for (name, options) in &registry.namespaces {
            if known.contains_key(name) {
                continue;
            }
            self.store.lock().bootstrap(name, options, series::now())?;
            known.insert(name.clone(), options.clone());
            *self.unready_until.lock() = Instant::now() + NAMESPACE_BOOTSTRAP;
        }
        Ok(())
    }

    async fn flush(&self) -> Result<()> {
        loop {
            sleep(FLUSH_EVERY).await;
            for (name, options) in self.namespaces.lock().iter() {
                if let Err(error) = self.store.lock().flush(name, options, series::now()) {
                    eprintln!("flushing {name}: {error}");
                }
            }
        }
    }

    /// M3 touches no file until its database is open.
    async fn cycle(&self) -> Result<()> {
        let mut open_for = Duration::ZERO;
        loop {
            sleep(CYCLE).await;
            if self.placement().is_err() {
                continue;
            }
            open_for += CYCLE;
            let (namespaces, mut store) = (self.namespaces.lock(), self.store.lock());
            let outcome = store.cycle(&namespaces);
            let outcome = outcome
                .and_then(|()| if open_for < EARLIER_LOGS_LAST { Ok(()) } else { store.commit_log.delete_earlier() });
            outcome.unwrap_or_else(|error| eprintln!("taking a snapshot: {error}"));
        }
    }

    async fn clean_up(&self) -> Result<()> {
        let mut topology = self.topology.clone();
        loop {
            sleep(CLEANUP_DELAY).await;
            if let Ok(placement) = self.placement() {
                let is_owned = |shard: &u32| placement.state_on(&self.id, *shard).is_some();
                (0..placement.num_shards).filter(is_owned).try_for_each(|shard| self.own(shard))?;
                let namespaces = self.namespaces.lock();
                self.store.lock().disk.retain(|name| namespaces.contains_key(name), |shard| is_owned(&shard))?;
            }
            topology.changed().await?;
        }
    }

    fn own(&self, shard: u32) -> std::io::Result<()> {
        self.namespaces.lock().keys().try_for_each(|namespace| self.store.lock().disk.own(namespace, shard))
    }

    /// Fails until the database is open, which takes a placement and a namespace.
    fn placement(&self) -> Result<Arc<Placement>, PeerError> {
        let placement = self.topology.borrow().placement.clone();
        placement
            .filter(|_| !self.namespaces.lock().is_empty())
            .ok_or_else(|| PeerError::Internal("database is not yet initialized".to_owned()))
    }

    fn initializing(&self, placement: &Placement) -> BTreeSet<u32> {
        let own = placement.instances.get(&self.id).into_iter();
        own.flat_map(|instance| instance.shards_in(State::Initializing)).collect()
    }

    fn check_bootstrapped(&self) -> Result<(), PeerError> {
        let placement = self.placement()?;
        let is_asking =
            self.awaited.lock().iter().any(|shard| placement.state_on(&self.id, *shard) == Some(State::Available));
        if is_asking || !self.initializing(&placement).is_empty() || Instant::now() < *self.unready_until.lock() {
            return Err(PeerError::Internal("node is not bootstrapped".to_owned()));
        }
        Ok(())
    }

    fn namespace(&self, name: &str) -> Result<Options, PeerError> {
        let options = self.namespaces.lock().get(name).cloned();
        options.ok_or_else(|| PeerError::BadRequest(format!("unknown namespace: {name}")))
    }

    fn own_shard(&self, placement: &Placement, series_id: &str) -> Result<u32, PeerError> {
        let shard = placement.shard_of(series_id);
        match placement.state_on(&self.id, shard) {
            Some(_) => Ok(shard),
            None => Err(PeerError::Internal(format!("not responsible for shard {shard}"))),
        }
    }

    fn can_read(&self, placement: &Placement, shard: u32) -> bool {
        let state = placement.state_on(&self.id, shard);
        state.is_some_and(|state| state != State::Initializing || self.streamed.lock().contains(&shard))
    }

    /// Returns the endpoints of the shard's copies.
    fn write(&self, namespace: &str, mut series: Series) -> Result<BTreeSet<String>, PeerError> {
        let placement = self.placement()?;
        let options = self.namespace(namespace)?;
        let shard = self.own_shard(&placement, &series.id)?;
        let mut store = self.store.lock();
        if let Some(side) = series.points.keys().find_map(|time| out_of_range(&options, *time)) {
            if store.disk.get(namespace, shard, &series.id).is_some() {
                return Err(PeerError::BadRequest(format!("datapoint too far in {side}: id={}", series.id)));
            }
            // M3 inserts a new series after it has answered, so this point is lost in silence.
            series.points.clear();
        }
        store.write(namespace, &options, shard, series)?;
        Ok(placement.copies(shard).map(|(holder, _)| holder.endpoint.clone()).collect())
    }

    fn fetch(&self, namespace: &str, id: &str) -> Result<Option<Series>, PeerError> {
        let placement = self.placement()?;
        self.namespace(namespace)?;
        let shard = self.own_shard(&placement, id)?;
        if !self.can_read(&placement, shard) {
            return Err(PeerError::Internal("shard is not yet bootstrapped to read".to_owned()));
        }
        Ok(self.store.lock().disk.get(namespace, shard, id).cloned())
    }

    fn select(&self, namespace: &str, selection: &Selection) -> Result<Vec<Series>, PeerError> {
        let placement = self.placement()?;
        let options = self.namespace(namespace)?;
        if !options.is_indexed() {
            return Err(PeerError::Internal("namespace indexing is disabled".to_owned()));
        }
        let store = self.store.lock();
        let shards = store.disk.shards(namespace).filter(|shard| self.can_read(&placement, *shard));
        Ok(shards.flat_map(|shard| store.select(namespace, &options, shard, selection)).collect())
    }
}

fn out_of_range(options: &Options, time: i64) -> Option<&'static str> {
    let retention = options.retention();
    let (mut past, mut future) = (retention.buffer_past_nanos, retention.buffer_future_nanos);
    if options.cold_writes_enabled {
        past = retention.retention_period_nanos;
        future = future.max(retention.future_retention_period_nanos);
    }
    let ahead = time.saturating_sub(series::now()).saturating_mul(1_000_000);
    (ahead > future).then_some("future").or((ahead.saturating_neg() > past).then_some("past"))
}
