//! The command line. Doc comments here are the help.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args, Parser, Subcommand};
use kube::core::Selector;

use super::goal::Goal;
use super::output::Format;
use super::selector;
use crate::api::{Tier, duration};

const EXAMPLES: &str = "\
Examples:
  kubectl m3db plan -f cluster.yaml     what would this file do?
  kubectl m3db deploy -f cluster.yaml   do it, and follow it to a verdict
  kubectl m3db status metrics --watch   see it happen

Exit codes: 0 success, 1 failure, 2 wrong usage, 3 changes under plan --exit-code, 70 timed out.";

/// See, preview, deploy and steer M3DB clusters
#[derive(Parser)]
#[command(name = "kubectl-m3db", bin_name = "kubectl m3db", version, after_help = EXAMPLES)]
pub(super) struct Arguments {
    #[command(flatten)]
    pub place: Place,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Where")]
pub(super) struct Place {
    /// The Kubernetes namespace [default: the context's]
    #[arg(short, long, global = true, value_parser = object_name)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The kubeconfig file to use
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig cluster to use
    #[arg(long = "cluster", global = true, value_name = "NAME")]
    pub kube_cluster: Option<String>,
    /// The kubeconfig user to use
    #[arg(long, global = true, value_name = "NAME")]
    pub user: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub as_user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long, global = true, value_name = "GROUP", requires = "as_user")]
    pub as_group: Vec<String>,
    /// The UID to impersonate
    #[arg(long, global = true, value_name = "UID", requires = "as_user")]
    pub as_uid: Option<String>,
}

