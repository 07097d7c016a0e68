//! Where the operator stops and says so, and the ways out.

use insta::assert_snapshot;
use simulation::{Edit, Fault, Incident, Manifest, Platform, Release};

use crate::story::{Story, seat};

#[test]
fn the_placement_vanishes() {
    let mut story = Story::running(Manifest::new(3, 1));
    story.fault(Fault::EraseEtcd).settles_as("PlacementMissing");
    assert_snapshot!(story.then(Incident::AcceptDataLoss).settles_as("Ready").told());
}

#[test]
fn a_majority_is_lost() {
    let mut story = Story::running(Manifest::new(3, 1));
    story.fault(Fault::LoseVolume(seat("a0"))).fault(Fault::WipeDisk(seat("b0"))).settles_as("MajorityLost");
    assert_snapshot!(story.then(Incident::AcceptDataLoss).settles_as("Ready").told());
}

#[test]
fn two_groups_of_five_are_lost() {
    let mut story = Story::running(Manifest::new(5, 1));
    story.fault(Fault::LoseVolume(seat("a0"))).fault(Fault::LoseVolume(seat("d0"))).settles_as("SeveralGroupsLost");
    assert_snapshot!(story.then(Incident::AcceptDataLoss).settles_as("Ready").told());
}

#[test]
fn one_of_two_replicas_is_lost() {
    let mut story = Story::running(Manifest::new(2, 1));
    story.fault(Fault::LoseVolume(seat("a0"))).settles_as("MajorityLost");
    assert_snapshot!(story.then(Incident::AcceptDataLoss).settles_as("Ready").told());
}

#[test]
fn a_machine_is_gone_with_its_volume() {
    for is_node_deleted in [false, true] {
        let mut story =
            Story::running_on(Manifest::new(3, 1), Platform { has_local_volumes: true, ..Default::default() });
        story.fault(Fault::LoseMachine { seat: seat("c0"), is_node_deleted }).settles_as("MachineGone");
        story.then(Incident::ConsentToReplace(seat("c0"))).settles_as("Ready");
        assert_snapshot!(if is_node_deleted { "machine_removed" } else { "machine_stopped" }, story.told());
    }
}

#[test]
fn pods_without_volumes_or_a_spare_copy_are_not_rolled() {
    let mut story = Story::running(Manifest { has_volumes: false, ..Manifest::new(2, 1) });
    story.edit(Edit::Release(Release::Good(2))).approve(1).settles_as("NoSpareCopy");
    assert_snapshot!(story.edit(Edit::Release(Release::Good(1))).settles_as("Ready").told());
}

#[test]
fn a_leftover_claim_blocks_growth() {
    let mut story = Story::running(Manifest::new(3, 1));
    story
        .fault(Fault::LeaveForeignClaim(seat("a1")))
        .edit(Edit::Resize { group: 0, size: 2 })
        .settles_as("LeftoverVolume");
    assert_snapshot!(story.fault(Fault::DeleteClaim(seat("a1"))).settles_as("Ready").told());
}

#[test]
fn the_shard_count_is_edited() {
    let mut story = Story::running(Manifest::new(3, 1));
    story.edit(Edit::Shards(5)).settles_as("PlacementMismatch");
    assert_snapshot!(story.edit(Edit::Shards(Manifest::SHARDS)).settles_as("Ready").told());
}

#[test]
fn the_go_operator_still_runs() {
    let mut story = Story::running(Manifest::new(3, 1));
    assert_snapshot!(
        story.fault(Fault::LegacyOperator(true)).edit(Edit::ResizeAll(2)).settles_as("LegacyOperatorRunning").told()
    );
}
