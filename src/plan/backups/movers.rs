//! Each step of the work is one Job, named by what it does and by its circumstances. When those change, the plan wants
//! another Job, and any that it does not want is deleted. A mover can therefore never outstay its node's pod.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::api::{MoverStep, Problem, Report, names};
use crate::plan::input::{JobView, MoverView};
use crate::plan::output::{Action, Kind, Object, PlanBuilder, delete};
use crate::plan::state::{ClusterState, Slot};
use crate::render::group::WantedGroup;
use crate::render::mover::{Mover, Place, Task};
use crate::render::{Desired, digest};

/// All in seconds. A pod that has not started by then never will.
const STARTS_WITHIN: i64 = 600;
const GETS_A_POD_WITHIN: i64 = 20;
/// A pod that is still stopping by then is on a dead machine.
const STOPS_WITHIN: i64 = 60;
const FIRST_PAUSE: i64 = 5;
const LONGEST_PAUSE: i64 = 600;

pub struct Movers<'a> {
    state: &'a ClusterState<'a>,
    wanted: BTreeSet<String>,
    to_create: Vec<Value>,
}

/// One try at a step.
pub struct Attempt<'a> {
    /// Its outcome counts only while these are the same.
    pub circumstances: Value,
    /// False holds back a new Job, and leaves one that runs.
    pub may_start: bool,
    /// Whose pods the mover's resembles.
    pub group: &'a WantedGroup,
    pub place: Place<'a>,
    pub tasks: &'a dyn Fn() -> Vec<Task>,
}

/// A step that has not succeeded yet.
#[derive(Clone, Default)]
pub struct Unfinished {
    /// What is in the way now, or what the last try failed with.
    pub problem: Option<Problem>,
    pub failures: u32,
}

/// A node beside which a mover can run.
pub struct Host<'a> {
    pub pod_uid: &'a str,
    pub place: Place<'a>,
    /// Of its port 9002.
    pub url: String,
}

impl<'a> Host<'a> {
    pub fn of(slot: &Slot<'a>) -> Option<Self> {
        let (pod, claim) = slot.live_pod().zip(slot.live_claim()).filter(|_| !slot.is_lost)?;
        let ip = pod.ip.as_ref().map(|ip| if ip.contains(':') { format!("[{ip}]") } else { ip.clone() })?;
        let place = Place::Beside { machine: pod.machine.as_ref()?, claim: &claim.meta.name };
        Some(Self { pod_uid: &pod.meta.uid, place, url: format!("http://{ip}:{}", names::port::NODE_HTTP) })
    }
}

impl<'a> Attempt<'a> {
    pub fn anywhere(desired: &'a Desired, circumstances: Value, tasks: &'a dyn Fn() -> Vec<Task>) -> Option<Self> {
        desired.groups.first().map(|group| Self {
            circumstances,
            may_start: true,
            group,
            place: Place::Anywhere,
            tasks,
        })
    }
}

impl Unfinished {
    /// To follow what is being done.
    pub fn remark(&self) -> String {
        self.problem.as_ref().map(|it| format!(": {}", it.message)).unwrap_or_default()
    }
}

impl<'a> Movers<'a> {
    pub fn new(state: &'a ClusterState<'a>) -> Self {
        Self { state, wanted: BTreeSet::new(), to_create: Vec::new() }
    }

    /// `what` says all that the step's result depends on. A result is returned only once status has stored it.
    pub fn step(
        &mut self,
        steps: &mut Vec<MoverStep>,
        what: Value,
        attempt: Option<Attempt>,
        out: &mut PlanBuilder,
    ) -> Result<Report, Unfinished> {
        let (key, now) = (digest(what), self.state.snapshot.now);
        let earlier = steps.iter().find(|it| it.key == key);
        let last = match earlier {
            Some(step) if step.report.problem.is_none() => return Ok(step.report.clone()),
            Some(step) => Unfinished { problem: step.report.problem.clone(), failures: step.failures },
            None => Unfinished::default(),
        };
        let Some(attempt) = attempt else { return Err(last) };
        let circumstances = digest(attempt.circumstances.clone());
        if let Some(step) = earlier.filter(|it| it.attempt == circumstances && now < it.retry_at) {
            out.wake_at(step.retry_at);
            return Err(last);
        }
        let cluster = &self.state.snapshot.cluster;
        let name =
            format!("{}-job-{}", cluster.name(), digest(json!([cluster.uid(), key, circumstances, last.failures])));
        match self.follow(&name, &attempt, out) {
            Err(obstacle) => Err(Unfinished { problem: obstacle.map(Problem::passing).or(last.problem), ..last }),
            Ok(report) => {
                let failures = last.failures.saturating_add(report.problem.is_some().into());
                let retry_at = now + (FIRST_PAUSE << last.failures.min(8)).min(LONGEST_PAUSE);
                let problem = report.problem.clone();
                steps.retain(|it| it.key != key);
                steps.push(MoverStep { key, attempt: circumstances, failures, retry_at, report });
                Err(Unfinished { failures: if problem.is_some() { failures } else { 0 }, problem })
            }
        }
    }

