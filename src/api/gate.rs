//! Gates: the named rules that hold work back. Status, events, logs and metrics all use these names.

/// What a closed gate means for the cluster, most serious first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// It will not open without a person.
    Stalled,
    /// A person asked us to wait, or has yet to approve.
    Held,
    /// It is expected to open by itself.
    Waiting,
}

macro_rules! gates {
    ($($gate:ident: $severity:ident, $reason:literal;)*) => {
        /// In the order in which status prefers them as the reason for not being ready.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Gate { $($gate),* }

        impl Gate {
            pub const ALL: &[Gate] = &[$(Gate::$gate),*];

            pub fn name(self) -> &'static str {
                match self { $(Gate::$gate => stringify!($gate)),* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Gate::$gate => Severity::$severity),* }
            }

            /// The reason that conditions give while this gate is closed.
            pub fn reason(self) -> &'static str {
                match self { $(Gate::$gate => $reason),* }
            }
        }
    };
}

gates! {
    LegacyOperatorStopped: Held, "LegacyOperatorRunning";
    SpecValid: Stalled, "InvalidSpec";
    CopyMatchesVolumes: Stalled, "RestoreRefused";
    PlacementExists: Stalled, "PlacementMissing";
    PlacementMatchesSpec: Stalled, "PlacementMismatch";
    MajoritySurvives: Stalled, "MajorityLost";
    OneGroupLost: Stalled, "SeveralGroupsLost";
    MachinePresent: Stalled, "MachineGone";
    DataCanBeRefilled: Stalled, "NoSpareCopy";
    NoLeftoverVolume: Stalled, "LeftoverVolume";
    ScaleDownAllowed: Stalled, "ScaleDownPrevented";
    VolumesMatchSpec: Stalled, "ImmutableSetting";
    StorageClassFits: Stalled, "StorageClassRefused";
    NamespaceValid: Stalled, "NamespaceRefused";
    TopicValid: Stalled, "TopicRefused";
    AnnotationValid: Stalled, "InvalidAnnotation";
    RolloutNotFailed: Stalled, "RolloutFailed";
    NotRolledBack: Stalled, "RolledBack";
    NotFrozen: Held, "Frozen";
    WriteAccepted: Waiting, "WriteRefused";
    EtcdSecretUsable: Waiting, "WaitingForSecret";
    PodNotBroken: Waiting, "PodBroken";
    ProgressMade: Stalled, "ProgressDeadlineExceeded";
    TopologyKnown: Waiting, "TopologyUnknown";
    LostShardsGivenUp: Waiting, "WaitingForRestart";
    PodsCanBeCreated: Waiting, "WaitingInOrder";
    NoShardsMoving: Waiting, "ShardsMoving";
    ReceiversFinished: Waiting, "ShardsMoving";
    NotPaused: Held, "RolloutPaused";
    Promoted: Held, "RolloutPaused";
    PauseElapsed: Waiting, "RolloutPausing";
    AnalysisPassed: Waiting, "Analyzing";
    PodsUpdated: Waiting, "RollingOut";
    PodsRunning: Waiting, "WaitingForPods";
    NamespaceExists: Waiting, "NoNamespace";
    OtherGroupsHealthy: Waiting, "WaitingForOtherGroups";
    GroupHealthy: Waiting, "WaitingForPods";
    MaxUnavailable: Waiting, "RollingOut";
    StepAllows: Waiting, "RollingOut";
    NoRolloutUnderWay: Waiting, "RollingOut";
    CoordinatorsConnected: Waiting, "WaitingForCoordinators";
    BudgetClosed: Waiting, "WaitingForEvictions";
    TurnIsFree: Waiting, "WaitingForTurn";
    NamespacesReady: Waiting, "WaitingForNamespaces";
    CoordinatorsReady: Waiting, "WaitingForCoordinators";
    VolumesExpanded: Waiting, "ExpandingVolumes";
    ChangesApplied: Waiting, "Progressing";
    UpdateApproved: Held, "UpdatePending";
    ResizeApproved: Held, "UpdatePending";
}
