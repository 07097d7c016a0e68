//! Behaving as kubectl does.

use std::io::Write;

use crate::{MINIMAL, plugin, run};

#[test]
fn a_closed_pipe_is_no_error() {
    let mut child = plugin("render -f -").spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(MINIMAL.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn a_pipe_gets_no_colour() {
    assert_eq!(run("lint -f -", MINIMAL), (0, "✔ m3dbcluster/metrics is valid\n".into()));
}

#[test]
fn the_namespace_comes_from_the_flag_or_the_file_and_not_both() {
    assert!(run("-n mine render -f -", MINIMAL).1.contains("env: \"mine/metrics\""));
    let placed = MINIMAL.replace("  name: metrics\n", "  name: metrics\n  namespace: theirs\n");
    assert!(run("render -f -", &placed).1.contains("env: \"theirs/metrics\""));
    assert_eq!(run("render -f - -n mine", &placed).0, 1);
}

#[test]
fn wrong_usage_is_refused_before_any_request() {
    for line in [
        "status ../secrets",
        "wait metrics --timeout 5",
        "update metrics --parallel 0",
        "status x -A",
        "restart",
        "restart -l=",
        "update metrics --timeout 5m",
        "abort metrics -l a=b",
        "export -A",
        "wait metrics --for group=",
        "scale metrics",
        "scale metrics --coordinators 2 --group a",
        "logs metrics --tier etcd --group a",
        "logs metrics -fp",
        "set image metrics x --dry-run --wait",
    ] {
        assert_eq!(run(line, "").0, 2, "{line}");
    }
}

#[test]
fn kubectl_and_shells_can_complete() {
    let commands = run("__complete pro", "").1;
    assert!(commands.starts_with("promote\t") && commands.ends_with("\n:4\n"), "{commands}");
    assert!(run("__complete undo metrics --to", "").1.starts_with("--to-revision"));
    assert_eq!(run("__complete lint -f cl", "").1, ":0\n");
    assert!(run("completion bash", "").1.contains("--to-revision"));
}
