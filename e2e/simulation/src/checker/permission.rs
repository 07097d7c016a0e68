//! The promises besides the guarantees: approval, the spec's switches, and order within a group.

use m3db_operator::api::names;
use m3db_operator::plan::{Action, Kind, Object};

use super::{Rule, Verdict, Write};
use crate::manifest::{GROUPS, Release};
use crate::world::{Seat, group_of_set, members_of};

impl Write<'_> {
    pub(super) fn require(&self, rule: Rule, holds: bool, why: &str) -> Verdict {
        rule.require(holds, || format!("the operator went on to {}, {why}", self.action))
    }

    /// The group that an add or a remove resizes.
    fn resized_group(&self) -> Option<usize> {
        match self.action {
            Action::AddInstances(instances) => GROUPS.iter().position(|name| *name == instances[0].isolation_group),
            Action::RemoveInstances(ids) => {
                Some(self.world.etcd.members.iter().find(|it| *it.id == ids[0])?.seat.group)
            }
            _ => None,
        }
    }

    fn has_approval(&self, group: usize) -> bool {
        self.checker.approved[group] > 0
            || self.world.manifest.policy.is_automatic
            || self.checker.steered.was_taken_up
            || self.is_rollback()
    }

    /// Whether deleting this pod is a restart that has to wait for its turn.
    pub(super) fn is_rollout_of(&self, seat: Seat) -> bool {
        let loads_index = matches!(self.action, Action::Delete { why, .. } if why.contains("load the index"));
        !loads_index && self.restarts_member(seat) && !self.may_go_out_of_turn(seat) && !self.is_repair(seat)
    }

    pub(super) fn is_approved(&self) -> Verdict {
        let require = |holds, why| self.require(Rule::OnlyWhatIsApproved, holds, why);
        let is_grave = matches!(
            self.action,
            Action::Delete { .. }
                | Action::Finalize(_)
                | Action::ScaleSet { .. }
                | Action::Create(Object::Set(_))
                | Action::ExpandClaim { .. }
                | Action::OrphanSet(_)
                | Action::RestoreTopology { .. }
                | Action::WriteTemplate { .. }
                | Action::CreateNamespace { .. }
                | Action::UpdateNamespace { .. }
                | Action::DeleteNamespace(_)
                | Action::InitPlacement(_)
                | Action::AddInstances(_)
                | Action::RemoveInstances(_)
                | Action::WritePlacement { .. }
        );
        if let Action::Mark { target, changes, .. } = self.action
            && changes.annotations.iter().any(|(key, _)| key == names::REPLACE)
        {
            let is_asked = self.checker.manifests.iter().any(|(_, it)| it.class != self.world.manifest.class);
            let is_approved = Seat::of(target).is_some_and(|seat| seat.group == 0 && self.has_approval(0));
            require(is_asked && is_approved, "though no move is approved")?;
        }
        if !is_grave {
            return Ok(());
        }
        require(self.checker.last_without_legacy_operator + 1 >= self.began, "while the Go operator runs")?;
        require(self.manifest_allowed(|it| !it.frozen), "though the cluster is frozen")?;
        if let Some(group) = self.resized_group() {
            require(!self.world.manifest.on_delete_strategy || self.has_approval(group), "without approval")?;
        }
        match self.action {
            Action::RemoveInstances(_) => {
                require(self.manifest_allowed(|it| !it.prevent_scale_down), "despite preventScaleDown")
            }
            Action::WriteTemplate { target, template } => {
                let Some(group) = group_of_set(&target.name) else { return Ok(()) };
                let revision =
                    self.world.sets[group].as_ref().and_then(|set| set.view.meta.annotation(names::REVISION));
                let is_same = revision == Some(&template.group.revision);
                require(is_same || self.has_approval(group), "without approval")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn is_orderly(&self) -> Verdict {
        let (world, began) = (self.world, self.began);
        let require = |holds, why| self.require(Rule::Orderly, holds, why);
        if !self.checker.was_bootstrapped(began) {
            return Ok(());
        }
        let down_in =
            |group| world.seats().filter(|it| it.group == group && self.checker.at(*it).lasted(began)).count();
        if let Some(group) = self.resized_group() {
            return require(down_in(group) == 0, "though the group is not whole");
        }
        match self.action {
            Action::Delete { target, .. } if target.kind == Kind::Pod => {
                let Some(seat) = Seat::of(target).filter(|seat| self.is_rollout_of(*seat)) else { return Ok(()) };
                require(!world.seats().any(|it| self.checker.at(it).was_moving(began)), "in the middle of a move")?;
                let most = self.checker.approved[seat.group].max(world.manifest.policy.max_unavailable).max(1);
                let is_within_limit = down_in(seat.group) < most as usize;
                require(is_within_limit || self.checker.at(seat).exists(), "with too many pods down")
            }
            Action::ScaleSet { target, from, to } => {
                let is_retired = |seat: Seat| {
                    let claim = world.at(seat).claim.as_ref().filter(|_| world.pod(seat).is_none());
                    claim.is_some_and(|claim| claim.view.meta.annotation(names::VOLUME_STATE) == Some("retired"))
                };
                let mut gained = (*from as usize..*to as usize)
                    .filter_map(|ordinal| Some(Seat { group: group_of_set(&target.name)?, ordinal }));
                // An older placement that was taken can have it as a donor, and drop it before the write lands.
                let is_restored = self.from.is_live && self.from.cluster.restored_at().is_some();
                let read = self.from.topology.iter().filter(|_| is_restored).flat_map(|it| &it.placement);
                let read = read.flat_map(|it| members_of(it));
                let seats: Vec<_> = read.map(|it| it.seat).chain(world.etcd.members.iter().map(|it| it.seat)).collect();
                let is_before_member =
                    |seat: &Seat| seats.iter().any(|it| it.group == seat.group && it.ordinal >= seat.ordinal);
                require(
                    !gained.any(|seat| is_retired(seat) && !is_before_member(&seat)),
                    "which puts a new pod on a retired volume",
                )
            }
            Action::WriteTemplate { target, template } => {
                let group = group_of_set(&target.name);
                let release = Release::of_template(template);
                let has_it = |group: usize| world.sets[group].as_ref().is_some_and(|set| set.release == release);
                let was_whole = group.is_some_and(|it| self.checker.was_whole(world, it, began) && !has_it(it));
                let has_troubled_pod =
                    world.seats().any(|it| Some(it.group) == group && self.checker.at(it).was_troubled(began));
                let undoes_edit =
                    group.and_then(|it| world.sets[it].as_ref()).is_some_and(|it| it.release == Release::Good(0));
                let is_second = (0..world.sets.len()).any(has_it) && was_whole && !has_troubled_pod && !undoes_edit;
                require(
                    release.is_good() || !is_second || self.was_overtaken_by_fault(),
                    "which takes a bad image to a second group",
                )
            }
            // M3 would have the receiver ask the successor, at the donor's address, for every block.
            Action::WritePlacement { placement, .. } => {
                let after = members_of(placement);
                let closes = |id: &str| after.iter().any(|it| *it.id == *id && it.is_closed);
                let crawls = world.etcd.members.iter().filter(|it| !it.is_closed && closes(&it.id)).any(|donor| {
                    after.iter().any(|receiver| {
                        receiver.seat.group == donor.seat.group
                            && receiver.initializing & donor.leaving != 0
                            && self.checker.at(receiver.seat).has_run_since(began)
                            && world.process_of(receiver).is_some()
                            && world.pod(receiver.seat).is_some_and(|pod| !pod.view.meta.is_deleting)
                            && !self.is_repair(receiver.seat)
                    })
                });
                require(!crawls || self.has_consent(), "while a receiver still has its old address")
            }
            _ => Ok(()),
        }
    }
}
