//! What failing seeds came down to. They are scripted, since a seed tells another story once the planner changes.

use m3db_operator::api::{Outcome, condition};
use simulation::{Edit, Fault, Identity, Incident, Manifest, Pace, Platform, Policy, Release, SecondNamespace, Steps};

use crate::story::{Story, seat};

const LOCAL_VOLUMES: Platform = Platform { has_local_volumes: true, remakes_claims: false, adds_one_candidate: false };
const GROW_A: Edit = Edit::Resize { group: 0, size: 2 };
const SHRINK_A: Edit = Edit::Resize { group: 0, size: 1 };
const SHRINK_B: Edit = Edit::Resize { group: 1, size: 1 };
const UPGRADE: Edit = Edit::Release(Release::Good(2));

fn three() -> Story {
    Story::running(Manifest::new(3, 1))
}

fn ordered(replicas: usize, size: u32) -> Story {
    Story::running(Manifest { is_ordered: true, ..Manifest::new(replicas, size) })
}

#[test]
fn shards_with_no_copy_start_empty_once_their_receiver_has_marked_its_disk() {
    let mut story = Story::running(Manifest::new(1, 1));
    story
        .fault(Fault::LoseVolume(seat("a0")))
        .settles_as("MajorityLost")
        .then(Incident::AcceptDataLoss)
        .settles_as("Ready");
}

#[test]
fn a_lost_pod_lets_go_of_a_claim_that_is_being_deleted() {
    three().fault(Fault::WipeDisk(seat("a0"))).fault(Fault::DeleteClaim(seat("a0"))).settles_as("Ready");
}

#[test]
fn a_claim_that_kubernetes_remakes_is_discarded_only_once() {
    let mut story = Story::running_on(Manifest::new(3, 1), Platform { remakes_claims: true, ..LOCAL_VOLUMES });
    story.fault(Fault::LoseMachine { seat: seat("a0"), is_node_deleted: true }).settles_as("MachineGone");
    story.then(Incident::ConsentToReplace(seat("a0"))).settles_as("Ready");
}

#[test]
fn a_successor_gets_its_id_only_once_it_holds_its_claim() {
    let mut story = three();
    let told =
        story.fault(Fault::FillGroup(Some(0))).fault(Fault::LoseVolume(seat("a0"))).settles_as("PodBroken").told();
    assert!(told.contains("replace db-rep0-0") && !told.contains("give it its host ID"), "{told}");
}

#[test]
fn a_donor_with_the_only_copy_is_not_discarded() {
    let mut story = Story::running(Manifest::new(1, 2));
    story.edit(SHRINK_A).until_it_did("remove db").then(Incident::ConsentToReplace(seat("a1"))).settles_as("Ready");
}

#[test]
fn groups_that_lost_different_shards_do_not_wait_for_each_other() {
    let mut story = ordered(2, 2);
    story.fault(Fault::LoseVolume(seat("b0"))).fault(Fault::DeletePod(seat("b1"))).fault(Fault::WipeDisk(seat("a1")));
    story.settles_as("MajorityLost").then(Incident::AcceptDataLoss).settles_as("Ready");
}

#[test]
fn a_repair_does_not_rest_on_pods_that_were_read_before_another_repair() {
    let mut story = Story::running(Manifest { has_volumes: false, ..Manifest::new(3, 1) });
    story.fault(Fault::DeletePod(seat("a0"))).until_about_to(0, "note that it lacks");
    assert!(!story.told().contains("replace"), "{}", story.told());
    story.fault(Fault::DeletePod(seat("a0"))).second_operator().until_about_to(1, "expect data").goes_on(1);
    let told = story.world_goes_on().goes_on(0).settles_as("Ready").told();
    assert_eq!(told.matches("replace db").count(), 1, "{told}");
}

#[test]
fn a_pod_that_has_moved_joins_a_placement_that_starts_over() {
    let mut story = Story::running(Manifest { identity: Identity::NodeName, ..Manifest::new(3, 1) });
    story.fault(Fault::EraseEtcd).fault(Fault::MovePod(seat("a0"))).settles_as("PlacementMissing");
    story.then(Incident::AcceptDataLoss).settles_as("Ready");
}

