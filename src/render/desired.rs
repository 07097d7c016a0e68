//! What a spec asks for.

use super::config::Config;
use super::config_map::ConfigData;
use super::group::WantedGroup;
use super::metadata::Marks;
use super::namespace::WantedNamespace;
use super::service::WantedService;
use super::{coordinator, downsampling, settings};

/// All that follows from one valid spec. It is computed once for each generation, not for each plan.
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
    pub coordinator: Option<coordinator::WantedCoordinator>,
    pub downsampling: Option<downsampling::LocalDownsampling>,
    pub settings: settings::Settings,
}
