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

/// The rest of the query from each metric's name on. Only those have an underscore, and are no function, label or value.
fn metrics(query: &str) -> impl Iterator<Item = &str> {
    let is_word = |c: char| c.is_alphanumeric() || "_$".contains(c);
    let is_outside = |before: &str, open: &str, close: char| before.rfind(open) <= before.rfind(close);
    let starts = (0..query.len()).map(|at| query.split_at(at)).filter(move |(before, rest)| {
        let name = selector(rest).0;
        !before.ends_with(is_word)
            && name.contains('_')
            && !rest[name.len()..].starts_with('(')
            && is_outside(before, "{", '}')
            && is_outside(before, "by (", ')')
    });
    starts.map(|(_, rest)| rest)
}

impl Scrape {
    pub fn parse(text: &str) -> Self {
        Self(BTreeMap::new()).and(text, &[])
    }

    /// With another target's metrics, to which Prometheus adds these labels.
    pub fn and(mut self, text: &str, added: &[&str]) -> Self {
        for (name, labels) in text.lines().filter(|line| !line.starts_with('#')).map(selector) {
            let known = self.0.entry(name.into()).or_default();
            for (label, value) in labels.into_iter().map(|(label, value)| (label.to_owned(), value)) {
                let label = if added.contains(&label.as_str()) { format!("exported_{label}") } else { label };
                known.entry(label).or_default().insert(value.into());
            }
            known.extend(added.iter().map(|label| (label.to_string(), BTreeSet::new())));
        }
        self
    }

    /// The operator's own.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(|name| name.strip_prefix(PREFIX))
    }

    /// `shown` are the labels that a legend or a summary takes from the result.
    pub fn check(&self, query: &str, shown: &[&str]) -> Result<()> {
        let grouped: Vec<_> = between(query, "by (", ")").flat_map(|list| list.split(',')).map(str::trim).collect();
        ensure!(metrics(query).next().is_some(), "{query} names no metric");
        ensure!(grouped.is_empty() || shown.iter().all(|label| grouped.contains(label)), "{query} drops {shown:?}");
        for (name, matchers) in metrics(query).map(selector) {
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
