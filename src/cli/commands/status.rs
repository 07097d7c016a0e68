//! `status`: one cluster as a tree, or several as a list.

use std::time::Duration;

use kube::core::Selector;
use serde_json::json;

use super::placement::members;
use super::pod_tree::{Pod, nodes, tree};
use crate::api::{MeasurementResult, Phase, RolloutStatus, Status, StepKind, Tally, condition, duration, names, time};
use crate::cli::advice;
use crate::cli::arguments::Clusters;
use crate::cli::failure::Result;
use crate::cli::output::{self, Cell, Format, Tone, age, bar, count, plain, printable};
use crate::cli::session::Session;
use crate::cli::verdict::Sight;
use crate::m3::HostId;
use crate::observe::parse;

const REFRESH: Duration = Duration::from_secs(2);

pub(super) async fn run(
    session: &Session,
    Clusters { name, selector, all_namespaces }: &Clusters,
    watch: bool,
    format: Option<Format>,
) -> Result {
    let (mut shown, mut most_moving) = (String::new(), 0);
    loop {
        let frame = match name {
            Some(name) => one(session, name, format, &mut most_moving).await,
            None => list(session, *all_namespaces, selector.as_ref(), format).await,
        };
        let frame = match frame {
            // A watch outlasts an outage.
            Err(failure) if !shown.is_empty() && failure.message.starts_with("the API server") => {
                output::note(&failure.message);
                shown.clone()
            }
            frame => frame?,
        };
        let lead = match format {
            _ if !watch => "",
            Some(Format::Yaml) => "---\n",
            None if output::is_terminal() => "\x1b[H\x1b[2J",
            None if !shown.is_empty() => "\n",
            _ => "",
        };
        if frame != shown {
            output::print(&format!("{lead}{frame}"))?;
            shown = frame;
        }
        if !watch || output::is_closed() {
            return Ok(());
        }
        tokio::time::sleep(REFRESH).await;
    }
}

async fn list(
    session: &Session,
    everywhere: bool,
    selector: Option<&Selector>,
    format: Option<Format>,
) -> Result<String> {
    let objects = session.clusters(everywhere, selector).await?;
    let clusters: Vec<_> = objects.iter().map(|object| parse::cluster(object).cluster).collect();
    if let Some(format) = format {
        let items =
            clusters.iter().map(|it| json!({"name": it.name(), "namespace": it.namespace(), "status": it.status}));
        return format.text(&json!({"clusters": items.collect::<Vec<_>>()}));
    }
    if clusters.is_empty() {
        let place = if everywhere {
            "any namespace".into()
        } else {
            format!("namespace {}; -A looks in all", session.namespace)
        };
        let having = selector.map(|it| format!(" with {it}")).unwrap_or_default();
        return Ok(format!("No M3DBCluster{having} in {place}.\n"));
    }
    let skipped = usize::from(!everywhere);
    let rows = clusters.iter().map(|cluster| {
        let status = cluster.status.clone().unwrap_or_default();
        let created = cluster.metadata.creation_timestamp.as_ref().map_or(0, |time| time.0.as_second());
        let state = (Tone::of_state(&status.state), status.state.clone());
        let readiness = readiness(&status, Some(status.observed_generation) == cluster.metadata.generation);
        let (names, image) = ([plain(cluster.namespace()), plain(cluster.name())], plain(&cluster.spec.image));
        names
            .into_iter()
            .chain([state, plain(&status.nodes), readiness, answers(&status), image, plain(age(created))])
            .skip(skipped)
            .collect()
    });
    let headings = ["NAMESPACE", "NAME", "STATE", "NODES", "STATUS", "ANSWERS", "IMAGE", "AGE"];
    Ok(output::table(&headings[skipped..], rows.collect()))
}

fn readiness(status: &Status, is_observed: bool) -> Cell {
    match status.condition(condition::READY).filter(|_| is_observed) {
        None => (Tone::Busy, "not seen by the operator yet".into()),
        Some(ready) if ready.status == "True" => (Tone::Good, "Ready".into()),
        Some(ready) if status.is_true(condition::STALLED) => (Tone::Bad, format!("Stalled: {}", ready.reason)),
        Some(ready) => (Tone::Busy, ready.reason.clone()),
    }
}

