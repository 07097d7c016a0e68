//! A database node. It believes the placement: it serves whatever its disk has, and erases what it does not own.
//! It does not index the closed blocks that it receives until it starts again.

use m3db_operator::plan::Health;

use super::m3::each;
use super::{Event, Member, Pod, Process, Seat, Shards, World};
use crate::manifest::Release;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Load,
    Ask,
    Stream,
    MarkAvailable,
    EraseUnowned,
    EraseUnderOlderPlacement(Shards),
    Connect,
}

impl World {
    /// The member that the seat's process runs as.
    pub fn running_member(&self, seat: Seat) -> Option<&Member> {
        let process = self.at(seat).process()?;
        self.etcd.members.iter().find(|member| member.seat == seat && member.id == process.id)
    }

    pub fn process_of(&self, member: &Member) -> Option<&Process> {
        self.at(member.seat).process().filter(|process| process.id == member.id)
    }

    /// The shards that the member's own disk has.
    pub fn data_of(&self, member: &Member) -> Shards {
        self.at(member.seat).disk().filter(|disk| disk.mark.as_ref() == Some(&member.id)).map_or(0, |disk| disk.shards)
    }

    pub fn health(&self, seat: Seat) -> Option<Health> {
        let process = self.at(seat).process()?;
        let is_done = process.is_loaded
            && process.namespaces_seen == self.etcd.namespaces_added
            && self.running_member(seat).is_none_or(|it| it.initializing == 0 && it.available & process.asking == 0);
        Some(if is_done { Health::Bootstrapped } else { Health::Bootstrapping })
    }

    pub(super) fn passes_readiness_probe(&self, seat: Seat) -> bool {
        let has_no_placement =
            self.etcd.placement.is_none() && self.pod(seat).is_some_and(|pod| pod.release != Release::Hanging);
        self.health(seat).is_some_and(|health| health == Health::Bootstrapped || has_no_placement)
    }

    pub(super) fn node_due(&self, seat: Seat, pod: &Pod, events: &mut Vec<Event>) {
        let Some(process) = pod.process.as_ref().filter(|_| pod.release != Release::Hanging) else { return };
        let mut push = |step| events.push(Event::Node(seat, step));
        if !process.is_connected {
            push(Step::Connect);
        }
        if self.etcd.placement.is_none() || self.etcd.registry.namespaces.is_empty() || self.etcd.is_down {
            return;
        }
        if let Some(older) = &self.etcd.older_members {
            let owned = older.iter().find(|member| member.id == process.id).map_or(0, Member::owned);
            if process.is_misled && self.at(seat).disk().is_some_and(|disk| disk.shards & !owned != 0) {
                push(Step::EraseUnderOlderPlacement(owned));
            }
            return;
        }
        if !process.is_loaded || process.namespaces_seen != self.etcd.namespaces_added {
            return push(Step::Load);
        }
        let (owned, arriving) = self.running_member(seat).map_or((0, 0), |it| (it.owned(), it.initializing));
        if self.at(seat).disk().is_some_and(|disk| disk.shards & !owned != 0) {
            push(Step::EraseUnowned);
        }
        if self.running_member(seat).is_some_and(|member| member.available & process.asking != 0) {
            return;
        }
        if each(arriving & !process.streamed & !process.asking).any(|shard| !self.can_stream(shard)) {
            push(Step::Ask);
        } else if arriving != 0 && arriving & !process.streamed == 0 {
            push(Step::MarkAvailable);
        } else if arriving != 0 && each(arriving & !process.streamed).all(|shard| self.can_stream(shard)) {
            push(Step::Stream);
        }
    }

    fn peers(&self, shard: Shards) -> impl Iterator<Item = &Member> {
        self.etcd.members.iter().filter(move |peer| {
            peer.held() & shard != 0 && !peer.is_closed && self.process_of(peer).is_some_and(|it| it.is_loaded)
        })
    }

    fn can_stream(&self, shard: Shards) -> bool {
        let count = |state: fn(&Member) -> Shards| self.etcd.members.iter().filter(|it| state(it) & shard != 0).count();
        // M3 takes such a shard for one that never had data, and starts it empty.
        let looks_new = count(|member| member.initializing) > count(|member| member.leaving);
        looks_new || self.peers(shard).count() >= if self.etcd.needs_one_peer() { 1 } else { self.majority() }
    }

    pub fn majority(&self) -> usize {
        self.manifest.replicas / 2 + 1
    }

    pub(super) fn node_step(&mut self, seat: Seat, step: Step) {
        let (owned, arriving) = self.running_member(seat).map_or((0, 0), |it| (it.owned(), it.initializing));
        let offered = |shard: &Shards| self.peers(*shard).any(|peer| self.data_of(peer) & shard != 0);
        let received: Shards = if step == Step::Stream { each(arriving).filter(offered).sum() } else { 0 };
        let unanswered: Shards =
            if step == Step::Ask { each(arriving).filter(|it| !self.can_stream(*it)).sum() } else { 0 };
        let (namespaces, retention) = (self.etcd.namespaces_added, self.etcd.retention());
        let unindexed = if self.has_closed_block() { received } else { 0 };
        let kept = match step {
            Step::EraseUnowned => owned,
            Step::EraseUnderOlderPlacement(owned) => owned,
            _ => Shards::MAX,
        };
        let place = self.at_mut(seat);
        if let Some(disk) = place.disk_mut() {
            disk.shards = (disk.shards | received) & kept;
        }
        let Some(process) = place.pod.as_mut().and_then(|pod| pod.process.as_mut()) else { return };
        process.unindexed = (process.unindexed | unindexed) & kept;
        match step {
            Step::Load => {
                (process.is_loaded, process.namespaces_seen) = (true, namespaces);
                process.retention = process.retention.or(retention);
            }
            Step::Ask => process.asking |= unanswered,
            Step::Stream => (process.streamed, process.asking) = (arriving, 0),
            Step::MarkAvailable => {
                process.streamed = 0;
                let id = process.id.clone();
                self.mark_available(&id);
            }
            Step::EraseUnowned | Step::EraseUnderOlderPlacement(_) => process.streamed &= kept,
            Step::Connect => process.is_connected = true,
        }
    }

    /// Data is not tracked point by point: a shard has data from the first moment at which all its replicas take writes.
    pub(super) fn awaits_first_writes(&self) -> bool {
        let takes_writes =
            |member: &Member| member.is_settled() && self.process_of(member).is_some_and(|process| process.is_loaded);
        self.etcd.placement.as_ref().is_some_and(|it| self.written.count_ones() < it.num_shards)
            && self.etcd.registry.namespaces.values().any(|options| options.is_ready() && options.takes_raw_writes())
            && self.etcd.older_members.is_none()
            && self.etcd.members.iter().all(takes_writes)
    }

    pub(super) fn take_first_writes(&mut self) {
        let unwritten = !self.written;
        for member in self.etcd.members.clone() {
            self.written |= member.available;
            if let Some(disk) = self.at_mut(member.seat).disk_mut() {
                disk.shards |= member.available & unwritten;
            }
        }
    }

    /// These shards start again with no data.
    pub(super) fn forget(&mut self, shards: Shards) {
        self.written &= !shards;
        for disk in self.places.iter_mut().filter_map(|place| place.disk_mut()) {
            disk.shards &= !shards;
        }
        for process in self.places.iter_mut().filter_map(|place| place.pod.as_mut()?.process.as_mut()) {
            process.unindexed &= !shards;
        }
    }
}
