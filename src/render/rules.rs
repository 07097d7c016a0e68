//! From `spec.rules` to M3's rules, and the specs in which they could not give right answers.

use super::aggregator_config::Times;
use super::namespace::namespaces;
use crate::api::duration::{self, MINUTE};
use crate::api::{Invalid, Rules, SessionAffinity, Spec};
use crate::m3::namespace::{Options, Registry};
use crate::m3::rules::{Policy, Rollup, Snapshot};

/// A rule for a namespace up to this needs no longer wait than the aggregators already have, and so no restart.
const USUAL_WINDOW: i64 = 5 * MINUTE;

/// In nanoseconds.
#[derive(Clone, Copy)]
pub(super) struct Downsampled {
    pub window: i64,
    buffer_past: i64,
}

fn window(options: &Options) -> Option<i64> {
    options.aggregations().find_map(|it| Some(it.attributes?.resolution_nanos))
}

/// A namespace that takes raw writes is none, since a rule's points would mix with the samples.
pub(super) fn downsampled(spec: &Spec) -> impl Iterator<Item = (String, Downsampled)> {
    let valid: Vec<_> = namespaces(spec).into_iter().filter_map(|it| Some((it.name, it.settings.ok()?))).collect();
    let has_raw = valid.iter().any(|(_, it)| it.takes_raw_writes());
    let stand_in = valid.iter().filter_map(|(name, it)| Some((it.raw_rank?, name))).min_by_key(|it| it.0);
    let stand_in = stand_in.filter(|_| !has_raw).map(|(_, name)| name.clone());
    valid.into_iter().filter_map(move |(name, settings)| {
        let options =
            Some(settings.for_creation(Some(&name) == stand_in.as_ref())).filter(|it| !it.takes_raw_writes())?;
        Some((
            name,
            Downsampled { window: window(&options)?, buffer_past: options.retention_options?.buffer_past_nanos },
        ))
    })
}

pub(super) fn longest_transformed_window(spec: &Spec) -> i64 {
    let transformed = || spec.rules.iter().flat_map(|it| &it.rollup).filter(|rule| rule.transform.is_some());
    let counts = |name: &String, window| window <= USUAL_WINDOW || transformed().any(|it| it.namespaces.contains(name));
    downsampled(spec).filter(|(name, it)| counts(name, it.window)).map(|(_, it)| it.window).max().unwrap_or(0)
}

/// Rules in M3's own config count too, whatever they say.
pub fn may_transform(spec: &Spec) -> bool {
    let embedded = spec.config_overrides.get("coordinator").map(|it| &it["downsample"]);
    let dedicated = spec.coordinator.as_ref().and_then(|it| it.config_overrides.get("downsample"));
    let mut rollups = spec.rules.iter().flat_map(|it| &it.rollup);
    rollups.any(|rule| rule.transform.is_some())
        || embedded.into_iter().chain(dedicated).any(|it| !it["rules"].is_null())
}

/// Each rule's field, its namespaces, and whether it has a transform.
fn targets(rules: &Rules) -> impl Iterator<Item = (String, &Vec<String>, bool)> {
    let mapping =
        rules.mapping.iter().enumerate().map(|(index, it)| (format!("mapping[{index}]"), &it.namespaces, false));
    let rollup = rules.rollup.iter().enumerate();
    mapping.chain(rollup.map(|(index, it)| (format!("rollup[{index}]"), &it.namespaces, it.transform.is_some())))
}

/// `times` are the aggregators', if there are any.
pub(super) fn check_namespaces(spec: &Spec, times: Option<Times>) -> Vec<Invalid> {
    let (known, mut found) = (Vec::from_iter(downsampled(spec)), Vec::new());
    for (rule, names, has_transform) in spec.rules.iter().flat_map(targets) {
        for name in names {
            let problem = match known.iter().find(|(it, _)| it == name) {
                Some((_, namespace)) => times.and_then(|it| too_late(*namespace, it, has_transform)),
                None if spec.namespaces.iter().all(|it| it.name != *name) => Some("which spec.namespaces lacks".into()),
                None => Some("which is not downsampled, or takes the raw writes; name one with a resolution".into()),
            };
            let field = format!("spec.rules.{rule}.namespaces");
            found.extend(problem.map(|problem| Invalid::new(field, format!("names {name:?}, {problem}"))));
        }
    }
    found
}

/// A result that arrives after its block has closed stays out of the index.
fn too_late(namespace: Downsampled, times: Times, has_transform: bool) -> Option<String> {
    let wait = if has_transform { times.delay } else { times.buffer + times.lease };
    let latest = wait.saturating_add(namespace.window.saturating_mul(2));
    let words = || format!("whose bufferPast must be above {}, since results take that long", duration::format(latest));
    (namespace.buffer_past <= latest).then(words)
}

/// Without aggregators, each coordinator stores a result for its own share of the samples, and one of them wins.
pub fn wrong_with_several_coordinators(spec: &Spec) -> Option<Invalid> {
    let rules = spec.rules.as_ref()?;
    let problem = "would be wrong with several coordinators, which each see a part of the samples; add spec.aggregator";
    if !rules.rollup.is_empty() {
        return Some(Invalid::new("spec.rules.rollup", problem));
    }
    let are_spread = !rules.mapping.is_empty() && spec.session_affinity != Some(SessionAffinity::ClientIp);
    are_spread
        .then(|| Invalid::new("spec.rules.mapping", format!("{problem}, or set spec.sessionAffinity to ClientIP")))
}

/// The mapping rules and the rollup rules, for the namespaces as M3 has them now: a coordinator drops a result whose
/// retention is not exactly a namespace's. An error is the name of one that is not ready.
pub fn snapshots<'a>(rules: &'a Rules, registry: &Registry) -> Result<[Vec<Snapshot>; 2], &'a str> {
    let policy = |name: &'a String| {
        let options = registry.namespaces.get(name).filter(|it| it.is_ready());
        options.and_then(|it| Some(Policy::new(window(it)?, it.retention_nanos()))).ok_or(name.as_str())
    };
    let policies = |names: &'a [String]| names.iter().map(policy).collect::<Result<Vec<_>, _>>();
    let mapping = rules.mapping.iter().map(|rule| {
        let aggregation = rule.aggregations.first().map_or(0, |it| *it as u8);
        Ok(Snapshot::mapping(&rule.name, &rule.filter, aggregation, policies(&rule.namespaces)?))
    });
    let rollup = rules.rollup.iter().map(|rule| {
        let aggregations = rule.aggregations.iter().map(|it| *it as i32).collect();
        let rollup = Rollup { metric_name: rule.metric_name.clone(), group_by: rule.group_by.clone(), aggregations };
        Ok(Snapshot::rollup(
            &rule.name,
            &rule.filter,
            rule.transform.map(|it| it as i32),
            rollup,
            policies(&rule.namespaces)?,
        ))
    });
    Ok([mapping.collect::<Result<_, &str>>()?, rollup.collect::<Result<_, &str>>()?])
}
