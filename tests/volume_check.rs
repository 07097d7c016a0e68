//! The scripts that run in a database pod, on folders that stand for its mounts.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

const VOLUME_CHECK: &str = include_str!("../src/render/volume_check.sh");
const START: &str = include_str!("../src/render/start.sh");
const RESTART_ON_REQUEST: &str = include_str!("../src/render/restart_on_request.sh");

const ID: &str = r#"{"name":"metrics-rep0-0","uid":"new"}"#;
const EARLIER: &str = r#"{"name":"metrics-rep0-0","uid":"earlier"}"#;
const STRANGER: &str = r#"{"name":"other-rep1-0","uid":"* 100%s"}"#;

const MARK: &str = "data/.host-id";
const SHARD: &str = "data/data/default/3/fileset";
const LOG: &str = "data/commitlogs/log";

/// Root reads everything, so the scripts never run as root.
const NOBODY: u32 = 65534;

struct Pod {
    root: PathBuf,
    user: Option<u32>,
    shell: &'static [&'static str],
}

/// M3's image has BusyBox, which not every machine that runs the tests has.
fn shells() -> Vec<&'static [&'static str]> {
    let has_busybox = Command::new("busybox").arg("true").status().is_ok_and(|status| status.success());
    [&["sh"][..]].into_iter().chain(has_busybox.then_some(&["busybox", "sh"][..])).collect()
}

impl Pod {
    /// With an empty volume, and the annotations that the operator gives.
    fn new(shell: &'static [&'static str], state: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("volume-check-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let root = std::env::temp_dir().join(name);
        fs::create_dir(&root).unwrap();
        let user = (root.metadata().unwrap().uid() == 0).then_some(NOBODY);
        let pod = Self { root, user, shell };
        fs::create_dir(pod.path("data")).unwrap();
        fs::create_dir(pod.path("cache")).unwrap();
        for file in ["erase-namespaces", "reindex", "restart-process"] {
            pod.give(file, "");
        }
        pod.give("identity", ID).give("volume-state", state).give("earlier-host-ids", &format!("older\n{EARLIER}"));
        ["", "data", "cache"].iter().for_each(|folder| chown(pod.path(folder), user, user).unwrap());
        pod
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    fn write(&self, name: &str, content: &str) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        for made in path.ancestors().take_while(|it| it.starts_with(&self.root)) {
            chown(made, self.user, self.user).unwrap();
        }
        self
    }

    /// In one step, as the kubelet does.
    fn give(&self, file: &str, content: &str) -> &Self {
        self.write("given/next", content);
        fs::rename(self.path("given/next"), self.path("given").join(file)).unwrap();
        self
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path(name)).ok()
    }

    fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }

    fn command(&self, script: &str) -> Command {
        let mounts = [
            ("/var/lib/m3db", "data"),
            ("/var/lib/m3kv", "cache"),
            ("/etc/m3db/pod-identity", "given"),
            ("/dev/termination-log", "termination-log"),
        ];
        let moved = |script: String, (from, to)| script.replace(from, &self.path(to).to_string_lossy());
        let mut command = Command::new(self.shell[0]);
        command.args(&self.shell[1..]).arg("-c").arg(mounts.into_iter().fold(script.into(), moved));
        command.envs([("VOLUME_LOST", "lost"), ("VOLUME_UNUSABLE", "unusable"), ("VOLUME_FOREIGN", "foreign: ")]);
        command.env("POD_UID", "this-pod").env("DATA_DIRECTORY", self.path("data"));
        command.env("PATH", format!("{}:/usr/bin:/bin", self.path("bin").display())).current_dir(&self.root);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command.stdout(Stdio::piped()).stderr(Stdio::null());
        command
    }

    /// `passed`, or the termination message.
    fn check(&self) -> String {
        match self.command(VOLUME_CHECK).output().unwrap().status.success() {
            true => "passed".into(),
            false => self.read("termination-log").unwrap().trim_end().into(),
        }
    }

    /// Starts the database's container, with `program` in the database's place. Returns its first line too.
    fn start(&self, script: &str, program: &str) -> (Child, String) {
        self.write("bin/m3dbnode", &format!("#!/bin/sh\n{program}\n")).set_mode("bin/m3dbnode", 0o755);
        first_line(self.command(script).args(["m3dbnode", "-f", "a b.yml"]))
    }
}

