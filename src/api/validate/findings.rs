//! What is wrong with a spec, and the checks that many of its fields share.

use crate::api::{StringMap, quantity};
use k8s_openapi::api::core::v1::ResourceRequirements;
use std::collections::BTreeSet;
use std::fmt;

pub mod limits {
    /// What leaves room for `-rep9` and a revision hash in a label of 63 characters.
    pub const CLUSTER_NAME: usize = 47;
    pub const GROUPS: usize = 10;
    pub const NODES_PER_GROUP: i32 = 1024;
    pub const SHARDS: i32 = 65_536;
    pub const NAMESPACES: usize = 128;
    pub const NAMESPACE_NAME: usize = 200;
    pub const PODS: i32 = NODES_PER_GROUP * GROUPS as i32;
    pub const TOPICS: usize = 32;
    pub const STEPS: usize = 32;
    pub const WINDOWS: usize = 16;
    pub const HISTORY: i32 = 50;
    pub const MEASUREMENTS: i32 = 1000;
    pub const JSON_PATH: usize = 200;
}

/// A field, and what is wrong with it.
#[derive(Clone, Debug, PartialEq)]
pub struct Invalid {
    pub field: String,
    pub problem: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.field, self.problem)
    }
}

#[derive(Default)]
pub(super) struct Findings(pub Vec<Invalid>);

impl Findings {
    pub fn require(&mut self, holds: bool, field: impl fmt::Display, problem: impl fmt::Display) {
        if !holds {
            self.0.push(Invalid::new(field.to_string(), problem.to_string()));
        }
    }

    pub fn image(&mut self, field: &str, image: &str, example: &str) {
        let is_image = !image.is_empty() && !image.contains(char::is_whitespace);
        self.require(is_image, field, format_args!("must name an image, such as {example}"));
    }

    pub fn one_of(&mut self, field: &str, value: Option<&str>, allowed: &[&str]) {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            self.require(allowed.contains(&value), field, format!("is {value:?}; use {}", allowed.join(" or ")));
        }
    }

    pub fn unique<'a>(&mut self, field: &str, reserved: &[&'a str], names: impl Iterator<Item = &'a String>) {
        let mut seen: BTreeSet<&str> = reserved.iter().copied().collect();
        for name in names {
            self.require(seen.insert(name), field, format!("uses the name {name:?}, which is taken; rename one"));
        }
    }

    pub fn resources(&mut self, at: &str, resources: Option<&ResourceRequirements>) {
        let resources = resources.cloned().unwrap_or_default();
        let (requests, limits) = (resources.requests.unwrap_or_default(), resources.limits.unwrap_or_default());
        for (kind, amounts) in [("requests", &requests), ("limits", &limits)] {
            for (name, amount) in amounts {
                let field = format!("{at}.{kind}.{name}");
                let value = quantity::millis(&amount.0);
                self.require(value.is_some(), &field, format!("is {:?}; use a quantity such as 500m or 4Gi", amount.0));
                let limit = limits.get(name).and_then(|limit| quantity::millis(&limit.0));
                self.require(
                    limit.is_none() || value <= limit,
                    &field,
                    "is above its limit; lower it or raise the limit",
                );
            }
        }
    }

    pub fn keys(&mut self, field: &str, map: &StringMap) {
        for key in map.keys() {
            self.require(is_label_key(key), field, format!("has the key {key:?}, which Kubernetes does not allow"));
        }
    }

    pub fn labels(&mut self, field: &str, map: &StringMap) {
        self.keys(field, map);
        for (key, value) in map.iter() {
            self.require(is_label_value(value), format!("{field}[{key}]"), format!("is {value:?}; {LABEL_RULE}"));
        }
    }
}

pub(super) const LABEL_RULE: &str = "use up to 63 letters, digits, '-', '_' or '.', with a letter or digit at each end";

pub(super) fn is_label_value(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.is_empty()
        || (text.len() <= 63
            && text.starts_with(alphanumeric)
            && text.ends_with(alphanumeric)
            && text.chars().all(|c| alphanumeric(c) || "-_.".contains(c)))
}

pub(super) fn is_subdomain(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && part.trim_matches('-') == part
            && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    };
    text.len() <= 253 && text.split('.').all(is_part)
}

pub(super) fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').unwrap_or(("a", text));
    is_subdomain(prefix) && !name.is_empty() && is_label_value(name)
}
