//! `status`: one cluster as a tree, or several as a list.

use std::time::Duration;

use kube::core::Selector;
use serde_json::json;

use super::pod_tree::tree;
use super::several;
use crate::api::{MeasurementResult, Tally, condition, names};
use crate::cli::advice;
use crate::cli::arguments::Clusters;
use crate::cli::failure::Result;
use crate::cli::output::{self, Format, Tone, age, bar, plain, printable};
use crate::cli::read::members::members;
use crate::cli::read::pods;
use crate::cli::read::summary::{self, answers, describe_loss, phase_tone, readiness};
use crate::cli::session::Session;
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
            Err(failure) if !shown.is_empty() && failure.is_outage() => {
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
        let hint = if everywhere { "" } else { "; -A looks in all" };
        return Ok(format!("No {}{hint}.\n", several::sought(session, everywhere, selector)));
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

async fn one(session: &Session, name: &str, format: Option<Format>, most_moving: &mut u32) -> Result<String> {
    let sight = session.look(name).await?;
    let status = sight.status();
    let topology = session.topology(&sight).await;
    let members = topology.as_ref().ok().map(|it| it.placement.as_deref().map(members).unwrap_or_default());
    let (nodes, others) = (pods::nodes(&sight, members.as_deref()), pods::of_other_tiers(&sight));
    if let Some(format) = format {
        let [coordinators, aggregators, etcd] = &others;
        let (namespace, generation) = (&session.namespace, sight.cluster.metadata.generation);
        return format.text(
            &json!({"name": name, "namespace": namespace, "generation": generation, "status": status, "pods": nodes, "coordinators": coordinators,
                "etcd": etcd, "aggregators": aggregators}),
        );
    }
    let (tone, readiness) = readiness(status, sight.is_observed());
    let mut text = format!("{} in {}  {}\n\n", Tone::Bold.paint(name), session.namespace, tone.paint(&readiness));
    let mut facts = summary::facts(&sight);
    let mut fact = |label, tone, value: String| facts.push((label, (tone, value)));
    if let Some(rollout) = &status.rollout {
        let (label, tone) =
            (if rollout.revision.is_empty() { "Restart" } else { "Rollout" }, phase_tone(rollout.phase));
        fact(label, tone, format!("{} pods, {:?}", bar(rollout.updated_pods, rollout.total_pods), rollout.phase));
        if rollout.steps > 0 {
            let steps = summary::steps(&sight, rollout).into_iter().map(|(mark, what)| format!("{mark} {what}"));
            fact("Steps", Tone::Plain, steps.collect::<Vec<_>>().join("   "));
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
    text += &output::table(&[], facts.into_iter().map(|(label, it)| vec![(Tone::Dim, label.into()), it]).collect());
    text += &tree(&pods::branches(status, &nodes, &others));
    if !status.blockers.is_empty() {
        text += &format!("\n{}\n", Tone::Bold.paint(if tone == Tone::Bad { "Blocked by" } else { "Waiting for" }));
    }
    text += &advice::blockers(&sight);
    if !status.losses.is_empty() {
        text += &format!("\n{}\n", Tone::Bold.paint(&format!("What {} gives up", names::ACCEPT_DATA_LOSS)));
        text.extend(status.losses.iter().map(|loss| format!("  {}\n", Tone::Bad.paint(&describe_loss(loss)))));
    }
    if let Some(doubt) = summary::doubt(status) {
        text += &format!("\n{}\n  {}\n", Tone::Bold.paint("Answers may be incomplete"), printable(&doubt.message));
    }
    text.extend(status.notices.iter().map(|notice| format!("\nNote: {}\n", printable(notice))));
    if let Some(error) = topology.err().filter(|_| status.is_true(condition::PLACEMENT_INITIALIZED)) {
        text += &format!("\nNote: The shards cannot be shown: {}\n", printable(&error.to_string()));
    }
    Ok(text + &advice::next(session, &sight))
}
