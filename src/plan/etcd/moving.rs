//! From the user's own etcd to the managed one, and giving that up again.

use super::founded::Founded;
use super::record;
use crate::api::{Gate, Tier, last_completed, names};
use crate::plan::output::{Blocked, Disruption, Kind, PlanBuilder, Purpose, Target, TierAction, Verdict};
use crate::plan::state::etcd::{Etcd, Member};
use crate::plan::state::{Ask, ClusterState, keys};
use crate::plan::workloads::{ensure, seats, services};
use crate::render::etcd_record::Record;
use crate::render::metadata::MarkChanges;

/// The spec asks for a managed etcd, and the cluster is planned with its former one.
fn is_due(state: &ClusterState) -> bool {
    !state.snapshot.cluster.spec.manages_etcd() && state.snapshot.desired.iter().any(|it| !matches!(it.etcd, Ok(None)))
}

fn has_consent(state: &ClusterState) -> bool {
    state.snapshot.cluster.annotation(names::MOVE_ETCD) == Some("true")
}

/// It may be given before the edit that it is for, so it goes only once the cluster is on the managed etcd.
pub fn spend_consent(state: &ClusterState, out: &mut PlanBuilder) {
    let cluster = &state.snapshot.cluster;
    if cluster.annotation(names::MOVE_ETCD).is_some() && state.etcd_in_use().is_some_and(|it| !it.is_moving()) {
        let changes = MarkChanges::default().annotate(names::MOVE_ETCD, None);
        out.mark(Target::cluster(cluster), changes, Purpose::Progress, "note that it has moved to the managed etcd");
    }
}

/// Whether no member is to run: a move lacks its consent, or the cluster has settled on an etcd of the user's own.
pub fn is_unwanted(state: &ClusterState, etcd: &Etcd, out: &mut PlanBuilder) -> bool {
    let cluster = &state.snapshot.cluster;
    if is_due(state) {
        let verdict = consented(state).and_then(|()| is_possible(state));
        let is_held = verdict.is_err();
        out.block_all(verdict.err());
        return is_held && etcd.members.iter().all(|it| it.seat.set.is_none());
    }
    if cluster.spec.manages_etcd() || etcd.is_in_use() {
        return false;
    }
    let proven = cluster.status.as_ref().and_then(|status| last_completed(&status.history));
    let is_current = state.groups.iter().all(|group| !group.has_other_revision() && !group.is_rolling());
    let has_left = proven.is_some_and(|it| it.revision == state.revision) && is_current && state.is_healthy();
    if has_left {
        retire(state, etcd, out);
    }
    has_left || etcd.members.iter().all(|it| it.seat.set.is_none())
}

/// The claims and the Secrets stay, as after a deletion. The new token keeps a later move from finding these keys.
fn retire(state: &ClusterState, etcd: &Etcd, out: &mut PlanBuilder) {
    let (name, why) = (names::etcd_service(state.snapshot.cluster.name()), "the cluster uses another etcd");
    etcd.members.iter().for_each(|it| ensure::gone(Kind::Set, it.seat.set.map(|set| &set.meta), why, out));
    ensure::gone(Kind::Budget, seats::budget(state, &name).map(|it| &it.meta), why, out);
    services::remove(state, &name, why, out);
    if let Some(have) = etcd.record.filter(|it| !it.is_founding) {
        let next = Record::founding(state.snapshot.now.max(have.token.saturating_add(1)), 1);
        record::write(etcd, next, "note that the managed etcd is given up", out);
    }
}

fn consented(state: &ClusterState) -> Verdict {
    let message = "the spec has dropped its own etcd, so the keys would move to a managed one and every pod restart";
    let blocked = Blocked::new(Gate::EtcdMoveConsented, "spec.etcdEndpoints", message, "Set the spec back, or consent");
    state.gate((!has_consent(state)).then(|| state.asking(Ask::MoveEtcd, blocked)))
}

fn is_possible(state: &ClusterState) -> Verdict {
    let (field, why) = match () {
        () if state.snapshot.cluster.spec.aggregator.is_some() => {
            ("spec.aggregator", "a pair on two etcds would have two leaders")
        }
        () if state.snapshot.cluster.spec.has_external_coordinator() => {
            ("spec.externalCoordinator", "it would be left on the former etcd")
        }
        () => return Ok(()),
    };
    let message = format!("the cluster cannot move to a managed etcd while it has {field}, since {why}");
    let advice = format!("Remove {field} for the move, or set spec.etcdEndpoints back.");
    Err(Blocked::new(Gate::EtcdMoveConsented, field, message, advice).stalled_if(true))
}

/// From the copy on, nodes on the former etcd hear of no change, so nothing may be under way.
pub fn plan(founded: &Founded, leader: &Member, out: &mut PlanBuilder) {
    let Founded { state, etcd, record, .. } = founded;
    let Some(stored) = etcd.stored.filter(|_| is_due(state) && consented(state).and(is_possible(state)).is_ok()) else {
        return;
    };
    let record = Record { is_in_use: true, is_moving: true, ..(*record).clone() };
    let is_readable = state.topology.is_some_and(|it| it.detour.is_none());
    if !is_readable && state.snapshot.cluster.annotation(names::RESTORE) == Some("true") {
        return record::write(etcd, record, "turn to the managed etcd, to restore the copy there", out);
    }
    let is_quiet = state.is_healthy()
        && state.aggregators.is_none()
        && state.stored_rollout().is_none()
        && state.groups.iter().all(|it| it.has_its_size() && !it.has_other_revision() && !it.is_rolling());
    if !is_readable {
        let message = "the keys move to the managed etcd once the operator can reach the former one";
        let blocked =
            Blocked::new(Gate::TopologyKnown, "spec.etcd", message, "If that is lost, use the operator's copy");
        return out.block(state.asking(Ask::Restore, blocked));
    }
    // Each of these has a blocker of its own.
    if !is_quiet || !etcd.is_healthy(founded.size()) {
        return out.notice(
            "The keys move to the managed etcd once the cluster is healthy and has no other change pending.".into(),
        );
    }
    let (via, epoch, target) =
        (leader.seat.name.clone(), keys::next_epoch(state.snapshot), Kind::Config.target(&stored.meta));
    let copy = TierAction::CopyKeys { via, epoch, target, record };
    out.propose_in(Tier::Etcd, Disruption::Update, "etcd", Ok(()), vec![copy.into()]);
}
