//! Random histories, and proof that they can fail.

use m3db_operator::api::Gate;
use simulation::seed::Runner;
use simulation::{Defence, Rule, Without};

fn all_pass(seeds: std::ops::Range<u64>) {
    let mut runner = Runner::default();
    if let Some(seed) = seeds.into_iter().find(|seed| runner.run(*seed).is_err()) {
        panic!("{}", runner.replay(seed, false));
    }
}

#[test]
fn the_first_seeds_pass() {
    all_pass(0..2000);
}

#[test]
fn the_next_seeds_pass() {
    all_pass(2000..4000);
}

#[test]
fn a_seed_replays_exactly() {
    let mut used = Runner::new(Without::Gate(Gate::OtherGroupsHealthy));
    for seed in 0..100 {
        let (verdict, story) = (used.run(seed), used.replay(seed, true).story);
        let fresh = Runner::new(Without::Gate(Gate::OtherGroupsHealthy)).replay(seed, true);
        assert_eq!((verdict.err(), story), (fresh.violation, fresh.story));
    }
}

#[test]
fn a_digest_changes_only_with_behaviour() {
    let digests = |without| (0..20).map(|seed| Runner::new(without).replay(seed, true).digest).collect::<Vec<_>>();
    assert_eq!(digests(Without::Nothing), digests(Without::Nothing));
    assert_ne!(digests(Without::Nothing), digests(Without::Gate(Gate::OtherGroupsHealthy)));
}

/// Searches from `first` for a seed that breaks the rule, and passes once nothing is switched off.
fn is_needed(without: Without, rule: Rule, first: u64) {
    let (mut crippled, mut whole) = (Runner::new(without), Runner::default());
    let is_proof = |seed: &u64| crippled.run(*seed).is_err_and(|it| it.rule == rule) && whole.run(*seed).is_ok();
    let seed = (first..first + 50_000).find(is_proof);
    println!("without {without:?}, seed {}", seed.unwrap_or_else(|| panic!("no seed breaks {rule:?}")));
}

/// The number only shortens the search. Once it has gone stale, `--nocapture` shows a new one.
macro_rules! needed {
    ($($test:ident: $kind:ident::$name:ident, $rule:ident, $first:literal;)*) => {$(
        #[test]
        fn $test() {
            is_needed(Without::$kind($kind::$name), Rule::$rule, $first);
        }
    )*};
}

needed! {
    without_legacy_operator_stopped: Gate::LegacyOperatorStopped, OnlyWhatIsApproved, 1;
    without_placement_exists: Gate::PlacementExists, NoDataGoes, 21515;
    without_placement_is_current: Gate::PlacementIsCurrent, NoDataGoes, 12;
    without_retention_consented: Gate::RetentionConsented, NoDataGoes, 11;
    without_indexes_loaded: Gate::IndexesLoaded, RightAnswers, 382;
    without_placement_matches_spec: Gate::PlacementMatchesSpec, ComesToRest, 16;
    without_majority_survives: Gate::MajoritySurvives, NoDataGoes, 2;
    without_one_group_lost: Gate::OneGroupLost, ComesToRest, 613;
    without_data_can_be_refilled: Gate::DataCanBeRefilled, NoDataGoes, 2;
    without_no_leftover_volume: Gate::NoLeftoverVolume, NoDataGoes, 574;
    without_scale_down_allowed: Gate::ScaleDownAllowed, OnlyWhatIsApproved, 350;
    without_topology_known: Gate::TopologyKnown, OneGroupAtATime, 479;
    without_no_shards_moving: Gate::NoShardsMoving, Orderly, 221;
    without_receivers_finished: Gate::ReceiversFinished, Orderly, 1387;
    without_other_groups_healthy: Gate::OtherGroupsHealthy, OneGroupAtATime, 3;
    without_group_healthy: Gate::GroupHealthy, Orderly, 23;
    without_max_unavailable: Gate::MaxUnavailable, Orderly, 1;
    without_no_rollout_under_way: Gate::NoRolloutUnderWay, Orderly, 2;
    without_coordinators_connected: Gate::CoordinatorsConnected, OneGroupAtATime, 1944;
    without_budget_closed: Gate::BudgetClosed, OneGroupAtATime, 1259;
    without_turn_is_free: Gate::TurnIsFree, OneGroupAtATime, 899;
    without_changes_applied: Gate::ChangesApplied, Orderly, 2086;
    without_resize_approved: Gate::ResizeApproved, OnlyWhatIsApproved, 30;
    without_rollout_not_failed: Gate::RolloutNotFailed, OnlyWhatIsApproved, 71;
    without_not_paused: Gate::NotPaused, OnlyWhatIsApproved, 25;
    without_promoted: Gate::Promoted, OnlyWhatIsApproved, 92;
    without_pause_elapsed: Gate::PauseElapsed, OnlyWhatIsApproved, 80;
    without_analysis_passed: Gate::AnalysisPassed, OnlyWhatIsApproved, 6090;
    without_step_allows: Gate::StepAllows, OnlyWhatIsApproved, 210;
    without_confirmation: Defence::Confirmation, OneGroupAtATime, 216;
    without_read_order: Defence::ReadOrder, NoDataGoes, 1487;
    without_node_health: Defence::NodeHealth, OneGroupAtATime, 81;
    without_preconditions: Defence::Preconditions, NoDataGoes, 211;
    without_placement_version: Defence::PlacementVersion, NoDataGoes, 3629;
    without_status_version: Defence::StatusVersion, OneGroupAtATime, 257;
    without_deadline: Defence::Deadline, OneGroupAtATime, 899;
}

/// Confirmation and preconditions keep such writes harmless, so no rule breaks.
#[test]
fn without_own_writes_in_the_cache_more_writes_are_wasted() {
    let conflicts = |without| {
        let mut runner = Runner::new(without);
        (0..300).for_each(|seed| runner.run(seed).unwrap_or_else(|violation| panic!("seed {seed}: {violation}")));
        runner.conflicts
    };
    assert!(conflicts(Without::Defence(Defence::OwnWrites)) > conflicts(Without::Nothing));
}
