//! The operator's requests, as the API server's audit log has them.

use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use e2e::{Lab, text};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::subject::USER;

pub struct Request {
    pub at: SystemTime,
    pub verb: String,
    /// With its subresource, as in `m3dbclusters/status`.
    pub resource: String,
}

impl Request {
    pub fn is_lease(&self) -> bool {
        self.resource == "leases"
    }

    pub fn is_write(&self) -> bool {
        // A review is a question, though it is created.
        !["get", "list", "watch"].contains(&self.verb.as_str())
            && !self.is_lease()
            && !self.resource.ends_with("reviews")
    }

    /// A write that does something, and does not only tell of it.
    pub fn is_action(&self) -> bool {
        self.is_write() && self.resource != "events" && !self.resource.ends_with("/status")
    }

    fn parse(line: &str) -> Option<Self> {
        let entry: Value = serde_json::from_str(line).ok()?;
        // A watch is logged as it begins, and again as it ends.
        if entry["user"]["username"] != USER || (entry["verb"] == "watch" && entry["stage"] != "ResponseStarted") {
            return None;
        }
        let parts = ["resource", "subresource"].into_iter().filter_map(|part| entry["objectRef"][part].as_str());
        Some(Self {
            at: text(&entry["requestReceivedTimestamp"]).parse::<Timestamp>().ok()?.into(),
            verb: text(&entry["verb"]).into(),
            resource: parts.collect::<Vec<_>>().join("/"),
        })
    }
}

/// Those that arrived from `start` on, in order.
pub async fn requests_since(lab: &Lab, start: SystemTime) -> Result<Vec<Request>> {
    // A long log takes seconds, in which this thread must go on answering for the hollow nodes.
    let folder = lab.state().join("logs");
    tokio::task::spawn_blocking(move || read(&folder, start)).await?
}

fn read(folder: &Path, start: SystemTime) -> Result<Vec<Request>> {
    let mut requests = Vec::new();
    // The log is rotated as it grows.
    for file in std::fs::read_dir(folder)? {
        let file = file?;
        if file.file_name().to_string_lossy().starts_with("audit") {
            let log = std::fs::read_to_string(file.path())?;
            requests.extend(log.lines().filter_map(Request::parse).filter(|request| request.at >= start));
        }
    }
    requests.sort_by_key(|request| request.at);
    Ok(requests)
}

/// Prints how many there are of each kind.
pub fn show(requests: &[Request]) {
    let mut kinds: Vec<_> = requests.iter().map(|request| (&request.verb, &request.resource)).collect();
    kinds.sort();
    for same in kinds.chunk_by(PartialEq::eq) {
        println!("  {:6} {} {}", same.len(), same[0].0, same[0].1);
    }
}
