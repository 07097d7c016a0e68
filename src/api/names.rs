//! Every name that users, their scripts and stored objects depend on.

/// Defines each key, and lists them with their comments for the manual.
macro_rules! keys {
    ($list:ident: $($(#[doc = $doc:literal])+ $name:ident = $key:literal;)*) => {
        $($(#[doc = $doc])+ pub const $name: &str = concat!("operator.m3db.io/", $key);)*
        pub(super) const $list: &[(&str, &str)] = &[$(($key, concat!($($doc),+))),*];
    };
}

keys! {
    LABELS:
    /// `m3db`, on everything that the operator makes for a cluster, except for etcd, the aggregators and Jobs.
    APP = "app";
    /// The name of the M3DBCluster, followed by `.etcd`, `.aggregator`, `.mover` or `.pull` on the objects of those components.
    CLUSTER = "cluster";
    /// `m3dbnode`, `coordinator`, `etcd`, `aggregator`, `mover`, `pull` or `analysis`.
    COMPONENT = "component";
    /// On a StatefulSet and its pods: the name of their isolation group.
    ISOLATION_GROUP = "isolation-group";
    /// On a StatefulSet and its pods: the name of the StatefulSet.
    STATEFUL_SET = "stateful-set";
    /// On an aggregator: the number of its pair.
    PAIR = "pair";
    /// On the pods of an analysis' Job: the name of the M3DBCluster.
    ANALYSIS_OF = "analysis-of";
    /// You set it to `true` on a Secret, so that an analysis may send its values in a header.
    FOR_ANALYSIS = "for-analysis";
}

keys! {
    REQUESTS:
    /// On a StatefulSet or an M3DBCluster: `enabled` approves an update, `spec.rollout.maxUnavailable` pods
    /// at a time.
    UPDATE = "update";
    /// On a StatefulSet or an M3DBCluster: approves an update, this many pods at a time.
    PARALLEL_UPDATE = "parallel-update";
    /// On an M3DBCluster: `true` holds its rollouts and restarts.
    PAUSED = "paused";
    /// On an M3DBCluster: `promote`, `promote-all`, `abort` or `retry`. It is removed once it has been taken.
    ROLLOUT = "rollout";
    /// On a pod: consent to discard its volume.
    REPLACE = "replace";
    /// On an M3DBCluster: `true` puts the copy of its placement and namespaces back into an etcd that has lost them.
    RESTORE = "restore";
    /// On an M3DBCluster: consent to go on without what `status.losses` lists.
    ACCEPT_DATA_LOSS = "accept-data-loss";
    /// On an M3DBCluster: consent to shorter retentions, as `namespace=3d`, with commas between.
    SHORTEN_RETENTION = "shorten-retention";
    /// On an M3DBCluster: `true` lets it move from your own etcd to a managed one. It is removed once it has.
    MOVE_ETCD = "move-etcd";
    /// On an M3DBCluster: `true` makes the keys in etcd its own, whoever has them.
    TAKE_OVER_KEYS = "take-over-keys";
    /// On an M3DBCluster: any new value has each node rebuild its index. On a pod: the value that it started with.
    REINDEX = "reindex";
    /// On an M3DBCluster: the ID of a node that was added by hand, and has yet to get a shard. Its move is called off.
    CANCEL_MOVE = "cancel-move";
    /// On an M3DBCluster: `true` lets a shrink or a move go ahead although its volumes seem too small.
    IGNORE_DISK_USE = "ignore-disk-use";
    /// On the CRD: `true` lets it be deleted, and every M3DBCluster with it.
    DELETE_ALL_CLUSTERS = "delete-all-clusters";
    /// On an M3DBCluster: any new value has a write that keeps being refused tried at once.
    TRY_AGAIN = "try-again";
    /// On an M3DBCluster: `true` accepts its present downsampling rules, exact or not, as an import must.
    ACCEPT_RULES = "accept-rules";
    /// On an M3DBCluster: `true` lets it write to and prune a destination that has another cluster's backups. It is
    /// removed once a backup has done so.
    TAKE_OVER_BACKUPS = "take-over-backups";
    /// On an M3DBBackup: any new value has it verified.
    VERIFY = "verify";
}

keys! {
    RECORDS:
    /// On an M3DBCluster: a `rollout` request and its number, from when it is taken until status shows its effect.
    ROLLOUT_TAKEN = "rollout-taken";
    /// On an M3DBCluster: the time of a restore, in Unix seconds, until every older pod has restarted. On the
    /// coordinators' pod template: the same, to bring that about.
    RESTORED_AT = "restored-at";
    /// On a StatefulSet: the storage class that it is approved to move to, until it has; empty for the default.
    MOVE_TO_CLASS = "move-to-class";
    /// On a StatefulSet: its node affinity is changing, so a volume that cannot follow is replaced.
    MOVE_TO_MACHINES = "move-to-machines";
    /// On a StatefulSet: it was made again for other settings, so its claims are to have its size.
    REMADE = "remade";
    /// On a StatefulSet: what the operator asked of its claim template besides the size, the class and the access
    /// modes, as JSON. On a PVC of etcd: the size and the class that it asked for. On a PVC that it made for a
    /// restore: a digest of the template.
    CLAIM_DETAILS = "claim-details";
    /// On a StatefulSet: the version at which it was saved, and then not made again after all. It is written before the
    /// saved form is deleted, so that no other process deletes the StatefulSet meanwhile.
    KEPT_AT = "kept-at";
    /// On a StatefulSet: a digest of the etcd certificate that was last seen.
    CERTIFICATE = "certificate";
    /// On a StatefulSet: how many members the managed etcd was last seen to have.
    ETCD_MEMBERS = "etcd-members";
    /// On a StatefulSet, from taking an update until its last pod serves again: how many pods go at once.
    UPDATE_IN_PROGRESS = "parallel-update-in-progress";
    /// On a StatefulSet: a digest of the spec that its template came from, and not of the template, so that a new
    /// operator finds no update pending. A StatefulSet without it is not adopted yet.
    REVISION = "revision";
    /// On a StatefulSet: a digest of its pod spec as the API server stored it, to notice edits by hand. On a
    /// Deployment: its image, likewise.
    FINGERPRINT = "fingerprint";
    /// On a StatefulSet: the pod revisions, with commas between, of rollouts that a later one overtook.
    SUPERSEDED = "superseded";
    /// On a StatefulSet: the revision of pods that lack only the operator's newer defaults, then `=` and the revision
    /// that has them.
    KEPT_REVISION = "kept-revision";
    /// On the coordinators' Deployment: the newer config that its pods, made by 0.15, do without.
    LACKED_CONFIG = "lacked-config";
    /// On a StatefulSet: the host IDs of the replacements in a row that were lost before they were filled, one on each
    /// line.
    FAILED_REFILLS = "failed-refills";
    /// On a StatefulSet: the generation of the spec for which its pods last joined the placement. It is written first,
    /// so that no other process shrinks the StatefulSet from an earlier spec.
    GROWN_FOR = "grown-for";
    /// On a StatefulSet and its pods: why they need a restart although their template is current.
    RESTART_FOR = "restart-for";
    /// On a pod template: changes to bring about such a restart.
    RESTARTS = "restarts";
    /// On a StatefulSet: the config that its template mounts, up to 64 KiB, to restore that copy if it is deleted.
    MOUNTED_CONFIG = "mounted-config";
    /// On any object of the operator's: the label and annotation keys that came from the spec.
    SPEC_KEYS = "spec-keys";
    /// On a StatefulSet: the same for its pod template.
    TEMPLATE_KEYS = "template-keys";

    /// On a pod: its host ID.
    POD_IDENTITY = "pod-identity";
    /// On a pod: when the operator last changed it so that its kubelet would look at it again, in Unix seconds.
    NUDGED = "nudged";
    /// On a pod: the host ID whose data or machine it was found to lack. It is written before a repair, under the pod's
    /// version, to show that the read was current.
    LOST_HOST_ID = "lost-host-id";
    /// On a pod: a shard with no copy left that it is asking its peers for. It is restarted once that has been declared
    /// empty.
    AWAITED_SHARD = "awaited-shard";
    /// On a pod: the shards whose closed blocks its process has in its index, as hexadecimal digits of four shards
    /// each, lowest first.
    INDEXED_SHARDS = "indexed-shards";
    /// On a pod: `true` if its index may lack series all the same.
    INDEX_SUSPECT = "index-suspect";
    /// On a pod: its restart count when the operator asked for its process to restart.
    RESTART_PROCESS = "restart-process";
    /// On a pod: its restart count when etcd was found to have gone back. That run still has the newer placement.
    RUN_BEFORE_REWIND = "run-before-rewind";
    /// On a pod: when the operator last marked it unready, in Unix seconds.
    LEFT_SERVICE = "left-service";
    /// On a pod: the namespaces whose files its volume check removes, one on each line.
    ERASE_NAMESPACES = "erase-namespaces";
    /// On a PVC, or a pod without one: the deleted namespaces that it may still hold, one on each line.
    DELETED_NAMESPACES = "deleted-namespaces";
    /// On a PVC, or a pod without one: the host ID under which it ran while etcd had gone back, and so erased shards.
    SHARDS_ERASED = "shards-erased";
    /// On a PVC and its pod: the host IDs that a volume check may overwrite, one on each line.
    EARLIER_HOST_IDS = "earlier-host-ids";
    /// On a PVC: `true` if its node is leaving the placement with the operator's knowledge, so that it may be retired.
    HANDING_OVER = "handing-over";
    /// On a PVC: the host ID that its data belongs to.
    HOST_ID = "host-id";
    /// On a PVC: `new`, `member` or `retired`. On a pod, what its volume check expects: `new`, `member`, `unmarked`,
    /// `unproven` or `copy of ID`.
    VOLUME_STATE = "volume-state";
    /// On a member's PVC: no volume check has run on it, so its disk does not hold the host ID yet. It is `true`, or
    /// `unproven` if only the shards on the disk can show that it is the member's.
    UNMARKED = "unmarked";
    /// On a member's PVC: it is a copy of the volume with this host ID, and its disk does not hold the new one yet.
    COPY_OF = "copy-of";
    /// On a PVC: the machine that last ran it.
    LAST_NODE = "last-node";
    /// On the PodDisruptionBudget: the last turn that relied on its being closed, so that no other process opens it
    /// from an earlier read.
    CLOSED_FOR = "closed-for";
    /// On a pod template: `true` if its coordinator sends to the aggregators.
    USES_AGGREGATORS = "uses-aggregators";
    /// On the StatefulSet of an aggregator: the seconds after which it has emitted every window that was open.
    SETTLES_IN = "settles-in";
    /// On a PVC of etcd: the token of the etcd whose data it holds.
    ETCD_TOKEN = "etcd-token";
    /// On a pod template of etcd: the token and the authority that it is made for. A pod with others is deleted.
    ETCD_FENCE = "etcd-fence";
    /// On a pod template of etcd: its quota, in bytes.
    ETCD_QUOTA = "etcd-quota";
    /// On a Secret of etcd: whose certificates it holds and when they end, as JSON. On a pod of etcd: when its own
    /// end, which has the kubelet fetch them.
    TERMS = "terms";
    /// On a mover's pod: what it has to do, as JSON.
    TASK = "task";
}

pub const FINALIZER: &str = "operator.m3db.io/etcd-deletion";
/// The readiness gate of etcd's members and of aggregators. Their PodDisruptionBudgets count only pods that have it.
pub const IN_STEP: &str = "operator.m3db.io/in-step";
/// Its message, before the pod's restart count.
pub const IN_STEP_AT: &str = "in step at restart count ";
/// Of a cluster's name, to leave room for `-agg31a` and a revision hash in a label of 63 characters.
pub const LONGEST_WITH_TIERS: usize = 45;
/// A value of `restart-for`.
pub const FOR_A_CERTIFICATE: &str = "a rotated etcd certificate";
pub const KEY_PREFIX: &str = "operator.m3db.io/";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
pub const MACHINE_LABEL: &str = "kubernetes.io/hostname";
pub const APP_M3DB: &str = "m3db";
pub const COMPONENT_NODE: &str = "m3dbnode";
pub const COMPONENT_COORDINATOR: &str = "coordinator";
pub const COMPONENT_OPERATOR: &str = "operator";
pub const COMPONENT_ANALYSIS: &str = "analysis";
pub const COMPONENT_MOVER: &str = "mover";
pub const COMPONENT_PULL: &str = "pull";
/// What comes between a crash and the line of its log, in a blocker.
pub const LOG_ENDS: &str = "; its log ends: ";
pub const OPERATOR: &str = "m3db-operator";

pub const DEFAULT_ZONE: &str = "embedded";
pub const REVISION_PREFIX: &str = "m3db-revision-";
pub const SAVED_PREFIX: &str = "m3db-saved-";
pub const COPY_PREFIX: &str = "m3db-backup-";
pub const CONFIG_KEY: &str = "m3.yml";
pub const IDENTITY_FILE: &str = "/etc/m3db/pod-identity/identity";
pub const VOLUME_CHECK: &str = "volume-check";
/// What a container leaves as its termination message when its volume lacks the data it should hold.
pub const VOLUME_LOST: &str = "m3db-operator: the volume does not hold this node's data";
/// Likewise, when it cannot tell.
pub const VOLUME_UNUSABLE: &str = "m3db-operator: the volume cannot be read or written; check its owner and its mode";
/// Likewise, followed by the host ID that it found.
pub const VOLUME_FOREIGN: &str = "m3db-operator: the volume holds the data of ";
/// The variable of the volume check that has the number of the pod's defaults.
pub const DEFAULTS_VARIABLE: &str = "POD_DEFAULTS";

pub const DATA_VOLUME: &str = "m3db-data";
pub const DATA_PATH: &str = "/var/lib/m3db/";
pub const CACHE_VOLUME: &str = "cache";
pub const CONFIG_VOLUME: &str = "m3-configuration";
pub const IDENTITY_VOLUME: &str = "pod-identity";
pub const CERTIFICATE_VOLUME: &str = "m3db-etcd-tls";
pub const CERTIFICATE_PATH: &str = "/etc/m3db-etcd-tls";

pub mod port {
    pub const NODE: u16 = 9000;
    pub const NODE_HTTP: u16 = 9002;
    pub const COORDINATOR: u16 = 7201;
    pub const CARBON: u16 = 7204;
    pub const NODE_METRICS: u16 = 9004;
    pub const RESULTS: u16 = 7507;
    pub const AGGREGATOR: u16 = 6000;
    pub const AGGREGATOR_HTTP: u16 = 6001;
    pub const ETCD: u16 = 2379;
    pub const ETCD_PEER: u16 = 2380;
    pub const ETCD_METRICS: u16 = 2381;
}

/// The ServiceAccount that may read the kubelets' figures, and nothing else.
pub fn stats_account(operator: &str) -> String {
    format!("{operator}-stats")
}

pub fn stateful_set(cluster: &str, index: usize) -> String {
    format!("{cluster}-rep{index}")
}

pub fn pod(set: &str, ordinal: u32) -> String {
    format!("{set}-{ordinal}")
}

/// The set and the ordinal in a pod's name.
pub fn split_pod(pod: &str) -> Option<(&str, u32)> {
    let (set, ordinal) = pod.rsplit_once('-')?;
    Some((set, ordinal.parse().ok()?))
}

/// The index in the name of one of `cluster`'s sets.
pub fn set_index(cluster: &str, set: &str) -> Option<usize> {
    set.strip_prefix(cluster)?.strip_prefix("-rep")?.parse().ok()
}

pub fn claim(pod: &str) -> String {
    format!("{DATA_VOLUME}-{pod}")
}

pub fn pod_of_claim(claim: &str) -> Option<&str> {
    claim.strip_prefix(DATA_VOLUME)?.strip_prefix('-')
}

/// The headless Service, and the disruption budget too.
pub fn node_service(cluster: &str) -> String {
    format!("m3dbnode-{cluster}")
}

/// The Service, and the Deployment and budget of dedicated coordinators too.
pub fn coordinator_service(cluster: &str) -> String {
    format!("m3coordinator-{cluster}")
}

pub fn config_map(cluster: &str) -> String {
    format!("m3db-config-map-{cluster}")
}

/// The ConfigMap that holds the fields of one revision.
pub fn revision(cluster: &str, revision: &str) -> String {
    format!("{REVISION_PREFIX}{cluster}-{revision}")
}

/// The ConfigMap that holds one revision of `spec.coordinator`.
pub fn coordinator_revision(cluster: &str, revision: &str) -> String {
    format!("m3db-coordinators-{cluster}-{revision}")
}

/// The ConfigMap with the copy of the placement and the namespaces.
pub fn copy(cluster: &str) -> String {
    format!("{COPY_PREFIX}{cluster}")
}

/// M3's name for the cluster, and part of each of its keys in etcd.
pub fn environment(namespace: &str, cluster: &str) -> String {
    format!("{namespace}/{cluster}")
}

/// The headless Service of a managed etcd, and its PodDisruptionBudget too.
pub fn etcd_service(cluster: &str) -> String {
    format!("m3etcd-{cluster}")
}

/// The ConfigMap that says how each member starts, and the Secret with their keys and the authority's.
pub fn etcd_record(cluster: &str) -> String {
    format!("m3db-etcd-{cluster}")
}

pub fn etcd_client_secret(cluster: &str) -> String {
    format!("m3db-client-{cluster}")
}

/// Each member has a StatefulSet of one pod, so that it can have a group of its own.
pub fn etcd_set(cluster: &str, member: u32) -> String {
    format!("{cluster}-etcd{member}")
}

pub fn etcd_pod(cluster: &str, member: u32) -> String {
    pod(&etcd_set(cluster, member), 0)
}

pub fn etcd_host(cluster: &str, member: u32) -> String {
    format!("{}.{}", etcd_pod(cluster, member), etcd_service(cluster))
}

pub fn etcd_url(cluster: &str, member: u32, port: u16) -> String {
    format!("https://{}:{port}", etcd_host(cluster, member))
}

/// The aggregators' headless Service.
pub fn aggregator_service(cluster: &str) -> String {
    format!("m3aggregator-{cluster}")
}

/// The Service through which the aggregators' results reach a coordinator.
pub fn results_service(cluster: &str) -> String {
    format!("m3results-{cluster}")
}

pub fn aggregator_sets(cluster: &str, pair: u32) -> [String; 2] {
    ["a", "b"].map(|side| format!("{cluster}-agg{pair}{side}"))
}

/// The pair in the name of one of `cluster`'s aggregators or of its set.
pub fn aggregator_pair(cluster: &str, name: &str) -> Option<u32> {
    name.strip_prefix(cluster)?.strip_prefix("-agg")?.split_once(['a', 'b'])?.0.parse().ok()
}

pub fn aggregator_budget(cluster: &str, pair: u32) -> String {
    format!("{}.{pair}", aggregator_service(cluster))
}
