//! The planner's tests: stories that can be read, and seeds that nobody would think of.

mod answers;
mod consent;
mod day_two;
mod faults;
mod life;
mod obstacles;
mod order;
mod plugin;
mod regressions;
mod rollouts;
mod seeds;
mod stalls;
mod story;
mod tiers;
