//! What arrives when shards move, and what does not.

use std::{fs, time::Duration};

use prost::Message;
use serde_json::json;
use stand_in::{
    kv::{Kv, bootstrap_level_key, placement_key},
    model::placement::{Shard, State},
};
use tokio::{sync::watch, time::timeout};

use crate::{
    in_process::{ENV, NEVER, World},
    support::{PLACEMENT, post_ok, replace_by_hand, series_on, until, until_bootstrapped, until_settled, write},
};

/// Many times what an unhindered move takes. A slow machine can only make such a check pass.
async fn assert_still_moving(world: &World) {
    assert!(timeout(Duration::from_millis(1500), until_settled(&world.coordinator)).await.is_err());
}

#[tokio::test]
async fn a_receiver_gets_the_writes_of_a_coordinator_that_has_not_seen_the_move() {
    let (world, nodes) = World::with_cluster(10).await;
    let (_frozen, stale_view) = watch::channel(world.topology.borrow().clone());
    let stale = world.start_coordinator("{}", &stale_view).await;
    let b1 = world.start_node("b1", "b1", NEVER).await;
    replace_by_hand(&world.coordinator, "b0", &nodes[1].endpoint, b1.instance()).await;
    until("b1 has streamed", async || series_on(&b1.http).await == 10).await;
    for n in 10..30 {
        assert_eq!(write(&stale, n).await, 200);
    }
    until("b1 has every write", async || series_on(&b1.http).await == 30).await;
}

#[tokio::test]
async fn a_receiver_waits_for_a_majority_until_the_level_is_lowered() {
    let (world, _nodes) = World::with_cluster(20).await;
    world.cut_off("c0").await;
    let b1 = world.start_node("b1", "b1", Duration::ZERO).await;
    replace_by_hand(&world.coordinator, "b0", &world.closed_port(), b1.instance()).await;
    assert_still_moving(&world).await;

    let unknown_field = [0x78, 1];
    let level = ["one".to_owned().encode_to_vec(), unknown_field.into()].concat();
    world.store.seed(&bootstrap_level_key(ENV), 1, level);
    until_settled(&world.coordinator).await;
    assert_eq!(series_on(&b1.http).await, 20);
}

#[tokio::test]
async fn a_receiver_behind_its_donors_endpoint_crawls() {
    let (world, _nodes) = World::with_cluster(1).await;
    let b1 = world.start_node("b1", "b1", Duration::ZERO).await;
    replace_by_hand(&world.coordinator, "b0", &b1.endpoint, b1.instance()).await;
    assert_still_moving(&world).await;
}

#[tokio::test]
async fn a_move_ends_only_in_a_placement_that_says_it_is_sharded() {
    let (world, nodes) = World::with_cluster(1).await;
    let b1 = world.start_node("b1", "b1", NEVER).await;
    replace_by_hand(&world.coordinator, "b0", &nodes[1].endpoint, b1.instance()).await;
    world.edit_placement(|placement| placement.is_sharded = false).await;
    world.start_node("b1", "another", Duration::ZERO).await;
    assert_still_moving(&world).await;
    world.edit_placement(|placement| placement.is_sharded = true).await;
    until_settled(&world.coordinator).await;
}

#[tokio::test]
async fn shards_without_a_source_start_empty_when_a_peer_is_down() {
    let (world, _nodes) = World::with_cluster(20).await;
    world.cut_off("c0").await;
    let b1 = world.start_node("b1", "b1", Duration::ZERO).await;
    world
        .edit_placement(|placement| {
            let mut swapped = placement.instances.remove("b0").unwrap();
            (swapped.id, swapped.endpoint) = (b1.id.clone(), b1.endpoint.clone());
            swapped.shards = (0..12).map(|id| Shard::new(id, State::Initializing, "")).collect();
            placement.instances.insert(b1.id.clone(), swapped);
        })
        .await;
    until_settled(&world.coordinator).await;
    until_bootstrapped(&b1.http).await;
    assert_eq!(series_on(&b1.http).await, 0);
}

#[tokio::test]
async fn an_old_disk_under_a_new_id_is_erased() {
    let (world, _nodes) = World::with_cluster(20).await;
    let shards = || fs::read_dir(world.disks().join("b0/data/default")).unwrap().count();
    assert!(shards() > 0);
    world.start_node("b0-v2", "b0", NEVER).await;
    until("the disk is erased", async || shards() == 0).await;
}

#[tokio::test]
async fn nodes_keep_a_deleted_placement() {
    let (world, nodes) = World::with_cluster(1).await;
    assert!(world.store.delete(&placement_key(ENV)).await.unwrap());
    assert_eq!(write(&world.coordinator, 1).await, 200);
    until("a0 has the write", async || series_on(&nodes[0].http).await == 2).await;
}

#[tokio::test]
async fn growth_spreads_a_group_evenly_and_leaves_the_others_alone() {
    let world = World::new().await;
    let instance = |id: &str| crate::support::instance(id, &world.closed_port());
    let init = json!({"instances": (["a0", "a1", "b0", "c0", "c1", "c2"].map(instance)), "numShards": 256, "replicationFactor": 3});
    post_ok(&world.coordinator, &format!("{PLACEMENT}/init"), init).await;
    let coordinator = world.start_coordinator("{addAllCandidates: true}", &world.topology).await;
    post_ok(&coordinator, PLACEMENT, json!({"instances": (["b1", "b2", "b3"].map(instance)), "force": true})).await;

    let stored = world.store.now(&placement_key(ENV)).unwrap();
    let placement = stand_in::model::placement::Placement::from_bytes(&stored.value).unwrap();
    let loads: Vec<_> = placement.instances.values().map(|instance| instance.load()).collect();
    assert_eq!(loads, [128, 128, 64, 64, 64, 64, 86, 85, 85]);
}
