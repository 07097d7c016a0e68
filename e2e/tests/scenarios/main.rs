//! The end-to-end scenarios, a module per topic. `scripts/test` runs them in the lab.

mod adoption;
mod answers;
mod applying;
mod chart;
mod create;
mod day_two;
mod delete;
mod examples;
mod exclusive;
mod faults;
mod install;
mod lifecycle;
mod manifests;
mod namespaces;
mod obstacles;
mod own_config;
mod plugin;
mod recorded;
mod refusals;
mod repair;
mod resize;
mod rollouts;
mod settings;
mod tools;
mod upgrade;