    fn pod_of(&self, job: &JobView) -> Option<&'a MoverView> {
        let mut pods = self.state.snapshot.objects.backups.movers.iter().map(AsRef::as_ref);
        pods.find(|pod| pod.meta.owner.as_ref() == Some(&job.meta.uid))
    }

    /// The Job's report, or what keeps it from running.
    fn follow(&mut self, name: &str, attempt: &Attempt, out: &mut PlanBuilder) -> Result<Report, Option<String>> {
        let snapshot = self.state.snapshot;
        let Some(job) = snapshot.objects.backups.jobs.iter().find(|it| it.meta.name == name) else {
            return Err(if attempt.may_start { self.start(name, attempt).err() } else { None });
        };
        let pod = self.pod_of(job);
        // An evicted mover has not failed. Its Job goes, and comes again.
        if job.meta.is_deleting || pod.map_or(job.has_ended, |pod| pod.deleted.is_some()) {
            return Err(None);
        }
        self.wanted.insert(name.into());
        let describe = format!("see kubectl -n {} describe job/{name}", snapshot.cluster.namespace());
        let obstacle = match pod {
            Some(MoverView { report: Some(report), .. }) => return Ok(report.clone()),
            Some(MoverView { fault: Some(fault), .. }) => Some(fault.clone()),
            Some(pod) if pod.has_started => return Err(None),
            None if snapshot.now >= job.meta.created + GETS_A_POD_WITHIN => {
                Some(format!("its Job gets no pod; {describe}"))
            }
            _ => None,
        };
        [GETS_A_POD_WITHIN, STARTS_WITHIN]
            .map(|seconds| job.meta.created + seconds)
            .into_iter()
            .filter(|at| *at > snapshot.now)
            .for_each(|at| out.wake_at(at));
        if snapshot.now < job.meta.created + STARTS_WITHIN {
            return Err(obstacle);
        }
        let problem = Problem::passing(obstacle.unwrap_or_else(|| format!("its pod does not start; {describe}")));
        Ok(Report { problem: Some(problem), ..Default::default() })
    }

    fn start(&mut self, name: &str, attempt: &Attempt) -> Result<(), String> {
        let snapshot = self.state.snapshot;
        let image =
            snapshot.mover_image.as_deref().ok_or("the operator does not know its image; give it --mover-image")?;
        let desired = snapshot.desired.as_ref().as_ref().map_err(|_| "the spec is invalid")?;
        let mover = Mover { cluster: &snapshot.cluster, desired, group: attempt.group, image };
        let job = mover.job(name, attempt.place, &(attempt.tasks)());
        let refusal =
            self.state.refusal(&Action::Create(Object::OfTier(Kind::Job, json!({"metadata": {"name": name}}))));
        self.to_create.push(job);
        refusal.map_or(Ok(()), |it| Err(format!("its Job cannot be created: {}", it.message)))
    }

    /// No Job starts while one that is no longer wanted may still be pruning, or writing to a volume.
    pub fn finish(self, out: &mut PlanBuilder) {
        let (objects, now) = (&self.state.snapshot.objects.backups, self.state.snapshot.now);
        let (wanted, unwanted): (Vec<_>, Vec<_>) =
            objects.jobs.iter().partition(|it| self.wanted.contains(&it.meta.name));
        let left = unwanted.iter().filter(|it| !it.meta.is_deleting);
        out.act_all(left.map(|job| delete(Kind::Job.target(&job.meta), "its work is done, or has changed")));
        let is_stray = |pod: &&std::sync::Arc<MoverView>| {
            pod.report.is_none() && wanted.iter().all(|job| pod.meta.owner.as_ref() != Some(&job.meta.uid))
        };
        let gone_by = objects.movers.iter().filter(is_stray).map(|pod| pod.deleted.unwrap_or(now) + STOPS_WITHIN).max();
        if let Some(time) = gone_by.filter(|time| *time > now) {
            out.wake_at(time);
        } else if unwanted
            .iter()
            .all(|job| self.pod_of(job).is_some_and(|pod| pod.report.is_some()) || job.meta.is_deleting)
        {
            out.act_all(self.to_create.into_iter().map(|job| Action::Create(Object::OfTier(Kind::Job, job))));
        }
    }
}
