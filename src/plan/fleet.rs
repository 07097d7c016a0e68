//! The snapshot, joined up: each group's set, and for each of its ordinals the pod, the claim and the placement member.

mod slot;

use std::cell::OnceCell;
use std::collections::BTreeMap;

pub(super) use slot::Slot;

use super::action::Kind;
use super::snapshot::{Snapshot, Topology};
use super::view::{SetView, VolumeState};
use super::{consent, index, ownership, rewind};
use crate::api::{Gate, RolloutStatus, Turn, condition, names};
use crate::m3::HostId;
use crate::m3::placement::{Instance, Placement, ShardState};
use crate::render::stateful_set::WantedGroup;

pub(super) struct ClusterState<'a> {
    pub snapshot: &'a Snapshot,
    /// `None` too while there is reason to distrust it.
    pub topology: Option<&'a Topology>,
    pub distrust: Option<Distrust>,
    pub placement: Option<&'a Placement>,
    pub groups: Vec<Group<'a>>,
    /// Members that belong to no pod of ours.
    pub foreign_members: Vec<&'a Instance>,
    /// Whether a placement exists or, by any evidence, once did.
    pub was_initialised: bool,
    /// Whether status says so, which outlasts every pod and claim.
    pub is_recorded: bool,
    /// The revision of the user's spec; empty if that is invalid.
    pub revision: &'a str,
    /// Whether `snapshot` has an earlier spec in place of the user's.
    pub is_rolling_back: bool,
    pub ignored_gate: Option<Gate>,
    has_consent: bool,
    sources: OnceCell<Vec<u32>>,
}

/// Why what etcd holds is not acted on.
pub(super) enum Distrust {
    Foreign,
    /// With the evidence.
    WentBack(String),
}

impl Distrust {
    fn of(snapshot: &Snapshot, ignored_gate: Option<Gate>) -> Option<Self> {
        let topology = snapshot.topology.as_ref().ok()?;
        if ownership::are_foreign(snapshot, topology) && ignored_gate != Some(Gate::KeysAreOurs) {
            return Some(Self::Foreign);
        }
        rewind::evidence(snapshot, topology)
            .filter(|_| ignored_gate != Some(Gate::PlacementIsCurrent))
            .map(Self::WentBack)
    }
}

pub(super) struct Group<'a> {
    pub name: &'a str,
    pub set_name: String,
    pub set: Option<&'a SetView>,
    pub wanted: Option<&'a WantedGroup>,
    /// By ordinal.
    pub slots: Vec<Slot<'a>>,
}

