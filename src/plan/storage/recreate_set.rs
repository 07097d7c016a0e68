//! Changes that Kubernetes does not let a set make: larger volumes, another storage class, parallel pods.
//! The claims grow first. Then the new set is saved, the old one deleted without its pods, and the new one created.

use crate::api::{Gate, Steering, names};
use crate::plan::gates;
use crate::plan::input::view::{ConfigView, SetView};
use crate::plan::output::{Action, Blocked, Kind, Object, PlanBuilder, Purpose, delete, frozen};
use crate::plan::state::{Ask, ClusterState, Group, budget, sets};
use crate::render::group::{FixedSettings, WantedGroup};
use crate::render::metadata::MarkChanges;
use crate::render::saved_set::SavedSet;
use crate::render::volume::Volume;

fn remaking(group: &Group) -> Blocked {
    let message = format!("{} is being made again around its pods", group.object());
    Blocked::waiting(Gate::ChangesApplied, group.object(), message)
}

pub fn restore(state: &ClusterState, group: &Group, out: &mut PlanBuilder) {
    out.block(remaking(group));
    if let (None, Some((_, Some(saved)))) = (group.set, sets::saved(state, group)) {
        out.act(Action::Create(Object::SavedSet { name: group.set_name.clone(), manifest: saved.object.clone() }));
    }
}

/// Returns whether the set stays for now.
pub fn plan(state: &ClusterState, group: &Group, set: &SetView, wanted: &WantedGroup, out: &mut PlanBuilder) -> bool {
    let next = match gates::set_can_change(state, group, set, wanted) {
        Ok(()) => Some(next_settings(set, wanted)),
        Err(blocked) => {
            out.block(if state.is_rolling_back { cannot_roll_back(state, group, blocked) } else { blocked });
            None
        }
    };
    let next = next.filter(|next| grow_claims(state, group, set, next, wanted, out) && *next != set.fixed);
    let saved = sets::saved(state, group);
    let is_current = |it: &SavedSet| next.is_some() && it.is_of(&set.meta.uid, set.meta.version);
    if let Some((config, saved)) = saved.filter(|(_, saved)| !saved.is_some_and(is_current)) {
        discard_saved(set, config, saved, out);
    }
    let Some(fixed) = next else { return true };
    let target = Kind::Set.target(&set.meta);
    let step = match saved {
        None => {
            // The set's own size, unless it takes the spec's.
            let is_resized = fixed.millibytes() == wanted.fixed.millibytes();
            let size = if is_resized { &wanted.volume_size } else { &set.volume_size };
            Action::SaveSet { target, fixed, size: size.clone() }
        }
        Some(_) => Action::OrphanSet(target),
    };
    // The budget admits no eviction while a set is about to go, so that must not be said of one that is held.
    let backing_off = gates::write_refused(state, &step).filter(|_| state.is_backing_off(&step));
    if let Some(blocked) = state.snapshot.cluster.spec.frozen.then(|| frozen(&step.to_string())).or(backing_off) {
        out.block(blocked);
        return true;
    }
    out.block(remaking(group));
    if saved.is_none_or(|(_, saved)| {
        budget::is_sealed(state) && saved.is_some_and(|it| it.is_of(&set.meta.uid, set.meta.version))
    }) {
        out.act(step);
    }
    false
}

/// Another process may be about to delete the set, and would then have nothing to make it again from. The mark makes
/// that deletion fail.
fn discard_saved(set: &SetView, config: &ConfigView, saved: Option<&SavedSet>, out: &mut PlanBuilder) {
    if saved.is_some_and(|it| it.uid == set.meta.uid && it.version >= set.meta.version) {
        let changes = MarkChanges::default().annotate(names::KEPT_AT, Some(&set.meta.version.to_string()));
        return out.mark(Kind::Set.target(&set.meta), changes, Purpose::Progress, "note that it stays for now");
    }
    out.act(delete(Kind::Config.target(&config.meta), "its set has moved on"));
}

/// In a rollback the refused value is an earlier revision's, which no edit of that field would set back.
fn cannot_roll_back(state: &ClusterState, group: &Group, blocked: Blocked) -> Blocked {
    if !group.has_other_class() {
        return blocked;
    }
    let message = format!("group {} cannot be rolled back: {}", group.name, blocked.message);
    let blocked = Blocked::new(Gate::RolloutNotFailed, group.object(), message, "Change the spec, or try it again");
    state.asking(Ask::Steer(Steering::Retry), blocked)
}

/// A new class waits for its approval, and a new size that comes with it does too.
fn next_settings(set: &SetView, wanted: &WantedGroup) -> FixedSettings {
    let approved = set.approved_class();
    let volume = set.fixed.volume.as_ref().zip(wanted.fixed.volume.as_ref()).map(|(have, want)| {
        match approved == want.storage_class.as_deref() {
            true => want.clone(),
            false => Volume { storage_class: approved.map(Into::into), ..have.clone() },
        }
    });
    FixedSettings { parallel: wanted.fixed.parallel, volume }
}

/// Returns whether every claim has taken its new size. Until then the set keeps the old one, so it can be set back.
fn grow_claims(
    state: &ClusterState,
    group: &Group,
    set: &SetView,
    next: &FixedSettings,
    wanted: &WantedGroup,
    out: &mut PlanBuilder,
) -> bool {
    let size = FixedSettings::millibytes;
    // A claim that somebody made smaller than the template is left alone until the template grows.
    let has_grown = size(next) > size(&set.fixed) || set.meta.annotation(names::REMADE).is_some();
    if !has_grown || size(next) != size(&wanted.fixed) {
        return true;
    }
    let growth = state.snapshot.cluster.spec.volume_growth.as_ref();
    let may_stay = size(next).max(growth.and_then(|it| it.limit_bytes()).map(|it| u128::from(it) * 1000));
    let (mut are_taken, mut behind) = (true, Vec::new());
    for (slot, claim) in sets::staying_claims(group) {
        // A request that the driver cannot meet is lowered, as far as Kubernetes allows that.
        if claim.requested < size(next) || (claim.requested > may_stay && claim.capacity < size(next)) {
            out.act(Action::ExpandClaim {
                target: Kind::Claim.target(&claim.meta),
                size: wanted.volume_size.clone(),
                is_automatic: false,
            });
            are_taken = false;
        } else if claim.capacity < size(next) && slot.pod.is_some() {
            behind.push(claim);
        }
    }
    if let Some(claim) = behind.first() {
        let object = Kind::Claim.named(&claim.meta.name);
        let why = claim.resizing.as_ref().map(|why| format!("; {object} has {why}")).unwrap_or_default();
        let message =
            format!("{} volumes in group {} have yet to reach {}{why}", behind.len(), group.name, wanted.volume_size);
        let advice = "If the storage driver finishes only at a restart, set spec.rollout.restartAt. \
                      If it cannot give this size, set the size back.";
        out.block(Blocked::new(Gate::VolumesExpanded, object, message, advice));
    }
    are_taken
}
