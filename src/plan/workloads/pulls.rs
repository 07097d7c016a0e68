//! Having a machine pull a pod's next images while the pod still serves. Only a pull that fails holds an update for
//! good: one that cannot be tried, or takes too long, is given up.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::api::Gate;
use crate::plan::input::PullOutcome;
use crate::plan::input::view::PodView;
use crate::plan::output::{Action, Blocked, Kind, Object, PlanBuilder, Verdict, delete};
use crate::plan::state::{BROKEN_FOR, ClusterState};
use crate::render::pull;

/// Both in seconds.
const GETS_A_POD_WITHIN: i64 = 15;
const PULLS_WITHIN: i64 = 600;

/// `next` is the pod spec that these pods are to get, and `field` has its image.
pub fn ensure<'a>(
    state: &ClusterState,
    next: &Value,
    pods: impl IntoIterator<Item = &'a PodView>,
    field: &str,
    out: &mut PlanBuilder,
) -> Verdict {
    let snapshot = state.snapshot;
    if snapshot.imagines_tiers || snapshot.cluster.spec.frozen || state.is_rolling_back {
        return Ok(());
    }
    let (wanted, mut lacking) = (pull::images(next), BTreeMap::<&str, BTreeSet<&str>>::new());
    for pod in pods.into_iter().filter(|pod| pod.is_ready && !pod.images.is_empty()) {
        let Some(machine) = &pod.machine else { continue };
        for image in wanted.iter().filter(|image| !pod.images.contains(image)) {
            lacking.entry(machine).or_default().insert(image);
        }
    }
    let on_machine =
        |(machine, images)| follow(state, pull::job(&snapshot.cluster, next, machine, &images), machine, field, out);
    // Every machine pulls at once, and a failure is named before a wait.
    state.gate(lacking.into_iter().filter_map(on_machine).min_by_key(|blocked| blocked.gate))
}

fn follow(state: &ClusterState, job: Value, machine: &str, field: &str, out: &mut PlanBuilder) -> Option<Blocked> {
    let (objects, now) = (&state.snapshot.objects.pulls, state.snapshot.now);
    let name = job["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    let is_first_to_ask = out.keep_pull(&name);
    let waiting = Blocked::waiting(Gate::ImagesPulled, field, "the machines pull the new images before any pod stops");
    let Some(job) = objects.jobs.iter().find(|it| it.meta.name == name) else {
        let create = Action::Create(Object::OfTier(Kind::Job, job));
        let is_refused = state.is_refused(&create);
        out.act_all(is_first_to_ask.then_some(create));
        return (!is_refused).then_some(waiting);
    };
    let pod = objects.pods.iter().find(|pod| pod.meta.owner.as_ref() == Some(&job.meta.uid));
    let given_up_at = job.meta.created
        + match pod.map(|pod| (&pod.outcome, pod.meta.is_deleting)) {
            Some((PullOutcome::Over, _)) => return None,
            Some((PullOutcome::Failed(image), false)) => {
                let message = format!("machine {machine} cannot pull {image}, so no pod is stopped for it");
                let (namespace, pod) = (state.snapshot.cluster.namespace(), pod.map_or("", |it| &it.meta.name));
                let advice = format!(
                    "Correct {field} or spec.imagePullSecrets. For the cause: kubectl -n {namespace} describe pod/{pod}"
                );
                let is_lasting = now >= job.meta.created + BROKEN_FOR;
                return Some(Blocked::new(Gate::ImagePullable, field, message, advice).stalled_if(is_lasting));
            }
            // Somebody has deleted its pod, which says nothing about the image.
            None if job.has_ended => {
                let again = delete(Kind::Job.target(&job.meta), "its pod is gone");
                out.act_all((is_first_to_ask && !job.meta.is_deleting).then_some(again));
                return Some(waiting);
            }
            Some(_) => PULLS_WITHIN,
            None => GETS_A_POD_WITHIN,
        };
    (now < given_up_at).then(|| {
        out.wake_at(given_up_at);
        waiting
    })
}

pub fn remove_unused(state: &ClusterState, used: &BTreeSet<String>, out: &mut PlanBuilder) {
    let jobs = state.snapshot.objects.pulls.jobs.iter();
    let unused = jobs.filter(|job| !job.meta.is_deleting && !used.contains(&job.meta.name));
    out.act_all(unused.map(|job| delete(Kind::Job.target(&job.meta), "no pod waits for its images")));
}
