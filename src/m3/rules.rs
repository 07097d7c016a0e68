//! The downsampling rules that coordinators read live from etcd. A rule is a row of snapshots, each with the time from
//! which it holds, so that all coordinators change at one instant.

use prost::Message;

use super::DecodeError;

const NAMESPACE: &str = "default";
/// Tells our rule set from one that somebody else has put there.
const OURS: &str = "m3db-operator";

#[derive(Clone, PartialEq, Message)]
pub struct RuleSet {
    #[prost(string, tag = "1")]
    uuid: String,
    #[prost(string, tag = "2")]
    namespace: String,
    #[prost(message, repeated, tag = "7")]
    pub mapping: Vec<Rule>,
    #[prost(message, repeated, tag = "8")]
    pub rollup: Vec<Rule>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Rule {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub snapshots: Vec<Snapshot>,
}

/// Of either kind of rule.
#[derive(Clone, PartialEq, Message)]
pub struct Snapshot {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(bool, tag = "2")]
    pub is_removed: bool,
    #[prost(int64, tag = "3")]
    pub cutover_nanos: i64,
    #[prost(string, tag = "4")]
    pub filter: String,
    /// A mapping's aggregations, packed, or a rollup's one target.
    #[prost(bytes, tag = "8")]
    method: Vec<u8>,
    /// Of a mapping.
    #[prost(message, repeated, tag = "9")]
    policies: Vec<Policy>,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Policy {
    #[prost(message, required, tag = "1")]
    resolution: Resolution,
    /// A message with the nanoseconds as its first field, as prost reads a number.
    #[prost(message, required, tag = "2")]
    retention_nanos: i64,
}

#[derive(Clone, Copy, PartialEq, Message)]
struct Resolution {
    #[prost(int64, tag = "1")]
    window_nanos: i64,
    #[prost(int64, tag = "2")]
    precision_nanos: i64,
}

#[derive(Clone, PartialEq, Message)]
struct Target {
    #[prost(message, required, tag = "1")]
    pipeline: Pipeline,
    #[prost(message, repeated, tag = "2")]
    policies: Vec<Policy>,
}

#[derive(Clone, PartialEq, Message)]
struct Pipeline {
    #[prost(message, repeated, tag = "1")]
    steps: Vec<Step>,
}

#[derive(Clone, PartialEq, Message)]
struct Step {
    /// 2 for a transformation, and 3 for a rollup.
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(message, optional, tag = "3")]
    transformation: Option<i32>,
    #[prost(message, optional, tag = "4")]
    rollup: Option<Rollup>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Rollup {
    #[prost(string, tag = "1")]
    pub metric_name: String,
    #[prost(string, repeated, tag = "2")]
    pub group_by: Vec<String>,
    #[prost(int32, repeated, tag = "3")]
    pub aggregations: Vec<i32>,
}

#[derive(Clone, PartialEq, Message)]
struct Namespaces {
    #[prost(message, repeated, tag = "1")]
    namespaces: Vec<Namespace>,
}

#[derive(Clone, PartialEq, Message)]
struct Namespace {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(bytes, repeated, tag = "2")]
    snapshots: Vec<Vec<u8>>,
}

/// The list of rule sets with ours in it, unless it is there.
pub fn listing_ours(stored: &[u8]) -> Result<Option<Vec<u8>>, DecodeError> {
    let mut listed = Namespaces::decode(stored)?;
    let is_missing = listed.namespaces.iter().all(|it| it.name != NAMESPACE);
    listed.namespaces.push(Namespace { name: NAMESPACE.into(), snapshots: vec![1_i32.encode_to_vec()] });
    Ok(is_missing.then(|| listed.encode_to_vec()))
}

impl Policy {
    /// A coordinator finds the namespace by the whole policy, whose precision is the largest unit that fits.
    pub fn new(window_nanos: i64, retention_nanos: i64) -> Self {
        let (second, hour) = (1_000_000_000, 3_600_000_000_000);
        let units = [24 * hour, hour, 60 * second, second, 1_000_000, 1000];
        let precision_nanos = units.into_iter().find(|unit| window_nanos % unit == 0).unwrap_or(1);
        Self { resolution: Resolution { window_nanos, precision_nanos }, retention_nanos }
    }
}

