//! What the user asks for: the few parts of the spec that planning depends on.

use std::fmt;

use k8s_openapi::api::core::v1::{PersistentVolumeClaimSpec, VolumeResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use m3db_operator::api::{
    Aggregator, ClaimTemplate, Coordinator, Etcd, EtcdStorage, IsolationGroup, Namespace, NamespaceOptions,
    PodIdentityConfig, RetentionOptions, RetiredVolumes, Spec,
};
use m3db_operator::render::stateful_set::Template;

use crate::policy::Policy;

pub const CLUSTER: &str = "db";
pub const GROUPS: [&str; 5] = ["a", "b", "c", "d", "e"];
/// Two that can expand a volume, one that cannot, and one that does not exist.
pub const CLASSES: [&str; 4] = ["standard", "fast", "fixed", "mistyped"];
pub const DAY_NANOS: i64 = 86_400_000_000_000;
pub const FIRST_NAMESPACE: &str = "metrics";
pub const SECOND_NAMESPACE: &str = "archive";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Manifest {
    pub replicas: usize,
    pub sizes: [u32; GROUPS.len()],
    pub shards: u32,
    pub release: Release,
    /// Stands for any edit of the nodes' config.
    pub carbon: bool,
    pub has_volumes: bool,
    pub identity: Identity,
    pub is_ordered: bool,
    pub lists_groups_backwards: bool,
    /// Of the first namespace; `None` for the preset `10s:2d`.
    pub retention_days: Option<u32>,
    pub second_namespace: SecondNamespace,
    pub frozen: bool,
    pub prevent_scale_down: bool,
    pub keep_etcd_data: bool,
    pub on_delete_strategy: bool,
    pub delete_retired: bool,
    pub gibibytes: u32,
    /// Of the first group.
    pub class: &'static str,
    pub policy: Policy,
    pub restart_at: Option<i64>,
    /// The image and the number of dedicated coordinators.
    pub coordinators: Option<(Release, u32)>,
    /// The image, the members and the gibibytes of a managed etcd.
    pub etcd: Option<(Release, u32, u32)>,
    /// Their image and their pairs.
    pub aggregators: Option<(Release, u32)>,
}

/// An image, by what becomes of a pod that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Release {
    Good(u8),
    Unschedulable,
    Unpullable,
    Crashing,
    /// It runs, and never finishes its bootstrap.
    Hanging,
    /// The spec names no image, and is invalid.
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    PodUid,
    NameAlone,
    NodeName,
    ProviderId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SecondNamespace {
    Unlisted,
    Listed,
    ToDelete,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edit {
    Resize { group: usize, size: u32 },
    ResizeAll(u32),
    Shards(u32),
    Release(Release),
    ToggleCarbon,
    ReorderGroups,
    Retention(u32),
    SecondNamespace(SecondNamespace),
    Frozen(bool),
    PreventScaleDown(bool),
    RestartAt(i64),
    ParallelPods,
    VolumeSize(u32),
    Class(&'static str),
    Coordinators(Option<(Release, u32)>),
    Etcd(Release, u32, u32),
    Aggregators(Option<(Release, u32)>),
}

impl Release {
    /// It runs well, and fails every analysis.
    pub const REGRESSING: Self = Self::Good(7);

    /// It runs well, and gives an analysis nothing to judge.
    pub const SILENT: Self = Self::Good(40);

    pub fn is_good(self) -> bool {
        matches!(self, Self::Good(_))
    }

    pub fn of_template(template: &Template) -> Self {
        Self::of(template.manifest["spec"]["containers"][0]["image"].as_str().unwrap_or_default())
    }

    fn image(self) -> String {
        match self {
            Self::Good(version) => format!("m3dbnode:v{version}"),
            Self::Missing => String::new(),
            bad => format!("m3dbnode:{bad:?}").to_lowercase(),
        }
    }

    pub fn of(image: &str) -> Self {
        let version = image.strip_prefix("m3dbnode:v").and_then(|version| version.parse().ok());
        let bad = [Self::Unschedulable, Self::Unpullable, Self::Crashing, Self::Hanging];
        version.map(Self::Good).or_else(|| bad.into_iter().find(|bad| bad.image() == image)).unwrap_or(Self::Missing)
    }
}

impl Manifest {
    pub const SHARDS: u32 = 4;

    pub fn new(replicas: usize, size: u32) -> Self {
        Self {
            replicas,
            sizes: [size; GROUPS.len()],
            shards: Self::SHARDS,
            release: Release::Good(1),
            carbon: false,
            has_volumes: true,
            identity: Identity::PodUid,
            is_ordered: false,
            lists_groups_backwards: false,
            retention_days: Some(2),
            second_namespace: SecondNamespace::Unlisted,
            frozen: false,
            prevent_scale_down: false,
            keep_etcd_data: false,
            on_delete_strategy: false,
            delete_retired: false,
            gibibytes: 1,
            class: CLASSES[0],
            policy: Policy::default(),
            restart_at: None,
            coordinators: None,
            etcd: None,
            aggregators: None,
        }
    }

    pub fn apply(&mut self, edit: Edit) {
        match edit {
            Edit::Resize { group, size } => self.sizes[group] = size,
            Edit::ResizeAll(size) => self.sizes.fill(size),
            Edit::Shards(shards) => self.shards = shards,
            Edit::Release(release) => self.release = release,
            Edit::ToggleCarbon => self.carbon ^= true,
            Edit::ReorderGroups => self.lists_groups_backwards ^= true,
            Edit::Retention(days) => self.retention_days = Some(days),
            Edit::SecondNamespace(state) => self.second_namespace = state,
            Edit::Frozen(is_set) => self.frozen = is_set,
            Edit::PreventScaleDown(is_set) => self.prevent_scale_down = is_set,
            Edit::VolumeSize(gibibytes) => self.gibibytes = gibibytes,
            Edit::Class(class) => self.class = class,
            Edit::Coordinators(tier) => self.coordinators = tier,
            Edit::Etcd(release, members, gibibytes) => self.etcd = Some((release, members, gibibytes)),
            Edit::Aggregators(tier) => self.aggregators = tier,
            Edit::ParallelPods => self.is_ordered = false,
            Edit::RestartAt(at) => self.restart_at = Some(at),
        }
    }

    pub fn spec(&self) -> Spec {
        let group = |(name, size): (&&str, u32)| IsolationGroup {
            name: (*name).into(),
            num_instances: size.cast_signed(),
            storage_class_name: if *name == GROUPS[0] { self.class } else { CLASSES[0] }.into(),
            ..Default::default()
        };
        let mut isolation_groups: Vec<_> = GROUPS.iter().zip(self.sizes).take(self.replicas).map(group).collect();
        if self.lists_groups_backwards {
            isolation_groups.reverse();
        }
        let sources = match self.identity {
            Identity::PodUid => None,
            Identity::NameAlone => Some(vec![]),
            Identity::NodeName => Some(vec!["NodeName".into()]),
            Identity::ProviderId => Some(vec!["NodeSpecProviderID".into()]),
        };
        let is_deleted = self.second_namespace == SecondNamespace::ToDelete;
        Spec {
            image: self.release.image(),
            replication_factor: self.replicas as i32,
            number_of_shards: self.shards.cast_signed(),
            isolation_groups,
            namespaces: self.namespaces(),
            delete_namespaces: is_deleted.then(|| SECOND_NAMESPACE.into()).into_iter().collect(),
            etcd_endpoints: self.etcd.is_none().then(|| "http://etcd:2379".into()).into_iter().collect(),
            etcd: self.etcd.map(|(release, members, gibibytes)| Etcd {
                image: Some(release.image()),
                replicas: Some(members.cast_signed()),
                storage: Some(EtcdStorage { size: Some(format!("{gibibytes}Gi")), ..Default::default() }),
                ..Default::default()
            }),
            aggregator: self.aggregators.map(|(release, pairs)| {
                let (image, pairs) = (release.image(), Some(pairs.cast_signed()));
                Aggregator { image, pairs, number_of_shards: Some(4), ..Default::default() }.into()
            }),
            enable_carbon_ingester: self.carbon,
            data_dir_volume_claim_template: self.has_volumes.then(|| claim_template(self.gibibytes)),
            retired_volumes: self.delete_retired.then_some(RetiredVolumes::Delete),
            pod_identity_config: sources.map(|sources| PodIdentityConfig { sources }),
            rollout: self.policy.spec(self.restart_at),
            coordinator: self.coordinators.map(|(release, count)| {
                Coordinator { image: release.image(), replicas: Some(count.cast_signed()), ..Default::default() }.into()
            }),
            frozen: self.frozen,
            prevent_scale_down: self.prevent_scale_down,
            keep_etcd_data_on_delete: self.keep_etcd_data,
            on_delete_update_strategy: self.on_delete_strategy,
            parallel_pod_management: self.is_ordered.then_some(false),
            ..Default::default()
        }
    }

    fn namespaces(&self) -> Vec<Namespace> {
        let preset = |name: &str, preset: &str| Namespace { name: name.into(), preset: preset.into(), options: None };
        let first = self.retention_days.map_or_else(
            || preset(FIRST_NAMESPACE, "10s:2d"),
            |days| {
                let retention_options = RetentionOptions { retention_period: format!("{days}d"), ..Default::default() };
                let options = Some(NamespaceOptions { retention_options, ..Default::default() });
                Namespace { options, ..preset(FIRST_NAMESPACE, "") }
            },
        );
        let second = (self.second_namespace == SecondNamespace::Listed).then(|| preset(SECOND_NAMESPACE, "1m:40d"));
        [first].into_iter().chain(second).collect()
    }
}

fn claim_template(gibibytes: u32) -> ClaimTemplate {
    let requests = Some([("storage".into(), Quantity(format!("{gibibytes}Gi")))].into());
    let resources = Some(VolumeResourceRequirements { requests, limits: None });
    ClaimTemplate { spec: PersistentVolumeClaimSpec { resources, ..Default::default() }, ..Default::default() }
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "groups of {:?}, identity {:?}", &self.sizes[..self.replicas], self.identity)?;
        if self.policy != Policy::default() {
            write!(f, ", {:?}", self.policy)?;
        }
        let options = [
            (!self.has_volumes, "no volumes"),
            (self.coordinators.is_some(), "dedicated coordinators"),
            (self.etcd.is_some(), "a managed etcd"),
            (self.aggregators.is_some(), "aggregators"),
            (self.is_ordered, "ordered pods"),
            (self.on_delete_strategy, "onDeleteUpdateStrategy"),
            (self.delete_retired, "retiredVolumes: Delete"),
        ];
        options.into_iter().filter(|(is_set, _)| *is_set).try_for_each(|(_, option)| write!(f, ", {option}"))
    }
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resize { group, size } => write!(f, "sets the size of group {} to {size}", GROUPS[*group]),
            Self::ResizeAll(size) => write!(f, "sets the size of every group to {size}"),
            Self::Shards(shards) => write!(f, "sets numberOfShards to {shards}"),
            Self::Release(release) => write!(f, "sets the image to {:?}", release.image()),
            Self::ToggleCarbon => write!(f, "changes the config"),
            Self::ReorderGroups => write!(f, "reorders the groups"),
            Self::Retention(days) => write!(f, "sets the retention of {FIRST_NAMESPACE} to {days}d"),
            Self::SecondNamespace(SecondNamespace::Listed) => write!(f, "adds namespace {SECOND_NAMESPACE}"),
            Self::SecondNamespace(SecondNamespace::Unlisted) => write!(f, "drops {SECOND_NAMESPACE} from the spec"),
            Self::SecondNamespace(SecondNamespace::ToDelete) => {
                write!(f, "sets deleteNamespaces: [{SECOND_NAMESPACE}]")
            }
            Self::Frozen(is_set) => write!(f, "sets frozen: {is_set}"),
            Self::PreventScaleDown(is_set) => write!(f, "sets preventScaleDown: {is_set}"),
            Self::VolumeSize(gibibytes) => write!(f, "sets the size of the volumes to {gibibytes}Gi"),
            Self::Class(class) => write!(f, "sets the storage class of group a to {class}"),
            Self::Coordinators(Some((release, count))) => {
                write!(f, "asks for {count} coordinators of {:?}", release.image())
            }
            Self::Coordinators(None) => write!(f, "removes spec.coordinator"),
            Self::Etcd(release, members, gibibytes) => {
                write!(f, "asks for an etcd of {members} members of {:?}, with {gibibytes}Gi", release.image())
            }
            Self::Aggregators(Some((release, pairs))) => write!(f, "asks for {pairs} pairs of {:?}", release.image()),
            Self::Aggregators(None) => write!(f, "removes spec.aggregator"),
            Self::ParallelPods => write!(f, "sets parallelPodManagement: true"),
            Self::RestartAt(_) => write!(f, "sets restartAt"),
        }
    }
}
