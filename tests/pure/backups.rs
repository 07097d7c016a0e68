//! The planning of backups and verifications.

use std::sync::Arc;

use m3db_operator::api::{BackupPhase, Problem, Report, VerificationPhase, names, time};
use m3db_operator::m3::placement::ShardState;
use m3db_operator::render::mistakes;
use m3db_operator::render::mover::Work;
use serde_json::{Value, json};

use crate::movers::{World, failure};
use crate::settled::{edited, etcd, running};

const COPIES: [&str; 3] = ["Copy rep0-0", "Copy rep1-0", "Copy rep2-0"];

fn world(patch: Value) -> World {
    let mut spec = json!({"backup": {"destination": "s3://backups/metrics", "secretName": "login"}});
    json_patch::merge(&mut spec, &patch);
    World::new(running(spec))
}

fn copying(patch: Value) -> World {
    let mut world = world(patch);
    world.ask("one");
    world.end("Prepare", Report::default());
    world
}

fn complete(world: &mut World, pruned: Report) {
    world.end("Prepare", Report::default());
    world.end("Copy", Report { bytes: 10, ..Default::default() });
    world.end("Commit", pruned);
}

#[test]
fn a_backup_takes_three_steps_leaves_no_job_and_never_holds_ready() {
    let mut world = copying(json!({}));
    assert_eq!(world.working(), COPIES);
    assert!(world.settle().blockers.is_empty());
    world.end("Copy", Report { bytes: 10, ..Default::default() });
    assert_eq!(world.working(), ["Commit"]);
    world.end("Commit", Report::default());
    let status = world.backup("one");
    assert_eq!(
        (status.phase, status.bytes, status.is_true("Ready"), world.jobs.len()),
        (BackupPhase::Completed, 30, true, 0)
    );
    assert_eq!(world.settle().status.backup.unwrap().last, "one");
}

#[test]
fn turning_backups_on_changes_no_revision_and_a_frozen_cluster_is_backed_up() {
    let plain = running(json!({}));
    let revision = |world: &m3db_operator::plan::Snapshot| world.desired.as_ref().as_ref().unwrap().revision.clone();
    let mut world = world(json!({}));
    assert_eq!(revision(&world.snapshot), revision(&plain));
    world.snapshot = edited(&world.snapshot, json!({"frozen": true}));
    world.ask("one");
    complete(&mut world, Report::default());
    assert_eq!(world.backup("one").phase, BackupPhase::Completed);
}

#[test]
fn a_mover_reads_as_its_node_does_and_is_under_no_budget() {
    let context = json!({"runAsUser": 1000, "seLinuxOptions": {"level": "s0:c1,c2"}});
    let mut world =
        copying(json!({"labels": {"app": "m3"}, "podSecurityContext": context, "serviceAccountName": "m3"}));
    world.settle();
    let template = &world.jobs[0]["spec"]["template"];
    let (pod, labels) = (&template["spec"], template["metadata"]["labels"].as_object().unwrap());
    assert_eq!((&pod["securityContext"], &pod["serviceAccountName"]), (&context, &json!("m3")));
    assert_eq!(pod["containers"][0]["securityContext"], json!({"capabilities": {}}));
    assert_eq!(pod["volumes"][1]["persistentVolumeClaim"]["readOnly"], true);
    assert_eq!(pod["nodeName"].as_str(), world.snapshot.objects.pods[0].machine.as_deref());
    assert_eq!(Vec::from_iter(labels.values()), ["metrics.mover", "mover"]);
}

#[test]
fn a_mover_goes_as_soon_as_its_nodes_pod_or_claim_is_to_go() {
    let mut world = copying(json!({}));
    Arc::make_mut(&mut world.snapshot.objects.pods[0]).meta.is_deleting = true;
    Arc::make_mut(&mut world.snapshot.objects.claims[1]).meta.is_deleting = true;
    assert_eq!(world.working(), COPIES[2..]);
    assert_eq!(world.backup("one").message, "waits for metrics-rep0-0, which is stopping");
}

#[test]
fn a_copy_counts_only_if_the_placement_has_not_changed_under_it() {
    let mut world = copying(json!({}));
    world.end(COPIES[0], Report::default());
    Arc::make_mut(&mut world.snapshot.objects.backups.movers[0]).report = Some(Report::default());
    etcd(&mut world.snapshot).version += 1;
    assert_eq!(world.working(), COPIES[1..]);

    let placement = Arc::make_mut(etcd(&mut world.snapshot).placement.as_mut().unwrap());
    placement.instances.values_mut().next().unwrap().shards[0].state = ShardState::Leaving;
    assert_eq!((world.working().len(), &*world.backup("one").message), (0, "waits for shards to arrive"));
}

