//! Kubernetes lets a pod's creator use any ServiceAccount of its namespace, and here the creator is the operator.

use serde_json::Value;

use super::Invalid;
use crate::api::{Analysis, Spec, names};

/// The fields that would run a pod under this account, or under the one by which the operator asks kubelets.
pub fn uses_of_account(spec: &Spec, account: &str) -> Vec<Invalid> {
    let own = refusal("spec.serviceAccountName".into(), &spec.service_account_name, account);
    let jobs = spec.rollout().analyses().flat_map(|(at, analysis)| uses_in_analysis(&at, analysis, account));
    own.into_iter()
        .chain(jobs)
        .chain(uses_in_pod("spec.podTemplate.spec", spec.pod_template.get("spec"), account))
        .collect()
}

pub(super) fn uses_in_analysis(at: &str, analysis: &Analysis, account: &str) -> Vec<Invalid> {
    let pod = analysis.job.as_ref().and_then(|job| job.spec.pointer("/template/spec"));
    uses_in_pod(&format!("{at}.job.spec.template.spec"), pod, account)
}

fn uses_in_pod(at: &str, pod: Option<&Value>, account: &str) -> Vec<Invalid> {
    let refused = |field: &str| refusal(format!("{at}.{field}"), pod?[field].as_str()?, account);
    ["serviceAccountName", "serviceAccount"].into_iter().filter_map(refused).collect()
}

fn refusal(field: String, named: &str, account: &str) -> Option<Invalid> {
    let problem = || format!("names {named}, which is the operator's own account and has its rights; use another");
    (named == account || named == names::stats_account(account)).then(|| Invalid::new(field, problem()))
}
