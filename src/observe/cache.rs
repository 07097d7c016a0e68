//! What the watches have seen, together with our own writes that they have yet to see.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::api::{DynamicObject, ResourceExt};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::parse::{self, ClusterView};
use super::warnings::Warnings;
use super::zones::Zones;
use crate::api::{Tier, names};
use crate::plan::view::{
    BudgetView, ClaimView, ConfigView, DeploymentView, Meta, PodView, PolicyView, ServiceView, SetView,
};
use crate::plan::{BackupView, JobView, Kind, MoverView, Objects, PullView};

const LONGEST_LABEL_VALUE: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterKey {
    pub namespace: String,
    pub name: String,
}

#[derive(Clone)]
pub(super) enum View {
    Cluster(ClusterView),
    Set(Arc<SetView>),
    Pod(Arc<PodView>),
    Claim(Arc<ClaimView>),
    Service(Arc<ServiceView>),
    Config(Arc<ConfigView>),
    Budget(Arc<BudgetView>),
    Deployment(Arc<DeploymentView>),
    NetworkPolicy(Arc<PolicyView>),
    Secret(Arc<Meta>),
    Backup(Arc<BackupView>),
    Job(Arc<JobView>),
    Mover(Arc<MoverView>),
    PullJob(Arc<JobView>),
    Pull(Arc<PullView>),
}

impl View {
    pub(super) fn of(kind: Kind, object: &DynamicObject) -> Self {
        let is_of = |component: &str| object.labels().get(names::COMPONENT).is_some_and(|it| it == component);
        match kind {
            Kind::Cluster => Self::Cluster(parse::cluster(object)),
            Kind::Set => Self::Set(parse::set(object).into()),
            Kind::Pod if is_of(names::COMPONENT_MOVER) => Self::Mover(parse::mover(object).into()),
            Kind::Pod if is_of(names::COMPONENT_PULL) => Self::Pull(parse::pull(object).into()),
            Kind::Job if is_of(names::COMPONENT_PULL) => Self::PullJob(parse::job(object).into()),
            Kind::Pod => Self::Pod(parse::pod(object).into()),
            Kind::Claim => Self::Claim(parse::claim(object).into()),
            Kind::Service => Self::Service(parse::service(object).into()),
            Kind::Config => Self::Config(parse::config(object).into()),
            Kind::Deployment => Self::Deployment(parse::deployment(object).into()),
            Kind::NetworkPolicy => Self::NetworkPolicy(parse::network_policy(object).into()),
            Kind::Secret => Self::Secret(parse::issued_secret(object).into()),
            Kind::Budget => Self::Budget(parse::budget(object).into()),
            Kind::Job => Self::Job(parse::job(object).into()),
            Kind::Backup => Self::Backup(parse::backup(object).into()),
        }
    }

    pub(super) fn add_to(self, objects: &mut Objects) {
        match self {
            Self::Cluster(_) => {}
            Self::Set(view) => match view.meta.tier() {
                Some(Tier::Nodes) => objects.sets.push(view),
                Some(Tier::Etcd) => objects.etcd.sets.push(view),
                Some(Tier::Aggregators) => objects.aggregators.sets.push(view),
                Some(Tier::Coordinators) | None => {}
            },
            Self::Claim(view) => match view.meta.tier() {
                Some(Tier::Nodes) => objects.claims.push(view),
                Some(Tier::Etcd) => objects.etcd.claims.push(view),
                Some(Tier::Coordinators | Tier::Aggregators) | None => {}
            },
            Self::Pod(view) => match view.meta.tier() {
                Some(Tier::Nodes) => objects.pods.push(view),
                Some(Tier::Coordinators) => objects.coordinators.push(view),
                Some(Tier::Etcd) => objects.etcd.pods.push(view),
                Some(Tier::Aggregators) => objects.aggregators.pods.push(view),
                None => {}
            },
            Self::Deployment(view) => objects.deployments.push(view),
            Self::Secret(view) => objects.secrets.push(view),
            Self::NetworkPolicy(view) => objects.network_policies.push(view),
            Self::Service(view) => objects.services.push(view),
            Self::Config(view) => objects.configs.push(view),
            Self::Budget(view) => objects.budgets.push(view),
            Self::Backup(view) => objects.backups.runs.push(view),
            Self::Job(view) => objects.backups.jobs.push(view),
            Self::Mover(view) => objects.backups.movers.push(view),
            Self::PullJob(view) => objects.pulls.jobs.push(view),
            Self::Pull(view) => objects.pulls.pods.push(view),
        }
    }
}