#[test]
fn a_placement_that_starts_over_needs_no_approval_of_its_size() {
    let mut story = Story::running(Manifest { on_delete_strategy: true, ..Manifest::new(3, 1) });
    story
        .edit(GROW_A)
        .fault(Fault::EraseEtcd)
        .settles_as("PlacementMissing")
        .then(Incident::AcceptDataLoss)
        .settles_as("Ready");
}

#[test]
fn frozen_is_the_reason_for_whatever_it_holds_up() {
    let frozen = || {
        let mut story = three();
        story.edit(Edit::Frozen(true));
        story
    };
    frozen().fault(Fault::WipeDisk(seat("a0"))).settles_as("Frozen");
    frozen().fault(Fault::DeleteConfigs).fault(Fault::DeletePod(seat("a0"))).settles_as("Frozen");
    frozen().edit(Edit::ToggleCarbon).approve(1).settles_as("Frozen");
    Story::applied(Manifest { frozen: true, ..Manifest::new(3, 1) }).settles_as("Frozen");
    let mut story = three();
    story.edit(Edit::Release(Release::Crashing)).approve(1).settles_as("PodBroken");
    story.edit(Edit::Frozen(true)).edit(UPGRADE).approve(1).settles_as("Frozen");
}

#[test]
fn a_surplus_pod_on_a_dead_machine_holds_up_no_rollout() {
    let mut story = Story::running(Manifest::new(3, 2));
    story.edit(SHRINK_A).until_it_did("retire").fault(Fault::LoseMachine { seat: seat("a1"), is_node_deleted: false });
    story.edit(UPGRADE).approve(1).settles_as("Ready");
}

#[test]
fn a_pod_that_loses_its_machine_before_it_joins_has_a_way_out() {
    for is_node_deleted in [false, true] {
        let mut story = Story::running_on(Manifest::new(3, 1), LOCAL_VOLUMES);
        story.edit(GROW_A).until_it_did("give it").fault(Fault::LoseMachine { seat: seat("a1"), is_node_deleted });
        story.expect(|simulation| simulation.see_through(Pace::SlowNodes));
        assert!(story.told().contains("user annotates db-rep0-1 with replace=true"), "{}", story.told());
    }
}

#[test]
fn a_template_edited_by_hand_holds_up_no_other_group() {
    let mut story = three();
    story.edit(UPGRADE).fault(Fault::EditTemplate(2)).then(Incident::Approve { group: Some(0), at_once: 1 });
    assert!(story.settles_as("UpdatePending").told().contains("delete pod/db-rep0-0"), "{}", story.told());
}

#[test]
fn a_correction_reaches_a_pod_that_hangs_in_the_first_bootstrap() {
    let mut story = Story::applied(Manifest { release: Release::Hanging, ..Manifest::new(3, 1) });
    story.settles_as("ShardsMoving").edit(UPGRADE).approve(1).settles_as("Ready");
}

#[test]
fn a_correction_reaches_a_pod_that_hangs_several_revisions_back() {
    let mut story = three();
    story.edit(Edit::Release(Release::Hanging)).approve(1).settles_as("WaitingForPods");
    story.fault(Fault::RolloutRestart(0)).edit(UPGRADE).approve(1).settles_as("Ready");
}

#[test]
fn a_set_that_is_made_again_takes_its_turn_in_a_rollout() {
    let mut story = three();
    story.edit(Edit::Release(Release::Crashing)).approve(1).until_about_to(0, "allow no eviction").goes_on(0);
    story.fault(Fault::DeleteSet { group: 2, orphan: true }).settles_as("PodBroken");
    assert!(!story.told().contains("bring the pod template"), "{}", story.told());
}

#[test]
fn a_retention_that_changes_as_the_placement_is_made_reaches_the_nodes() {
    let mut story = Story::applied(Manifest::new(1, 1));
    story
        .until_it_did("create namespace")
        .edit(Edit::Retention(3))
        .settles_as("UpdatePending")
        .approve(1)
        .settles_as("Ready");
}

