//! One backup: claim the destination, copy every node, and write the manifest.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::movers::{Attempt, Host, Movers, Unfinished};
use super::verification;
use crate::api::{BackupPhase, BackupStatus, ProblemKind, Report, names, time};
use crate::m3::ShardSet;
use crate::m3::placement::{Instance, ShardState};
use crate::plan::input::view::VolumeCheck;
use crate::plan::input::{BackupView, Topology};
use crate::plan::output::{PlanBuilder, Purpose, Target};
use crate::plan::state::{ClusterState, Group, Slot};
use crate::render::Desired;
use crate::render::metadata::MarkChanges;
use crate::render::mover::{self, Contents, Namespaces, Node, Pruning, Source, Task, WantedBackups, Work, Writer};

pub const CLUSTER_GONE: &str = "its cluster was deleted";
const MOST_FAILURES: u32 = 5;
const NODES_AT_ONCE: usize = 16;

/// Why it has not completed.
enum Stop {
    Waiting(String),
    Failed(String),
}

struct Run<'a> {
    state: &'a ClusterState<'a>,
    backup: &'a BackupView,
    desired: &'a Desired,
    wanted: &'a WantedBackups,
    pruning: Pruning,
    status: BackupStatus,
}

pub fn failed(state: &ClusterState, status: &BackupStatus, why: &str) -> BackupStatus {
    let ended_at = Some(time::text(state.snapshot.now));
    BackupStatus { phase: BackupPhase::Failed, message: why.into(), ended_at, steps: Vec::new(), ..status.clone() }
}

/// `running` is the one whose turn it is. Returns the status that `backup` is to have.
pub fn plan(
    state: &ClusterState,
    backup: &BackupView,
    running: Option<&BackupView>,
    all: &[&BackupView],
    movers: &mut Movers,
    out: &mut PlanBuilder,
) -> BackupStatus {
    let mut status = backup.status.clone();
    let outcome = settings(state, backup, running).and_then(|(desired, wanted)| {
        let verifying = all.iter().filter(|it| verification::is_running(it)).map(|it| it.meta.name.clone()).collect();
        let pruning = Pruning { keep: wanted.spec.keep.clone(), verifying };
        let mut run = Run { state, backup, desired, wanted, pruning, status: status.clone() };
        let follows_failure =
            all.iter().rfind(|it| it.status.has_ended()).is_some_and(|it| it.status.phase == BackupPhase::Failed);
        let outcome = run.go_on(follows_failure, movers, out);
        status = run.status;
        outcome
    });
    match outcome {
        Ok(message) => BackupStatus {
            phase: BackupPhase::Completed,
            message,
            ended_at: Some(time::text(state.snapshot.now)),
            ..status
        },
        Err(Stop::Waiting(message)) => BackupStatus { message, ..status },
        Err(Stop::Failed(why)) => failed(state, &status, &why),
    }
}

fn settings<'a>(
    state: &ClusterState<'a>,
    backup: &BackupView,
    running: Option<&BackupView>,
) -> Result<(&'a Desired, &'a WantedBackups), Stop> {
    let cluster = &state.snapshot.cluster;
    if backup.status.phase == BackupPhase::Running && backup.status.cluster_uid != cluster.uid() {
        return Err(Stop::Failed(CLUSTER_GONE.into()));
    }
    if cluster.spec.backup.is_none() {
        return Err(Stop::Failed(format!(
            "m3dbcluster/{} has no spec.backup, to say where backups go",
            cluster.name()
        )));
    }
    if cluster.spec.hibernate && backup.status.phase == BackupPhase::Pending {
        return Err(Stop::Waiting(format!("waits for m3dbcluster/{} to wake from hibernation", cluster.name())));
    }
    if let Some(other) = running.filter(|it| it.meta.name != backup.meta.name) {
        return Err(Stop::Waiting(format!("waits for {} to end", other.meta.name)));
    }
    let desired = state.snapshot.desired.as_ref().as_ref().ok();
    let invalid = || Stop::Waiting(format!("waits for m3dbcluster/{} to have a valid spec", cluster.name()));
    desired.and_then(|it| Some((it, it.backups()?))).ok_or_else(invalid)
}

fn stop(doing: &str, step: &Unfinished) -> Stop {
    match &step.problem {
        Some(it) if it.kind != ProblemKind::Passing || step.failures >= MOST_FAILURES => {
            Stop::Failed(format!("{doing}: {it}"))
        }
        _ => Stop::Waiting(format!("{doing}{}", step.remark())),
    }
}

