//! A scripted history. The checker watches every step, and each `settle` ends with "planning again changes nothing".

use m3db_operator::api::condition;
use simulation::{Edit, Fault, Incident, Manifest, Pace, Platform, Seat, Simulation, Violation};

pub struct Story(pub Simulation);

/// From a name such as `a0`.
pub fn seat(name: &str) -> Seat {
    let [group, ordinal] = *name.as_bytes() else { panic!("{name} is no seat") };
    Seat { group: usize::from(group - b'a'), ordinal: usize::from(ordinal - b'0') }
}

impl Story {
    pub fn applied(manifest: Manifest) -> Self {
        Self::applied_on(manifest, Platform::default())
    }

    pub fn applied_on(manifest: Manifest, platform: Platform) -> Self {
        let mut simulation = Simulation::new(manifest, platform);
        simulation.begin_story(false);
        Self(simulation)
    }

    pub fn running(manifest: Manifest) -> Self {
        Self::running_on(manifest, Platform::default())
    }

    pub fn running_on(manifest: Manifest, platform: Platform) -> Self {
        let mut story = Self::applied_on(manifest, platform);
        story.settles_as("Ready").0.begin_story(false);
        story
    }

    #[track_caller]
    pub fn expect<T>(&mut self, step: impl FnOnce(&mut Simulation) -> Result<T, Violation>) -> T {
        match step(&mut self.0) {
            Ok(value) => value,
            Err(violation) => panic!("{}VIOLATION of {violation}", self.0.story()),
        }
    }

    #[track_caller]
    pub fn then(&mut self, incident: Incident) -> &mut Self {
        self.expect(|simulation| simulation.inflict(incident));
        self
    }

    pub fn edit(&mut self, edit: Edit) -> &mut Self {
        self.then(Incident::Edit(edit))
    }

    pub fn fault(&mut self, fault: Fault) -> &mut Self {
        self.then(Incident::Fault(fault))
    }

    pub fn approve(&mut self, at_once: u32) -> &mut Self {
        self.then(Incident::Approve { group: None, at_once })
    }

    /// `reason` is that of the Ready condition, or `gone`.
    #[track_caller]
    pub fn settles_as(&mut self, reason: &str) -> &mut Self {
        self.expect(|simulation| simulation.settle(Pace::SlowNodes));
        let ready = self.0.status().and_then(|status| status.condition(condition::READY));
        assert_eq!(ready.map_or("gone", |ready| &ready.reason), reason, "\n{}", self.0.story());
        self
    }

    /// Runs an operator until it has planned an action whose description has `words`, and holds it there.
    #[track_caller]
    pub fn until_about_to(&mut self, operator: usize, words: &str) -> &mut Self {
        let stop = |action: &m3db_operator::plan::Action| action.to_string().contains(words);
        let came_to_it = self.expect(|simulation| simulation.run_until(operator, Pace::SlowNodes, stop));
        assert!(came_to_it, "the operator never came to {words:?}:\n{}", self.0.story());
        self
    }

    #[track_caller]
    pub fn goes_on(&mut self, operator: usize) -> &mut Self {
        self.expect(|simulation| simulation.finish_pass(operator));
        self
    }

    #[track_caller]
    pub fn until_it_did(&mut self, words: &str) -> &mut Self {
        self.until_about_to(0, words).goes_on(0)
    }

    /// Kubernetes and the nodes go on, and the operators stand still.
    pub fn world_goes_on(&mut self) -> &mut Self {
        self.expect(|simulation| simulation.run_world(Pace::QuickNodes));
        self
    }

    pub fn second_operator(&mut self) -> &mut Self {
        self.0.start_operator();
        self
    }

    pub fn drain(&mut self, seats: &[&str]) -> &mut Self {
        seats.iter().for_each(|name| self.0.drain(seat(name)));
        self
    }

    pub fn told(&self) -> String {
        self.0.story().into()
    }
}
