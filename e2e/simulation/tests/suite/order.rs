//! What waits for what, when edits overlap.

use m3db_operator::m3::placement::ShardState;
use simulation::{Edit, Manifest, Release, SecondNamespace};

use crate::story::Story;

const NEXT: Release = Release::Good(2);

fn first_group(size: u32) -> Edit {
    Edit::Resize { group: 0, size }
}

impl Story {
    fn moves(&self) -> Vec<String> {
        let told = self.told();
        let lines = told.lines().map(str::trim).filter(|line| line.ends_with(" the placement"));
        lines.filter(|line| line.starts_with("add") || line.starts_with("remove")).map(String::from).collect()
    }

    /// The operator does all that it can while no node gets anywhere, and returns each blocker's gate and object.
    fn waits_at(&mut self) -> Vec<String> {
        self.expect(|simulation| simulation.run_operator(0));
        self.0.status().unwrap().blockers.iter().map(|it| format!("{} {}", it.gate, it.object)).collect()
    }

    fn has_namespace(&self, name: &str) -> bool {
        self.0.snapshot().topology.unwrap().registry.namespaces.contains_key(name)
    }
}

#[test]
fn a_resize_is_reversed_twice_and_then_meets_an_upgrade() {
    let [joins, leaves] = ["add db-rep0-1 to the placement", "remove db-rep0-1 from the placement"];
    let mut story = Story::running(Manifest::new(3, 1));
    story.edit(first_group(2)).until_it_did(joins).edit(first_group(1)).until_it_did(leaves);
    assert_eq!(story.edit(first_group(2)).settles_as("Ready").moves(), [joins, leaves, joins]);

    story.0.begin_story(false);
    assert_eq!(story.edit(first_group(1)).edit(Edit::Release(NEXT)).approve(1).settles_as("Ready").moves(), [leaves]);
    assert_eq!(story.0.releases(), [NEXT; 3]);
}

#[test]
fn a_shrink_that_was_held_goes_on_and_its_claim_is_deleted_if_asked() {
    let guarded = Manifest { prevent_scale_down: true, delete_retired: true, ..Manifest::new(3, 1) };
    let mut story = Story::running(Manifest { sizes: [2, 1, 1, 1, 1], ..guarded });
    let status = story.edit(first_group(1)).settles_as("ScaleDownPrevented").0.status().unwrap();
    assert!(status.is_true("Stalled") && status.blockers[0].advice.contains("preventScaleDown"), "{status:?}");
    assert!(story.moves().is_empty() && !story.told().contains("delete"), "{}", story.told());
    assert_eq!(story.0.snapshot().objects.sets[0].replicas, 2);

    story.edit(Edit::PreventScaleDown(false)).settles_as("Ready");
    assert_eq!(story.moves(), ["remove db-rep0-1 from the placement"]);
    assert_eq!(story.0.snapshot().objects.claims.len(), 3);
}

#[test]
fn a_new_namespace_waits_for_a_move_and_for_a_rollout() {
    let changes = [
        (first_group(3), "to the placement", "NoShardsMoving"),
        (Edit::Release(NEXT), "delete pod", "NoRolloutUnderWay spec.namespaces"),
    ];
    for (edit, begins_with, gate) in changes {
        let mut story = Story::running(Manifest::new(1, 2));
        story.edit(edit).approve(1).until_it_did(begins_with).edit(Edit::SecondNamespace(SecondNamespace::Listed));
        assert!(story.waits_at().iter().any(|it| it.starts_with(gate)), "{:?}", story.0.status());
        assert!(!story.has_namespace("archive"));
        let seen = story.until_about_to(0, "create namespace archive").0.snapshot();
        let placement = seen.topology.unwrap().placement.unwrap();
        assert!(placement.instances.values().all(|it| it.all(ShardState::Available)), "{}", story.told());
        let status = story.settles_as("Ready").0.status().unwrap();
        assert!(status.namespaces.iter().any(|it| it.name == "archive" && it.ready));
    }
}
