//! Why a container ended, from the end of its log that Kubernetes keeps in its status.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use crate::api::names;
use crate::plan::view::{Fault, FaultKind};

const LONGEST_LINE: usize = 300;
const NO_SPACE: [&str; 2] = ["no space left on device", "disk quota exceeded"];

/// `is_ours` is false for a sidecar, which may print anything.
pub(super) fn fault(name: &str, ended: &Value, is_ours: bool) -> Fault {
    let log = ended["message"].as_str().filter(|_| is_ours).unwrap_or_default();
    if ended["reason"] == "OOMKilled" {
        return Fault { kind: FaultKind::OutOfMemory, message: format!("container {name} is killed for that") };
    }
    let lacks_space = |line: &&str| NO_SPACE.iter().any(|words| line.to_lowercase().contains(words));
    let full = log.lines().rfind(lacks_space);
    // A panic ends in its stack.
    let panic = || log.lines().rfind(|line| line.starts_with("panic: ") || line.starts_with("fatal error: "));
    let line = full.or_else(panic).or_else(|| log.lines().rfind(|line| !line.trim().is_empty()));
    let quote = line.map(|line| format!("{}{}", names::LOG_ENDS, steady(line))).unwrap_or_default();
    Fault {
        kind: if full.is_some() { FaultKind::DiskFull } else { FaultKind::CrashLoop },
        message: format!("container {name} exits with {}{quote}", ended["exitCode"]),
    }
}

/// Without its time, which would make status change with each crash.
fn steady(line: &str) -> String {
    static TIME: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"^\d{4}[/-]\d\d[/-]\d\d[T ][\d:.]+Z?\s*").ok());
    let fields: Value = serde_json::from_str(line).unwrap_or_default();
    let said: Vec<_> = ["msg", "error"].iter().filter_map(|field| fields[field].as_str()).collect();
    let start = TIME.as_ref().and_then(|it| it.find(line)).map_or(0, |time| time.end());
    let text = if said.is_empty() { line[start..].trim().into() } else { said.join(": ") };
    text.chars().map(|it| if it.is_control() { ' ' } else { it }).take(LONGEST_LINE).collect()
}
