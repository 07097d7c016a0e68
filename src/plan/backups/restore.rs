//! `spec.restoreFrom`: look the backup up, fill the volumes, start the nodes, restart them to build whole indexes, and
//! ask them for the sample series. The cluster is not Ready before all of that.

use serde_json::{Value, json};

use super::handover;
use super::movers::{Attempt, Host, Movers, Unfinished};
use crate::api::{Gate, ProblemKind, Report, RestoreFrom, RestorePhase, RestoreStatus, names, time};
use crate::m3::ShardSet;
use crate::m3::namespace::Registry;
use crate::plan::database::retention;
use crate::plan::gates;
use crate::plan::input::view::VolumeState;
use crate::plan::output::{Blocked, Halt, Kind, PlanBuilder, Purpose, Target, frozen};
use crate::plan::state::{ClusterState, Group, Slot, index};
use crate::render::metadata::MarkChanges;
use crate::render::mover::{self, Place, Shape, Task, Work};
use crate::render::{Desired, digest};

const FIELD: &str = "spec.restoreFrom";
/// The value of the request to reindex.
const AFTER_A_RESTORE: &str = "restore";
const FAILURES_UNTIL_STALLED: u32 = 3;

struct Restore<'a, 'b> {
    state: &'a ClusterState<'a>,
    desired: &'a Desired,
    from: &'a RestoreFrom,
    status: &'b mut RestoreStatus,
}

fn stored<'a>(state: &ClusterState<'a>) -> Option<&'a RestoreStatus> {
    state.snapshot.cluster.status.as_ref()?.restore.as_ref()
}

/// Whether it has yet to start its nodes. A cluster with a restored placement is past that, even if its status was lost.
fn is_filling(state: &ClusterState) -> bool {
    let is_asked = state.snapshot.cluster.spec.restore_from.is_some() && !state.snapshot.imagines_tiers;
    match stored(state) {
        Some(status) => status.phase < RestorePhase::Starting && (is_asked || handover::placement(state).is_some()),
        None => is_asked && handover::placement(state).is_none(),
    }
}

/// A node that starts first writes empty blocks, and never reads files that come later. One that starts before its
/// placement is in etcd would pass for a node of an old cluster, whose placement is put back only on request.
pub fn comes_first(state: &ClusterState) -> Result<(), Halt> {
    let is_starting = stored(state).is_some_and(|it| !it.is_over()) && state.snapshot.objects.sets.is_empty();
    if is_filling(state) || (is_starting && reaches_etcd(state).is_err()) { Err(Halt::VolumesUnfilled) } else { Ok(()) }
}

fn reaches_etcd(state: &ClusterState) -> Result<(), Blocked> {
    match state.snapshot.topology.as_ref().map(|it| &it.detour) {
        Ok(None) => Ok(()),
        Ok(Some(why)) => Err(waiting(format!("a restore needs access to etcd: {why}"))),
        Err(why) => Err(waiting(format!("the restore waits for etcd: {why}"))),
    }
}

fn waiting(message: impl Into<String>) -> Blocked {
    Blocked::waiting(Gate::BackupRestored, FIELD, message)
}

pub fn plan(state: &ClusterState, movers: &mut Movers, out: &mut PlanBuilder) -> Option<RestoreStatus> {
    let cluster = &state.snapshot.cluster;
    let is_under_way = stored(state).is_some_and(|it| it.phase >= RestorePhase::Starting && !it.is_over());
    if !is_filling(state) && !is_under_way {
        return stored(state).filter(|it| it.is_over()).cloned();
    }
    let mut status = stored(state).cloned().unwrap_or_default();
    let (before, nothing) = (status.phase, RestoreFrom::default());
    let outcome = match state.snapshot.desired.as_ref() {
        _ if cluster.spec.frozen => Err(frozen("go on with the restore")),
        Ok(desired) => {
            let from = cluster.spec.restore_from.as_deref().unwrap_or(&nothing);
            Restore { state, desired, from, status: &mut status }.go_on(movers, out)
        }
        Err(_) => Err(waiting("the restore waits for a valid spec")),
    };
    match outcome {
        Ok(next) => status.phase = next,
        Err(blocked) => out.block(blocked),
    }
    if status.phase != before {
        status.steps.retain(|_| status.phase < RestorePhase::Starting);
        out.require_live_read();
        out.block_all((!status.is_over()).then(|| waiting(format!("the restore of {} goes on", status.backup))));
    }
    Some(status)
}