#[test]
fn a_restart_waits_for_an_eviction_in_its_own_group() {
    let mut story = Story::running(Manifest::new(3, 2));
    story.fault(Fault::RolloutRestart(0)).world_goes_on().then(Incident::Evict(seat("a0")));
    story.expect(|simulation| simulation.run_operator(0));
    assert!(!story.told().contains("delete pod"), "{}", story.told());
}

#[test]
fn a_set_shrinks_only_once_its_surplus_pods_count_for_nothing_in_the_budget() {
    let told = ordered(3, 3).edit(SHRINK_A).settles_as("Ready").told();
    let before_scaling = told.split("scale statefulset").next().unwrap_or_default();
    assert_eq!(before_scaling.matches("its group has shrunk").count(), 2, "{told}");
}

#[test]
fn a_receiver_does_not_keep_its_donor_from_being_made() {
    ordered(1, 2).edit(SHRINK_A).until_it_did("remove db").fault(Fault::DeletePod(seat("a1"))).settles_as("Ready");
}

#[test]
fn a_late_add_of_a_replaced_node_is_called_off() {
    let mut story = three();
    story.edit(GROW_A).until_about_to(0, "add db").second_operator().until_about_to(1, "add db").goes_on(1);
    story.fault(Fault::LoseVolume(seat("a1"))).until_about_to(1, "expect data").goes_on(1).world_goes_on();
    assert!(story.goes_on(0).settles_as("Ready").told().contains("call off"), "{}", story.told());
}

#[test]
fn a_late_add_of_a_retired_node_is_called_off() {
    let mut story = three();
    story.edit(GROW_A).until_about_to(0, "add db").second_operator().until_about_to(1, "add db").goes_on(1);
    story.edit(SHRINK_A).until_about_to(1, "scale").goes_on(1).world_goes_on();
    assert!(story.goes_on(0).settles_as("Ready").told().contains("call off"), "{}", story.told());
}

#[test]
fn a_budget_is_not_loosened_over_the_turn_of_another_operator() {
    let mut story = Story::running(Manifest::new(3, 2));
    story.edit(SHRINK_A).until_it_did("allow no eviction").edit(GROW_A).until_about_to(0, "allow one eviction");
    story.second_operator().edit(SHRINK_A).until_about_to(1, "remove db").goes_on(0);
    story.expect(|simulation| simulation.run_world(Pace::SlowNodes));
    story.then(Incident::Evict(seat("c0"))).goes_on(1).settles_as("Ready");
}

#[test]
fn a_pod_does_not_start_on_a_leftover_claim_when_its_set_is_scaled_by_hand() {
    let mut story = three();
    story.fault(Fault::LeaveForeignClaim(seat("a1"))).edit(GROW_A).fault(Fault::ScaleSet { group: 0, replicas: 2 });
    story.settles_as("LeftoverVolume").edit(SHRINK_A).settles_as("Ready");
}

#[test]
fn a_surplus_pod_does_not_wait_for_one_on_a_dead_machine() {
    let mut story = ordered(3, 3);
    story.edit(SHRINK_A).until_it_did("retire").fault(Fault::LoseMachine { seat: seat("a2"), is_node_deleted: false });
    story.until_it_did("has shrunk").settles_as("Ready");
}

#[test]
fn a_member_whose_claim_is_being_deleted_can_leave() {
    let mut story = Story::applied(Manifest::new(3, 2));
    story.until_it_did("create the placement").fault(Fault::DeleteClaim(seat("a1"))).edit(SHRINK_A).settles_as("Ready");
}

#[test]
fn a_surplus_pod_starts_if_that_of_a_member_is_made_only_after_it() {
    let mut story = ordered(1, 3);
    story
        .edit(SHRINK_A)
        .until_it_did("remove db")
        .fault(Fault::LoseVolume(seat("a1")))
        .fault(Fault::DeletePod(seat("a2")));
    story.settles_as("MajorityLost").then(Incident::AcceptDataLoss).settles_as("Ready");
}

