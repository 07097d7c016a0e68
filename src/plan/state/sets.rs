//! What a set needs before it can be created, or made again.

use super::cluster::ClusterState;
use super::group::Group;
use super::slot::Slot;
use crate::api::names;
use crate::plan::input::view::{ClaimView, ConfigView, Held, SetView, VolumeState};
use crate::plan::output::{Action, Kind};
use crate::render::Desired;
use crate::render::group::WantedGroup;
use crate::render::metadata::MarkChanges;
use crate::render::saved_set::SavedSet;
use crate::render::stateful_set::{self, Inherited};

pub fn saved<'a>(state: &ClusterState<'a>, group: &Group) -> Option<(&'a ConfigView, Option<&'a SavedSet>)> {
    state.snapshot.objects.configs.iter().find_map(|config| match &config.held {
        Some(Held::Set(saved)) if config.meta.name.strip_prefix(names::SAVED_PREFIX) == Some(&group.set_name) => {
            Some((config.as_ref(), saved.as_ref()))
        }
        _ => None,
    })
}

/// Whether its set is gone, or going, only to be made again.
pub fn is_between_sets(state: &ClusterState, group: &Group) -> bool {
    let saved = saved(state, group).and_then(|(_, saved)| saved);
    saved.is_some_and(|saved| group.set.is_none_or(|set| set.meta.is_deleting && set.meta.uid == saved.uid))
}

pub fn claim_in_use<'a>(slot: &Slot<'a>) -> Option<&'a ClaimView> {
    slot.live_claim().filter(|it| it.is_bound && matches!(slot.state(), Some(VolumeState::New | VolumeState::Member)))
}

pub fn staying_claims<'a>(group: &'a Group) -> impl Iterator<Item = (&'a Slot<'a>, &'a ClaimView)> {
    group.slots.iter().filter(|slot| !slot.is_misplaced).filter_map(|slot| Some((slot, claim_in_use(slot)?)))
}

/// A template may only name a config that exists.
pub fn has_config(state: &ClusterState, desired: &Desired) -> bool {
    state.config(&desired.config.copy).is_some()
}

/// Gives a set the spec's template. `restarts`, if given, goes into it so that it differs from the last.
pub fn write_template(
    state: &ClusterState,
    desired: &Desired,
    (wanted, set): (&WantedGroup, &SetView),
    changes: MarkChanges,
    restarts: Option<String>,
) -> Action {
    let mut template_marks = set.template_marks.clone();
    template_marks.annotations.extend(restarts.map(|count| (names::RESTARTS, count)));
    let from =
        Inherited { selector: &set.selector, template_marks, template_keys: set.meta.annotation(names::TEMPLATE_KEYS) };
    let mut template = stateful_set::template(&state.snapshot.cluster, desired, wanted, &set.meta.name, from);
    let annotations = &mut template.changes.annotations;
    annotations.extend(changes.annotations);
    // A JSON Patch fails if it removes what is not there.
    annotations.retain(|(key, value)| value.is_some() || set.meta.annotation(key).is_some());
    Action::WriteTemplate { target: Kind::Set.target(&set.meta), template: template.into() }
}
