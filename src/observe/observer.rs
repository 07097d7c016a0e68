//! Assembles one cluster's snapshots, from the caches or live.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::api::ResourceExt;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::analyst::Analyst;
use super::cache::View;
use super::named::Named;
use super::parse::{self, ClusterView};
use super::probes::{Prober, external_coordinator, pod_address};
use super::topology::TopologyWatch;
use super::trouble::Trouble;
use super::{Cache, ClusterKey};
use crate::api::{Invalid, M3DBCluster, names, uses_of_account};
use crate::clients::admin::Admin;
use crate::clients::etcd::{Access, Etcd};
use crate::clients::http::Address;
use crate::clients::kubernetes::Resource;
use crate::clients::{Clients, Error, Result};
use crate::plan::view::PodView;
use crate::plan::{Kind, Measure, Objects, Snapshot, Topology};
use crate::render::config_map::ConfigData;
use crate::render::{self, Desired};

/// A snapshot, and the ways to M3 that worked while it was taken.
pub struct Observation {
    pub snapshot: Snapshot,
    pub began: Instant,
    pub etcd: Option<Etcd>,
    pub admin: Option<Admin>,
    pub stored_status: Option<Arc<Value>>,
}

/// What a rendering came from, and the rendering.
type Rendered = ((String, Option<i64>, Option<ConfigData>), Arc<std::result::Result<Desired, Vec<Invalid>>>);

pub struct Observer {
    clients: Clients,
    cache: Arc<Cache>,
    key: ClusterKey,
    operator: Arc<str>,
    wake: Arc<Notify>,
    own_config: Named<ConfigData>,
    secret: Named<parse::Secret>,
    rendered: Option<Rendered>,
    topology: Option<TopologyWatch>,
    prober: Prober,
    trouble: Trouble,
    analyst: Analyst,
    /// Moves on when a coordinator fails us, so that the next call goes to another.
    coordinator: usize,
}

impl Observer {
    pub fn new(clients: Clients, cache: Arc<Cache>, key: ClusterKey, operator: Arc<str>, wake: Arc<Notify>) -> Self {
        let (prober, trouble, analyst) = Default::default();
        Self {
            clients,
            cache,
            key,
            operator,
            wake,
            own_config: Named::new(parse::config_data),
            secret: Named::new(parse::secret),
            rendered: None,
            topology: None,
            prober,
            trouble,
            analyst,
            coordinator: 0,
        }
    }

    /// `None` once the resource is gone.
    pub async fn observe(&mut self, is_live: bool) -> Result<Option<Observation>> {
        let (began, now) = (Instant::now(), Timestamp::now().as_second());
        let (view, objects) = match is_live {
            true => self.read_live().await?,
            false => (self.cache.cluster(&self.key), self.cache.objects(&self.key)),
        };
        let Some(view) = view else { return Ok(None) };
        let scope = self.clients.kubernetes.scope(Kind::Config, Some(&self.key.namespace));
        let own_config = self.own_config.read(scope, view.cluster.spec.own_config_map(), is_live, &self.wake).await?;
        let desired = self.desired(&view, own_config);
        let ClusterView { cluster, stored_status, .. } = view;

        let valid = desired.as_ref().as_ref().ok();
        let secret = self.credentials(&cluster, is_live).await?;
        let (etcd, topology) = self.topology(&cluster, valid, secret.as_ref(), &objects, is_live).await;
        let probes =
            self.prober.probe(&self.clients.http, &cluster, &objects, topology.as_ref().ok(), is_live, now).await;
        let classes = super::classes(&self.clients.kubernetes, valid, &objects).await;
        self.trouble.update(&self.clients.kubernetes, &cluster, &objects).await;
        let admin = self.admin(&cluster, objects.pods.iter().filter(|pod| probes.nodes.contains_key(&pod.meta.uid)));
        let snapshot = Snapshot {
            now,
            operator: self.operator.clone(),
            operator_namespace: self.clients.kubernetes.own_namespace().into(),
            operator_account: self.account().map(String::from),
            is_live,
            machines: self.trouble.machines.clone(),
            zones: self.cache.zones.of_pods(&self.clients.kubernetes, &objects).await,
            stranded: super::stranded::claims(&self.clients.kubernetes, &self.key.namespace, &objects).await,
            warnings: self.trouble.warnings.clone(),
            legacy_operator: self.cache.legacy_operator(&self.key.namespace),
            is_namespace_ending: cluster.metadata.deletion_timestamp.is_some() && self.is_namespace_ending().await,
            reading: self.analyst.reading(),
            classes,
            certificate: secret.map(|secret| secret.map(|credentials| credentials.digest.clone())),
            cluster,
            desired,
            objects,
            topology,
            probes,
            refusals: BTreeMap::new(),
        };
        Ok(Some(Observation { snapshot, began, etcd, admin, stored_status }))
    }