impl<'a> ClusterState<'a> {
    pub fn new(snapshot: &'a Snapshot, basis: Option<&'a Snapshot>, ignored_gate: Option<Gate>) -> Self {
        let revision = snapshot.desired.as_ref().as_ref().map_or("", |desired| &desired.revision);
        let (snapshot, is_rolling_back) = (basis.unwrap_or(snapshot), basis.is_some());
        let restarts = [snapshot.cluster.spec.rollout().restart_at(), snapshot.cluster.restored_at()];
        let restart_at = restarts.into_iter().flatten().filter(|at| *at <= snapshot.now).max();
        let reindex = index::reindex_request(snapshot.cluster.annotation(names::REINDEX));
        let distrust = Distrust::of(snapshot, ignored_gate);
        let topology = snapshot.topology.as_ref().ok().filter(|_| distrust.is_none());
        let placement = topology.and_then(|topology| topology.placement.as_deref());
        let objects = &snapshot.objects;
        let mut groups = groups(snapshot, placement);
        let mut slots: BTreeMap<(usize, u32), Slot> = BTreeMap::new();
        let locate = |pod: &str| {
            let (set, ordinal) = names::split_pod(pod)?;
            Some((groups.iter().position(|group| group.set_name == set)?, ordinal))
        };
        for (index, group) in groups.iter().enumerate() {
            slots.extend((0..group.replicas().max(group.size())).map(|ordinal| ((index, ordinal), Slot::default())));
        }
        for pod in &objects.pods {
            if let Some(at) = locate(&pod.meta.name) {
                slots.entry(at).or_default().pod = Some(pod);
            }
        }
        for claim in &objects.claims {
            if let Some(at) = names::pod_of_claim(&claim.meta.name).and_then(locate) {
                slots.entry(at).or_default().claim = Some(claim);
            }
        }
        let mut foreign_members = Vec::new();
        for instance in placement.iter().flat_map(|placement| placement.instances.values()) {
            let at = HostId::pod_name(&instance.id).and_then(locate);
            match at.filter(|(index, _)| groups[*index].name == instance.isolation_group) {
                Some(at) => foreign_members.extend(slots.entry(at).or_default().seat(instance)),
                None => foreign_members.push(instance),
            }
        }
        for ((index, ordinal), slot) in slots {
            let mut slot = slot.settle(snapshot, &groups[index], ordinal);
            let is_older = slot.live_pod().zip(restart_at).is_some_and(|(pod, at)| pod.meta.created < at);
            // Only the newer volume check can remove an index.
            let request = reindex.filter(|_| groups[index].set.is_some_and(SetView::has_current_defaults));
            let lacks_reindex = slot.live_pod().zip(request).is_some_and(|(pod, request)| {
                pod.identity().is_some() && pod.meta.annotation(names::REINDEX) != Some(request)
            });
            slot.is_overdue = (is_older || lacks_reindex) && slot.member.is_some();
            groups[index].slots.push(slot);
        }
        let is_recorded =
            snapshot.cluster.status.as_ref().is_some_and(|it| it.is_true(condition::PLACEMENT_INITIALIZED));
        let mut volumes = groups.iter().flat_map(|group| &group.slots);
        let was_initialised = placement.is_some()
            || is_recorded
            || matches!(distrust, Some(Distrust::WentBack(_)))
            || volumes.any(|slot| slot.state() == Some(VolumeState::Member));
        let mut state = Self {
            snapshot,
            topology,
            distrust,
            placement,
            groups,
            foreign_members,
            was_initialised,
            is_recorded,
            revision,
            is_rolling_back,
            ignored_gate,
            has_consent: false,
            sources: OnceCell::new(),
        };
        state.has_consent = consent::covers_every_loss(&state);
        for group in 0..state.groups.len() {
            for slot in 0..state.groups[group].slots.len() {
                let of = &state.groups[group];
                state.groups[group].slots[slot].unindexed = index::count_missing(&state, of, &of.slots[slot]);
            }
        }
        state
    }

    pub fn has_gone_back(&self) -> bool {
        matches!(self.distrust, Some(Distrust::WentBack(_)))
    }

    pub fn has_foreign_keys(&self) -> bool {
        matches!(self.distrust, Some(Distrust::Foreign))
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot<'a>> {
        self.groups.iter().flat_map(|group| &group.slots)
    }

    pub fn sets(&self) -> impl Iterator<Item = (&Group<'a>, &'a SetView)> {
        self.groups.iter().filter_map(|group| Some((group, group.set?)))
    }

    /// Whether a slot that shows no member really has none.
    pub fn knows_members(&self) -> bool {
        self.placement.is_some() || !self.was_initialised || (self.topology.is_some() && self.accepts_data_loss())
    }

    pub fn is_disturbed(&self, group: &Group) -> bool {
        !self.knows_members() || group.slots.iter().any(Slot::is_disturbed)
    }

    pub fn is_healthy(&self) -> bool {
        self.placement.is_some() && self.foreign_members.is_empty() && !self.slots().any(Slot::is_disturbed)
    }

    pub fn replicas(&self) -> usize {
        self.placement.map_or(self.groups.len(), |placement| placement.replica_factor as usize)
    }