impl Restore<'_, '_> {
    /// Returns the phase that comes next.
    fn go_on(&mut self, movers: &mut Movers, out: &mut PlanBuilder) -> Result<RestorePhase, Blocked> {
        let state = self.state;
        match self.status.phase {
            RestorePhase::Reading | RestorePhase::Filling => match handover::placement(state) {
                Some(placement) if handover::mark_claims(state, placement, out) => Ok(RestorePhase::Starting),
                Some(_) => Err(waiting("the restored volumes are being marked")),
                None => self.fill(movers, out),
            },
            RestorePhase::Starting => {
                let disk = mover::data_directory(&self.desired.config, FIELD).unwrap_or_default();
                let work = |_: &Group, _: &Slot, _: &Host| Work::Settle(disk.clone());
                self.beside_each("is to write out what it has loaded", &work, movers, out)
                    .map(|_| RestorePhase::Reindexing)
            }
            RestorePhase::Reindexing => reindex(state, out).map(|()| RestorePhase::Checking),
            RestorePhase::Checking if state.snapshot.cluster.spec.restore_from.is_some() => {
                let (desired, registry) =
                    (self.desired, state.topology.map(|it| it.registry.clone()).unwrap_or_default());
                let work = |group: &Group, slot: &Slot, host: &Host| {
                    let shards = slot.member.into_iter().flat_map(|it| it.held());
                    Work::Check(target(state, desired, &registry, group, shards), host.url.clone())
                };
                self.status.series = self.beside_each("is asked for the sample series", &work, movers, out)?;
                Ok(if self.status.series > 0 { RestorePhase::Completed } else { RestorePhase::Unchecked })
            }
            _ => Ok(RestorePhase::Unchecked),
        }
    }

    fn tasks(&self, work: Work) -> Vec<Task> {
        let backup = if self.status.backup.is_empty() { self.from.name() } else { &self.status.backup };
        let store = if matches!(work, Work::Settle(_)) { Default::default() } else { self.from.store.clone() };
        vec![Task { store, backup: backup.into(), work }]
    }

    /// An edit, or `try-again`, ends the pause after a failure.
    fn circumstances(&self, more: Value) -> Value {
        json!([self.from.store, self.state.snapshot.cluster.annotation(names::TRY_AGAIN), more])
    }

    fn blocker(&self, doing: String, step: &Unfinished) -> Blocked {
        let message = format!("{doing}{}", step.remark());
        let advice = match step.problem.as_ref().map(|it| it.kind) {
            Some(ProblemKind::Damaged) if self.status.phase == RestorePhase::Checking => {
                "Delete the cluster and its claims, and restore another backup. To keep it as it is, remove spec.restoreFrom."
            }
            Some(ProblemKind::Damaged) => {
                "Name another in spec.restoreFrom.backup; `kubectl m3db backup list` shows them."
            }
            Some(ProblemKind::Refused) => "Correct that. The operator keeps trying.",
            Some(_) if step.failures >= FAILURES_UNTIL_STALLED => "Remove the cause. The operator keeps trying.",
            _ => return waiting(message),
        };
        Blocked::new(Gate::BackupRestorable, FIELD, message, advice)
    }

