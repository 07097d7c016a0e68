//! What a mover refuses, what it keeps, and what it says.

use std::fs;
use std::io::Write;

use m3db_operator::api::duration::HOUR;
use m3db_operator::api::{Keep, Problem, ProblemKind};
use m3db_operator::bucket::catalog;
use m3db_operator::bucket::format::{Fileset, Hash, Manifest, PIECE, Part, Verdict};
use m3db_operator::render::mover::{Namespace, Shape, Work};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::block_on;
use crate::node::SHARDS;
use crate::site::{Site, namespaces, target};

#[track_caller]
fn assert_says<T: std::fmt::Debug>(outcome: Result<T, Problem>, kind: ProblemKind, words: &str) {
    let problem = outcome.unwrap_err();
    assert!(problem.kind == kind && problem.message.contains(words), "{problem:?}");
}

#[test]
fn a_second_backup_uploads_only_what_is_new_and_files_may_span_pieces() {
    block_on(async {
        let mut site = Site::new();
        for (ballast, point) in [(PIECE as usize + 5, 0), (0, 4)] {
            let node = &mut site.nodes.lock()[0];
            node.ballast = ballast;
            node.write(point, false);
            [true, false].into_iter().for_each(|closes| node.cycle(closes));
        }
        assert!(site.back_up("one").await.unwrap().uploaded_bytes > PIECE as i64);
        site.nodes.lock()[0].write(8, false);
        assert_eq!(site.back_up("two").await.unwrap().uploaded_bytes, 16);
        assert_eq!(site.restore("two", 1).await.unwrap(), site.points());
    });
}

#[test]
fn a_commit_log_that_ends_within_a_chunk_hides_no_other() {
    block_on(async {
        let mut site = Site::with_points();
        let log = site.nodes.lock()[0].log();
        let whole = fs::read(&log).unwrap();
        fs::File::options().append(true).open(log).unwrap().write_all(&whole[..14]).unwrap();
        site.back_up("one").await.unwrap();
        assert_eq!(site.restore("one", 1).await.unwrap(), site.points());
    });
}

#[test]
fn a_node_whose_files_are_damaged_or_not_its_own_is_not_backed_up() {
    block_on(async {
        let mut site = Site::with_points();
        let folder = site.nodes.lock()[0].folder.path().to_owned();
        fs::write(folder.join("data/default/0/fileset-1700002800000000000-1-data.db"), "[1,4]").unwrap();
        assert_says(
            site.back_up("one").await,
            ProblemKind::Refused,
            "data/default/0/fileset-1700002800000000000-1-*.db does not match",
        );

        let mut site = Site::with_points();
        let (mark, mut calls) = (site.nodes.lock()[0].folder.path().join(".host-id"), 0);
        site.store.before_each_call(move || {
            calls += 1;
            calls != 12 || fs::write(&mark, "another").is_ok()
        });
        assert_says(site.back_up("one").await, ProblemKind::Passing, "does not hold this node's data");
        assert_eq!(site.names().await, [""; 0]);
    });
}

#[test]
fn no_manifest_is_written_while_a_piece_or_a_shard_is_missing() {
    block_on(async {
        let site = Site::with_points();
        site.prepare("one", false, false).await.unwrap();
        let (nodes, _) = site.copy("one").await.unwrap();
        assert_says(site.commit("one", nodes[1..].into()).await, ProblemKind::Damaged, "shard 0");
        let pieces = site.store.keys("shards/2/").await;
        site.store.lose(&pieces[0]).await;
        assert_says(site.commit("one", nodes).await, ProblemKind::Damaged, "is missing");
        assert_eq!(site.names().await, [""; 0]);
    });
}

#[test]
fn a_prefix_has_one_cluster_and_a_name_one_backup() {
    block_on(async {
        let mut site = Site::with_points();
        site.back_up("one").await.unwrap();
        assert_says(site.back_up("one").await, ProblemKind::Refused, "already has a backup named one");
        let (nodes, _) = site.copy("two").await.unwrap();

        site.cluster = "second";
        assert_says(site.back_up("two").await, ProblemKind::Refused, "belongs to the cluster \"m3/first\"");
        site.store.lose("owner.json").await;
        assert_says(site.back_up("two").await, ProblemKind::Refused, "take-over-backups");
        site.prepare("two", true, false).await.unwrap();
        site.cluster = "first";
        assert_says(site.commit("two", nodes).await, ProblemKind::Refused, "\"m3/second\"");
        assert_eq!(site.names().await, ["one"]);
    });
}

async fn judge(site: &Site, name: &str, damage: Option<&str>) {
    let run = catalog::find(&site.bucket, name).await.unwrap().writer.run;
    let verdict = Verdict { run, time: 0, damage: damage.map(String::from) };
    site.store.write(&format!("verdicts/{name}.json"), serde_json::to_vec(&verdict).unwrap()).await;
}

