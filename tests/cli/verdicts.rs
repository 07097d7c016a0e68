//! What `wait` makes of a status that the planner wrote, and of objects that have moved on since.

use std::sync::Arc;

use m3db_operator::api::names;
use m3db_operator::cli::verdict::{Sight, Verdict};
use m3db_operator::plan::forecast::forecast;
use m3db_operator::plan::view::{Fault, FaultKind, PodView};
use m3db_operator::plan::{Snapshot, plan};
use serde_json::json;

use crate::forecast::{retention, running, with_retention, with_spec};

fn unseen(snapshot: &Snapshot) -> Sight {
    let sets = snapshot.objects.sets.iter().map(|set| (**set).clone()).collect();
    Sight {
        cluster: snapshot.cluster.clone(),
        sets,
        pods: snapshot.objects.pods.clone(),
        coordinators: snapshot.objects.coordinators.clone(),
        images: Default::default(),
    }
}

fn seen(snapshot: &Snapshot) -> Sight {
    let mut sight = unseen(snapshot);
    Arc::make_mut(&mut sight.cluster).status = Some(plan(snapshot).status);
    sight
}

fn annotated(mut sight: Sight, key: &str, value: &str) -> Sight {
    Arc::make_mut(&mut sight.cluster).metadata.annotations.get_or_insert_default().insert(key.into(), value.into());
    sight
}

fn approved_on_sets(mut sight: Sight) -> Sight {
    sight
        .sets
        .iter_mut()
        .for_each(|set| drop(set.meta.marks.annotations.insert(names::UPDATE.into(), "enabled".into())));
    sight
}

fn is_waiting(sight: &Sight) -> bool {
    matches!(sight.verdict(None), Verdict::Waiting(_))
}

#[test]
fn a_ready_from_before_an_edit_or_a_restart_does_not_count() {
    let ready = running();
    assert_eq!(seen(&ready).verdict(None), Verdict::Ready);
    assert!(is_waiting(&unseen(&with_spec(&ready, json!({"image": "m3:next"})))));
    assert!(matches!(seen(&ready).verdict(Some(ready.now + 1)), Verdict::Waiting(_)));
}

#[test]
fn an_approval_counts_wherever_it_has_got_to() {
    let pending = seen(&with_spec(&running(), json!({"image": "m3:next"})));
    assert_eq!(pending.verdict(None), Verdict::Unapproved);
    for approved in [annotated(pending.clone(), names::UPDATE, "enabled"), approved_on_sets(pending)] {
        assert!(is_waiting(&approved) && !approved.needs_approval());
    }
}

#[test]
fn a_broken_pod_fails_until_its_correction_is_approved() {
    let mut broken = running();
    let pod = Arc::make_mut(&mut broken.objects.pods[0]);
    (pod.is_ready, pod.is_running) = (false, false);
    pod.fault = Some(Fault { kind: FaultKind::ImagePull, message: "m3:absent".into() });
    assert!(matches!(seen(&broken).verdict(None), Verdict::Failed(why) if why.contains("cannot pull")));
    assert!(is_waiting(&annotated(seen(&broken), names::ROLLOUT, "retry")));

    broken.now += 600;
    let corrected = seen(&with_spec(&broken, json!({"image": "m3:next"})));
    assert!(corrected.status().is_true("Stalled") && corrected.needs_approval());
    assert!(is_waiting(&approved_on_sets(corrected)));
}

#[test]
fn a_ready_from_before_a_request_to_reindex_does_not_count() {
    assert!(is_waiting(&annotated(seen(&running()), names::REINDEX, "1")));
}

#[test]
fn a_shorter_retention_fails_until_it_has_a_consent() {
    let held = seen(&with_spec(&with_retention("30d"), retention("3d")));
    assert!(
        matches!(held.verdict(None), Verdict::Failed(why) if why.contains("from 30d to 3d")),
        "{:?}",
        held.status()
    );
    assert!(is_waiting(&annotated(held, names::SHORTEN_RETENTION, "metrics=3d")));
}

#[test]
fn a_broken_coordinator_fails_as_fast_as_a_node() {
    let mut broken = forecast(with_spec(&running(), json!({"coordinator": {"image": "m3:absent"}}))).end;
    let deployment = Arc::make_mut(&mut broken.objects.deployments[0]);
    deployment.is_rolled_out = false;
    let fault = Some(Fault { kind: FaultKind::ImagePull, message: "m3:absent".into() });
    let mut pod = PodView { fault, since: broken.now, ..Default::default() };
    pod.meta.marks.annotations.insert(names::REVISION.into(), deployment.revision.clone());
    broken.objects.coordinators.push(pod.into());
    assert!(matches!(seen(&broken).verdict(None), Verdict::Failed(why) if why.contains("cannot pull")));
}
