//! The ordinary life of a cluster.

use insta::assert_snapshot;
use simulation::{Edit, Incident, Manifest, Platform, Release, SecondNamespace};

use crate::story::Story;

const UPGRADE: Edit = Edit::Release(Release::Good(2));

#[test]
fn create() {
    assert_snapshot!(Story::applied(Manifest::new(3, 1)).settles_as("Ready").told());
}

#[test]
fn a_preset_alone_takes_writes() {
    let mut story = Story::applied(Manifest { retention_days: None, ..Manifest::new(1, 1) });
    assert!(story.settles_as("Ready").0.takes_writes());
    assert_snapshot!(story.told());
}

#[test]
fn ordered_pods_come_up() {
    assert_snapshot!(Story::applied(Manifest { is_ordered: true, ..Manifest::new(1, 2) }).settles_as("Ready").told());
}

#[test]
fn an_invalid_spec_creates_nothing() {
    let mut story = Story::applied(Manifest { release: Release::Missing, ..Manifest::new(3, 1) });
    assert_snapshot!(story.settles_as("InvalidSpec").told());
}

#[test]
fn grow() {
    assert_snapshot!(Story::running(Manifest::new(3, 1)).edit(Edit::ResizeAll(3)).settles_as("Ready").told());
}

#[test]
fn grow_through_a_coordinator_that_adds_one_at_a_time() {
    let mut story = Story::running_on(Manifest::new(3, 1), Platform { adds_one_candidate: true, ..Default::default() });
    assert_snapshot!(story.edit(Edit::Resize { group: 1, size: 3 }).settles_as("Ready").told());
}

#[test]
fn shrink() {
    assert_snapshot!(Story::running(Manifest::new(3, 3)).edit(Edit::ResizeAll(1)).settles_as("Ready").told());
}

#[test]
fn grow_after_a_shrink() {
    let mut story = Story::running(Manifest::new(3, 2));
    story.edit(Edit::Resize { group: 0, size: 1 }).settles_as("Ready");
    assert_snapshot!(story.edit(Edit::Resize { group: 0, size: 2 }).settles_as("Ready").told());
}

#[test]
fn prevent_scale_down() {
    let mut story = Story::running(Manifest { prevent_scale_down: true, ..Manifest::new(3, 2) });
    story.edit(Edit::ResizeAll(1)).settles_as("ScaleDownPrevented");
    assert_snapshot!(story.edit(Edit::ResizeAll(2)).settles_as("Ready").told());
}

#[test]
fn frozen() {
    let mut story = Story::running(Manifest::new(3, 1));
    story.edit(Edit::Frozen(true)).edit(Edit::Resize { group: 0, size: 2 }).settles_as("Frozen");
    story.fault(simulation::Fault::DeletePod(crate::story::seat("b0"))).settles_as("Frozen");
    story.then(Incident::DeleteCluster).settles_as("Frozen");
    assert_snapshot!(story.edit(Edit::Frozen(false)).settles_as("gone").told());
}

#[test]
fn update_approved_set_by_set() {
    let mut story = Story::running(Manifest::new(3, 2));
    story.edit(UPGRADE).settles_as("UpdatePending");
    story.then(Incident::Approve { group: Some(1), at_once: 1 }).settles_as("UpdatePending");
    story.then(Incident::Approve { group: Some(0), at_once: 2 }).then(Incident::Approve { group: Some(2), at_once: 1 });
    assert_snapshot!(story.settles_as("Ready").told());
}

#[test]
fn config_update_approved_on_the_cluster() {
    let mut story = Story::running(Manifest::new(3, 1));
    assert_snapshot!(story.edit(Edit::ToggleCarbon).settles_as("UpdatePending").approve(1).settles_as("Ready").told());
}

#[test]
fn update_three_at_a_time() {
    assert_snapshot!(Story::running(Manifest::new(3, 3)).edit(UPGRADE).approve(3).settles_as("Ready").told());
}

#[test]
fn update_without_volumes() {
    let mut story = Story::running(Manifest { has_volumes: false, ..Manifest::new(3, 2) });
    assert_snapshot!(story.edit(UPGRADE).approve(1).settles_as("Ready").told());
}

#[test]
fn on_delete_update_strategy_holds_a_resize() {
    let mut story = Story::running(Manifest { on_delete_strategy: true, ..Manifest::new(3, 1) });
    story.edit(Edit::Resize { group: 2, size: 2 }).settles_as("UpdatePending");
    assert_snapshot!(story.then(Incident::Approve { group: Some(2), at_once: 1 }).settles_as("Ready").told());
}

#[test]
fn namespace_edits() {
    let mut story = Story::running(Manifest::new(3, 1));
    for state in [SecondNamespace::Listed, SecondNamespace::Unlisted, SecondNamespace::ToDelete] {
        story.edit(Edit::SecondNamespace(state)).settles_as("Ready");
    }
    assert_snapshot!(story.edit(Edit::Retention(4)).settles_as("UpdatePending").approve(1).settles_as("Ready").told());
}

#[test]
fn delete() {
    let mut story = Story::running(Manifest::new(3, 1));
    assert!(!story.then(Incident::DeleteCluster).settles_as("gone").0.has_keys_in_etcd());
    assert_snapshot!(story.told());
}

#[test]
fn delete_and_keep_etcd_data() {
    let mut story = Story::running(Manifest { keep_etcd_data: true, ..Manifest::new(3, 1) });
    assert!(story.then(Incident::DeleteCluster).settles_as("gone").0.has_keys_in_etcd());
    assert_snapshot!(story.told());
}

#[test]
fn delete_when_no_pod_ever_started() {
    let mut story = Story::applied(Manifest { release: Release::Unpullable, ..Manifest::new(1, 1) });
    assert_snapshot!(story.settles_as("PodBroken").then(Incident::DeleteCluster).settles_as("gone").told());
}
