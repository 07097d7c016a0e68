//! Taking one measurement for an analysis: from Prometheus, a web server or a Job.

use std::time::Duration;

use k8s_openapi::ByteString;
use kube::ResourceExt;
use reqwest::Method;
use serde::Deserialize;
use url::{Position, Url};

use super::error::{Error, Result};
use super::http::{Reply, Request};
use super::query::{LONGEST_REPLY, place};

use super::{Clients, destination};
use crate::api::analysis::{self, Judgement};
use crate::api::{Analysis, Header, JobTemplate, M3DBCluster, PrometheusQuery, SecretKey, WebRequest, endpoint, names};
use crate::plan::{Forbidden, Kind};
use crate::render::job;

const JOB_POLL: Duration = Duration::from_secs(1);

pub struct Provider<'a> {
    pub clients: &'a Clients,
    pub cluster: &'a M3DBCluster,
    pub analysis: &'a Analysis,
}

/// Why there is no judgement.
enum Unmeasured {
    Forbidden(Forbidden),
    Error(Error),
}

impl From<Error> for Unmeasured {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

type Measured<T> = std::result::Result<T, Unmeasured>;

impl Provider<'_> {
    pub async fn measure(&self, id: &str) -> std::result::Result<Judgement, Forbidden> {
        let outcome = match self.analysis {
            Analysis { prometheus: Some(query), .. } => self.query(query).await,
            Analysis { web: Some(request), .. } => self.request(request).await,
            Analysis { job: Some(template), .. } => self.run_job(id, template).await.map_err(Unmeasured::Error),
            _ => Ok(Judgement::error("the analysis has no provider")),
        };
        outcome.or_else(|why| match why {
            Unmeasured::Forbidden(forbidden) => Err(forbidden),
            Unmeasured::Error(error) => Ok(Judgement::error(error.to_string())),
        })
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(self.analysis.timeout_seconds().unsigned_abs())
    }

    async fn query(&self, query: &PrometheusQuery) -> Measured<Judgement> {
        let (url, path) = place(self.cluster, query).ok_or_else(no_url)?;
        let (reply, analysis) = (self.send(&url, &path, &query.headers, None).await?, self.analysis.clone());
        Ok(aside(move || analysis::prometheus(&analysis, reply.status, &reply.body)).await)
    }

    async fn request(&self, request: &WebRequest) -> Measured<Judgement> {
        let url = endpoint::web_url(&request.url).ok_or_else(no_url)?;
        let path = &url[Position::BeforePath..Position::AfterQuery];
        let reply = self.send(&url, path, &request.headers, request.body.as_deref()).await?;
        let (analysis, request) = (self.analysis.clone(), request.clone());
        Ok(aside(move || analysis::web(&analysis, &request, reply.status, &reply.body)).await)
    }

    async fn send(&self, url: &Url, path: &str, headers: &[Header], body: Option<&str>) -> Measured<Reply> {
        let Clients { kubernetes, allowed_hosts, http, .. } = self.clients;
        let to = destination::find(kubernetes, allowed_hosts, self.cluster.namespace(), url).await.map_err(unread)?;
        let to = to.map_err(Unmeasured::Forbidden)?;
        let mut values = Vec::new();
        for header in headers {
            values.push(match &header.secret_key_ref {
                Some(key) => self.secret(key).await?,
                None => header.value.clone().unwrap_or_default(),
            });
        }
        let headers: Vec<_> =
            headers.iter().zip(&values).map(|(it, value)| (it.name.as_str(), value.as_str())).collect();
        let body = body.and_then(|body| serde_json::from_str(body).ok());
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let request =
            Request { method, path, headers: &headers, body, deadline: self.timeout(), longest_reply: LONGEST_REPLY };
        Ok(http.send(&to, request).await?)
    }

    async fn secret(&self, SecretKey { name, key }: &SecretKey) -> Measured<String> {
        let scope = self.clients.kubernetes.scope(Kind::Secret, Some(self.cluster.namespace()));
        let secret = scope
            .get(name)
            .await
            .map_err(unread)?
            .ok_or_else(|| Error::Refused(format!("secret/{name} does not exist")))?;
        if secret.labels().get(names::FOR_ANALYSIS).is_none_or(|it| it != "true") {
            let (namespace, label) = (self.cluster.namespace(), names::FOR_ANALYSIS);
            return Err(Unmeasured::Forbidden(Forbidden {
                why: format!("secret/{name} is not labelled for use in a header"),
                advice: format!("Its owner can allow that: kubectl -n {namespace} label secret {name} {label}=true"),
            }));
        }
        let bytes = ByteString::deserialize(&secret.data["data"][key]).ok();
        let text = bytes.and_then(|bytes| String::from_utf8(bytes.0).ok());
        // A value made from a file or with echo ends in a newline.
        let value = text.map(|text| text.trim().to_owned()).filter(|text| http::HeaderValue::try_from(text).is_ok());
        Ok(value.ok_or_else(|| Error::Refused(format!("secret/{name} has no key {key} with one line of text")))?)
    }

    /// The Job is named after the measurement, so a process that takes over finds it and runs no second one.
    async fn run_job(&self, id: &str, template: &JobTemplate) -> Result<Judgement> {
        let scope = self.clients.kubernetes.scope(Kind::Job, Some(self.cluster.namespace()));
        let name = job::name(self.cluster, id);
        let finish = async {
            let mut has_seen_it = false;
            loop {
                match scope.get(&name).await {
                    Ok(Some(found)) => {
                        has_seen_it = true;
                        let conditions = found.data["status"]["conditions"].as_array().into_iter().flatten();
                        for condition in conditions.filter(|condition| condition["status"] == "True") {
                            let why = condition["message"].as_str().unwrap_or_default();
                            match condition["type"].as_str() {
                                Some("Complete") => return Ok(Judgement::passed(format!("job/{name}"))),
                                Some("Failed") => {
                                    return Ok(Judgement::failed(format!("job/{name}"), format!("job/{name}: {why}")));
                                }
                                _ => {}
                            }
                        }
                    }
                    Ok(None) if has_seen_it => return Err(Error::Failed(format!("job/{name} was deleted"))),
                    Ok(None) => {
                        match scope.create(job::job(self.cluster, id, template, self.analysis.timeout_seconds())).await
                        {
                            Err(Error::Refused(why)) => return Err(Error::Refused(why)),
                            outcome => has_seen_it = outcome.is_ok(),
                        }
                    }
                    Err(Error::Refused(why)) => return Err(Error::Refused(why)),
                    // An API server that is away for a moment says nothing about the Job.
                    Err(_) => {}
                }
                tokio::time::sleep(JOB_POLL).await;
            }
        };
        let late = format!("job/{name} did not finish in {} s", self.timeout().as_secs());
        tokio::time::timeout(self.timeout(), finish).await.unwrap_or(Ok(Judgement::failed(format!("job/{name}"), late)))
    }
}

/// The operator's own trouble with Kubernetes says nothing about the update.
fn unread(error: Error) -> Unmeasured {
    let advice = "The operator tries again. It reads Secrets only with readSecrets in its chart.".into();
    Unmeasured::Forbidden(Forbidden { why: format!("its Service or Secret cannot be read: {error}"), advice })
}

fn no_url() -> Error {
    Error::Refused("the address is no URL".into())
}

/// Off the thread that every cluster shares.
async fn aside(judge: impl FnOnce() -> Judgement + Send + 'static) -> Judgement {
    tokio::task::spawn_blocking(judge).await.unwrap_or_else(|_| Judgement::error("the reply cannot be judged"))
}