/// Kind, namespace, cluster and name. The cluster is empty for a budget that is someone else's.
type Key = (Kind, String, String, String);

#[derive(Default)]
struct Store {
    objects: BTreeMap<Key, (u64, View)>,
    /// The latest version that each kind's watch has shown.
    seen: BTreeMap<Kind, u64>,
    /// Pods of the Go operator, as `namespace/name`, and what each manages.
    legacy_operators: BTreeMap<String, String>,
}

pub struct Cache {
    store: Mutex<Store>,
    changed: mpsc::UnboundedSender<ClusterKey>,
    pub(super) zones: Zones,
    pub(super) warnings: Warnings,
}

fn key(kind: Kind, object: &DynamicObject) -> Key {
    let meta = &object.metadata;
    let label = object.labels().get(names::CLUSTER).map(String::as_str);
    let cluster = match kind {
        Kind::Cluster => meta.name.as_deref(),
        Kind::Backup => object.data["spec"]["cluster"].as_str(),
        // Users put our labels on budgets of their own.
        Kind::Budget => label.filter(|cluster| meta.name == Some(names::node_service(cluster))),
        _ => label,
    };
    (
        kind,
        meta.namespace.clone().unwrap_or_default(),
        cluster.map_or("", |it| if kind == Kind::Cluster { it } else { Tier::cluster_of(it) }).into(),
        meta.name.clone().unwrap_or_default(),
    )
}

impl Store {
    fn under(&self, kind: Kind, namespace: &str, cluster: &str) -> impl Iterator<Item = &View> {
        let first = (kind, namespace.to_owned(), cluster.to_owned(), String::new());
        let entries = self
            .objects
            .range(first..)
            .take_while(move |(key, _)| key.0 == kind && key.1 == namespace && key.2 == cluster);
        entries.map(|(_, (_, view))| view)
    }

    fn clusters(&self) -> impl Iterator<Item = ClusterKey> {
        let clusters = self.objects.keys().take_while(|key| key.0 == Kind::Cluster);
        clusters.map(|key| ClusterKey { namespace: key.1.clone(), name: key.2.clone() })
    }

    fn is_newer(&self, key: &Key, version: u64) -> bool {
        self.objects.get(key).is_none_or(|(known, _)| version > *known)
    }
}

impl Cache {
    /// The receiver hears of each cluster for which something changed.
    pub fn new() -> (Arc<Self>, mpsc::UnboundedReceiver<ClusterKey>) {
        let (changed, receiver) = mpsc::unbounded_channel();
        (
            Arc::new(Self { store: Mutex::default(), changed, zones: Zones::default(), warnings: Warnings::default() }),
            receiver,
        )
    }

    fn announce(&self, store: &Store, (_, namespace, cluster, _): &Key) {
        let own = ClusterKey { namespace: namespace.clone(), name: cluster.clone() };
        let affected = if cluster.is_empty() {
            store.clusters().filter(|it| it.namespace == *namespace).collect()
        } else {
            vec![own]
        };
        affected.into_iter().for_each(|cluster| drop(self.changed.send(cluster)));
    }

    /// An event from a watch.
    pub(super) fn saw(&self, kind: Kind, object: &DynamicObject, is_deleted: bool) {
        let (key, version) = (key(kind, object), parse::version(object));
        let mut store = self.store.lock();
        let seen = store.seen.entry(kind).or_default();
        *seen = version.max(*seen);
        if kind == Kind::Budget {
            // Its label may have changed, and with it its place here.
            let owner = key.3.strip_prefix(&names::node_service("")).unwrap_or_default();
            let other = if key.2.is_empty() { owner } else { "" };
            if other != key.2 {
                store.objects.remove(&(kind, key.1.clone(), other.into(), key.3.clone()));
            }
        }
        if is_deleted && store.is_newer(&key, version.saturating_add(1)) {
            store.objects.remove(&key);
        } else if !is_deleted && store.is_newer(&key, version) {
            store.objects.insert(key.clone(), (version, View::of(kind, object)));
        } else {
            return;
        }
        self.announce(&store, &key);
    }

