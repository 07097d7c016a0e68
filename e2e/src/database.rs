//! Writing to M3 and reading from it, as its clients do.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::{items, on_real_m3, text};

/// More than M3's pool of contexts holds.
const WARM_UP_REQUESTS: u32 = 33_000;

/// A series of one point, whose value is its number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Series {
    number: u64,
    timestamp: u64,
}

impl Series {
    /// One that nobody has written.
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        Self { number: NEXT.fetch_add(1, Ordering::Relaxed), timestamp }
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

fn shard_of(id: &str, shards: u32) -> u32 {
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

    /// Whether the node at `ip` itself holds the series.
    pub async fn node_holds(&self, ip: &str, namespace: &str, series: Series) -> Result<bool> {
        let (start, end) = (series.timestamp - 60, series.timestamp + 60);
        let query = json!({"nameSpace": namespace, "id": series.id(), "rangeStart": start, "rangeEnd": end});
        let fetch = || send(self.pooled.post(format!("http://{ip}:9002/fetch")).json(&query));
        let reply = match fetch().await {
            // M3 drops the connection when a read of a flushed block draws a pooled context that was never used.
            Err(error) if on_real_m3() && error.is::<reqwest::Error>() => {
                for _ in 0..WARM_UP_REQUESTS {
                    send(self.pooled.get(format!("http://{ip}:9002/health"))).await?;
                }
                fetch().await?
            }
            other => other?,
        };
        let reply: Value = serde_json::from_str(&reply)?;
        Ok(items(&reply["datapoints"]).iter().any(|point| point["value"].as_f64() == Some(series.number as f64)))
    }
}

async fn send(request: RequestBuilder) -> Result<String> {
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
