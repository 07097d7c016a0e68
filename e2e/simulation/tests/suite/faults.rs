//! Faults that end well without a person, or with no more than a corrected spec.

use insta::assert_snapshot;
use m3db_operator::plan::Action;
use simulation::{Edit, Fault, Identity, Incident, Manifest, Pace, Release};

use crate::story::{Story, seat};

fn three() -> Story {
    Story::running(Manifest::new(3, 1))
}

const GROW_A: Edit = Edit::Resize { group: 0, size: 2 };

#[test]
fn a_pod_is_deleted() {
    assert_snapshot!(three().fault(Fault::DeletePod(seat("b0"))).settles_as("Ready").told());
}

#[test]
fn a_volume_is_lost() {
    assert_snapshot!(three().fault(Fault::LoseVolume(seat("b0"))).settles_as("Ready").told());
}

#[test]
fn a_disk_is_wiped_under_its_claim() {
    let mut story = Story::running(Manifest { identity: Identity::NameAlone, ..Manifest::new(3, 1) });
    assert_snapshot!(story.fault(Fault::WipeDisk(seat("b0"))).settles_as("Ready").told());
}

#[test]
fn a_pod_without_a_volume_restarts() {
    let mut story = Story::running(Manifest { has_volumes: false, ..Manifest::new(3, 1) });
    assert_snapshot!(story.fault(Fault::DeletePod(seat("b0"))).settles_as("Ready").told());
}

#[test]
fn a_pod_that_moves_is_replaced_only_if_its_id_names_the_machine() {
    for (identity, is_replaced) in [
        (Identity::PodUid, false),
        (Identity::NameAlone, false),
        (Identity::NodeName, true),
        (Identity::ProviderId, true),
    ] {
        let mut story = Story::running(Manifest { identity, ..Manifest::new(3, 1) });
        let told = story.fault(Fault::MovePod(seat("a0"))).settles_as("Ready").told();
        assert_eq!(told.contains("replace db-rep0-0"), is_replaced, "{identity:?}:\n{told}");
    }
}

#[test]
fn the_replacement_is_lost_too() {
    let mut story = three();
    story.fault(Fault::LoseVolume(seat("a0"))).until_it_did("expect data");
    assert_snapshot!(story.fault(Fault::LoseVolume(seat("a0"))).settles_as("Ready").told());
}

#[test]
fn a_volume_is_lost_during_the_first_bootstrap() {
    let mut story = Story::applied(Manifest::new(3, 1));
    story.until_it_did("create the placement").0.begin_story(false);
    assert_snapshot!(story.fault(Fault::LoseVolume(seat("a0"))).settles_as("Ready").told());
}

#[test]
fn a_receiver_is_lost_in_mid_move() {
    let mut story = three();
    assert_snapshot!(
        story.edit(GROW_A).until_it_did("add db").fault(Fault::LoseVolume(seat("a1"))).settles_as("Ready").told()
    );
}

#[test]
fn a_donor_is_lost_in_mid_move() {
    let mut story = three();
    assert_snapshot!(
        story.edit(GROW_A).until_it_did("add db").fault(Fault::LoseVolume(seat("a0"))).settles_as("Ready").told()
    );
}

#[test]
fn a_bad_release_stays_in_one_group_and_its_correction_gets_through() {
    for (release, reason) in [
        (Release::Unschedulable, "PodBroken"),
        (Release::Unpullable, "PodBroken"),
        (Release::Crashing, "PodBroken"),
        (Release::Hanging, "WaitingForPods"),
    ] {
        let mut story = three();
        let told = story.edit(Edit::Release(release)).approve(1).settles_as(reason).told();
        assert_eq!(told.matches("bring the pod template").count(), 1, "{told}");
        story.edit(Edit::Release(Release::Good(1))).approve(1).settles_as("Ready");
        assert_snapshot!(format!("corrected_{release:?}").to_lowercase(), story.told());
    }
}

#[test]
fn every_node_crash_loops() {
    let mut story = Story::applied(Manifest { release: Release::Crashing, ..Manifest::new(3, 1) });
    story.settles_as("PodBroken").0.begin_story(false);
    assert_snapshot!(story.edit(Edit::Release(Release::Good(1))).approve(1).settles_as("Ready").told());
}

