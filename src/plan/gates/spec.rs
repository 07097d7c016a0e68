//! Whether the spec can be acted on at all.

use crate::api::{Gate, Invalid};
use crate::plan::output::{Blocked, Kind, Verdict};
use crate::plan::state::ClusterState;

pub fn invalid(gate: Gate, invalid: &Invalid) -> Blocked {
    Blocked::new(gate, &invalid.field, invalid.to_string(), format!("Correct {}.", invalid.field))
}

pub fn legacy_operator_stopped(state: &ClusterState) -> Verdict {
    state.gate(state.snapshot.legacy_operator.as_ref().map(|pod| {
        let (namespace, name) = pod.split_once('/').unwrap_or_default();
        let set = name.rsplit_once('-').map_or(name, |(set, _)| set);
        Blocked::new(
            Gate::LegacyOperatorStopped,
            format!("pod/{name}"),
            format!("m3db-operator 0.14 or older still runs as {pod}, so this operator only gives pods their host IDs"),
            format!("Stop it: kubectl -n {namespace} delete statefulset {set}"),
        )
    }))
}

/// A pod that is made without the Secret cannot start.
pub fn unusable_certificate(state: &ClusterState) -> Option<Blocked> {
    let why = state.snapshot.certificate.as_ref()?.as_ref().err()?;
    let cluster = &state.snapshot.cluster;
    let Some(name) = cluster.spec.own_etcd_secret() else {
        let object = Kind::Secret.named(&cluster.etcd_secret()?);
        return Some(Blocked::waiting(Gate::EtcdSecretUsable, &object, format!("the pods need {object}, {why}")));
    };
    let field = "spec.etcd.tlsSecretName";
    let advice = "Create the Secret with the keys ca.crt, tls.crt and tls.key, or wait for whatever issues it.";
    Some(Blocked::new(Gate::EtcdSecretUsable, field, format!("{field} names {name}, {why}"), advice))
}
