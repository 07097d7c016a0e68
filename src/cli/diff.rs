//! The fields in which two objects differ.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::output::{Cell, Tone};

#[derive(Clone, Serialize)]
pub(super) struct Change {
    field: String,
    from: Value,
    to: Value,
}

pub(super) fn between(field: &str, from: &Value, to: &Value) -> Vec<Change> {
    match (from, to) {
        _ if from == to => Vec::new(),
        (Value::Object(old), Value::Object(new)) => {
            let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
            keys.into_iter().flat_map(|key| between(&format!("{field}.{key}"), &from[key], &to[key])).collect()
        }
        (Value::Array(old), Value::Array(new)) => (0..old.len().max(new.len()))
            .flat_map(|index| between(&format!("{field}[{index}]"), &from[index], &to[index]))
            .collect(),
        _ => vec![Change { field: field.into(), from: from.clone(), to: to.clone() }],
    }
}

impl Change {
    pub fn field(&self) -> &str {
        self.field.trim_start_matches('.')
    }

    /// The field and what it has become, on one line.
    pub fn summary(&self) -> String {
        let (from, to) =
            (self.from.as_str().unwrap_or_default(), self.to.as_str().map_or(self.to.to_string(), Into::into));
        let mut added = to.lines().filter(|line| !from.lines().any(|known| known == *line));
        let value = added.next().filter(|_| !self.to.is_null()).map_or("(removed)", str::trim);
        format!("{}={}", self.field(), value.chars().take(60).collect::<String>())
    }

    pub fn text(&self) -> String {
        self.lines().iter().map(|(tone, text)| format!("  {}\n", tone.paint(text))).collect()
    }

    pub fn lines(&self) -> Vec<Cell> {
        let shown = |value: &Value| value.as_str().filter(|it| !it.is_empty()).map_or(value.to_string(), Into::into);
        let (field, from, to) = (self.field(), shown(&self.from), shown(&self.to));
        match (&self.from, &self.to) {
            _ if from.contains('\n') || to.contains('\n') => {
                let [from, to] = [&self.from, &self.to].map(|it| it.as_str().unwrap_or_default());
                let hunks = similar::TextDiff::from_lines(from, to).unified_diff().context_radius(2).to_string();
                let tone = |text: &str| match text.chars().next() {
                    Some('+') => Tone::Good,
                    Some('-') => Tone::Bad,
                    _ => Tone::Dim,
                };
                let lines = hunks.lines().map(|text| (tone(text), format!("    {text}")));
                [(Tone::Busy, format!("~ {field}:"))].into_iter().chain(lines).collect()
            }
            (Value::Null, _) => vec![(Tone::Good, format!("+ {field}: {to}"))],
            (_, Value::Null) => vec![(Tone::Bad, format!("- {field}: {from}"))],
            _ => vec![(Tone::Busy, format!("~ {field}: {from} → {to}"))],
        }
    }
}
