//! A cluster's pods, by isolation group and by tier.

use serde::Serialize;

use super::members::Member;
use crate::api::{Status, Tier, VolumeUse, names, quantity};
use crate::cli::output::Tone;
use crate::cli::verdict::Sight;
use crate::plan::view::{FaultKind, PodView};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pod {
    pub name: String,
    pub health: &'static str,
    pub image: String,
    pub revision: String,
    pub is_current: bool,
    pub is_to_be_replaced: bool,
    /// Of etcd, or of a pair of aggregators.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_leader: bool,
    #[serde(skip)]
    pub is_node: bool,
    pub restarts: i32,
    pub machine: Option<String>,
    /// Absent when the placement cannot be read.
    pub shards: Option<Shards>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk: Option<VolumeUse>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Shards {
    pub available: usize,
    pub initializing: usize,
    pub leaving: usize,
}

/// Every pod that exists, that a set asks for or that the placement names.
pub fn nodes(sight: &Sight, members: Option<&[Member]>) -> Vec<Pod> {
    let wanted = sight.sets.iter().flat_map(|set| (0..set.replicas).map(|ordinal| names::pod(&set.meta.name, ordinal)));
    let placed = members.into_iter().flatten().map(|member| member.pod.clone());
    let mut all: Vec<_> = sight.pods.iter().map(|pod| pod.meta.name.clone()).chain(wanted).chain(placed).collect();
    all.sort_by(|a, b| (names::split_pod(a), a).cmp(&(names::split_pod(b), b)));
    all.dedup();
    let node = |name: String| {
        let pod = sight.pods.iter().find(|pod| pod.meta.name == name);
        let shards = members.map(|members| {
            members.iter().filter(|member| member.pod == name).fold(Shards::default(), |sum, it| Shards {
                available: sum.available + it.available.len(),
                initializing: sum.initializing + it.initializing.len(),
                leaving: sum.leaving + it.leaving.len(),
            })
        });
        Pod { shards, ..Pod::of(sight, &name, pod.map(AsRef::as_ref)) }
    };
    all.into_iter().map(node).collect()
}

fn health(pod: &PodView) -> &'static str {
    match pod.fault.as_ref().map(|fault| fault.kind) {
        _ if pod.meta.is_deleting => "Terminating",
        Some(FaultKind::Unschedulable) => "Unschedulable",
        Some(FaultKind::ImagePull) => "ImagePullFailed",
        Some(FaultKind::CrashLoop) => "CrashLoop",
        Some(FaultKind::OutOfMemory) => "OutOfMemory",
        Some(FaultKind::DiskFull) => "DiskFull",
        Some(FaultKind::UnusableVolume) => "UnusableVolume",
        Some(FaultKind::ForeignVolume) => "ForeignVolume",
        None if pod.is_ready => "Ready",
        None if pod.is_running && pod.was_ever_ready => "NotReady",
        None if pod.is_running && pod.meta.group().is_some() => "Bootstrapping",
        None if pod.is_running && pod.meta.tier() != Some(Tier::Coordinators) => "CatchingUp",
        None => "Starting",
    }
}

/// Those of the coordinators, the aggregators and etcd.
pub fn of_other_tiers(sight: &Sight) -> [Vec<Pod>; 3] {
    [&sight.coordinators, &sight.aggregators, &sight.etcd]
        .map(|pods| pods.iter().map(|pod| Pod::of(sight, &pod.meta.name, Some(pod))).collect())
}

/// An isolation group, or another tier.
pub struct Branch<'a> {
    pub tier: Tier,
    pub name: &'a str,
    pub healthy: u32,
    pub desired: u32,
    pub pods: Vec<&'a Pod>,
}