#[test]
fn one_run_goes_at_a_time_and_none_begins_beside_a_mover_that_is_still_stopping() {
    let mut world = copying(json!({}));
    world.snapshot.now += 1;
    world.ask("two");
    assert_eq!(
        (world.working(), &*world.backup("two").message),
        (COPIES.map(String::from).into(), "waits for one to end")
    );

    let mut stopping = world.snapshot.objects.backups.movers[0].clone();
    world.snapshot.objects.backups.runs.remove(0);
    (Arc::make_mut(&mut stopping).deleted, Arc::make_mut(&mut stopping).meta.name) =
        (Some(world.snapshot.now), "stopping".into());
    world.snapshot.objects.backups.movers.push(stopping);
    assert_eq!(world.working(), [""; 0]);
    world.snapshot.now = world.settle().wake_at.unwrap();
    assert_eq!(world.working(), ["Prepare"]);
}

#[test]
fn a_passing_failure_is_tried_five_times_and_an_eviction_is_none() {
    let mut world = copying(json!({}));
    for _ in 0..9 {
        world.snapshot.objects.backups.movers.iter_mut().for_each(|it| Arc::make_mut(it).deleted = Some(0));
        assert_eq!(world.working(), COPIES);
    }
    for _ in 0..4 {
        world.end(COPIES[1], failure(Problem::passing("it hangs")));
        assert_eq!((world.working().len(), &*world.backup("one").message), (2, "copying metrics-rep1-0: it hangs"));
        world.snapshot.now = world.settle().wake_at.unwrap();
    }
    world.end(COPIES[1], failure(Problem::passing("it hangs")));
    assert_eq!((world.backup("one").phase, world.jobs.len()), (BackupPhase::Failed, 0));
    assert!(world.settle().status.backup.unwrap().problem.ends_with("it hangs"));

    world.ask("two");
    world.settle();
    assert!(matches!(world.work(), Work::Prepare { prune: Some(_), .. }), "a full store would never be pruned");
}

#[test]
fn a_copy_of_one_group_is_labelled() {
    let group = running(json!({})).cluster.spec.isolation_groups[1].name.clone();
    let mut world = copying(json!({"backup": {"group": group}}));
    assert_eq!(world.working(), COPIES[1..2]);
    world.end("Copy", Report::default());
    world.end("Commit", Report::default());
    assert_eq!(world.backup("one").message, format!("completed, of group {group} alone"));
}

#[test]
fn missed_times_come_to_one_backup_and_what_is_pruned_goes() {
    let mut world = world(json!({"backup": {"schedule": "0 3 * * *", "keep": {"last": 1}}}));
    let three = world.settle().wake_at.unwrap();
    assert_eq!((three % 86_400, world.jobs.len()), (3 * 3600, 0));
    for day in [0, 5] {
        world.snapshot.now = three + day * 86_400;
        let time = world.snapshot.now;
        complete(&mut world, Report { time, ..Default::default() });
        assert_eq!((world.snapshot.objects.backups.runs.len(), world.jobs.len()), (1, 0));
        assert_eq!(world.settle().wake_at, Some(time + 86_400));
    }
    assert_eq!(world.settle().status.backup.unwrap().last, "metrics-20270121-0300");
}

#[test]
fn an_api_server_whose_clock_is_behind_doubles_no_backup_and_a_new_place_is_not_overdue() {
    let mut world = world(json!({"backup": {"schedule": "0 3 * * *"}}));
    let three = world.settle().wake_at.unwrap();
    world.snapshot.now = three;
    complete(&mut world, Report::default());
    Arc::make_mut(&mut world.snapshot.objects.backups.runs[0]).meta.created = three - 2;
    Arc::make_mut(&mut world.snapshot.cluster).status.as_mut().unwrap().backup.as_mut().unwrap().schedule.acted_at = 0;
    world.snapshot.now = three + 60;
    assert_eq!(world.working(), [""; 0]);
    world.snapshot.now = three + 3 * 86_400;
    for (edit, days) in [(json!({"verifySchedule": "0 5 * * 0"}), 1), (json!({"destination": "s3://other/metrics"}), 4)]
    {
        world.snapshot = edited(&world.snapshot, json!({"backup": edit}));
        assert_eq!(time::seconds(&world.settle().status.backup.unwrap().due), Some(three + days * 86_400));
    }
}

