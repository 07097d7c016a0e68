//! The NetworkPolicy that `spec.networkPolicy` asks for.

use super::ensure;
use crate::api::names;
use crate::plan::output::{Action, Kind, Object, PlanBuilder};
use crate::plan::state::ClusterState;
use crate::render::network_policy::network_policy;

pub fn plan(state: &ClusterState, out: &mut PlanBuilder) {
    let (snapshot, name) = (state.snapshot, names::node_service(state.snapshot.cluster.name()));
    let have = snapshot.objects.network_policies.iter().find(|it| it.meta.name == name);
    let Some(wanted) = network_policy(&snapshot.cluster, &snapshot.operator_namespace) else {
        // A user's own may have the name and our labels.
        let ours = have.map(|it| &it.meta).filter(|meta| meta.owner.as_deref() == Some(snapshot.cluster.uid()));
        return ensure::gone(Kind::NetworkPolicy, ours, "the spec has no networkPolicy", out);
    };
    match ensure::exists(have, || Object::NetworkPolicy(wanted.clone()), out) {
        Some(have) if have.spec != wanted["spec"] => {
            out.act(Action::UpdateNetworkPolicy(Kind::NetworkPolicy.target(&have.meta), wanted["spec"].clone()));
        }
        Some(have) => ensure::owned(Kind::NetworkPolicy, &have.meta, out),
        None => {}
    }
}
