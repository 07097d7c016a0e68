//! The managed etcd and the aggregators: no quorum and no window is lost by our doing, and no tier is disturbed by choice
//! while another is.

use m3db_operator::api::duration::SECOND;
use m3db_operator::api::{Tier, names};
use m3db_operator::m3::mirrored::Mirrored;
use m3db_operator::plan::{Action, Kind, TierAction};

use super::{Checker, Rule, Verdict, Write};
use crate::manifest::SecondNamespace;
use crate::world::{Post, SETTLES_IN, Seat, WINDOW, World, members_of};

/// As of the last step.
#[derive(Clone, Default)]
pub(super) struct Tiers {
    had_quorum: bool,
    voters: usize,
    /// By pair: whether it got samples, and one of the two had them all.
    was_covered: [bool; 3],
    /// The last steps at which etcd and the aggregators were whole.
    last_whole: [u64; 2],
    /// A drain takes no notice of other tiers, so to those it is as a fault.
    last_eviction: u64,
    /// Budgets and readiness gates follow a fault only once the operator has seen it.
    pub has_unseen_fault: bool,
}

fn pair(index: usize) -> [Post; 2] {
    [0, 1].map(|side| Post::aggregator(index, side))
}

fn is_covered(world: &World, index: usize) -> bool {
    // What a leader lacks is lost already, whatever its follower has.
    let leader = pair(index).into_iter().find(|post| world.tiers.places.get(post).is_some_and(|it| it.leads));
    pair(index).into_iter().any(|post| world.is_informed(post) && leader.is_none_or(|it| it == post))
}

impl Checker {
    pub(super) fn track_tiers(&mut self, world: &World, step: u64) -> Verdict {
        let (raft, tiers) = (&world.tiers.raft, &mut self.tiers);
        (tiers.had_quorum, tiers.voters) = (raft.leader.is_some(), raft.voters().count());
        let sampled = [0, 1, 2]
            .map(|index| world.tiers.places.contains_key(&pair(index)[0]) && world.gets_samples(pair(index)[0]));
        tiers.was_covered = [0, 1, 2].map(|index| sampled[index] && is_covered(world, index));
        if !world.uses_managed_etcd() || raft.voters().all(|it| world.takes_part(it)) {
            tiers.last_whole[0] = step;
        }
        let is_whole = |index: usize| !sampled[index] || pair(index).into_iter().all(|post| world.tiers.is_up(post));
        if world.manifest.aggregators.is_none() || (0..3).all(is_whole) {
            tiers.last_whole[1] = step;
        }
        Rule::NoDataGoes.require(!raft.has_amnesia, || "a member of etcd votes on an empty volume".into())
    }

    pub fn note_eviction(&mut self, step: u64) {
        self.tiers.last_eviction = step;
    }

    fn nothing_is_lost(&self, world: &World, what: impl Fn() -> String) -> Verdict {
        let has_lost_quorum = self.tiers.had_quorum && self.tiers.voters > 1 && world.tiers.raft.leader.is_none();
        Rule::TiersStayUp.require(!has_lost_quorum, || format!("{}, and etcd has lost its quorum", what()))?;
        let is_bare = |index: &usize| {
            self.tiers.was_covered[*index] && world.gets_samples(pair(*index)[0]) && !is_covered(world, *index)
        };
        let bare = (0..3).find(is_bare).filter(|_| world.cluster.restored_at().is_none());
        bare.map_or(Ok(()), |index| Rule::TiersStayUp.broken(format!("{}, and pair {index} has lost windows", what())))
    }

    /// After the write has landed.
    pub fn judge_outcome(&self, world: &World, action: &Action, began: u64) -> Verdict {
        let is_new_authority = matches!(action, Action::Tier(TierAction::Issue { target: None, .. }));
        if self.last_fault >= began || world.is_deleting() || is_new_authority || world.tiers.places.is_empty() {
            return Ok(());
        }
        self.nothing_is_lost(world, || format!("the operator went on to {action}"))
    }

    pub fn judge_tier_eviction(&mut self, world: &World, post: Post, step: u64) -> Verdict {
        self.note_eviction(step);
        if self.tiers.has_unseen_fault
            || world.tier_budget(post).is_none()
            || world.is_deleting()
            || world.manifest.frozen
        {
            self.last_fault = step;
            return Ok(());
        }
        self.nothing_is_lost(world, || format!("the budget admits the eviction of {post}"))
    }
}