#[test]
fn no_namespace_is_ready_before_status_has_a_record_of_the_placement() {
    let mut story = Story::applied(Manifest { has_volumes: false, ..Manifest::new(3, 1) });
    story.until_it_did("create the placement").world_goes_on().until_about_to(0, "mark namespace");
    assert!(story.0.status().is_some_and(|status| status.is_true("PlacementInitialized")), "{}", story.told());
}

#[test]
fn a_pod_that_is_to_be_replaced_does_not_hide_what_its_repair_waits_for() {
    let mut story = Story::running_on(Manifest::new(3, 1), LOCAL_VOLUMES);
    story.edit(Edit::Resize { group: 2, size: 2 }).until_it_did("add db");
    for name in ["c1", "a0"] {
        story.fault(Fault::LoseMachine { seat: seat(name), is_node_deleted: true });
    }
    story.expect(|simulation| simulation.see_through(Pace::SlowNodes));
}

#[test]
fn a_receiver_that_has_begun_to_ask_for_lost_shards_is_restarted() {
    let mut story = Story::running(Manifest::new(1, 1));
    story.fault(Fault::LoseVolume(seat("a0"))).settles_as("MajorityLost").then(Incident::AcceptDataLoss);
    let told = story.until_it_did("give it its host ID").world_goes_on().settles_as("Ready").told();
    assert!(told.contains("it would go on asking"), "{told}");
}

#[test]
fn a_pod_without_a_volume_never_begins_to_ask_for_lost_shards() {
    let mut story = Story::running(Manifest { has_volumes: false, ..Manifest::new(1, 1) });
    story.fault(Fault::DeletePod(seat("a0"))).settles_as("MajorityLost").then(Incident::AcceptDataLoss);
    story.until_it_did("give it its host ID").world_goes_on().settles_as("Ready");
}

#[test]
fn a_surplus_pod_that_cannot_stop_is_named_when_it_blocks_growth() {
    let mut story = Story::running(Manifest::new(1, 2));
    story.edit(SHRINK_A).until_it_did("its group has shrunk");
    story.fault(Fault::LoseMachine { seat: seat("a1"), is_node_deleted: false }).settles_as("Ready");
    story.edit(GROW_A).settles_as("MachineGone").then(Incident::ConsentToReplace(seat("a1"))).settles_as("Ready");
}

#[test]
fn a_volume_that_has_handed_over_does_not_hold_up_an_ordered_set() {
    let mut story = ordered(1, 3);
    story.edit(SHRINK_A).until_it_did("remove db-rep0-1").fault(Fault::DeletePod(seat("a2")));
    story.until_it_did("call off the move").world_goes_on();
    story.fault(Fault::DeletePod(seat("a1"))).fault(Fault::DeletePod(seat("a2"))).settles_as("Ready");
}

#[test]
fn an_ordered_set_can_be_made_parallel_around_its_pods() {
    let mut story = ordered(1, 2);
    let told = story.edit(Edit::ParallelPods).settles_as("Ready").told();
    assert!(!told.contains("delete pod/"), "{told}");
}

#[test]
fn the_budget_stays_closed_when_nothing_is_known_of_any_group() {
    let mut story = Story::running(Manifest { has_volumes: false, ..Manifest::new(1, 1) });
    story.edit(Edit::Release(Release::Missing)).fault(Fault::DeleteSet { group: 0, orphan: false }).world_goes_on();
    let told = story.fault(Fault::EtcdDown(true)).settles_as("InvalidSpec").told();
    assert!(!told.contains("allow one eviction"), "{told}");
}

#[test]
fn a_pod_that_is_added_as_its_machine_goes_is_refilled_only_once() {
    let mut story = Story::running_on(Manifest::new(3, 1), Platform { remakes_claims: true, ..LOCAL_VOLUMES });
    story.edit(GROW_A).until_about_to(0, "add db-rep0-1");
    story.fault(Fault::LoseMachine { seat: seat("a1"), is_node_deleted: true }).world_goes_on().second_operator();
    story.expect(|simulation| simulation.run_operator(1));
    story.goes_on(0).0.kill_operator(1);
    story.expect(|simulation| simulation.see_through(Pace::QuickNodes));
}