#[test]
fn deleting_the_cluster_ends_its_run_and_its_movers() {
    let mut world = copying(json!({}));
    let now = k8s_openapi::jiff::Timestamp::from_second(world.snapshot.now).unwrap();
    Arc::make_mut(&mut world.snapshot.cluster).metadata.deletion_timestamp = Some(now.into());
    assert_eq!((world.working().len(), world.backup("one").phase), (0, BackupPhase::Failed));
}

#[test]
fn a_backup_is_verified_only_once_every_node_has_passed_and_damage_stands() {
    let mut world = world(json!({}));
    world.ask("one");
    complete(&mut world, Report::default());
    let verify = |world: &mut World, request: &str, outcomes: &[Report]| {
        let meta = &mut Arc::make_mut(&mut world.snapshot.objects.backups.runs[0]).meta;
        meta.marks.annotations.insert(names::VERIFY, request);
        for report in outcomes {
            assert_eq!((world.working(), world.backup("one").is_true("Verified")), (vec!["Unpack".into()], false));
            world.end("Unpack", report.clone());
        }
        let status = world.backup("one");
        (status.verification.as_ref().unwrap().phase, status.is_true("Ready"), status.verified_at.is_some())
    };
    let passes = [(); 3].map(|()| Report::default());
    assert_eq!(verify(&mut world, "1", &passes), (VerificationPhase::Passed, true, true));
    let damaged = [Report::default(), failure(Problem::damaged("it lacks a point"))];
    assert_eq!(verify(&mut world, "2", &damaged), (VerificationPhase::Damaged, false, false));
    assert_eq!(
        verify(&mut world, "3", &[failure(Problem::refused("no login"))]),
        (VerificationPhase::Failed, false, false)
    );
    assert_eq!(verify(&mut world, "4", &passes), (VerificationPhase::Passed, true, true));
}

#[test]
fn a_hashing_seed_is_not_mistaken_for_damage() {
    let mut world = world(json!({"configOverrides": {"db": {"hashing": {"seed": 42}}}}));
    world.ask("one");
    complete(&mut world, Report::default());
    Arc::make_mut(&mut world.snapshot.objects.backups.runs[0]).meta.marks.annotations.insert(names::VERIFY, "1");
    assert_eq!(world.working(), [""; 0]);
    assert!(world.backup("one").verification.as_ref().unwrap().message.contains("db.hashing.seed"));
    assert!(world.backup("one").is_true("Ready"));
}

#[test]
fn each_refusal_names_its_field_and_quotes_no_password() {
    let claim = |modes: Value| json!({"spec": {"accessModes": modes, "resources": {"requests": {"storage": "1Gi"}}}});
    let backup = |field: &str, value: Value| json!({"backup": {field: value}});
    for (patch, field) in [
        (backup("destination", json!("file:///etc")), "spec.backup.destination"),
        (backup("destination", json!("s3://bucket/../other")), "spec.backup.destination"),
        (backup("destination", json!("s3://me:hunter2@bucket")), "spec.backup.destination"),
        (backup("endpoint", json!("https://me:hunter2@s3.example.com")), "spec.backup.endpoint"),
        (backup("region", json!("example.com/")), "spec.backup.region"),
        (backup("schedule", json!("0 0 3 * * *")), "spec.backup.schedule"),
        (backup("verifySchedule", json!("0 3 31 4 *")), "spec.backup.verifySchedule"),
        (backup("timeZone", json!("Paris")), "spec.backup.timeZone"),
        (backup("keep", json!({"last": 0})), "spec.backup.keep.last"),
        (backup("keep", json!({"for": "0"})), "spec.backup.keep.for"),
        (backup("rateLimit", json!("100m")), "spec.backup.rateLimit"),
        (backup("group", json!("absent")), "spec.backup.group"),
        (json!({"dataDirVolumeClaimTemplate": claim(json!(["ReadWriteOncePod"]))}), "spec.backup"),
        (json!({"dataDirVolumeClaimTemplate": null}), "spec.backup"),
        (json!({"restoreFrom": {"destination": "gs://bucket", "backup": "../x"}}), "spec.restoreFrom.backup"),
    ] {
        let mut spec =
            json!({"backup": {"destination": "az://bucket/a/b/"}, "dataDirVolumeClaimTemplate": claim(Value::Null)});
        json_patch::merge(&mut spec, &patch);
        let found = mistakes(&crate::cluster(spec), None);
        assert_eq!(Vec::from_iter(found.iter().map(|it| &it.field)), [field], "{patch}");
        assert!(!found[0].problem.contains("hunter2"));
    }
}
