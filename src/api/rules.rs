//! `spec.rules`: which series are downsampled into which namespaces, and how.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Rules {
    /// Each keeps the series that it matches, with one point for each window.
    pub mapping: Vec<MappingRule>,
    /// Each joins the series that it matches into fewer, under a new name.
    pub rollup: Vec<RollupRule>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct MappingRule {
    /// Unique among the mapping rules.
    pub name: String,
    /// `label:pattern` pairs with spaces between, all of which must match, such as `__name__:http_* job:api`.
    pub filter: String,
    /// One of `Last`, `Min`, `Max`, `Mean`, `Count`, `Sum`, `SumSq` and `Stdev`.
    pub aggregations: Vec<Function>,
    /// Downsampled namespaces of `spec.namespaces`. Each gives the rule its resolution and its retention.
    pub namespaces: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RollupRule {
    /// Unique among the rollup rules.
    pub name: String,
    /// As in a mapping rule.
    pub filter: String,
    /// For counters: `Increase` or `PerSecond`, taken of each series before they are joined.
    pub transform: Option<Transform>,
    /// The name of the result, which also gets the label `__rollup__="true"`.
    pub metric_name: String,
    /// The labels that the result keeps. A series that lacks one of them is left out.
    pub group_by: Vec<String>,
    /// As in a mapping rule.
    pub aggregations: Vec<Function>,
    /// As in a mapping rule.
    pub namespaces: Vec<String>,
}

// The numbers here and below are M3's own.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum Function {
    Last = 1,
    Min = 2,
    Max = 3,
    Mean = 4,
    Count = 6,
    Sum = 7,
    SumSq = 8,
    Stdev = 9,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum Transform {
    PerSecond = 2,
    Increase = 3,
}

impl Rules {
    pub const MOST: usize = 256;
    pub const LONGEST_FILTER: usize = 1024;
}
