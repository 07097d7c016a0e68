//! A cluster's aggregators, and what they say of themselves.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::Client;
use serde_json::Value;

use crate::database::send;
use crate::{Cluster, Kind, Pod, eventually, host, key};

/// `scripts/test` publishes the same program under both names.
pub const AGGREGATOR_IMAGE: &str = "quay.io/m3db/m3aggregator:v1.5.0";
pub const NEXT_AGGREGATOR_IMAGE: &str = "quay.io/m3db/m3aggregator:next";

pub struct Pair {
    pub leader: Pod,
    pub follower: Pod,
}

impl Cluster {
    /// In the order of their names, which keeps a pair together.
    pub async fn aggregators(&self) -> Result<Vec<Pod>> {
        let selector = format!("{}={}.aggregator", key("cluster"), self.name());
        Ok(self.lab().list(Kind::Pod, &selector).await?.into_iter().map(Pod).collect())
    }

    /// Waits until there are this many pairs and no other pods, each with a leader and a follower that can lead.
    pub async fn wait_pairs(&self, count: usize) -> Result<Vec<Pair>> {
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(2)).build()?;
        let leads = async |pod: &Pod| {
            let reply = send(client.get(format!("http://{}:6001/status", host(pod.ip())))).await?;
            let status = serde_json::from_str::<Value>(&reply)?["status"]["flushStatus"].take();
            ensure!(pod.is_ready() && status["canLead"] == true, "{} is not ready, or says {status}", pod.name());
            Ok(status["electionState"] == "leader")
        };
        let pairs = eventually(&format!("{count} pairs of aggregators"), async || {
            let (pods, mut pairs) = (self.aggregators().await?, Vec::new());
            ensure!(pods.len() == 2 * count, "there are {} pods", pods.len());
            for [a, b] in pods.as_chunks().0 {
                let (a_leads, b_leads) = (leads(a).await?, leads(b).await?);
                let (leader, follower) = if a_leads { (a.clone(), b.clone()) } else { (b.clone(), a.clone()) };
                pairs.push((a_leads != b_leads).then_some(Pair { leader, follower }).context("not one leads")?);
            }
            Ok(pairs)
        })
        .await?;
        self.lab().note(&format!("the leaders are {:?}", Vec::from_iter(pairs.iter().map(|it| it.leader.name()))));
        Ok(pairs)
    }
}
