//! Health, writes and reads, against what M3's nodes answered.

use std::time::Duration;

use serde_json::{Value, json};
use stand_in::{
    kv::{placement_key, registry_key},
    model::series::now,
};

use crate::{
    in_process::{ENV, NEVER, TestNode, World},
    recordings::{etcd_value, lines, stable},
    support::{PLACEMENT, get, post_ok, send, series_on, until, until_bootstrapped, until_settled},
};

async fn check(address: &str, line: &Value) {
    let (status, reply) = send(address, line).await;
    assert_eq!(stable(reply), stable(line["reply"].clone()), "{}", line["note"]);
    assert_eq!(status, line["status"], "{}", line["note"]);
}

/// The three routes, from line `first` on.
async fn check_health(node: &TestNode, first: usize) {
    for line in &lines("health")[first..first + 3] {
        check(&node.http, line).await;
    }
}

async fn seed_recorded(world: &World, key: &str, name: &str, line: usize) {
    let mut topology = world.topology.clone();
    topology.mark_unchanged();
    world.store.seed(key, 1, etcd_value(&lines(name)[line]).unwrap());
    topology.changed().await.unwrap();
}

#[tokio::test]
async fn health_before_the_database_opens() {
    let world = World::new().await;
    let node = world.start_node("a0", "a0", NEVER).await;
    check_health(&node, 0).await;
    check(&world.coordinator, &lines("health")[4]).await;
    check(&node.http, &lines("health")[5]).await;
    seed_recorded(&world, &registry_key(ENV), "init", 3).await;
    check_health(&node, 6).await;
    seed_recorded(&world, &placement_key(ENV), "init", 6).await;
    check_health(&node, 12).await;
}

#[tokio::test]
async fn health_with_a_placement_but_no_namespace() {
    let world = World::new().await;
    seed_recorded(&world, &placement_key(ENV), "init", 6).await;
    check_health(&world.start_node("a0", "a0", Duration::ZERO).await, 35).await;
    check_health(&world.start_node("z0", "z0", Duration::ZERO).await, 35).await;
    assert_eq!(world.store.version(&placement_key(ENV)), 1);
}

#[tokio::test]
async fn health_around_a_move() {
    let (world, nodes) = World::with_cluster(1).await;
    check_health(&nodes[0], 15).await;
    let b1 = world.start_node("b1", "b1", NEVER).await;
    until_bootstrapped(&b1.http).await;
    check_health(&b1, 18).await;

    post_ok(&world.coordinator, PLACEMENT, json!({"instances": [b1.instance()]})).await;
    until("b1 sees the move", async || get(&b1.http, "/bootstrapped").await.0 == 500).await;
    check_health(&nodes[1], 21).await;
    check_health(&b1, 24).await;

    let undo = json!({"instanceIds": ["b1"], "force": true});
    post_ok(&world.coordinator, &format!("{PLACEMENT}/remove"), undo).await;
    until_settled(&world.coordinator).await;
    until_bootstrapped(&b1.http).await;
    check_health(&b1, 27).await;
}

#[tokio::test]
async fn the_same_id_on_an_empty_disk_is_healthy_and_empty() {
    let (world, _nodes) = World::with_cluster(20).await;
    let wiped = world.start_node("b0", "empty", Duration::ZERO).await;
    until_bootstrapped(&wiped.http).await;
    check_health(&wiped, 30).await;
    check(&wiped.http, &lines("health")[34]).await;
    assert_eq!(series_on(&wiped.http).await, 0);

    let restarted = world.start_node("b0", "b0", Duration::ZERO).await;
    assert_eq!(series_on(&restarted.http).await, 20);
}

/// The recording, with its Unix times moved to the present.
fn write_read_now() -> Vec<Value> {
    let offset = now() / 1000 - 1_798_198_996;
    let shift = |piece: &str| {
        let digits = piece.trim_end_matches(|c: char| !c.is_ascii_digit());
        match digits.parse::<i64>() {
            Ok(time) if digits.len() == 10 => piece.replace(digits, &(time + offset).to_string()),
            _ => piece.to_owned(),
        }
    };
    let shifted =
        |line: &Value| line.to_string().split_inclusive(|c: char| !c.is_ascii_digit()).map(shift).collect::<String>();
    lines("write-read").iter().map(|line| serde_json::from_str(&shifted(line)).unwrap()).collect()
}

#[tokio::test]
async fn writes_and_reads() {
    let (world, nodes) = World::with_namespace(crate::support::recorded_namespace(), 1).await;
    let mut lines = write_read_now();
    let address = |line: &Value| {
        if line["port"] == 7201 { &world.coordinator } else { &nodes[1].http }
    };
    check(&world.coordinator, &lines[0]).await;
    until("b0 has the point", async || send(&nodes[1].http, &lines[4]).await.1 == lines[4]["reply"]).await;
    for index in [1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 16, 17, 19] {
        check(address(&lines[index]), &lines[index]).await;
    }
    for (index, text) in [(8, "datapoint too far in future"), (18, "datapoint too far in past")] {
        let (status, reply) = send(&world.coordinator, &lines[index]).await;
        assert_eq!(status, lines[index]["status"]);
        assert!(reply.to_string().contains(text), "{reply}");
    }

    world.cut_off("c0").await;
    let refusal = lines[13]["reply"]["error"].as_str().unwrap();
    lines[13]["reply"]["error"] = refusal.replace("127.0.3.1:9000", &world.closed_port()).into();
    check(&world.coordinator, &lines[13]).await;
    check(&world.coordinator, &lines[14]).await;
}

#[tokio::test]
async fn series_hash_to_the_recorded_shards() {
    let (world, _nodes) = World::with_cluster(1).await;
    let stranger = world.start_node("z0", "z0", NEVER).await;
    check(&stranger.http, &lines("write-read")[15]).await;

    // Two replicas of shard 1 on the move.
    for id in ["a1", "c1"] {
        let receiver = world.start_node(id, id, NEVER).await;
        post_ok(&world.coordinator, PLACEMENT, json!({"instances": [receiver.instance()], "force": true})).await;
        until("the move is seen", async || {
            get(&receiver.http, "/bootstrapped").await.0 == 500
                && world.topology.borrow().placement.as_ref().unwrap().instances.contains_key(id)
        })
        .await;
    }
    let mut line = lines("write-read").remove(20);
    line["body"]["timestamp"] = (now() / 1000).to_string().into();
    check(&world.coordinator, &line).await;
}