fn answers(status: &Status) -> Cell {
    match status.condition(condition::ANSWERS_COMPLETE) {
        Some(answers) if answers.status == "True" => (Tone::Good, answers.reason.clone()),
        Some(answers) if answers.status == "False" => (Tone::Bad, answers.reason.clone()),
        _ => (Tone::Dim, "Unknown".into()),
    }
}

async fn one(session: &Session, name: &str, format: Option<Format>, most_moving: &mut u32) -> Result<String> {
    let sight = session.look(name).await?;
    let (spec, status) = (&sight.cluster.spec, sight.status());
    let topology = session.topology(&sight).await;
    let members = topology.as_ref().ok().map(|it| it.placement.as_deref().map(members).unwrap_or_default());
    let nodes = nodes(&sight, members.as_deref());
    let [coordinators, etcd, aggregators] = [&sight.coordinators, &sight.etcd, &sight.aggregators]
        .map(|pods| pods.iter().map(|pod| Pod::of(&sight, &pod.meta.name, Some(pod))).collect::<Vec<_>>());
    if let Some(format) = format {
        let (namespace, generation) = (&session.namespace, sight.cluster.metadata.generation);
        return format.text(
            &json!({"name": name, "namespace": namespace, "generation": generation, "status": status, "pods": nodes, "coordinators": coordinators,
                "etcd": etcd, "aggregators": aggregators}),
        );
    }
    let (tone, readiness) = readiness(status, sight.is_observed());
    let mut text = format!("{} in {}  {}\n\n", Tone::Bold.paint(name), session.namespace, tone.paint(&readiness));
    let mut facts = Vec::new();
    let mut fact = |label: &str, tone, value: String| facts.push(vec![(Tone::Dim, label.to_owned()), (tone, value)]);
    if !status.state.is_empty() {
        fact("Health", Tone::of_state(&status.state), format!("{}: {}", status.state, status.message));
    }
    let (answers_tone, reason) = answers(status);
    fact("Answers", answers_tone, reason);
    let [shards, replicas] = [spec.number_of_shards, spec.replication_factor].map(|it| it.unsigned_abs() as usize);
    fact("Spec", Tone::Plain, format!("{}, {} in {}", spec.image, count(shards, "shard"), count(replicas, "replica")));
    if let Some(entry) = status.history.iter().rfind(|entry| entry.revision == status.revision) {
        fact("Revision", Tone::Plain, format!("{} (number {})", entry.revision, entry.number));
    }
    let namespaces =
        status.namespaces.iter().map(|it| format!("{}{}", it.name, if it.ready { "" } else { " (not ready)" }));
    if !status.namespaces.is_empty() {
        fact("Namespaces", Tone::Plain, namespaces.collect::<Vec<_>>().join(", "));
    }
    if let Some(rules) = status.rules {
        fact("Rules", Tone::Plain, format!("{} in etcd", count(rules as usize, "rule")));
    }
    if let Some(backups) = &status.backup {
        let of =
            |name: &str, at: &str| time::seconds(at).map_or("none yet".into(), |at| format!("{name}, {} old", age(at)));
        let tone = |problem: &str| if problem.is_empty() { Tone::Plain } else { Tone::Bad };
        let running = Some(&backups.running).filter(|it| !it.is_empty()).map(|it| format!("; {it} is under way"));
        fact("Backup", tone(&backups.problem), of(&backups.last, &backups.last_time) + &running.unwrap_or_default());
        fact("Verified", tone(&backups.verification_problem), of(&backups.last_verified, &backups.last_verified_time));
    }
    if let Some(restore) = status.restore.as_ref().filter(|it| !it.backup.is_empty()) {
        fact("Restore", Tone::Plain, format!("{:?}, from {} of {}", restore.phase, restore.backup, restore.time));
    }
    if let Some(start) = &status.next_window {
        fact("Window", Tone::Plain, format!("the next opens at {start}"));
    }
    if let Some(rollout) = &status.rollout {
        let (label, tone) =
            (if rollout.revision.is_empty() { "Restart" } else { "Rollout" }, phase_tone(rollout.phase));
        fact(label, tone, format!("{} pods, {:?}", bar(rollout.updated_pods, rollout.total_pods), rollout.phase));
        if rollout.steps > 0 {
            fact("Steps", Tone::Plain, steps(&sight, rollout));
        }
        if let Some(Tally { passed, failed, inconclusive, .. }) = rollout.background.as_ref().map(|it| it.tally) {
            fact("Analysis", Tone::Plain, format!("{passed} passed, {failed} failed, {inconclusive} inconclusive"));
        }
        if let Some(last) = status.measurements.last().filter(|_| rollout.is_checked()) {
            let tone = if last.result == MeasurementResult::Passed { Tone::Good } else { Tone::Bad };
            let said = format!("{} {}", last.value, last.message);
            fact("Measured", tone, format!("{:?} by {}: {}", last.result, last.provider, said.trim()));
        }
    }
    // M3 keeps no record of a move's size, so its receivers' finished shards, or an earlier look, stand in for one.
    let moving: u32 = status.groups.iter().map(|group| group.moving_shards).sum();
    let receivers = members.iter().flatten().filter(|it| !it.initializing.is_empty());
    let theirs: usize = receivers.map(|it| it.available.len() + it.initializing.len()).sum();
    *most_moving = if moving == 0 { 0 } else { moving.max(theirs as u32).max(*most_moving) };
    if moving > 0 {
        fact("Moving", Tone::Busy, format!("{} shards in place", bar(*most_moving - moving, *most_moving)));
    }
    text += &output::table(&[], facts);
    text += &tree(status, &nodes, [&coordinators, &aggregators, &etcd]);
    if !status.blockers.is_empty() {
        text += &format!("\n{}\n", Tone::Bold.paint(if tone == Tone::Bad { "Blocked by" } else { "Waiting for" }));
    }
    text += &advice::blockers(&sight);
    if !status.losses.is_empty() {
        text += &format!("\n{}\n", Tone::Bold.paint(&format!("What {} gives up", names::ACCEPT_DATA_LOSS)));
        text.extend(status.losses.iter().map(|loss| format!("  {}\n", Tone::Bad.paint(&describe_loss(loss)))));
    }
    if let Some(doubt) = status.condition(condition::ANSWERS_COMPLETE).filter(|it| it.status == "False") {
        text += &format!("\n{}\n  {}\n", Tone::Bold.paint("Answers may be incomplete"), printable(&doubt.message));
    }
    text.extend(status.notices.iter().map(|notice| format!("\nNote: {}\n", printable(notice))));
    if let Some(error) = topology.err().filter(|_| status.is_true(condition::PLACEMENT_INITIALIZED)) {
        text += &format!("\nNote: The shards cannot be shown: {}\n", printable(&error.to_string()));
    }
    Ok(text + &advice::next(session, &sight))
}

