//! The rules for `spec.backup` and `spec.restoreFrom`.

use url::Url;

use super::findings::{Findings, Invalid, is_label_value, is_subdomain};
use crate::api::schedule::{Schedule, time_zone};
use crate::api::{Backups, Spec, Store, names};

pub(super) fn check(found: &mut Findings, spec: &Spec) {
    if let Some(backups) = &spec.backup {
        store(found, "spec.backup.", &backups.store);
        volumes(found, "spec.backup", spec);
        schedules(found, backups);
        let (keep, group) = (&backups.keep, &backups.group);
        found.require(keep.last.is_none_or(|last| last >= 1), "spec.backup.keep.last", "must be at least 1");
        let has_period = keep.r#for.is_none() || keep.seconds().is_some_and(|it| it > 0);
        found.require(has_period, "spec.backup.keep.for", "must be a duration, such as 30d");
        let problem = "must be a quantity of 1Ki or more, such as 100Mi";
        found.require(backups.bytes_per_second().is_some(), "spec.backup.rateLimit", problem);
        let is_group = group.is_empty() || spec.isolation_groups.iter().any(|it| it.name == *group);
        found.require(is_group, "spec.backup.group", format!("is {group:?}, which spec.isolationGroups lacks"));
        found.resources("spec.backup.resources", backups.resources.as_ref());
        found.resources("spec.backup.scratchResources", backups.scratch_resources.as_ref());
    }
    if let Some(from) = &spec.restore_from {
        store(found, "spec.restoreFrom.", &from.store);
        volumes(found, "spec.restoreFrom", spec);
        let problem = format!("is {:?}; use latest, or a name from `kubectl m3db backup list`", from.backup);
        found.require(is_subdomain(from.name()), "spec.restoreFrom.backup", problem);
    }
}

/// For one that the plugin is given, with each field named as its flag.
pub fn validate_store(given: &Store) -> Vec<Invalid> {
    let mut found = Findings::default();
    store(&mut found, "the ", given);
    found.0
}

/// No message quotes a URL, which may have a password in it.
fn store(found: &mut Findings, at: &str, store: &Store) {
    let is_bare = |url: &Url| {
        url.has_host()
            && url.username().is_empty()
            && (url.password(), url.query(), url.fragment()) == (None, None, None)
    };
    let is_plain = |part: &str| {
        !matches!(part, "" | "." | "..") && part.chars().all(|it| it.is_ascii_alphanumeric() || "-_.=".contains(it))
    };
    let is_destination = store.destination.split_once("://").is_some_and(|(scheme, path)| {
        ["s3", "gs", "az"].contains(&scheme) && path.len() <= 512 && path.trim_end_matches('/').split('/').all(is_plain)
    });
    let problem = "must be as in s3://bucket/prefix, or with gs:// or az://, in letters, digits and -_.=";
    found.require(is_destination, format!("{at}destination"), problem);
    let is_endpoint = |url: Url| ["http", "https"].contains(&url.scheme()) && is_bare(&url);
    let problem = "must be a URL such as https://s3.example.com, with no user, password or query";
    let endpoint = &store.endpoint;
    found.require(endpoint.is_empty() || Url::parse(endpoint).is_ok_and(is_endpoint), format!("{at}endpoint"), problem);
    let is_region = is_label_value(&store.region) && !store.region.contains('.');
    found.require(is_region, format!("{at}region"), "must be a name such as eu-west-3");
    let name = &store.secret_name;
    found.require(name.is_empty() || is_subdomain(name), format!("{at}secretName"), "must be the name of a Secret");
    found.labels(&format!("{at}podLabels"), &store.pod_labels);
    let is_free = store.pod_labels.keys().all(|key| !key.starts_with(names::KEY_PREFIX));
    found.require(is_free, format!("{at}podLabels"), format!("has a key under {}", names::KEY_PREFIX));
}

fn volumes(found: &mut Findings, field: &str, spec: &Spec) {
    let Some(template) = &spec.data_dir_volume_claim_template else {
        return found.require(
            false,
            field,
            "needs spec.dataDirVolumeClaimTemplate, since it works on the nodes' volumes",
        );
    };
    let is_shared = template.spec.access_modes.iter().flatten().all(|mode| mode != "ReadWriteOncePod");
    found.require(is_shared, field, "needs a second pod to read each volume, which ReadWriteOncePod forbids");
}

fn schedules(found: &mut Findings, backups: &Backups) {
    let Some(zone) = time_zone(&backups.time_zone) else {
        let problem = format!("is {:?}; use a name such as Europe/Paris", backups.time_zone);
        return found.require(false, "spec.backup.timeZone", problem);
    };
    for (field, text) in [("schedule", &backups.schedule), ("verifySchedule", &backups.verify_schedule)] {
        if let Some(Err(problem)) = (!text.is_empty()).then(|| Schedule::new(text, zone.clone())) {
            found.require(false, format!("spec.backup.{field}"), problem);
        }
    }
}