#[test]
fn a_receiver_of_the_second_copy_is_not_discarded_in_mid_move() {
    let mut story = Story::running(Manifest::new(2, 1));
    story.edit(GROW_A).until_it_did("add db-rep0-1").then(Incident::ConsentToReplace(seat("a1")));
    let told = story.settles_as("MajorityLost").told();
    assert!(!told.contains("delete pvc"), "{told}");
}

#[test]
fn a_repair_that_needs_the_donor_waits_to_hear_from_it() {
    let mut story = Story::running(Manifest::new(2, 1));
    story.edit(GROW_A).until_it_did("add db-rep0-1").fault(Fault::LoseVolume(seat("a1")));
    story.fault(Fault::LoseMachine { seat: seat("a0"), is_node_deleted: false });
    let told = story.settles_as("MachineGone").told();
    assert!(!told.contains("replace db-rep0-1"), "{told}");
}

#[test]
fn a_pod_that_only_lacks_its_claim_takes_no_template_out_of_turn() {
    let mut story = Story::running(Manifest { sizes: [1, 2, 1, 1, 1], ..Manifest::new(3, 1) });
    story.edit(SHRINK_B).settles_as("Ready").edit(Edit::Resize { group: 1, size: 2 });
    story.until_it_did("it is retired").world_goes_on().edit(Edit::Release(Release::Crashing)).approve(1);
    story.expect(|simulation| simulation.settle(Pace::SlowNodes));
    assert_eq!(story.told().matches("bring the pod template").count(), 1, "{}", story.told());
}

#[test]
fn a_correction_does_not_release_the_only_copy_from_a_claim_that_is_being_deleted() {
    let mut story = Story::running(Manifest::new(1, 1));
    story.edit(UPGRADE).approve(1).until_it_did("it is outdated").world_goes_on().fault(Fault::DeleteClaim(seat("a0")));
    story.edit(Edit::Release(Release::Good(3))).approve(1).settles_as("MajorityLost");
}

#[test]
fn a_shrink_from_an_earlier_spec_fails_once_another_operator_has_added_the_node() {
    let mut story = Story::running(Manifest { has_volumes: false, ..Manifest::new(1, 1) });
    story.edit(GROW_A).until_it_did("scale statefulset").world_goes_on().edit(SHRINK_A);
    story.until_about_to(0, "from 2 to 1").edit(GROW_A).second_operator();
    story.until_about_to(1, "add db-rep0-1").goes_on(1).world_goes_on().goes_on(0).0.kill_operator(1);
    story.settles_as("Ready");
}

#[test]
fn a_pod_that_its_set_is_about_to_remove_does_not_count_as_a_copy() {
    let mut story = Story::running(Manifest { has_volumes: false, ..Manifest::new(3, 1) });
    story.edit(UPGRADE).approve(1).until_it_did("bring the pod template").world_goes_on();
    story.fault(Fault::ScaleSet { group: 1, replicas: 0 }).expect(|simulation| simulation.hurry(0));
    assert!(!story.told().contains("delete pod"), "{}", story.told());
}

#[test]
fn a_retention_changes_though_the_restarts_that_it_needs_are_automatic() {
    let policy = Policy { is_automatic: true, ..Policy::default() };
    let mut story = Story::applied(Manifest { policy, ..Manifest::new(3, 1) });
    story.until_about_to(0, "create namespace").fault(Fault::LoseMachine { seat: seat("c0"), is_node_deleted: false });
    story.goes_on(0).edit(Edit::Retention(3)).until_about_to(0, "db-rep1: note that it needs a restart");
    story.second_operator().0.kill_operator(0);
    story.expect(|simulation| simulation.settle(Pace::SlowNodes));
    assert!(story.told().contains("bring namespace metrics up to the spec"), "{}", story.told());
}

#[test]
fn a_broken_pod_whose_claim_is_being_deleted_gets_its_correction_or_a_reason() {
    let mut story = three();
    story.fault(Fault::WipeDisk(seat("c0"))).fault(Fault::DeleteSet { group: 1, orphan: false });
    story.edit(Edit::Release(Release::Unpullable)).settles_as("PodBroken");
    story.fault(Fault::DeleteClaim(seat("b0"))).edit(UPGRADE).approve(1).settles_as("NoSpareCopy");
}

