//! The plugin without a Kubernetes: its binary on files, and its pure parts on made-up clusters.

mod day_two;
mod files;
mod forecast;
mod habits;
mod manual;
mod proxies;
mod redaction;
mod rendered;
mod selectors;
mod workloads;

use std::io::Write;
use std::process::{Command, Stdio};

const MINIMAL: &str = include_str!("../../docs/examples/minimal.yaml");

fn plugin(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-m3db"));
    command.args(line.split(' ')).env("KUBECONFIG", "absent").env_remove("KUBERNETES_SERVICE_HOST");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The exit code, and all that was printed.
fn run(line: &str, input: impl AsRef<[u8]>) -> (i32, String) {
    let mut child = plugin(line).spawn().unwrap();
    let _may_stop_reading = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}
