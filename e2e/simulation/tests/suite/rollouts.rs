//! `spec.rollout`, and the annotations that steer it.

use m3db_operator::api::{MeasurementResult, Outcome, Phase, Steering};
use simulation::{Edit, Fault, Incident, Manifest, Policy, Release, SecondNamespace, Steps};

use crate::story::{Story, seat};

const V1: Release = Release::Good(1);
const V2: Release = Release::Good(2);
const CANARY: Policy =
    Policy { is_automatic: true, steps: Steps::Canary, max_unavailable: 0, has_deadline: false, rolls_back: false };

/// Groups of two, one and one.
fn with(policy: Policy) -> Story {
    Story::running(Manifest { policy, sizes: [2, 1, 1, 1, 1], ..Manifest::new(3, 1) })
}

impl Story {
    fn release(&mut self, release: Release) -> &mut Self {
        self.edit(Edit::Release(release))
    }

    fn steer(&mut self, request: Steering) -> &mut Self {
        self.then(Incident::Steer(request))
    }

    #[track_caller]
    fn runs(&mut self, releases: [Release; 4]) -> &mut Self {
        assert_eq!(self.0.releases(), releases, "\n{}", self.told());
        self
    }

    fn outcomes(&self) -> Vec<Outcome> {
        self.0.status().iter().flat_map(|status| &status.history).map(|entry| entry.outcome).collect()
    }

    fn phase(&self) -> Option<Phase> {
        Some(self.0.status()?.rollout.as_ref()?.phase)
    }
}

#[test]
fn a_canary_passes() {
    insta::assert_snapshot!(with(CANARY).release(V2).settles_as("Ready").runs([V2; 4]).told());
}

#[test]
fn a_canary_fails_and_is_rolled_back() {
    let mut story = with(Policy { rolls_back: true, ..CANARY });
    insta::assert_snapshot!(story.release(Release::REGRESSING).settles_as("RolledBack").runs([V1; 4]).told());
    assert_eq!((story.phase(), story.outcomes()), (Some(Phase::RolledBack), vec![Outcome::Completed, Outcome::Failed]));
    story.release(V2).settles_as("Ready").runs([V2; 4]);
}

#[test]
fn a_provider_that_is_away_fails_the_rollout_until_it_is_retried() {
    let mut story = with(Policy { is_automatic: false, ..CANARY });
    story.fault(Fault::ProviderDown(true)).release(V2).approve(1).settles_as("RolloutFailed").runs([V1, V2, V1, V1]);
    story.fault(Fault::ProviderDown(false)).settles_as("RolloutFailed");
    story.steer(Steering::Retry).settles_as("Ready").runs([V2; 4]);
}

#[test]
fn a_failure_withdraws_the_approval_and_its_template_spreads_no_further() {
    let mut story = with(Policy { is_automatic: false, ..CANARY });
    story.release(Release::REGRESSING).approve(1).settles_as("RolloutFailed");
    story.release(V2).settles_as("UpdatePending").runs([V1, Release::REGRESSING, V1, V1]);
    story.approve(1).settles_as("Ready").runs([V2; 4]);
}

#[test]
fn one_promote_ends_one_pause_whenever_the_operator_dies() {
    for words in ["take the request to promote", "forget a request"] {
        let mut story = with(Policy { steps: Steps::Manual, ..CANARY });
        story.release(V2).settles_as("RolloutPaused").then(Incident::Pause).steer(Steering::Promote);
        story.until_it_did(words).second_operator().0.kill_operator(0);
        story.settles_as("RolloutPaused").runs([V1, V2, V1, V1]);
        story.steer(Steering::Promote).settles_as("Ready");
    }
}

#[test]
fn a_promote_that_comes_early_is_not_saved_up() {
    let mut story = with(Policy { steps: Steps::Manual, ..CANARY });
    story.steer(Steering::Promote).settles_as("Ready").release(V2).settles_as("RolloutPaused");
}

#[test]
fn an_abort_goes_back_through_every_group_and_a_retry_starts_over() {
    let mut story = with(Policy { steps: Steps::ByGroup, ..CANARY });
    story.release(V2).until_it_did("delete pod/db-rep1-0").steer(Steering::Abort);
    story.settles_as("RolledBack").runs([V1; 4]);
    assert_eq!(story.outcomes(), [Outcome::Completed, Outcome::Aborted]);
    story.steer(Steering::Retry).settles_as("Ready").runs([V2; 4]);
}

#[test]
fn a_rollback_waits_for_the_other_groups() {
    let mut story = with(Policy { steps: Steps::Manual, ..CANARY });
    story.release(V2).settles_as("RolloutPaused").fault(Fault::FillGroup(Some(1))).fault(Fault::DeletePod(seat("b0")));
    story.steer(Steering::Abort).settles_as("RolledBack");
    assert_eq!((story.phase(), story.0.releases()[1]), (Some(Phase::RollingBack), V2));
    story.fault(Fault::FillGroup(None)).settles_as("RolledBack").runs([V1; 4]);
}

#[test]
fn a_return_to_the_last_revision_takes_no_steps() {
    let mut story = with(Policy { steps: Steps::Manual, ..CANARY });
    story.release(V2).settles_as("RolloutPaused").release(V1).settles_as("Ready").runs([V1; 4]);
}

#[test]
fn the_deadline_fails_a_broken_release_and_not_a_long_bootstrap() {
    let policy = Policy { steps: Steps::None, has_deadline: true, rolls_back: true, ..CANARY };
    with(policy).release(Release::Crashing).settles_as("RolledBack").runs([V1; 4]);
    with(policy).release(Release::Hanging).settles_as("RollingOut");
}

