//! Assembles one cluster's snapshots, from the caches or live.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::analyst::Analyst;
use super::disks::DiskWatch;
use super::named::Named;
use super::parse::{self, ClusterView};
use super::probes::{Prober, external_coordinator, pod_address};
use super::tiers::TierProber;
use super::topology::TopologyWatch;
use super::trouble::Trouble;
use super::{Cache, ClusterKey};
use crate::api::shared_analysis::{self, ConfigMaps};
use crate::api::{Invalid, M3DBCluster, names, uses_of_account};
use crate::clients::admin::Admin;
use crate::clients::etcd::{Access, Etcd, Member};
use crate::clients::http::Address;
use crate::clients::{Clients, Error, Result};
use crate::plan::view::PodView;
use crate::plan::{Disk, Kind, Measure, Objects, Snapshot, Topology, before_the_move, etcd_record, readable_copy};
use crate::render::config_map::ConfigData;
use crate::render::{self, Desired};

/// A snapshot, and the ways to M3 that worked while it was taken.
pub struct Observation {
    pub snapshot: Snapshot,
    pub began: Instant,
    pub etcd: Option<Etcd>,
    /// Those of a managed etcd, by their pods' names.
    pub members: BTreeMap<String, Member>,
    pub admin: Option<Admin>,
    pub stored_status: Option<Arc<Value>>,
}

/// `None` where there is no name.
type Secret = Option<parse::Secret>;

/// What a rendering came from, and the rendering.
type Rendered = ((String, Option<i64>, Option<ConfigData>), Arc<std::result::Result<Desired, Vec<Invalid>>>);

pub struct Observer {
    clients: Clients,
    cache: Arc<Cache>,
    key: ClusterKey,
    operator: Arc<str>,
    wake: Arc<Notify>,
    own_config: Named<ConfigData>,
    /// For an etcd of the user's own, and for a managed one.
    own_secret: Named<parse::Secret>,
    issued_secret: Named<parse::Secret>,
    rendered: Option<Rendered>,
    topology: Option<TopologyWatch>,
    prober: Prober,
    tiers: TierProber,
    trouble: Trouble,
    analyst: Analyst,
    analysis_configs: BTreeMap<String, Named<ConfigData>>,
    disks: Option<DiskWatch>,
    /// Moves on when a coordinator fails us, so that the next call goes to another.
    coordinator: usize,
}

impl Observer {
    pub fn new(clients: Clients, cache: Arc<Cache>, key: ClusterKey, operator: Arc<str>, wake: Arc<Notify>) -> Self {
        let (prober, tiers, trouble, analyst) = Default::default();
        let disks = clients.kubelets.clone().map(|it| DiskWatch::start(it, cache.clone(), key.clone(), wake.clone()));
        Self {
            clients,
            cache,
            key,
            operator,
            wake,
            own_config: Named::new(parse::config_data),
            own_secret: Named::new(parse::secret),
            issued_secret: Named::new(parse::secret),
            rendered: None,
            topology: None,
            prober,
            tiers,
            trouble,
            analyst,
            analysis_configs: BTreeMap::new(),
            disks,
            coordinator: 0,
        }
    }

