//! The planner's tests: stories that can be read, and seeds that nobody would think of.

mod life;
mod story;
