//! Nodes read etcd's certificate only at start, so a rotated one is a pending update.

use super::action::{Kind, Purpose};
use super::draft::{Blocked, Halt, PlanBuilder};
use super::fleet::ClusterState;
use crate::api::{Gate, names};
use crate::render::metadata::MarkChanges;

/// A pod that is made without the Secret cannot start.
pub(super) fn unusable(state: &ClusterState) -> Option<Blocked> {
    let why = state.snapshot.certificate.as_ref()?.as_ref().err()?;
    let (field, name) = ("spec.etcd.tlsSecretName", state.snapshot.cluster.spec.etcd_secret()?);
    let advice = "Create the Secret with the keys ca.crt, tls.crt and tls.key, or wait for whatever issues it.";
    Some(Blocked::new(Gate::EtcdSecretUsable, field, format!("{field} names {name}, {why}"), advice))
}

pub(super) fn plan(state: &ClusterState, out: &mut PlanBuilder) -> Result<(), Halt> {
    out.block_all(unusable(state));
    let Some(digest) = state.snapshot.certificate_digest() else { return Ok(()) };
    let mut outcome = Ok(());
    for (_, set) in state.sets().filter(|(_, set)| set.meta.annotation(names::CERTIFICATE) != Some(digest)) {
        let mut changes = MarkChanges::default().annotate(names::CERTIFICATE, Some(digest));
        if set.meta.annotation(names::CERTIFICATE).is_some() {
            changes = changes.annotate(names::RESTART_FOR, Some("a rotated etcd certificate"));
        }
        out.mark(Kind::Set.target(&set.meta), changes, Purpose::Progress, "note the certificate for etcd");
        outcome = Err(Halt::Certificate);
    }
    outcome
}