#[test]
fn without_a_policy_a_late_rollout_goes_on_when_it_can() {
    let mut story = with(Policy::default());
    story.fault(Fault::FillGroup(Some(0))).release(V2).approve(1).settles_as("PodBroken");
    assert_eq!(story.0.status().unwrap().blockers[1].gate, "ProgressMade");
    story.fault(Fault::FillGroup(None)).settles_as("Ready").runs([V2; 4]);
}

#[test]
fn restart_at_restarts_each_pod_once_even_with_an_update() {
    for release in [V1, V2] {
        let mut story = with(Policy { steps: Steps::None, ..CANARY });
        let now = story.0.now();
        let told = story.edit(Edit::RestartAt(now)).release(release).settles_as("Ready").told();
        assert_eq!(told.matches("delete pod/").count(), 4, "{told}");
    }
}

#[test]
fn a_pause_holds_a_restart_that_is_due_when_a_rollback_is_over() {
    let mut story = with(Policy { rolls_back: true, ..CANARY });
    story.release(Release::REGRESSING).settles_as("RolledBack").then(Incident::Pause).0.begin_story(false);
    let told = story.fault(Fault::RolloutRestart(1)).settles_as("RolledBack").told();
    assert!(!told.contains("delete pod/"), "{told}");
}

#[test]
fn the_next_spec_begins_in_the_group_that_was_left_half_way() {
    let sizes = [1, 2, 1, 1, 1];
    let policy = Policy { is_automatic: false, steps: Steps::Manual, ..CANARY };
    let mut story = Story::running(Manifest { policy, sizes, ..Manifest::new(3, 1) });
    story.release(V2).then(Incident::Approve { group: Some(1), at_once: 1 }).settles_as("RolloutPaused");
    story.release(Release::Good(3)).edit(Edit::SecondNamespace(SecondNamespace::Listed)).settles_as("UpdatePending");
    story.approve(1).settles_as("RolloutPaused").runs([V1, V1, Release::Good(3), V1]);
}

#[test]
fn status_lists_the_requests_that_apply_and_a_rollback_counts_only_its_own_pods() {
    let requests = |story: &mut Story| story.0.status().unwrap().requests.join(" ");
    let policy = Policy { steps: Steps::Manual, ..Default::default() };
    let mut story = Story::running(Manifest { policy, ..Manifest::new(3, 1) });
    assert_eq!(requests(&mut story), "restart");
    assert_eq!(requests(story.edit(Edit::Release(Release::Good(2))).settles_as("UpdatePending")), "update restart");
    assert_eq!(requests(story.approve(1).settles_as("RolloutPaused")), "pause promote promote-all abort");
    assert_eq!(requests(story.then(Incident::Pause).settles_as("RolloutPaused")), "promote promote-all abort");
    assert_eq!(requests(story.then(Incident::Steer(Steering::Abort)).settles_as("RolledBack")), "retry");
    let rollout = story.0.status().unwrap().rollout.clone().unwrap();
    assert_eq!((rollout.updated_pods, rollout.total_pods), (1, 1));
    assert_eq!(requests(story.edit(Edit::Frozen(true)).settles_as("RolledBack")), "");
}

#[test]
fn errors_of_the_provider_fail_a_rollout_only_when_five_come_in_a_row() {
    let errors = |story: &Story| {
        story.0.status().unwrap().measurements.iter().filter(|it| it.result == MeasurementResult::Error).count()
    };
    let mut story = with(Policy { rolls_back: true, ..CANARY });
    let mut lasting = Story(story.fault(Fault::ProviderDown(true)).release(V2).0.clone());
    assert_eq!(errors(lasting.settles_as("RolledBack")), 5);
    for _ in 0..1000 {
        if errors(&story) < 4 {
            story.world_goes_on().expect(|simulation| simulation.run_operator(0));
            story.0.wait(1);
        }
    }
    assert_eq!(errors(story.fault(Fault::ProviderDown(false)).settles_as("Ready").runs([V2; 4])), 4);
}

#[test]
fn an_inconclusive_analysis_waits_for_a_person_whatever_the_policy() {
    for (request, reason, releases) in [
        (Steering::Promote, "Ready", [Release::SILENT; 4]),
        (Steering::Abort, "RolledBack", [V1; 4]),
        (Steering::Retry, "RolloutPaused", [V1, Release::SILENT, V1, V1]),
    ] {
        let mut story = with(Policy { rolls_back: true, ..CANARY });
        assert_eq!(story.release(Release::SILENT).settles_as("RolloutPaused").phase(), Some(Phase::Paused));
        let measured = story.steer(request).settles_as(reason).runs(releases).0.status().unwrap().measurements.len();
        assert_eq!(measured, 1 + usize::from(request == Steering::Retry));
    }
}

#[test]
fn an_analysis_in_the_background_has_the_last_word() {
    let mut story = with(Policy { steps: Steps::Background, rolls_back: true, ..CANARY });
    story.release(Release::REGRESSING).settles_as("RolledBack").runs([V1; 4]);
    story.release(Release::SILENT).settles_as("RolloutPaused").steer(Steering::Retry).settles_as("RolloutPaused");
    story.steer(Steering::Promote).settles_as("Ready").runs([Release::SILENT; 4]);
    story.fault(Fault::ProviderDown(true)).release(V2).settles_as("RolledBack").runs([Release::SILENT; 4]);
    story.fault(Fault::ProviderDown(false)).steer(Steering::Retry).settles_as("Ready").runs([V2; 4]);
    let measured = &story.0.status().unwrap().measurements;
    assert!(measured.iter().rev().take(2).all(|it| it.background && it.result == MeasurementResult::Passed));
}
