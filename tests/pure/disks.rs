//! Volumes that fill: what status says, what is held, and what grows.

use std::sync::Arc;

use m3db_operator::api::{Gate, condition, names, quantity};
use m3db_operator::m3::placement::ShardState;
use m3db_operator::plan::forecast::forecast;
use m3db_operator::plan::view::{Fault, FaultKind};
use m3db_operator::plan::{Disk, Snapshot, plan};
use m3db_operator::render::desired;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::settled::{actions, annotated, blocker, edited, etcd, settled, sized, with_status, with_volumes};

const GI: u64 = 1 << 30;
const FIRST: &str = "metrics-rep0-0";

fn disk(used: u64, size: u64) -> Disk {
    Disk { used: used * GI, size: size * GI, growth: 0 }
}

/// The first pod's volume has `first`, and the others `rest`.
fn using(snapshot: &Snapshot, first: Disk, rest: Disk) -> Snapshot {
    let of = |name: &String| (name.clone(), if name == FIRST { first } else { rest });
    Snapshot { disks: Some(snapshot.objects.pods.iter().map(|pod| of(&pod.meta.name)).collect()), ..snapshot.clone() }
}

fn with_claim(mut snapshot: Snapshot, requested: &str, capacity: &str) -> Snapshot {
    let claim = Arc::make_mut(snapshot.objects.claims.iter_mut().find(|it| it.meta.name.ends_with(FIRST)).unwrap());
    (claim.requested, claim.capacity) = (quantity::millis(requested), quantity::millis(capacity));
    snapshot
}

fn of_size(size: &str) -> Value {
    json!({"dataDirVolumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": size}}}}})
}

fn growing() -> Snapshot {
    with_volumes(1, json!({"volumeGrowth": {"limit": "300Gi"}}))
}

fn expansions(snapshot: &Snapshot) -> Vec<String> {
    let all = actions(snapshot).into_iter();
    all.filter_map(|it| Some(it.strip_prefix("expand pvc/m3db-data-metrics-")?.to_owned())).collect()
}

#[test]
fn status_warns_then_is_not_ready_and_ignores_a_ripple() {
    let cluster = with_volumes(1, json!({}));
    let at = |from: &Snapshot, used| with_status(using(from, disk(used, 100), disk(10, 100)));
    let status = |snapshot: &Snapshot| snapshot.cluster.status.clone().unwrap();
    let half = at(&cluster, 50);
    assert_eq!((status(&half).notices, status(&half).groups[0].disk.as_ref().unwrap().percent), (vec![], 50));
    assert_eq!([status(&at(&half, 48)), status(&at(&half, 52))], [status(&half), status(&half)]);
    let warned = status(&at(&half, 80));
    assert!(warned.is_true(condition::READY) && warned.notices[0].contains("metrics-rep0-0 is 80% full"));
    let full = status(&at(&half, 100));
    assert_eq!(
        (full.condition(condition::READY).unwrap().reason.as_str(), full.is_true(condition::STALLED)),
        ("DiskFull", false)
    );
}

#[test]
fn a_shrink_is_held_only_by_figures_that_are_known_and_a_restart_does_not_lift_that() {
    let cluster = with_volumes(2, json!({}));
    let shrinking = |used| edited(&with_status(using(&cluster, disk(used, 100), disk(used, 100))), sized(1));
    settled(shrinking(44));
    let held = shrinking(46);
    let message = blocker(&held, Gate::ReceiversHaveRoom).unwrap().message;
    assert!(message.contains("metrics-rep0-0 would hold about 92Gi on a volume of 100Gi"), "{message}");
    assert!(forecast(held.clone()).steps.is_empty());

    let is_held = |snapshot: Snapshot| blocker(&snapshot, Gate::ReceiversHaveRoom).is_some();
    let (unreported, later) = (Some(Default::default()), held.now + 3600);
    assert!(is_held(Snapshot { disks: None, now: later, ..held.clone() }), "after a restart of the operator");
    assert!(is_held(Snapshot { disks: unreported.clone(), ..held.clone() }), "after a restart of the pods");
    assert!(!is_held(Snapshot { disks: unreported, now: later, ..held.clone() }));
    assert!(!is_held(annotated(held.clone(), names::IGNORE_DISK_USE, "true")));
    let larger = edited(&held, of_size("130Gi"));
    assert!(!plan(&larger).status.is_true(condition::STALLED) && is_held(edited(&held, of_size("101Gi"))));
    settled(Snapshot { disks: None, ..larger });
}

