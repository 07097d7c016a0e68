//! A Kubernetes operator for M3DB: observe the world, plan without side effects, execute the plan.
//!
//! Each module imports only from those listed before it. The first five do no I/O and read no clock.

// The plugin alone uses only part of what it shares with the operator.
#![cfg_attr(not(feature = "operator"), allow(dead_code, unused_imports))]

pub mod api;

pub mod m3;

pub mod render;

pub mod plan;

pub mod control;

pub mod clients;

pub mod bucket;

pub mod observe;

#[cfg(feature = "operator")]
mod execute;

#[cfg(feature = "operator")]
pub mod mover;

#[cfg(feature = "operator")]
pub mod operator;

pub mod cli;
