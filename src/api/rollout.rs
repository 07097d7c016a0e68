//! `spec.rollout`: when a changed spec reaches the pods, in which steps, and what happens if it fails.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::duration;
use super::window::Window;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Rollout {
    /// `Annotation` (the default): a changed spec waits for an update annotation. `Automatic`: it rolls at once.
    pub trigger: Option<Trigger>,
    /// Pods of one group that may be down at once: a number, or a percentage that is rounded down to at least 1.
    /// Defaults to 1. The annotation `parallel-update` overrides it.
    pub max_unavailable: Option<IntOrString>,
    /// How long a rollout may go without progress before it is Stalled. Defaults to `30m`. A bootstrap is progress.
    pub progress_deadline: Option<String>,
    /// What a failed rollout does: `Pause` (the default), or `Rollback` to the last revision that completed.
    pub on_failure: Option<OnFailure>,
    /// From this time on, restart every pod that is older than it. RFC 3339.
    pub restart_at: Option<String>,
    /// Entries to keep in `status.history`, and so revisions to return to. Defaults to 10.
    pub history_limit: Option<i32>,
    /// Taken in order. What is left rolls after the last.
    pub steps: Vec<Step>,
    /// Measures from the first updated pod until the rollout ends, and can fail it at any step.
    pub analysis: Option<Analysis>,
    /// If there are any, a group begins to restart only while one is open. Repairs and corrections do not wait.
    pub windows: Vec<Window>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum Trigger {
    Annotation,
    Automatic,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum OnFailure {
    Pause,
    Rollback,
}

/// Exactly one of these.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Step {
    /// Go on until this many pods in all are updated and the cluster is healthy.
    pub pods: Option<i32>,
    /// Go on until this many groups in all are updated and the cluster is healthy.
    pub groups: Option<i32>,
    /// Wait. `pause: {}` waits for a promote.
    pub pause: Option<Pause>,
    /// Measure, and fail the rollout if the results are bad.
    pub analysis: Option<Analysis>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Pause {
    /// How long, such as `5m`.
    pub duration: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Analysis {
    /// Measure with an instant query. Every sample must be within `min` and `max`.
    pub prometheus: Option<PrometheusQuery>,
    /// Measure with a web request.
    pub web: Option<WebRequest>,
    /// Measure with a Job, which must complete.
    pub job: Option<JobTemplate>,
    /// Take the analysis from a ConfigMap in the cluster's namespace. Other fields here override those there.
    pub config_map_key_ref: Option<ConfigMapKey>,
    /// The lowest value that passes.
    pub min: Option<f64>,
    /// The highest value that passes.
    pub max: Option<f64>,
    /// Measurements that must pass. Defaults to 1.
    pub count: Option<i32>,
    /// The time between measurements. Defaults to `30s`.
    pub interval: Option<String>,
    /// Measurements that may fail before the rollout does. Defaults to 0.
    pub failure_limit: Option<i32>,
    /// Measurements that may have nothing to judge before the rollout pauses for a person. Defaults to 0.
    pub inconclusive_limit: Option<i32>,
    /// Errors of the provider in a row that do not yet fail the rollout. Defaults to 4.
    pub consecutive_error_limit: Option<i32>,
    /// How long one measurement may take. Defaults to `10s`, and to `10m` for a Job.
    pub timeout: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct PrometheusQuery {
    /// PromQL. It may use `{{ .Cluster }}`, `{{ .Namespace }}`, `{{ .UpdatedPods }}` and `{{ .RemainingPods }}`.
    pub query: String,
    /// The URL that `/api/v1/query` is under. Defaults to the cluster's coordinator.
    pub address: Option<String>,
    /// Request headers.
    pub headers: Vec<Header>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct WebRequest {
    /// That of a Service in the cluster's namespace, or of a host that the operator's installer allows. Redirects are not followed.
    pub url: String,
    /// JSON to POST. Without it, the request is a GET.
    pub body: Option<String>,
    /// Request headers.
    pub headers: Vec<Header>,
    /// The status that passes. By default, any from 200 to 299.
    pub status: Option<i32>,
    /// Values in the reply, such as `$.checks[*].errors`, that must all be within `min` and `max`, or match `equals`.
    pub json_path: Option<String>,
    /// The text that each value at `jsonPath` must be, such as `ok` or `"true"`.
    pub equals: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Header {
    /// The header's name.
    pub name: String,
    /// Its value.
    pub value: Option<String>,
    /// In place of `value`: a key of a Secret in the cluster's namespace that has the label
    /// `operator.m3db.io/for-analysis=true`.
    pub secret_key_ref: Option<SecretKey>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct SecretKey {
    /// The Secret's name.
    pub name: String,
    /// The key in it.
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct ConfigMapKey {
    /// The ConfigMap's name.
    pub name: String,
    /// The key in it, which holds the fields of an analysis as YAML.
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct JobTemplate {
    /// A Job's spec, as in Kubernetes. `backoffLimit` defaults to 0, and `restartPolicy` to Never.
    #[schemars(with = "serde_json::Map<String, Value>")]
    pub spec: Value,
}

#[derive(Clone, Copy, Debug)]
pub enum StepKind<'a> {
    Pods(u32),
    Groups(u32),
    /// Seconds, or `None` until it is promoted.
    Pause(Option<i64>),
    Analysis(&'a Analysis),
}

pub(super) static DEFAULT_ROLLOUT: Rollout = Rollout {
    trigger: None,
    max_unavailable: None,
    progress_deadline: None,
    on_failure: None,
    restart_at: None,
    history_limit: None,
    steps: Vec::new(),
    analysis: None,
    windows: Vec::new(),
};

/// Rounded up.
fn seconds(text: &Option<String>) -> Option<i64> {
    Some(duration::parse(text.as_deref()?)?.saturating_add(duration::SECOND - 1) / duration::SECOND)
}

fn count(number: i32) -> u32 {
    number.try_into().unwrap_or(0)
}

pub(super) fn percentage(text: &str) -> Option<u32> {
    text.strip_suffix('%')?.parse().ok().filter(|percent| (1..=100).contains(percent))
}

impl Rollout {
    pub fn is_automatic(&self) -> bool {
        self.trigger == Some(Trigger::Automatic)
    }

    pub fn max_unavailable(&self, pods: u32) -> u32 {
        let most = match &self.max_unavailable {
            Some(IntOrString::Int(number)) => count(*number),
            Some(IntOrString::String(text)) => pods.saturating_mul(percentage(text).unwrap_or(0)) / 100,
            None => 1,
        };
        most.max(1)
    }

    pub fn deadline_seconds(&self) -> i64 {
        seconds(&self.progress_deadline).unwrap_or(30 * 60)
    }

    /// Whoever has set neither field expects a late rollout to go on as soon as it can.
    pub fn fails_at_deadline(&self) -> bool {
        self.progress_deadline.is_some() || self.on_failure.is_some()
    }

    /// Unix seconds.
    pub fn restart_at(&self) -> Option<i64> {
        Some(self.restart_at.as_deref()?.parse::<Timestamp>().ok()?.as_second())
    }

    /// Whether anything judges a new revision, or holds it half-way.
    pub fn has_checks(&self) -> bool {
        !self.steps.is_empty() || self.analysis.is_some()
    }

    /// Each with its field.
    pub fn analyses(&self) -> impl Iterator<Item = (String, &Analysis)> {
        let of_steps = self.steps.iter().enumerate().filter_map(|(index, step)| {
            Some((format!("spec.rollout.steps[{index}].analysis"), step.analysis.as_ref()?))
        });
        of_steps.chain(self.analysis.iter().map(|it| ("spec.rollout.analysis".into(), it)))
    }

    pub fn history_limit(&self) -> usize {
        self.history_limit.map_or(10, count) as usize
    }
}

impl Step {
    /// Of a valid step.
    pub fn kind(&self) -> StepKind<'_> {
        match self {
            Self { pods: Some(pods), .. } => StepKind::Pods(count(*pods)),
            Self { groups: Some(groups), .. } => StepKind::Groups(count(*groups)),
            Self { analysis: Some(analysis), .. } => StepKind::Analysis(analysis),
            Self { pause, .. } => StepKind::Pause(pause.as_ref().and_then(|pause| seconds(&pause.duration))),
        }
    }
}

impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let plural = |count| if count == 1 { "" } else { "s" };
        match self.kind() {
            StepKind::Pods(count) => write!(f, "update {count} pod{}", plural(count)),
            StepKind::Groups(count) => write!(f, "update {count} group{}", plural(count)),
            StepKind::Pause(None) => write!(f, "pause until promoted"),
            StepKind::Pause(Some(seconds)) => write!(f, "pause for {}", duration::format_seconds(seconds)),
            StepKind::Analysis(analysis) => write!(f, "{} analysis", analysis.provider()),
        }
    }
}

impl Analysis {
    pub fn provider(&self) -> &'static str {
        match self {
            Self { prometheus: Some(_), .. } => "prometheus",
            Self { web: Some(_), .. } => "web",
            Self { job: Some(_), .. } => "job",
            _ => "shared",
        }
    }

    pub fn count(&self) -> u32 {
        self.count.map_or(1, count)
    }

    pub fn failure_limit(&self) -> u32 {
        self.failure_limit.map_or(0, count)
    }

    pub fn inconclusive_limit(&self) -> u32 {
        self.inconclusive_limit.map_or(0, count)
    }

    pub fn consecutive_error_limit(&self) -> u32 {
        self.consecutive_error_limit.map_or(4, count)
    }

    pub fn interval_seconds(&self) -> i64 {
        seconds(&self.interval).unwrap_or(30)
    }

    pub fn timeout_seconds(&self) -> i64 {
        seconds(&self.timeout).unwrap_or(if self.job.is_some() { 600 } else { 10 })
    }
}

/// What the annotation `operator.m3db.io/rollout` can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Steering {
    /// Ends a pause, or passes over an analysis.
    Promote,
    /// Passes over every step that is left.
    PromoteAll,
    /// Returns the pods to the last revision that completed.
    Abort,
    /// Takes up a rollout that failed or was aborted, or takes an inconclusive analysis again.
    Retry,
}

impl Steering {
    pub const ALL: [Self; 4] = [Self::Promote, Self::PromoteAll, Self::Abort, Self::Retry];

    pub fn name(self) -> &'static str {
        match self {
            Self::Promote => "promote",
            Self::PromoteAll => "promote-all",
            Self::Abort => "abort",
            Self::Retry => "retry",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|steering| steering.name() == name)
    }
}
