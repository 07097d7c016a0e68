//! Work that goes on beside a mistake, a policy or a refusal; and the tier of dedicated coordinators.

use simulation::{Edit, Fault, Incident, Manifest, Refused, Release};

use crate::story::{Story, seat};

fn with_coordinators() -> Story {
    Story::running(Manifest { coordinators: Some((Release::Good(1), 2)), ..Manifest::new(3, 1) })
}

#[test]
fn an_invalid_spec_stops_no_repair() {
    let mut story = Story::running(Manifest::new(3, 1));
    story.edit(Edit::Release(Release::Missing));
    for fault in [Fault::LoseVolume(seat("a0")), Fault::DeleteSet { group: 1, orphan: false }, Fault::DeleteServices] {
        let status = story.fault(fault).settles_as("InvalidSpec").0.status().unwrap();
        assert_eq!((status.state.as_str(), status.nodes.as_str(), status.blockers.len()), ("green", "3/3", 1));
    }
    assert_eq!(story.0.releases(), [Release::Good(1); 3]);
}

#[test]
fn work_goes_on_when_a_budget_is_refused() {
    for refused in [Refused::NewBudgets, Refused::ClosedBudgets] {
        let mut story = Story::applied(Manifest::new(3, 1));
        story.fault(Fault::Refuse(Some(refused))).settles_as("Ready");
        story.edit(Edit::Release(Release::Good(2))).approve(1).until_it_did("delete pod/db-rep1-0");
        let notices = &story.0.status().unwrap().notices;
        assert!(notices.iter().any(|it| it.starts_with("Drains are unguarded")), "{notices:?}");
        story.fault(Fault::LoseVolume(seat("a0"))).edit(Edit::ResizeAll(2)).settles_as("Ready");
    }
}

#[test]
fn a_move_that_m3_keeps_refusing_stalls_for_each_group_and_goes_quiet() {
    let mut story = Story::running(Manifest::new(3, 1));
    story.fault(Fault::Refuse(Some(Refused::Moves))).edit(Edit::ResizeAll(2)).settles_as("WriteRefused");
    let status = story.0.status().unwrap();
    assert!(status.is_true("Stalled") && status.blockers[0].message.ends_with("no answer") && status.turn.is_none());
    story.fault(Fault::Refuse(None)).then(Incident::Touch).settles_as("Ready");
}

#[test]
fn through_a_coordinator_a_cluster_comes_to_rest_and_goes() {
    let mut story = Story::applied(Manifest::new(3, 1));
    story.fault(Fault::CutOffFromEtcd(true)).settles_as("Ready").edit(Edit::ResizeAll(2)).settles_as("Ready");
    story.fault(Fault::LoseVolume(seat("b1"))).settles_as("Ready");
    assert!(!story.then(Incident::DeleteCluster).settles_as("gone").0.has_keys_in_etcd());
}

#[test]
fn a_restart_of_the_coordinators_by_hand_is_their_only_one() {
    let mut story = with_coordinators();
    story.fault(Fault::RestartCoordinators).settles_as("Ready");
    story.edit(Edit::Coordinators(Some((Release::Good(1), 3)))).settles_as("Ready");
    assert_eq!(story.0.coordinators_started(), 2 + 2 + 1);
}

#[test]
fn the_coordinators_restart_after_a_restore() {
    let mut story = with_coordinators();
    story.fault(Fault::EraseEtcd).settles_as("PlacementMissing").then(Incident::Restore).settles_as("Ready");
    assert_eq!(story.0.coordinators_started(), 4);
}

#[test]
fn the_coordinators_have_a_history_and_their_failure_holds_no_update_of_the_nodes() {
    let mut story = with_coordinators();
    story.edit(Edit::Coordinators(Some((Release::Unpullable, 2)))).edit(Edit::Release(Release::Good(2))).approve(1);
    let tier = story.settles_as("PodBroken").0.status().unwrap().coordinators.clone().unwrap();
    let outcomes: Vec<_> = tier.history.iter().map(|entry| format!("{:?}", entry.outcome)).collect();
    assert_eq!((tier.ready, tier.updated, outcomes.join(" ").as_str()), (2, 1, "Completed Failed"));
    assert_eq!(story.0.releases(), [Release::Good(2); 3]);
    assert_eq!(story.edit(Edit::Coordinators(None)).settles_as("Ready").0.status().unwrap().coordinators, None);
}

#[test]
fn an_edit_that_admission_undoes_is_named_and_not_fought_over() {
    let mut story = Story::running(Manifest::new(3, 1));
    story.fault(Fault::Refuse(Some(Refused::ServiceEdits))).edit(Edit::Coordinators(Some((Release::Good(1), 2))));
    let status = story.settles_as("WriteRefused").0.status().unwrap();
    assert!(status.blockers[0].message.contains("has no effect"), "{:?}", status.blockers);
    story.fault(Fault::Refuse(None)).then(Incident::Touch).settles_as("Ready");
}