    pub fn stored_rollout(&self) -> Option<&'a RolloutStatus> {
        self.snapshot.cluster.status.as_ref()?.rollout.as_ref()
    }

    pub fn stored_turn(&self) -> Option<&'a Turn> {
        self.snapshot.cluster.status.as_ref()?.turn.as_ref()
    }

    pub fn max_unavailable(&self, set: &SetView) -> u32 {
        match set.is_updating() {
            true => set.max_unavailable(),
            false => self.snapshot.cluster.spec.rollout().max_unavailable(set.replicas),
        }
    }

    /// Whether `accept-data-loss` is set, and covers all that is lost.
    pub fn accepts_data_loss(&self) -> bool {
        self.has_consent
    }

    /// For each shard, how many members that pass the test hold it in a state that passes too.
    pub fn copies(&self, member: impl Fn(&Slot) -> bool, state: impl Fn(ShardState) -> bool) -> Vec<u32> {
        let shards = self.placement.map_or(0, |placement| placement.num_shards).min(1 << 20);
        let mut copies = vec![0; shards as usize];
        for shard in self.slots().filter(|slot| member(slot)).flat_map(|slot| slot.member).flat_map(|it| &it.shards) {
            if let Some(count) = copies.get_mut(shard.id as usize) {
                *count += u32::from(state(shard.state));
            }
        }
        copies
    }

    /// How many members could refill this shard now.
    pub fn sources_of(&self, shard: u32) -> Option<u32> {
        let count = || self.copies(|slot| slot.is_serving(), |shard| shard != ShardState::Initializing);
        self.sources.get_or_init(count).get(shard as usize).copied()
    }

    /// The command that annotates an object.
    pub fn annotate_command(&self, object: &str, key: &str, value: &str) -> String {
        let is_plain = value.chars().all(|it| it.is_ascii_alphanumeric() || "-_.:=/".contains(it));
        let value = if is_plain { value.into() } else { format!("'{}'", value.replace('\'', r"'\''")) };
        format!("kubectl -n {} annotate {object} {key}={value}", self.snapshot.cluster.namespace())
    }

    pub fn consent_command(&self) -> String {
        self.annotate_command(&Kind::Cluster.named(self.snapshot.cluster.name()), names::ACCEPT_DATA_LOSS, "true")
    }
}

impl<'a> Group<'a> {
    /// Nodes in the spec.
    pub fn size(&self) -> u32 {
        self.wanted.map_or(0, |wanted| wanted.spec.size())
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

/// Pairs groups with sets by label. A set that is missing gets the name that its members or claims remember.
fn groups<'a>(snapshot: &'a Snapshot, placement: Option<&'a Placement>) -> Vec<Group<'a>> {
    let (cluster, objects) = (snapshot.cluster.name(), &snapshot.objects);
    let wanted = snapshot.desired.as_ref().as_ref().map_or(&[][..], |desired| &desired.groups);
    let set_of = |pod: &'a str| Some(names::split_pod(pod)?.0);
    let sets = objects.sets.iter().map(|set| (set.meta.group(), Some(set.meta.name.as_str())));
    let instances = placement.into_iter().flat_map(|placement| placement.instances.values());
    let members = instances.map(|it| (Some(it.isolation_group.as_str()), HostId::pod_name(&it.id).and_then(set_of)));
    let pods = objects.pods.iter().map(|pod| (pod.meta.group(), set_of(&pod.meta.name)));
    let kept = objects.claims.iter().filter(|claim| VolumeState::of(&claim.meta) == Some(VolumeState::Member));
    let claims = kept.map(|claim| (claim.meta.group(), names::pod_of_claim(&claim.meta.name).and_then(set_of)));

    let mut groups: Vec<Group> = Vec::new();
    let add = |groups: &mut Vec<Group<'a>>, name: &'a str, set_name: &str| {
        let is_taken = groups.iter().any(|group| group.name == name || group.set_name == set_name);
        if !is_taken && names::set_index(cluster, set_name).is_some() {
            groups.push(Group {
                name,
                set_name: set_name.into(),
                set: objects.sets.iter().find(|set| set.meta.name == set_name).map(AsRef::as_ref),
                wanted: wanted.iter().find(|group| group.spec.name == name),
                slots: Vec::new(),
            });
        }
        !is_taken
    };
    for (name, set_name) in sets.chain(members).chain(pods).chain(claims).filter_map(|(name, set)| name.zip(set)) {
        add(&mut groups, name, set_name);
    }
    for (position, group) in wanted.iter().enumerate() {
        if groups.iter().all(|known| known.name != group.spec.name) {
            [position]
                .into_iter()
                .chain(0..)
                .any(|index| add(&mut groups, &group.spec.name, &names::stateful_set(cluster, index)));
        }
    }
    groups.sort_by(|a, b| a.set_name.cmp(&b.set_name));
    groups
}
