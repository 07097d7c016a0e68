//! Taking one measurement for an analysis: from Prometheus, a web server or a Job.

use std::time::Duration;

use k8s_openapi::ByteString;
use reqwest::Method;
use serde::Deserialize;
use url::{Position, Url, form_urlencoded};

use super::Clients;
use super::error::{Error, Result};
use super::http::{Address, Reply, Request};
use super::kubernetes::Resource;
use crate::api::analysis::{self, Judgement};
use crate::api::{Analysis, Header, JobTemplate, M3DBCluster, PrometheusQuery, SecretKey, WebRequest, endpoint};
use crate::render::job;

const LONGEST_REPLY: usize = 1 << 20;
const JOB_POLL: Duration = Duration::from_secs(1);

pub struct Provider<'a> {
    pub clients: &'a Clients,
    pub cluster: &'a M3DBCluster,
    pub analysis: &'a Analysis,
    /// Where a query goes that names no address.
    pub coordinator: Address,
}

impl Provider<'_> {
    pub async fn measure(&self, id: &str) -> Judgement {
        let outcome = match self.analysis {
            Analysis { prometheus: Some(query), .. } => self.query(query).await,
            Analysis { web: Some(request), .. } => self.request(request).await,
            Analysis { job: Some(template), .. } => self.run_job(id, template).await,
            _ => Err(Error::Refused("the analysis has no provider".into())),
        };
        outcome.unwrap_or_else(|error| Judgement::error(error.to_string()))
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(self.analysis.timeout_seconds().unsigned_abs())
    }

    fn server(&self, text: &str) -> Result<(Address, Url)> {
        let url = endpoint::web_url(text).ok_or_else(|| Error::Refused("the address is no URL".into()))?;
        Ok((Address::Url { namespace: self.cluster.namespace().into(), url: url.clone() }, url))
    }

    async fn query(&self, query: &PrometheusQuery) -> Result<Judgement> {
        let (address, url) = query.address.as_deref().map(|text| self.server(text)).transpose()?.unzip();
        let prefix = url.as_ref().map_or("", |url| url.path().trim_end_matches('/'));
        let given = url.as_ref().and_then(Url::query).unwrap_or_default().to_owned();
        let parameters = form_urlencoded::Serializer::for_suffix(given, 0).append_pair("query", &query.query).finish();
        let path = format!("{prefix}/api/v1/query?{parameters}");
        let reply = self.send(address.as_ref().unwrap_or(&self.coordinator), &path, &query.headers, None).await?;
        Ok(analysis::prometheus(self.analysis, reply.status, &reply.body))
    }

    async fn request(&self, request: &WebRequest) -> Result<Judgement> {
        let (address, url) = self.server(&request.url)?;
        let path = &url[Position::BeforePath..Position::AfterQuery];
        let reply = self.send(&address, path, &request.headers, request.body.as_deref()).await?;
        Ok(analysis::web(self.analysis, request, reply.status, &reply.body))
    }

    async fn send(&self, to: &Address, path: &str, headers: &[Header], body: Option<&str>) -> Result<Reply> {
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
        let request = Request { method, path, headers: &headers, body, deadline: self.timeout() };
        self.clients.http.with_longest_reply(LONGEST_REPLY).send(to, request).await
    }

    async fn secret(&self, SecretKey { name, key }: &SecretKey) -> Result<String> {
        let scope = self.clients.kubernetes.scope(Resource::Secret, Some(self.cluster.namespace()));
        let secret = scope.get(name).await?.ok_or_else(|| Error::Refused(format!("secret/{name} does not exist")))?;
        let bytes = ByteString::deserialize(&secret.data["data"][key]).ok();
        let text = bytes.and_then(|bytes| String::from_utf8(bytes.0).ok());
        // A value made from a file or with echo ends in a newline.
        let value = text.map(|text| text.trim().to_owned()).filter(|text| http::HeaderValue::try_from(text).is_ok());
        value.ok_or_else(|| Error::Refused(format!("secret/{name} has no key {key} with one line of text")))
    }

    /// The Job is named after the measurement, so a process that takes over finds it and runs no second one.
    async fn run_job(&self, id: &str, template: &JobTemplate) -> Result<Judgement> {
        let scope = self.clients.kubernetes.scope(Resource::Job, Some(self.cluster.namespace()));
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
        let late = |_| Error::Failed(format!("job/{name} did not finish in {} s", self.timeout().as_secs()));
        tokio::time::timeout(self.timeout(), finish).await.map_err(late)?
    }
}