#[test]
fn a_retention_that_waits_for_a_pod_restarts_nothing_meanwhile() {
    let policy = Policy { is_automatic: true, ..Policy::default() };
    let mut story = Story::applied(Manifest { policy, ..Manifest::new(3, 1) });
    story.fault(Fault::FillGroup(Some(2))).until_it_did("create namespace");
    story.edit(Edit::Release(Release::Unpullable)).settles_as("PodBroken").edit(Edit::Retention(3));
    assert!(story.settles_as("PodBroken").0.status().unwrap().is_true(condition::STALLED));
    story.fault(Fault::FillGroup(None)).edit(UPGRADE).settles_as("Ready");
}

#[test]
fn status_follows_the_nodes_while_the_go_operator_runs() {
    let mut story = three();
    story.edit(Edit::SecondNamespace(SecondNamespace::Listed)).until_about_to(0, "create namespace");
    story.fault(Fault::LegacyOperator(true)).goes_on(0).expect(|simulation| simulation.run_operator(0));
    assert_eq!(story.0.status().unwrap().state, "red");
    // The nodes can finish before a readiness probe fails, and then no watch says so.
    assert!(story.0.is_polling(0));
}

#[test]
fn a_freeze_that_holds_up_an_ordered_set_is_named_first() {
    let mut story = Story::running(Manifest { is_ordered: true, has_volumes: false, ..Manifest::new(1, 3) });
    story.edit(SHRINK_A).until_it_did("remove db-rep0-1");
    for name in ["a0", "a1", "a2"] {
        story.fault(Fault::DeletePod(seat(name)));
    }
    story
        .edit(GROW_A)
        .settles_as("MajorityLost")
        .edit(Edit::Frozen(true))
        .then(Incident::AcceptDataLoss)
        .settles_as("Frozen");
}

#[test]
fn a_rollback_that_cannot_bring_a_class_back_names_a_way_out() {
    let policy = Policy { is_automatic: true, steps: Steps::Canary, rolls_back: true, ..Policy::default() };
    let mut story = Story::running(Manifest { policy, ..Manifest::new(2, 1) });
    story.edit(Edit::Class("fast")).edit(Edit::Release(Release::REGRESSING));
    story.fault(Fault::DeleteSet { group: 0, orphan: true }).settles_as("RolloutFailed");
    story.edit(UPGRADE).settles_as("Ready");
}

#[test]
fn volumes_that_a_new_set_finds_in_another_class_are_reported() {
    let mut story = three();
    story.edit(Edit::Class("fast")).fault(Fault::DeleteSet { group: 0, orphan: true }).settles_as("Ready");
    let notices = &story.0.status().unwrap().notices;
    assert!(notices.iter().any(|it| it.contains("pod/db-rep0-0 operator.m3db.io/replace=true")), "{notices:?}");
}

#[test]
fn a_correction_counts_towards_the_first_step_though_the_operator_dies() {
    let policy = Policy { is_automatic: true, steps: Steps::Manual, ..Policy::default() };
    let mut story = Story::running(Manifest { policy, ..Manifest::new(3, 1) });
    story.edit(Edit::Release(Release::Unpullable)).settles_as("PodBroken");
    story.edit(UPGRADE).until_about_to(0, "bring the pod template");
    assert!(story.0.status().unwrap().history.last().unwrap().image.ends_with(":v2"), "{}", story.told());
}

#[test]
fn history_is_complete_by_the_time_a_restart_is() {
    let policy = Policy { is_automatic: true, steps: Steps::Canary, rolls_back: true, ..Policy::default() };
    let mut story = Story::running(Manifest { policy, ..Manifest::new(3, 1) });
    story.edit(Edit::Release(Release::REGRESSING)).settles_as("RolledBack");
    let now = story.0.now();
    story.edit(Edit::Release(Release::Good(1))).edit(Edit::RestartAt(now)).until_it_did("delete pod/db-rep2-0");
    while story.0.status().unwrap().rollout.is_some() {
        story.world_goes_on().expect(|simulation| simulation.hurry(0));
    }
    assert_eq!(story.0.status().unwrap().history.last().unwrap().outcome, Outcome::Completed);
}

