//! A Kubernetes operator for M3DB: observe the world, plan without side effects, execute the plan.
//!
//! Each module imports only from those listed before it. The first five do no I/O and read no clock.

pub mod api;

pub mod m3;

pub mod render;

pub mod plan;

pub mod control;

pub mod clients;

pub mod observe;

pub mod execute;

pub mod operator;

pub mod cli;