#[test]
fn a_backup_stays_by_either_rule_or_as_the_last_verified_and_a_damaged_one_does_not_count() {
    block_on(async {
        let mut site = Site::with_points();
        for name in ["1", "2", "3", "4", "5"] {
            site.back_up(name).await.unwrap();
        }
        judge(&site, "1", None).await;
        judge(&site, "2", None).await;
        judge(&site, "5", Some("a piece is missing")).await;
        let steps =
            [(Some(1), Some("3h"), "6", "23456"), (Some(3), Some("1s"), "7", "24567"), (None, Some("1s"), "8", "28")];
        for (last, period, name, left) in steps {
            site.keep = Keep { last, r#for: period.map(String::from) };
            let report = site.back_up(name).await.unwrap();
            assert_eq!((site.names().await.concat(), report.spared), (left.into(), vec!["2".into()]));
        }
        assert_eq!(site.restore("2", 1).await.unwrap(), site.points());
    });
}

#[test]
fn a_later_format_is_named_and_nothing_of_it_is_pruned() {
    block_on(async {
        let mut site = Site { keep: Keep { last: Some(1), r#for: None }, ..Site::with_points() };
        site.back_up("one").await.unwrap();
        site.store.write("backups/later.json", br#"{"format": 2, "backup": {"new": true}}"#.into()).await;
        let piece = format!("shards/0/{}", Hash::of(b"later"));
        site.store.write(&piece, b"later".into()).await;
        assert_says(site.restore("later", 1).await, ProblemKind::Refused, "has format 2");
        assert!(site.back_up("two").await.unwrap().warning.contains("nothing is pruned"));
        assert_eq!((site.names().await.len(), site.store.keys(&piece).await.len()), (3, 1));
    });
}

#[test]
fn pruning_leaves_objects_that_are_not_ours() {
    block_on(async {
        let mut site = Site::with_points();
        let nested = format!("shards/0/other/{}", Hash::of(b""));
        for key in ["notes.txt", "shards/0/notes.txt", "shards/x/y", &nested] {
            site.store.write(key, Vec::new()).await;
        }
        let before = site.store.keys("").await;
        site.back_up("one").await.unwrap();
        let after = site.store.keys("").await;
        assert!(before.iter().all(|key| after.contains(key)));
    });
}

#[test]
fn a_restore_never_writes_over_data() {
    block_on(async {
        let mut site = Site::with_points();
        site.back_up("one").await.unwrap();
        let fill = async |folder: &TempDir| site.work("one", Work::Fill(target(folder.path(), 0, &[0]))).await;
        let (used, started) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        fs::create_dir(used.path().join("data")).unwrap();
        assert_says(fill(&used).await, ProblemKind::Refused, "holds data (data)");
        fs::create_dir(started.path().join("lost+found")).unwrap();
        fill(&started).await.unwrap();
        fs::write(started.path().join(".host-id"), "a node").unwrap();
        assert_says(fill(&started).await, ProblemKind::Refused, "never writes over");
    });
}

#[test]
fn a_name_in_a_backup_cannot_lead_out_of_the_data_directory() {
    block_on(async {
        let mut site = Site::with_points();
        site.back_up("one").await.unwrap();
        let put = async |folder: &str, record: Value| {
            let hash = Hash::of(record.to_string().as_bytes());
            site.store.write(&format!("{folder}/{hash}"), record.to_string().into()).await;
            hash
        };
        let outer = TempDir::new().unwrap();
        for name in ["../../outside", "..", &outer.path().join("outside").to_string_lossy()] {
            let mut manifest: Manifest = catalog::find(&site.bucket, "one").await.unwrap();
            let mut part: Part = site.bucket.part(&manifest.contents.nodes[0].part).await.unwrap();
            let mut filesets: Vec<Fileset> =
                serde_json::from_slice(&site.store.read(&format!("shards/0/{}", part.shards[&0])).await).unwrap();
            filesets[0].namespace = name.into();
            part.shards.insert(0, put("shards/0", json!(filesets)).await);
            manifest.contents.nodes[0].part = put("nodes", json!(part)).await.to_string();
            manifest.contents.namespaces.insert(name.into(), Namespace::default());
            site.store.write("backups/forged.json", manifest.to_bytes().unwrap().into()).await;

            let (volume, config) = (TempDir::new_in(&outer).unwrap(), TempDir::new().unwrap());
            let unpack = Work::Unpack {
                position: 0,
                disk: crate::site::disk(volume.path()),
                config: config.path().join("m3.yml"),
            };
            assert_says(site.work("forged", unpack).await, ProblemKind::Damaged, "which is no name");
            assert_eq!(outer.path().read_dir().unwrap().count(), 1);
        }
    });
}

#[test]
fn a_backup_that_does_not_fit_the_spec_is_refused_by_field() {
    block_on(async {
        let mut site = Site::with_points();
        assert_says(catalog::choose(&site.bucket, "latest").await, ProblemKind::Damaged, "has no backups");
        site.back_up("one").await.unwrap();
        site.back_up("two").await.unwrap();
        site.back_up("bad").await.unwrap();
        judge(&site, "bad", Some("it lacks a point")).await;
        site.store.write("backups/altered.json", b"{".into()).await;
        assert_says(
            catalog::choose(&site.bucket, "bad").await,
            ProblemKind::Damaged,
            "(it lacks a point); the latest is two",
        );
        assert_says(
            catalog::choose(&site.bucket, "three").await,
            ProblemKind::Damaged,
            "no backup three; the latest is two",
        );
        let inspect = async |edit: fn(&mut Shape)| {
            let namespaces = vec![("default".into(), namespaces()["default"], false)];
            let mut shape = Shape { shards: SHARDS, replicas: 2, namespaces, left_out: Vec::new() };
            edit(&mut shape);
            site.work("latest", Work::Inspect(shape)).await.map(|report| report.name)
        };
        assert_eq!(inspect(|_| {}).await.unwrap(), "two");
        assert_says(
            inspect(|it| it.shards = 8).await,
            ProblemKind::Refused,
            "spec.numberOfShards is 8, and the backup has 4",
        );
        assert_says(inspect(|it| it.replicas = 3).await, ProblemKind::Refused, "spec.replicationFactor is 3");
        assert_says(
            inspect(|it| it.namespaces[0].1.block_size *= 2).await,
            ProblemKind::Refused,
            "blockSize is 2h, and the backup has 1h",
        );
        assert_says(
            inspect(|it| it.namespaces.clear()).await,
            ProblemKind::Refused,
            "spec.namespaces lacks \"default\"",
        );
        assert!(inspect(|it| it.left_out = vec![it.namespaces.remove(0).0]).await.is_ok());
        assert_says(
            inspect(|it| it.namespaces[0].1.retention = HOUR).await,
            ProblemKind::Refused,
            "shorten-retention=default=1h",
        );
        assert!(inspect(|it| (it.namespaces[0].1.retention, it.namespaces[0].2) = (HOUR, true)).await.is_ok());
    });
}

#[test]
fn a_run_that_commits_again_leaves_the_manifest_of_its_last_try() {
    block_on(async {
        let site = Site::with_points();
        site.prepare("one", false, false).await.unwrap();
        let (nodes, _) = site.copy("one").await.unwrap();
        site.commit("one", nodes.clone()).await.unwrap();
        site.commit("one", nodes[..2].into()).await.unwrap();
        assert_eq!(catalog::find(&site.bucket, "one").await.unwrap().contents.nodes.len(), 2);
    });
}

#[test]
fn a_backup_that_is_being_verified_is_not_pruned() {
    block_on(async {
        let keep = Keep { last: Some(1), r#for: None };
        let mut site = Site { keep, verifying: vec!["one".into()], ..Site::with_points() };
        for name in ["one", "two", "three"] {
            site.back_up(name).await.unwrap();
        }
        assert_eq!(site.names().await, ["one", "three"]);
    });
}

#[test]
fn pruning_names_a_backup_that_has_lost_an_object_and_leaves_it_the_rest() {
    block_on(async {
        let mut site = Site::with_points();
        let owed = site.points();
        site.back_up("one").await.unwrap();
        let mut keys = site.store.keys("").await;
        site.nodes.lock().iter_mut().for_each(|node| [true, true].into_iter().for_each(|closes| node.cycle(closes)));
        let mut later = Site { nodes: site.nodes.clone(), ..Site::new() };
        later.back_up("one").await.unwrap();
        let shared = later.store.keys("").await;
        keys.retain(|key| !shared.contains(key));
        assert!(keys.len() > 12, "{keys:?}");
        for (index, key) in keys.iter().enumerate().step_by(3) {
            let content = site.store.read(key).await;
            site.store.lose(key).await;
            let warning = site.back_up(&format!("later-{index}")).await.unwrap().warning;
            assert!(warning.starts_with("backup one seems damaged") && warning.contains(key), "{key}: {warning}");
            site.store.write(key, content).await;
            assert_eq!(site.restore("one", 1).await.unwrap(), owed, "{key}");
        }
    });
}

#[test]
fn one_verification_sets_aside_every_altered_piece_of_a_file() {
    block_on(async {
        let mut site = Site::new();
        {
            let node = &mut site.nodes.lock()[0];
            node.ballast = PIECE as usize + 5;
            node.write(0, false);
            node.cycle(true);
        }
        site.back_up("one").await.unwrap();
        let part = &catalog::find(&site.bucket, "one").await.unwrap().contents.nodes[0].part;
        let list = site.bucket.part(part).await.unwrap().shards[&0];
        let filesets: Vec<Fileset> =
            serde_json::from_slice(&site.store.read(&format!("shards/0/{list}")).await).unwrap();
        let pieces = &filesets.iter().find(|it| it.pieces.len() == 2).unwrap().pieces;
        for key in pieces.iter().map(|piece| format!("shards/0/{piece}")) {
            site.store.write(&key, vec![1; site.store.read(&key).await.len()]).await;
        }
        assert_says(site.unpack("one").await, ProblemKind::Damaged, "is altered");
        assert_eq!(site.store.keys("altered/").await.len(), 2);
    });
}