#[test]
fn a_move_is_held_only_if_its_new_volumes_are_smaller_and_too_small() {
    let cluster = with_volumes(1, json!({}));
    let moving = |first| {
        let class = json!({"dataDirVolumeClaimTemplate": {"spec": {"storageClassName": "fast"}}});
        blocker(&edited(&using(&cluster, first, disk(10, 100)), class), Gate::ReceiversHaveRoom).map(|it| it.message)
    };
    assert_eq!([moving(disk(99, 98)), moving(disk(80, 400))], [None, None]);
    assert!(moving(disk(250, 400)).unwrap().contains("about 250Gi on a volume of 100Gi"));
}

#[test]
fn a_volume_grows_by_its_step_by_enough_for_six_hours_and_to_its_limit() {
    let cluster = growing();
    let next = |first| expansions(&using(&cluster, first, disk(10, 100)));
    assert_eq!(next(disk(79, 100)), [""; 0]);
    assert_eq!(next(disk(80, 100)), ["rep0-0 to 125Gi"]);
    assert_eq!(next(Disk { growth: 48 * GI, ..disk(80, 100) }), ["rep0-0 to 160Gi"]);
    assert_eq!(next(Disk { growth: 4000 * GI, ..disk(80, 100) }), ["rep0-0 to 200Gi"]);
    let large = using(&cluster, disk(270, 280), disk(10, 100));
    assert_eq!(expansions(&with_claim(large.clone(), "280Gi", "280Gi")), ["rep0-0 to 300Gi"]);
    let notices = |snapshot| plan(&snapshot).status.notices.join(" ");
    let pending = with_claim(large, "290Gi", "280Gi");
    assert!(expansions(&pending).is_empty() && notices(pending).contains("one resize in six hours"));
    let at_limit = with_claim(using(&cluster, disk(290, 300), disk(10, 100)), "300Gi", "300Gi");
    assert!(expansions(&at_limit).is_empty() && notices(at_limit).contains("has reached spec.volumeGrowth.limit"));
    settled(with_claim(using(&cluster, disk(80, 250), disk(10, 100)), "250Gi", "250Gi"));
}

#[test]
fn a_refill_gets_the_size_that_the_other_replicas_have_grown_to() {
    let mut cluster = using(&growing(), disk(1, 100), disk(160, 250));
    for claim in cluster.objects.claims.iter_mut().filter(|it| !it.meta.name.ends_with(FIRST)).map(Arc::make_mut) {
        (claim.requested, claim.capacity) = (quantity::millis("250Gi"), quantity::millis("250Gi"));
    }
    let placement = Arc::make_mut(etcd(&mut cluster).placement.as_mut().unwrap());
    let receiver = placement.instances.values_mut().find(|it| it.id.contains(FIRST)).unwrap();
    receiver.shards.iter_mut().for_each(|shard| shard.state = ShardState::Initializing);
    assert_eq!(expansions(&cluster), ["rep0-0 to 250Gi"]);
}

#[test]
fn nothing_keeps_a_full_volume_from_growing_and_its_crash_does_not_stall_meanwhile() {
    let mut broken = using(&growing(), disk(100, 100), disk(100, 100));
    for pod in broken.objects.pods.iter_mut().map(Arc::make_mut) {
        (pod.is_ready, pod.fault) = (false, Some(Fault { kind: FaultKind::CrashLoop, message: "exits with 2".into() }));
    }
    (broken.now, broken.topology) = (broken.now + 3600, Err("away".into()));
    broken.probes.nodes.clear();
    assert_eq!(expansions(&edited(&broken, json!({"image": ""}))).len(), 3);
    let crash = |snapshot: &Snapshot| {
        blocker(snapshot, Gate::PodNotBroken).map(|it| (it.object, it.message.contains("disk is full")))
    };
    assert_eq!(crash(&broken), Some((format!("pod/{FIRST}"), true)));
    let stalls = |snapshot| plan(&snapshot).blockers.iter().any(|it| it.object.ends_with(FIRST) && it.is_stalled);
    assert!(stalls(broken.clone()));
    assert!(!stalls(with_claim(broken.clone(), "157Gi", "100Gi")) && !stalls(with_claim(broken, "157Gi", "157Gi")));
}

