//! The command line. It takes the Go operator's flags as Go would: one dash or two, and `-debug=false`.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::api::names;
use crate::clients::destination::AllowedHost;

/// A Kubernetes operator for M3DB. Flags take one dash or two.
#[derive(Debug, Parser)]
#[command(name = names::OPERATOR, version)]
pub struct Flags {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Manage only the clusters in this Kubernetes namespace
    #[arg(long, default_value = "all")]
    pub namespace: String,
    /// A kubeconfig, for running outside the cluster
    #[arg(long, value_name = "FILE")]
    pub kubecfg_file: Option<String>,
    /// The API server's address, overriding the kubeconfig's
    #[arg(long, value_name = "URL")]
    pub masterhost: Option<String>,
    /// Reach M3 through the API server's proxy, for running outside the cluster
    #[arg(long)]
    pub proxy: bool,
    /// Log at debug level
    #[arg(long)]
    pub debug: bool,
    /// Log lines for people, in place of JSON
    #[arg(long)]
    pub devel: bool,
    /// Log times as RFC 3339, in place of Unix seconds
    #[arg(long)]
    pub human_time: bool,
    /// Where to serve /metrics, /healthz and /readyz; 0.0.0.0 stands for IPv6 too
    #[arg(long, default_value = "0.0.0.0:8080", value_name = "ADDRESS")]
    pub listen: SocketAddr,
    /// Let analyses reach this host, *.domain or *, with an optional :port; may be repeated
    #[arg(long = "allow-analysis-host", value_name = "HOST")]
    pub(crate) allowed_hosts: Vec<AllowedHost>,
    /// Work only while holding a Lease, so that several replicas can run
    #[arg(long, default_value_t = true)]
    pub leader_elect: bool,
    /// The Lease's name, and the label `name` by which a pod of the Go operator is known
    #[arg(long, default_value = names::OPERATOR, value_name = "NAME")]
    pub operator_name: String,
    /// The image of the Jobs that back up and restore, which is the operator's own
    #[arg(long, env = "MOVER_IMAGE", value_name = "IMAGE")]
    pub mover_image: Option<String>,
    /// Ask the kubelets this often how full the volumes are, as the ServiceAccount named like ours with -stats; 0 is never
    #[arg(long, default_value_t = 0, value_name = "SECONDS")]
    pub disk_interval: u32,
    /// A label on every metric
    #[arg(long, env = "ENVIRONMENT", default_value = "", hide_default_value = true)]
    pub environment: String,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Print the CustomResourceDefinition of M3DBCluster
    Crd,
    /// Print that of M3DBBackup
    BackupCrd,
    /// Do one step of a backup, a restore or a verification, as the operator's Jobs do
    Mover {
        /// A JSON list of tasks
        tasks: PathBuf,
        /// Which of them to do
        #[arg(long, default_value_t = 0)]
        index: usize,
        /// A file for the outcome, which is printed too
        #[arg(long, value_name = "FILE")]
        report: Option<PathBuf>,
    },
    /// Print the field reference, in Markdown
    Reference,
    /// Print the table of annotations and labels, in Markdown
    Annotations,
    /// Print a JSON Schema of the resource, for editors
    JsonSchema,
}

impl Flags {
    pub fn from_arguments(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let command = Self::command().mut_args(|flag| match flag.get_action() {
            ArgAction::SetTrue => {
                let default = if flag.get_id() == "leader_elect" { "true" } else { "false" };
                let values = clap::builder::BoolishValueParser::new();
                let flag =
                    flag.action(ArgAction::Set).value_parser(values).hide_possible_values(true).value_name("BOOL");
                flag.num_args(0..=1).require_equals(true).default_missing_value("true").default_value(default)
            }
            _ => flag,
        });
        let with_two_dashes = |argument: OsString| match argument.to_str() {
            Some(text) if text.len() > 2 && text.starts_with('-') && !text.starts_with("--") => {
                format!("-{text}").into()
            }
            _ => argument,
        };
        Self::from_arg_matches(
            &command.args_override_self(true).try_get_matches_from(arguments.into_iter().map(with_two_dashes))?,
        )
    }

    pub fn watched_namespace(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|namespace| !matches!(*namespace, "" | "all"))
    }
}