#[test]
fn an_add_that_was_planned_before_the_cluster_was_deleted_is_excused() {
    let mut story = three();
    story.edit(GROW_A).until_about_to(0, "add db-rep0-1").then(Incident::DeleteCluster).second_operator();
    story.until_about_to(1, "the cluster is being deleted").goes_on(1).goes_on(0).0.kill_operator(1);
    assert!(story.settles_as("gone").told().contains("add db-rep0-1"));
}

#[test]
fn a_repair_does_not_wait_for_a_receiver_that_is_stopping() {
    let mut story = Story::running(Manifest { has_volumes: false, ..Manifest::new(3, 1) });
    story.edit(GROW_A).until_it_did("add db-rep0-1").fault(Fault::DeletePod(seat("a0")));
    story.until_it_did("note that it lacks").fault(Fault::DeletePod(seat("a1")));
    story.expect(|simulation| simulation.run_operator(0));
    assert!(story.told().contains("replace db-rep0-0"), "{}", story.told());
    story.settles_as("Ready");
}

#[test]
fn no_placement_is_made_of_pods_whose_set_is_about_to_be_made_again() {
    let mut story = Story::applied(Manifest::new(3, 1));
    let told = story.until_it_did("create namespace").edit(Edit::Class("fast")).settles_as("Ready").told();
    assert!(told.contains("it was never used") && story.0.status().unwrap().notices.is_empty(), "{told}");
}

#[test]
fn a_pod_that_fails_its_volume_check_says_nothing_against_the_spec() {
    let mut story = three();
    story.edit(Edit::Release(Release::Unschedulable)).fault(Fault::DeleteSet { group: 2, orphan: false });
    story.settles_as("PodBroken").edit(UPGRADE).fault(Fault::DeleteSet { group: 1, orphan: false });
    story.fault(Fault::WipeDisk(seat("b0"))).settles_as("PodBroken").approve(1).settles_as("Ready");
}

#[test]
fn a_namespace_does_not_wait_for_a_group_that_waits_for_anothers_approval() {
    let policy = Policy { steps: Steps::ByGroup, ..Policy::default() };
    let mut story = Story::running(Manifest { policy, ..Manifest::new(3, 1) });
    story.edit(UPGRADE).approve(1).until_it_did("bring the pod template of statefulset/db-rep1");
    story.edit(Edit::Release(Release::Good(3))).fault(Fault::DeleteSet { group: 0, orphan: false });
    story.edit(Edit::SecondNamespace(SecondNamespace::Listed)).settles_as("UpdatePending");
    story.approve(1).settles_as("Ready");
}

#[test]
fn a_resize_names_the_approval_that_a_restart_after_a_restore_waits_for() {
    let mut story = three();
    story.edit(GROW_A).settles_as("Ready").edit(UPGRADE).fault(Fault::EditTemplate(2)).fault(Fault::RewindEtcd(2));
    story.settles_as("EtcdWentBack").edit(Edit::Resize { group: 1, size: 2 }).then(Incident::Restore);
    story.expect(|simulation| simulation.see_through(Pace::QuickNodes));
    assert!(story.told().contains("user approves"), "{}", story.told());
}

#[test]
fn a_freeze_is_named_when_it_keeps_the_copy_of_a_placement_that_was_given_up() {
    let mut story = Story::running(Manifest { has_volumes: false, ..Manifest::new(3, 1) });
    story.fault(Fault::EraseEtcd).settles_as("PlacementMissing").then(Incident::AcceptDataLoss);
    story.until_about_to(0, "its placement is given up").0.kill_operator(0);
    story.second_operator().edit(Edit::Frozen(true)).settles_as("Frozen");
}

#[test]
fn a_restart_that_waits_for_a_bootstrap_asks_for_no_consent() {
    let mut story = Story::running(Manifest { has_volumes: false, ..Manifest::new(3, 1) });
    let now = story.0.now();
    story.edit(Edit::SecondNamespace(SecondNamespace::Listed)).until_it_did("create namespace");
    story.edit(Edit::RestartAt(now)).expect(|simulation| simulation.run_operator(0));
    assert_eq!(story.0.status().unwrap().losses, [""; 0]);
}

