//! The real planner, run against a deterministic model of Kubernetes and M3 that knows which data is on which disk.
//! docs/internals/simulation.md describes the model, its rules and its limits.

mod checker;
mod incident;
mod manifest;
mod operator;
mod person;
mod policy;
pub mod seed;
mod simulation;
mod world;

pub use checker::{Rule, Violation};
pub use incident::{Fault, Incident};
pub use manifest::{Edit, Identity, Manifest, Release, SecondNamespace};
pub use operator::{Defence, Without};
pub use policy::{Policy, Steps};
pub use simulation::{Pace, Simulation};
pub use world::{Platform, Post, Refused, Seat, TierFault};
