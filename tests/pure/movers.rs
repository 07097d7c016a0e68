//! A world for the planner in which Jobs run until a test ends them.

use std::sync::Arc;

use m3db_operator::api::{BackupStatus, Problem, Report};
use m3db_operator::observe::parse;
use m3db_operator::plan::view::Meta;
use m3db_operator::plan::{Action, BackupView, Kind, MoverView, Object, Plan, Snapshot, plan};
use m3db_operator::render::mover::{Task, Work};
use serde_json::{Value, json};

pub struct World {
    pub snapshot: Snapshot,
    /// The manifests of the Jobs that exist.
    pub jobs: Vec<Value>,
}

pub fn task(job: &Value) -> Task {
    let text = job["spec"]["template"]["metadata"]["annotations"]["operator.m3db.io/task"].as_str().unwrap();
    serde_json::from_str::<Vec<Task>>(text).unwrap().remove(0)
}

/// The kind of its work, and the claim that it mounts.
fn describe(job: &Value) -> String {
    let kind = json!(task(job).work).as_object().unwrap().keys().next().unwrap().clone();
    let claim = job["spec"]["template"]["spec"]["volumes"][1]["persistentVolumeClaim"]["claimName"].as_str();
    format!("{kind} {}", claim.unwrap_or_default().trim_start_matches("m3db-data-metrics-")).trim().into()
}

pub fn failure(problem: Problem) -> Report {
    Report { problem: Some(problem), ..Default::default() }
}

impl World {
    pub fn new(mut snapshot: Snapshot) -> Self {
        (snapshot.imagines_tiers, snapshot.mover_image) = (false, Some("operator".into()));
        for pod in snapshot.objects.pods.iter_mut().map(Arc::make_mut) {
            pod.ip = Some("10.0.0.1".into());
        }
        Self { snapshot, jobs: Vec::new() }
    }

    pub fn ask(&mut self, name: &str) {
        let meta = Meta { name: name.into(), uid: name.into(), created: self.snapshot.now, ..Default::default() };
        self.snapshot.objects.backups.runs.push(BackupView { meta, ..Default::default() }.into());
    }

    pub fn backup(&self, name: &str) -> &BackupStatus {
        &self.snapshot.objects.backups.runs.iter().find(|it| it.meta.name == name).unwrap().status
    }

    /// Plans until nothing changes, and returns the last plan.
    pub fn settle(&mut self) -> Plan {
        for _ in 0..30 {
            let plan = plan(&self.snapshot);
            let has_news = self.snapshot.cluster.status.as_ref() != Some(&plan.status);
            Arc::make_mut(&mut self.snapshot.cluster).status = Some(plan.status.clone());
            if plan.actions.iter().filter(|action| self.apply(action)).count() == 0 && !has_news {
                return plan;
            }
        }
        panic!("it never settles: {:?}", plan(&self.snapshot).actions)
    }

    /// The work that is under way once it has settled.
    pub fn working(&mut self) -> Vec<String> {
        self.settle();
        let mut all: Vec<_> = self.jobs.iter().map(describe).collect();
        all.sort();
        all
    }

    /// Ends each Job whose description begins with `what`.
    #[track_caller]
    pub fn end(&mut self, what: &str, report: Report) {
        self.settle();
        let names = self
            .jobs
            .iter()
            .filter(|job| describe(job).starts_with(what))
            .map(|job| job["metadata"]["name"].as_str().unwrap());
        let names: Vec<_> = names.collect();
        assert!(!names.is_empty(), "no Job does {what}: {:?}", Vec::from_iter(self.jobs.iter().map(describe)));
        for pod in self.snapshot.objects.backups.movers.iter_mut().filter(|it| names.contains(&&*it.meta.name)) {
            Arc::make_mut(pod).report = Some(report.clone());
        }
        self.settle();
    }

    pub fn work(&self) -> Work {
        task(&self.jobs[0]).work
    }

    /// Returns whether it is one that this world knows.
    fn apply(&mut self, action: &Action) -> bool {
        let (now, objects) = (self.snapshot.now, &mut self.snapshot.objects);
        let named = |name: &str| objects.backups.runs.iter().position(|it| it.meta.name == name);
        match action {
            Action::WriteBackupStatus(target, status) => {
                let index = named(&target.name).unwrap();
                Arc::make_mut(&mut objects.backups.runs[index]).status = (**status).clone();
            }
            Action::Mark { target, changes, .. } if target.kind == Kind::Backup => {
                let index = named(&target.name).unwrap();
                Arc::make_mut(&mut objects.backups.runs[index]).meta.marks.apply(changes);
            }
            Action::Create(Object::OfTier(kind, manifest)) => {
                let mut object = manifest.clone();
                let time = m3db_operator::api::time::text(now);
                json_patch::merge(
                    &mut object,
                    &json!({"metadata": {"uid": manifest["metadata"]["name"], "creationTimestamp": time}}),
                );
                let object = serde_json::from_value(object).unwrap();
                match kind {
                    Kind::Backup => objects.backups.runs.push(parse::backup(&object).into()),
                    Kind::Claim => objects.claims.push(parse::claim(&object).into()),
                    _ => {
                        let job = parse::job(&object);
                        let meta = Meta { owner: Some(job.meta.uid.clone()), ..job.meta.clone() };
                        objects.backups.movers.push(MoverView { meta, has_started: true, ..Default::default() }.into());
                        objects.backups.jobs.push(job.into());
                        self.jobs.push(manifest.clone());
                    }
                }
            }
            Action::Delete { target, .. } if Kind::OF_BACKUPS.contains(&target.kind) => {
                objects.backups.runs.retain(|it| it.meta.name != target.name);
                objects.backups.jobs.retain(|it| it.meta.name != target.name);
                objects.backups.movers.retain(|it| it.meta.name != target.name);
                self.jobs.retain(|job| job["metadata"]["name"] != target.name.as_str());
            }
            Action::AddFinalizer => {
                Arc::make_mut(&mut self.snapshot.cluster).metadata.finalizers =
                    Some(vec![m3db_operator::api::names::FINALIZER.into()]);
            }
            _ => return false,
        }
        true
    }
}