    fn refuse_earlier_data(&self) -> Result<(), Blocked> {
        let (state, objects) = (self.state, &self.state.snapshot.objects);
        let has_data = |slot: &&Slot| matches!(slot.state(), Some(VolumeState::Member | VolumeState::Retired));
        let (holder, advice) = match state.slots().filter(has_data).find_map(|slot| slot.claim) {
            Some(claim) => (Kind::Claim.named(&claim.meta.name), "delete the claims"),
            None if state.was_initialised || state.distrust.is_some() => {
                ("the placement in etcd".into(), "use another name")
            }
            None if !objects.sets.is_empty() || !objects.pods.is_empty() => {
                return Err(waiting("the restore waits for the StatefulSets and pods of an earlier cluster to go"));
            }
            // Etcd is read again before the placement is made. An outage in between must not stop the movers.
            None if self.status.phase == RestorePhase::Filling => return Ok(()),
            None => return reaches_etcd(state),
        };
        let message = format!("{holder} is an earlier cluster's, and a restore never writes over data");
        let advice = format!("To go on with that data, remove {FIELD}. To restore, {advice}.");
        Err(Blocked::new(Gate::BackupRestorable, FIELD, message, advice))
    }

    /// `latest` is looked up once for each place.
    fn inspect(&mut self, registry: &Registry, movers: &mut Movers, out: &mut PlanBuilder) -> Result<(), Blocked> {
        let (cluster, store) = (&self.state.snapshot.cluster, &self.from.store);
        let source = digest(json!([store.destination, store.endpoint, self.from.name()]));
        if self.status.source != source {
            *self.status = RestoreStatus { source, ..Default::default() };
            return Err(waiting("the backup is about to be looked up"));
        }
        let namespace = |name: &String| {
            let options = registry.namespaces.get(name)?;
            Some((name.clone(), options.into(), retention::has_consent(cluster, name, options.retention_nanos())))
        };
        let shape = Shape {
            shards: cluster.spec.number_of_shards.unsigned_abs(),
            replicas: cluster.spec.replication_factor.unsigned_abs(),
            namespaces: self.desired.namespaces.iter().filter_map(|it| namespace(&it.name)).collect(),
            left_out: cluster.spec.delete_namespaces.clone(),
        };
        let mut steps = std::mem::take(&mut self.status.steps);
        let (tasks, circumstances) = (&|| self.tasks(Work::Inspect(shape.clone())), self.circumstances(Value::Null));
        let attempt = Attempt::anywhere(self.desired, circumstances, tasks);
        let outcome = movers.step(&mut steps, json!([self.status.source, shape]), attempt, out);
        if let Some(Report { name, time, .. }) = steps.iter().map(|it| &it.report).find(|it| !it.name.is_empty()) {
            (self.status.backup, self.status.time) = (name.clone(), time::text(*time));
        }
        self.status.steps = steps;
        outcome.map(drop).map_err(|step| self.blocker(format!("reading {}", store.destination), &step))
    }

    fn fill(&mut self, movers: &mut Movers, out: &mut PlanBuilder) -> Result<RestorePhase, Blocked> {
        let (state, desired, registry) = (self.state, self.desired, handover::registry(self.desired));
        self.refuse_earlier_data()?;
        if let Some(invalid) = desired.namespaces.iter().find_map(|it| it.settings.as_ref().err()) {
            return Err(gates::invalid(Gate::NamespaceValid, invalid));
        }
        self.inspect(&registry, movers, out)?;
        if self.status.phase == RestorePhase::Reading {
            return Ok(RestorePhase::Filling);
        }
        let (mut steps, mut unfinished) = (std::mem::take(&mut self.status.steps), Vec::new());
        for (group, slot) in handover::seats(state) {
            let Some((wanted, claim)) =
                group.wanted.and_then(|it| Some((it, handover::claim(state, group, &it.spec, slot, out)?)))
            else {
                unfinished.push((slot, Unfinished::default()));
                continue;
            };
            let target = target(state, desired, &registry, group, handover::shards(state, group, slot));
            let what =
                json!([self.status.source, claim.meta.uid, target.shards, Vec::from_iter(target.namespaces.keys())]);
            let (tasks, place) =
                (&|| self.tasks(Work::Fill(target.clone())), Place::Filling { claim: &claim.meta.name });
            let attempt = Attempt {
                circumstances: self.circumstances(json!(wanted.revision)),
                may_start: true,
                group: wanted,
                place,
                tasks,
            };
            unfinished.extend(movers.step(&mut steps, what, Some(attempt), out).err().map(|step| (slot, step)));
        }
        self.status.steps = steps;
        let (backup, left) = (&self.status.backup, unfinished.len());
        match unfinished.into_iter().min_by_key(|(_, step)| step.problem.is_none()) {
            Some((slot, step)) if step.problem.is_some() => {
                Err(self.blocker(format!("filling the volume of {} from {backup}", slot.name), &step))
            }
            Some(_) => Err(waiting(format!(
                "{left} of {} volumes are being filled from {backup}",
                handover::seats(state).count()
            ))),
            None => {
                reaches_etcd(state)?;
                out.require_live_read();
                handover::write_placement(state, desired, out);
                Err(waiting("the placement is about to be made"))
            }
        }
    }

