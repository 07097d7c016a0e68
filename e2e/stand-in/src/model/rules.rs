//! The downsampling rules in etcd, and the streams that they make of a series.

use prost::Message;

use super::{
    series::Tags,
    windows::{Policy, Stream, Transform},
};

#[derive(Clone, Message)]
pub struct Namespaces {
    /// Of each, prost reads the first field, which is its name.
    #[prost(message, repeated, tag = "1")]
    pub names: Vec<String>,
}

#[derive(Clone, Message)]
pub struct RuleSet {
    #[prost(message, repeated, tag = "7")]
    mapping: Vec<Rule>,
    #[prost(message, repeated, tag = "8")]
    rollup: Vec<Rule>,
}

#[derive(Clone, Message)]
struct Rule {
    #[prost(message, repeated, tag = "2")]
    snapshots: Vec<Snapshot>,
}

#[derive(Clone, Message)]
struct Snapshot {
    #[prost(bool, tag = "2")]
    tombstoned: bool,
    #[prost(int64, tag = "3")]
    cutover_nanos: i64,
    #[prost(string, tag = "4")]
    filter: String,
    /// A mapping's functions, packed, or a rollup's target.
    #[prost(bytes, tag = "8")]
    method: Vec<u8>,
    #[prost(message, repeated, tag = "9")]
    policies: Vec<StoragePolicy>,
}

/// Each part is a message with the nanoseconds as its first field.
#[derive(Clone, Message)]
struct StoragePolicy {
    #[prost(message, required, tag = "1")]
    resolution: i64,
    #[prost(message, required, tag = "2")]
    retention: i64,
}

#[derive(Message)]
struct Target {
    #[prost(message, required, tag = "1")]
    pipeline: Pipeline,
    #[prost(message, repeated, tag = "2")]
    policies: Vec<StoragePolicy>,
}

#[derive(Message)]
struct Pipeline {
    #[prost(message, repeated, tag = "1")]
    steps: Vec<Step>,
}

#[derive(Message)]
struct Step {
    #[prost(message, optional, tag = "3")]
    transformation: Option<i32>,
    #[prost(message, optional, tag = "4")]
    rollup: Option<Rollup>,
}

#[derive(Message)]
struct Rollup {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, repeated, tag = "2")]
    group_by: Vec<String>,
    #[prost(int32, repeated, tag = "3")]
    functions: Vec<i32>,
}

impl RuleSet {
    /// `defaults` are the policies that take every series by `Last`, unless a mapping rule has the same.
    pub fn streams(&self, tags: &Tags, defaults: impl Iterator<Item = Policy>, now: i64) -> Vec<Stream> {
        let mut streams = Vec::new();
        for rule in matching(&self.mapping, tags, now) {
            let function = rule.method.first().map_or(Stream::LAST, |it| (*it).into());
            streams.extend(rule.policies.iter().map(|it| Stream::new(tags.clone(), it.in_millis(), function)));
        }
        let unmapped: Vec<_> = defaults.filter(|policy| streams.iter().all(|it| it.policy != *policy)).collect();
        streams.extend(unmapped.into_iter().map(|policy| Stream::new(tags.clone(), policy, Stream::LAST)));
        for target in matching(&self.rollup, tags, now).filter_map(|rule| Target::decode(&*rule.method).ok()) {
            streams.extend(target.policies.iter().filter_map(|it| target.pipeline.stream(tags, it.in_millis())));
        }
        streams
    }
}

fn matching<'a>(rules: &'a [Rule], tags: &'a Tags, now: i64) -> impl Iterator<Item = &'a Snapshot> {
    let holding =
        rules.iter().filter_map(move |it| it.snapshots.iter().rfind(|it| it.cutover_nanos / 1_000_000 <= now));
    holding.filter(|rule| !rule.tombstoned && matches(&rule.filter, tags))
}

/// Of M3's patterns it knows plain text, and one `*`.
fn matches(filter: &str, tags: &Tags) -> bool {
    filter.split_whitespace().all(|pair| {
        let (name, pattern) = pair.split_once(':').unwrap_or_default();
        tags.get(name).is_some_and(|value| match pattern.split_once('*') {
            Some((start, end)) => value.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => value == pattern,
        })
    })
}

impl StoragePolicy {
    fn in_millis(&self) -> Policy {
        Policy::from_nanos(self.resolution, self.retention)
    }
}

impl Pipeline {
    fn stream(&self, tags: &Tags, policy: Policy) -> Option<Stream> {
        let rollup = self.steps.iter().find_map(|step| step.rollup.as_ref())?;
        let kept = rollup.group_by.iter().map(|name| Some((name.clone(), tags.get(name)?.clone())));
        let mut result: Tags = kept.collect::<Option<_>>()?;
        result.extend([("__name__".into(), rollup.name.clone()), ("__rollup__".into(), "true".into())]);
        let function = *rollup.functions.first()?;
        Some(match self.steps.first()?.transformation {
            Some(kind) => Stream {
                transform: Some(Transform { kind, result, function }),
                ..Stream::new(tags.clone(), policy, Stream::LAST)
            },
            None => Stream::new(result, policy, function),
        })
    }
}
