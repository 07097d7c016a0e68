//! The Deployment of dedicated coordinators, which starts one new pod before it stops an old one.

use std::sync::Arc;

use m3db_operator::api::names;
use m3db_operator::plan::CoordinatorChange;
use m3db_operator::plan::view::{BudgetView, DeploymentView, Fault, FaultKind, Meta, PodView};
use m3db_operator::render::coordinator::Deployment;
use m3db_operator::render::metadata::{Marks, component_labels};

use super::writes::require;
use super::{Failure, Source, World};
use crate::manifest::{CLUSTER, Release};

#[derive(Clone, Default)]
pub struct Coordinators {
    pub deployment: Option<Arc<DeploymentView>>,
    pub budget: Option<Arc<BudgetView>>,
    /// Each with the template that made it.
    pub pods: Vec<(Arc<PodView>, Template)>,
    pub template: Option<Template>,
    /// How many pods have been started.
    pub started: u32,
}

#[derive(Clone, PartialEq)]
pub struct Template {
    pub release: Release,
    revision: String,
    restarted_for: Option<i64>,
    /// The stamp of a `kubectl rollout restart`.
    pub restarted_by_hand: Option<u64>,
}

fn marks() -> Marks {
    Marks { labels: component_labels(CLUSTER, names::COMPONENT_COORDINATOR), ..Default::default() }
}

impl Coordinators {
    fn count(&self, test: impl Fn(&PodView, bool) -> bool) -> u32 {
        self.pods.iter().map(|(pod, template)| u32::from(test(pod, Some(template) == self.template.as_ref()))).sum()
    }

    pub fn ready(&self) -> u32 {
        self.count(|pod, _| pod.is_ready)
    }

    /// The pod that is to go: one too many, once the others are ready.
    fn surplus(&self) -> Option<usize> {
        let wanted = self.deployment.as_ref().map_or(0, |it| it.replicas);
        let is_old = |template: &Template| Some(template) != self.template.as_ref();
        let broken = self.pods.iter().position(|(pod, template)| {
            !pod.is_ready && (is_old(template) || self.ready() >= wanted && self.count(|_, is_new| !is_new) == 0)
        });
        broken.or_else(|| (self.ready() > wanted).then(|| self.pods.iter().position(|(_, it)| is_old(it)).unwrap_or(0)))
    }

    fn lacks_a_pod(&self) -> bool {
        self.deployment
            .as_ref()
            .is_some_and(|it| self.count(|_, is_new| is_new) < it.replicas && self.pods.len() <= it.replicas as usize)
    }

    fn counted(&self) -> Option<DeploymentView> {
        let view = self.deployment.as_deref()?;
        let (available, updated) = (self.ready(), self.count(|_, is_new| is_new));
        let is_rolled_out = [available, updated, self.pods.len() as u32] == [view.replicas; 3];
        let is_news = (available, updated, is_rolled_out) != (view.available, view.updated, view.is_rolled_out);
        is_news.then(|| DeploymentView { available, updated, is_rolled_out, ..view.clone() })
    }

    pub(super) fn has_work(&self) -> bool {
        self.surplus().is_some() || self.lacks_a_pod() || self.counted().is_some()
    }
}

impl World {
    pub fn serves_through_coordinators(&self) -> bool {
        self.services.iter().any(|service| service.selector == marks().labels)
    }

    pub(super) fn roll_coordinators(&mut self) {
        if let Some(index) = self.coordinators.surplus() {
            self.touch(Source::Pods);
            self.coordinators.pods.remove(index);
        } else if let Some(template) = self.coordinators.template.clone().filter(|_| self.coordinators.lacks_a_pod()) {
            self.coordinators.started += 1;
            let name = format!("{}-p{}", names::coordinator_service(CLUSTER), self.coordinators.started);
            let mut meta = self.new_meta(Source::Pods, name, marks());
            meta.marks.annotations.insert(names::REVISION, template.revision.clone());
            let is_ready = template.release.is_good();
            let fault = (!is_ready).then(|| Fault { kind: FaultKind::ImagePull, message: "no such image".into() });
            let pod = PodView { meta, is_ready, is_running: is_ready, fault, since: self.now, ..Default::default() };
            self.coordinators.pods.push((pod.into(), template));
        } else if let Some(counted) = self.coordinators.counted() {
            self.edit_deployment(|view| *view = DeploymentView { meta: view.meta.clone(), ..counted });
        }
    }

    pub fn edit_deployment(&mut self, edit: impl FnOnce(&mut DeploymentView)) {
        let version = self.touch(Source::Services);
        if let Some(view) = self.coordinators.deployment.as_mut().map(Arc::make_mut) {
            view.meta.version = version;
            edit(view);
        }
    }

    pub(super) fn coordinator_meta(&mut self, source: Source) -> Meta {
        self.new_meta(source, names::coordinator_service(CLUSTER), marks())
    }

    pub(super) fn create_coordinators(&mut self, wanted: &Deployment) -> Result<(), Failure> {
        require(self.coordinators.deployment.is_none())?;
        let meta = self.coordinator_meta(Source::Services);
        self.coordinators.deployment = Some(DeploymentView { meta, ..Default::default() }.into());
        self.update_coordinators(&CoordinatorChange::Template(wanted.clone().into()));
        Ok(())
    }

    /// Admission has every image pulled from a mirror.
    pub(super) fn update_coordinators(&mut self, change: &CoordinatorChange) {
        self.edit_deployment(|view| {
            view.is_rolled_out = false;
            match change {
                CoordinatorChange::Replicas(count) => view.replicas = *count,
                CoordinatorChange::Restart(at) => view.restarted_for = Some(*at),
                CoordinatorChange::Template(wanted) => {
                    (view.revision, view.image) = (wanted.revision.clone(), format!("mirror/{}", wanted.image));
                    (view.replicas, view.config, view.restarted_for) = (wanted.replicas, wanted.config.clone(), None);
                    view.uses_aggregators = wanted.uses_aggregators;
                    view.meta.marks.annotations.insert(names::FINGERPRINT, String::new());
                }
            }
        });
        match (change, &mut self.coordinators.template) {
            (CoordinatorChange::Template(wanted), template) => {
                let (release, revision) = (Release::of(&wanted.image), wanted.revision.clone());
                *template = Some(Template { release, revision, restarted_for: None, restarted_by_hand: None });
            }
            (CoordinatorChange::Restart(at), Some(template)) => template.restarted_for = Some(*at),
            _ => {}
        }
    }
}
