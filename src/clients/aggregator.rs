//! Calls to one aggregator.

use std::time::Duration;

use reqwest::Method;

use super::error::{Error, Result};
use super::http::{Address, Http, Request};
use super::node::get;
use crate::plan::AggregatorAnswer;

/// `/status` is up to a second old.
const HANDOVER_POLL: (Duration, u32) = (Duration::from_millis(250), 16);

/// One answer that is lost is not news.
pub async fn answer(http: &Http, address: &Address) -> Option<AggregatorAnswer> {
    let reply = match http.send(address, get("/status")).await {
        Ok(reply) => reply,
        Err(_) => http.send(address, get("/status")).await.ok()?,
    };
    let status = &reply.json()["status"]["flushStatus"];
    // `pendingFollower` has lost the lead, and does not know yet to whom.
    Some(AggregatorAnswer { leads: status["electionState"].as_str()? == "leader", can_lead: status["canLead"] == true })
}

/// Returns once that shows, or the next plan would ask again.
pub async fn resign(http: &Http, address: &Address) -> Result<()> {
    let reply = http.send(address, Request { method: Method::POST, ..get("/resign") }).await?;
    if reply.status != 200 {
        return Err(Error::Failed(format!("{address} does not resign: {}", reply.error())));
    }
    for _ in 0..HANDOVER_POLL.1 {
        if answer(http, address).await.is_none_or(|it| !it.leads) {
            break;
        }
        tokio::time::sleep(HANDOVER_POLL.0).await;
    }
    Ok(())
}
