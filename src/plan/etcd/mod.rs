//! The managed etcd. It is mended while nothing that needs etcd can answer, so no stage here asks for the topology.

mod certificates;
mod claims;
mod founded;
mod membership;
mod moving;
mod pods;
mod record;
mod recovery;
mod report;
mod space;

use crate::api::EtcdStatus;
use crate::plan::output::{Halt, PlanBuilder};
use crate::plan::state::ClusterState;
use founded::Founded;

/// A node that starts without etcd only waits or crashes, and pods would hide that a cluster is applied anew over its claims.
pub fn comes_first(state: &ClusterState) -> Result<(), Halt> {
    let is_awaited = state.snapshot.cluster.spec.manages_etcd() && state.snapshot.topology.is_err();
    if is_awaited && state.snapshot.objects.sets.is_empty() { Err(Halt::NoEtcdYet) } else { Ok(()) }
}

/// `may_found` is false for a spec that is refused as a whole.
pub fn plan(state: &ClusterState, may_found: bool, out: &mut PlanBuilder) -> Option<EtcdStatus> {
    moving::spend_consent(state, out);
    let etcd = state.etcd.as_ref()?;
    if moving::is_unwanted(state, etcd, out) {
        return None;
    }
    let wanted = state.snapshot.desired.iter().find_map(|it| it.etcd()).filter(|_| may_found);
    let terms = certificates::plan(state, etcd, wanted, out);
    let record = terms.and_then(|terms| record::keep(state, etcd, wanted, terms, out));
    let Some((terms, record)) = terms.zip(record) else { return report::unfounded(state, wanted, out) };
    let founded = Founded { state, etcd, record, terms, wanted };
    let is_counted = pods::plan(&founded, out);
    claims::plan(&founded, out);
    match etcd.leader() {
        Some(leader) => {
            membership::plan(&founded, leader, is_counted, out);
            space::plan(&founded, out);
            moving::plan(&founded, leader, out);
        }
        None => recovery::plan(&founded, out),
    }
    Some(report::status(&founded, out))
}
