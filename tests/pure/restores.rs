//! The planning of a restore, up to the placement. The scenarios take it from there.

use std::sync::Arc;

use m3db_operator::api::{Gate, Problem, Report, RestorePhase, RestoreStatus, names};
use m3db_operator::m3::ShardSet;
use m3db_operator::plan::forecast::forecast;
use m3db_operator::plan::{Action, Object, Snapshot};
use m3db_operator::render::mover::Work;
use serde_json::json;

use crate::movers::{World, failure, task};
use crate::settled::{annotated, applied, edited, running};

fn restoring() -> serde_json::Value {
    json!({"restoreFrom": {"destination": "s3://backups/metrics"}})
}

fn filling() -> World {
    let mut world = World::new(applied(restoring()));
    world.end("Inspect", Report { name: "nightly".into(), ..Default::default() });
    world
}

fn makes_nodes(world: &mut World) -> bool {
    world.settle().actions.iter().any(|it| matches!(it, Action::Create(Object::Set(_)) | Action::SaveTopology { .. }))
}

#[test]
fn latest_is_looked_up_once_and_no_node_comes_before_every_volume_is_full() {
    let mut world = filling();
    assert_eq!(world.working(), ["Fill rep0-0", "Fill rep1-0", "Fill rep2-0"]);
    assert!(world.jobs.iter().all(|job| task(job).backup == "nightly"));
    world.end("Fill rep0", Report::default());
    world.end("Fill rep1", Report::default());
    world.end("Fill rep2", failure(Problem::damaged("an object is missing")));
    assert!(!makes_nodes(&mut world));
    assert!(world.settle().blockers[0].is_stalled);

    world.snapshot = annotated(world.snapshot, names::TRY_AGAIN, "1");
    assert_eq!(world.working(), ["Fill rep2-0"]);
    world.end("Fill", Report::default());
    assert!(makes_nodes(&mut world));
}

#[test]
fn another_size_fills_the_volumes_with_the_shards_that_the_placement_then_gives_them() {
    let mut world = filling();
    let mut groups = json!(world.snapshot.cluster.spec.isolation_groups);
    groups[0]["numInstances"] = 3.into();
    world.snapshot = edited(&world.snapshot, json!({"isolationGroups": groups}));
    assert_eq!(world.working().len(), 5);
    let shards =
        |job| if let Work::Fill(target) = task(job).work { ShardSet(&target.shards).shards() } else { Vec::new() };
    let mut filled: Vec<_> = world.jobs.iter().map(shards).collect();
    world.end("Fill", Report::default());
    let Some(Action::SaveTopology { saved: copy, .. }) =
        world.settle().actions.into_iter().find(|it| it.name() == "SaveTopology")
    else {
        panic!()
    };
    let mut placed: Vec<_> = copy.placement.instances.values().map(|it| Vec::from_iter(it.held())).collect();
    filled.sort();
    placed.sort();
    assert_eq!(filled, placed);
}

#[test]
fn claims_that_hold_data_are_never_filled() {
    let mut snapshot = applied(restoring());
    snapshot.objects.claims = running(json!({})).objects.claims;
    let mut world = World::new(snapshot);
    assert_eq!(world.working(), [""; 0]);
    assert!(!makes_nodes(&mut world));
    assert!(
        world.settle().blockers.iter().any(|it| it.gate == Gate::BackupRestorable && it.message.starts_with("pvc/"))
    );
}

#[test]
fn nothing_is_filled_before_etcd_is_read_nor_beside_the_pods_of_an_earlier_cluster() {
    let mut beside = applied(restoring());
    beside.objects.pods = running(json!({})).objects.pods;
    let blind = Snapshot { topology: Err("no answer".into()), ..applied(restoring()) };
    for (snapshot, words) in [(beside, "earlier cluster"), (blind, "no answer")] {
        let mut world = World::new(snapshot);
        assert_eq!((world.working().len(), makes_nodes(&mut world)), (0, false));
        assert!(world.settle().blockers.iter().any(|it| it.gate == Gate::BackupRestored && it.message.contains(words)));
    }
}

#[test]
fn an_outage_of_etcd_stops_no_filling_and_holds_the_placement() {
    let mut world = filling();
    let topology = std::mem::replace(&mut world.snapshot.topology, Err("no answer".into()));
    world.end("Fill", Report::default());
    assert!(!makes_nodes(&mut world));
    world.snapshot.topology = topology;
    assert!(makes_nodes(&mut world));
}

fn in_phase(phase: RestorePhase) -> World {
    let mut snapshot = running(restoring());
    Arc::make_mut(&mut snapshot.cluster).status.as_mut().unwrap().restore =
        Some(RestoreStatus { phase, ..Default::default() });
    World::new(snapshot)
}

#[test]
fn the_nodes_rebuild_their_indexes_only_once_all_have_settled() {
    let mut world = in_phase(RestorePhase::Starting);
    let reindexes =
        |world: &mut World| world.settle().actions.iter().any(|it| it.to_string().contains("rebuild its index"));
    world.end("Settle rep0", Report::default());
    assert!(!reindexes(&mut world));
    world.end("Settle", Report::default());
    assert!(reindexes(&mut world) && world.jobs.is_empty());
}

#[test]
fn a_cluster_that_fails_the_check_is_ready_only_if_a_person_gives_the_check_up() {
    let mut world = in_phase(RestorePhase::Checking);
    world.end("Check rep0", failure(Problem::damaged("it lacks a point")));
    world.end("Check", Report::default());
    assert_eq!(world.settle().blockers[0].gate, Gate::BackupRestorable);
    world.snapshot = edited(&world.snapshot, json!({"restoreFrom": null}));
    let plan = world.settle();
    assert_eq!((plan.blockers.len(), plan.status.restore.unwrap().phase), (0, RestorePhase::Unchecked));
}

#[test]
fn a_preview_shows_the_restore_and_a_restored_cluster_may_have_closed_blocks() {
    let preview = forecast(applied(restoring()));
    assert!(preview.steps[0].description.starts_with("fill the volumes from the backup latest"));
    let Snapshot { cluster, .. } = preview.end;
    assert!(!cluster.status.as_ref().unwrap().started_empty);
}
