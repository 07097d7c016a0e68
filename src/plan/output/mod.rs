//! What a plan is made of.

mod action;
mod blocked;
mod builder;
mod object;
mod outcomes;
mod proposal;
mod rollout_record;
mod target;
mod tier_action;
mod traits;
mod wording;

pub use action::{Action, Cleanup, CoordinatorChange, Purpose, delete};
pub use blocked::{Blocked, Verdict, frozen};
pub use builder::{Collected, PlanBuilder};
pub use object::Object;
pub use outcomes::{Halt, NeedsConsent, RetentionChange};
pub use proposal::{Disruption, Exemption, Proposal, subject};
pub use rollout_record::RolloutRecord;
pub use target::{Kind, Target};
pub use tier_action::{EtcdCall, TierAction};
pub use traits::Backend;
pub use wording::{budget_key, is_budget_key, pod_names, template_key};