fn first_line(command: &mut Command) -> (Child, String) {
    let (mut child, mut line) = (command.spawn().unwrap(), String::new());
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    (child, line.trim_end().into())
}

impl Drop for Pod {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.root).ok();
    }
}

#[test]
fn marks_only_a_volume_that_is_what_the_operator_expects() {
    let (foreign, copy) = (format!("foreign: {STRANGER}"), format!("copy of {STRANGER}"));
    let rows: [(&str, Option<&str>, &[&str], &str); 20] = [
        ("new", None, &[], "passed"),
        ("new", None, &["data/lost+found/1"], "passed"),
        ("new", Some(ID), &[SHARD], "passed"),
        ("new", Some(EARLIER), &[SHARD], "passed"),
        ("new", Some(STRANGER), &[SHARD], &foreign),
        ("member", Some(ID), &[SHARD], "passed"),
        ("member", None, &[], "lost"),
        ("member", None, &[SHARD], "lost"),
        ("member", Some(""), &[SHARD], "lost"),
        ("member", Some(EARLIER), &[SHARD], "lost"),
        ("member", Some(STRANGER), &[SHARD], &foreign),
        ("unmarked", None, &[LOG], "passed"),
        ("unmarked", None, &["data/lost+found/1"], "lost"),
        ("unmarked", Some(STRANGER), &[SHARD], &foreign),
        ("unproven", None, &[SHARD], "passed"),
        ("unproven", None, &[LOG], "lost"),
        (&copy, Some(STRANGER), &[SHARD], "passed"),
        (&copy, None, &[SHARD], "passed"),
        (&copy, None, &[], "lost"),
        ("copy of another", Some(STRANGER), &[SHARD], &foreign),
    ];
    for shell in shells() {
        for (state, mark, files, verdict) in rows {
            let pod = Pod::new(shell, state);
            for (file, content) in files.iter().map(|file| (*file, "kept")).chain(mark.map(|mark| (MARK, mark))) {
                pod.write(file, content);
            }
            let row = format!("{shell:?}: {state}, marked {mark:?}, with {files:?}");
            assert_eq!(pod.check(), verdict, "{row}");
            assert_eq!(pod.read(MARK).as_deref(), if verdict == "passed" { Some(ID) } else { mark }, "{row}");
            assert!(files.iter().all(|file| pod.read(file).is_some()), "{row}");
        }
    }
}

/// After a rollback to 0.15 nobody gives the list, and a refill must still get through.
#[test]
fn knows_no_stranger_without_a_list_of_earlier_ids() {
    for shell in shells() {
        for (state, verdict) in [("new", "passed"), ("member", "lost")] {
            assert_eq!(Pod::new(shell, state).give("earlier-host-ids", "").write(MARK, EARLIER).check(), verdict);
        }
    }
}

#[test]
fn a_volume_that_cannot_be_used_is_not_lost() {
    let rows = [
        ("member", Some(ID), "data", 0o000),
        ("member", Some(ID), "data", 0o400),
        ("member", Some(ID), MARK, 0o000),
        ("new", None, "data", 0o500),
        ("unmarked", None, "data", 0o100),
        ("unproven", None, "data/data", 0o000),
        ("unproven", None, "data/data/default", 0o000),
    ];
    for shell in shells() {
        for (state, mark, path, mode) in rows {
            let pod = Pod::new(shell, state);
            for (file, content) in
                [(state != "new").then_some((SHARD, "")), mark.map(|mark| (MARK, mark))].iter().flatten()
            {
                pod.write(file, content);
            }
            pod.set_mode(path, mode);
            let verdict = pod.check();
            pod.set_mode(path, 0o700);
            assert_eq!([verdict, pod.check()], ["unusable", "passed"], "{shell:?}: {state}, {path} at {mode:o}");
        }
    }
}