impl Write<'_> {
    pub(super) fn keeps_tiers_up(&self) -> Verdict {
        if self.was_overtaken_by_fault() || self.world.is_deleting() || self.world.tiers.places.is_empty() {
            return Ok(());
        }
        self.keeps_etcds_data()?;
        self.keeps_windows()?;
        let Some(own) = self.disturbs_by_choice().filter(|_| self.checker.tiers.last_eviction < self.began) else {
            return Ok(());
        };
        let [etcd, aggregators] = self.checker.tiers.last_whole.map(|step| step + 1 < self.began);
        let nodes = self.checker.was_bootstrapped(self.began)
            && self.world.seats().any(|it| self.checker.at(it).lasted(self.began));
        let was_switched =
            self.manifest_allowed(|it| it.aggregators.is_none()) || self.from.cluster.restored_at().is_some();
        let is_rollback = self.from.cluster.status.iter().flat_map(|it| &it.rollout).any(|it| it.phase.is_rollback());
        let disturbed = [
            (Tier::Nodes, nodes),
            (Tier::Etcd, etcd),
            (Tier::Aggregators, aggregators && !was_switched && !is_rollback),
        ];
        let other = disturbed.into_iter().find(|(tier, is_disturbed)| *is_disturbed && *tier != own);
        other.map_or(Ok(()), |(tier, _)| {
            self.require(Rule::TiersStayUp, false, &format!("while {} are disturbed", tier.name()))
        })
    }

    fn disturbs_by_choice(&self) -> Option<Tier> {
        let is_full = self.from.tiers.etcd.values().any(|it| it.has_space_alarm);
        match self.action {
            Action::Tier(TierAction::Evict { target, why: "it is outdated" } | TierAction::Resign(target))
                if !is_full =>
            {
                Some(Post::named(&target.name)?.tier())
            }
            Action::AddInstances(_) | Action::RemoveInstances(_) => Some(Tier::Nodes),
            Action::Delete { target, why: "it is outdated", .. } if target.kind == Kind::Pod => {
                Seat::of(target).filter(|seat| self.is_rollout_of(*seat)).map(|_| Tier::Nodes)
            }
            _ => None,
        }
    }

    fn keeps_etcds_data(&self) -> Verdict {
        let (world, raft) = (self.world, &self.world.tiers.raft);
        let holders = raft.voters().filter(|it| it.has_started && world.has_data(it)).count();
        let is_unasked = |key| self.from.cluster.annotation(key).is_none();
        match self.action {
            Action::Tier(TierAction::Record { record, .. }) if record.token != raft.token && record.is_in_use => {
                self.require(Rule::NoDataGoes, holders == 0, "though a member has the earlier one's data")
            }
            Action::Tier(TierAction::Record { record, .. }) if record.survivor.is_some() && raft.members.len() > 1 => {
                self.require(Rule::NoDataGoes, raft.leader.is_none(), "though there is a quorum")
            }
            Action::Tier(TierAction::CopyKeys { .. }) => {
                self.require(Rule::OnlyWhatIsApproved, !is_unasked(names::MOVE_ETCD), "without consent")
            }
            Action::RestoreTopology { saved, .. } if is_unasked(names::RESTORE) && world.written != 0 => {
                let is_current = members_of(&saved.placement) == world.etcd.members;
                self.require(Rule::NoDataGoes, is_current, "unasked, though the copy is stale")
            }
            Action::AddInstances(_) | Action::RemoveInstances(_) => {
                let mut pods = world.etcd.members.iter().filter_map(|it| world.pod(it.seat));
                let is_deaf = pods.any(|pod| Some(pod.view.meta.created) < world.tiers.moved_at);
                self.require(Rule::Orderly, !is_deaf, "while a node is on the former etcd")
            }
            _ => Ok(()),
        }
    }

    fn keeps_windows(&self) -> Verdict {
        let (world, rule) = (self.world, Rule::TiersStayUp);
        // Without a downsampled namespace there is no window, only the delay.
        let has_windows = !self.manifest_allowed(|it| it.second_namespace != SecondNamespace::Listed);
        let (lead, tail) = if has_windows { (2 * WINDOW, SETTLES_IN) } else { (0, WINDOW) };
        match self.action {
            Action::Tier(TierAction::Resign(target)) => {
                let leader =
                    Post::named(&target.name).filter(|it| world.gets_samples(*it) && world.tiers.places[it].leads);
                let is_ready =
                    leader.is_none_or(|it| world.is_informed(it.partner()) || !world.tiers.is_up(it.partner()));
                self.require(rule, is_ready || !has_windows, "which lacks samples")
            }
            Action::Tier(TierAction::WriteKey { key, version: 1.., value, .. }) if key.ends_with("m3aggregator") => {
                let next = Mirrored::from_bytes(value).ok().and_then(|it| it.cutover_nanos()).map(|it| it / SECOND);
                match (world.mirrored().and_then(|it| it.cutover_nanos()), next) {
                    (None, Some(cutover)) => self.require(rule, cutover >= world.now + lead, "with too near a cutover"),
                    (Some(cutover), None) => self.require(rule, world.now >= cutover / SECOND + tail, "too soon"),
                    _ => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }
}

/// How these tiers differ from the manifest.
pub(super) fn difference(world: &World) -> Option<String> {
    let (manifest, tiers) = (&world.manifest, &world.tiers);
    for post in (0..Post::COUNT).map(Post) {
        let wanted = match post.tier() {
            Tier::Etcd => manifest.etcd.filter(|(_, members, _)| post.0 < *members as usize).map(|it| it.0),
            _ => manifest.aggregators.filter(|(_, pairs)| post.pair() < *pairs as usize).map(|it| it.0),
        };
        let (place, is_member) = (tiers.places.get(&post), post.tier() == Tier::Etcd);
        let runs = place.and_then(|it| it.pod.as_ref()).filter(|(pod, _)| !pod.meta.is_deleting);
        let problem = match (wanted, runs) {
            (None, None) => continue,
            (None, Some(_)) => "is surplus",
            (Some(_), None) => "is missing",
            (Some(wanted), Some((_, release))) if wanted != *release => "has another image",
            (_, Some((pod, _))) if !pod.is_ready || world.tier_budget(post).is_none() => "is unready or unguarded",
            _ if is_member && !tiers.raft.listed(post).is_some_and(|it| !it.is_learner && world.takes_part(it)) => {
                "has no vote"
            }
            _ if is_member
                && place.is_some_and(|it| it.mebibytes > 500)
                && !manifest.frozen
                && manifest.etcd.is_some_and(|it| it.2 == 2) =>
            {
                "is nearly full"
            }
            (_, Some((pod, _))) if !is_member && Some(pod.meta.created) < world.etcd.restored_at => {
                "follows the earlier etcd"
            }
            _ => continue,
        };
        return Some(format!("{post} {problem}"));
    }
    let placed = world.mirrored().map(|it| (it.instances.len() as u32 / 2, it.moving_shards()));
    (placed != manifest.aggregators.map(|(_, pairs)| (pairs, 0)))
        .then(|| "the aggregators' placement is not the spec's".into())
}
