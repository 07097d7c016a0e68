//! What must hold once nothing happens any more.

use m3db_operator::api::{Blocker, Outcome, Phase, Status, condition, names};
use m3db_operator::plan::Health;
use m3db_operator::render::budget::Budget;

use super::{Checker, Rule, Verdict};
use crate::manifest::{DAY_NANOS, SECOND_NAMESPACE, SecondNamespace};
use crate::operator::Operator;
use crate::world::World;

const RULE: Rule = Rule::ComesToRest;

pub fn is_quiet(requests: u32, seconds: i64) -> Verdict {
    RULE.require(i64::from(requests) * 60 < seconds, || {
        format!("the cluster stands still, and costs {requests} requests in {seconds} s")
    })
}

pub fn check(checker: &Checker, world: &World, operator: &Operator) -> Verdict {
    if world.is_gone {
        return Ok(());
    }
    planning_again_changes_nothing(world, operator)?;
    super::answers::hold_at_rest(world)?;
    if !world.is_legacy_operator_running && !world.manifest.frozen {
        no_write_goes_to_a_dead_machine(world)?;
        for (seat, admission) in world.seats().filter_map(|seat| Some((seat, world.admission(seat)?))) {
            checker.judge_eviction(world, seat, admission, true)?;
        }
    }
    let Some(status) = &world.cluster.status else { return RULE.broken("there is no status") };
    let phase = status.rollout.as_ref().map(|rollout| rollout.phase);
    RULE.require(
        phase != Some(Phase::RollingBack)
            || status.blockers.len() > 1
            || status.blockers.iter().any(|it| it.gate != "NotRolledBack"),
        || "a rollback has stopped half-way, and nothing says why".into(),
    )?;
    repairs_do_not_wait_for_the_spec(world, status)?;
    if let Some(blocker) = status.blockers.iter().find(|it| it.advice == "Wait." && !world.is_legacy_operator_running) {
        return RULE.broken(format!("{}, which stands still, and the advice is to wait", blocker.message));
    }
    match (status.is_true(condition::READY), difference(checker, world)) {
        (true, Some(difference)) => RULE.broken(format!("the cluster is Ready, but {difference}")),
        (false, _) if status.blockers.is_empty() => RULE.broken("the cluster is not Ready, and nothing says why"),
        _ => Ok(()),
    }
}

/// With nothing else in the way, every member serves although the spec is invalid.
fn repairs_do_not_wait_for_the_spec(world: &World, status: &Status) -> Verdict {
    let is_only_waiting = |it: &Blocker| ["SpecValid", "PodsRunning"].contains(&it.gate.as_str());
    let can_repair = world.desired.is_err()
        && !world.manifest.frozen
        && !world.is_inherited
        && world.etcd.placement.is_some()
        && !world.etcd.is_down
        && !world.has_unnoticed_machine()
        && (!world.is_cut_off || world.seats().any(|seat| world.health(seat).is_some()))
        && world.configs.iter().any(|config| config.revision.is_some())
        && status.history.iter().any(|entry| entry.outcome == Outcome::Completed)
        && status.blockers.iter().all(is_only_waiting);
    let hangs = |seat| world.pod(seat).is_some_and(|pod| !pod.release.is_good() || pod.view.meta.is_deleting);
    let down = world.etcd.members.iter().find(|it| world.health(it.seat).is_none());
    match down.filter(|_| can_repair && !world.seats().any(hangs)) {
        Some(member) => RULE.broken(format!("{} stays down, only because the spec is invalid", member.seat)),
        None => Ok(()),
    }
}

/// Unless the operator might itself be what is cut off.
fn no_write_goes_to_a_dead_machine(world: &World) -> Verdict {
    let silent = || world.etcd.members.iter().filter(|member| world.at(member.seat).process().is_none());
    let is_known = world.etcd.placement.is_some() && !world.etcd.is_down && world.etcd.older_members.is_none();
    for seat in silent().filter(|member| !member.is_closed).map(|member| member.seat) {
        let is_in_service = |seat| world.pod(seat).is_some_and(|it| it.view.is_ready && !it.view.meta.is_deleting);
        let mut others = world.etcd.members.iter().filter(|other| other.seat.group != seat.group);
        let is_alone =
            world.sets.len() > 1 && others.all(|it| is_in_service(it.seat) && world.at(it.seat).process().is_some());
        RULE.require(!is_in_service(seat) || !is_alone || !is_known || world.is_deleting(), || {
            format!("{seat} is dead, and gets writes")
        })?;
    }
    Ok(())
}

/// Another process that has met the same refusals, an hour later, from live reads.
fn planning_again_changes_nothing(world: &World, operator: &Operator) -> Verdict {
    let mut snapshot = world.whole_snapshot("another".into());
    (snapshot.is_live, snapshot.now) = (true, world.now + 3600);
    snapshot.refusals.clone_from(operator.refusals());
    let plan = operator.without.plan(&snapshot);
    if let Some(action) = plan.actions.first() {
        return RULE.broken(format!("at rest, the operator still wants to {action}"));
    }
    // Under the Go operator, a block that closes puts a receiver in doubt.
    RULE.require(world.is_legacy_operator_running || world.cluster.status.as_ref() == Some(&plan.status), || {
        format!("at rest, the status would change, to one with the blockers {:?}", plan.status.blockers)
    })
}

