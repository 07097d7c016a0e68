//! Series and the ways to ask for them. Times are Unix milliseconds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub type Tags = BTreeMap<String, String>;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Series {
    pub id: String,
    pub tags: Tags,
    pub points: BTreeMap<i64, f64>,
}

impl Series {
    pub fn with_point(tags: Tags, time: i64, value: f64) -> Self {
        let pairs: Vec<_> = tags.iter().map(|(name, value)| format!("{name}={value:?}")).collect();
        Self { id: format!("{{{}}}", pairs.join(",")), tags, points: [(time, value)].into() }
    }

    /// The points from `start` up to, but without, `end`.
    pub fn between(&self, start: i64, end: i64) -> Self {
        let points = self.points.range(start..end.max(start)).map(|(time, value)| (*time, *value));
        Self { id: self.id.clone(), tags: self.tags.clone(), points: points.collect() }
    }
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Selection {
    /// Tags that must have these values. An absent tag counts as empty.
    pub equal: Vec<(String, String)>,
    pub start: i64,
    pub end: i64,
}

impl Selection {
    pub fn apply(&self, series: &Series) -> Option<Series> {
        let mut wanted = self.equal.iter();
        wanted
            .all(|(name, value)| series.tags.get(name).map_or("", String::as_str) == value)
            .then(|| series.between(self.start, self.end))
            .filter(|series| !series.points.is_empty())
    }
}

/// Reads `name`, `name{a="b"}` or `{a="b"}`, which with a range is all the PromQL that the stand-in knows.
pub fn parse_selector(query: &str) -> Option<Vec<(String, String)>> {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_:".contains(c));
    let (metric, mut rest) = match query.trim().split_once('{') {
        Some((metric, rest)) => (metric.trim(), rest.strip_suffix('}')?.trim()),
        None => (query.trim(), ""),
    };
    let mut equal = Vec::new();
    if !metric.is_empty() {
        equal.push(("__name__".to_owned(), metric.to_owned()));
    }
    while !rest.is_empty() {
        let (name, quoted) = rest.split_once('=').filter(|(name, _)| is_name(name.trim()))?;
        let (value, after) = quoted.trim_start().strip_prefix('"')?.split_once('"')?;
        equal.push((name.trim().to_owned(), value.to_owned()));
        rest = after.trim_start_matches([',', ' ']);
    }
    (is_name(metric) && !equal.is_empty()).then_some(equal)
}

/// Reads Unix seconds or RFC 3339.
pub fn parse_time(text: &str) -> Option<i64> {
    let time = match text.parse::<f64>() {
        Ok(seconds) if seconds.is_finite() => jiff::Timestamp::from_millisecond((seconds * 1000.0).round() as i64),
        _ => text.parse(),
    };
    time.ok().map(jiff::Timestamp::as_millisecond)
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// Go writes a whole float without a fraction.
pub fn json_number(value: f64) -> serde_json::Value {
    if value.fract() == 0.0 && value.abs() < 1e15 { (value as i64).into() } else { value.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_equality_selectors_are_understood() {
        let pairs = [("__name__", "up"), ("a", "x,y"), ("b", "")];
        let expected = pairs.map(|(name, value)| (name.to_owned(), value.to_owned()));
        assert_eq!(parse_selector(r#"up{a="x,y", b = ""}"#).unwrap(), expected);
        for query in ["", "{}", "sum(up)", r#"up{a!="x"}"#, r#"up{a=~"x"}"#, "up{a"] {
            assert_eq!(parse_selector(query), None, "{query}");
        }
    }
}
