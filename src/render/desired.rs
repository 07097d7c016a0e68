//! What a spec asks for.

use super::aggregator::WantedAggregators;
use super::config::Config;
use super::config_map::ConfigData;
use super::etcd::WantedEtcd;
use super::group::WantedGroup;
use super::metadata::Marks;
use super::mover::WantedBackups;
use super::namespace::WantedNamespace;
use super::service::WantedService;
use super::{coordinator, downsampling, settings};
use crate::api::Invalid;

/// All that follows from a spec whose nodes can be rendered. It is computed once for each generation, not for each
/// plan. Each other part is a result of its own, so that a mistake in it blocks nothing else.
#[derive(Clone, Debug)]
pub struct Desired {
    /// The revision of all the groups together, and what to keep of it.
    pub revision: String,
    pub stored_revision: ConfigData,
    pub config: Config,
    pub services: [WantedService; 2],
    pub groups: Vec<WantedGroup>,
    /// What every set carries besides its selector's labels.
    pub set_marks: Marks,
    pub namespaces: Vec<WantedNamespace>,
    pub coordinator: Result<Option<Box<coordinator::WantedCoordinator>>, Vec<Invalid>>,
    pub etcd: Result<Option<Box<WantedEtcd>>, Vec<Invalid>>,
    pub aggregators: Result<Option<Box<WantedAggregators>>, Vec<Invalid>>,
    /// Whether `spec.rules` can be applied.
    pub rules: Result<(), Vec<Invalid>>,
    pub backups: Result<Option<Box<WantedBackups>>, Vec<Invalid>>,
    pub downsampling: Option<downsampling::LocalDownsampling>,
    pub settings: Result<settings::Settings, Vec<Invalid>>,
}

impl Desired {
    pub fn coordinators(&self) -> Option<&coordinator::WantedCoordinator> {
        self.coordinator.as_ref().ok()?.as_deref()
    }

    pub fn etcd(&self) -> Option<&WantedEtcd> {
        self.etcd.as_ref().ok()?.as_deref()
    }

    pub fn aggregators(&self) -> Option<&WantedAggregators> {
        self.aggregators.as_ref().ok()?.as_deref()
    }

    pub fn backups(&self) -> Option<&WantedBackups> {
        self.backups.as_ref().ok()?.as_deref()
    }

    /// Those of the parts.
    pub fn mistakes(&self) -> impl Iterator<Item = &Invalid> {
        let tiers = [self.coordinator.as_ref().err(), self.etcd.as_ref().err(), self.aggregators.as_ref().err()];
        let others = [self.settings.as_ref().err(), self.rules.as_ref().err(), self.backups.as_ref().err()];
        others.into_iter().chain(tiers).flatten().flatten()
    }
}
