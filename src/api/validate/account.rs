//! Kubernetes lets a pod's creator use any ServiceAccount of its namespace, and here the creator is the operator.

use serde_json::Value;

use super::Invalid;
use crate::api::Spec;

/// The fields that would run a pod under this account.
pub fn uses_of_account(spec: &Spec, account: &str) -> Vec<Invalid> {
    let template = ("spec.podTemplate.spec".to_owned(), spec.pod_template.get("spec"));
    let jobs = spec.rollout().steps.iter().enumerate().filter_map(|(index, step)| {
        let job = step.analysis.as_ref()?.job.as_ref()?;
        Some((
            format!("spec.rollout.steps[{index}].analysis.job.spec.template.spec"),
            job.spec.pointer("/template/spec"),
        ))
    });
    let mut fields =
        Vec::from_iter((spec.service_account_name == account).then(|| "spec.serviceAccountName".to_owned()));
    for (at, pod) in jobs.chain([template]) {
        let names_it = |field: &&str| pod.unwrap_or(&Value::Null)[field] == account;
        fields.extend(
            ["serviceAccountName", "serviceAccount"].into_iter().filter(names_it).map(|it| format!("{at}.{it}")),
        );
    }
    let problem = format!("names {account}, which is the operator's own account and has its rights; use another");
    fields.into_iter().map(|field| Invalid::new(field, &problem)).collect()
}
