//! The connection to Kubernetes, and the reads and writes that several commands share.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::AsyncReadExt;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::{Timestamp, fmt::rfc2822};
use kube::api::{Api, DynamicObject, ListParams, LogParams, Patch};
use kube::core::Selector;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::arguments::{Place, object_name};
use super::failure::{Failure, Result, fail};
use super::output::{note, printable};
use super::verdict::Sight;
use crate::api::{Coordinator, Etcd, M3DBCluster, Tier, names};
use crate::clients::kubernetes::{Kubernetes, Resource, Scope};
use crate::clients::{self, http::Http};
use crate::observe::{once, parse};
use crate::plan::view::PodView;
use crate::plan::{BackupView, Kind, Target, Topology};
use crate::render::config_map::ConfigData;
use crate::render::coordinator;
use crate::render::revision::Revision;

const SLOWEST_REPLY: Duration = Duration::from_secs(30);
const NOT_INSTALLED: &str = "this Kubernetes has no M3DBClusters; install the operator";
/// What a kubelet sends in place of a log that it has lost.
pub(super) const LOST_LOG: &str = "unable to retrieve container logs";
const LAST_LINES: i64 = 20;

#[derive(Clone)]
pub(super) struct Session {
    pub client: kube::Client,
    pub kubernetes: Kubernetes,
    pub http: Http,
    pub namespace: String,
    flags: String,
    names_namespace: bool,
    /// A dry run and the real one bring the same.
    warnings: Arc<Mutex<BTreeSet<String>>>,
}

impl Session {
    pub async fn open(place: &Place) -> Result<Self> {
        Self::open_with(place, Some(SLOWEST_REPLY)).await
    }

    /// For replies that may be silent for any time.
    pub async fn open_for_streams(place: &Place) -> Result<Self> {
        Self::open_with(place, None).await
    }

    async fn open_with(place: &Place, read_timeout: Option<Duration>) -> Result<Self> {
        let mut config = place.config().await?;
        (config.connect_timeout, config.read_timeout) = (Some(SLOWEST_REPLY), read_timeout);
        let client = kube::Client::try_from(config)?;
        Ok(Self {
            namespace: place.namespace.clone().unwrap_or_else(|| client.default_namespace().into()),
            kubernetes: Kubernetes::new(client.clone()),
            http: Http::new(Some(client.clone()))?,
            flags: place.flags(),
            names_namespace: false,
            warnings: Arc::default(),
            client,
        })
    }

    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    /// For one that lasts. By the time that its commands are pasted, the current context may be another.
    pub fn pinned(self, place: &Place) -> Self {
        let context = Some(place.context_name()).filter(|it| !it.is_empty());
        Self { flags: Place { context, ..place.clone() }.flags(), names_namespace: true, ..self }
    }

    /// A command to suggest, ready to be pasted.
    pub fn command(&self, verb: &str, name: &str) -> String {
        let is_default = self.namespace == self.client.default_namespace() && !self.names_namespace;
        let namespace = if is_default { String::new() } else { format!(" -n {}", self.namespace) };
        format!("kubectl m3db {verb} {name}{namespace}{}", self.flags)
    }