    /// Starts the measurement that a plan asks for, and drops any other. A later snapshot has its result.
    pub fn measure(&mut self, cluster: &Arc<M3DBCluster>, measure: Option<&Measure>) {
        self.analyst.follow(&self.clients, cluster, measure, &self.wake);
    }

    /// After a write to M3, which may have happened even if it seemed to fail.
    pub async fn wrote_to_m3(&mut self, succeeded: bool) {
        self.coordinator = self.coordinator.wrapping_add(usize::from(!succeeded));
        if let Some(watch) = &self.topology {
            let _kept_by_the_watch = watch.live().await;
        }
    }

    /// Whether every node that last answered still does. It costs Kubernetes nothing.
    pub async fn nodes_still_answer(&mut self) -> bool {
        self.prober.look(&self.clients.http).await
    }

    /// Asks etcd itself.
    pub async fn lacks_placement(&self) -> bool {
        let Some(watch) = &self.topology else { return false };
        watch.live().await.is_ok_and(|(_, topology)| topology.placement.is_none())
    }

    /// Causes before their effects: an admitted eviction before the pods, a pod before its claim, and an update
    /// annotation before the spec that it approves.
    async fn read_live(&self) -> Result<(Option<ClusterView>, Objects)> {
        let ClusterKey { namespace, name } = &self.key;
        let scope = |kind: Kind| self.clients.kubernetes.scope(kind, Some(namespace));
        let list = async |kind: Kind, selector: &str| scope(kind).list_labelled(selector).await;
        let get = async |kind: Kind, name: &str| scope(kind).get(name).await;
        let ours = format!("{}={name}", names::CLUSTER);
        // A set uses any claim of the right name, such as one without labels that a user made beforehand.
        let ours_or_unlabelled = match self.cache.neighbours(&self.key).join(",") {
            others if others.is_empty() => others,
            others => format!("{} notin ({others})", names::CLUSTER),
        };
        let budget_name = names::node_service(name);

        let (budget, sets) = futures::try_join!(get(Kind::Budget, &budget_name), list(Kind::Set, &ours))?;
        let pods = list(Kind::Pod, &ours).await?;
        let (claims, cluster) = futures::try_join!(list(Kind::Claim, &ours_or_unlabelled), get(Kind::Cluster, name))?;
        let (claims, mut others): (Vec<_>, _) =
            claims.into_iter().partition(|claim| claim.labels().get(names::CLUSTER) == Some(name));

        let mut objects = self.cache.objects(&self.key);
        objects.budgets.retain(|known| known.meta.name != budget_name);
        (objects.sets, objects.pods, objects.coordinators, objects.claims) = Default::default();
        for (kind, found) in
            [(Kind::Budget, Vec::from_iter(budget)), (Kind::Set, sets), (Kind::Pod, pods), (Kind::Claim, claims)]
        {
            for object in found {
                self.cache.learn(kind, &object);
                View::of(kind, &object).add_to(&mut objects);
            }
        }
        let prefix = names::claim(&format!("{name}-rep"));
        others.retain(|claim| claim.name_any().starts_with(&prefix) && !claim.labels().contains_key(names::CLUSTER));
        objects.claims.extend(others.iter().map(|claim| Arc::new(parse::claim(claim))));
        // A missing set must not be taken for a deleted one while the cache lacks its saved form.
        let expected = cluster.as_ref().and_then(|it| it.data["spec"]["replicationFactor"].as_u64()).unwrap_or(0);
        if !objects.pods.is_empty() && (objects.sets.len() as u64) < expected {
            objects.configs = list(Kind::Config, &ours).await?.iter().map(|it| parse::config(it).into()).collect();
        }
        let cluster = cluster.inspect(|cluster| self.cache.learn(Kind::Cluster, cluster));
        Ok((cluster.as_ref().map(parse::cluster), objects))
    }

