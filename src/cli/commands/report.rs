//! `report`: one archive with what a bug report needs. It never reads a Secret.

use std::path::PathBuf;
use std::sync::Arc;

use flate2::{Compression, write::GzEncoder};
use futures::StreamExt;
use k8s_openapi::jiff::Timestamp;
use kube::api::ListParams;
use serde_json::{Value, json};

use crate::api::names;
use crate::cli::failure::{Failure, Result};
use crate::cli::output::{Format, count, say};
use crate::cli::redact::Redactor;
use crate::cli::session::Session;
use crate::observe::parse;
use crate::plan::Kind;
use crate::plan::view::PodView;

const LOG_LINES: i64 = 2000;
const LOGS_AT_ONCE: usize = 8;

pub(super) async fn run(session: &Session, name: &str, to: Option<PathBuf>, all_logs: bool) -> Result {
    let object = session.object(name).await?;
    let sight = session.sight(parse::cluster(&object).cluster).await?;
    let mut parts = vec![("cluster", Ok(json!(object)))];
    for (part, kind) in [
        ("statefulsets", Kind::Set),
        ("pods", Kind::Pod),
        ("claims", Kind::Claim),
        ("services", Kind::Service),
        ("configmaps", Kind::Config),
        ("budgets", Kind::Budget),
        ("networkpolicies", Kind::NetworkPolicy),
    ] {
        parts.push((part, session.children(kind, name).await.map(|objects| json!(objects))));
    }
    parts.push(("events", session.events(name).await.map(|events| json!(events))));
    if sight.cluster.spec.backup.is_some() {
        let all = session.scope(Kind::Backup).list(&ListParams::default()).await;
        let ours = all.map(|all| json!(Vec::from_iter(all.iter().filter(|it| it.data["spec"]["cluster"] == name))));
        parts.push(("backups", ours));
    }
    if sight.cluster.spec.own_config_map().is_some() {
        parts.push(("own-config", session.own_config(&sight.cluster).await.map(|config| json!(config))));
    }
    let topology = session.topology(&sight).await;
    parts.push((
        "m3",
        topology
            .map(|it| json!({"placement": it.placement, "version": it.version, "namespaces": it.registry.namespaces})),
    ));

    let (mut objects, mut gaps): (Vec<(&str, Value)>, Vec<String>) = Default::default();
    for (part, outcome) in parts {
        match outcome {
            Ok(value) => objects.push((part, value)),
            Err(error) => gaps.push(format!("{part}: {error}")),
        }
    }
    let pods = objects.iter().filter(|(part, _)| *part == "pods").flat_map(|(_, pods)| pods.as_array()).flatten();
    let mut pods: Vec<_> = pods.collect();
    // Neither M3 nor etcd prints a key of these, which is all that they hold.
    let issued = [names::etcd_client_secret(name), names::etcd_record(name)];
    let withheld = pods.extract_if(.., |pod| !all_logs && names_a_secret(&pod["spec"], &issued)).count();
    if withheld > 0 {
        gaps.push(format!(
            "the logs of {}: they are given a Secret, and may print it; --all-logs takes them",
            count(withheld, "pod")
        ));
    }
    let is_safe = |pod: &&Arc<PodView>| pods.iter().any(|it| it["metadata"]["uid"] == *pod.meta.uid);
    let mut logs =
        node_logs(session, sight.pods.iter().chain(&sight.etcd).chain(&sight.aggregators).filter(is_safe)).await;
    match operator_logs(session, name).await {
        Ok(found) => logs.extend(found),
        Err(failure) => gaps.push(format!("the operator's log: {}", failure.message)),
    }
    // A line may be quoted from a pod that is gone, and nothing says any more whether that had a Secret.
    let (now, mut redactor) = (Timestamp::now(), Redactor::withholding_logs(!all_logs));
    objects.iter_mut().for_each(|(_, value)| redactor.object(value));
    let mut files = Vec::new();
    for (part, mut value) in objects {
        redactor.messages(&mut value);
        files.push((format!("{part}.yaml"), Format::Yaml.text(&value)?));
    }
    files.extend(logs.into_iter().map(|(file, log)| (format!("logs/{file}.log"), redactor.text(&log))));
    let gaps: Vec<_> = gaps.iter().map(|gap| redactor.text(gap)).collect();
    let kubernetes = session.client.apiserver_version().await.ok().map(|version| version.git_version);
    let about = json!({"plugin": env!("CARGO_PKG_VERSION"), "kubernetes": kubernetes, "time": now.to_string(), "missing": gaps});
    files.push(("about.yaml".into(), Format::Yaml.text(&about)?));

    let folder = format!("m3db-report-{name}-{}", now.strftime("%Y%m%d-%H%M%S"));
    let path = to.unwrap_or_else(|| format!("{folder}.tar.gz").into());
    let written = archive(&folder, &files, now).and_then(|bytes| std::fs::write(&path, bytes));
    written.map_err(|error| Failure::new(format!("{}: {error}", path.display())))?;
    gaps.iter().try_for_each(|gap| say(&format!("Left out {gap}")))?;
    say(&format!("Wrote {}, with {}.", path.display(), count(files.len(), "file")))?;
    say("Values that may be secret are redacted. Names and addresses are not, so look it over before you share it.")
}