/// How the cluster differs from its manifest.
fn difference(checker: &Checker, world: &World) -> Option<String> {
    let (manifest, etcd) = (&world.manifest, &world.etcd);
    let Ok(desired) = world.desired.as_ref() else { return Some("its spec is invalid".into()) };
    let retention = Some(i64::from(manifest.retention_days.unwrap_or(2)) * DAY_NANOS);
    let mut notices = world.cluster.status.iter().flat_map(|status| &status.notices);
    let reports_a_class = notices.any(|notice| notice.contains("storage class"));
    for seat in world.seats() {
        let is_wanted = seat.ordinal < manifest.sizes[seat.group] as usize;
        let members = etcd.members.iter().filter(|member| member.seat == seat).count();
        let volume = world.at(seat).claim.as_ref().map(|claim| &claim.view).filter(|it| !it.meta.is_deleting);
        let problem = match world.pod(seat) {
            _ if members != usize::from(is_wanted) => "is in the placement too often or too seldom",
            None if is_wanted => "is missing",
            None => continue,
            // The StatefulSet controller cannot finish deleting it.
            Some(pod) if pod.view.meta.is_deleting && !is_wanted => continue,
            Some(_) if !is_wanted => "is surplus",
            Some(_) if world.running_member(seat).is_none_or(|member| !member.is_settled()) => "is no settled member",
            Some(_) if world.health(seat) != Some(Health::Bootstrapped) => "does not serve",
            Some(pod) if pod.release != manifest.release && pod.release != crate::Release::Good(0) => {
                "has another image"
            }
            Some(pod) if manifest.restart_at.is_some_and(|at| pod.view.meta.created < at) => "is older than restartAt",
            Some(_)
                if volume.is_some_and(|it| it.capacity < Some((u128::from(manifest.gibibytes) * 1000) << 30))
                    && !checker.was_edited_by_hand =>
            {
                "has a smaller volume"
            }
            Some(_)
                if seat.group == 0
                    && volume.is_some_and(|it| it.class.as_deref() != Some(manifest.class))
                    && !(checker.has_lost_records && reports_a_class) =>
            {
                "has a volume of another class"
            }
            // With these tiers, the config follows at the next update.
            Some(pod) if pod.view.config != desired.config.copy && world.tiers.places.is_empty() => {
                "has another config"
            }
            Some(pod)
                if pod.process.as_ref().is_some_and(|it| it.retention != retention)
                    && !checker.forgot_restart[seat.group] =>
            {
                "has another retention"
            }
            Some(pod) if pod.view.meta.annotation(names::REPLACE).is_some() => "is still to be replaced",
            Some(_) => continue,
        };
        return Some(format!("{seat} {problem}"));
    }
    if let Some(difference) = super::tiers::difference(world) {
        return Some(difference);
    }
    let services = 2 + usize::from(manifest.etcd.is_some()) + 2 * usize::from(manifest.aggregators.is_some());
    let has_second = etcd.registry.namespaces.contains_key(SECOND_NAMESPACE);
    let is_listed = |name: &String| name != SECOND_NAMESPACE || manifest.second_namespace == SecondNamespace::Listed;
    let coordinators = &world.coordinators.pods;
    let has_coordinators = manifest.coordinators.map_or(coordinators.is_empty(), |(release, count)| {
        coordinators.len() == count as usize
            && coordinators.iter().all(|(pod, it)| pod.is_ready && it.release == release)
    });
    [
        (!has_coordinators, "its coordinators are not the spec's"),
        (world.serves_through_coordinators() != manifest.coordinators.is_some(), "the Service leads elsewhere"),
        (
            coordinators.iter().any(|(pod, _)| Some(pod.meta.created) < world.etcd.restored_at),
            "a coordinator still follows the earlier etcd",
        ),
        (etcd.placement.as_ref().is_none_or(|it| it.num_shards != manifest.shards), "the placement is not the spec's"),
        (world.written.count_ones() != manifest.shards, "it takes no writes"),
        (
            etcd.registry.namespaces.iter().any(|(name, it)| is_listed(name) && !it.is_ready()),
            "a namespace is not ready",
        ),
        (manifest.second_namespace == SecondNamespace::Listed && !has_second, "a namespace is missing"),
        (manifest.second_namespace == SecondNamespace::ToDelete && has_second, "a namespace is still there"),
        (etcd.older_members.is_some(), "etcd has gone back"),
        (etcd.needs_one_peer() && !world.is_cut_off, "the bootstrap level is still lowered"),
        (world.accepts_data_loss(), "the consent to lose data still stands"),
        (world.services.len() != services || world.sets.iter().any(Option::is_none), "a Service or a set is missing"),
        (
            !manifest.frozen
                && !world.was_unguarded
                && world.budget.as_ref().is_none_or(|it| !matches!(it.view.shape, Some(Budget::Open(_)))),
            "the budget allows no drain",
        ),
    ]
    .into_iter()
    .find_map(|(differs, how)| differs.then(|| how.into()))
}
