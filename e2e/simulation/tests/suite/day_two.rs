//! Growing volumes, moving a group to another class, and restoring the placement.

use simulation::{Edit, Fault, Incident, Manifest, Release};

use crate::story::{Story, seat};

fn cluster() -> Story {
    Story::running(Manifest { sizes: [2, 1, 1, 1, 1], ..Manifest::new(3, 1) })
}

#[test]
fn volumes_grow() {
    insta::assert_snapshot!(cluster().edit(Edit::VolumeSize(2)).settles_as("Ready").told());
}

#[test]
fn a_set_comes_back_with_its_own_template_whenever_the_operator_dies() {
    for words in ["expand pvc", "save statefulset", "leave its pods running", "again around its pods"] {
        let mut story = cluster();
        story.edit(Edit::VolumeSize(2)).until_it_did(words).0.kill_operator(0);
        story.edit(Edit::Release(Release::Good(2))).fault(Fault::DeletePod(seat("a0"))).world_goes_on();
        story.second_operator().settles_as("UpdatePending");
        assert_eq!(story.0.releases(), [Release::Good(1); 4], "{}", story.told());
    }
}

#[test]
fn a_group_moves_to_another_class() {
    let mut story = cluster();
    insta::assert_snapshot!(
        story.edit(Edit::Class("fast")).settles_as("UpdatePending").approve(1).settles_as("Ready").told()
    );
}

#[test]
fn a_move_that_is_set_back_replaces_only_what_had_moved() {
    let mut story = cluster();
    story.edit(Edit::Class("fast")).approve(1).until_it_did("replace db-rep0-1").edit(Edit::Class("standard"));
    let told = story.approve(1).settles_as("Ready").told();
    assert!(!told.contains("replace db-rep0-0"), "{told}");
}

#[test]
fn two_replicas_do_not_move() {
    Story::running(Manifest::new(2, 1)).edit(Edit::Class("fast")).approve(1).settles_as("ImmutableSetting");
}

#[test]
fn the_placement_is_restored_and_no_shard_moves_until_every_node_has_restarted() {
    let mut story = cluster();
    story.fault(Fault::EraseEtcd).settles_as("PlacementMissing").edit(Edit::Resize { group: 1, size: 2 });
    insta::assert_snapshot!(story.then(Incident::Restore).settles_as("Ready").told());
}

#[test]
fn a_restore_never_overwrites_a_placement() {
    let told = cluster().then(Incident::Restore).settles_as("Ready").told();
    assert!(!told.contains("back into etcd"), "{told}");
}

#[test]
fn a_copy_that_lacks_a_member_is_refused() {
    let mut story = Story::running(Manifest::new(3, 1));
    story.edit(Edit::Resize { group: 0, size: 2 }).until_it_did("add db-rep0-1").world_goes_on();
    story.until_about_to(0, "save a copy").0.kill_operator(0);
    story.fault(Fault::EraseEtcd).second_operator().then(Incident::Restore).settles_as("RestoreRefused");
}