fn describe_loss(loss: &str) -> String {
    let placement =
        || format!("the {loss} that the nodes last had, and the data of every shard that the next one puts elsewhere");
    HostId::parse(loss).map_or_else(placement, |id| format!("the data of {}, as {loss}", id.name))
}

fn phase_tone(phase: Phase) -> Tone {
    if phase.has_failed() { Tone::Bad } else { Tone::Busy }
}

fn steps(sight: &Sight, rollout: &RolloutStatus) -> String {
    let step = |(step, index): (&crate::api::Step, u32)| {
        let what = match step.kind() {
            StepKind::Pods(pods) => count(pods as usize, "pod"),
            StepKind::Groups(groups) => count(groups as usize, "group"),
            StepKind::Pause(None) => "pause".into(),
            StepKind::Pause(Some(length)) => format!("pause {}", duration::format_seconds(length)),
            StepKind::Analysis(it) if index == rollout.step => format!("analysis {}/{}", rollout.passed, it.count()),
            StepKind::Analysis(_) => "analysis".into(),
        };
        let mark = match index.cmp(&rollout.step) {
            std::cmp::Ordering::Less => '✔',
            std::cmp::Ordering::Equal if rollout.phase.has_failed() => '✘',
            std::cmp::Ordering::Equal => '▶',
            std::cmp::Ordering::Greater => '·',
        };
        format!("{mark} {what}")
    };
    sight.cluster.spec.rollout().steps.iter().zip(0..).map(step).collect::<Vec<_>>().join("   ")
}
