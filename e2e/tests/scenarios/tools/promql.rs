//! Checks the names in a query against a scrape. Prometheus itself answers a wrong name with an empty result.

use std::collections::{BTreeMap, BTreeSet};

use e2e::prelude::*;

const PREFIX: &str = "m3db_operator_";
/// A scrape has only the current values of these.
const OPEN_LABELS: [&str; 2] = ["state", "gate"];

/// Each metric's labels, and their values.
pub struct Scrape(BTreeMap<String, BTreeMap<String, BTreeSet<String>>>);

/// `name{a="1", b=~"2|3"} rest` as its name, and each label with its value.
fn selector(text: &str) -> (&str, Vec<(&str, &str)>) {
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
    let inside = rest.strip_prefix('{').and_then(|rest| rest.split('}').next()).unwrap_or_default();
    let matchers = inside.split(',').filter_map(|matcher| matcher.split_once('"'));
    (name, matchers.map(|(label, value)| (label.trim_matches([' ', '=', '~', '!']), value.trim_matches('"'))).collect())
}

/// What lies between each `open` and the next `close`.
pub fn between<'a>(text: &'a str, open: &'a str, close: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(open).skip(1).filter_map(move |rest| rest.split(close).next()).map(str::trim)
}

impl Scrape {
    pub fn parse(text: &str) -> Self {
        let mut scrape = Self(BTreeMap::new());
        for (name, labels) in text.lines().filter(|line| line.starts_with(PREFIX)).map(selector) {
            let known = scrape.0.entry(name.into()).or_default();
            for (label, value) in labels {
                known.entry(label.into()).or_default().insert(value.into());
            }
        }
        scrape
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(|name| &name[PREFIX.len()..])
    }

    /// `shown` are the labels that a legend or a summary takes from the result.
    pub fn check(&self, query: &str, shown: &[&str]) -> Result<()> {
        let grouped: Vec<_> = between(query, "by (", ")").flat_map(|list| list.split(',')).map(str::trim).collect();
        ensure!(query.contains(PREFIX), "{query} names no metric of ours");
        ensure!(grouped.is_empty() || shown.iter().all(|label| grouped.contains(label)), "{query} drops {shown:?}");
        for (name, matchers) in query.match_indices(PREFIX).map(|(at, _)| selector(&query[at..])) {
            let labels = self.0.get(name).with_context(|| format!("there is no metric {name}"))?;
            let values = |label: &str| labels.get(label).with_context(|| format!("{name} has no label {label}"));
            for label in grouped.iter().chain(shown) {
                values(label)?;
            }
            for (label, choices) in matchers {
                let values = values(label)?;
                let is_fixed = !choices.starts_with('$') && !OPEN_LABELS.contains(&label);
                let is_known = choices.split('|').all(|choice| values.contains(choice));
                ensure!(!is_fixed || is_known, "{name} has {label} {values:?}, not {choices}");
            }
        }
        Ok(())
    }
}
