//! Whatever the nodes do meanwhile, and wherever a mover dies.

use std::collections::BTreeMap;

use m3db_operator::api::Keep;
use m3db_operator::render::mover::Work;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use crate::block_on;
use crate::node::{self, Node, Points};
use crate::site::{Site, target};

#[derive(Clone, Copy, Debug)]
enum Event {
    /// One group may miss it.
    Write {
        is_late: bool,
        missed_by: Option<bool>,
    },
    Cycle {
        closes_block: bool,
    },
}

fn events(most: usize) -> impl Strategy<Value = Vec<Event>> {
    let write = (prop::bool::weighted(0.1), prop::option::weighted(0.3, any::<bool>()));
    let write = write.prop_map(|(is_late, missed_by)| Event::Write { is_late, missed_by });
    let cycle = prop::bool::weighted(0.3).prop_map(|closes_block| Event::Cycle { closes_block });
    prop::collection::vec(prop_oneof![3 => write, 2 => cycle], 0..most)
}

fn happen(nodes: &mut [Node], event: Event) {
    let point = nodes.iter().flat_map(Node::points).max().map_or(0, |last| last + 1);
    for node in nodes {
        match event {
            Event::Write { missed_by, .. } if missed_by == Some(node.id.starts_with('a')) => {}
            Event::Write { is_late, .. } => node.write(point, is_late),
            Event::Cycle { closes_block } => node.cycle(closes_block),
        }
    }
}

fn has_all(found: &[Points; 2], owed: &[Points; 2]) -> bool {
    found.iter().zip(owed).all(|(found, owed)| found.is_superset(owed))
}

#[test]
fn a_block_may_close_and_lose_its_snapshot_at_any_instant_of_a_copy() {
    for instant in 0..36 {
        let mut site = Site::with_points();
        // Now no commit log has the open block's points.
        (0..2).for_each(|_| happen(&mut site.nodes.lock(), Event::Cycle { closes_block: false }));
        let (owed, all, mut calls) = (site.points(), site.nodes.clone(), 0..);
        site.store.before_each_call(move || {
            let cycles = [true, false].into_iter().filter(|_| calls.start == instant);
            cycles.for_each(|closes_block| happen(&mut all.lock(), Event::Cycle { closes_block }));
            calls.next().is_some()
        });
        let found = block_on(async { site.back_up("one").await.and(site.restore("one", 1).await) });
        assert_eq!(found, Ok(owed), "at call {instant}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 32, failure_persistence: None, ..Config::default() })]

    #[test]
    fn each_group_gets_back_every_point_that_it_had_however_its_files_change_during_the_copy(
        before in events(24), meanwhile in events(120), nodes in 1..=4_usize,
    ) {
        let mut site = Site::with_points();
        before.into_iter().for_each(|event| happen(&mut site.nodes.lock(), event));
        let (owed, all, mut meanwhile) = (site.points(), site.nodes.clone(), meanwhile.into_iter());
        site.store.before_each_call(move || {
            meanwhile.by_ref().take(3).for_each(|event| happen(&mut all.lock(), event));
            true
        });
        let found = block_on(async { site.back_up("one").await.and(site.restore("one", nodes).await) })?;
        prop_assert!(has_all(&found, &owed), "{found:?} lacks some of {owed:?}");
        prop_assert!(has_all(&site.points(), &found), "a group has got another's points");
    }

    #[test]
    fn wherever_runs_die_each_listed_backup_restores_and_the_next_leaves_no_garbage(
        runs in prop::collection::vec((events(8), prop::option::weighted(0.7, 0..260_u32), any::<bool>()), 1..5), last in 1..3,
    ) {
        block_on(async {
            let (mut site, mut owed) = (Site { keep: Keep { last: Some(last), r#for: None }, ..Site::with_points() }, BTreeMap::new());
            for (index, (events, calls, prunes_first)) in runs.into_iter().enumerate() {
                events.into_iter().for_each(|event| happen(&mut site.nodes.lock(), event));
                let (name, had_some) = (format!("run-{index}"), !site.names().await.is_empty());
                owed.insert(name.clone(), site.points());
                calls.into_iter().for_each(|calls| site.store.die_after(calls));
                site.prepare(&name, false, prunes_first).await.ok();
                let has_completed = site.back_up(&name).await.is_ok();
                site.store.calm();
                let listed = site.names().await;
                assert!((!has_completed || listed.contains(&name)) && (!had_some || !listed.is_empty()), "{listed:?}");
                for name in listed {
                    assert_eq!(site.restore(&name, 1).await.unwrap(), owed[&name]);
                }
            }
            site.keep.last = Some(1);
            site.back_up("last").await.unwrap();
            let mut fresh = Site { nodes: site.nodes.clone(), ..Site::new() };
            fresh.back_up("last").await.unwrap();
            assert_eq!(site.store.keys("").await, fresh.store.keys("").await);
        });
    }

    #[test]
    fn a_restore_that_dies_goes_on_and_ends_whole(deaths in prop::collection::vec(0..20_u32, 1..4)) {
        block_on(async {
            let (mut site, folder, shards) = (Site::with_points(), TempDir::new().unwrap(), [0, 1, 2, 3]);
            site.back_up("one").await.unwrap();
            let fill = async || site.work("one", Work::Fill(target(folder.path(), 0, &shards))).await;
            for calls in deaths {
                site.store.die_after(calls);
                fill().await.ok();
            }
            site.store.calm();
            fill().await.unwrap();
            assert_eq!(node::loaded(folder.path(), &shards), site.points()[0]);
        });
    }

    #[test]
    fn any_object_that_is_lost_or_altered_is_noticed_and_spoils_no_later_backup(
        object: prop::sample::Index, byte: Option<prop::sample::Index>,
    ) {
        block_on(async {
            let mut site = Site::with_points();
            site.back_up("one").await.unwrap();
            let mut keys = site.store.keys("").await;
            keys.retain(|key| !key.contains("hint-") && key != "owner.json");
            let key = object.get(&keys);
            let mut content = site.store.read(key).await;
            match byte {
                Some(byte) => *byte.get_mut(&mut content) ^= 4,
                None => content.clear(),
            }
            if content.is_empty() { site.store.lose(key).await } else { site.store.write(key, content).await }
            assert!(site.restore("one", 1).await.is_err() && site.unpack("one").await.is_err(), "{key}");
            site.back_up("two").await.unwrap();
            assert_eq!(site.restore("two", 2).await.unwrap(), site.points(), "{key}");
        });
    }
}
