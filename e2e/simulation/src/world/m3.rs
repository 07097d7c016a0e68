//! What M3 keeps in etcd, and the admin calls that change it.

use std::collections::BTreeMap;
use std::sync::Arc;

use m3db_operator::m3::namespace::{Aggregations, Options, Registry, Update};
use m3db_operator::m3::placement::{Instance, Placement, Shard, ShardState};
use m3db_operator::m3::replace::BootstrapLevel;
use m3db_operator::plan::{Owner, Stored};
use m3db_operator::render::copy::Versions;

use super::rewind::Moment;
use super::{Failure, Seat, Source, World};
use crate::manifest::{FIRST_NAMESPACE, GROUPS};

/// A set of shards, a bit for each.
pub type Shards = u8;

pub fn each(shards: Shards) -> impl Iterator<Item = Shards> {
    (0..Shards::BITS).map(|id| 1 << id).filter(move |shard| shards & shard != 0)
}

#[derive(Clone, Default)]
pub struct Etcd {
    pub placement: Option<Arc<Placement>>,
    pub version: i64,
    /// The last placement. Running nodes keep it when its key vanishes.
    pub members: Vec<Member>,
    pub registry: Arc<Registry>,
    pub namespaces_added: u32,
    pub bootstrap_level: BootstrapLevel,
    pub settings: BTreeMap<String, Stored>,
    /// Those that it had when it lost its keys, which running nodes keep.
    pub lost_namespaces: Vec<String>,
    pub is_down: bool,
    pub restored_at: Option<i64>,
    pub owner: Owner,
    pub versions: Versions,
    /// The states to which it can return.
    pub moments: Vec<Moment>,
    /// While it has gone back, the members of `placement`. `members` remains the truth about the data.
    pub older_members: Option<Vec<Member>>,
}

#[derive(Clone, PartialEq)]
pub struct Member {
    pub id: Arc<str>,
    pub seat: Seat,
    pub available: Shards,
    pub initializing: Shards,
    pub leaving: Shards,
    /// Its endpoint no longer leads to its pod.
    pub is_closed: bool,
}

impl Member {
    pub fn held(&self) -> Shards {
        self.available | self.leaving
    }

    pub fn owned(&self) -> Shards {
        self.held() | self.initializing
    }

    pub fn is_settled(&self) -> bool {
        self.initializing | self.leaving == 0
    }
}

pub fn members_of(placement: &Placement) -> Vec<Member> {
    let member = |instance: &Instance| {
        let shards = |state| instance.shards.iter().filter(|it| it.state == state).map(|it| 1 << it.id).sum();
        let (pod, _) = instance.hostname.split_once('.')?;
        Some(Member {
            id: instance.id.as_str().into(),
            seat: Seat::named(pod)?,
            available: shards(ShardState::Available),
            initializing: shards(ShardState::Initializing),
            leaving: shards(ShardState::Leaving),
            is_closed: !instance.endpoint.starts_with(pod),
        })
    };
    placement.instances.values().filter_map(member).collect()
}

impl Etcd {
    pub fn needs_one_peer(&self) -> bool {
        self.bootstrap_level.0.starts_with(b"\x0a\x03one")
    }

    pub fn retention(&self) -> Option<i64> {
        Some(self.registry.namespaces.get(FIRST_NAMESPACE)?.retention_options?.retention_period_nanos)
    }
}

fn load(instance: &Instance) -> usize {
    instance.shards.iter().filter(|shard| shard.state != ShardState::Leaving).count()
}

/// Turns the lowest AVAILABLE shard LEAVING, and returns its copy for the receiver.
fn give_up_one(donor: &mut Instance) -> Option<Shard> {
    let shard = donor.shards.iter_mut().filter(|it| it.state == ShardState::Available).min_by_key(|it| it.id)?;
    shard.state = ShardState::Leaving;
    Some(Shard { id: shard.id, source_id: donor.id.clone(), ..Default::default() })
}

fn refused(message: &str) -> Failure {
    Failure::Refused(message.into())
}

impl World {
    pub fn store_placement(&mut self, placement: Placement) {
        self.remember_moment();
        self.etcd.versions.placement += 1;
        self.etcd.older_members = None;
        self.etcd.version = self.touch(Source::Topology).cast_signed();
        self.etcd.members = members_of(&placement);
        self.etcd.placement = Some(placement.into());
    }

    pub fn erase_keys(&mut self) {
        self.touch(Source::Topology);
        if self.etcd.placement.is_some() {
            self.etcd.lost_namespaces = self.etcd.registry.namespaces.keys().cloned().collect();
        }
        (self.etcd.placement, self.etcd.version, self.etcd.settings) = Default::default();
        (self.etcd.registry, self.etcd.bootstrap_level) = Default::default();
        (self.etcd.owner, self.etcd.versions, self.etcd.older_members) = Default::default();
        self.forget_deleted_namespace();
    }

    pub fn claim_keys(&mut self, token: &str, epoch: i64) {
        self.touch(Source::Topology);
        self.etcd.owner = Owner { token: token.into(), version: self.etcd.owner.version + 1 };
        self.etcd.versions.epoch = epoch;
    }