pub fn branches<'a>(status: &'a Status, nodes: &'a [Pod], others: &'a [Vec<Pod>; 3]) -> Vec<Branch<'a>> {
    let groups = status.groups.iter().map(|group| {
        let is_in_group = |node: &&Pod| names::split_pod(&node.name).is_some_and(|(set, _)| set == group.stateful_set);
        let pods = nodes.iter().filter(is_in_group).collect();
        Branch { tier: Tier::Nodes, name: &group.name, healthy: group.healthy, desired: group.desired, pods }
    });
    let counts = [
        status.coordinators.as_ref().map(|it| (Tier::Coordinators, it.ready, it.desired)),
        status.aggregators.as_ref().map(|it| (Tier::Aggregators, it.healthy, it.desired)),
        status.etcd.as_ref().map(|it| (Tier::Etcd, it.healthy, it.desired)),
    ];
    let tiers = counts.into_iter().zip(others).filter_map(|(counts, pods)| {
        let (tier, healthy, desired) = counts?;
        Some(Branch { tier, name: tier.name(), healthy, desired, pods: pods.iter().collect() })
    });
    groups.chain(tiers).collect()
}

impl Branch<'_> {
    pub fn tone(&self) -> Tone {
        if self.healthy == self.desired { Tone::Good } else { Tone::Busy }
    }
}

impl Pod {
    fn of(sight: &Sight, name: &str, pod: Option<&PodView>) -> Self {
        let mut volumes = sight.status().groups.iter().flat_map(|it| &it.disk).flat_map(|it| &it.volumes);
        let of_pairs = sight.status().aggregators.iter().flat_map(|it| &it.leaders);
        // In a rollback, status holds the pods against the earlier revision.
        let rollback = sight.status().rollout.as_ref().filter(|it| it.phase.is_rollback());
        let is_rolled_back =
            |pod: &PodView| rollback.iter().flat_map(|it| &it.groups).any(|it| pod.meta.group() == Some(it));
        Self {
            name: name.into(),
            is_leader: of_pairs.chain(sight.status().etcd.iter().map(|it| &it.leader)).any(|it| it == name),
            health: pod.map_or("Missing", health),
            image: sight.images.get(name).cloned().unwrap_or_default(),
            revision: pod.and_then(|pod| pod.revision.rsplit('-').next()).unwrap_or_default().into(),
            is_current: pod.is_some_and(|pod| sight.is_current(pod) && !is_rolled_back(pod)),
            is_to_be_replaced: pod.is_some_and(PodView::has_replace_consent),
            restarts: pod.map_or(0, |pod| pod.restarts),
            machine: pod.and_then(|pod| pod.machine.clone()),
            is_node: pod.is_none_or(|pod| pod.meta.group().is_some()),
            shards: None,
            disk: volumes.find(|it| it.pod == name).cloned(),
        }
    }

    pub fn is_missing(&self) -> bool {
        self.health == "Missing"
    }

    pub fn tone(&self) -> Tone {
        match self.health {
            "Ready" => Tone::Good,
            "Terminating" | "Bootstrapping" | "CatchingUp" | "Starting" | "Missing" => Tone::Busy,
            _ => Tone::Bad,
        }
    }

    /// Its image, without the registry.
    pub fn tag(&self) -> String {
        self.image.rsplit('/').next().unwrap_or_default().chars().take(32).collect()
    }

    /// How it stands to the spec.
    pub fn standing(&self) -> (Tone, &'static str) {
        match () {
            () if self.is_to_be_replaced => (Tone::Busy, "to be replaced"),
            () if self.is_current => (Tone::Plain, "current"),
            () => (Tone::Busy, "differs"),
        }
    }

    pub fn disk_use(&self) -> Option<(Tone, String)> {
        self.disk.as_ref().map(|VolumeUse { percent, mebibytes, .. }| {
            let tone = if *percent >= VolumeUse::WARNING_PERCENT { Tone::Bad } else { Tone::Plain };
            (tone, format!("{percent}% of {}", quantity::rounded(u64::from(*mebibytes) << 20)))
        })
    }
}