impl<'a> Run<'a> {
    /// Returns the message of a backup that has completed.
    fn go_on(&mut self, follows_failure: bool, movers: &mut Movers, out: &mut PlanBuilder) -> Result<String, Stop> {
        let topology = self.begin()?;
        self.prepare(follows_failure, movers, out)?;
        let nodes = self.copy(topology, movers, out)?;
        let registry = topology.stored_registry.as_deref().map_or_else(|| topology.registry.to_bytes(), Vec::from);
        let spec = &self.state.snapshot.cluster.spec;
        let contents = Contents {
            time: self.status.time.as_deref().and_then(time::seconds).unwrap_or_default(),
            spec: Value::Null,
            shards: spec.number_of_shards.unsigned_abs(),
            replicas: spec.replication_factor.unsigned_abs(),
            namespaces: namespaces(topology),
            registry: BASE64_STANDARD.encode(registry),
            nodes,
        };
        let (writer, prune) = (self.writer(), self.pruning.clone());
        let work = || Work::Commit {
            writer: writer.clone(),
            contents: Contents { spec: json!(spec), ..contents.clone() }.into(),
            config: spec.own_config_map().map(|_| Task::OWN_CONFIG.into()),
            prune: prune.clone(),
        };
        let pruned = self.anywhere(json!(["commit", contents.nodes]), &work, movers, out);
        let pruned = pruned.map_err(|step| stop("writing the manifest, and pruning", &step))?;
        self.status.steps.retain(|step| step.report == pruned && pruned != Report::default());
        let group = &self.status.group;
        let label = if group.is_empty() { String::new() } else { format!(", of group {group} alone") };
        Ok([format!("completed{label}"), pruned.warning].join("; ").trim_end_matches("; ").into())
    }

