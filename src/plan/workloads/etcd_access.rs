//! Nodes read etcd's certificate and its members only at start, so a rotated one, or more of them, is a pending update.

use crate::api::names;
use crate::plan::gates;
use crate::plan::output::{Action, Halt, Kind, PlanBuilder, Purpose};
use crate::plan::state::ClusterState;
use crate::render::metadata::MarkChanges;

pub fn plan(state: &ClusterState, out: &mut PlanBuilder) -> Result<(), Halt> {
    out.block_all(gates::unusable_certificate(state));
    let Some(digest) = state.snapshot.certificate_digest() else { return Ok(()) };
    let managed = state.snapshot.desired.iter().find_map(|it| it.etcd());
    let members = managed.filter(|_| state.snapshot.cluster.spec.manages_etcd()).map(|it| it.spec.members());
    let mut outcome = Ok(());
    for (_, set) in state.sets() {
        let certificate = set.meta.annotation(names::CERTIFICATE);
        let known = set.meta.annotation(names::ETCD_MEMBERS).and_then(|it| it.parse().ok());
        let (changes, why, what) = if certificate != Some(digest) {
            let changes = MarkChanges::default().annotate(names::CERTIFICATE, Some(digest));
            (changes, certificate.map(|_| names::FOR_A_CERTIFICATE), "note the certificate for etcd")
        } else if let Some(members) = members.filter(|_| members != known) {
            let changes = MarkChanges::default().annotate(names::ETCD_MEMBERS, Some(&members.to_string()));
            let has_grown = known.is_some_and(|known| known < members) && !set.needs_restart();
            (changes, has_grown.then_some("the further members of etcd"), "note the size of etcd")
        } else {
            continue;
        };
        let changes = if why.is_some() { changes.annotate(names::RESTART_FOR, why) } else { changes };
        let target = Kind::Set.target(&set.meta);
        let note = Action::Mark { target, changes, purpose: Purpose::Progress, what };
        if !state.is_refused(&note) {
            outcome = Err(Halt::Certificate);
        }
        out.act(note);
    }
    outcome
}