    /// Returns how many series the movers have compared.
    fn beside_each(
        &mut self,
        doing: &str,
        work: &dyn Fn(&Group, &Slot, &Host) -> Work,
        movers: &mut Movers,
        out: &mut PlanBuilder,
    ) -> Result<u32, Blocked> {
        let state = self.state;
        if state.placement.is_none() {
            return reaches_etcd(state).and(Err(waiting("the restored nodes are about to start")));
        }
        let (mut steps, mut series, mut unfinished) = (std::mem::take(&mut self.status.steps), 0_u32, Vec::new());
        for (group, slot) in state.groups.iter().flat_map(|group| group.slots.iter().map(move |slot| (group, slot))) {
            let (Some(member), host) = (slot.member, Host::of(slot)) else { continue };
            let tasks = &|| host.iter().flat_map(|host| self.tasks(work(group, slot, host))).collect();
            let attempt = host.as_ref().zip(group.wanted).map(|(host, group)| Attempt {
                circumstances: self.circumstances(json!(host.pod_uid)),
                may_start: slot.is_up(),
                group,
                place: host.place,
                tasks,
            });
            match movers.step(&mut steps, json!([doing, member.id]), attempt, out) {
                Ok(report) => series = series.saturating_add(report.series),
                Err(step) => unfinished.push((slot, step)),
            }
        }
        self.status.steps = steps;
        let worst = unfinished.into_iter().min_by_key(|(_, step)| step.problem.is_none());
        worst.map_or(Ok(series), |(slot, step)| {
            Err(self.blocker(format!("the restored node {} {doing}", slot.name), &step))
        })
    }
}

fn target(
    state: &ClusterState,
    desired: &Desired,
    registry: &Registry,
    group: &Group,
    shards: impl Iterator<Item = u32>,
) -> mover::Target {
    let mut groups: Vec<_> = state.groups.iter().map(|it| it.name.to_owned()).collect();
    groups.sort();
    mover::Target {
        disk: mover::data_directory(&desired.config, FIELD).unwrap_or_default(),
        group: group.name.into(),
        groups,
        shards: ShardSet::text(shards),
        namespaces: registry.namespaces.iter().map(|(name, options)| (name.clone(), options.into())).collect(),
    }
}

/// A series that came from a snapshot of a block that has closed since is in no index until a start without one.
fn reindex(state: &ClusterState, out: &mut PlanBuilder) -> Result<(), Blocked> {
    let cluster = &state.snapshot.cluster;
    let has_restarted =
        |slot: &Slot| slot.live_pod().is_some_and(|pod| pod.meta.annotation(names::REINDEX) == Some(AFTER_A_RESTORE));
    if state.is_healthy() && state.slots().filter(|slot| slot.member.is_some()).all(has_restarted) {
        return Ok(());
    }
    if index::reindex_request(cluster.annotation(names::REINDEX)).is_none() {
        let changes = MarkChanges::default().annotate(names::REINDEX, Some(AFTER_A_RESTORE));
        out.mark(Target::cluster(cluster), changes, Purpose::Progress, "have each restored node rebuild its index");
    }
    Err(waiting("each restored node restarts once, to build a whole index"))
}
