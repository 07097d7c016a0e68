//! The end-to-end scenarios, a module per topic. `scripts/test` runs them in the lab.

mod chart;
mod create;
mod delete;
mod examples;
mod exclusive;
mod install;
mod lifecycle;
mod refusals;
mod resize;
mod upgrade;
