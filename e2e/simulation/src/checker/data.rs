//! Guarantee 2: no data goes without consent.

use m3db_operator::api::names;
use m3db_operator::m3::placement::{Placement, ShardState};
use m3db_operator::plan::{Action, Cleanup, Kind, Object};

use super::{Rule, Verdict, Write};
use crate::manifest::{DAY_NANOS, FIRST_NAMESPACE, Identity, SECOND_NAMESPACE, SecondNamespace};
use crate::world::{Member, Pod, Seat, Shards, World, each, group_of_set, members_of};
use m3db_operator::render::stateful_set::NewSet;

const RULE: Rule = Rule::NoDataGoes;

/// M3's two traps: a known ID on an empty disk, and a new ID on a disk that the placement counts on.
pub(super) fn no_replica_is_hollow(world: &World) -> Verdict {
    for member in world.etcd.members.iter().filter(|member| !member.is_closed && world.etcd.placement.is_some()) {
        let (seat, place) = (member.seat, world.at(member.seat));
        let Some((process, disk)) = place.process().filter(|it| it.is_loaded).zip(place.disk()) else { continue };
        if place.pod.as_ref().is_some_and(|pod| pod.was_misled) {
            continue;
        }
        let expected = member.held() & world.written;
        if process.id == member.id {
            RULE.require(expected & !disk.shards == 0, || format!("{seat} serves shards whose data it lacks"))?;
        } else {
            RULE.require(expected & disk.shards == 0, || format!("{seat} runs under a new ID on a member's data"))?;
        }
    }
    match world.seats().find(|seat| world.at(*seat).disk().is_some_and(|it| it.is_foreign && it.mark.is_some())) {
        Some(seat) => RULE.broken(format!("{seat} starts on somebody else's data")),
        None => Ok(()),
    }
}

