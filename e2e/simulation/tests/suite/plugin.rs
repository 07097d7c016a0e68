//! What the plugin's `wait` and `plan` say, held to what the cluster then does.

use m3db_operator::api::Steering;
use m3db_operator::cli::verdict::{Sight, Verdict};
use m3db_operator::plan::forecast::{Effect, forecast};
use simulation::{Edit, Incident, Manifest, Pace, Release};

use crate::story::Story;

const NEXT: Edit = Edit::Release(Release::Good(2));

impl Story {
    fn sight(&self) -> Sight {
        let snapshot = self.0.snapshot();
        let (cluster, objects) = (snapshot.cluster, snapshot.objects);
        let sets = objects.sets.iter().map(|set| (**set).clone()).collect();
        Sight {
            etcd: Vec::new(),
            aggregators: Vec::new(),
            cluster,
            sets,
            pods: objects.pods,
            coordinators: objects.coordinators,
            images: Default::default(),
        }
    }

    fn verdict(&self) -> Verdict {
        self.sight().verdict(None)
    }

    #[track_caller]
    fn is_waited_for(&mut self) -> &mut Self {
        assert!(matches!(self.verdict(), Verdict::Waiting(_)), "{:?}\n{}", self.verdict(), self.told());
        assert!(!self.sight().needs_approval());
        self
    }

    #[track_caller]
    fn fails_with(&mut self, words: &str) -> &mut Self {
        assert!(matches!(self.verdict(), Verdict::Failed(why) if why.contains(words)), "{:?}", self.verdict());
        self
    }

    /// For ten seconds.
    fn goes_on_briefly(&mut self) -> &mut Self {
        for _ in 0..10 {
            self.expect(|simulation| simulation.run_operator(0).and_then(|()| simulation.run_world(Pace::QuickNodes)));
            self.0.wait(1);
        }
        self
    }
}

fn running() -> Story {
    Story::running(Manifest::new(3, 1))
}

#[test]
fn a_ready_from_before_an_edit_or_a_request_does_not_count() {
    let ready = running();
    assert_eq!(ready.verdict(), Verdict::Ready);
    assert!(matches!(ready.sight().verdict(Some(ready.0.now() + 1)), Verdict::Waiting(_)));
    running().edit(NEXT).is_waited_for();
    running().then(Incident::Reindex).is_waited_for();
}

#[test]
fn an_approval_counts_wherever_it_has_got_to() {
    let mut story = running();
    assert_eq!(story.edit(NEXT).settles_as("UpdatePending").verdict(), Verdict::Unapproved);
    story.approve(1).is_waited_for();
    for step in ["approve its update", "take the update request", "bring the pod template", "delete pod"] {
        story.until_it_did(step).is_waited_for();
    }
    assert_eq!(story.settles_as("Ready").verdict(), Verdict::Ready);
}

#[test]
fn a_broken_pod_fails_at_once_and_until_its_correction_is_approved() {
    let mut story = running();
    story.edit(Edit::Release(Release::Unpullable)).approve(1).goes_on_briefly().fails_with("cannot pull");
    assert!(!story.sight().status().is_true("Stalled"));
    story.then(Incident::Steer(Steering::Retry)).is_waited_for().settles_as("PodBroken");
    let corrected = story.edit(NEXT).settles_as("PodBroken").sight();
    assert!(corrected.status().is_true("Stalled") && corrected.needs_approval());
    (0..3).for_each(|group| _ = story.then(Incident::Approve { group: Some(group), at_once: 1 }));
    story.is_waited_for();
}

#[test]
fn a_broken_coordinator_fails_as_fast_as_a_node() {
    let mut story = running();
    story.edit(Edit::Coordinators(Some((Release::Unpullable, 2)))).goes_on_briefly().fails_with("cannot pull");
    assert!(!story.sight().status().is_true("Stalled"));
}

#[test]
fn a_shorter_retention_fails_until_it_has_a_consent() {
    let mut story = Story::running(Manifest { retention_days: Some(30), ..Manifest::new(3, 1) });
    story.edit(Edit::Retention(3)).settles_as("RetentionHeld").fails_with("from 30d to 3d");
    story.then(Incident::ConsentToShorten).is_waited_for();
}

#[test]
fn the_look_ahead_names_the_restarts_and_moves_that_then_happen() {
    let edits = [NEXT, Edit::ResizeAll(3), Edit::Resize { group: 1, size: 1 }, Edit::Retention(30)];
    for (edit, has_volumes) in edits.into_iter().map(|edit| (edit, true)).chain([(NEXT, false)]) {
        let mut story = Story::running(Manifest { has_volumes, ..Manifest::new(3, 2) });
        let steps = forecast(story.edit(edit).0.snapshot()).steps;
        if steps.iter().any(|step| step.effect == Effect::Approval) {
            story.settles_as("UpdatePending").approve(1);
        }
        let told = story.settles_as("Ready").told();
        let is_restart = |line: &&str| {
            !line.ends_with("has shrunk") && (line.contains("delete pod/") || line.contains(": restart "))
        };
        let restarted = told.lines().filter(is_restart).filter_map(|line| line.split_once("pod/")?.1.split(':').next());
        let foreseen: Vec<_> = steps.iter().flat_map(|step| &step.pods).collect();
        assert!(!foreseen.is_empty(), "{edit}");
        assert_eq!(foreseen, restarted.collect::<Vec<_>>(), "{edit}");
        let moves = steps.iter().filter(|step| step.effect == Effect::Move).count();
        let is_move = |line: &&str| {
            line.starts_with("    ")
                && (line.ends_with(" the placement") && !line.contains("copy") || line.contains("refill"))
        };
        assert_eq!(moves, told.lines().filter(is_move).count(), "{steps:#?}\n{told}");
    }
}
