//! The aggregators: their placement, and each pair's pods and what these say of themselves.

use super::seat::Seat;
use crate::api::{Aggregator, names};
use crate::m3::keys;
use crate::m3::mirrored::Mirrored;
use crate::plan::input::{AggregatorAnswer, Objects, Snapshot, Topology};

pub struct Aggregators<'a> {
    /// `None` too while etcd cannot be read.
    pub placement: Option<Mirrored>,
    /// Each that the spec, the placement or a StatefulSet has.
    pub pairs: Vec<Pair<'a>>,
}

pub struct Pair<'a> {
    pub index: u32,
    pub sides: [Side<'a>; 2],
    pub is_placed: bool,
}

pub struct Side<'a> {
    pub seat: Seat<'a>,
    pub answer: Option<AggregatorAnswer>,
    /// Its pod is being deleted, and its process still has the lead.
    pub leads_while_stopping: bool,
}

/// For each template and each pod that has a coordinator, whether that sends to the aggregators.
pub fn senders(objects: &Objects) -> impl Iterator<Item = bool> {
    let pods = objects.pods.iter().chain(&objects.coordinators).map(|pod| pod.uses_aggregators());
    let deployments = objects.deployments.iter().map(|it| it.uses_aggregators);
    objects.sets.iter().map(|set| set.uses_aggregators()).chain(deployments).chain(pods)
}

/// The seconds until every open window is out, as the sets have noted it, since the spec may be invalid or gone.
pub fn settles_in(objects: &Objects) -> Option<i64> {
    let sets = objects.aggregators.sets.iter();
    sets.filter_map(|set| set.meta.annotation(names::SETTLES_IN)?.parse::<u32>().ok()).max().map(i64::from)
}

impl<'a> Aggregators<'a> {
    pub(super) fn of(snapshot: &'a Snapshot, topology: Option<&Topology>) -> Option<Self> {
        let (cluster, objects) = (&snapshot.cluster, &snapshot.objects.aggregators);
        let is_shown = cluster.status.as_ref().is_some_and(|it| it.aggregators.is_some());
        if snapshot.imagines_tiers || !(cluster.spec.aggregator.is_some() || is_shown || !objects.sets.is_empty()) {
            return None;
        }
        let stored = topology.and_then(|it| it.settings.get(&keys::aggregator_placement(&cluster.environment())));
        let placement = stored.map(|it| Mirrored::from_bytes(&it.value).unwrap_or_default());
        let known =
            objects.sets.iter().map(|set| &set.meta.name).chain(placement.iter().flat_map(|it| it.instances.keys()));
        let known = known.filter_map(|name| names::aggregator_pair(cluster.name(), name)?.checked_add(1));
        let wanted = snapshot.desired.iter().filter_map(|it| it.aggregators()).map(|it| it.spec.pairs());
        let count = known.chain(wanted).max().unwrap_or(0).min(Aggregator::MOST_PAIRS.unsigned_abs());
        let side = |set: String| {
            let seat = Seat::find(objects, &set);
            let running = seat.pod.filter(|pod| pod.is_running);
            let said = running.and_then(|pod| snapshot.tiers.aggregators.get(&pod.meta.uid)).copied();
            let is_live = seat.live_pod().is_some();
            Side {
                answer: said.filter(|_| is_live),
                leads_while_stopping: !is_live && said.is_some_and(|it| it.leads),
                seat,
            }
        };
        let pair = |index| {
            let sides = names::aggregator_sets(cluster.name(), index).map(side);
            let is_placed = placement.as_ref().is_some_and(|it| it.instances.contains_key(&sides[0].seat.name));
            Pair { index, sides, is_placed }
        };
        Some(Self { pairs: (0..count).map(pair).collect(), placement })
    }

    pub fn is_moving(&self) -> bool {
        self.placement.as_ref().is_some_and(|it| it.cutover_nanos().is_some())
    }

    pub fn placed(&self) -> impl Iterator<Item = &Pair<'a>> {
        self.pairs.iter().filter(|pair| pair.is_placed)
    }

    /// Whether any one of them could stop now with no window lost.
    pub fn are_healthy(&self) -> bool {
        self.placement.is_some() && !self.is_moving() && self.placed().all(Pair::is_healthy)
    }
}

impl Pair<'_> {
    pub fn has_leader(&self) -> bool {
        self.sides.iter().any(Side::leads)
    }

    pub fn is_healthy(&self) -> bool {
        self.has_leader() && self.sides.iter().all(Side::is_healthy)
    }
}

impl Side<'_> {
    pub fn leads(&self) -> bool {
        self.answer.is_some_and(|it| it.leads)
    }

    pub fn is_healthy(&self) -> bool {
        self.answer.is_some() && self.seat.is_in_step()
    }
}
