//! The Kubernetes object that an action writes to.

use std::fmt;

use crate::api::M3DBCluster;
use crate::plan::input::view::Meta;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Cluster,
    Set,
    Pod,
    Claim,
    Service,
    Config,
    Budget,
    Deployment,
    NetworkPolicy,
    Secret,
    Job,
    Backup,
}

/// One version of one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub kind: Kind,
    pub name: String,
    pub uid: String,
    pub version: u64,
}

impl Kind {
    pub const OF_BACKUPS: [Self; 2] = [Self::Job, Self::Backup];
    /// All others but the cluster itself.
    pub const CHILDREN: [Self; 9] = [
        Self::Budget,
        Self::Set,
        Self::Pod,
        Self::Claim,
        Self::Service,
        Self::Config,
        Self::Deployment,
        Self::NetworkPolicy,
        Self::Secret,
    ];

    pub fn target(self, meta: &Meta) -> Target {
        Target { kind: self, name: meta.name.clone(), uid: meta.uid.clone(), version: meta.version }
    }

    /// As kubectl takes it.
    pub fn named(self, name: &str) -> String {
        let kind = match self {
            Self::Cluster => "m3dbcluster",
            Self::Set => "statefulset",
            Self::Pod => "pod",
            Self::Claim => "pvc",
            Self::Service => "service",
            Self::Config => "configmap",
            Self::Budget => "pdb",
            Self::Deployment => "deployment",
            Self::NetworkPolicy => "networkpolicy",
            Self::Secret => "secret",
            Self::Job => "job",
            Self::Backup => "m3dbbackup",
        };
        format!("{kind}/{name}")
    }
}

impl Target {
    pub fn cluster(cluster: &M3DBCluster) -> Self {
        let version = cluster.metadata.resource_version.as_ref().and_then(|version| version.parse().ok());
        Self {
            kind: Kind::Cluster,
            name: cluster.name().into(),
            uid: cluster.uid().into(),
            version: version.unwrap_or(0),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind.named(&self.name))
    }
}