impl Write<'_> {
    pub(super) fn keeps_data(&self) -> Verdict {
        let world = self.world;
        let refuse =
            |holds: bool, why: &str| RULE.require(holds, || format!("the operator went on to {}, {why}", self.action));
        match self.action {
            Action::Delete { target, .. } => match (target.kind, Seat::of(target)) {
                (Kind::Pod, Some(seat)) if self.goes_with_pod(seat) && !self.is_discarded(seat) => {
                    refuse(self.can_be_refilled(seat, self.data_at(seat)), "whose data cannot be refilled")
                }
                (Kind::Claim, Some(seat)) => {
                    let holds_data = self.data_at(seat) != 0 || world.at(seat).disk().is_some_and(|it| it.is_foreign);
                    refuse(!holds_data || self.is_discarded(seat), "which holds data")?;
                    refuse(
                        self.was_unwritten() || self.can_be_refilled(seat, self.data_at(seat)),
                        "whose data cannot be refilled",
                    )
                }
                (Kind::Config, _) if target.name.starts_with(names::COPY_PREFIX) => refuse(
                    world.written == 0 || self.has_consent_to_lose(Some("placement")),
                    "which is the way back to the data",
                ),
                (Kind::Set, _) if group_of_set(&target.name).is_some() => {
                    refuse(world.is_deleting() || world.written == 0, "which has members")
                }
                _ => Ok(()),
            },
            Action::ScaleSet { target, from, to } if to < from => {
                refuse(self.leaves_no_data_beyond(&target.name, *to, |_| true), "which takes the pod of a member")
            }
            Action::Create(Object::Set(set)) => {
                let NewSet { name, replicas, .. } = &**set;
                // Without etcd nothing shows a node that has just joined, and a pod that is stopping is taken already.
                let is_taken = |pod: &Pod| !pod.view.meta.is_deleting || self.from.topology.is_ok();
                refuse(self.leaves_no_data_beyond(name, *replicas, is_taken), "which takes the pod of a member")
            }
            Action::InitPlacement(_) => {
                let is_unwritten = world.written == 0 || (self.was_unwritten() && self.was_overtaken_by_fault());
                refuse(is_unwritten || self.has_consent_to_lose(Some("placement")), "though the nodes have data")
            }
            Action::SaveTopology { saved, .. } => {
                let is_older = world.etcd.older_members.is_some() && world.copy() != Some(saved);
                refuse(!is_older || self.has_consent_to_lose(Some("placement")), "over the newer one")
            }
            Action::UpdateNamespace { update, .. } => {
                let is_shorter = update.retention_period_nanos.is_some_and(|it| Some(it) < world.etcd.retention());
                let days = update.retention_period_nanos.unwrap_or(0) / DAY_NANOS;
                let consent = self.from.cluster.annotation(names::SHORTEN_RETENTION);
                let was_shorter = self.from.topology.iter().any(|it| it.registry == world.etcd.registry);
                let is_covered = consent == Some(&format!("{FIRST_NAMESPACE}={days}d"));
                refuse(!is_shorter || !was_shorter || is_covered || world.written == 0, "which shortens its retention")
            }
            Action::WritePlacement { placement, .. } => {
                refuse(is_valid(placement), "which gives a placement that M3 would reject")?;
                let after = members_of(placement);
                let emptied = world.declared_whole(&after) & world.written;
                refuse(emptied == 0 || self.has_consent(), "which declares empty shards whole")?;
                let given_up = |it: &&Member| !it.is_closed && after.iter().all(|new| new.id != it.id || new.is_closed);
                for member in world.etcd.members.iter().filter(given_up) {
                    refuse(!self.is_intact(member), "though its data is there")?;
                    let still_arriving = after.iter().fold(0, |shards, it| shards | it.initializing);
                    let shards = (member.available | (member.initializing & still_arriving)) & world.written;
                    refuse(self.can_be_refilled(member.seat, shards), "though it cannot be refilled")?;
                }
                Ok(())
            }
            Action::DeleteNamespace(name) => refuse(
                name == SECOND_NAMESPACE
                    && self.manifest_allowed(|it| it.second_namespace == SecondNamespace::ToDelete),
                "which deleteNamespaces does not name",
            ),
            Action::Finalize(Cleanup::DeleteKeys) => {
                refuse(world.is_deleting() && !world.manifest.keep_etcd_data, "though they are to be kept")
            }
            _ => Ok(()),
        }
    }

    fn was_unwritten(&self) -> bool {
        self.checker.last_unwritten + 1 >= self.began
    }

    /// The shards that the placement counts on this seat's disk for.
    fn data_at(&self, seat: Seat) -> Shards {
        let members = self.world.etcd.members.iter().filter(|member| member.seat == seat && !member.is_closed);
        members.fold(0, |shards, member| shards | (self.world.data_of(member) & member.held()))
    }

    fn is_discarded(&self, seat: Seat) -> bool {
        let has_consent = |pod: &m3db_operator::plan::view::PodView| {
            Seat::named(&pod.meta.name) == Some(seat) && pod.meta.annotation(names::REPLACE) == Some("true")
        };
        self.world.pod(seat).is_some_and(|pod| has_consent(&pod.view))
            || (self.from.is_live && self.from.objects.pods.iter().any(|pod| has_consent(pod)))
    }

    fn goes_with_pod(&self, seat: Seat) -> bool {
        let place = self.world.at(seat);
        place.pod.as_ref().is_some_and(|pod| !pod.view.meta.is_deleting && pod.view.machine.is_some())
            && place.claim.as_ref().is_none_or(|claim| claim.view.meta.is_deleting)
    }

    fn can_be_refilled(&self, seat: Seat, shards: Shards) -> bool {
        let world = self.world;
        let copies = |shard: Shards| {
            let others = world.etcd.members.iter().filter(|member| member.seat != seat && !member.is_closed);
            others.filter(|member| world.data_of(member) & member.held() & shard != 0).count()
        };
        self.has_consent_for(seat)
            || self.was_overtaken_by_fault()
            || each(shards).all(|it| copies(it) >= world.majority())
    }

    /// Whether it has data that it could go on serving.
    fn is_intact(&self, member: &Member) -> bool {
        let place = self.world.at(member.seat);
        let is_tied_to_machine = matches!(self.world.manifest.identity, Identity::NodeName | Identity::ProviderId);
        let machine = place.pod.as_ref().and_then(|pod| pod.view.machine.as_ref());
        let may_have_moved = is_tied_to_machine && machine.is_none_or(|name| !member.id.contains(&format!("{name}\"")));
        let will_stay = match &place.claim {
            Some(claim) => !claim.view.meta.is_deleting,
            None => place.pod.as_ref().is_some_and(|pod| !pod.view.meta.is_deleting),
        };
        self.world.data_of(member) & member.held() != 0
            && will_stay
            && !place.has_run_under_older_placement()
            && !may_have_moved
            && !self.is_discarded(member.seat)
    }

    fn leaves_no_data_beyond(&self, set: &str, replicas: u32, is_taken: impl Fn(&Pod) -> bool) -> bool {
        let is_beyond = |seat: &Seat| Some(seat.group) == group_of_set(set) && seat.ordinal >= replicas as usize;
        let mut beyond =
            self.world.seats().filter(is_beyond).filter(|seat| self.world.pod(*seat).is_some_and(&is_taken));
        (self.world.etcd.placement.is_none() && self.has_consent()) || beyond.all(|seat| self.data_at(seat) == 0)
    }
}

/// What M3 demands of every placement.
fn is_valid(placement: &Placement) -> bool {
    let copies = || placement.instances.values().flat_map(|it| it.shards.iter().map(move |shard| (&it.id, shard)));
    let has_its_replicas = |id: u32| {
        let staying = copies().filter(|(_, shard)| shard.id == id && shard.state != ShardState::Leaving);
        staying.count() == placement.replica_factor as usize
    };
    let mut leaving: Vec<_> =
        copies().filter(|(_, it)| it.state == ShardState::Leaving).map(|(id, it)| (id, it.id)).collect();
    let mut sources: Vec<_> =
        copies().filter(|(_, it)| !it.source_id.is_empty()).map(|(_, it)| (&it.source_id, it.id)).collect();
    leaving.sort();
    sources.sort();
    leaving == sources
        && (0..placement.num_shards).all(has_its_replicas)
        && placement.instances.values().all(|instance| !instance.shards.is_empty())
}
