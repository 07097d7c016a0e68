//! The status that a plan reports. It holds no time or count that changes by itself, so a settled cluster needs no write.

use super::{answers, disks};
use crate::api::{Condition, GroupStatus, HIBERNATING, Remedy, Severity, Status, condition, names, time};
use crate::m3::placement::ShardState;
use crate::plan::gates;
use crate::plan::input::Health;
use crate::plan::input::view::ClaimView;
use crate::plan::output::{Blocked, RolloutRecord};
use crate::plan::state::{ClusterState, Group, Slot, downsampling, hibernation, index};
use crate::render::group::WantedGroup;

const MOST_BLOCKERS: usize = 20;

/// The pipeline fills in what its stages have returned.
pub fn status(state: &ClusterState, blockers: &[Blocked], record: RolloutRecord) -> Status {
    let cluster = &state.snapshot.cluster;
    let (colour, is_available, message) = health(state);
    let groups: Vec<_> = state.groups.iter().map(|group| group_status(state, group)).collect();
    let total = |count: fn(&GroupStatus) -> u32| groups.iter().map(count).sum::<u32>();
    Status {
        observed_generation: cluster.metadata.generation.unwrap_or(0),
        conditions: conditions(state, blockers, is_available, &message),
        state: colour.into(),
        message,
        nodes: format!("{}/{}", total(|group| group.healthy), total(|group| group.desired)),
        blockers: blockers.iter().take(MOST_BLOCKERS).map(Blocked::blocker).collect(),
        requests: super::blockers::requests(state, blockers, record.rollout.as_ref()),
        started_empty: index::started_empty(state),
        keeps_senders: match state.snapshot.desired.as_ref() {
            Ok(desired) => downsampling::keeps_senders(state, desired) == Some(true),
            Err(_) => cluster.status.as_ref().is_some_and(|status| status.keeps_senders),
        },
        accepted_rules: gates::accepted_rules(state),
        revision: state.revision.into(),
        rollout: record.rollout,
        history: record.history,
        measurements: record.measurements,
        steered: record.steered,
        groups,
        ..Status::default()
    }
}

fn health(state: &ClusterState) -> (&'static str, Option<bool>, String) {
    if hibernation::is_asleep(state) && !state.slots().any(Slot::is_up) {
        return (HIBERNATING, Some(false), "The nodes are stopped on purpose.".into());
    }
    let Some(placement) = state.placement else {
        return match (state.was_initialised, state.topology) {
            (false, _) => ("red", Some(false), "There is no placement yet.".into()),
            (true, None) if state.distrust.is_some() => (
                "yellow",
                None,
                "The placement in etcd is not the right one, so the cluster's health is unknown.".into(),
            ),
            (true, None) => {
                ("yellow", None, "The placement cannot be read, so the cluster's health is unknown.".into())
            }
            (true, Some(_)) => ("red", None, "The placement is missing from etcd.".into()),
        };
    };
    if state.is_healthy() {
        return ("green", Some(true), "Every shard is served by all its replicas.".into());
    }
    let serving = state.copies(|slot| slot.is_serving(), |shard| shard == ShardState::Available);
    let below = |wanted: u32| serving.iter().filter(|copies| **copies < wanted).count();
    match (below(placement.majority()), serving.len()) {
        (0, all) => (
            "yellow",
            Some(true),
            format!("{} of {all} shards have a replica down or moving.", below(placement.replica_factor)),
        ),
        (lacking, all) => {
            ("red", Some(false), format!("{lacking} of {all} shards lack a majority of serving replicas."))
        }
    }
}

