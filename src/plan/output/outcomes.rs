//! What one stage tells a later one.

use std::collections::BTreeSet;
use std::ops::BitOr;

/// What has to be settled before the later stages can plan.
pub enum Halt {
    NoEtcdYet,
    AggregatorKeys,
    ForeignKeys,
    InexactRules,
    NoValidNamespace,
    Finalizer,
    Adoption,
    Rewind,
    Certificate,
    Restore,
    VolumesUnfilled,
    NewerDefaults,
}

/// What a stage needs `accept-data-loss` for. Dropping it would remove the consent while it has work to cover.
#[must_use]
#[derive(Default)]
pub struct NeedsConsent {
    pub is_needed: bool,
    /// The host IDs whose data would go with a restart that is due.
    pub at_stake: BTreeSet<String>,
}

impl BitOr for NeedsConsent {
    type Output = Self;

    fn bitor(mut self, other: Self) -> Self {
        self.at_stake.extend(other.at_stake);
        Self { is_needed: self.is_needed || other.is_needed, ..self }
    }
}

/// How far a change of retention has come, which the restarts for it must not overtake.
#[derive(Clone, Copy, Default)]
pub struct RetentionChange {
    pub is_waiting: bool,
    /// A namespace is about to change, and a restart before that would take a set's mark for it away.
    pub is_next: bool,
}
