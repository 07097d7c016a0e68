//! Running a cluster for years: its disks, hibernation, and what guards a rollout.

mod disks;
mod guarded_rollouts;
mod hibernation;
