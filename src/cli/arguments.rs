//! The command line. Doc comments here are the help.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};

use super::output::Format;
use crate::api::{Tier, duration};

const EXAMPLES: &str = "\
Examples:
  kubectl m3db plan -f cluster.yaml     what would this file do?
  kubectl m3db deploy -f cluster.yaml   do it, and follow it to a verdict
  kubectl m3db status metrics --watch   see it happen

Exit codes: 0 success, 1 failure, 2 wrong usage, 70 timed out.";

/// See, preview, deploy and steer M3DB clusters
#[derive(Parser)]
#[command(name = "kubectl-m3db", bin_name = "kubectl m3db", version, after_help = EXAMPLES)]
pub(super) struct Arguments {
    #[command(flatten)]
    pub place: Place,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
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
    Status {
        /// The M3DBCluster
        #[arg(value_parser = cluster_name, conflicts_with = "all_namespaces")]
        name: Option<String>,
        /// List the clusters of every namespace
        #[arg(short = 'A', long)]
        all_namespaces: bool,
        /// Keep showing changes
        #[arg(short, long)]
        watch: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Show what a file would change, and the steps that would follow. Changes nothing
    Plan {
        #[command(flatten)]
        files: Files,
        #[command(flatten)]
        output: Output,
    },
    /// Apply a file, approve its update, and wait for the verdict
    Deploy {
        #[command(flatten)]
        files: Files,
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
        #[command(flatten)]
        patience: Patience,
    },
    /// Approve the pending update
    Update {
        #[command(flatten)]
        cluster: Cluster,
        /// Pods of one group to restart at once [default: spec.rollout.maxUnavailable]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        parallel: Option<u32>,
    },
    /// Restart every pod, one group at a time
    Restart(Cluster),
    /// Restart every node with its index rebuilt, so that queries find series that were written late
    Reindex(Cluster),
    /// Hold rollouts and restarts until `promote`
    Pause(Cluster),
    /// Go on past a pause or an analysis
    Promote {
        #[command(flatten)]
        cluster: Cluster,
        /// Skip all the steps that are left
        #[arg(long)]
        full: bool,
    },
    /// Stop the rollout and roll the pods back, leaving the spec as it is
    Abort(Cluster),
    /// Take up a rollout that failed or was aborted, or repeat an inconclusive analysis
    Retry(Cluster),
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
    Export(Cluster),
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
pub(super) struct Undo {
    #[command(flatten)]
    pub cluster: Cluster,
    /// A number or a revision from `history` [default: the last other one that completed]
    #[arg(long, value_name = "REVISION")]
    pub to_revision: Option<String>,
    /// What to set back [default: what has not come up, or else what changed last; nodes for a revision's number]
    #[arg(long, value_parser = PossibleValuesParser::new(["nodes", "coordinators"]).map(|name| if name == "nodes" { Tier::Nodes } else { Tier::Coordinators }))]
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