fn group_status(state: &ClusterState, group: &Group) -> GroupStatus {
    let count = |test: &dyn Fn(&Slot) -> bool| group.slots.iter().map(|slot| u32::from(test(slot))).sum();
    let is_current = !group.has_update_pending() && group.set.is_some_and(|set| set.update_revision.is_some());
    let is_as_wanted = |claim: &ClaimView| {
        let volume = group.wanted.and_then(|wanted| wanted.fixed.volume.as_ref());
        volume.is_some_and(|it| {
            claim.capacity >= it.millibytes && (it.storage_class.is_none() || it.storage_class == claim.class)
        })
    };
    GroupStatus {
        name: group.name.into(),
        stateful_set: group.set_name.clone(),
        desired: group.size(),
        members: count(&|slot| slot.member.is_some()),
        healthy: count(&|slot| slot.member.is_some() && !slot.is_disturbed()),
        updated: count(&|slot| is_current && slot.pod.is_some() && !slot.is_outdated),
        moving_shards: group.moving_shards(),
        revision: group.set.and_then(|set| set.meta.annotation(names::REVISION)).unwrap_or_default().into(),
        desired_storage_class: group.wanted.and_then(WantedGroup::storage_class).unwrap_or_default().into(),
        current_volumes: count(&|slot| slot.pod.is_some() && slot.live_claim().is_some_and(is_as_wanted)),
        disk: disks::of_group(state, group),
        desired_revision: group.wanted.map(|wanted| wanted.revision.clone()).unwrap_or_default(),
    }
}

fn conditions(state: &ClusterState, blockers: &[Blocked], is_available: Option<bool>, health: &str) -> Vec<Condition> {
    let cluster = &state.snapshot.cluster;
    let earlier = |name: &str| cluster.status.as_ref().and_then(|status| status.condition(name));
    let now = || time::text(state.snapshot.now);
    let make = |name: &str, is_true: Option<bool>, reason: &str, message: &str| {
        let status = is_true.map_or("Unknown", |is_true| if is_true { "True" } else { "False" });
        let same_status = earlier(name).filter(|it| it.status == status);
        let unchanged = same_status.filter(|it| it.reason == reason && it.message == message);
        let kept = |time: Option<&String>| time.filter(|time| !time.is_empty()).cloned().unwrap_or_else(now);
        Condition {
            r#type: name.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: cluster.metadata.generation.unwrap_or(0),
            last_update_time: kept(unchanged.map(|it| &it.last_update_time)),
            last_transition_time: kept(same_status.map(|it| &it.last_transition_time)),
        }
    };
    let explained = |name: &str, when_blocked: bool, blocked: Option<&Blocked>, otherwise: (&str, &str)| match blocked {
        Some(it) if it.remedy == Remedy::Wait => make(name, Some(when_blocked), it.gate.reason(), &it.message),
        Some(it) => make(
            name,
            Some(when_blocked),
            it.gate.reason(),
            &format!("{}. {}", it.message.trim_end_matches('.'), it.advice),
        ),
        None => make(name, Some(!when_blocked), otherwise.0, otherwise.1),
    };

    let stall = blockers.first().filter(|blocked| blocked.is_stalled);
    let is_held = blockers.first().is_some_and(|blocked| blocked.gate.severity() == Severity::Held);
    let awaited = blockers.first().filter(|_| stall.is_none() && !is_held);
    // A placement that is not this cluster's is no evidence that this cluster ever had one.
    let is_initialised = earlier(condition::PLACEMENT_INITIALIZED).is_some_and(|it| it.status == "True")
        || (state.placement.is_some() && gates::mismatch(state).is_none());
    let bootstrapping =
        state.slots().filter(|slot| slot.member.is_some() && slot.health == Some(Health::Bootstrapping)).count();
    let availability =
        is_available.map_or("TopologyUnknown", |is_true| if is_true { "MajorityServing" } else { "NoMajority" });
    let (are_complete, doubt, remedy) = answers::condition(state, is_available);
    vec![
        explained(condition::READY, false, blockers.first(), ("Ready", "The cluster is healthy and matches its spec.")),
        make(condition::AVAILABLE, is_available, availability, health),
        explained(condition::RECONCILING, true, awaited, ("Idle", "")),
        explained(condition::STALLED, true, stall, ("NotStalled", "")),
        match is_initialised {
            true => {
                make(condition::PLACEMENT_INITIALIZED, Some(true), "PlacementCreated", "The placement was created.")
            }
            false => make(condition::PLACEMENT_INITIALIZED, Some(false), "NoPlacement", "There is no placement yet."),
        },
        match bootstrapping {
            0 => make(condition::PODS_BOOTSTRAPPING, Some(false), "BootstrapComplete", "No node is bootstrapping."),
            count => make(
                condition::PODS_BOOTSTRAPPING,
                Some(true),
                "Bootstrapping",
                &format!("{count} nodes are bootstrapping."),
            ),
        },
        make(condition::ANSWERS_COMPLETE, are_complete, doubt, &remedy),
    ]
}