#[test]
fn a_crash_on_a_full_disk_counts_for_more_than_the_last_figure() {
    let mut crashed = with_status(using(&growing(), disk(70, 100), disk(10, 100)));
    let pod = Arc::make_mut(&mut crashed.objects.pods[0]);
    (pod.is_ready, pod.fault) = (false, Some(Fault { kind: FaultKind::DiskFull, message: String::new() }));
    crashed.now += 3600;
    assert!(blocker(&crashed, Gate::PodNotBroken).unwrap().is_stalled, "it has room, and lacks something else");
    crashed.disks.as_mut().unwrap().remove(FIRST);
    assert_eq!(expansions(&crashed), ["rep0-0 to 157Gi"]);
    let grown = with_claim(with_status(crashed), "157Gi", "157Gi");
    assert!(expansions(&grown).is_empty() && !blocker(&grown, Gate::PodNotBroken).unwrap().is_stalled);
}

#[test]
fn a_raised_size_never_takes_the_place_of_a_larger_growth() {
    let due = edited(&using(&growing(), disk(99, 100), disk(10, 100)), of_size("120Gi"));
    let of_first = |snapshot| Vec::from_iter(expansions(&snapshot).into_iter().filter(|it| it.starts_with("rep0-0")));
    assert_eq!(of_first(due.clone()), ["rep0-0 to 155Gi"]);
    assert_eq!(of_first(with_claim(due, "155Gi", "100Gi")), [""; 0]);
}

#[test]
fn a_shared_file_system_grows_no_claim() {
    assert_eq!(expansions(&using(&growing(), disk(9000, 10_000), disk(9000, 10_000))), [""; 0]);
}

#[test]
fn figures_from_before_an_expansion_ask_for_no_second() {
    let cluster = growing();
    proptest!(crate::seeded(), |(by in 1..=100u32, threshold in 50..=95u64, used in 0..=98u64)| {
        let growth = json!({"by": format!("{by}%"), "threshold": format!("{threshold}%")});
        let cluster = using(&edited(&cluster, json!({"volumeGrowth": growth})), disk(used, 98), disk(1, 98));
        if let Some(size) = expansions(&cluster).first().and_then(|it| it.rsplit(' ').next()) {
            prop_assert!(used * 100 >= threshold * 98 && quantity::millis(size) >= Some(u128::from(GI * 1000) * u128::from(100 + by)));
            prop_assert_eq!(expansions(&with_claim(cluster.clone(), size, size)), [""; 0]);
        }
    });
}

#[test]
fn a_claim_that_a_shrink_leaves_unused_goes_with_the_retired_ones() {
    let larger = with_volumes(2, json!({"retiredVolumes": "Delete"}));
    let shrunk = forecast(edited(&larger, sized(1)));
    let place = |words: &str| shrunk.steps.iter().position(|step| step.description.contains(words)).unwrap();
    assert!(place("statefulset/metrics-rep0 from 2 to 1") < place("pvc/m3db-data-metrics-rep0-1"));
    let mut unused = larger.objects.claims.iter().find(|it| it.meta.name.ends_with("rep0-1")).unwrap().clone();
    Arc::make_mut(&mut unused).meta.marks.annotations = [(names::VOLUME_STATE, "new")].into();
    let mut left = shrunk.end;
    left.objects.claims.push(unused);
    assert_eq!(settled(edited(&left, json!({"retiredVolumes": null}))).objects.claims.len(), 4);
    assert_eq!(settled(left).objects.claims.len(), 3);
}

#[test]
fn a_mistake_is_refused_by_its_field() {
    let cluster = growing();
    for (patch, field) in [
        (json!({"volumeGrowth": {"threshold": "100%"}}), "volumeGrowth.threshold"),
        (json!({"volumeGrowth": {"by": "10Gi"}}), "volumeGrowth.by"),
        (json!({"volumeGrowth": {"limit": "99Gi"}}), "volumeGrowth.limit"),
        (json!({"dataDirVolumeClaimTemplate": null}), "volumeGrowth"),
        (json!({"dataDirVolumeClaimTemplate": null, "volumeGrowth": null, "hibernate": true}), "hibernate"),
    ] {
        let found = desired(&edited(&cluster, patch).cluster, None).unwrap_err();
        assert_eq!(Vec::from_iter(found.into_iter().map(|it| it.field)), [format!("spec.{field}")]);
    }
}