impl Snapshot {
    pub fn mapping(name: &str, filter: &str, aggregation: u8, policies: Vec<Policy>) -> Self {
        Self { name: name.into(), filter: filter.into(), method: vec![aggregation], policies, ..Default::default() }
    }

    pub fn rollup(
        name: &str,
        filter: &str,
        transformation: Option<i32>,
        rollup: Rollup,
        policies: Vec<Policy>,
    ) -> Self {
        let first = transformation.map(|_| Step { kind: 2, transformation, rollup: None });
        let steps = first.into_iter().chain([Step { kind: 3, transformation: None, rollup: Some(rollup) }]).collect();
        let method = Target { pipeline: Pipeline { steps }, policies }.encode_to_vec();
        Self { name: name.into(), filter: filter.into(), method, ..Default::default() }
    }

    fn all_policies(&self) -> Vec<Policy> {
        let of_target = || Target::decode(&*self.method).map(|it| it.policies).unwrap_or_default();
        if self.policies.is_empty() { of_target() } else { self.policies.clone() }
    }

    /// The first moment from `earliest` on at which all its windows begin. One that it covered in part would be wrong.
    fn next_start(&self, earliest: i64) -> i64 {
        next_common_start(self.all_policies().iter().map(|it| it.resolution.window_nanos), earliest)
    }
}

/// The first multiple of all these lengths from `earliest` on.
pub fn next_common_start(lengths: impl Iterator<Item = i64>, earliest: i64) -> i64 {
    let divisor = |mut a: i64, mut b: i64| {
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a
    };
    let common = lengths.filter(|it| *it > 0).fold(1, |all: i64, it| (all / divisor(all, it)).saturating_mul(it));
    earliest.saturating_add((common - earliest.rem_euclid(common)) % common)
}

impl RuleSet {
    /// `None` for one that is not ours.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::decode(bytes).ok().filter(|it| it.uuid == OURS)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        Self { uuid: OURS.into(), namespace: NAMESPACE.into(), ..self.clone() }.encode_to_vec()
    }

    /// Those that hold, or will.
    pub fn count(&self) -> u32 {
        self.mapping
            .iter()
            .chain(&self.rollup)
            .filter(|it| it.snapshots.last().is_some_and(|it| !it.is_removed))
            .count() as u32
    }

    /// The set that has these rules from their next windows on, unless this one has.
    pub fn towards(&self, mapping: &[Snapshot], rollup: &[Snapshot], now_nanos: i64, earliest: i64) -> Option<Self> {
        let (mapping, rollup) =
            (towards(&self.mapping, mapping, now_nanos, earliest), towards(&self.rollup, rollup, now_nanos, earliest));
        (mapping.is_some() || rollup.is_some()).then(|| Self {
            mapping: mapping.unwrap_or_else(|| self.mapping.clone()),
            rollup: rollup.unwrap_or_else(|| self.rollup.clone()),
            ..self.clone()
        })
    }
}

fn towards(stored: &[Rule], wanted: &[Snapshot], now_nanos: i64, earliest: i64) -> Option<Vec<Rule>> {
    let mut rules = stored.to_vec();
    let new = wanted.iter().filter(|it| stored.iter().all(|rule| rule.name != it.name));
    rules.extend(new.map(|it| Rule { name: it.name.clone(), snapshots: Vec::new() }));
    let mut has_changed = false;
    for rule in &mut rules {
        let last = rule.snapshots.last().map(|it| Snapshot { cutover_nanos: 0, ..it.clone() });
        let removed = || Some(Snapshot { is_removed: true, ..last.clone()? });
        let Some(next) = wanted.iter().find(|it| it.name == rule.name).cloned().or_else(removed) else { continue };
        if Some(&next) != last.as_ref() {
            let current = rule.snapshots.iter().rfind(|it| it.cutover_nanos <= now_nanos).cloned();
            let cutover_nanos = next.next_start(earliest);
            rule.snapshots = current.into_iter().chain([Snapshot { cutover_nanos, ..next }]).collect();
            has_changed = true;
        }
    }
    rules.retain(|rule| rule.snapshots.last().is_some_and(|it| !it.is_removed || it.cutover_nanos > now_nanos));
    has_changed.then_some(rules)
}