    /// We may not read namespaces, but one that is being deleted says so when asked to take an object.
    async fn is_namespace_ending(&self) -> bool {
        let probe = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "m3db-"}});
        let outcome = self.clients.kubernetes.scope(Kind::Config, Some(&self.key.namespace)).try_creating(probe).await;
        matches!(outcome, Err(Error::Refused(why)) if why.contains("being terminated"))
    }

    async fn credentials(&mut self, cluster: &M3DBCluster, is_live: bool) -> Result<Option<parse::Secret>> {
        let (scope, name) =
            (self.clients.kubernetes.scope(Resource::Secret, Some(&self.key.namespace)), cluster.spec.etcd_secret());
        Ok(match self.secret.read(scope, name, is_live, &self.wake).await {
            Ok(found) => name.map(|_| found.unwrap_or_else(|| Err("which does not exist".into()))),
            Err(Error::Refused(why)) => Some(Err(format!("which the operator may not read: {why}"))),
            Err(error) => return Err(error),
        })
    }

    fn account(&self) -> Option<&str> {
        self.clients
            .account
            .as_deref()
            .filter(|(namespace, _)| *namespace == self.key.namespace)
            .map(|(_, name)| &**name)
    }

    fn desired(
        &mut self,
        view: &ClusterView,
        own_config: Option<ConfigData>,
    ) -> Arc<std::result::Result<Desired, Vec<Invalid>>> {
        let source = (view.cluster.uid().to_owned(), view.cluster.metadata.generation, own_config);
        let (source, desired) = self.rendered.take().filter(|(known, _)| *known == source).unwrap_or_else(|| {
            let borrowed = self.account().into_iter().flat_map(|it| uses_of_account(&view.cluster.spec, it));
            let invalid: Vec<_> = view.unreadable.iter().cloned().chain(borrowed).collect();
            let desired =
                if invalid.is_empty() { render::desired(&view.cluster, source.2.as_ref()) } else { Err(invalid) };
            (source, Arc::new(desired))
        });
        self.rendered = Some((source, desired.clone()));
        desired
    }

    /// With an invalid spec or without the Secret, the last way that worked stays in use.
    async fn topology(
        &mut self,
        cluster: &M3DBCluster,
        desired: Option<&Desired>,
        secret: Option<&parse::Secret>,
        objects: &Objects,
        is_live: bool,
    ) -> (Option<Etcd>, std::result::Result<Topology, String>) {
        let access = Access {
            endpoints: desired.map_or(&cluster.spec.etcd_endpoints, |desired| &desired.config.etcd_endpoints).clone(),
            credentials: secret.and_then(|secret| secret.clone().ok()),
            setting_keys: desired.and_then(|it| Some(it.settings.as_ref().ok()?.keys.clone())).unwrap_or_default(),
        };
        let is_known = desired.is_some() && secret.is_none_or(|secret| secret.is_ok());
        let watch = self.topology.take().filter(|watch| !is_known || access == watch.access);
        let start = || TopologyWatch::start(self.clients.etcd.clone(), &self.key, access, self.wake.clone());
        let watch = self.topology.insert(watch.unwrap_or_else(start));
        let why = match if is_live { watch.live().await } else { watch.latest().await } {
            Ok((etcd, topology)) => return (Some(etcd), Ok(topology)),
            Err(error) => error.to_string(),
        };
        let read = match self.admin(cluster, objects.pods.iter()) {
            Some(admin) => admin.read().await,
            None => Err(Error::Failed("no pod runs".into())),
        };
        self.coordinator = self.coordinator.wrapping_add(usize::from(read.is_err()));
        let topology = read.map(|topology| Topology { detour: Some(why.clone()), ..topology });
        (None, topology.map_err(|_| format!("{why}, and no coordinator answers")))
    }

    /// Pods are called whether ready or not: none is ready while there is a placement and no namespace.
    fn admin<'a>(&self, cluster: &M3DBCluster, pods: impl Iterator<Item = &'a Arc<PodView>>) -> Option<Admin> {
        let embedded = || {
            let usable = pods.filter(|pod| !pod.meta.is_deleting || cluster.metadata.deletion_timestamp.is_some());
            let mut addresses: Vec<Address> =
                usable.filter_map(|pod| pod_address(cluster, pod, names::port::COORDINATOR)).collect();
            Some(addresses.swap_remove(self.coordinator.checked_rem(addresses.len())?))
        };
        let address = external_coordinator(cluster).or_else(embedded)?;
        Some(Admin {
            http: self.clients.http.clone(),
            address,
            env: cluster.environment(),
            zone: cluster.spec.zone().into(),
        })
    }
}
