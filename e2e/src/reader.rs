//! The reader: checks the cluster's answers whenever it says Ready, and whenever another group's turn begins.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinHandle;

use crate::answers::{Owed, Questions};
use crate::watcher::Moment;
use crate::{Cluster, Instance, Ledger, Placement, Pod, Tally, eventually};

/// The sum of all that was read.
#[derive(Clone, Debug, Default)]
pub struct Readings {
    /// Those in which PromQL answered.
    pub at_ready: usize,
    pub between_turns: usize,
    /// Samples, by PromQL.
    pub service: Tally,
    /// Series, once for each block and node.
    pub indexes: Tally,
}

impl fmt::Display for Readings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { at_ready, between_turns, service, indexes } = self;
        write!(f, "beside the audits, {at_ready} readings at Ready and {between_turns} between turns; ")?;
        write!(f, "PromQL gave samples {service}; the indexes, series {indexes}")
    }
}

#[derive(Default)]
struct State {
    ledgers: Vec<Ledger>,
    is_paused: bool,
    readings: Readings,
}

#[derive(Clone)]
struct Shared {
    cluster: Cluster,
    questions: Questions,
    state: Arc<Mutex<State>>,
    /// An audit waits for the readings that are due, or the scenario's next step would spoil them.
    busy: Arc<tokio::sync::Mutex<()>>,
}

/// Reads until it is dropped.
pub(crate) struct Reader {
    shared: Shared,
    task: JoinHandle<()>,
}

impl Reader {
    pub async fn start(cluster: &Cluster, moments: UnboundedReceiver<Moment>) -> Result<Self> {
        let questions = eventually("the namespace's blocks", async || Questions::new(cluster).await).await?;
        let shared = Shared { cluster: cluster.clone(), questions, state: Arc::default(), busy: Arc::default() };
        Ok(Self { task: tokio::spawn(shared.clone().follow(moments)), shared })
    }

    pub fn expect(&self, ledger: Ledger) {
        self.shared.state.lock().ledgers.push(ledger);
    }

    /// With several groups down, M3 answers from whichever replica is left.
    pub fn pause(&self, is_paused: bool) {
        self.shared.state.lock().is_paused = is_paused;
    }

    /// Reads once more, from every node. The cluster must be healthy.
    pub async fn read(&self) -> Result<()> {
        let Shared { cluster, questions, busy, .. } = &self.shared;
        drop(busy.lock().await);
        let owed = self.shared.owed();
        let (service, indexes) = eventually("an answer from the Service and from each node", async || {
            let (placement, pods) = (cluster.placement().await?, cluster.pods().await?);
            let ask = async |member: &Instance| {
                let pod = pods.get(member.pod()).with_context(|| format!("no pod {}", member.pod()))?;
                questions.ask_node(&owed, member, pod.ip()).await
            };
            Ok((questions.ask_service(&owed, None).await?, try_join_all(placement.instances.values().map(ask)).await?))
        })
        .await?;
        self.shared.record("in the audit", Some(service), indexes);
        Ok(())
    }

    /// Fails if any answer has ever lacked something.
    pub fn check(&self) -> Result<Readings> {
        ensure!(!self.task.is_finished(), "the reader died");
        let readings = self.shared.state.lock().readings.clone();
        let gaps: Vec<_> = readings.service.gaps.iter().take(5).chain(readings.indexes.gaps.iter().take(10)).collect();
        ensure!(gaps.is_empty(), "acknowledged data could not be found: {gaps:#?}");
        Ok(readings)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Shared {
    fn owed(&self) -> Vec<Owed> {
        self.state.lock().ledgers.iter().flat_map(|ledger| self.questions.owed(ledger)).collect()
    }

    async fn follow(self, mut moments: UnboundedReceiver<Moment>) {
        while let Some(moment) = moments.recv().await {
            let _busy = self.busy.lock().await;
            for moment in std::iter::successors(Some(moment), |_| moments.try_recv().ok()) {
                if let Err(error) = self.read_at(&moment).await {
                    self.cluster.lab().note(&format!("could not read: {error:#}"));
                }
            }
        }
    }

    /// The operator does not wait for us, so an answer counts only if whatever gave it is still as it was.
    async fn read_at(&self, Moment { turn, placement, pods }: &Moment) -> Result<()> {
        let (owed, disturbed) = (self.owed(), placement.disturbed_groups(pods));
        if owed.is_empty() || self.state.lock().is_paused {
            return Ok(());
        }
        let members = placement.instances.values().filter(|member| !disturbed.contains_key(&member.group));
        let nodes: Vec<(&Instance, &Pod)> = members.filter_map(|it| Some((it, pods.get(it.pod())?))).collect();
        // The default level would accept one replica's word while a group is down and another is out of reach.
        let level = turn.as_ref().map(|_| "majority");
        let asked = nodes.iter().map(|(member, pod)| self.questions.ask_node(&owed, member, pod.ip()));
        let (service, indexes) = tokio::join!(self.questions.ask_service(&owed, level), join_all(asked));

        let (placement_now, pods_now): (Placement, _) = (self.cluster.placement().await?, self.cluster.pods().await?);
        let is_unchanged = |(member, pod): &(&Instance, &Pod)| {
            let is_same_process =
                |now: &Pod| now.is_running() && now.uid() == pod.uid() && now.restarts() == pod.restarts();
            placement_now.instances.get(&member.id) == Some(member)
                && pods_now.get(pod.name()).is_some_and(is_same_process)
        };
        let service = service.ok().filter(|_| placement_now == *placement && nodes.iter().all(is_unchanged));
        let indexes = nodes.iter().zip(indexes).filter(|(node, _)| is_unchanged(node)).filter_map(|(_, it)| it.ok());
        let indexes: Vec<_> = indexes.collect();
        if indexes.is_empty() || self.state.lock().is_paused {
            return Ok(());
        }
        match turn {
            Some(_) => self.state.lock().readings.between_turns += 1,
            None => self.state.lock().readings.at_ready += usize::from(service.is_some()),
        }
        let when = turn.as_ref().map_or("at Ready".to_owned(), |group| format!("as the turn of {group} began"));
        self.record(&when, service, indexes);
        Ok(())
    }

    fn record(&self, when: &str, service: Option<Tally>, nodes: Vec<Tally>) {
        let (count, mut indexes) = (nodes.len(), Tally::default());
        nodes.into_iter().for_each(|tally| indexes.absorb(tally));
        let queried = service.as_ref().map_or("no answer that counts".to_owned(), |tally| format!("samples {tally}"));
        let mut service = service.unwrap_or_default();
        let mark = if service.gaps.is_empty() && indexes.gaps.is_empty() { "" } else { "FAULT: " };
        self.cluster
            .lab()
            .note(&format!("{mark}read {when}: PromQL gave {queried}; {count} indexes, series {indexes}"));
        for gap in service.gaps.iter().chain(&indexes.gaps) {
            self.cluster.lab().note(gap);
        }
        service.gaps.iter_mut().chain(&mut indexes.gaps).for_each(|gap| *gap = format!("{when}, {gap}"));
        let readings = &mut self.state.lock().readings;
        readings.service.absorb(service);
        readings.indexes.absorb(indexes);
    }
}
