//! Writing to M3 and reading from it, as its clients do.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::{Client, RequestBuilder, Url};
use serde_json::{Value, json};

use crate::blocks::now;
use crate::ledger::parse_samples;
use crate::{Ledger, Samples, TimeSeries, items, on_real_m3, remote_write, text};

/// More than M3's pool of contexts holds.
fn context_pool() -> u32 {
    match std::env::var_os("M3_SMALL").is_some_and(|it| !it.is_empty()) {
        _ if !on_real_m3() => 40,
        true => 300,
        false => 33_000,
    }
}

/// A series, and one point of it, whose value is the series' number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Series {
    number: u64,
    timestamp: u64,
}

impl Series {
    /// One that nobody has written.
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self { number: NEXT.fetch_add(1, Ordering::Relaxed), timestamp: now() }
    }

    /// The same series, with a point at another Unix second.
    pub fn at(self, timestamp: u64) -> Self {
        Self { timestamp, ..self }
    }

    pub fn timestamp(&self) -> u64 {
        self.timestamp
    }

    pub(crate) fn record_in(&self, ledger: &Ledger) {
        ledger.record(self.id(), self.timestamp * 1000, self.number as f64);
    }

    pub fn id(&self) -> String {
        format!(r#"{{__name__="e2e",n="{}"}}"#, self.number)
    }

    pub fn selector(&self) -> String {
        format!(r#"e2e{{n="{}"}}"#, self.number)
    }

    pub fn value(&self) -> u64 {
        self.number
    }

    pub fn shard(&self, shards: u32) -> u32 {
        shard_of(&self.id(), shards)
    }
}

pub(crate) fn shard_of(id: &str, shards: u32) -> u32 {
    murmur3::murmur3_32(&mut id.as_bytes(), 0).expect("reading a slice cannot fail") % shards
}

#[derive(Clone)]
pub struct Database {
    coordinator: String,
    environment: String,
    /// A connection per request, so that each goes wherever the Service sends it now.
    unpooled: Client,
    pooled: Client,
}

impl Database {
    pub(crate) fn new(namespace: &str, cluster: &str) -> Result<Self> {
        let limit = Duration::from_secs(if on_real_m3() { 30 } else { 10 });
        let client = || Client::builder().no_proxy().tls_certs_only([]).connect_timeout(limit / 3).timeout(limit);
        Ok(Self {
            coordinator: format!("http://m3coordinator-{cluster}.{namespace}.svc.cluster.local.:7201/api/v1"),
            environment: format!("{namespace}/{cluster}"),
            unpooled: client().pool_max_idle_per_host(0).build()?,
            pooled: client().build()?,
        })
    }

    /// Goes to the coordinator at `ip`, and not through the Service.
    #[must_use]
    pub fn through(self, ip: &str) -> Self {
        Self { coordinator: format!("http://{}:7201/api/v1", crate::host(ip)), ..self }
    }

    /// One attempt, through the coordinator Service.
    pub async fn write(&self, series: Series) -> Result<()> {
        let point = json!({
            "tags": {"__name__": "e2e", "n": series.number.to_string()},
            "timestamp": series.timestamp.to_string(),
            "value": series.number,
        });
        send(self.unpooled.post(format!("{}/json/write", self.coordinator)).json(&point)).await?;
        Ok(())
    }

    pub(crate) fn remote_write_url(&self) -> String {
        format!("{}/prom/remote/write", self.coordinator)
    }

    /// One attempt, as Prometheus writes. Only such writes are downsampled.
    pub async fn remote_write(&self, series: Vec<TimeSeries>) -> Result<()> {
        send(self.unpooled.post(self.remote_write_url()).body(remote_write::body(series)?)).await.map(drop)
    }

    /// Whether a query through the coordinator Service finds the series.
    pub async fn finds(&self, series: Series) -> Result<bool> {
        let Series { number, timestamp } = series;
        let end = timestamp + 10;
        let path = format!("query_range?query=e2e%7Bn%3D%22{number}%22%7D&start={timestamp}&end={end}&step=10");
        let reply = self.get(&path).await?;
        Ok(text(&reply["data"]["result"][0]["values"][0][1]).parse() == Ok(number))
    }

    /// The options of each M3 namespace, by name.
    pub async fn namespaces(&self) -> Result<Value> {
        Ok(self.get("services/m3db/namespace").await?["registry"]["namespaces"].take())
    }

    /// A path under the coordinator's `/api/v1/`.
    pub async fn get(&self, path: &str) -> Result<Value> {
        let request = self.unpooled.get(format!("{}/{path}", self.coordinator));
        Ok(serde_json::from_str(&send(request.header("Cluster-Environment-Name", &self.environment)).await?)?)
    }

    /// The samples of a metric from one Unix millisecond to another, by PromQL through the coordinator Service.
    pub async fn samples(&self, metric: &str, from: u64, to: u64, level: Option<&str>) -> Result<Samples> {
        let mut request = self.unpooled.get(range_query(&self.coordinator, metric, from, to)?);
        if let Some(level) = level {
            request = request.header("M3-Read-Consistency-Level", level);
        }
        parse_samples(&serde_json::from_str(&send(request).await?)?)
    }

    /// Whether the node at `ip` itself holds the series' point.
    pub async fn node_holds(&self, ip: &str, namespace: &str, series: Series) -> Result<bool> {
        let points = self.node_points(ip, namespace, &series.id(), &(series.timestamp..series.timestamp + 1)).await?;
        Ok(points.get(&series.timestamp) == Some(&(series.number as f64)))
    }

    /// Whether it holds any point of a series in these seconds.
    pub(crate) async fn node_holds_any(&self, ip: &str, namespace: &str, id: &str, times: &Range<u64>) -> Result<bool> {
        match self.node_points(ip, namespace, id, times).await {
            // Prometheus ends a series with a NaN, which M3 cannot put into JSON.
            Err(error) if error.to_string().contains("NaN") => Ok(true),
            points => Ok(!points?.is_empty()),
        }
    }

    /// What it holds of a series, by Unix seconds. It is asked by ID, so its index has no say.
    pub async fn node_points(
        &self,
        ip: &str,
        namespace: &str,
        id: &str,
        times: &Range<u64>,
    ) -> Result<BTreeMap<u64, f64>> {
        let request = json!({"nameSpace": namespace, "id": id, "rangeStart": times.start, "rangeEnd": times.end});
        let reply = self.ask_node(ip, "fetch", &request).await?;
        let points = items(&reply["datapoints"]).iter();
        let points = points.filter_map(|point| point["timestamp"].as_u64().zip(point["value"].as_f64()));
        Ok(points.filter(|(time, _)| times.contains(time)).collect())
    }

    /// The IDs that its index has for a metric in these seconds.
    pub async fn node_index(
        &self,
        ip: &str,
        namespace: &str,
        metric: &str,
        times: &Range<u64>,
    ) -> Result<BTreeSet<String>> {
        let request = json!({
            "nameSpace": namespace,
            "query": {"term": {"field": "__name__", "term": metric}},
            "rangeStart": times.start,
            "rangeEnd": times.end,
            "noData": true,
        });
        let reply = self.ask_node(ip, "query", &request).await?;
        Ok(items(&reply["results"]).iter().map(|series| text(&series["id"]).to_owned()).collect())
    }

    /// The sum of one of a node's own metrics.
    pub async fn node_metric(&self, ip: &str, name: &str) -> Result<f64> {
        let scrape = send(self.unpooled.get(format!("http://{}:9004/metrics", crate::host(ip)))).await?;
        let lines = scrape.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
        let values: Vec<f64> = lines.filter_map(|line| line.rsplit(' ').next()?.parse().ok()).collect();
        ensure!(!values.is_empty(), "{ip} has no metric {name}");
        Ok(values.iter().sum())
    }

    async fn ask_node(&self, ip: &str, route: &str, request: &Value) -> Result<Value> {
        let ask = || send(self.pooled.post(format!("http://{}:9002/{route}", crate::host(ip))).json(request));
        let reply = match ask().await {
            // M3 drops the connection when such a read draws a pooled context that was never used.
            Err(error) if error.downcast_ref::<reqwest::Error>().is_some_and(|it| !it.is_timeout()) => {
                for _ in 0..context_pool() {
                    send(self.pooled.get(format!("http://{}:9002/health", crate::host(ip)))).await?;
                }
                ask().await?
            }
            other => other?,
        };
        Ok(serde_json::from_str(&reply)?)
    }
}

/// Asks Prometheus' API under `api` for the samples themselves.
pub(crate) fn range_query(api: &str, metric: &str, from: u64, to: u64) -> Result<Url> {
    let (query, time) = (format!("{metric}[{}ms]", to - from), format!("{}.{:03}", to / 1000, to % 1000));
    Ok(Url::parse_with_params(&format!("{api}/query"), [("query", query), ("time", time)])?)
}

pub(crate) async fn send(request: RequestBuilder) -> Result<String> {
    let response = request.send().await?;
    let (status, url) = (response.status(), response.url().clone());
    let body = response.text().await?;
    ensure!(status.is_success(), "{url} answered {status}: {}", body.trim());
    Ok(body)
}

#[cfg(test)]
mod tests {
    #[test]
    fn shards_a_series_as_m3_does() {
        // M3 v1.5.0 answered "not responsible for shard 11" for this one.
        assert_eq!(super::shard_of(r#"{__name__="canary",n="0"}"#, 12), 11);
    }
}