    /// An object from a reply. If its watch is already past it, it may since have been deleted.
    pub fn learn(&self, kind: Kind, object: &DynamicObject) {
        let (key, version) = (key(kind, object), parse::version(object));
        let mut store = self.store.lock();
        if store.seen.get(&kind).is_none_or(|seen| version > *seen) && store.is_newer(&key, version) {
            store.objects.insert(key, (version, View::of(kind, object)));
        }
    }

    pub(super) fn relisting(&self, kind: Kind) -> Relisting<'_> {
        Relisting { cache: self, kind, found: BTreeMap::new() }
    }

    pub(super) fn set_legacy_operators(&self, namespace: Option<&str>, found: &BTreeMap<String, String>) {
        let mut store = self.store.lock();
        let before = store.legacy_operators.clone();
        store.legacy_operators.retain(|pod, _| namespace.is_some_and(|watched| pod.split('/').next() != Some(watched)));
        store.legacy_operators.extend(found.clone());
        let changes = |from: &BTreeMap<String, String>, to: &BTreeMap<String, String>| -> Vec<String> {
            from.iter().filter(|(pod, scope)| to.get(*pod) != Some(scope)).map(|(_, scope)| scope.clone()).collect()
        };
        let scopes = [changes(&before, &store.legacy_operators), changes(&store.legacy_operators, &before)].concat();
        let affected =
            store.clusters().filter(|it| scopes.iter().any(|scope| scope == "all" || *scope == it.namespace));
        affected.for_each(|cluster| drop(self.changed.send(cluster)));
    }

    pub(super) fn legacy_operator(&self, namespace: &str) -> Option<String> {
        let store = self.store.lock();
        store
            .legacy_operators
            .iter()
            .find(|(_, scope)| *scope == "all" || *scope == namespace)
            .map(|(pod, _)| pod.clone())
    }

    pub fn cluster(&self, key: &ClusterKey) -> Option<ClusterView> {
        match self.store.lock().under(Kind::Cluster, &key.namespace, &key.name).next()? {
            View::Cluster(view) => Some(view.clone()),
            _ => None,
        }
    }

    /// The other clusters in its namespace whose names can be a label's value.
    pub(super) fn neighbours(&self, key: &ClusterKey) -> Vec<String> {
        let first = (Kind::Cluster, key.namespace.clone(), String::new(), String::new());
        let store = self.store.lock();
        let keys = store.objects.range(first..).map(|(it, _)| it);
        let names = keys.take_while(|it| it.0 == Kind::Cluster && it.1 == key.namespace).map(|it| &it.2);
        names.filter(|name| **name != key.name && name.len() <= LONGEST_LABEL_VALUE).cloned().collect()
    }

    pub(super) fn objects(&self, key: &ClusterKey) -> Objects {
        let store = self.store.lock();
        let mut objects = Objects::default();
        let ours = Kind::CHILDREN.into_iter().chain(Kind::OF_BACKUPS).map(|kind| (kind, key.name.as_str()));
        for (kind, cluster) in ours.chain([(Kind::Budget, "")]) {
            store.under(kind, &key.namespace, cluster).for_each(|view| view.clone().add_to(&mut objects));
        }
        objects
    }
}

/// A watch that starts, or starts again, lists everything first.
pub(super) struct Relisting<'a> {
    cache: &'a Cache,
    kind: Kind,
    found: BTreeMap<Key, (u64, View)>,
}

impl Relisting<'_> {
    pub fn add(&mut self, object: &DynamicObject) {
        self.found.insert(key(self.kind, object), (parse::version(object), View::of(self.kind, object)));
    }

    pub fn finish(&mut self) {
        let (found, mut store) = (std::mem::take(&mut self.found), self.cache.store.lock());
        let before: BTreeMap<_, _> = store.objects.extract_if(.., |key, _| key.0 == self.kind).collect();
        let is_same = |key: &&Key| before.get(*key).map(|entry| entry.0) == found.get(*key).map(|entry| entry.0);
        let changed: BTreeSet<Key> = before.keys().chain(found.keys()).filter(|key| !is_same(key)).cloned().collect();
        store.seen.insert(self.kind, found.values().map(|entry| entry.0).max().unwrap_or(0));
        store.objects.extend(found);
        changed.iter().for_each(|key| self.cache.announce(&store, key));
    }
}
