//! One isolation group: its set, what the spec wants of it, and its slots.

use super::slot::Slot;
use crate::api::names;
use crate::m3::placement::Instance;
use crate::plan::input::view::SetView;
use crate::plan::output::Kind;
use crate::render::group::WantedGroup;

pub struct Group<'a> {
    pub name: &'a str,
    pub set_name: String,
    pub set: Option<&'a SetView>,
    pub wanted: Option<&'a WantedGroup>,
    pub(super) size: u32,
    /// By ordinal.
    pub slots: Vec<Slot<'a>>,
}

impl<'a> Group<'a> {
    /// Nodes in the spec or, while that is invalid, in the last one that was not.
    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn replicas(&self) -> u32 {
        self.set.map_or(0, |set| set.replicas)
    }

    pub fn object(&self) -> String {
        Kind::Set.named(&self.set_name)
    }

    pub fn has_volumes(&self) -> bool {
        let fixed = self.set.map(|set| &set.fixed).or(self.wanted.map(|wanted| &wanted.fixed));
        fixed.is_none_or(|fixed| fixed.volume.is_some())
    }

    pub fn instances(&self) -> impl Iterator<Item = &'a Instance> {
        self.slots.iter().flat_map(Slot::instances)
    }

    /// Without `parallelPodManagement`, Kubernetes makes no pod while one before it is unready.
    pub fn is_held_up_by(&self, slot: &Slot) -> bool {
        let is_awaited = |other: &Slot| other.ordinal > slot.ordinal && other.pod.is_none() && other.is_in_placement();
        self.set.is_some_and(|set| !set.fixed.parallel)
            && slot.live_pod().is_some_and(|pod| !pod.is_ready)
            && self.slots.iter().any(is_awaited)
    }

    pub fn moving_shards(&self) -> u32 {
        self.slots.iter().map(|slot| slot.arriving).sum()
    }

    /// Whether the placement has exactly the nodes that the spec asks for.
    pub fn has_its_size(&self) -> bool {
        self.slots.iter().all(|slot| slot.member.is_some() == (slot.ordinal < self.size()))
    }

    pub fn has_other_class(&self) -> bool {
        self.set.zip(self.wanted).is_some_and(|(set, wanted)| set.approved_class() != wanted.storage_class())
    }

    pub fn has_other_revision(&self) -> bool {
        self.has_other_class()
            || self
                .set
                .zip(self.wanted)
                .is_some_and(|(set, it)| set.meta.annotation(names::REVISION) != Some(&it.revision))
    }

    /// Whether the template has yet to follow the spec.
    pub fn has_update_pending(&self) -> bool {
        self.has_other_revision() || (self.set.is_some_and(SetView::needs_restart) && self.wanted.is_some())
    }

    pub fn lacks_indexes(&self) -> bool {
        self.slots.iter().any(|slot| slot.unindexed > 0)
    }

    pub fn has_outdated_pods(&self) -> bool {
        self.slots.iter().any(|slot| slot.is_outdated)
    }

    /// Whether some pod has yet to follow the template, or might have.
    pub fn is_rolling(&self) -> bool {
        self.set.is_none_or(|set| set.update_revision.is_none()) || self.has_outdated_pods()
    }
}
