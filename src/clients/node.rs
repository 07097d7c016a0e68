//! Questions to one database node or one coordinator.

use std::collections::BTreeSet;
use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use super::http::{Address, Http, Request};
use crate::plan::{Coordinators, Health};

const DEADLINE: Duration = Duration::from_secs(2);
const QUERY_DEADLINE: Duration = Duration::from_secs(4);
const LONGEST_REPLY: usize = 64 << 10;
const LONGEST_METRICS: usize = 16 << 20;
const PROBE_SERIES: &str = "m3db_operator_probe";

pub(super) fn get(path: &str) -> Request<'_> {
    Request { method: Method::GET, path, headers: &[], body: None, deadline: DEADLINE, longest_reply: LONGEST_REPLY }
}

fn fetch(namespace: &str, id: &str, at: i64) -> Request<'static> {
    let body = json!({"nameSpace": namespace, "id": id, "rangeStart": at, "rangeEnd": at + 1});
    Request { method: Method::POST, body: Some(body), ..get("/fetch") }
}

pub async fn health(http: &Http, node: &Address) -> Option<Health> {
    let is_bootstrapped = http.send(node, get("/health")).await.ok()?.json()["bootstrapped"].as_bool()?;
    Some(if is_bootstrapped { Health::Bootstrapped } else { Health::Bootstrapping })
}

/// Whether anything listens there.
pub async fn answers(http: &Http, coordinator: &Address) -> bool {
    http.send(coordinator, Request { deadline: Duration::from_millis(500), ..get("/health") }).await.is_ok()
}

/// Any answer but "unknown namespace" will do, such as that the series belongs to another node.
pub async fn knows_namespace(http: &Http, node: &Address, namespace: &str, now: i64) -> bool {
    http.send(node, fetch(namespace, PROBE_SERIES, now))
        .await
        .is_ok_and(|reply| !reply.body.contains("unknown namespace"))
}

/// Whether it has loaded the shard that this series falls into. Its health says so only once that is available.
pub async fn has_loaded(http: &Http, node: &Address, namespace: &str, series: &str, now: i64) -> bool {
    http.send(node, fetch(namespace, series, now)).await.is_ok_and(|reply| reply.status == 200)
}

/// Whether it believes that it owns these shards, each with a series that falls into it; `None` if it cannot tell. It
/// does not ask etcd.
pub async fn has_shards(http: &Http, node: &Address, namespace: &str, shards: &[(u32, &str)]) -> Option<bool> {
    for (shard, id) in shards {
        let reply = http.send(node, fetch(namespace, id, 0)).await.ok()?;
        if reply.status != 200 {
            // With a hashing seed of the user's own, it would name another.
            return reply.error().ends_with(&format!("not responsible for shard {shard}")).then_some(false);
        }
    }
    Some(true)
}

/// As its metrics name them.
pub async fn namespaces(http: &Http, metrics: &Address) -> Option<BTreeSet<String>> {
    let request = Request { deadline: QUERY_DEADLINE, longest_reply: LONGEST_METRICS, ..get("/metrics") };
    let reply = http.send(metrics, request).await.ok()?;
    let gauges = reply.body.lines().filter(|line| line.starts_with("database_status_active_series{"));
    let names: BTreeSet<_> =
        gauges.filter_map(|line| Some(line.split_once("namespace=\"")?.1.split_once('"')?.0.into())).collect();
    Some(names).filter(|names| !names.is_empty())
}

/// What a coordinator should know of M3's namespaces.
#[derive(Clone, Copy)]
pub struct Expected {
    pub raw_namespace: bool,
    /// After a restore of an older copy, it asks for a namespace that restarted nodes lack until its own restart.
    pub forgotten_namespaces: bool,
}

/// A read that every replica must answer. It finds nothing, and shows that the coordinator reaches them all.
pub async fn coordinator(http: &Http, address: &Address, expected: Expected, now: i64) -> Coordinators {
    let path = format!("/api/v1/query_range?query={PROBE_SERIES}&start={}&end={now}&step=1", now - 1);
    let headers = [("M3-Read-Consistency-Level", "all")];
    let request = Request { headers: &headers, deadline: QUERY_DEADLINE, ..get(&path) };
    let is_embedded = matches!(address, Address::Pod { .. });
    let lagging = || Coordinators::Lagging(format!("the coordinator at {address} does not reach every replica yet"));
    match http.send(address, request).await {
        Ok(reply) if reply.status == 200 => Coordinators::Connected,
        Ok(reply) if reply.body.contains("unknown namespace") && expected.forgotten_namespaces => {
            Coordinators::Connected
        }
        Ok(reply) if reply.body.contains("consistency") => lagging(),
        Ok(reply) if reply.body.contains("namespace is not yet initialized") && expected.raw_namespace => {
            Coordinators::Down(format!("the coordinator at {address} has not seen the namespace for raw writes yet"))
        }
        // One that refuses the query for reasons of its own, such as a limit, tells us nothing.
        Ok(_) => Coordinators::Connected,
        // The node in the same process has just answered, so the query is waiting for a replica.
        Err(_) if is_embedded => lagging(),
        Err(error) => Coordinators::Down(format!("the coordinator does not answer: {error}")),
    }
}
