//! The rules for a managed etcd, for aggregators, and for the form of `spec.rules`.

use super::filter;
use super::findings::{Findings, LABEL_RULE, is_label_value, is_subdomain, limits};
use crate::api::{Aggregator, Etcd, Function, Rules, Spec, names};

pub(super) fn check(found: &mut Findings, name: &str, spec: &Spec) {
    let most = names::LONGEST_WITH_TIERS;
    found.require(
        name.len() <= most || name.len() > limits::CLUSTER_NAME || !(spec.manages_etcd() || spec.aggregator.is_some()),
        "metadata.name",
        format_args!(
            "must have at most {most} characters with a managed etcd or aggregators, to fit their pods' names"
        ),
    );
    spec.etcd.iter().for_each(|etcd| check_etcd(found, spec, etcd));
    spec.aggregator.iter().for_each(|aggregator| check_aggregator(found, spec, aggregator));
    spec.rules.iter().for_each(|rules| check_rules(found, rules));
}

fn check_etcd(found: &mut Findings, spec: &Spec, etcd: &Etcd) {
    if !spec.manages_etcd() {
        let is_plain = *etcd == Etcd { tls_secret_name: etcd.tls_secret_name.clone(), ..Etcd::default() };
        let problem = "describes a managed etcd, which cannot go with etcdEndpoints or configMapName; keep one of them";
        return found.require(is_plain, "spec.etcd", problem);
    }
    // Somebody who has forgotten the endpoints must not get a second etcd.
    let problem =
        "is empty, and spec.etcd.tlsSecretName is set; list your etcd's URLs, or remove both for a managed etcd";
    found.require(etcd.tls_secret_name.is_empty(), "spec.etcdEndpoints", problem);
    found.require(etcd.replicas.is_none_or(|it| Etcd::SIZES.contains(&it)), "spec.etcd.replicas", "must be 1, 3 or 5");
    etcd.image.iter().for_each(|image| found.image("spec.etcd.image", image, Etcd::DEFAULT_IMAGE));
    found.resources("spec.etcd.resources", etcd.resources.as_ref());
    let fits = etcd.volume_bytes() >= Some(Etcd::SMALLEST_VOLUME);
    found.require(fits, "spec.etcd.storage.size", "must be 512Mi or more, since etcd's logs alone take most of that");
    let class = etcd.storage.iter().find_map(|it| it.storage_class_name.as_deref()).filter(|it| !it.is_empty());
    found.require(class.is_none_or(is_subdomain), "spec.etcd.storage.storageClassName", "is no name");
    let lasts = etcd.certificate_seconds().is_some_and(|it| Etcd::LIFETIMES.contains(&it));
    found.require(lasts, "spec.etcd.certificateLifetime", "must be a duration from 2m to 365d");
}

fn check_aggregator(found: &mut Findings, spec: &Spec, aggregator: &Aggregator) {
    let at = "spec.aggregator";
    found.image("spec.aggregator.image", &aggregator.image, "quay.io/m3db/m3aggregator:v1.5.0");
    found.within(at, "numberOfShards", aggregator.number_of_shards, 1, Aggregator::MOST_SHARDS);
    let shards = aggregator.shards().cast_signed().max(1);
    found.within(at, "pairs", aggregator.pairs, 1, Aggregator::MOST_PAIRS.min(shards));
    found.resources("spec.aggregator.resources", aggregator.resources.as_ref());
    let is_ours = spec.own_config_map().is_none() && !spec.has_external_coordinator();
    let problem = "cannot go with configMapName or externalCoordinator, since it has to configure every coordinator";
    found.require(is_ours, at, problem);
    for (index, topic) in spec.topics.iter().enumerate() {
        let is_free = ![Aggregator::INGEST_TOPIC, Aggregator::RESULTS_TOPIC].contains(&topic.name.as_str());
        found.require(
            is_free,
            format_args!("spec.topics[{index}].name"),
            "is a topic that spec.aggregator keeps; remove it",
        );
    }
}

fn check_rules(found: &mut Findings, rules: &Rules) {
    for (list, names) in [
        ("spec.rules.mapping", rules.mapping.iter().map(|it| &it.name).collect::<Vec<_>>()),
        ("spec.rules.rollup", rules.rollup.iter().map(|it| &it.name).collect()),
    ] {
        found.require(names.len() <= Rules::MOST, list, format_args!("has more than {} entries", Rules::MOST));
        for (index, name) in names.iter().enumerate() {
            found.require(!name.is_empty() && is_label_value(name), format_args!("{list}[{index}].name"), LABEL_RULE);
        }
        found.unique(list, &[], names.into_iter());
    }
    for (index, rule) in rules.mapping.iter().enumerate() {
        check_rule(found, &format!("spec.rules.mapping[{index}]"), &rule.filter, &rule.aggregations, &rule.namespaces);
    }
    for (index, rule) in rules.rollup.iter().enumerate() {
        let at = format!("spec.rules.rollup[{index}]");
        check_rule(found, &at, &rule.filter, &rule.aggregations, &rule.namespaces);
        let problem = "must be a metric's name: letters, digits, '_' and ':', with no digit first";
        found.require(is_prometheus_name(&rule.metric_name, "_:"), format_args!("{at}.metricName"), problem);
        let are_labels = rule.group_by.iter().all(|it| is_prometheus_name(it, "_") && !it.starts_with("__"));
        let problem = "must list labels: letters, digits and '_', with no digit or '__' first";
        found.require(are_labels, format_args!("{at}.groupBy"), problem);
        found.unique(&format!("{at}.groupBy"), &[], rule.group_by.iter());
    }
}

fn check_rule(found: &mut Findings, at: &str, text: &str, aggregations: &[Function], namespaces: &[String]) {
    let outcome = match text.len() {
        0..=Rules::LONGEST_FILTER => filter::check(text),
        _ => Err(format!("is longer than {} bytes", Rules::LONGEST_FILTER)),
    };
    outcome.unwrap_or_else(|problem| found.require(false, format_args!("{at}.filter"), problem));
    let problem = "must have exactly one, since M3 would write the results of several over each other";
    found.require(aggregations.len() == 1, format_args!("{at}.aggregations"), problem);
    found.require(!namespaces.is_empty(), format_args!("{at}.namespaces"), "must name a downsampled namespace");
    found.unique(&format!("{at}.namespaces"), &[], namespaces.iter());
}

fn is_prometheus_name(name: &str, marks: &str) -> bool {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || marks.contains(it);
    name.len() <= 200 && name.starts_with(|it: char| !it.is_ascii_digit()) && name.chars().all(is_allowed)
}
