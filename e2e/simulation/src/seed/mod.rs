//! One history from one number: a cluster, a storm of incidents under a hostile scheduler, and then calm.

mod draw;
mod draw_tiers;
mod storm;

use std::collections::HashMap;
use std::fmt;

use fastrand::Rng;

use crate::checker::{Verdict, Violation};
use crate::incident::{Fault, Incident};
use crate::manifest::Manifest;
use crate::operator::Without;
use crate::simulation::{Pace, Simulation};
use crate::world::{Platform, TierFault};
use draw::one_in;

/// From this seed on, clusters have a managed etcd or aggregators.
pub const FIRST_WITH_TIERS: u64 = 1_000_000_000;

/// Runs seeds. Most begin with a cluster that is up, and it keeps those so as to create each only once.
#[derive(Default)]
pub struct Runner {
    without: Without,
    settled: HashMap<(Manifest, Platform), Simulation>,
}

pub struct Replay {
    pub story: String,
    pub digest: u64,
    pub violation: Option<Violation>,
}

impl Runner {
    pub fn new(without: Without) -> Self {
        Self { without, ..Self::default() }
    }

    pub fn run(&mut self, seed: u64) -> Verdict {
        self.play(seed, None).1
    }

    /// The same history, told. A detailed story also has what Kubernetes and the nodes do, and the turns.
    pub fn replay(&mut self, seed: u64, is_detailed: bool) -> Replay {
        let (simulation, verdict) = self.play(seed, Some(is_detailed));
        Replay { story: simulation.story().into(), digest: simulation.digest(), violation: verdict.err() }
    }

    fn play(&mut self, seed: u64, detail: Option<bool>) -> (Simulation, Verdict) {
        let mut rng = Rng::with_seed(seed);
        let has_tiers = seed >= FIRST_WITH_TIERS;
        let (manifest, platform) = if has_tiers { draw_tiers::cluster(&mut rng) } else { draw::cluster(&mut rng) };
        let is_new = one_in(&mut rng, 8);
        let mut simulation =
            if is_new { Simulation::new(manifest, platform) } else { self.settled(manifest, platform) };
        if let Some(is_detailed) = detail {
            simulation.begin_story(is_detailed);
            let age = if is_new { "a new" } else { "a running" };
            simulation.stage.tell(format_args!("seed {seed}: {age} cluster with {manifest}; {platform:?}"));
        }
        if !is_new && !has_tiers && one_in(&mut rng, 8) {
            simulation.inherit_from_0_15();
        }
        simulation.switch_off(self.without);
        let verdict = storm::run(&mut simulation, &mut rng, has_tiers).and_then(|()| calm(&mut simulation, &mut rng));
        (simulation, verdict)
    }

    fn settled(&mut self, manifest: Manifest, platform: Platform) -> Simulation {
        // The rest makes no difference to a cluster's creation.
        let plain = Manifest { policy: Default::default(), ..manifest };
        let key = (plain, Platform { has_local_volumes: platform.has_local_volumes, ..Default::default() });
        let create = || {
            let mut simulation = Simulation::new(key.0, key.1);
            // If this fails, so does the seed's own last rest, with a story.
            _ = simulation.settle(Pace::QuickNodes);
            simulation
        };
        let mut simulation = self.settled.entry(key).or_insert_with(create).clone();
        simulation.stage.world.platform = platform;
        if manifest != plain {
            simulation.stage.world.manifest = manifest;
            simulation.stage.world.apply_manifest();
        }
        simulation
    }
}

/// The faults that pass by themselves do, and one operator is left.
fn calm(simulation: &mut Simulation, rng: &mut Rng) -> Verdict {
    simulation.stage.tell("the faults stop");
    if simulation.stage.world.tiers.places.values().any(|place| place.is_away) {
        simulation.inflict(Incident::Fault(Fault::Tier(TierFault::ComeBack)))?;
    }
    if simulation.stage.world.etcd.is_down && !simulation.stage.world.uses_managed_etcd() {
        simulation.inflict(Incident::Fault(Fault::EtcdDown(false)))?;
    }
    if simulation.stage.world.is_provider_down {
        simulation.inflict(Incident::Fault(Fault::ProviderDown(false)))?;
    }
    if !simulation.stage.world.dead_machines.is_empty() && rng.bool() {
        simulation.inflict(Incident::Fault(Fault::MachinesReturn))?;
    }
    while simulation.operators.len() > 1 {
        simulation.kill_operator(0);
    }
    simulation.draining.clear();
    simulation.see_through(if one_in(rng, 8) { Pace::SlowNodes } else { Pace::QuickNodes })
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.story)?;
        self.violation.iter().try_for_each(|violation| writeln!(f, "VIOLATION of {violation}"))
    }
}
