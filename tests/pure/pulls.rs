//! Pulling images before a pod goes down. The simulation has no Jobs, so they are played here.

use std::sync::Arc;

use m3db_operator::api::Gate;
use m3db_operator::observe::parse;
use m3db_operator::plan::view::{Fault, FaultKind, Meta};
use m3db_operator::plan::{Action, JobView, Kind, Object, PullOutcome, PullView, Refusal, Snapshot, plan};
use serde_json::{Value, json};

use crate::settled::{actions, blocker, edited, with_status, with_volumes};

/// Two pods share each machine.
fn updating(patch: Value) -> Snapshot {
    let mut cluster = with_volumes(2, json!({"rollout": {"trigger": "Automatic"}}));
    for pod in cluster.objects.pods.iter_mut().map(Arc::make_mut) {
        (pod.images, pod.machine) = (vec![cluster.cluster.spec.image.clone()], pod.meta.group().map(String::from));
    }
    with_status(Snapshot { imagines_tiers: false, ..edited(&cluster, patch) })
}

fn new_jobs(snapshot: &Snapshot) -> Vec<Value> {
    let job = |action| if let Action::Create(Object::OfTier(Kind::Job, job)) = action { Some(job) } else { None };
    plan(snapshot).actions.into_iter().filter_map(job).collect()
}

fn pulling(mut snapshot: Snapshot, outcome: Option<PullOutcome>, seconds: i64) -> Snapshot {
    for job in new_jobs(&snapshot) {
        let name = job["metadata"]["name"].as_str().unwrap().to_owned();
        let meta = Meta { uid: name.clone(), name, created: snapshot.now, ..Default::default() };
        let of_pod = Meta { owner: Some(meta.uid.clone()), ..meta.clone() };
        snapshot.objects.pulls.pods.extend(outcome.clone().map(|outcome| PullView { meta: of_pod, outcome }.into()));
        snapshot.objects.pulls.jobs.push(JobView { meta, has_ended: false }.into());
    }
    Snapshot { now: snapshot.now + seconds, ..snapshot }
}

fn goes_on(snapshot: &Snapshot) -> bool {
    plan(snapshot).status.turn.is_some()
}

#[test]
fn each_machine_pulls_what_is_new_as_the_pod_would() {
    assert!(new_jobs(&updating(json!({"priorityClassName": "high"}))).is_empty());
    let sidecar = json!([{"name": "helper", "image": "helper:1", "imagePullPolicy": "Always"}]);
    let jobs = new_jobs(&updating(json!({"sidecarContainers": sidecar, "imagePullSecrets": [{"name": "login"}]})));
    let pods: Vec<_> = jobs.iter().map(|job| &job["spec"]["template"]["spec"]).collect();
    assert_eq!(Vec::from_iter(pods.iter().map(|pod| &pod["nodeName"])), ["a", "b", "c"]);
    let [container] = &pods[0]["containers"].as_array().unwrap()[..] else { panic!("{}", pods[0]) };
    assert_eq!([&container["image"], &container["imagePullPolicy"]], ["helper:1", "Always"]);
    assert_eq!(pods[0]["imagePullSecrets"][0]["name"], "login");
}

#[test]
fn only_a_failed_pull_holds_for_good() {
    let (due, failed) = (updating(json!({"image": "next"})), Some(PullOutcome::Failed("next".into())));
    assert!(!goes_on(&due));
    for (outcome, seconds, expected) in [
        (Some(PullOutcome::Over), 0, true),
        (Some(PullOutcome::Pending), 599, false),
        (Some(PullOutcome::Pending), 600, true),
        (None, 5, false),
        (None, 15, true),
        (failed.clone(), 86_400, false),
    ] {
        assert_eq!(goes_on(&pulling(due.clone(), outcome.clone(), seconds)), expected, "{outcome:?} after {seconds} s");
    }
    let stalls =
        |seconds| blocker(&pulling(due.clone(), failed.clone(), seconds), Gate::ImagePullable).unwrap().is_stalled;
    assert_eq!([stalls(10), stalls(120)], [false, true]);
    let refusal = Refusal { message: "quota".into(), is_final: true, is_due: false };
    let refusals = plan(&due).actions.into_iter().map(|action| (action.key(), refusal.clone()));
    assert!(goes_on(&Snapshot { refusals: refusals.filter(|(key, _)| key.contains("job")).collect(), ..due.clone() }));
}

#[test]
fn the_first_group_goes_first_however_slowly_it_pulls() {
    let mut pulled = pulling(updating(json!({"image": "next"})), Some(PullOutcome::Over), 0);
    Arc::make_mut(&mut pulled.objects.pulls.pods[0]).outcome = PullOutcome::Pending;
    assert!(!goes_on(&pulled));
    pulled
        .objects
        .pulls
        .pods
        .iter_mut()
        .map(Arc::make_mut)
        .zip([PullOutcome::Over, PullOutcome::Pending])
        .for_each(|(pod, now)| pod.outcome = now);
    assert_eq!(plan(&pulled).status.turn.unwrap().group, "a");
}

#[test]
fn a_correction_skips_it_and_another_spec_ends_it() {
    let failing = pulling(updating(json!({"image": "next"})), Some(PullOutcome::Failed("next".into())), 0);
    let corrected = edited(&failing, json!({"image": "later"}));
    assert_eq!(actions(&corrected).iter().filter(|it| it.starts_with("delete job/")).count(), 3);
    assert!(new_jobs(&corrected).len() == 3 && blocker(&corrected, Gate::ImagePullable).is_none());
    let mut broken = failing;
    let pod = Arc::make_mut(&mut broken.objects.pods[0]);
    (pod.is_ready, pod.fault) = (false, Some(Fault { kind: FaultKind::CrashLoop, message: String::new() }));
    assert!(plan(&broken).actions.iter().any(|it| matches!(it, Action::WriteTemplate { .. })));
}

#[test]
fn an_image_that_cannot_start_has_been_pulled() {
    let outcome = |state: Value| {
        let pod = json!({"metadata": {}, "status": {"containerStatuses": [{"image": "next", "state": state}]}});
        parse::pull(&serde_json::from_value(pod).unwrap()).outcome
    };
    let waiting = |reason: &str| outcome(json!({"waiting": {"reason": reason}}));
    assert_eq!(
        [waiting("ContainerCreating"), waiting("ErrImagePull")],
        [PullOutcome::Pending, PullOutcome::Failed("next".into())]
    );
    assert_eq!(
        [waiting("CreateContainerConfigError"), outcome(json!({"terminated": {"exitCode": 128}}))],
        [PullOutcome::Over, PullOutcome::Over]
    );
}