    /// `None` once the resource is gone.
    pub async fn observe(&mut self, is_live: bool) -> Result<Option<Observation>> {
        let (began, now) = (Instant::now(), Timestamp::now().as_second());
        let (view, objects) = match is_live {
            true => super::live::read(&self.clients.kubernetes, &self.cache, &self.key).await?,
            false => (self.cache.cluster(&self.key), self.cache.objects(&self.key)),
        };
        let Some(view) = view else { return Ok(None) };
        let scope = self.clients.kubernetes.scope(Kind::Config, Some(&self.key.namespace));
        let own_config = self.own_config.read(scope, view.cluster.spec.own_config_map(), is_live, &self.wake).await?;
        let desired = self.desired(&view, own_config);
        let ClusterView { cluster, stored_status, .. } = view;

        let valid = desired.as_ref().as_ref().ok();
        let analysis_configs = self.analysis_configs(&cluster, is_live).await?;
        let former = valid.and_then(|desired| before_the_move(&cluster, desired, &objects));
        let (current, wanted) = former.as_ref().map_or((&*cluster, valid), |(cluster, it)| (cluster, Some(it)));
        let (own, issued) = self.credentials(current, &objects, is_live).await?;
        let http = self.clients.http.clone();
        let mut tiers =
            self.tiers.probe(&http, &cluster, &objects, issued.as_ref().and_then(|it| it.as_deref().ok())).await;
        let secret = if current.spec.manages_etcd() { issued } else { own };
        let access = self.access(current, wanted, secret.as_ref(), &objects, !tiers.etcd_members.is_empty());
        let (etcd, topology) = self.topology(&cluster, access, &objects, is_live).await;
        tiers.holdings = self.tiers.holdings(&http, &cluster, &objects, topology.as_ref().ok()).await;
        let probes =
            self.prober.probe(&self.clients.http, &cluster, &objects, topology.as_ref().ok(), is_live, now).await;
        let classes = super::classes(&self.clients.kubernetes, valid, &objects).await;
        self.trouble.update(&self.clients.kubernetes, &self.cache.warnings, &cluster, &objects).await;
        let admin = self.admin(&cluster, objects.pods.iter().filter(|pod| probes.nodes.contains_key(&pod.meta.uid)));
        let snapshot = Snapshot {
            now,
            operator: self.operator.clone(),
            operator_namespace: self.clients.kubernetes.own_namespace().into(),
            operator_account: self.account().map(String::from),
            mover_image: self.clients.mover_image.clone(),
            is_live,
            machines: self.trouble.machines.clone(),
            zones: self.cache.zones.of_pods(&self.clients.kubernetes, &objects).await,
            stranded: super::stranded::claims(&self.clients.kubernetes, &self.key.namespace, &objects).await,
            warnings: self.trouble.warnings.clone(),
            legacy_operator: self.cache.legacy_operator(&self.key.namespace),
            is_namespace_ending: cluster.metadata.deletion_timestamp.is_some() && self.is_namespace_ending().await,
            readings: self.analyst.readings(),
            analysis_configs,
            disks: self.disks(&objects),
            classes,
            certificate: secret.map(|secret| secret.map(|credentials| credentials.digest.clone())),
            cluster,
            desired,
            objects,
            topology,
            probes,
            tiers,
            imagines_tiers: false,
            refusals: BTreeMap::new(),
        };
        Ok(Some(Observation { snapshot, began, etcd, members: self.tiers.members(), admin, stored_status }))
    }

    /// Starts the measurements that a plan asks for, and drops any other. A later snapshot has their results.
    pub fn measure(&mut self, cluster: &Arc<M3DBCluster>, measures: &[Measure]) {
        self.analyst.follow(&self.clients, cluster, measures, &self.wake);
    }

    fn disks(&self, objects: &Objects) -> Option<BTreeMap<String, Disk>> {
        self.disks.as_ref().map_or(Some(BTreeMap::new()), |watch| watch.latest(objects))
    }

    /// The pods as the cache has them, and their volumes. Those change by the byte, which is no reason for a round.
    pub fn usage(&self) -> (Objects, BTreeMap<String, Disk>) {
        let objects = self.cache.objects(&self.key);
        let disks = self.disks.as_ref().map(|watch| watch.last_known(&objects)).unwrap_or_default();
        (objects, disks)
    }

    async fn analysis_configs(&mut self, cluster: &M3DBCluster, is_live: bool) -> Result<ConfigMaps> {
        let (names, mut found) = (shared_analysis::names(cluster.spec.rollout()), ConfigMaps::new());
        self.analysis_configs.retain(|name, _| names.contains(name.as_str()));
        for name in names {
            let named = self.analysis_configs.entry(name.into()).or_insert_with(|| Named::new(parse::config_data));
            let scope = self.clients.kubernetes.scope(Kind::Config, Some(&self.key.namespace));
            found.extend(named.read(scope, Some(name), is_live, &self.wake).await?.map(|it| (name.into(), it.data)));
        }
        Ok(found)
    }

    /// After a write to M3, which may have happened even if it seemed to fail.
    pub async fn wrote_to_m3(&mut self, succeeded: bool) {
        self.coordinator = self.coordinator.wrapping_add(usize::from(!succeeded));
        if let Some(watch) = &self.topology {
            let _kept_by_the_watch = watch.live().await;
        }
    }

