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
    ($($gate:ident: $severity:ident, $reason:literal $(, needs_polling = $polls:literal)?;)*) => {
        /// In the order in which status prefers them as the reason for not being ready.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Gate { $($gate),* }

        impl Gate {
            pub const ALL: &[Gate] = &[$(Gate::$gate),*];

            pub fn name(self) -> &'static str {
                match self { $(Gate::$gate => stringify!($gate)),* }
            }

            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|gate| gate.name() == name)
            }

            pub fn severity(self) -> Severity {
                match self { $(Gate::$gate => Severity::$severity),* }
            }

            /// False where only an edit can open it, which a watch reports, or where the plan says when to wake.
            pub fn needs_polling(self) -> bool {
                match self { $(Gate::$gate => Severity::$severity != Severity::Held $(&& $polls)?),* }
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
    SpecValid: Stalled, "InvalidSpec", needs_polling = false;
    RulesAreExact: Stalled, "RulesRefused", needs_polling = false;
    EtcdHasQuorum: Waiting, "WaitingForEtcd";
    KeysAreOurs: Stalled, "KeysForeign";
    BackupRestorable: Stalled, "BackupRefused", needs_polling = false;
    CopyMatchesVolumes: Stalled, "RestoreRefused";
    PlacementExists: Stalled, "PlacementMissing";
    PlacementIsCurrent: Stalled, "EtcdWentBack";
    EtcdHasSpace: Stalled, "EtcdFull";
    PlacementMatchesSpec: Stalled, "PlacementMismatch";
    MajoritySurvives: Stalled, "MajorityLost";
    OneGroupLost: Stalled, "SeveralGroupsLost";
    RefillsLast: Stalled, "RefillsFailing";
    VolumeIsOwn: Stalled, "ForeignVolume";
    MachinePresent: Stalled, "MachineGone";
    DataCanBeRefilled: Stalled, "NoSpareCopy";
    NoLeftoverVolume: Stalled, "LeftoverVolume";
    ScaleDownAllowed: Stalled, "ScaleDownPrevented", needs_polling = false;
    VolumesMatchSpec: Stalled, "ImmutableSetting", needs_polling = false;
    StorageClassFits: Stalled, "StorageClassRefused";
    ReceiversHaveRoom: Stalled, "VolumesTooSmall", needs_polling = false;
    NamespaceValid: Stalled, "NamespaceRefused", needs_polling = false;
    TopicValid: Stalled, "TopicRefused", needs_polling = false;
    TierKeysAreOurs: Stalled, "KeyRefused";
    AnnotationValid: Stalled, "InvalidAnnotation", needs_polling = false;
    AnalysisAllowed: Stalled, "AnalysisRefused", needs_polling = false;
    RolloutNotFailed: Stalled, "RolloutFailed", needs_polling = false;
    NotRolledBack: Stalled, "RolledBack", needs_polling = false;
    NotFrozen: Held, "Frozen";
    WriteAccepted: Waiting, "WriteRefused";
    EtcdSecretUsable: Waiting, "WaitingForSecret";
    PodNotBroken: Waiting, "PodBroken";
    ImagePullable: Waiting, "ImagePullFailed";
    ProgressMade: Stalled, "ProgressDeadlineExceeded";
    EtcdMembersHealthy: Waiting, "WaitingForEtcd";
    PodsStopped: Waiting, "Stopping";
    TopologyKnown: Waiting, "TopologyUnknown";
    BackupRestored: Waiting, "Restoring";
    LostShardsGivenUp: Waiting, "WaitingForRestart";
    PodsCanBeCreated: Waiting, "WaitingInOrder";
    NoShardsMoving: Waiting, "ShardsMoving";
    ReceiversFinished: Waiting, "ShardsMoving";
    IndexesLoaded: Waiting, "RestartingReceivers";
    NotPaused: Held, "RolloutPaused";
    Promoted: Held, "RolloutPaused";
    AnalysisConclusive: Held, "RolloutPaused";
    PauseElapsed: Waiting, "RolloutPausing", needs_polling = false;
    AnalysisPassed: Waiting, "Analyzing", needs_polling = false;
    PodsUpdated: Waiting, "RollingOut";
    ImagesPulled: Waiting, "PullingImages", needs_polling = false;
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
    AggregatorsReady: Waiting, "WaitingForAggregators";
    OtherTiersHealthy: Waiting, "WaitingForOtherTiers";
    VolumesExpanded: Waiting, "ExpandingVolumes";
    ChangesApplied: Waiting, "Progressing";
    NotHibernating: Held, "Hibernating";
    EtcdMoveConsented: Held, "EtcdMoveHeld";
    RetentionConsented: Held, "RetentionHeld";
    NamespaceErased: Held, "NamespaceHeld";
    UpdateApproved: Held, "UpdatePending";
    ResizeApproved: Held, "UpdatePending";
    WindowOpen: Held, "WaitingForWindow";
    DisksHaveSpace: Waiting, "DiskFull", needs_polling = false;
}
