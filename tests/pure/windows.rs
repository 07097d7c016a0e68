//! `spec.rollout.windows`.

use std::sync::Arc;

use m3db_operator::api::{Gate, Outcome, Window, Windows, names, time, validate};
use m3db_operator::plan::view::{Fault, FaultKind};
use m3db_operator::plan::{Snapshot, plan};
use serde_json::{Value, json};

use crate::settled::{actions, blocker, edited, settled, steps, with_status, with_volumes};

/// The clusters of these tests begin at 08:00 on that day.
const NEXT_START: &str = "2027-01-16T01:00:00Z";

fn nightly(schedule: &str) -> Value {
    json!([{"schedule": schedule, "duration": "3h", "timeZone": "Europe/Paris"}])
}

fn cluster() -> Snapshot {
    with_volumes(2, json!({"rollout": {"trigger": "Automatic", "windows": nightly("0 2 * * *")}}))
}

#[test]
fn a_window_lasts_its_hours_on_the_nights_that_the_clocks_change() {
    for (schedule, opens, closes) in [
        ("0 1 * * *", "2027-03-28T00:00:00Z", "2027-03-28T03:00:00Z"),
        ("30 2 * * *", "2027-03-28T01:30:00Z", "2027-03-28T04:30:00Z"),
        ("30 2 * * *", "2027-10-31T00:30:00Z", "2027-10-31T03:30:00Z"),
        ("0 4 * * *", "2027-10-31T03:00:00Z", "2027-10-31T06:00:00Z"),
    ] {
        let windows = Windows::of(&serde_json::from_value::<Vec<Window>>(nightly(schedule)).unwrap()).unwrap();
        let [opens, closes] = [opens, closes].map(|it| time::seconds(it).unwrap());
        for at in (opens - 7200..closes + 7200).step_by(60) {
            assert_eq!(windows.contain(at), (opens..closes).contains(&at), "{schedule} at {}", time::text(at));
            assert!(at >= opens || windows.next_start(at) == Some(opens), "{schedule} at {}", time::text(at));
        }
    }
}

#[test]
fn an_update_and_a_restart_wait_for_the_window_and_wake_for_it() {
    let cluster = cluster();
    let restart = json!({"rollout": {"restartAt": time::text(cluster.now + 1)}});
    for edit in [json!({"image": "next"}), restart] {
        let waiting = edited(&cluster, edit);
        let (plan, steps) = (plan(&waiting), steps(&waiting));
        assert_eq!((plan.status.next_window.as_deref(), plan.wake_at), (Some(NEXT_START), time::seconds(NEXT_START)));
        assert_eq!(plan.status.conditions[0].reason, "WaitingForWindow");
        assert_eq!((&steps[0], steps.len()), (&format!("wait for the window that opens at {NEXT_START}"), 7));
    }
}

#[test]
fn a_group_that_has_begun_finishes_and_the_next_waits() {
    let cluster = cluster();
    let opens = time::seconds(NEXT_START).unwrap();
    let mut restarting = with_status(edited(&cluster, json!({"rollout": {"restartAt": time::text(cluster.now + 1)}})));
    restarting.now = opens + 4 * 3600;
    let before_the_wait =
        |snapshot: &Snapshot| steps(snapshot).iter().position(|it| it.starts_with("wait for the window"));
    let with_a_pod_made_at = |at| {
        let mut snapshot = restarting.clone();
        Arc::make_mut(&mut snapshot.objects.pods[1]).meta.created = at;
        snapshot
    };
    assert_eq!(before_the_wait(&with_a_pod_made_at(opens + 3 * 3600 - 5)), Some(1));
    assert_eq!(before_the_wait(&with_a_pod_made_at(opens - 3600)), Some(0), "an eviction begins nothing");

    let mut half_way = cluster;
    let set = Arc::make_mut(&mut half_way.objects.sets[0]);
    set.meta.marks.annotations.insert(names::UPDATE_IN_PROGRESS, "1");
    Arc::make_mut(&mut half_way.objects.pods[0]).revision = "earlier".into();
    assert_eq!(steps(&half_way), ["restart metrics-rep0-0: it is outdated"]);
}

#[test]
fn a_correction_does_not_wait() {
    let mut broken = edited(&cluster(), json!({"image": "next"}));
    let pod = Arc::make_mut(&mut broken.objects.pods[0]);
    (pod.is_ready, pod.fault) = (false, Some(Fault { kind: FaultKind::CrashLoop, message: String::new() }));
    assert!(actions(&broken).iter().any(|it| it.contains("statefulset/metrics-rep0")), "{:?}", actions(&broken));
    assert!(blocker(&broken, Gate::WindowOpen).is_some());
}

#[test]
fn undoing_an_unfinished_rollout_does_not_wait() {
    let cluster = cluster();
    let mut undone =
        edited(&settled(edited(&cluster, json!({"image": "next"}))), json!({"image": cluster.cluster.spec.image}));
    undone.now += 6 * 3600;
    assert!(blocker(&undone, Gate::WindowOpen).is_some());
    Arc::make_mut(&mut undone.cluster).status.as_mut().unwrap().history[1].outcome = Outcome::Failed;
    assert_eq!(steps(&undone).len(), 6);
}

#[test]
fn a_mistake_is_refused_by_its_field() {
    for (field, value) in
        [("schedule", "0 2 * *"), ("schedule", "0 0 31 2 *"), ("duration", "10s"), ("timeZone", "Paris")]
    {
        let mut windows = nightly("0 2 * * *");
        windows[0][field] = value.into();
        let found = validate("db", &crate::cluster(json!({"rollout": {"windows": windows}})).spec);
        assert_eq!(Vec::from_iter(found.into_iter().map(|it| it.field)), [format!("spec.rollout.windows[0].{field}")]);
    }
}
