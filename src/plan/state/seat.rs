//! One member of etcd, or one aggregator: a StatefulSet and its only pod.

use crate::api::{StringMap, names};
use crate::plan::input::TierObjects;
use crate::plan::input::view::{Fault, PodView, SetView};
use crate::plan::output::Kind;
use crate::render::metadata::Marks;

pub struct Seat<'a> {
    /// The pod's.
    pub name: String,
    pub set: Option<&'a SetView>,
    pub pod: Option<&'a PodView>,
}

fn has_all(marks: &Marks, annotations: &StringMap) -> bool {
    annotations.iter().all(|(key, value)| marks.annotation(key) == Some(value))
}

impl<'a> Seat<'a> {
    pub(super) fn find(objects: &'a TierObjects, set: &str) -> Self {
        let name = names::pod(set, 0);
        Self {
            set: objects.sets.iter().map(AsRef::as_ref).find(|it| it.meta.name == set),
            pod: objects.pods.iter().map(AsRef::as_ref).find(|it| it.meta.name == name),
            name,
        }
    }

    pub fn object(&self) -> String {
        Kind::Pod.named(&self.name)
    }

    pub fn live_pod(&self) -> Option<&'a PodView> {
        self.pod.filter(|pod| !pod.meta.is_deleting)
    }

    pub fn fault(&self) -> Option<&'a Fault> {
        self.live_pod()?.fault.as_ref()
    }

    /// A gate stays open through a restart of the container, and then says nothing about the new process.
    pub fn is_in_step(&self) -> bool {
        self.live_pod().is_some_and(|pod| pod.gate_opened_for == Some(pod.restarts))
    }

    pub fn has_template(&self, annotations: &StringMap) -> bool {
        self.set.is_some_and(|set| has_all(&set.template_marks, annotations))
    }

    pub fn is_outdated(&self, annotations: &StringMap) -> bool {
        self.live_pod().is_some_and(|pod| !has_all(&pod.meta.marks, annotations))
    }

    /// Why it does not answer, to follow its name in a sentence.
    pub fn trouble(&self) -> &'static str {
        match self.pod {
            None => "does not exist yet",
            Some(pod) if pod.meta.is_deleting => "is stopping",
            Some(pod) if pod.machine.is_none() => "is not scheduled yet",
            Some(pod) if !pod.is_running => "is starting",
            Some(_) => "does not answer",
        }
    }
}
