//! The forms of `spec.rollout` that a cluster can have.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use k8s_openapi::jiff::Timestamp;
use m3db_operator::api::{Analysis, OnFailure, Pause, PrometheusQuery, Rollout, Step, Trigger};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Policy {
    pub is_automatic: bool,
    pub steps: Steps,
    /// 0 leaves it unset.
    pub max_unavailable: u32,
    /// Of a minute.
    pub has_deadline: bool,
    pub rolls_back: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Steps {
    #[default]
    None,
    /// One pod, a timed pause, an analysis of two measurements, and one group.
    Canary,
    /// One pod, and a pause until it is promoted.
    Manual,
    /// One group, an analysis, every group, and an analysis.
    ByGroup,
    /// One pod, and beside it an analysis of two measurements.
    Background,
}

impl Policy {
    pub fn spec(self, restart_at: Option<i64>) -> Option<Box<Rollout>> {
        let pods = |count| Step { pods: Some(count), ..Default::default() };
        let groups = |count| Step { groups: Some(count), ..Default::default() };
        let pause = |length: Option<&str>| Step {
            pause: Some(Pause { duration: length.map(Into::into) }),
            ..Default::default()
        };
        let analysis = |count| {
            let prometheus = Some(PrometheusQuery { query: "errors".into(), ..Default::default() });
            let analysis = Analysis { prometheus, max: Some(0.0), count: Some(count), ..Default::default() };
            Step { analysis: Some(Analysis { interval: Some("2s".into()), ..analysis }), ..Default::default() }
        };
        let rollout = Rollout {
            analysis: analysis(2).analysis.filter(|_| self.steps == Steps::Background),
            windows: Vec::new(),
            trigger: self.is_automatic.then_some(Trigger::Automatic),
            max_unavailable: (self.max_unavailable > 0).then(|| IntOrString::Int(self.max_unavailable.cast_signed())),
            progress_deadline: self.has_deadline.then(|| "1m".into()),
            on_failure: self.rolls_back.then_some(OnFailure::Rollback),
            restart_at: restart_at.and_then(|at| Timestamp::from_second(at).ok()).map(|at| at.to_string()),
            history_limit: (self != Self::default()).then_some(2),
            steps: match self.steps {
                Steps::None => vec![],
                Steps::Canary => vec![pods(1), pause(Some("3s")), analysis(2), groups(1)],
                Steps::Background => vec![pods(1)],
                Steps::Manual => vec![pods(1), pause(None)],
                Steps::ByGroup => vec![groups(1), analysis(1), groups(5), analysis(1)],
            },
        };
        (rollout != Rollout::default()).then(|| rollout.into())
    }
}