    /// Whether every node that last answered still does, and the other tiers say the same. It costs Kubernetes nothing.
    pub async fn nodes_still_answer(&mut self) -> bool {
        self.prober.look(&self.clients.http).await && self.tiers.look(&self.clients.http).await
    }

    /// Asks etcd itself.
    pub async fn lacks_placement(&self) -> bool {
        let Some(watch) = &self.topology else { return false };
        watch.live().await.is_ok_and(|(_, topology)| topology.placement.is_none())
    }

    /// We may not read namespaces, but one that is being deleted says so when asked to take an object.
    async fn is_namespace_ending(&self) -> bool {
        let probe = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "m3db-"}});
        let outcome = self.clients.kubernetes.scope(Kind::Config, Some(&self.key.namespace)).try_creating(probe).await;
        matches!(outcome, Err(Error::Refused(why)) if why.contains("being terminated"))
    }

    /// The Secret that the spec names, and the one that we issue.
    async fn credentials(
        &mut self,
        cluster: &M3DBCluster,
        objects: &Objects,
        is_live: bool,
    ) -> Result<(Secret, Secret)> {
        let has_members = cluster.spec.manages_etcd() || !objects.etcd.sets.is_empty();
        let issued = has_members.then(|| names::etcd_client_secret(cluster.name()));
        let read = async |named: &mut Named<parse::Secret>, name: Option<&str>| {
            let scope = self.clients.kubernetes.scope(Kind::Secret, Some(&self.key.namespace));
            match named.read(scope, name, is_live, &self.wake).await {
                Ok(found) => Ok(name.map(|_| found.unwrap_or_else(|| Err("which does not exist".into())))),
                Err(Error::Refused(why)) => Ok(Some(Err(format!("which the operator may not read: {why}")))),
                Err(error) => Err(error),
            }
        };
        let own = read(&mut self.own_secret, cluster.spec.own_etcd_secret()).await?;
        Ok((own, read(&mut self.issued_secret, issued.as_deref()).await?))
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
    fn access(
        &self,
        cluster: &M3DBCluster,
        desired: Option<&Desired>,
        secret: Option<&parse::Secret>,
        objects: &Objects,
        has_quorum: bool,
    ) -> Access {
        let last = self.topology.as_ref().map(|watch| &watch.access);
        if let Some(last) =
            last.filter(|it| !it.endpoints.is_empty() && (desired.is_none() || secret.is_some_and(|it| it.is_err())))
        {
            return last.clone();
        }
        let endpoints = match cluster.spec.manages_etcd() {
            // Attempts before its first quorum would only make the pauses between them grow.
            true if !has_quorum && last.is_none_or(|it| it.endpoints.is_empty()) => Vec::new(),
            // While the record says that it is being founded, a member may start on an empty volume.
            true if etcd_record(objects).is_some_and(|it| it.is_in_use && !it.is_founding) => {
                render::etcd::endpoints(cluster)
            }
            true => Vec::new(),
            false => desired.map_or(&cluster.spec.etcd_endpoints, |desired| &desired.config.etcd_endpoints).clone(),
        };
        let credentials = secret.and_then(|secret| secret.clone().ok());
        Access { endpoints, credentials, setting_keys: render::watched_keys(cluster, desired) }
    }

    async fn topology(
        &mut self,
        cluster: &M3DBCluster,
        access: Access,
        objects: &Objects,
        is_live: bool,
    ) -> (Option<Etcd>, std::result::Result<Topology, String>) {
        let watch = self.topology.take().filter(|watch| access == watch.access);
        let start = || TopologyWatch::start(self.clients.etcd.clone(), &self.key, access, self.wake.clone());
        let watch = self.topology.insert(watch.unwrap_or_else(start));
        let why = match if is_live { watch.live().await } else { watch.latest().await } {
            Ok((etcd, mut topology)) => {
                if let Some(copy) = readable_copy(objects) {
                    watch.share(&copy.placement, &mut topology);
                }
                return (Some(etcd), Ok(topology));
            }
            Err(error) => error.to_string(),
        };
        // A coordinator needs the same members, and may still know those of an etcd that is lost.
        if cluster.spec.manages_etcd() && etcd_record(objects).is_some_and(|it| it.is_in_use) {
            return (None, Err(why));
        }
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
