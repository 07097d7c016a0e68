//! The rules that several stages share. Nothing here adds to a plan.

mod approval;
mod data;
mod health;
mod indexes;
mod placement;
mod room;
mod rules;
mod spec;
mod tiers;
mod volumes;
mod window;
mod writes;

pub use approval::{awaiting_approval, resize_approved, unapproved};
pub use data::data_can_be_refilled;
pub use health::{
    coordinator_trouble, coordinators_connected, group_healthy, no_shards_moving, other_groups_healthy, shards_moving,
};
pub use indexes::{index_restart, indexes_loaded, other_indexes_loaded};
pub use placement::{awaiting_quorum, mismatch, placement_is_ours, topology_unknown};
pub use room::room_after_shrink;
pub use rules::{AFFINITY_ADVICE, MOVE_ADVICE, ROLLUP_ADVICE, accepted_rules, inexact_rules};
pub use spec::{invalid, legacy_operator_stopped, unusable_certificate};
pub use tiers::{aggregators_not_up, other_disturbed_tier, other_tiers_healthy, waiting_for_tier};
pub use volumes::{leftover, set_can_change};
pub use window::{restart_may_go_on, window_open};
pub use writes::write_refused;
