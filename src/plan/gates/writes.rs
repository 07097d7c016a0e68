//! Whether Kubernetes and M3 take what we write.

use crate::api::{Gate, names};
use crate::plan::output::{Action, Blocked, EtcdCall, Kind, Object, Target, TierAction};
use crate::plan::state::{Ask, ClusterState};

pub fn write_refused(state: &ClusterState, action: &Action) -> Option<Blocked> {
    let refusal = state.refusal(action)?;
    let message = format!("cannot {action}: {}", refusal.message);
    let blocked = |advice| Blocked::new(Gate::WriteAccepted, action.object(), message, advice);
    Some(match refusal.is_final {
        // Any change of the resource's annotations ends the backoff. This one does nothing else.
        true => {
            let advice = match action {
                Action::Create(Object::NetworkPolicy(_))
                | Action::UpdateNetworkPolicy(..)
                | Action::Own(Target { kind: Kind::NetworkPolicy, .. })
                | Action::Delete { target: Target { kind: Kind::NetworkPolicy, .. }, .. } => {
                    "The operator may write NetworkPolicies only with the chart value networkPolicies: true. \
                     Once the cause is removed, have it try at once"
                }
                Action::Tier(TierAction::Issue { .. }) => {
                    "A managed etcd needs the chart values readSecrets and writeSecrets. Set both to true, or give \
                     spec.etcdEndpoints. Once the cause is removed, have it try at once"
                }
                Action::Tier(TierAction::Call { call: EtcdCall::Reclaim, .. }) => {
                    "If the keys themselves fill etcd, raise spec.etcd.storage.size. To have the operator try at once"
                }
                _ => "Remove the cause. The operator tries ever more seldom; to have it try at once",
            };
            let tries = state.snapshot.cluster.annotation(names::TRY_AGAIN).and_then(|it| it.parse::<u32>().ok());
            state
                .asking(Ask::TryAgain(&tries.unwrap_or(0).wrapping_add(1).to_string()), blocked(advice))
                .stalled_if(true)
        }
        false => blocked("The operator keeps trying."),
    })
}
