//! Building the state from a snapshot.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::aggregators::Aggregators;
use super::cluster::{ClusterState, Distrust};
use super::etcd::Etcd;
use super::group::Group;
use super::slot::Slot;
use super::{index, keys, losses, older_etcd, restorable};
use crate::api::{Gate, condition, limits, names, shared_analysis};
use crate::m3::HostId;
use crate::m3::placement::Placement;
use crate::plan::input::Snapshot;
use crate::plan::input::view::{SetView, VolumeState};
use crate::render::copy::TopologyCopy;

impl Distrust {
    fn of(snapshot: &Snapshot, ignored_gate: Option<Gate>) -> Option<Self> {
        let topology = snapshot.topology.as_ref().ok()?;
        if keys::are_foreign(snapshot, topology) && ignored_gate != Some(Gate::KeysAreOurs) {
            return Some(Self::Foreign);
        }
        older_etcd::evidence(snapshot, topology)
            .filter(|_| ignored_gate != Some(Gate::PlacementIsCurrent))
            .map(Self::WentBack)
    }
}

fn last_size(snapshot: &Snapshot, group: &str) -> Option<u32> {
    let shown = snapshot.cluster.status.as_ref()?.groups.iter().find(|it| it.name == group)?;
    Some(shown.desired).filter(|size| (1..=limits::NODES_PER_GROUP.unsigned_abs()).contains(size))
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
            let set = objects.sets.iter().find(|set| set.meta.name == set_name).map(AsRef::as_ref);
            let wanted = wanted.iter().find(|group| group.spec.name == name);
            let size = match snapshot.desired.is_ok() {
                true => wanted.map(|wanted| wanted.spec.size()),
                false => last_size(snapshot, name).or(set.map(|set| set.replicas)),
            };
            groups.push(Group {
                name,
                set_name: set_name.into(),
                set,
                wanted,
                size: size.unwrap_or(0),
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
        let (policy, unusable_analyses) = shared_analysis::resolve(
            snapshot.cluster.spec.rollout(),
            &snapshot.analysis_configs,
            snapshot.operator_account.as_deref(),
        );
        let mut state = Self {
            snapshot,
            topology,
            distrust,
            placement,
            groups,
            etcd: Etcd::of(snapshot),
            aggregators: Aggregators::of(snapshot, topology),
            foreign_members,
            was_initialised,
            is_recorded,
            revision,
            is_rolling_back,
            policy,
            unusable_analyses,
            ignored_gate,
            has_consent: false,
            sources: OnceCell::new(),
        };
        state.has_consent = losses::covers_every_loss(&state);
        for group in 0..state.groups.len() {
            for slot in 0..state.groups[group].slots.len() {
                let of = &state.groups[group];
                state.groups[group].slots[slot].unindexed = index::count_missing(&state, of, &of.slots[slot]);
            }
        }
        state
    }
}

/// The copy, if it describes the data that is there. An error says why not.
pub fn usable_copy(snapshot: &Snapshot) -> Result<TopologyCopy, String> {
    restorable::check(&ClusterState::new(snapshot, None, None)).cloned()
}