    pub fn scope(&self, resource: impl Into<Resource>) -> Scope<'_> {
        self.kubernetes.scope(resource, Some(&self.namespace))
    }

    /// Sends a write, and shows what the API server warns of.
    pub async fn write(&self, subject: &str, request: http::Request<Vec<u8>>) -> Result<DynamicObject> {
        let (head, body) = self.client.send(request.map(Into::into)).await?.into_parts();
        for header in head.headers.get_all(http::header::WARNING) {
            // A code, an agent, and the text in quotes.
            let header = String::from_utf8_lossy(header.as_bytes());
            let quoted = header.splitn(3, ' ').nth(2).unwrap_or_default();
            let line = format!("warning: {subject}: {}", serde_json::from_str(quoted).unwrap_or(quoted.to_owned()));
            if self.warnings.lock().insert(line.clone()) {
                note(&line);
            }
        }
        let body = body.collect_bytes().await?;
        if head.status.is_success() {
            return Ok(serde_json::from_slice(&body)?);
        }
        let status = serde_json::from_slice::<kube::core::Status>(&body);
        fail(status.map_or_else(|_| format!("the API server answered {}", head.status), |status| status.message))
    }

    /// Those of this namespace, or of all, in the order of their names.
    pub async fn clusters(&self, everywhere: bool, selector: Option<&Selector>) -> Result<Vec<DynamicObject>> {
        self.list_clusters(everywhere, selector.iter().fold(ListParams::default(), |all, it| all.labels_from(it))).await
    }

    /// Fails if they cannot be listed.
    pub async fn check_installed(&self, everywhere: bool) -> Result {
        self.list_clusters(everywhere, ListParams::default().limit(1)).await.map(drop)
    }

    pub fn cluster_scope(&self, everywhere: bool) -> Scope<'_> {
        self.kubernetes.scope(Kind::Cluster, Some(self.namespace.as_str()).filter(|_| !everywhere))
    }

    async fn list_clusters(&self, everywhere: bool, params: ListParams) -> Result<Vec<DynamicObject>> {
        match self.cluster_scope(everywhere).list(&params).await {
            Err(clients::Error::Stale(_)) => fail(NOT_INSTALLED),
            objects => Ok(objects?),
        }
    }

    /// A missing cluster's message names those that exist.
    pub async fn object(&self, name: &str) -> Result<DynamicObject> {
        if let Some(object) = self.scope(Kind::Cluster).get(name).await? {
            return Ok(object);
        }
        let others = match self.scope(Kind::Cluster).list(&ListParams::default()).await {
            Err(clients::Error::Stale(_)) => return fail(NOT_INSTALLED),
            others => others.unwrap_or_default(),
        };
        let others: Vec<_> = others.into_iter().filter_map(|it| it.metadata.name).collect();
        let hint = match others.is_empty() {
            true => "`kubectl m3db status -A` lists those of every namespace".into(),
            false => format!("it has {}", others.join(", ")),
        };
        fail(format!("namespace {} has no M3DBCluster {name}; {hint}", self.namespace))
    }

    pub async fn cluster(&self, name: &str) -> Result<Arc<M3DBCluster>> {
        Ok(parse::cluster(&self.object(name).await?).cluster)
    }

    pub async fn children(&self, kind: Kind, cluster: &str) -> clients::Result<Vec<DynamicObject>> {
        self.scope(kind).list(&ListParams::default().labels(&Tier::selector(cluster))).await
    }

    /// An approval travels from the cluster to its sets, so the cluster must have been read first.
    pub async fn sight(&self, cluster: Arc<M3DBCluster>) -> clients::Result<Sight> {
        let sets = self.children(Kind::Set, cluster.name()).await?;
        let pods = self.children(Kind::Pod, cluster.name()).await?;
        Ok(Sight::new(cluster, sets.iter().map(parse::set), &Vec::from_iter(pods.iter().map(pod_with_image))))
    }

    pub async fn look(&self, name: &str) -> Result<Sight> {
        Ok(self.sight(self.cluster(name).await?).await?)
    }

    pub async fn topology(&self, sight: &Sight) -> clients::Result<Topology> {
        once::topology(&self.http, &sight.cluster, &sight.pods).await
    }

    pub async fn own_config(&self, cluster: &M3DBCluster) -> clients::Result<Option<ConfigData>> {
        self.config(cluster.spec.own_config_map().unwrap_or_default()).await
    }

    pub async fn config(&self, name: &str) -> clients::Result<Option<ConfigData>> {
        if name.is_empty() || object_name(name).is_err() {
            return Ok(None);
        }
        Ok(self.scope(Kind::Config).get(name).await?.as_ref().map(parse::config_data))
    }

    pub async fn revision(&self, cluster: &str, revision: &str) -> Result<Revision> {
        let read = |stored: &ConfigData| Revision::from_stored(stored).filter(|it| !it.spec.image.is_empty());
        self.stored_revision(&names::revision(cluster, revision), read).await
    }

    pub async fn coordinator_revision(&self, cluster: &str, revision: &str) -> Result<Coordinator> {
        self.stored_revision(&names::coordinator_revision(cluster, revision), coordinator::from_stored).await
    }

    async fn stored_revision<T>(&self, name: &str, read: impl Fn(&ConfigData) -> Option<T>) -> Result<T> {
        let revision = self.scope(Kind::Config).get(name).await?.and_then(|it| read(&parse::config_data(&it)));
        revision.ok_or_else(|| Failure::new(format!("configmap/{name}, which held that revision, is gone or damaged")))
    }

    /// Only if the cluster is still as it was read. Returns whether it was.
    pub async fn annotate(&self, cluster: &M3DBCluster, key: &str, value: &str) -> clients::Result<bool> {
        let patch = json!({"metadata": {"annotations": {key: value}}});
        match self.scope(Kind::Cluster).merge(&Target::cluster(cluster), patch).await {
            Err(clients::Error::Stale(_)) => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    /// By the API server's clock, which also dates the pods.
    pub async fn now(&self) -> Result<i64> {
        let reply = self.client.send(http::Request::get("/version").body(Vec::new().into())?).await?;
        let date = reply.headers().get(http::header::DATE);
        let time = date.and_then(|date| rfc2822::DateTimeParser::new().parse_timestamp(date.as_bytes()).ok());
        time.map(Timestamp::as_second).ok_or_else(|| Failure::new("the API server does not tell its time"))
    }

    pub async fn backups(&self, cluster: &str) -> clients::Result<Vec<BackupView>> {
        let all = self.scope(Kind::Backup).list(&ListParams::default()).await?;
        Ok(all.iter().filter_map(|it| backup_of(it, cluster)).collect())
    }

    /// Oldest first.
    pub async fn events(&self, cluster: &str) -> clients::Result<Vec<DynamicObject>> {
        let mut events = self.scope(Resource::Event).list(&ListParams::default()).await?;
        events.retain(|event| is_about(event, cluster));
        events.sort_by_key(event_time);
        Ok(events)
    }

    /// Indented. A container that has just been started again has said nothing yet, so then they are the last run's.
    pub async fn last_lines(&self, pod: &str, container: &str) -> String {
        let log = match self.log(pod, container, LAST_LINES, false).await {
            Some(log) => log,
            None => self.log(pod, container, LAST_LINES, true).await.unwrap_or_default(),
        };
        log.lines().map(|it| format!("  {}\n", printable(it))).collect()
    }

    pub async fn log(&self, pod: &str, container: &str, lines: i64, previous: bool) -> Option<String> {
        let log = self.try_log(pod, container, lines, previous).await.ok();
        log.filter(|log| !log.trim().is_empty() && !log.starts_with(LOST_LOG))
    }

    pub async fn try_log(&self, pod: &str, container: &str, lines: i64, previous: bool) -> Result<String> {
        let params = LogParams {
            container: Some(container.into()),
            tail_lines: Some(lines),
            limit_bytes: Some(1 << 20),
            previous,
            ..Default::default()
        };
        let api = Api::<Pod>::namespaced(self.client.clone(), &self.namespace);
        let mut bytes = Vec::new();
        pin!(api.log_stream(pod, &params).await?).read_to_end(&mut bytes).await?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}

/// A JSON Patch that fails if the spec is no longer of this generation. Writes to status do not make it fail.
pub(super) fn unless_edited(generation: Option<i64>, mut operations: Vec<Value>) -> Result<Patch<()>> {
    operations.insert(0, json!({"op": "test", "path": "/metadata/generation", "value": generation}));
    Ok(Patch::Json(serde_json::from_value(operations.into())?))
}

pub(super) fn event_time(event: &DynamicObject) -> i64 {
    let times = [&event.data["series"]["lastObservedTime"], &event.data["lastTimestamp"], &event.data["eventTime"]];
    times.iter().find_map(|time| time.as_str()?.parse().ok()).map_or(0, Timestamp::as_second)
}

/// Whether an event is about the cluster, or what is named after it.
pub(super) fn is_about(event: &DynamicObject, cluster: &str) -> bool {
    let object = &event.data["involvedObject"];
    let name = object["name"].as_str().unwrap_or_default();
    let pod = names::pod_of_claim(name).unwrap_or(name);
    let is_set = |name: &str| {
        names::set_index(cluster, name).is_some()
            || names::aggregator_pair(cluster, name).is_some()
            || (0..Etcd::MOST_MEMBERS).any(|index| name == names::etcd_set(cluster, index))
    };
    (object["kind"] == "M3DBCluster" && name == cluster)
        || is_set(name)
        || names::split_pod(pod).is_some_and(|(set, _)| is_set(set))
}

pub(super) fn backup_of(backup: &DynamicObject, cluster: &str) -> Option<BackupView> {
    (backup.data["spec"]["cluster"] == cluster).then(|| parse::backup(backup))
}

pub(super) fn pod_with_image(pod: &DynamicObject) -> (Arc<PodView>, String) {
    (parse::pod(pod).into(), pod.data["spec"]["containers"][0]["image"].as_str().unwrap_or_default().into())
}
