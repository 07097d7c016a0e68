//! What we conclude from a pod's status.

use m3db_operator::api::names;
use m3db_operator::observe::parse;
use m3db_operator::plan::view::{FaultKind, PodView, VolumeCheck};
use serde_json::{Value, json};

fn pod(status: Value) -> PodView {
    let object = json!({"metadata": {"name": "m-rep0-0"}, "spec": {"initContainers": [{"name": "volume-check"}]}, "status": status});
    parse::pod(&serde_json::from_value(object).unwrap())
}

fn database(state: Value, last: Value, restarts: u32) -> PodView {
    pod(json!({
        "initContainerStatuses": [{"name": "volume-check", "state": {"terminated": {"exitCode": 0}}}],
        "containerStatuses": [{"name": "m-rep0", "state": state, "lastState": last, "restartCount": restarts}],
    }))
}

#[test]
fn a_pod_is_broken_only_on_evidence() {
    let kind = |pod: PodView| pod.fault.map(|fault| fault.kind);
    let (waiting, failed) = (|reason| json!({"waiting": {"reason": reason}}), json!({"terminated": {"exitCode": 1}}));
    assert_eq!(kind(database(waiting("PodInitializing"), json!({}), 0)), None);
    assert_eq!(kind(database(json!({"running": {}}), failed.clone(), 3)), None);
    assert_eq!(kind(database(failed.clone(), json!({}), 0)), None);
    assert_eq!(kind(database(failed.clone(), failed.clone(), 1)), Some(FaultKind::CrashLoop));
    assert_eq!(kind(database(waiting("CrashLoopBackOff"), failed, 1)), Some(FaultKind::CrashLoop));
    assert_eq!(kind(database(waiting("ImagePullBackOff"), json!({}), 0)), Some(FaultKind::ImagePull));
    let unschedulable = json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]});
    assert_eq!(kind(pod(unschedulable)), Some(FaultKind::Unschedulable));
}

#[test]
fn a_wiped_volume_is_lost_data_and_not_a_crash_loop() {
    let lost = json!({"terminated": {"exitCode": 1, "message": names::VOLUME_LOST}});
    let backing_off = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    let checker = |state: &Value| {
        pod(json!({"initContainerStatuses": [{"name": "volume-check", "state": state, "lastState": lost}]}))
    };
    for wiped in [checker(&backing_off), database(backing_off.clone(), lost.clone(), 1)] {
        assert_eq!((wiped.check, wiped.fault), (VolumeCheck::Failed, None));
    }
    assert_eq!(checker(&json!({"terminated": {"exitCode": 0}})).check, VolumeCheck::Passed);
}

#[test]
fn a_pod_that_turned_unready_was_ready_once() {
    let unready_since = |time: &str| {
        pod(
            json!({"startTime": "2026-01-01T00:00:00Z", "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": time}]}),
        )
    };
    assert!(!unready_since("2026-01-01T00:00:00Z").was_ever_ready);
    assert!(unready_since("2026-01-01T00:05:00Z").was_ever_ready);
}

#[test]
fn a_volume_that_is_unreadable_or_anothers_is_a_fault_and_no_loss() {
    let refused = |message: &str| {
        let state = json!({"terminated": {"exitCode": 1, "message": message}});
        let pod = pod(json!({"initContainerStatuses": [{"name": "volume-check", "state": state, "restartCount": 0}]}));
        assert_eq!(pod.check, VolumeCheck::Pending);
        pod.fault.unwrap()
    };
    assert_eq!(refused(names::VOLUME_UNUSABLE).kind, FaultKind::UnusableVolume);
    let foreign = refused(&format!("{}other\n", names::VOLUME_FOREIGN));
    assert_eq!((foreign.kind, foreign.message.as_str()), (FaultKind::ForeignVolume, "other"));
}

#[test]
fn a_crash_is_named_by_its_cause_and_quoted_without_its_time() {
    let crash = |reason: &str, log: &str| {
        let ended = json!({"terminated": {"exitCode": 2, "reason": reason, "message": log}});
        let pod = database(json!({"waiting": {"reason": "CrashLoopBackOff"}}), ended, 1);
        assert_eq!(pod.check, VolumeCheck::Passed, "{log}");
        let fault = pod.fault.unwrap();
        (fault.kind, fault.message.split_once(names::LOG_ENDS).map(|(_, line)| line.to_owned()).unwrap_or_default())
    };
    let fatal =
        r#"{"level":"fatal","ts":1798896278.1,"msg":"cannot flush","error":"write a.db: no space left on device"}"#;
    let echoed = format!("rejected the series {}\nbye\n", names::VOLUME_LOST);
    for (reason, log, kind, quote) in [
        ("Error", "starting\n2027/01/02 13:00:00 bad \x1b[0mconfig\n\n", FaultKind::CrashLoop, "bad  [0mconfig"),
        ("Error", "panic: nil map\n\ngoroutine 1:\n\tmain.go:3\n", FaultKind::CrashLoop, "panic: nil map"),
        ("Error", fatal, FaultKind::DiskFull, "cannot flush: write a.db: no space left on device"),
        ("OOMKilled", "bootstrapping", FaultKind::OutOfMemory, ""),
        ("Error", &echoed, FaultKind::CrashLoop, "bye"),
    ] {
        assert_eq!(crash(reason, log), (kind, quote.into()));
    }
}
