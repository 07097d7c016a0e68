//! Guarantee 6: every copy that the placement counts on can be found through its node's index.

use m3db_operator::api::{condition, names};
use m3db_operator::plan::Action;

use super::{Rule, Verdict, Write};
use crate::manifest::SECOND_NAMESPACE;
use crate::world::{Member, World};

const RULE: Rule = Rule::RightAnswers;

fn lacks_index(world: &World, member: &Member) -> bool {
    world.process_of(member).is_some_and(|process| process.unindexed & member.available & world.written != 0)
}

/// A hole that 0.15's pod or its namespace caused may stay, as long as status says so.
fn is_inherited(world: &World, member: &Member) -> bool {
    world.is_inherited
        && world.pod(member.seat).is_some_and(|it| it.view.meta.annotation(names::INDEX_SUSPECT).is_some())
}

pub(super) fn hold_at_rest(world: &World) -> Verdict {
    let Some(status) = world.cluster.status.as_ref().filter(|_| !world.is_legacy_operator_running) else {
        return Ok(());
    };
    for member in world.etcd.members.iter().filter(|member| lacks_index(world, member)) {
        let seat = member.seat;
        RULE.require(!status.is_true(condition::ANSWERS_COMPLETE), || {
            format!("nothing says that {seat} hides series")
        })?;
        RULE.require(!status.is_true(condition::READY) || is_inherited(world, member), || {
            format!("the cluster is Ready, but {seat} hides series")
        })?;
    }
    Ok(())
}

impl Write<'_> {
    pub(super) fn keeps_answers_right(&self) -> Verdict {
        let world = self.world;
        match self.action {
            Action::AddInstances(_) | Action::RemoveInstances(_) => {
                let is_known = |it: &&Member| self.checker.was_whole(world, it.seat.group, self.began);
                let mut members = world.etcd.members.iter().filter(is_known);
                let has_hole = members.any(|it| lacks_index(world, it) && !is_inherited(world, it));
                self.require(RULE, !has_hole, "while a node's index lacks shards")
            }
            Action::CreateNamespace { name, .. } if name == SECOND_NAMESPACE && world.etcd.placement.is_some() => {
                let has_files = |it: &Member| {
                    world
                        .at(it.seat)
                        .disk()
                        .is_some_and(|disk| disk.has_deleted_namespace && disk.mark == Some(it.id.clone()))
                };
                let was_edited = self.checker.manifests.iter().any(|(until, _)| *until >= self.began);
                let is_free = was_edited || self.was_overtaken_by_fault() || !world.etcd.members.iter().any(has_files);
                self.require(RULE, is_free, "while a node has the files of the one that was deleted")
            }
            _ => Ok(()),
        }
    }
}
