//! Whether a set can take our newer pod defaults without any other change.

use std::collections::BTreeSet;

use super::group::Group;
use super::slot::Slot;
use crate::api::names;
use crate::plan::input::Snapshot;
use crate::plan::input::view::SetView;
use crate::plan::output::template_key;
use crate::render::legacy;
use crate::render::metadata::MarkChanges;

/// Whether the set has older defaults, and writing its template would change nothing else.
pub fn can_refresh(snapshot: &Snapshot, group: &Group) -> bool {
    let Some((set, wanted)) = group.set.zip(group.wanted).filter(|(set, _)| !set.has_current_defaults()) else {
        return false;
    };
    let follows_spec = match &set.legacy_template {
        Some(template) => legacy::follows_spec(template, &snapshot.cluster, &wanted.spec, &group.set_name),
        None => !group.has_update_pending() && !set.is_updating() && !set.was_edited_by_hand(),
    };
    let is_refused = || snapshot.refusals.contains_key(&template_key(&set.meta.name));
    follows_spec && !set.meta.is_deleting && !snapshot.cluster.spec.frozen && !is_refused()
}

pub fn keeping<'a>(revisions: impl Iterator<Item = &'a str>) -> MarkChanges {
    let revisions = Vec::from_iter(BTreeSet::from_iter(revisions)).join(",");
    MarkChanges::default().annotate(names::KEPT_REVISION, Some(&revisions))
}

/// Undoing an edit by hand writes the newer defaults too, which is no reason to restart the pods from before it.
pub fn when_undoing_an_edit(group: &Group, set: &SetView) -> MarkChanges {
    let revisions = group.slots.iter().filter_map(Slot::live_pod).map(|pod| pod.revision.as_str());
    match set.has_current_defaults() || set.is_updating() {
        true => MarkChanges::default(),
        false => keeping(revisions.filter(|revision| Some(*revision) != set.update_revision.as_deref())),
    }
}
