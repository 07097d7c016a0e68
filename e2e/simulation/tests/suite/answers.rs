//! Indexes: the restart after a move, a reindex, and clusters that release 0.15 made.

use insta::assert_snapshot;
use m3db_operator::api::condition;
use simulation::{Edit, Fault, Incident, Manifest, Release, SecondNamespace};

use crate::story::{Story, seat};

const GROW_A: Edit = Edit::Resize { group: 0, size: 2 };
const CURE: &str = "load the index";

fn inherited(manifest: Manifest) -> Story {
    let mut story = Story::running(manifest);
    story.0.inherit_from_0_15();
    story
}

impl Story {
    #[track_caller]
    fn answers_are(&mut self, reason: &str) -> &mut Self {
        let found = self.0.status().and_then(|status| status.condition(condition::ANSWERS_COMPLETE));
        assert_eq!(found.map(|it| it.reason.as_str()), Some(reason), "\n{}", self.told());
        self
    }
}

#[test]
fn each_receiver_restarts_once_before_the_next_group_moves() {
    let told =
        Story::running(Manifest::new(3, 1)).edit(Edit::ResizeAll(2)).settles_as("Ready").answers_are("Complete").told();
    let steps = told.lines().filter(|line| line.contains(CURE) || line.contains("to the placement"));
    let is_cure: Vec<_> = steps.map(|line| line.contains(CURE)).collect();
    assert_eq!(is_cure, [false, true, false, true, false, true], "{told}");
}

#[test]
fn nothing_restarts_while_the_first_block_is_open() {
    let mut story = Story::applied(Manifest::new(3, 1));
    let told = story.until_it_did("mark namespace").world_goes_on().edit(Edit::ResizeAll(2)).settles_as("Ready").told();
    assert!(told.contains("add db-rep2-1") && !told.contains(CURE), "{told}");
}

#[test]
fn a_shard_that_leaves_and_comes_back_needs_the_restart_too() {
    let mut story = Story::running(Manifest::new(3, 1));
    let told = story.edit(GROW_A).settles_as("Ready").edit(Edit::ResizeAll(1)).settles_as("Ready").told();
    assert!(told.contains("delete pod/db-rep0-0: it has to load the index"), "{told}");
}

#[test]
fn a_receiver_without_a_volume_keeps_its_pod() {
    let told =
        Story::running(Manifest { has_volumes: false, ..Manifest::new(1, 1) }).edit(GROW_A).settles_as("Ready").told();
    assert!(told.contains("pod/db-rep0-1: restart its process") && !told.contains("delete pod"), "{told}");
}

#[test]
fn a_reindex_restarts_each_pod_once() {
    let told = Story::running(Manifest::new(3, 2)).then(Incident::Reindex).settles_as("Ready").told();
    assert_eq!(told.matches("its index is to be rebuilt").count(), 6, "{told}");
    assert!(told.contains("every index has been rebuilt"), "{told}");
}

#[test]
fn an_upgrade_from_0_15_restarts_nothing_and_a_restart_clears_the_doubt() {
    let mut story = inherited(Manifest::new(3, 1));
    let told = story.settles_as("Ready").answers_are("IndexSuspect").told();
    assert!(!told.contains("delete pod") && !told.contains("pod template"), "{told}");
    let now = story.0.now();
    assert_snapshot!(story.edit(Edit::RestartAt(now)).settles_as("Ready").answers_are("Complete").told());
}

#[test]
fn no_restart_comes_before_cold_writes_are_on() {
    let told =
        inherited(Manifest::new(3, 1)).edit(Edit::Release(Release::Good(2))).approve(1).settles_as("Ready").told();
    let (switch, restart) = (told.find("switch cold writes on").unwrap(), told.find("delete pod").unwrap());
    assert!(switch < restart, "{told}");
}

#[test]
fn newer_defaults_reach_new_pods_and_restart_no_other() {
    let told = inherited(Manifest::new(3, 1)).settles_as("Ready").edit(GROW_A).settles_as("Ready").told();
    assert_eq!(told.matches("bring the pod template").count(), 1, "{told}");
    assert!(!told.contains("delete pod/db-rep0-0"), "{told}");
}

#[test]
fn undoing_an_edit_by_hand_restarts_no_pod_of_0_15() {
    let told = inherited(Manifest::new(3, 1)).fault(Fault::EditTemplate(0)).settles_as("Ready").told();
    assert!(told.contains("bring the pod template") && !told.contains("delete pod"), "{told}");
}

#[test]
fn the_check_of_0_15_is_not_believed_about_a_volume_that_it_cannot_read() {
    let mut story = inherited(Manifest::new(3, 1));
    story.settles_as("Ready").fault(Fault::LockVolume(seat("a0"))).settles_as("PodBroken");
    let told = story.fault(Fault::UnlockVolumes).settles_as("Ready").told();
    assert!(!told.contains("replace db"), "{told}");
}

#[test]
fn the_name_of_a_deleted_namespace_is_held_until_every_node_has_restarted() {
    let mut story = Story::running(Manifest::new(3, 1));
    for state in [SecondNamespace::Listed, SecondNamespace::ToDelete] {
        story.edit(Edit::SecondNamespace(state)).settles_as("Ready");
    }
    story.edit(Edit::SecondNamespace(SecondNamespace::Listed)).settles_as("NamespaceHeld");
    story.approve(1).until_about_to(0, "delete pod/db-rep2-0");
    let restarted = story.0.now();
    story.until_about_to(0, "create namespace");
    assert!(story.0.now() >= restarted + 60, "the last node may still have its commit logs");
    assert_eq!(story.settles_as("Ready").told().matches("delete pod").count(), 3, "{}", story.told());
}

#[test]
fn the_hold_on_a_deleted_name_outlasts_the_pod_that_erased_it() {
    let mut story = Story::running(Manifest::new(3, 1));
    for state in [SecondNamespace::Listed, SecondNamespace::ToDelete] {
        story.edit(Edit::SecondNamespace(state)).settles_as("Ready");
    }
    for pod in ["a0", "b0"] {
        story.fault(Fault::DeletePod(seat(pod))).settles_as("Ready");
    }
    story.fault(Fault::DeletePod(seat("c0"))).until_it_did("give it its host ID").world_goes_on();
    story.expect(|simulation| simulation.run_operator(0));
    let restarted = story.0.now();
    story.fault(Fault::DeletePod(seat("c0"))).edit(Edit::SecondNamespace(SecondNamespace::Listed));
    story.until_about_to(0, "create namespace");
    assert!(story.0.now() >= restarted + 60, "{}", story.told());
}