#[test]
fn growth_cannot_be_scheduled_and_is_reverted() {
    let mut story = three();
    story.fault(Fault::FillGroup(Some(0))).edit(GROW_A).settles_as("PodBroken");
    assert_snapshot!(story.edit(Edit::ResizeAll(1)).settles_as("Ready").told());
}

#[test]
fn a_resize_is_reversed_half_way() {
    let mut story = three();
    assert_snapshot!(
        story.edit(Edit::ResizeAll(2)).until_it_did("add db").edit(Edit::ResizeAll(1)).settles_as("Ready").told()
    );
}

#[test]
fn a_resize_and_an_upgrade_together() {
    assert_snapshot!(three().edit(GROW_A).edit(Edit::Release(Release::Good(2))).approve(2).settles_as("Ready").told());
}

#[test]
fn children_are_deleted_or_edited_by_hand() {
    let mut story = Story::running(Manifest::new(3, 2));
    for fault in [
        Fault::DeleteServices,
        Fault::DeleteConfigs,
        Fault::DeleteBudget,
        Fault::EditTemplate(0),
        Fault::ScaleSet { group: 1, replicas: 1 },
        Fault::DeleteSet { group: 2, orphan: false },
        Fault::RolloutRestart(0),
    ] {
        story.fault(fault).settles_as("Ready");
    }
    assert_snapshot!(story.told());
}

#[test]
fn etcd_goes_away() {
    let mut story = three();
    story.fault(Fault::EtcdDown(true)).edit(GROW_A).settles_as("TopologyUnknown");
    assert_snapshot!(story.fault(Fault::EtcdDown(false)).settles_as("Ready").told());
}

#[test]
fn every_machine_is_drained_at_once() {
    let mut story = Story::running(Manifest::new(3, 2));
    assert_snapshot!(story.drain(&["a0", "b0", "c0", "a1", "b1", "c1"]).settles_as("Ready").told());
}

#[test]
fn every_machine_is_drained_during_a_rollout() {
    let mut story = Story::running(Manifest::new(3, 2));
    story.edit(Edit::Release(Release::Good(2))).approve(1).until_it_did("delete pod");
    assert_snapshot!(story.drain(&["c0", "b0", "a0", "c1", "b1", "a1"]).settles_as("Ready").told());
}

#[test]
fn one_replica_can_be_drained() {
    assert_snapshot!(Story::running(Manifest::new(1, 2)).drain(&["a0", "a1"]).settles_as("Ready").told());
}

#[test]
fn the_operator_is_killed_after_every_plan() {
    let mut story = three();
    story.edit(GROW_A).edit(Edit::Release(Release::Good(2))).approve(1).fault(Fault::WipeDisk(seat("c0")));
    // A turn belongs to one process, which has to live from taking it to using it.
    let ends_life = |action: &Action| !action.to_string().contains("for this turn");
    for _ in 0..100 {
        if !story.expect(|simulation| simulation.run_until(0, Pace::SlowNodes, ends_life)) {
            story.settles_as("Ready");
            return;
        }
        story.goes_on(0).0.kill_operator(0);
        story.0.start_operator();
    }
    panic!("no end after a hundred lives:\n{}", story.told());
}

#[test]
fn a_second_operator_waits_out_the_turn_of_the_first() {
    let mut story = three();
    story.fault(Fault::RolloutRestart(2)).until_about_to(0, "delete pod");
    story.second_operator().fault(Fault::LoseVolume(seat("a0"))).until_about_to(1, "replace db").goes_on(1);
    // By now its deadline has passed, so the first operator's deletion comes to nothing.
    assert!(!story.goes_on(0).told().contains("delete pod/db-rep2-0"), "{}", story.told());
    assert_snapshot!(story.settles_as("Ready").told());
}

#[test]
fn a_healthy_volume_is_discarded_on_request() {
    assert_snapshot!(three().then(Incident::ConsentToReplace(seat("a0"))).settles_as("Ready").told());
}
