//! What looks like a reason to discard data, and is none: an etcd that went back, an earlier consent, an edit, or a
//! volume that cannot be read.

use insta::assert_snapshot;
use simulation::{Edit, Fault, Incident, Manifest, Policy};

use crate::story::{Story, seat};

fn three() -> Story {
    Story::running(Manifest::new(3, 1))
}

/// Each group's move is two writes of the placement.
fn grown_and_rewound() -> Story {
    let mut story = three();
    story.edit(Edit::ResizeAll(2)).settles_as("Ready").0.begin_story(false);
    story.fault(Fault::RewindEtcd(6)).settles_as("EtcdWentBack");
    story
}

#[test]
fn an_etcd_that_went_back_costs_no_volume() {
    assert_snapshot!(grown_and_rewound().then(Incident::Restore).settles_as("Ready").told());
}

#[test]
fn a_new_pod_gets_no_id_under_the_older_placement() {
    let mut story = grown_and_rewound();
    let told = story.fault(Fault::DeletePod(seat("a1"))).settles_as("EtcdWentBack").told();
    assert!(!told.contains("give it its host ID"), "{told}");
    assert!(!story.then(Incident::Restore).settles_as("Ready").told().contains("replace db"), "{}", story.told());
}

#[test]
fn a_process_that_restarts_under_the_older_placement_is_refilled() {
    let mut story = grown_and_rewound();
    story.fault(Fault::CrashProcess(seat("a1"))).settles_as("EtcdWentBack").then(Incident::Restore);
    assert!(story.settles_as("Ready").told().contains("replace db-rep0-1"), "{}", story.told());
}

#[test]
fn the_older_placement_can_be_taken_with_consent() {
    let mut story = grown_and_rewound();
    assert_eq!(story.0.status().unwrap().losses, ["placement"]);
    assert!(
        story.then(Incident::AcceptDataLoss).settles_as("Ready").told().contains("add db-rep0-1"),
        "{}",
        story.told()
    );
}

#[test]
fn a_consent_does_not_cover_a_second_fault() {
    let mut story = three();
    story.fault(Fault::LoseVolume(seat("a0"))).fault(Fault::LoseVolume(seat("b0"))).settles_as("MajorityLost");
    assert_eq!(story.0.status().unwrap().losses.len(), 2);
    story.then(Incident::AcceptDataLoss).until_it_did("replace db-rep0-0").fault(Fault::WipeDisk(seat("c0")));
    let told = story.settles_as("MajorityLost").told();
    assert!(told.contains("covers only the losses that status showed") && !told.contains("shards empty"), "{told}");
    assert_eq!(story.0.status().unwrap().losses.len(), 3);
    story.then(Incident::AcceptDataLoss).settles_as("Ready");
}

#[test]
fn a_consent_that_comes_before_the_loss_covers_nothing() {
    let mut story = three();
    story.then(Incident::AcceptDataLoss).fault(Fault::LoseVolume(seat("a0"))).fault(Fault::LoseVolume(seat("b0")));
    assert!(!story.settles_as("MajorityLost").told().contains("replace db"), "{}", story.told());
}

#[test]
fn a_shorter_retention_is_held_whatever_the_trigger() {
    let policy = Policy { is_automatic: true, ..Policy::default() };
    let mut story = Story::running(Manifest { policy, retention_days: Some(30), ..Manifest::new(3, 1) });
    let told = story.edit(Edit::Retention(3)).approve(1).settles_as("RetentionHeld").told();
    assert!(!told.contains("bring namespace") && told.contains("oldest 27d"), "{told}");
    let told = story.then(Incident::ConsentToShorten).settles_as("Ready").told();
    assert!(told.contains("bring namespace") && told.contains("remove the consent to a shorter"), "{told}");
}

#[test]
fn a_consent_covers_only_the_retention_that_it_names() {
    let mut story = Story::running(Manifest { retention_days: Some(30), ..Manifest::new(3, 1) });
    story
        .edit(Edit::Retention(20))
        .then(Incident::ConsentToShorten)
        .edit(Edit::Retention(3))
        .settles_as("RetentionHeld");
}

#[test]
fn a_changed_retention_outlives_the_set_that_recorded_it() {
    let mut story = three();
    story.edit(Edit::Retention(4)).settles_as("UpdatePending");
    (0..3).for_each(|group| _ = story.fault(Fault::DeleteSet { group, orphan: true }));
    story.settles_as("UpdatePending").approve(1).settles_as("Ready");
}

#[test]
fn a_volume_that_cannot_be_read_is_not_lost() {
    let mut story = three();
    story.fault(Fault::LockVolume(seat("a0"))).settles_as("PodBroken");
    assert_snapshot!(story.fault(Fault::UnlockVolumes).settles_as("Ready").told());
}

#[test]
fn a_replacement_that_is_lost_again_and_again_stalls() {
    let mut story = three();
    for _ in 0..3 {
        story.fault(Fault::WipeDisk(seat("a0"))).until_it_did("replace db-rep0-0").until_it_did("expect data");
    }
    story
        .fault(Fault::WipeDisk(seat("a0")))
        .settles_as("RefillsFailing")
        .then(Incident::RetryRefills(0))
        .settles_as("Ready");
}

#[test]
fn a_machine_that_dies_unnoticed_leaves_the_service() {
    let mut story = three();
    assert_snapshot!(story.fault(Fault::MachineFallsSilent(seat("c0"))).settles_as("WaitingForPods").told());
}

#[test]
fn an_operator_that_hears_nothing_of_two_groups_empties_nothing() {
    let mut story = three();
    story.fault(Fault::MachineFallsSilent(seat("b0"))).fault(Fault::MachineFallsSilent(seat("c0")));
    assert!(!story.settles_as("WaitingForPods").told().contains("unready"), "{}", story.told());
}

#[test]
fn a_process_that_starts_before_the_operator_has_noticed_is_refilled_too() {
    let mut story = three();
    story.edit(Edit::ResizeAll(2)).settles_as("Ready").fault(Fault::CrashProcess(seat("a1")));
    story.fault(Fault::RewindEtcd(6)).world_goes_on().then(Incident::Restore);
    assert!(story.settles_as("Ready").told().contains("replace db-rep0-1"), "{}", story.told());
}

#[test]
fn a_pod_without_a_volume_that_has_just_left_does_not_stop_a_restore() {
    let mut story = Story::running(Manifest { has_volumes: false, ..Manifest::new(3, 2) });
    story
        .edit(Edit::Resize { group: 0, size: 1 })
        .until_it_did("remove db")
        .world_goes_on()
        .until_it_did("save a copy");
    story.fault(Fault::RewindEtcd(2)).settles_as("EtcdWentBack").then(Incident::Restore).settles_as("Ready");
}