#[test]
fn answers_are_in_doubt_until_the_restarts_after_a_restore_are_over() {
    let mut story = three();
    story.edit(GROW_A).settles_as("Ready").fault(Fault::RewindEtcd(2)).settles_as("EtcdWentBack");
    story.then(Incident::Restore).until_about_to(0, "it started before etcd was restored");
    assert!(!story.0.status().unwrap().is_true(condition::ANSWERS_COMPLETE));
    assert!(story.settles_as("Ready").0.status().unwrap().is_true(condition::ANSWERS_COMPLETE));
}

#[test]
fn a_restart_that_waits_for_another_group_asks_for_no_consent() {
    let mut story = Story::running(Manifest { has_volumes: false, ..Manifest::new(3, 1) });
    let now = story.0.now();
    story.fault(Fault::CrashProcess(seat("a0"))).edit(Edit::RestartAt(now));
    story.expect(|simulation| simulation.run_operator(0));
    assert_eq!(story.0.status().unwrap().losses, [""; 0]);
}

#[test]
fn a_pod_from_before_a_restore_restarts_before_it_joins() {
    let mut story = three();
    story.edit(GROW_A).until_it_did("add db-rep0-1").until_it_did("save a copy").fault(Fault::RewindEtcd(1));
    let told = story.settles_as("EtcdWentBack").then(Incident::AcceptDataLoss).settles_as("Ready").told();
    let restarted = told.find("delete pod/db-rep0-1: it started before etcd was restored");
    assert!(restarted.is_some() && restarted < told.rfind("add db-rep0-1"), "{told}");
}

#[test]
fn an_earlier_pods_machine_does_not_take_the_claim_of_a_node_that_is_joining() {
    let mut story = Story::running(Manifest { identity: Identity::NodeName, ..Manifest::new(3, 1) });
    story.edit(GROW_A).until_about_to(0, "record a first host ID").second_operator().0.read_pods(1);
    story.goes_on(0).fault(Fault::MovePod(seat("a1"))).until_about_to(0, "add db-rep0-1").goes_on(1).goes_on(0);
    story.0.kill_operator(1);
    let told = story.settles_as("Ready").told();
    assert!(!told.contains("replace db"), "{told}");
}

#[test]
fn a_set_is_not_deleted_once_another_operator_has_discarded_its_saved_form() {
    let mut story = three();
    story.edit(Edit::VolumeSize(2)).until_about_to(0, "leave its pods running").edit(Edit::VolumeSize(3));
    story.second_operator().expect(|simulation| simulation.hurry(1));
    story.goes_on(0).0.kill_operator(1);
    let told = story.settles_as("Ready").told();
    assert!(!told.contains("create statefulset"), "{told}");
}

#[test]
fn no_move_begins_under_an_etcd_that_has_gone_back_to_the_same_placement() {
    let mut story = three();
    story.edit(GROW_A).settles_as("Ready").edit(SHRINK_A).settles_as("Ready").0.begin_story(false);
    story.edit(Edit::Resize { group: 1, size: 2 }).until_it_did("keep it closed").fault(Fault::RewindEtcd(4));
    story.expect(|simulation| simulation.run_operator_unwatched(0));
    let told = story.settles_as("Ready").told();
    assert!(told.rfind("it started before etcd was restored") < told.find("add db-rep1-1"), "{told}");
}

#[test]
fn the_only_copy_is_not_restarted_away_because_it_may_have_run_under_an_older_placement() {
    let mut story = Story::running(Manifest { has_volumes: false, ..Manifest::new(1, 1) });
    story.edit(GROW_A).settles_as("Ready").fault(Fault::LoseMachine { seat: seat("a1"), is_node_deleted: false });
    story.world_goes_on().fault(Fault::RewindEtcd(2)).settles_as("EtcdWentBack").0.begin_story(false);
    let told = story.then(Incident::Restore).settles_as("MajorityLost").told();
    assert!(!told.contains("delete pod/db-rep0-1"), "{told}");
}
