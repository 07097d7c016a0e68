//! The fields in which two objects differ.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::output::Tone;

#[derive(Serialize)]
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
    /// The field and what it has become, on one line.
    pub fn summary(&self) -> String {
        let (from, to) =
            (self.from.as_str().unwrap_or_default(), self.to.as_str().map_or(self.to.to_string(), Into::into));
        let mut added = to.lines().filter(|line| !from.lines().any(|known| known == *line));
        let value = added.next().filter(|_| !self.to.is_null()).map_or("(removed)", str::trim);
        format!("{}={}", self.field.trim_start_matches('.'), value.chars().take(60).collect::<String>())
    }

    pub fn text(&self) -> String {
        let shown = |value: &Value| value.as_str().filter(|it| !it.is_empty()).map_or(value.to_string(), Into::into);
        let (field, from, to) = (&self.field, shown(&self.from), shown(&self.to));
        let line = |tone: Tone, text: String| format!("  {}\n", tone.paint(&text));
        match (&self.from, &self.to) {
            _ if from.contains('\n') || to.contains('\n') => {
                let [from, to] = [&self.from, &self.to].map(|it| it.as_str().unwrap_or_default());
                let hunks = similar::TextDiff::from_lines(from, to).unified_diff().context_radius(2).to_string();
                let tone = |text: &str| match text.chars().next() {
                    Some('+') => Tone::Good,
                    Some('-') => Tone::Bad,
                    _ => Tone::Dim,
                };
                let lines: String = hunks.lines().map(|text| line(tone(text), format!("    {text}"))).collect();
                line(Tone::Busy, format!("~ {field}:")) + &lines
            }
            (Value::Null, _) => line(Tone::Good, format!("+ {field}: {to}")),
            (_, Value::Null) => line(Tone::Bad, format!("- {field}: {from}")),
            _ => line(Tone::Busy, format!("~ {field}: {from} → {to}")),
        }
    }
}
