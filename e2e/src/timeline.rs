//! What the watcher makes of the pods and placements that it sees. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use crate::{Change, Placement, Pod};

/// What happened to a cluster between two audits.
#[derive(Clone, Debug, Default)]
pub struct Phase {
    /// Every version of the placement that was written.
    pub placements: Vec<Placement>,
    /// Those of them that changed who belongs.
    pub changes: Vec<Change>,
    /// The members' pods that went down, in order. A pod is down from when its database stops until it is
    /// ready again; one that is unready only because it is receiving shards is not.
    pub went_down: Vec<String>,
    pub most_down_at_once: usize,
}

impl Phase {
    /// No member's pod stopped, and nobody wrote to the placement.
    pub fn is_quiet(&self) -> bool {
        self.placements.is_empty() && self.went_down.is_empty()
    }
}

/// A time during which some member's pod was down.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outage {
    pub began: Instant,
    pub ended: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Timeline {
    pub placement: Placement,
    pub pods: BTreeMap<String, Pod>,
    pub down: BTreeSet<String>,
    pub outages: Vec<Outage>,
    pub phase: Phase,
}

impl Timeline {
    pub fn new(placement: Placement, pods: BTreeMap<String, Pod>) -> Self {
        let mut timeline = Self { placement, ..Self::default() };
        timeline.see_pods(pods);
        timeline
    }

    pub fn see_placement(&mut self, placement: Placement) {
        self.phase.changes.extend(placement.change_since(&self.placement));
        self.phase.placements.push(placement.clone());
        self.placement = placement;
        self.update(&BTreeSet::new());
    }

    pub fn see_pods(&mut self, pods: BTreeMap<String, Pod>) {
        // A quick restart can come and go between two reports from the kubelet.
        let restarted = |pod: &&Pod| {
            self.pods.get(pod.name()).is_some_and(|was| (was.uid(), was.restarts()) != (pod.uid(), pod.restarts()))
        };
        let restarted = pods.values().filter(restarted).map(|pod| pod.name().to_owned()).collect();
        self.pods = pods;
        self.update(&restarted);
    }

    fn update(&mut self, restarted: &BTreeSet<String>) {
        let now = Instant::now();
        let members = self.placement.pods();
        for &name in &members {
            let runs = self.pods.get(name).is_some_and(Pod::is_running) && !restarted.contains(name);
            if !runs && self.down.insert(name.to_owned()) {
                self.phase.went_down.push(name.to_owned());
            }
        }
        self.phase.most_down_at_once = self.phase.most_down_at_once.max(self.down.len());
        if !self.down.is_empty() && self.outages.last().is_none_or(|outage| outage.ended.is_some()) {
            self.outages.push(Outage { began: now, ended: None });
        }

        let serves =
            |pod: &Pod| pod.is_running() && pod.is_ready() && self.placement.instances.contains_key(pod.host_id());
        self.down.retain(|name| members.contains(name.as_str()) && !self.pods.get(name).is_some_and(serves));
        if let Some(outage) = self.outages.last_mut().filter(|_| self.down.is_empty()) {
            outage.ended.get_or_insert(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ShardState::{self, Available, Initializing, Leaving};
    use crate::{Instance, Shard, key};

    /// A member's group is the first letter of its name.
    fn placement(members: &[(&str, ShardState)]) -> Placement {
        let instance = |&(name, state): &(&str, ShardState)| Instance {
            id: name.into(),
            group: name[..1].into(),
            hostname: format!("{name}.m3dbnode-test"),
            shards: vec![Shard { state: state.into(), ..Shard::default() }],
            ..Instance::default()
        };
        let instances = members.iter().map(|member| (member.0.into(), instance(member))).collect();
        Placement { instances, replicas: 2, shards: 1 }
    }

    fn healthy(names: &[&str]) -> BTreeMap<String, Pod> {
        let pod = |name: &str| {
            json!({
                "metadata": {
                    "name": name,
                    "labels": {key("stateful-set"): "set"},
                    "annotations": {key("pod-identity"): name},
                },
                "status": {
                    "conditions": [{"type": "Ready", "status": "True"}],
                    "containerStatuses": [{"name": "set", "restartCount": 0, "state": {"running": {}}}],
                },
            })
        };
        names.iter().map(|&name| (name.into(), Pod(pod(name)))).collect()
    }

    fn with_a0(edit: impl FnOnce(&mut serde_json::Value)) -> BTreeMap<String, Pod> {
        let mut pods = healthy(&["a0", "b0"]);
        edit(&mut pods.get_mut("a0").unwrap().0);
        pods
    }

    fn unready() -> BTreeMap<String, Pod> {
        with_a0(|pod| pod["status"]["conditions"][0]["status"] = json!("False"))
    }

    fn settled() -> Placement {
        placement(&[("a0", Available), ("b0", Available)])
    }

    #[test]
    fn each_kind_of_disturbance_marks_its_group() {
        let groups = |placement: Placement, pods| placement.disturbed_groups(&pods).into_keys().collect::<String>();
        assert_eq!(groups(settled(), healthy(&["a0", "b0", "c0"])), "");
        for pods in [
            healthy(&["b0"]),
            unready(),
            with_a0(|pod| pod["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z")),
            with_a0(|pod| pod["metadata"]["annotations"][key("pod-identity")] = json!("stranger")),
        ] {
            assert_eq!(groups(settled(), pods.clone()), "a");
            assert_eq!(groups(placement(&[("a0", Available), ("b0", Leaving)]), pods), "ab");
        }
    }

    #[test]
    fn a_pod_is_down_until_it_is_ready_again() {
        let mut timeline = Timeline::new(settled(), healthy(&["a0", "b0"]));
        timeline.see_pods(healthy(&["b0"]));
        timeline.see_pods(unready());
        assert!(timeline.outages[0].ended.is_none());
        timeline.see_pods(healthy(&["a0", "b0"]));
        assert!(timeline.outages[0].ended.is_some());
        timeline.see_pods(healthy(&["a0"]));
        assert_eq!(timeline.phase.went_down, ["a0", "b0"]);
        assert_eq!(timeline.phase.most_down_at_once, 1);
    }

    #[test]
    fn a_restart_between_two_reports_is_an_outage() {
        let mut timeline = Timeline::new(settled(), healthy(&["a0", "b0"]));
        timeline.see_pods(with_a0(|pod| pod["status"]["containerStatuses"][0]["restartCount"] = json!(1)));
        assert_eq!(timeline.outages.len(), 1);
    }

    #[test]
    fn a_move_is_one_change_and_no_outage() {
        let mut timeline = Timeline::new(settled(), healthy(&["a0", "a1", "b0"]));
        timeline.see_placement(placement(&[("a0", Leaving), ("a1", Initializing), ("b0", Available)]));
        let mut receiving = healthy(&["a0", "a1", "b0"]);
        receiving.get_mut("a1").unwrap().0["status"]["conditions"][0]["status"] = json!("False");
        timeline.see_pods(receiving);
        timeline.see_placement(placement(&[("a1", Available), ("b0", Available)]));
        timeline.see_pods(healthy(&["a1", "b0"]));
        assert_eq!(timeline.phase.changes, [Change::of(&["a1"], &["a0"])]);
        assert!(timeline.outages.is_empty());
    }
}
