//! `logs`: the logs of a tier's or a group's pods, each line behind its pod's name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{AsyncBufReadExt, AsyncReadExt, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, LogParams};

use crate::api::Tier;
use crate::cli::arguments::Logs;
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::output::{self, Tone, count, printable, say};
use crate::cli::session::{LOST_LOG, Session};
use crate::plan::view::PodView;

const LOOK_FOR_PODS: Duration = Duration::from_secs(2);
/// A longer one is printed in pieces.
const LONGEST_LINE: u64 = 1 << 20;

pub(super) async fn run(session: &Session, request: &Logs) -> Result {
    let mut pods = pods(session, request).await?;
    let (name, tier) = (&request.cluster.name, request.tier.name());
    match &request.group {
        _ if !pods.is_empty() => {}
        Some(group) => return fail(format!("--group: {name} has no pod in a group {group}")),
        None if request.tier == Tier::Coordinators => {
            return fail(format!(
                "{name} has no pod of dedicated coordinators; those in the nodes share the nodes' logs"
            ));
        }
        None => return fail(format!("{name} has no pod of {tier}")),
    }
    if request.follow {
        return follow(session, request, pods).await;
    }
    pods.retain(|pod| !request.previous || request.container.is_some() || pod.restarts > 0);
    if pods.is_empty() {
        return fail("--previous: none of these pods has restarted");
    }
    let mut unread = 0;
    for pod in &pods {
        if let Err(failure) = copy(session, pod, first_params(request, pod), &mut None).await {
            output::note(&format!("[{}] {}", pod.meta.name, failure.message));
            unread += 1;
        }
    }
    if unread == 0 { Ok(()) } else { fail(format!("could not read the log of {}", count(unread, "pod"))) }
}

async fn pods(session: &Session, request: &Logs) -> Result<Vec<Arc<PodView>>> {
    let sight = session.look(&request.cluster.name).await?;
    let is_in_group = |pod: &PodView| request.group.is_none() || pod.meta.group() == request.group.as_deref();
    let all = sight.pods.iter().chain(sight.other_pods());
    Ok(all.filter(|pod| pod.meta.tier() == Some(request.tier) && is_in_group(pod)).cloned().collect())
}

fn whole_log(request: &Logs, pod: &PodView) -> LogParams {
    let container = request.container.clone().or(Some(pod.meta.container().into()));
    LogParams { container, follow: request.follow, previous: request.previous, timestamps: true, ..Default::default() }
}

fn first_params(request: &Logs, pod: &PodView) -> LogParams {
    let since_seconds =
        request.since.filter(|it| !it.is_zero()).map(|it| i64::try_from(it.as_secs()).unwrap_or(i64::MAX).max(1));
    LogParams { since_seconds, tail_lines: request.tail.map(Into::into), ..whole_log(request, pod) }
}

/// Takes up pods that come later, and goes on where a log has broken off, as it does when its container restarts.
async fn follow(session: &Session, request: &Logs, mut present: Vec<Arc<PodView>>) -> Result {
    let began = Timestamp::from_second(session.now().await?)?;
    let mut first: BTreeSet<_> = present.iter().filter(|pod| pod.is_running).map(|pod| pod.meta.uid.clone()).collect();
    // By the pods' UIDs: the time of the last line, for those whose log is not being read.
    let (mut read_until, mut open) = (BTreeMap::<String, Timestamp>::new(), BTreeSet::new());
    let (mut streams, mut complaints) = (FuturesUnordered::new(), BTreeSet::new());
    let mut looks = tokio::time::interval_at(tokio::time::Instant::now() + LOOK_FOR_PODS, LOOK_FOR_PODS);
    while !output::is_closed() {
        for pod in present.drain(..).filter(|pod| open.insert(pod.meta.uid.clone())) {
            let mut last = read_until.remove(&pod.meta.uid);
            let params = match last {
                None if first.contains(&pod.meta.uid) => first_params(request, &pod),
                since_time => LogParams { since_time, ..whole_log(request, &pod) },
            };
            streams.push(async move { (copy(session, &pod, params, &mut last).await, pod, last) });
        }
        let complaint = tokio::select! {
            Some((outcome, pod, last)) = streams.next() => {
                open.remove(&pod.meta.uid);
                let was_first = first.remove(&pod.meta.uid);
                read_until.extend(last.or(was_first.then_some(began)).map(|last| (pod.meta.uid.clone(), last)));
                // A pod that is starting or stopping has no log for a moment.
                match outcome.err().filter(|_| pod.is_running && !pod.meta.is_deleting) {
                    // It is a wrong container, or a right that is lacking.
                    Some(failure) if was_first && last.is_none() && open.is_empty() => return Err(failure),
                    failure => failure.map(|it| format!("[{}] {}", pod.meta.name, it.message)),
                }
            }
            _ = looks.tick() => match pods(session, request).await {
                Err(failure) if !failure.is_outage() => return Err(failure),
                outcome => outcome.map(|now| present = now).err().map(|it| it.message),
            },
        };
        complaint.filter(|it| complaints.insert(it.clone())).inspect(|it| output::note(it));
    }
    Ok(())
}

/// Prints the lines that are later than `last`, and keeps that up to date.
async fn copy(session: &Session, pod: &PodView, params: LogParams, last: &mut Option<Timestamp>) -> Result {
    let api = Api::<Pod>::namespaced(session.client.clone(), &session.namespace);
    let mut log = std::pin::pin!(api.log_stream(&pod.meta.name, &params).await?);
    let mut latest = None;
    let (prefix, shown, mut bytes) = (Tone::Dim.paint(&format!("[{}]", pod.meta.name)), *last, Vec::new());
    while !output::is_closed()
        && log.as_mut().take(LONGEST_LINE).read_until(b'\n', &mut bytes).await.map_err(Failure::from)? > 0
    {
        let line = String::from_utf8_lossy(&bytes);
        let stamped = line.split_once(' ').and_then(|(time, text)| Some((Some(time.parse::<Timestamp>().ok()?), text)));
        if stamped.is_none() && line.starts_with(LOST_LOG) {
            return fail(line.trim_end());
        }
        // A later piece of a long line has no time of its own.
        let (time, text) = stamped.unwrap_or((latest, &line));
        latest = time;
        if time.is_none() || time > shown {
            say(&format!("{prefix} {}", printable(text.trim_end_matches('\n'))))?;
        }
        *last = time.max(*last);
        bytes.clear();
    }
    Ok(())
}
