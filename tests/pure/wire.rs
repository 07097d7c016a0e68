//! M3's model against what real M3 stored and answered.

use std::collections::BTreeSet;

use base64::Engine;
use m3db_operator::m3::namespace::Registry;
use m3db_operator::m3::placement::{Placement, ShardState};
use m3db_operator::m3::replace::{BootstrapLevel, CLOSED_ENDPOINT, Refill, replace};
use proptest::prelude::*;
use serde::Deserialize;
use serde_json::Value;

fn recording(name: &str) -> Vec<Value> {
    crate::repository_file(&format!("e2e/recordings/{name}.jsonl"))
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn stored(name: &str, key_ends_with: &str) -> Vec<Vec<u8>> {
    let lines = recording(name)
        .into_iter()
        .filter(|line| line["etcd_key"].as_str().is_some_and(|key| key.ends_with(key_ends_with)));
    lines.filter_map(|line| base64::prelude::BASE64_STANDARD.decode(line["value_base64"].as_str()?).ok()).collect()
}

fn layout(placement: &Placement) -> Vec<(String, u32, ShardState, String)> {
    let instances = placement.instances.values();
    instances
        .flat_map(|it| it.shards.iter().map(|shard| (it.id.clone(), shard.id, shard.state, shard.source_id.clone())))
        .collect()
}

fn healthy() -> Placement {
    Placement::decode(&stored("init", "/m3db")[1]).unwrap()
}

#[test]
fn a_placement_is_written_back_with_every_field() {
    let values: Vec<_> =
        ["init", "add", "remove", "replace", "forced-replace"].iter().flat_map(|name| stored(name, "/m3db")).collect();
    assert!(values.len() > 5);
    for mut bytes in values {
        // Field 99, which no M3 has yet.
        bytes.extend([0x98, 0x06, 0x07]);
        let placement = Placement::decode(&bytes).unwrap();
        assert_eq!(placement.encode().len(), bytes.len());
        assert_eq!(Placement::decode(&placement.encode()).unwrap(), placement);
    }
}

#[test]
fn etcd_and_the_admin_api_give_the_same_topology() {
    let replies = recording("init");
    let reply =
        |note: &str| &replies.iter().find(|line| line["note"].as_str().unwrap().starts_with(note)).unwrap()["reply"];
    let json = &reply("each dbnode has marked")["placement"];
    let placement = Placement::deserialize(json).unwrap();
    assert_eq!((layout(&placement), placement.replica_factor, placement.num_shards), (layout(&healthy()), 3, 12));
    assert_eq!(serde_json::json!(placement), *json);

    let registry = Registry::deserialize(&reply("registry, READY")["registry"]).unwrap();
    assert_eq!(registry, Registry::from_bytes(&stored("init", "namespaces")[1]).unwrap());
    assert!(registry.namespaces["default"].is_ready() && registry.namespaces["default"].takes_raw_writes());
}

#[test]
fn marking_a_namespace_ready_gives_what_m3_stores() {
    let [before, after] = &stored("init", "namespaces")[..] else { panic!("the recording has two registries") };
    assert!(!Registry::from_bytes(before).unwrap().namespaces["default"].is_ready());
    assert_eq!(
        Registry::from_bytes(&Registry::with_ready(before, "default").unwrap()).unwrap(),
        Registry::from_bytes(after).unwrap()
    );
    assert_eq!(Registry::with_ready(before, "other").unwrap(), *before);
}

#[test]
fn a_replace_moves_one_nodes_shards_and_closes_its_endpoint() {
    let (before, none) = (healthy(), BTreeSet::new());
    let mut after = before.clone();
    replace(&mut after, "b0", "b0-v2", Refill::FromPeers { except: &none });
    let (dead, successor) = (&after.instances["b0"], &after.instances["b0-v2"]);
    assert!(dead.all(ShardState::Leaving) && dead.endpoint == CLOSED_ENDPOINT);
    assert!(successor.shards.iter().all(|shard| shard.state == ShardState::Initializing && shard.source_id == "b0"));
    assert_eq!((successor.shards.len(), &successor.endpoint), (12, &before.instances["b0"].endpoint));
    assert_eq!((&after.instances["a0"], &after.instances["c0"]), (&before.instances["a0"], &before.instances["c0"]));

    // The successor is lost in turn, before it has anything.
    replace(&mut after, "b0-v2", "b0-v3", Refill::FromPeers { except: &BTreeSet::from([5]) });
    assert_eq!(after.instances.keys().collect::<Vec<_>>(), ["a0", "b0", "b0-v3", "c0"]);
    assert_eq!(after.instances["b0-v3"].held().collect::<Vec<_>>(), [5]);
    assert_eq!(after.instances["b0"].shards.len(), 11);
    assert_eq!(after.instances["b0-v3"].shards[0].source_id, "b0");
}

#[test]
fn a_lowered_bootstrap_level_remembers_what_to_restore() {
    let users = BootstrapLevel(b"\x0a\x03all".to_vec());
    assert_eq!(users.restored(), None);
    assert!(users.lowered().0.starts_with(b"\x0a\x03one"));
    assert_eq!(users.lowered().lowered().restored(), Some(users));
    assert_eq!(BootstrapLevel::default().lowered().restored().unwrap().0, b"\x0a\x08majority");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_damaged_placement_is_refused_or_reads_back(at in any::<prop::sample::Index>(), byte: u8, cut: bool) {
        let mut bytes = healthy().encode();
        let at = at.index(bytes.len());
        if cut { bytes.truncate(at) } else { bytes[at] = byte }
        if let Ok(placement) = Placement::decode(&bytes) {
            prop_assert_eq!(Placement::decode(&placement.encode()).unwrap(), placement);
        }
    }
}

#[test]
fn a_placement_of_millions_of_copies_is_refused() {
    let with = |copies| {
        let instance =
            m3db_operator::m3::placement::Instance { shards: vec![Default::default(); copies], ..Default::default() };
        Placement { instances: [(String::new(), instance)].into(), ..Default::default() }.encode()
    };
    assert!(Placement::decode(&with(1000)).is_ok());
    assert!(Placement::decode(&with(1_100_000)).is_err());
}
