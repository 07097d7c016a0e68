//! Replays the recorded admin calls, and compares each reply and each value left in etcd.

use prost::Message;
use serde_json::Value;
use stand_in::{
    kv::{placement_key, registry_key},
    model::{
        namespace::Registry,
        placement::{Placement, State},
    },
};

use crate::{
    in_process::{ENV, World},
    recordings::{etcd_value, lines, stable},
    support::send,
};

struct Replay {
    world: World,
    lines: Vec<Value>,
}

impl Replay {
    async fn of(name: &str) -> Self {
        Self { world: World::new().await, lines: lines(name) }
    }

    /// Starts from the placement in a recorded reply, with its moves finished.
    fn seed(&self, name: &str, line: usize, version: i64) {
        let placement: Placement = serde_json::from_value(lines(name)[line]["reply"]["placement"].clone()).unwrap();
        self.world.store.seed(&placement_key(ENV), version, placement.encode_to_vec());
        self.finish_moves(version);
    }

    /// Does what the nodes did between two recorded lines.
    fn finish_moves(&self, version: i64) {
        let key = placement_key(ENV);
        let mut placement = Placement::from_bytes(&self.world.store.now(&key).unwrap().value).unwrap();
        for (id, instance) in placement.instances.clone() {
            instance.shards_in(State::Initializing).for_each(|shard| placement.mark_available(&id, shard));
        }
        self.world.store.seed(&key, version, placement.encode_to_vec());
    }

    async fn check(&self, indices: impl IntoIterator<Item = usize>) {
        for line in indices.into_iter().map(|index| &self.lines[index]) {
            let note = &line["note"];
            let Some(key) = line["etcd_key"].as_str() else {
                let (status, reply) = send(&self.world.coordinator, line).await;
                assert_eq!(stable(reply), stable(line["reply"].clone()), "{note}");
                assert_eq!(status, line["status"], "{note}");
                continue;
            };
            let (ours, theirs) = (self.world.store.now(key).map(|entry| entry.value), etcd_value(line));
            assert_eq!(self.world.store.version(key), line["etcd_version"], "{note}");
            if key.starts_with("_sd.placement") {
                let decode = |bytes: Vec<u8>| Placement::decode(bytes.as_slice()).unwrap();
                assert_eq!(ours.map(decode), theirs.map(decode), "{note}");
            } else {
                let decode = |bytes: Vec<u8>| Registry::decode(bytes.as_slice()).unwrap();
                assert_eq!(ours.map(decode), theirs.map(decode), "{note}");
            }
        }
    }
}

#[tokio::test]
async fn init() {
    let replay = Replay::of("init").await;
    replay.check(0..=7).await;
    replay.finish_moves(4);
    replay.check(8..=10).await;
    // The unforced call needs nodes; forcing it must store the same.
    let mut forced = replay.lines[11].clone();
    forced["body"]["force"] = true.into();
    assert_eq!(send(&replay.world.coordinator, &forced).await.0, 200);
    replay.check(12..=14).await;
    let stored = replay.world.store.now(&registry_key(ENV)).unwrap();
    assert_eq!(Some(stored.value), etcd_value(&replay.lines[14]));
}

#[tokio::test]
async fn placement_errors() {
    // 42 to 45 are about the m3coordinator service.
    Replay::of("errors").await.check((0..=41).chain([46])).await;
}

#[tokio::test]
async fn namespaces() {
    Replay::of("namespaces").await.check(0..=26).await;
}

#[tokio::test]
async fn presets() {
    let replay = Replay::of("presets").await;
    replay.check(0..=2).await;
    let mut forced = replay.lines[3].clone();
    forced["body"]["force"] = true.into();
    assert_eq!(send(&replay.world.coordinator, &forced).await.0, 200);
    replay.check([7, 10, 11, 14]).await;
}

#[tokio::test]
async fn add() {
    let replay = Replay::of("add").await;
    replay.seed("add", 0, 16);
    replay.check(0..=3).await;
    replay.finish_moves(18);
    replay.check(4..=6).await;
}

#[tokio::test]
async fn batch_add() {
    let mut replay = Replay::of("batch-add").await;
    replay.seed("init", 8, 4);
    replay.check(0..=4).await;
    replay.finish_moves(8);
    replay.check([5]).await;

    let world = &mut replay.world;
    world.coordinator = world.start_coordinator("{addAllCandidates: true}", &world.topology).await;
    replay.seed("init", 8, 10);
    replay.check([6]).await;
    replay.finish_moves(13);
    replay.check([7]).await;
}

#[tokio::test]
async fn remove() {
    let replay = Replay::of("remove").await;
    replay.seed("batch-add", 5, 8);
    replay.check(0..=3).await;
    replay.finish_moves(10);
    replay.check(4..=5).await;
    replay.seed("batch-add", 5, 13);
    replay.check(6..=7).await;
}

#[tokio::test]
async fn replace() {
    let replay = Replay::of("replace").await;
    replay.seed("replace", 0, 27);
    replay.check(0..=3).await;
    replay.finish_moves(30);
    replay.check(4..=5).await;
    replay.finish_moves(34);
    replay.check([6]).await;
    replay.finish_moves(36);
    replay.check([7]).await;
    replay.finish_moves(38);
    replay.check([8]).await;
}

#[tokio::test]
async fn forced_replace() {
    let replay = Replay::of("forced-replace").await;
    replay.seed("replace", 4, 30);
    replay.check(0..=7).await;
    replay.finish_moves(34);
    replay.check([8]).await;
}

#[tokio::test]
async fn topics() {
    let replay = Replay::of("topics").await;
    replay.check([0, 2, 3, 4, 5]).await;
    // The recording adds its first consumer by a call that the operator never makes.
    let stored = &replay.lines[8];
    replay.world.store.seed(stored["etcd_key"].as_str().unwrap(), 2, etcd_value(stored).unwrap());
    replay.check([9, 10, 11]).await;
}