#[test]
fn erases_deleted_namespaces_and_nothing_else() {
    let files =
        |name: &str| ["data", "snapshots", "index/data", "index/snapshots"].map(|it| format!("data/{it}/{name}/1"));
    let (deleted, kept) = (["old", r#"odd: "name" #1?"#, "-rf", "*", r"a\b"], ["default", "older", "odd:", "ab"]);
    for shell in shells() {
        let pod = Pod::new(shell, "member");
        for file in deleted.iter().chain(&kept).flat_map(|name| files(name)) {
            pod.write(&file, "");
        }
        pod.write(MARK, ID).give("erase-namespaces", &format!("\n.\n..\n../data\ndefault/1\n{}", deleted.join("\n")));
        assert_eq!(pod.check(), "passed");
        for name in deleted.iter().chain(&kept) {
            assert_eq!(files(name).map(|file| pod.path(&file).exists()), [kept.contains(name); 4], "{shell:?}: {name}");
        }
    }
}

#[test]
fn erases_the_index_on_request_and_nothing_on_a_volume_that_it_refuses() {
    const INDEX: &str = "data/index/data/default/1";
    for shell in shells() {
        let pod = Pod::new(shell, "member");
        pod.write(INDEX, "").write(SHARD, "").write(MARK, STRANGER);
        assert_ne!(pod.give("reindex", "1").give("erase-namespaces", "default").check(), "passed");
        assert!(pod.path(INDEX).exists() && pod.path(SHARD).exists());

        assert_eq!(pod.write(MARK, ID).give("erase-namespaces", "").check(), "passed");
        assert!(!pod.path(INDEX).exists() && pod.path(SHARD).exists());
    }
}

/// The pod then still has the annotations of its first start.
#[test]
fn after_a_reboot_it_erases_nothing_and_takes_no_empty_volume_for_new() {
    for shell in shells() {
        let pod = Pod::new(shell, "new");
        assert_eq!(pod.give("erase-namespaces", "default").check(), "passed");
        assert_eq!(pod.write(SHARD, "").check(), "passed");
        assert!(pod.path(SHARD).exists());

        fs::remove_file(pod.path(MARK)).unwrap();
        assert_eq!(pod.check(), "lost");
    }
}

#[test]
fn waits_for_a_host_id() {
    for shell in shells() {
        let pod = Pod::new(shell, "");
        let (mut check, line) = first_line(&mut pod.give("identity", "").command(VOLUME_CHECK));
        assert!(line.starts_with("waiting"), "{line}");
        pod.give("volume-state", "new").give("identity", ID);
        assert!(check.wait().unwrap().success());
        assert_eq!(pod.read(MARK).as_deref(), Some(ID));
    }
}

#[test]
fn the_database_takes_the_shells_place_with_its_arguments_and_every_file_that_it_may_open() {
    for shell in shells() {
        let script = format!("ulimit -Sn 256; ulimit -Hn 512\n{START}");
        let pod = Pod::new(shell, "new");
        let (mut database, line) = pod.start(&script, r#"echo "$$ $(ulimit -Sn) $# $2""#);
        assert_eq!(line, format!("{} 512 2 a b.yml", database.id()));
        assert!(database.wait().unwrap().success());
    }
}

#[test]
fn the_database_is_stopped_by_a_new_request_and_not_by_one_from_before_it_started() {
    // It outlives the time that a request takes, says so, and then gives the next request a minute.
    let program = "trap 'exit 7' TERM; sleep 4; echo running; for _ in $(seq 600); do sleep 0.1; done";
    std::thread::scope(|threads| {
        for (shell, earlier) in shells().into_iter().flat_map(|shell| [(shell, ""), (shell, "0")]) {
            threads.spawn(move || {
                let pod = Pod::new(shell, "new");
                let script = [RESTART_ON_REQUEST, START].concat();
                let (mut database, line) = pod.give("restart-process", earlier).start(&script, program);
                assert_eq!(line, "running");
                pod.give("restart-process", "1");
                assert_eq!(database.wait().unwrap().code(), Some(7));
            });
        }
    });
}
