//! Random histories, and proof that they can fail.

use m3db_operator::api::Gate;
use simulation::seed::{FIRST_WITH_TIERS, Runner};
use simulation::{Defence, Rule, Without};

fn all_pass(seeds: std::ops::Range<u64>) {
    let mut runner = Runner::default();
    if let Some(seed) = seeds.into_iter().find(|seed| runner.run(*seed).is_err()) {
        panic!("{}", runner.replay(seed, false));
    }
}

#[test]
fn the_first_seeds_pass() {
    all_pass(0..400);
}

#[test]
fn the_next_seeds_pass() {
    all_pass(400..700);
}

#[test]
fn the_first_seeds_with_etcd_and_aggregators_pass() {
    all_pass(FIRST_WITH_TIERS..FIRST_WITH_TIERS + 60);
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
    without_legacy_operator_stopped: Gate::LegacyOperatorStopped, OnlyWhatIsApproved, 57;
    without_placement_exists: Gate::PlacementExists, NoDataGoes, 25561;
    without_placement_is_current: Gate::PlacementIsCurrent, NoDataGoes, 34;
    without_retention_consented: Gate::RetentionConsented, NoDataGoes, 30;
    without_indexes_loaded: Gate::IndexesLoaded, RightAnswers, 818;
    without_placement_matches_spec: Gate::PlacementMatchesSpec, ComesToRest, 88;
    without_majority_survives: Gate::MajoritySurvives, NoDataGoes, 9;
    without_one_group_lost: Gate::OneGroupLost, ComesToRest, 650;
    without_data_can_be_refilled: Gate::DataCanBeRefilled, NoDataGoes, 2;
    without_no_leftover_volume: Gate::NoLeftoverVolume, NoDataGoes, 1762;
    without_scale_down_allowed: Gate::ScaleDownAllowed, OnlyWhatIsApproved, 642;
    without_topology_known: Gate::TopologyKnown, OneGroupAtATime, 629;
    without_no_shards_moving: Gate::NoShardsMoving, Orderly, 221;
    without_receivers_finished: Gate::ReceiversFinished, Orderly, 8392;
    without_other_groups_healthy: Gate::OtherGroupsHealthy, OneGroupAtATime, 37;
    without_group_healthy: Gate::GroupHealthy, Orderly, 24;
    without_max_unavailable: Gate::MaxUnavailable, Orderly, 9;
    without_no_rollout_under_way: Gate::NoRolloutUnderWay, Orderly, 3;
    without_coordinators_connected: Gate::CoordinatorsConnected, OneGroupAtATime, 3303;
    without_budget_closed: Gate::BudgetClosed, OneGroupAtATime, 1723;
    without_turn_is_free: Gate::TurnIsFree, OneGroupAtATime, 1122;
    without_changes_applied: Gate::ChangesApplied, Orderly, 4327;
    without_resize_approved: Gate::ResizeApproved, OnlyWhatIsApproved, 39;
    without_rollout_not_failed: Gate::RolloutNotFailed, OnlyWhatIsApproved, 115;
    without_not_paused: Gate::NotPaused, OnlyWhatIsApproved, 26;
    without_promoted: Gate::Promoted, OnlyWhatIsApproved, 246;
    without_pause_elapsed: Gate::PauseElapsed, OnlyWhatIsApproved, 174;
    without_analysis_passed: Gate::AnalysisPassed, OnlyWhatIsApproved, 8986;
    without_step_allows: Gate::StepAllows, OnlyWhatIsApproved, 638;
    without_other_tiers_healthy: Gate::OtherTiersHealthy, TiersStayUp, 1_000_000_002;
    without_aggregators_ready: Gate::AggregatorsReady, TiersStayUp, 1_000_000_002;
    without_etcd_members_healthy: Gate::EtcdMembersHealthy, ComesToRest, 1_000_000_020;
    without_etcd_move_consented: Gate::EtcdMoveConsented, OnlyWhatIsApproved, 1_000_000_009;
    without_confirmation: Defence::Confirmation, OneGroupAtATime, 466;
    without_read_order: Defence::ReadOrder, NoDataGoes, 4145;
    without_node_health: Defence::NodeHealth, OneGroupAtATime, 106;
    without_preconditions: Defence::Preconditions, NoDataGoes, 1037;
    without_placement_version: Defence::PlacementVersion, NoDataGoes, 4800;
    without_status_version: Defence::StatusVersion, OneGroupAtATime, 2244;
    without_own_writes: Defence::OwnWrites, ComesToRest, 15;
    without_deadline: Defence::Deadline, OneGroupAtATime, 1122;
}
