//! The Kubernetes objects that run M3.

pub mod config_maps;
pub mod coordinators;
pub mod ensure;
pub mod etcd_access;
pub mod hibernation;
pub mod network_policy;
pub mod node_sets;
pub mod orphans;
pub mod pod_defaults;
pub mod pulls;
pub mod seats;
pub mod services;
pub mod silent_pods;

pub use node_sets::SetWork;