/// In a variable or a volume. A Secret for pulling images never reaches the pod.
fn names_a_secret(part: &Value, harmless: &[String]) -> bool {
    let is_secret = |name: &str| ["secret", "secretKeyRef", "secretRef", "secretProviderClass"].contains(&name);
    match part {
        Value::Object(fields) => fields.iter().any(|(name, value)| {
            (is_secret(name) && harmless.iter().all(|it| value["secretName"] != **it))
                || names_a_secret(value, harmless)
        }),
        Value::Array(items) => items.iter().any(|it| names_a_secret(it, harmless)),
        _ => false,
    }
}

/// Of our own containers only: a sidecar may print anything.
async fn node_logs(session: &Session, pods: impl Iterator<Item = &Arc<PodView>>) -> Vec<(String, String)> {
    let mut wanted = Vec::new();
    for pod in pods {
        let name = pod.meta.name.as_str();
        let database = pod.meta.container();
        wanted.extend([(name, database, "", false), (name, names::VOLUME_CHECK, ".volume-check", false)]);
        wanted.extend((pod.restarts > 0).then_some((name, database, ".previous", true)));
    }
    let logs = futures::stream::iter(wanted).map(|(pod, container, suffix, previous)| async move {
        Some((format!("{pod}{suffix}"), session.log(pod, container, LOG_LINES, previous).await?))
    });
    logs.buffered(LOGS_AT_ONCE).filter_map(std::future::ready).collect().await
}

/// Only the lines about this cluster.
async fn operator_logs(session: &Session, name: &str) -> Result<Vec<(String, String)>> {
    let operators = ListParams::default().labels(&format!("{}={}", names::COMPONENT, names::COMPONENT_OPERATOR));
    let mut logs = Vec::new();
    for pod in session.kubernetes.scope(Kind::Pod, None).list(&operators).await? {
        let (namespace, pod_name) = (pod.metadata.namespace.unwrap_or_default(), pod.metadata.name.unwrap_or_default());
        let container = pod.data["spec"]["containers"][0]["name"].as_str().unwrap_or_default();
        let log = session.within(&namespace).log(&pod_name, container, LOG_LINES, false).await.unwrap_or_default();
        let has = |line: &str, word: &str| line.split(|c: char| !c.is_alphanumeric() && c != '-').any(|it| it == word);
        let ours = log.split_inclusive('\n').filter(|line| has(line, name) && has(line, &session.namespace));
        logs.push((pod_name, ours.collect()));
    }
    Ok(logs)
}

fn archive(folder: &str, files: &[(String, String)], now: Timestamp) -> std::io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(now.as_second().unsigned_abs());
        archive.append_data(&mut header, format!("{folder}/{name}"), content.as_bytes())?;
    }
    archive.into_inner()?.finish()
}