    /// The recorded time is stored before any file is read. Another place, or another group, makes it start over.
    fn begin(&mut self) -> Result<&'a Topology, Stop> {
        let (cluster, spec) = (&self.state.snapshot.cluster, &self.wanted.spec);
        if cluster.status.iter().flat_map(|it| &it.restore).any(|it| !it.is_over()) {
            return Err(Stop::Waiting("waits for the cluster's restore".into()));
        }
        let topology = self.state.topology.filter(|_| self.state.placement.is_some());
        let topology = topology.ok_or_else(|| Stop::Waiting("waits for the placement".into()))?;
        let mut namespaces = topology.registry.namespaces.iter();
        if let Some((name, _)) = namespaces.find(|(_, it)| !it.snapshot_enabled || !it.writes_to_commit_log) {
            let why =
                format!("namespace {name} lacks snapshotEnabled or writesToCommitLog, so its open block is in no file");
            return Err(Stop::Failed(why));
        }
        let status = &self.status;
        let is_same = status.is_in(&spec.store) && status.endpoint == spec.store.endpoint && status.group == spec.group;
        if status.phase == BackupPhase::Running && is_same {
            return Ok(topology);
        }
        self.status = BackupStatus {
            phase: BackupPhase::Running,
            time: Some(time::text(self.state.snapshot.now)),
            destination: spec.store.destination.clone(),
            endpoint: spec.store.endpoint.clone(),
            group: spec.group.clone(),
            cluster_uid: cluster.uid().into(),
            conditions: status.conditions.clone(),
            ..Default::default()
        };
        Err(Stop::Waiting("starting".into()))
    }

    fn writer(&self) -> Writer {
        let cluster = &self.state.snapshot.cluster;
        Writer { cluster: cluster.environment(), cluster_uid: cluster.uid().into(), run: self.backup.meta.uid.clone() }
    }

    fn task(&self, work: Work) -> Vec<Task> {
        vec![Task { store: self.wanted.spec.store.clone(), backup: self.backup.meta.name.clone(), work }]
    }

    fn anywhere(
        &mut self,
        what: Value,
        work: &dyn Fn() -> Work,
        movers: &mut Movers,
        out: &mut PlanBuilder,
    ) -> Result<Report, Unfinished> {
        let mut steps = std::mem::take(&mut self.status.steps);
        let (tasks, circumstances) = (&|| self.task(work()), json!(self.wanted.spec.store));
        let attempt = Attempt::anywhere(self.desired, circumstances, tasks);
        let outcome = movers.step(&mut steps, json!([self.backup.meta.uid, self.status.time, what]), attempt, out);
        self.status.steps = steps;
        outcome
    }

    fn prepare(&mut self, follows_failure: bool, movers: &mut Movers, out: &mut PlanBuilder) -> Result<(), Stop> {
        let (cluster, now, writer) = (&self.state.snapshot.cluster, self.state.snapshot.now, self.writer());
        let takes_over = cluster.annotation(names::TAKE_OVER_BACKUPS) == Some("true");
        let prune = follows_failure.then(|| self.pruning.clone());
        let work = || Work::Prepare { writer: writer.clone(), takes_over, prune: prune.clone(), now };
        self.anywhere(json!("prepare"), &work, movers, out).map_err(|step| stop("reaching the bucket", &step))?;
        if takes_over {
            let changes = MarkChanges::default().annotate(names::TAKE_OVER_BACKUPS, None);
            out.mark(Target::cluster(cluster), changes, Purpose::Upkeep, "note that the destination is its own");
        }
        Ok(())
    }

    /// A node's copy stands for as long as the node has the same shards.
    fn copy(&mut self, topology: &Topology, movers: &mut Movers, out: &mut PlanBuilder) -> Result<Vec<Node>, Stop> {
        let state = self.state;
        if !state.foreign_members.is_empty() {
            return Err(Stop::Failed("the placement has a node that is no pod of this cluster".into()));
        }
        if !state.placement.iter().flat_map(|it| it.instances.values()).all(|it| it.all(ShardState::Available)) {
            return Err(Stop::Waiting("waits for shards to arrive".into()));
        }
        let groups = state.groups.iter().filter(|it| self.status.group.is_empty() || it.name == self.status.group);
        let members: Vec<_> =
            groups.flat_map(|group| group.slots.iter().filter_map(move |it| Some((group, it, it.member?)))).collect();
        let (mut nodes, mut stops) = (Vec::new(), Vec::new());
        (self.status.bytes, self.status.uploaded_bytes) = (0, 0);
        for (group, slot, member) in &members {
            match self.copy_node(topology, (group, slot, member), stops.len() < NODES_AT_ONCE, movers, out) {
                Ok(report) => {
                    self.status.bytes = self.status.bytes.saturating_add(report.bytes);
                    self.status.uploaded_bytes = self.status.uploaded_bytes.saturating_add(report.uploaded_bytes);
                    nodes.push(Node { pod: slot.name.clone(), group: group.name.into(), part: report.name });
                }
                Err(step) if !slot.is_up() && step.problem.is_none() => {
                    stops.push((1, Stop::Waiting(format!("waits for {}, which {}", slot.name, slot.trouble()))));
                }
                Err(step) => {
                    stops.push((2 * u8::from(step.problem.is_some()), stop(&format!("copying {}", slot.name), &step)))
                }
            }
        }
        (self.status.nodes, self.status.copied_nodes) = (members.len() as u32, nodes.len() as u32);
        let worst = stops.into_iter().rev().max_by_key(|(rank, stop)| (matches!(stop, Stop::Failed(_)), *rank));
        worst.map_or(Ok(nodes), |(_, stop)| Err(stop))
    }

    fn copy_node(
        &mut self,
        topology: &Topology,
        (group, slot, member): (&Group, &Slot, &Instance),
        has_room: bool,
        movers: &mut Movers,
        out: &mut PlanBuilder,
    ) -> Result<Report, Unfinished> {
        let (shards, host) = (ShardSet::text(member.held()), Host::of(slot));
        let mut steps = std::mem::take(&mut self.status.steps);
        let tasks = &|| {
            self.task(Work::Copy(Source {
                disk: mover::data_directory(&self.desired.config, "").unwrap_or_default(),
                host_id: member.id.clone(),
                is_marked: slot.pod.is_some_and(|pod| pod.check != VolumeCheck::Absent),
                shards: shards.clone(),
                namespaces: namespaces(topology),
                url: host.as_ref().map(|it| it.url.clone()),
                bytes_per_second: self.wanted.spec.bytes_per_second().unwrap_or_default(),
                flush_millis: self.wanted.flush_millis,
            }))
        };
        let attempt = host.as_ref().zip(group.wanted).map(|(host, group)| Attempt {
            // A shard that has left meanwhile, even one that has come back, would look like an empty one.
            circumstances: json!([host.pod_uid, topology.version, self.wanted.spec.store, self.wanted.spec.rate_limit]),
            may_start: has_room && slot.is_up(),
            group,
            place: host.place,
            tasks,
        });
        let names = Vec::from_iter(topology.registry.namespaces.keys());
        let what = json!([self.backup.meta.uid, self.status.time, member.id, shards, names]);
        let outcome = movers.step(&mut steps, what, attempt, out);
        self.status.steps = steps;
        outcome
    }
}

fn namespaces(topology: &Topology) -> Namespaces {
    topology.registry.namespaces.iter().map(|(name, options)| (name.clone(), options.into())).collect()
}