    pub(super) fn init_placement(&mut self, instances: &[Instance], shards: u32) -> Result<(), Failure> {
        if self.etcd.placement.is_some() {
            return Err(Failure::Conflict);
        }
        let mut instances = instances.to_vec();
        for group in &GROUPS[..self.manifest.replicas] {
            for id in 0..shards {
                let takers = instances.iter_mut().filter(|instance| instance.isolation_group == *group);
                let taker = takers.min_by_key(|it| load(it)).ok_or_else(|| refused("not enough isolation groups"))?;
                taker.shards.push(Shard { id, ..Default::default() });
            }
        }
        self.forget(Shards::MAX);
        self.etcd.moments.clear();
        self.store_placement(Placement {
            instances: instances.into_iter().map(|instance| (instance.id.clone(), instance)).collect(),
            replica_factor: self.manifest.replicas as u32,
            num_shards: shards,
            is_sharded: true,
            ..Default::default()
        });
        Ok(())
    }

    /// M3's only safety check, which does not ask whether any node is alive.
    fn placement_past_gate(&self) -> Result<Placement, Failure> {
        let placement = self.etcd.placement.as_deref().ok_or(Failure::Unavailable)?;
        let is_open = self.etcd.members.iter().all(Member::is_settled);
        is_open.then(|| placement.clone()).ok_or_else(|| refused("instances do not have all shards available"))
    }

    pub(super) fn add_instances(&mut self, candidates: &[Instance]) -> Result<(), Failure> {
        let mut placement = self.placement_past_gate()?;
        let mut added: Vec<_> =
            candidates.iter().filter(|it| !placement.instances.contains_key(&it.id)).cloned().collect();
        added.truncate(if self.platform.adds_one_candidate { 1 } else { usize::MAX });
        let group = added.first().ok_or(Failure::Unavailable)?.isolation_group.clone();
        let mut donors: Vec<_> = placement.instances.values_mut().filter(|it| it.isolation_group == group).collect();
        while let Some(taker) = added.iter_mut().min_by_key(|it| load(it))
            && let Some(donor) = donors.iter_mut().max_by_key(|it| load(it)).filter(|it| load(it) > load(taker) + 1)
        {
            taker.shards.extend(give_up_one(donor));
        }
        if added.iter().any(|instance| instance.shards.is_empty()) {
            return Err(Failure::Unavailable);
        }
        placement.instances.extend(added.into_iter().map(|instance| (instance.id.clone(), instance)));
        self.store_placement(placement);
        Ok(())
    }

    pub(super) fn remove_instances(&mut self, ids: &[String]) -> Result<(), Failure> {
        let mut placement = self.placement_past_gate()?;
        for id in ids {
            let mut donor = placement.instances.remove(id).ok_or(Failure::Unavailable)?;
            while let Some(shard) = give_up_one(&mut donor) {
                let stays = |it: &&mut Instance| it.isolation_group == donor.isolation_group && !ids.contains(&it.id);
                let taker = placement.instances.values_mut().filter(stays).min_by_key(|it| load(it));
                taker.ok_or(Failure::Unavailable)?.shards.push(shard);
            }
            placement.instances.insert(id.clone(), donor);
        }
        self.store_placement(placement);
        Ok(())
    }

    /// The shards that this placement would declare whole on a node that has not received them.
    pub fn declared_whole(&self, after: &[Member]) -> Shards {
        let held_before = |id| self.etcd.members.iter().find(|it| it.id == id).map_or(0, Member::held);
        after.iter().fold(0, |shards, member| shards | (member.available & !held_before(member.id.clone())))
    }

    pub(super) fn write_placement(&mut self, placement: &Placement) {
        self.forget(self.declared_whole(&members_of(placement)));
        self.store_placement(placement.clone());
    }

    pub(super) fn mark_available(&mut self, id: &str) {
        let Some(mut placement) = self.etcd.placement.as_deref().cloned() else { return };
        let mut arrived = Vec::new();
        for shard in placement.instances.get_mut(id).into_iter().flat_map(|receiver| &mut receiver.shards) {
            if shard.state == ShardState::Initializing {
                shard.state = ShardState::Available;
                arrived.push((shard.id, std::mem::take(&mut shard.source_id)));
            }
        }
        for (shard, source) in arrived {
            if let Some(donor) = placement.instances.get_mut(&source) {
                donor.shards.retain(|it| it.id != shard);
            }
        }
        placement.instances.retain(|_, instance| !instance.shards.is_empty());
        self.store_placement(placement);
    }

    pub(super) fn edit_registry(&mut self) -> &mut Registry {
        self.remember_moment();
        self.etcd.versions.namespaces += 1;
        self.touch(Source::Topology);
        Arc::make_mut(&mut self.etcd.registry)
    }

    /// A call that fails must not count as a write.
    pub(super) fn edit_namespace(&mut self, name: &str) -> Result<&mut Options, Failure> {
        if !self.etcd.registry.namespaces.contains_key(name) {
            return Err(Failure::Conflict);
        }
        self.edit_registry().namespaces.get_mut(name).ok_or(Failure::Conflict)
    }

    pub(super) fn create_namespace(&mut self, name: &str, options: &Options) -> Result<(), Failure> {
        if self.etcd.registry.namespaces.contains_key(name) {
            return Err(Failure::Conflict);
        }
        self.etcd.namespaces_added += 1;
        self.edit_registry().namespaces.insert(name.into(), options.clone());
        Ok(())
    }

    pub(super) fn update_namespace(&mut self, name: &str, update: &Update) -> Result<(), Failure> {
        let options = self.edit_namespace(name)?;
        if let Some(nanos) = update.retention_period_nanos {
            options.retention_options.get_or_insert_default().retention_period_nanos = nanos;
        }
        if let Some(aggregations) = update.aggregations.clone() {
            options.aggregation_options = Some(Aggregations { aggregations });
        }
        Ok(())
    }
}
