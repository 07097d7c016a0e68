//! Which tiers `undo` sets back, and to which of their revisions.

use crate::api::{HistoryEntry, Outcome, Status, Tier, last_completed};

pub(super) struct Return<'a> {
    pub tier: Tier,
    /// The spec's revision.
    pub from: &'a str,
    pub to: &'a HistoryEntry,
    /// The one that last completed, unless that is where it goes.
    pub leaves: Option<&'a HistoryEntry>,
}

impl Return<'_> {
    pub fn target(&self) -> String {
        format!("revision {} of the {} (number {})", self.to.revision, self.tier.name(), self.to.number)
    }
}

/// Unless the user says which: each tier that has not reached the spec, or else the one that changed last.
pub(super) fn returns<'a>(status: &'a Status, tier: Option<Tier>, wanted: Option<&str>) -> Vec<Return<'a>> {
    let coordinators = status.coordinators.iter().map(|it| (Tier::Coordinators, &it.revision, &it.history));
    let tiers = coordinators.chain([(Tier::Nodes, &status.revision, &status.history)]);
    let candidates = tiers.filter(|(it, ..)| tier.is_none_or(|tier| tier == *it)).filter_map(|(it, from, history)| {
        let has_numbers = tier.is_some() || it == Tier::Nodes;
        let to = history.iter().rfind(|entry| match wanted {
            Some(wanted) => entry.revision == wanted || (has_numbers && entry.number.to_string() == wanted),
            None => entry.outcome == Outcome::Completed && entry.revision != *from,
        })?;
        Some(Return { tier: it, from, to, leaves: last_completed(history).filter(|it| it.revision != to.revision) })
    });
    let (unreached, reached): (Vec<_>, Vec<_>) = candidates.partition(|it| it.leaves.is_none());
    match unreached.is_empty() {
        true => reached.into_iter().max_by_key(|it| it.leaves.map(|entry| &entry.time)).into_iter().collect(),
        false => unreached,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::CoordinatorsStatus;

    /// Each tier has a first revision, and a second that began at this time and came to this.
    fn chosen(nodes: (&str, Outcome), coordinators: (&str, Outcome), wanted: Option<&str>) -> Vec<Tier> {
        let history = |(time, outcome): (&str, Outcome)| {
            let first =
                HistoryEntry { number: 1, revision: "a".into(), outcome: Outcome::Completed, ..Default::default() };
            vec![
                first,
                HistoryEntry { number: 2, revision: "b".into(), time: time.into(), outcome, ..Default::default() },
            ]
        };
        let tier = CoordinatorsStatus { revision: "b".into(), history: history(coordinators), ..Default::default() };
        let status =
            Status { revision: "b".into(), history: history(nodes), coordinators: Some(tier), ..Default::default() };
        returns(&status, None, wanted).iter().map(|it| it.tier).collect()
    }

    #[test]
    fn what_has_not_come_up_goes_back_and_otherwise_what_changed_last() {
        use Outcome::{Completed, Failed, InProgress};
        assert_eq!(chosen(("2", Completed), ("1", InProgress), None), [Tier::Coordinators]);
        assert_eq!(chosen(("1", Failed), ("2", Completed), None), [Tier::Nodes]);
        assert_eq!(chosen(("1", Failed), ("1", Failed), None), [Tier::Coordinators, Tier::Nodes]);
        assert_eq!(chosen(("1", Completed), ("2", Completed), None), [Tier::Coordinators]);
        assert_eq!(chosen(("1", Completed), ("2", Failed), Some("1")), [Tier::Nodes]);
    }
}