#[derive(Subcommand)]
#[command(next_help_heading = None::<&str>)]
pub(super) enum Command {
    /// Show a cluster's groups and pods, its progress and what blocks it; without a name, list clusters
    #[command(mut_group("Clusters", |it| it.required(false)))]
    Status {
        #[command(flatten)]
        clusters: Clusters,
        /// Keep showing changes
        #[arg(short, long)]
        watch: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Serve a page on this machine that shows every cluster live, and steers them with your own rights
    Console(Console),
    /// Show what a file would change, and the steps that would follow. Changes nothing
    Plan {
        #[command(flatten)]
        files: SelectedFiles,
        /// Exit with 3 if a deploy would change anything, also in the file's other objects
        #[arg(long)]
        exit_code: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Apply a file, approve its update, and wait for the verdict on its clusters and other workloads
    Deploy {
        #[command(flatten)]
        files: SelectedFiles,
        /// Have the API server check everything, show the plan, and change nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        patience: Patience,
    },
    /// Wait until a cluster is ready, or cannot become so
    Wait {
        #[command(flatten)]
        cluster: Cluster,
        /// What to wait for: ready, pause, rollback or group=NAME
        #[arg(long = "for", default_value = "ready", value_name = "GOAL", value_parser = Goal::parse)]
        goal: Goal,
        #[command(flatten)]
        patience: Patience,
    },
    /// Print the logs of a tier's pods, or of a group's
    Logs(Logs),
    /// Change the number of nodes, or the size of another tier
    Scale(Scale),
    /// Change one field of a cluster
    #[command(subcommand)]
    Set(SetCommand),
    /// Approve the pending update. With -l or -A, wait for each cluster before the next, and stop at one that fails
    #[command(mut_arg("timeout", |it| it.conflicts_with("name")))]
    Update {
        #[command(flatten)]
        clusters: Clusters,
        /// Pods of one group to restart at once [default: spec.rollout.maxUnavailable]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        parallel: Option<u32>,
        #[command(flatten)]
        patience: Patience,
    },
    /// Restart every pod, one group at a time
    Restart(Clusters),
    /// Restart every node with its index rebuilt, so that queries find series that were written late
    Reindex(Clusters),
    /// Hold rollouts and restarts until `promote`
    Pause(Clusters),
    /// Go on past a pause or an analysis
    Promote {
        #[command(flatten)]
        clusters: Clusters,
        /// Skip all the steps that are left
        #[arg(long)]
        full: bool,
    },
    /// Stop the rollout and roll the pods back, leaving the spec as it is
    Abort(Clusters),
    /// Take up a rollout that failed or was aborted, or repeat an inconclusive analysis
    Retry(Clusters),
    /// Set the spec back to an earlier revision of the nodes or of the coordinators, and approve that
    Undo(Undo),
    /// List a cluster's revisions
    History {
        #[command(flatten)]
        cluster: Cluster,
        #[command(flatten)]
        output: Output,
    },
    /// Discard a node's volume, and refill it from its peers
    Replace {
        /// The node's pod
        #[arg(value_parser = pod_name)]
        pod: String,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
    /// Show which node holds which shards
    Placement {
        #[command(flatten)]
        cluster: Cluster,
        #[command(flatten)]
        output: Output,
    },
    /// Put the operator's copy of the placement and the namespaces back into an etcd that is empty or has gone back
    Restore(Cluster),
    /// Print the spec, the placement and the namespaces, to keep beside copies of the volumes
    Export {
        #[command(flatten)]
        clusters: Clusters,
        /// Write each cluster to FOLDER/NAMESPACE.NAME.yaml; -l and -A need it
        #[arg(long, value_name = "FOLDER", required_unless_present = "name")]
        to: Option<PathBuf>,
    },
    /// Make a cluster from an export and copies of its volumes, and wait for it
    Import {
        #[command(flatten)]
        files: Files,
        /// Its name [default: the one that it had]
        #[arg(long, value_parser = object_name)]
        name: Option<String>,
        #[command(flatten)]
        patience: Patience,
    },
    /// Back up to a bucket, and list, verify, restore from or delete what is there
    #[command(subcommand)]
    Backup(BackupCommand),
    /// Check files offline, by the operator's own rules
    Lint {
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        output: Output,
    },
    /// Print, offline, the objects that the operator would create
    Render {
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        output: Output,
    },
    /// Write an archive for a bug report, without secrets
    Report {
        #[command(flatten)]
        cluster: Cluster,
        /// Where to write it [default: m3db-report-NAME-TIME.tar.gz]
        #[arg(long, value_name = "FILE")]
        to: Option<PathBuf>,
        /// Also take the logs of pods that are given a Secret, which may have printed it
        #[arg(long)]
        all_logs: bool,
    },
    /// Print a shell's completion script for kubectl-m3db
    Completion { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub(super) enum BackupCommand {
    /// Back up now, and follow it to its end
    Create {
        #[command(flatten)]
        cluster: Cluster,
        /// The backup's name [default: the cluster's, and the time]
        #[arg(long = "name", value_name = "NAME", value_parser = object_name)]
        backup: Option<String>,
        #[command(flatten)]
        patience: Patience,
    },
    /// List the backups in the bucket
    List {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        output: Output,
    },
    /// Restore a backup into a scratch node, and compare its answers with those that were recorded
    Verify {
        #[command(flatten)]
        cluster: Cluster,
        /// The M3DBBackup
        #[arg(default_value = "latest", value_parser = object_name)]
        backup: String,
        #[command(flatten)]
        patience: Patience,
    },
    /// Print the manifest of a new cluster that restores a backup
    Manifest {
        #[command(flatten)]
        source: Source,
        /// A name from `list`
        #[arg(default_value = "latest", value_parser = object_name)]
        backup: String,
        /// The new cluster's name [default: the one that it had]
        #[arg(long, value_parser = object_name)]
        name: Option<String>,
        /// Give up the blocks that have passed their retention since the backup
        #[arg(long)]
        drop_expired: bool,
    },
    /// Delete a backup from the bucket. The next backup frees its space
    Delete {
        #[command(flatten)]
        source: Source,
        /// A name from `list`
        #[arg(value_parser = object_name)]
        backup: String,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(Args)]
pub(super) struct Source {
    /// An M3DBCluster, or a destination such as s3://bucket/metrics
    #[arg(value_name = "CLUSTER|DESTINATION")]
    pub source: String,
    /// The store's URL, as this machine reaches it
    #[arg(long, value_name = "URL")]
    pub endpoint: Option<String>,
    /// The region of an S3 bucket
    #[arg(long)]
    pub region: Option<String>,
    /// A Secret with the login [default: the cluster's, or else this shell's variables]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    pub secret: Option<String>,
}

#[derive(Args)]
pub(super) struct Cluster {
    /// The M3DBCluster
    #[arg(value_parser = cluster_name)]
    pub name: String,
}

#[derive(Args)]
#[group(required = true, multiple = true)]
pub(super) struct Clusters {
    /// The M3DBCluster
    #[arg(value_parser = cluster_name, conflicts_with_all = ["selector", "all_namespaces"])]
    pub name: Option<String>,
    /// Each cluster with these labels, as in env=test
    #[arg(short = 'l', long, value_parser = selector::parse)]
    pub selector: Option<Selector>,
    /// The clusters of every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
}

#[derive(Args)]
pub(super) struct Console {
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long)]
    pub port: Option<u16>,
    /// Offer no button, and take no request that would change anything
    #[arg(long)]
    pub read_only: bool,
}

#[derive(Args)]
pub(super) struct Logs {
    #[command(flatten)]
    pub cluster: Cluster,
    /// Whose logs
    #[arg(long, default_value = "nodes", value_parser = tier(&Tier::ALL))]
    pub tier: Tier,
    /// Only the nodes of this isolation group
    #[arg(long, value_name = "NAME", conflicts_with = "tier")]
    pub group: Option<String>,
    /// Another container, such as a sidecar
    #[arg(short, long, value_name = "NAME", value_parser = object_name)]
    pub container: Option<String>,
    /// The run before the last restart, of the pods that have had one
    #[arg(short, long, conflicts_with = "follow")]
    pub previous: bool,
    /// Only lines that are newer than this, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = length)]
    pub since: Option<Duration>,
    /// Only the last lines of each pod
    #[arg(long, value_name = "N")]
    pub tail: Option<u32>,
    /// Keep printing, also from pods that restart or come later
    #[arg(short, long)]
    pub follow: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("size").required(true).multiple(true))]
pub(super) struct Scale {
    #[command(flatten)]
    pub cluster: Cluster,
    /// The nodes in each isolation group
    #[arg(long, value_name = "N", group = "size")]
    pub nodes_per_group: Option<u32>,
    /// Resize only this group; may be repeated
    #[arg(long, value_name = "NAME", requires = "nodes_per_group")]
    pub group: Vec<String>,
    /// The dedicated coordinators
    #[arg(long, value_name = "N", group = "size")]
    pub coordinators: Option<u32>,
    /// The members of a managed etcd
    #[arg(long, value_name = "N", group = "size")]
    pub etcd_members: Option<u32>,
    /// The pairs of aggregators
    #[arg(long, value_name = "N", group = "size")]
    pub aggregator_pairs: Option<u32>,
    #[command(flatten)]
    pub editing: Editing,
}

#[derive(Subcommand)]
pub(super) enum SetCommand {
    /// Set a tier's image, and approve that update
    Image {
        #[command(flatten)]
        cluster: Cluster,
        /// Such as quay.io/m3db/m3dbnode:v1.5.0
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        image: String,
        /// Whose image
        #[arg(long, default_value = "nodes", value_parser = tier(&Tier::ALL))]
        tier: Tier,
        #[command(flatten)]
        editing: Editing,
    },
}

#[derive(Args)]
pub(super) struct Editing {
    /// Show the plan, and change nothing
    #[arg(long, conflicts_with = "wait")]
    pub dry_run: bool,
    /// Wait for the verdict
    #[arg(long)]
    pub wait: bool,
    #[command(flatten)]
    pub patience: Patience,
}

#[derive(Args)]
pub(super) struct Undo {
    #[command(flatten)]
    pub cluster: Cluster,
    /// A number or a revision from `history` [default: the last other one that completed]
    #[arg(long, value_name = "REVISION")]
    pub to_revision: Option<String>,
    /// What to set back [default: what has not come up, or else what changed last; nodes for a revision's number]
    #[arg(long, value_parser = tier(&[Tier::Nodes, Tier::Coordinators]))]
    pub tier: Option<Tier>,
    /// Show what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask before leaving a revision that was rolled out in full
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Args)]
pub(super) struct Files {
    /// A file or a directory of YAML or JSON, or - for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    pub paths: Vec<PathBuf>,
}

#[derive(Args)]
pub(super) struct SelectedFiles {
    #[command(flatten)]
    pub files: Files,
    /// Take only the objects with these labels, as in team=metrics
    #[arg(short = 'l', long, value_parser = selector::parse)]
    pub selector: Option<Selector>,
}

#[derive(Args)]
pub(super) struct Output {
    /// Print for a program to read
    #[arg(short = 'o', long = "output")]
    pub format: Option<Format>,
}

#[derive(Args)]
pub(super) struct Patience {
    /// Give up with exit code 70 after this long, such as 90s or 2h; 0 never does
    #[arg(long, default_value = "1h", value_name = "DURATION", value_parser = length)]
    pub timeout: Duration,
}

fn tier(tiers: &'static [Tier]) -> impl TypedValueParser<Value = Tier> {
    let named = |name: String| tiers.iter().copied().find(|it| it.name() == name).unwrap_or_default();
    PossibleValuesParser::new(tiers.iter().map(|it| it.name())).map(named)
}

fn length(text: &str) -> Result<Duration, &'static str> {
    duration::parse(text).map(|nanos| Duration::from_nanos(nanos.unsigned_abs())).ok_or("give a unit, as in 90s or 2h")
}

/// Names go into URLs and label selectors as they are.
pub(super) fn object_name(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c);
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    let is_name = text.chars().all(is_allowed) && text.starts_with(is_edge) && text.ends_with(is_edge);
    is_name.then(|| text.into()).ok_or("use lower-case letters, digits and '-', with a letter or digit at each end")
}

fn name_of_kind(text: &str, kinds: &[&str]) -> Result<String, &'static str> {
    let is_kind = |kind: &str| kinds.contains(&kind.to_lowercase().trim_end_matches(".operator.m3db.io"));
    object_name(text.split_once('/').filter(|(kind, _)| is_kind(kind)).map_or(text, |(_, name)| name))
}

pub(super) fn cluster_name(text: &str) -> Result<String, &'static str> {
    name_of_kind(text, &["m3db", "m3dbcluster", "m3dbclusters"])
}

fn pod_name(text: &str) -> Result<String, &'static str> {
    name_of_kind(text, &["po", "pod", "pods"])
}
