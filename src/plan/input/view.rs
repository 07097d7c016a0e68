//! The little that planning needs of each Kubernetes object. The caches hold these and nothing more.

use std::net::IpAddr;

use k8s_openapi::api::core::v1::ServicePort;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::Value;

use crate::api::{StringMap, Tier, names};
use crate::render::budget::Budget;
use crate::render::config_map::ConfigData;
use crate::render::copy::TopologyCopy;
use crate::render::etcd_record::Record;
use crate::render::group::FixedSettings;
use crate::render::metadata::Marks;
use crate::render::pod;
use crate::render::saved_set::SavedSet;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub name: String,
    pub uid: String,
    /// The resourceVersion.
    pub version: u64,
    /// Unix seconds.
    pub created: i64,
    pub is_deleting: bool,
    /// The UID of its controller.
    pub owner: Option<String>,
    /// Of pods and claims, only our own keys.
    pub marks: Marks,
}

impl Meta {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.marks.annotation(key)
    }

    pub fn lines<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.annotation(key).into_iter().flat_map(str::lines)
    }

    pub fn tier(&self) -> Option<Tier> {
        Tier::of(self.marks.labels.get(names::COMPONENT))
    }

    /// Of a pod: the name of its main container.
    pub fn container(&self) -> &str {
        match self.tier() {
            Some(Tier::Coordinators) => "m3coordinator",
            Some(tier @ (Tier::Etcd | Tier::Aggregators)) => tier.component(),
            _ => names::split_pod(&self.name).map_or("", |(set, _)| set),
        }
    }

    pub fn group(&self) -> Option<&str> {
        self.marks.labels.get(names::ISOLATION_GROUP)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SetView {
    pub meta: Meta,
    pub generation: i64,
    pub replicas: u32,
    pub is_on_delete: bool,
    /// The revision that new pods get; `None` until Kubernetes has seen the latest template.
    pub update_revision: Option<String>,
    pub selector: StringMap,
    pub template_marks: Marks,
    /// A digest of the template's pod spec.
    pub fingerprint: String,
    /// False for a template that the Go operator wrote.
    pub has_volume_check: bool,
    /// The number of our pod defaults that the template has.
    pub defaults: u32,
    /// Whether its pods do; see `PodView`.
    pub restarts_on_request: bool,
    /// The ConfigMap that the template mounts.
    pub config: String,
    pub fixed: FixedSettings,
    /// As its claim template spells it.
    pub volume_size: String,
    /// A digest.
    pub node_affinity: String,
    /// The whole template, only until the set is adopted.
    pub legacy_template: Option<Value>,
}

impl SetView {
    pub fn is_adopted(&self) -> bool {
        self.meta.annotation(names::REVISION).is_some()
    }

    pub fn uses_aggregators(&self) -> bool {
        self.template_marks.annotation(names::USES_AGGREGATORS).is_some()
    }

    pub fn is_updating(&self) -> bool {
        self.meta.annotation(names::UPDATE_IN_PROGRESS).is_some()
    }

    /// With the same spec, for a retention or a certificate that nodes read only at start.
    pub fn needs_restart(&self) -> bool {
        self.meta.annotation(names::RESTART_FOR).is_some()
    }

    pub fn max_unavailable(&self) -> u32 {
        self.meta.annotation(names::UPDATE_IN_PROGRESS).and_then(|count| count.parse().ok()).unwrap_or(1).max(1)
    }

    /// The pod revisions of rollouts that a later one overtook.
    pub fn superseded(&self) -> impl Iterator<Item = &str> {
        self.meta.annotation(names::SUPERSEDED).into_iter().flat_map(|revisions| revisions.split(','))
    }

    pub fn storage_class(&self) -> Option<&str> {
        self.fixed.volume.as_ref()?.storage_class.as_deref()
    }

    /// The class that it has, or is approved to move to.
    pub fn approved_class(&self) -> Option<&str> {
        let approved = self.meta.annotation(names::MOVE_TO_CLASS);
        approved.map_or(self.storage_class(), |class| Some(class).filter(|class| !class.is_empty()))
    }

    /// False until it has been made again with that class.
    pub fn has_approved_class(&self) -> bool {
        self.approved_class() == self.storage_class()
    }

    pub fn has_current_defaults(&self) -> bool {
        self.defaults >= pod::DEFAULTS
    }

    /// Whether pods of this revision lack nothing of the template but our newer defaults.
    pub fn keeps(&self, revision: &str) -> bool {
        let Some(kept) = self.meta.annotation(names::KEPT_REVISION) else { return false };
        let (earlier, current) = kept.split_once('=').map_or((kept, None), |(earlier, it)| (earlier, Some(it)));
        self.has_current_defaults()
            && current.is_none_or(|current| Some(current) == self.update_revision.as_deref())
            && earlier.split(',').any(|it| it == revision)
    }

    pub fn was_edited_by_hand(&self) -> bool {
        self.meta.annotation(names::FINGERPRINT).is_some_and(|recorded| recorded != self.fingerprint)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodView {
    pub meta: Meta,
    /// The label `controller-revision-hash`.
    pub revision: String,
    /// The ConfigMap that it mounts.
    pub config: String,
    /// Of all its containers.
    pub images: Vec<String>,
    /// That of its main container, in bytes.
    pub memory_limit: Option<u64>,
    pub machine: Option<String>,
    pub ip: Option<String>,
    /// Whether the database container runs.
    pub is_running: bool,
    pub restarts: i32,
    /// When its process started, in Unix seconds.
    pub started: i64,
    /// While its readiness gate is open: its restart count when the operator opened that.
    pub gate_opened_for: Option<i32>,
    pub is_ready: bool,
    pub was_ever_ready: bool,
    /// When it last became ready or unready, in Unix seconds.
    pub since: i64,
    pub check: VolumeCheck,
    /// Whether its volume check is running, which is to say waiting for its host ID.
    pub is_checking: bool,
    /// The number of our pod defaults that it has.
    pub defaults: u32,
    /// Whether an annotation can restart its process, so that an emptyDir keeps its data.
    pub restarts_on_request: bool,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum VolumeCheck {
    /// The pod has none.
    #[default]
    Absent,
    Pending,
    Passed,
    Failed,
}

/// Kubernetes' evidence that a pod is broken.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Unschedulable,
    ImagePull,
    CrashLoop,
    OutOfMemory,
    DiskFull,
    UnusableVolume,
    /// The message is the host ID that the volume check found.
    ForeignVolume,
}

impl FaultKind {
    /// To follow the pod's name in a sentence.
    pub fn symptom(self) -> &'static str {
        match self {
            Self::Unschedulable => "cannot be scheduled",
            Self::ImagePull => "cannot pull its image",
            Self::CrashLoop => "keeps failing",
            Self::OutOfMemory => "keeps running out of memory",
            Self::DiskFull => "keeps failing, since its disk is full",
            Self::UnusableVolume | Self::ForeignVolume => "cannot use its volume",
        }
    }
    pub fn is_crash(self) -> bool {
        matches!(self, Self::CrashLoop | Self::OutOfMemory | Self::DiskFull)
    }
}

impl PodView {
    pub fn identity(&self) -> Option<&str> {
        self.meta.annotation(names::POD_IDENTITY).filter(|id| !id.is_empty())
    }

    pub fn has_current_defaults(&self) -> bool {
        self.defaults >= pod::DEFAULTS
    }

    pub fn is_noted_to_lack(&self, id: &str) -> bool {
        self.meta.annotation(names::LOST_HOST_ID) == Some(id)
    }

    pub fn uses_aggregators(&self) -> bool {
        self.meta.annotation(names::USES_AGGREGATORS).is_some()
    }

    pub fn has_replace_consent(&self) -> bool {
        self.meta.annotation(names::REPLACE) == Some("true")
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClaimView {
    pub meta: Meta,
    pub is_bound: bool,
    pub class: Option<String>,
    /// Both in thousandths of a byte.
    pub requested: Option<u128>,
    pub capacity: Option<u128>,
    /// What Kubernetes says of an expansion.
    pub resizing: Option<String>,
}

impl ClaimView {
    pub fn identity(&self) -> Option<&str> {
        self.meta.annotation(names::HOST_ID)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VolumeState {
    New,
    Member,
    Retired,
}

impl VolumeState {
    pub fn of(meta: &Meta) -> Option<Self> {
        match meta.annotation(names::VOLUME_STATE)? {
            "new" => Some(Self::New),
            "member" | "unmarked" => Some(Self::Member),
            "retired" => Some(Self::Retired),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Member => "member",
            Self::Retired => "retired",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ServiceView {
    pub meta: Meta,
    pub ip: Option<IpAddr>,
    pub selector: StringMap,
    pub ports: Vec<ServicePort>,
    pub publishes_unready: bool,
    /// Whether it has session affinity.
    pub keeps_senders: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConfigView {
    pub meta: Meta,
    pub digest: String,
    /// The content, if it is that of a revision.
    pub revision: Option<ConfigData>,
    pub held: Option<Held>,
}

/// What else we keep in ConfigMaps.
#[derive(Clone, Debug, PartialEq)]
pub enum Held {
    Copy(Result<TopologyCopy, String>),
    /// `None` if it cannot be read.
    Set(Option<SavedSet>),
    Etcd(Option<Record>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeploymentView {
    pub meta: Meta,
    pub replicas: u32,
    pub available: u32,
    /// Pods that have its template.
    pub updated: u32,
    /// Ours, from its pod template.
    pub revision: String,
    /// The restore for which its template was last changed, in Unix seconds.
    pub restarted_for: Option<i64>,
    pub image: String,
    /// The ConfigMap that its template mounts.
    pub config: String,
    pub is_rolled_out: bool,
    pub uses_aggregators: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PolicyView {
    pub meta: Meta,
    pub spec: serde_json::Value,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BudgetView {
    pub meta: Meta,
    /// `None` for a spec that we would not have written.
    pub shape: Option<Budget>,
    pub selector: Option<LabelSelector>,
    pub min_available: Option<u32>,
    /// Pods whose eviction was admitted, and that may not show it yet.
    pub evicting: Vec<String>,
}
