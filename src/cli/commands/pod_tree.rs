//! The table of pods that `status` shows, by isolation group.

use serde::Serialize;

use super::placement::Member;
use crate::api::{Status, Tier, VolumeUse, names, quantity};
use crate::cli::output::{self, Cell, Tone, plain};
use crate::cli::verdict::Sight;
use crate::plan::view::{FaultKind, PodView};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Pod {
    name: String,
    health: &'static str,
    image: String,
    revision: String,
    is_current: bool,
    is_to_be_replaced: bool,
    /// Of etcd, or of a pair of aggregators.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_leader: bool,
    #[serde(skip)]
    is_node: bool,
    restarts: i32,
    machine: Option<String>,
    /// Absent when the placement cannot be read.
    shards: Option<Shards>,
    #[serde(skip_serializing_if = "Option::is_none")]
    disk: Option<VolumeUse>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Shards {
    available: usize,
    initializing: usize,
    leaving: usize,
}

/// Every pod that exists, that a set asks for or that the placement names.
pub(super) fn nodes(sight: &Sight, members: Option<&[Member]>) -> Vec<Pod> {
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

pub(super) fn tree(status: &Status, nodes: &[Pod], [coordinators, aggregators, etcd]: [&[Pod]; 3]) -> String {
    let mut rows = Vec::new();
    let mut branch = |title: String, (healthy, desired): (u32, u32), pods: Vec<&Pod>| {
        let tone = if healthy == desired { Tone::Good } else { Tone::Busy };
        rows.push(vec![(Tone::Bold, title), (tone, format!("{healthy}/{desired} healthy"))]);
        rows.extend(pods.iter().zip(1..).map(|(pod, place)| pod.row(if place < pods.len() { "├─" } else { "└─" })));
    };
    for group in &status.groups {
        let is_in_group = |node: &&Pod| names::split_pod(&node.name).is_some_and(|(set, _)| set == group.stateful_set);
        branch(
            format!("group {}", group.name),
            (group.healthy, group.desired),
            nodes.iter().filter(is_in_group).collect(),
        );
    }
    if let Some(tier) = &status.coordinators {
        branch("coordinators".into(), (tier.ready, tier.desired), coordinators.iter().collect());
    }
    if let Some(tier) = &status.aggregators {
        branch("aggregators".into(), (tier.healthy, tier.desired), aggregators.iter().collect());
    }
    if let Some(tier) = &status.etcd {
        branch("etcd".into(), (tier.healthy, tier.desired), etcd.iter().collect());
    }
    let mut headings = vec!["NAME", "HEALTH", "SHARDS", "IMAGE", "SPEC", "RESTARTS", "MACHINE"];
    headings.extend(nodes.iter().any(|node| node.disk.is_some() && node.health != "Missing").then_some("DISK"));
    if rows.is_empty() { String::new() } else { format!("\n{}", output::table(&headings, rows)) }
}

impl Pod {
    pub fn of(sight: &Sight, name: &str, pod: Option<&PodView>) -> Self {
        let mut volumes = sight.status().groups.iter().flat_map(|it| &it.disk).flat_map(|it| &it.volumes);
        let of_pairs = sight.status().aggregators.iter().flat_map(|it| &it.leaders);
        Self {
            name: name.into(),
            is_leader: of_pairs.chain(sight.status().etcd.iter().map(|it| &it.leader)).any(|it| it == name),
            health: pod.map_or("Missing", health),
            image: sight.images.get(name).cloned().unwrap_or_default(),
            revision: pod.and_then(|pod| pod.revision.rsplit('-').next()).unwrap_or_default().into(),
            is_current: pod.is_some_and(|pod| sight.is_current(pod)),
            is_to_be_replaced: pod.is_some_and(PodView::has_replace_consent),
            restarts: pod.map_or(0, |pod| pod.restarts),
            machine: pod.and_then(|pod| pod.machine.clone()),
            is_node: pod.is_none_or(|pod| pod.meta.group().is_some()),
            shards: None,
            disk: volumes.find(|it| it.pod == name).cloned(),
        }
    }

    fn row(&self, branch: &str) -> Vec<Cell> {
        let name = plain(format!("{branch} {}{}", self.name, if self.is_leader { " (leader)" } else { "" }));
        let health = match self.health {
            "Ready" => (Tone::Good, "✔ Ready".into()),
            "Terminating" | "Bootstrapping" | "CatchingUp" | "Starting" | "Missing" => {
                (Tone::Busy, format!("◌ {}", self.health))
            }
            _ => (Tone::Bad, format!("✘ {}", self.health)),
        };
        let unknown = plain(if self.is_node { "?" } else { "-" });
        let shards = self.shards.map_or(unknown, |Shards { available, initializing, leaving }| {
            let part = |number, text: &str| if number > 0 { format!(", {number} {text}") } else { String::new() };
            plain(format!("{available}{}{}", part(initializing, "arriving"), part(leaving, "leaving")))
        });
        if self.health == "Missing" {
            return vec![name, health, shards];
        }
        let tag = self.image.rsplit('/').next().unwrap_or_default().chars().take(32).collect::<String>();
        let spec = match () {
            () if self.is_to_be_replaced => (Tone::Busy, "to be replaced".into()),
            () if self.is_current => plain("current"),
            () => (Tone::Busy, "differs".into()),
        };
        let disk = self.disk.as_ref().map(|VolumeUse { percent, mebibytes, .. }| {
            let tone = if *percent >= VolumeUse::WARNING_PERCENT { Tone::Bad } else { Tone::Plain };
            (tone, format!("{percent}% of {}", quantity::rounded(u64::from(*mebibytes) << 20)))
        });
        [name, health, shards, plain(tag), spec, plain(self.restarts), plain(self.machine.as_deref().unwrap_or("-"))]
            .into_iter()
            .chain(disk)
            .collect()
    }
}
