//! The NetworkPolicy that `spec.networkPolicy` asks for.

use std::sync::Arc;

use super::ensure;
use crate::api::names;
use crate::plan::input::view::PolicyView;
use crate::plan::output::{Action, Kind, Object, PlanBuilder};
use crate::plan::state::ClusterState;
use crate::render::network_policy::network_policy;

pub fn plan(state: &ClusterState, out: &mut PlanBuilder) {
    let (snapshot, have) = (state.snapshot, find(state));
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

/// Under an invalid spec, whose `networkPolicy` may be missing only because it cannot be read.
pub fn create_missing(state: &ClusterState, out: &mut PlanBuilder) {
    let wanted = network_policy(&state.snapshot.cluster, &state.snapshot.operator_namespace);
    wanted.into_iter().for_each(|wanted| _ = ensure::exists(find(state), || Object::NetworkPolicy(wanted), out));
}

fn find<'a>(state: &ClusterState<'a>) -> Option<&'a Arc<PolicyView>> {
    let name = names::node_service(state.snapshot.cluster.name());
    state.snapshot.objects.network_policies.iter().find(|it| it.meta.name == name)
}
