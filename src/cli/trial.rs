//! Trying each query of a spec's analyses once, before a rollout depends on it.
//!
//! The file may be anybody's, so a query goes only to a Service, by the API server's proxy, and takes no Secret along.

use std::time::Duration;

use reqwest::Method;
use serde::Serialize;

use super::failure::Result;
use super::input::{self, Document};
use super::session::Session;
use crate::api::endpoint::service_of;
use crate::api::shared_analysis::{self, ConfigMaps};
use crate::api::variables::Variables;
use crate::api::{Analysis, MeasurementResult, PrometheusQuery, Rollout, analysis};
use crate::clients::http::{Address, Request};
use crate::clients::query::{LONGEST_REPLY, place};
use crate::plan::Snapshot;

const LONGEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Serialize)]
pub struct Trial {
    pub field: String,
    /// Absent if it was not tried.
    pub result: Option<MeasurementResult>,
    /// The rest of a sentence that begins with the field.
    pub message: String,
}

/// Those of the file take the place of those that are stored.
pub async fn configs(session: &Session, policy: &Rollout, documents: &[Document]) -> Result<ConfigMaps> {
    let mut found = ConfigMaps::new();
    for name in shared_analysis::names(policy) {
        let content = match input::config(documents, &session.namespace, name)? {
            None => session.config(name).await?,
            given => given,
        };
        found.extend(content.map(|it| (name.into(), it.data)));
    }
    Ok(found)
}

/// No pod is updated yet, so each stands for both kinds.
pub async fn of_queries(session: &Session, snapshot: &Snapshot) -> Vec<Trial> {
    let cluster = &snapshot.cluster;
    let pods: Vec<_> = snapshot.objects.pods.iter().map(|pod| pod.meta.name.clone()).collect();
    let (name, namespace) = (cluster.name().into(), cluster.namespace().into());
    let variables = Variables { cluster: name, namespace, updated_pods: pods.clone(), remaining_pods: pods };
    let (policy, _) = shared_analysis::resolve(cluster.spec.rollout(), &snapshot.analysis_configs, None);
    let mut trials = Vec::new();
    for (field, analysis) in policy.analyses().map(|(field, it)| (field, variables.fill(it))) {
        let Some(query) = &analysis.prometheus else { continue };
        trials.push(match try_query(session, snapshot, &analysis, query).await {
            Ok(judgement) => {
                let message = match judgement.result {
                    MeasurementResult::Passed => format!("would pass now, with {}", judgement.value),
                    MeasurementResult::Failed => format!("would fail now: {}", judgement.message),
                    MeasurementResult::Inconclusive => format!("would be inconclusive now: {}", judgement.message),
                    MeasurementResult::Error => format!("gets no answer now: {}", judgement.message),
                };
                Trial { field, result: Some(judgement.result), message }
            }
            Err(why) => Trial { field, result: None, message: format!("was not tried, since {why}") },
        });
    }
    trials
}

async fn try_query(
    session: &Session,
    snapshot: &Snapshot,
    analysis: &Analysis,
    query: &PrometheusQuery,
) -> std::result::Result<analysis::Judgement, &'static str> {
    if snapshot.objects.pods.is_empty() {
        return Err("the cluster has no pods");
    }
    let (url, path) = place(&snapshot.cluster, query).ok_or("its address is no URL")?;
    let service =
        service_of(&url, &session.namespace).filter(|_| url.scheme() == "http").zip(url.port_or_known_default());
    let ((name, namespace), port) = service.ok_or("plan reaches only Services, by http")?;
    // The API server would take these for its own.
    let is_for_kubernetes = |name: &str| name == "authorization" || name.starts_with("impersonate-");
    let headers = query.headers.iter().map(|it| {
        Some((it.name.as_str(), it.value.as_deref().filter(|_| !is_for_kubernetes(&it.name.to_lowercase()))?))
    });
    let headers: Vec<_> = headers.collect::<Option<_>>().ok_or("plan sends no credentials")?;
    let deadline = LONGEST_WAIT.min(Duration::from_secs(analysis.timeout_seconds().unsigned_abs()));
    let request = Request {
        method: Method::GET,
        path: &path,
        headers: &headers,
        body: None,
        deadline,
        longest_reply: LONGEST_REPLY,
    };
    let to = Address::Service { namespace: namespace.into(), name: name.into(), port };
    Ok(match session.http.send(&to, request).await {
        Ok(reply) => analysis::prometheus(analysis, reply.status, &reply.body),
        Err(error) => analysis::Judgement::error(error.to_string()),
    })
}
