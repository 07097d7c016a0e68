//! The aggregator. Both of a pair fill the same windows; the leader emits them, and the follower drops what it has.

mod http;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::{sync::watch::Receiver, task::JoinHandle, time::sleep};

pub use self::http::{http_routes, sample_routes};
use crate::{
    config::AggregatorSettings,
    kv::{self, Kv},
    messages::{Producer, Results, deliver},
    model::{
        election::Election,
        placement::{Instance, Placement, Shard},
        series::now,
        windows::{FlushTimes, Output, Sample, Stream, Windows},
    },
    peer::Peers,
    topology::latest,
};

const TICK: Duration = Duration::from_millis(500);

pub struct Aggregator {
    id: String,
    env: String,
    settings: AggregatorSettings,
    kv: Arc<dyn Kv>,
    peers: Peers,
    producer: Producer,
    coordinators: Receiver<Placement>,
    windows: Mutex<Windows>,
    deliveries: Mutex<Vec<JoinHandle<()>>>,
    role: Mutex<Role>,
    is_resigning: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Leader,
    Follower { can_lead: bool },
}

const IDLE: Role = Role::Follower { can_lead: false };

impl Aggregator {
    pub async fn start(id: String, env: &str, settings: &AggregatorSettings, kv: &Arc<dyn Kv>) -> Result<Arc<Self>> {
        let peers = Peers::new()?;
        Ok(Arc::new(Self {
            id,
            env: env.to_owned(),
            settings: settings.clone(),
            kv: kv.clone(),
            producer: Producer::start(kv, env, &settings.topic, &peers).await?,
            peers,
            coordinators: latest(kv, kv::coordinator_placement_key(env)).await?,
            windows: Mutex::new(Windows::new(settings.buffer, settings.delay)),
            deliveries: Mutex::default(),
            role: Mutex::new(IDLE),
            is_resigning: AtomicBool::new(false),
        }))
    }

    /// The background work. It never ends, and so never resigns.
    pub async fn run(self: Arc<Self>) -> Result<()> {
        let (mut opened, mut emitted) = (None, None);
        loop {
            let placement = self.producer.placement();
            opened = placement.instances.get(&self.id).map(|_| opened.unwrap_or_else(now));
            let role = match placement.instances.get(&self.id).zip(opened) {
                Some((own, opened)) => self.tick(&placement, own, opened, &mut emitted).await,
                None => Ok(IDLE),
            };
            match role {
                Ok(role) if std::mem::replace(&mut *self.role.lock(), role) != role => eprintln!("{}: {role:?}", now()),
                Ok(_) => {}
                Err(error) => eprintln!("election: {error}"),
            }
            sleep(TICK).await;
        }
    }

    /// `emitted` is stored a tick late or more, so that the follower keeps a window until its result has arrived.
    async fn tick(
        &self,
        placement: &Placement,
        own: &Instance,
        opened: i64,
        emitted: &mut Option<FlushTimes>,
    ) -> Result<Role> {
        let (key, process) = (kv::flush_times_key(&self.env, own.shard_set_id), format!("{}@{opened}", self.id));
        let is_resigning = self.is_resigning.swap(false, Ordering::Relaxed);
        self.deliveries.lock().retain(|delivery| !delivery.is_finished());
        let delivered = emitted.clone().filter(|_| self.deliveries.lock().is_empty());
        let (election, is_campaigning, leads) = loop {
            let (value, version) = self.kv.get(&key).await?.map(|it| (it.value, it.version)).unwrap_or_default();
            let stored: Election = serde_json::from_slice(&value).unwrap_or_default();
            let mut election = stored.clone();
            let is_done = |shard: &Shard| shard.cutoff().is_some_and(|cutoff| stored.has_emitted(cutoff));
            let is_campaigning = own.shards.iter().any(|shard| shard.cutover() <= now() && !is_done(shard));
            if is_resigning || !is_campaigning {
                election.leave(&process);
            }
            let leads = is_campaigning && election.campaign(&process, self.settings.lease, now());
            election.flushed = delivered.clone().filter(|_| leads).unwrap_or(election.flushed);
            if election == stored || self.kv.put_if(&key, version, serde_json::to_vec(&election)?).await? {
                break (election, is_campaigning, leads);
            }
        };
        let mut windows = self.windows.lock();
        *emitted = leads.then(|| windows.due(now()));
        let is_owned = |stream: &Stream, end: i64| {
            let shard = own.shard(placement.shard_of(&stream.id()));
            leads && shard.is_some_and(|it| it.cutover() < end && it.cutoff().is_none_or(|cutoff| end <= cutoff))
        };
        self.emit(windows.close(emitted.as_ref().unwrap_or(&election.flushed), is_owned));
        let can_lead = is_campaigning && election.can_lead(opened);
        Ok(if leads { Role::Leader } else { Role::Follower { can_lead } })
    }

    fn emit(&self, outputs: Vec<Output>) {
        let (mut samples, mut results) = (Vec::new(), Vec::new());
        for output in outputs {
            match output {
                Output::Forward(sample) => samples.push(sample),
                Output::Store(policy, series) => results.push((policy, series)),
            }
        }
        self.producer.send(samples);
        if let Some(receiver) = self.coordinators.borrow().instances.values().next().filter(|_| !results.is_empty()) {
            self.deliveries.lock().push(deliver(&self.peers, receiver.endpoint.clone(), Results(results)));
        }
    }

    fn add(&self, samples: Vec<Sample>) {
        let placement = self.producer.placement();
        let is_owned =
            |sample: &Sample| placement.state_on(&self.id, placement.shard_of(&sample.stream.id())).is_some();
        samples.into_iter().filter(is_owned).for_each(|sample| self.windows.lock().add(sample, now()));
    }
}
