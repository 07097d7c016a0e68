//! The map: groups and tiers, their pods, and the shards on each.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::api::DynamicObject;
use serde_json::{Value, json};

use crate::api::Tier;
use crate::cli::read::members::{Member, members, moves, ranges};
use crate::cli::read::pods::{self, Branch, Pod};
use crate::cli::verdict::Sight;
use crate::observe::parse;
use crate::render::copy::TopologyCopy;

/// What the placement says. It is worked out once for each version, and not for each frame.
pub struct Layout {
    members: Vec<Member>,
    /// By pod, which has two members while it is replaced.
    shards: BTreeMap<String, Value>,
    moves: Value,
}

impl Layout {
    pub fn of_copy(config: &DynamicObject) -> Result<Arc<Self>, String> {
        let copy = TopologyCopy::from_stored(&parse::config_data(config));
        let placement = copy.map_err(|why| format!("the copy of the placement {why}"))?.placement;
        let members = members(&placement);
        let of_pod = |same: &[Member]| {
            let held = |state: fn(&Member) -> &Vec<u32>| {
                let ids: Vec<_> = same.iter().flat_map(state).copied().collect();
                json!({"text": ranges(&ids), "ids": ids})
            };
            let (available, arriving) = (held(|it| &it.available), held(|it| &it.initializing));
            let shards = json!({"available": available, "arriving": arriving, "leaving": held(|it| &it.leaving)});
            Some((same.first()?.pod.clone(), shards))
        };
        let shards = members.chunk_by(|a, b| a.pod == b.pod).filter_map(of_pod).collect();
        Ok(Self { shards, members, moves: json!(moves(&placement)) }.into())
    }
}

/// There is no layout before the first placement.
pub fn draw(sight: &Sight, layout: Result<Option<Arc<Layout>>, String>) -> Value {
    let (status, known) = (sight.status(), layout.as_ref().ok().and_then(Option::as_deref));
    let (nodes, others) = (pods::nodes(sight, known.map(|it| &it.members[..])), pods::of_other_tiers(sight));
    let pod = |pod: &&Pod| {
        json!({
            "name": pod.name,
            "health": (pod.tone(), pod.health),
            "standing": (!pod.is_missing()).then(|| pod.standing()),
            "image": pod.tag(),
            "restarts": pod.restarts,
            "machine": pod.machine,
            "isLeader": pod.is_leader,
            "disk": pod.disk.as_ref().map(|it| json!({"percent": it.percent, "use": pod.disk_use()})),
            "shards": known.and_then(|it| it.shards.get(&pod.name)),
        })
    };
    let branch = |it: &Branch| {
        let group =
            sight.cluster.spec.isolation_groups.iter().find(|group| it.tier.is_nodes() && group.name == it.name);
        let zones = group.iter().flat_map(|it| &it.node_affinity_terms).flat_map(|it| &it.values);
        let has_turn = status
            .turn
            .as_ref()
            .is_some_and(|turn| turn.tier == it.tier && (it.tier != Tier::Nodes || turn.group == it.name));
        json!({
            "name": it.name,
            "isGroup": it.tier.is_nodes(),
            "zones": Vec::from_iter(zones),
            "health": (it.tone(), format!("{}/{} healthy", it.healthy, it.desired)),
            "hasTurn": has_turn,
            "pods": Value::from_iter(it.pods.iter().map(pod)),
        })
    };
    json!({
        "shards": sight.cluster.spec.number_of_shards,
        "branches": Value::from_iter(pods::branches(status, &nodes, &others).iter().map(branch)),
        "moves": known.map_or(&json!([]), |it| &it.moves),
        "problem": layout.as_ref().err(),
    })
}
