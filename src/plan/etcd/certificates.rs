//! The two Secrets. A member reads its own certificate anew for each connection, and everybody reads the authority and
//! a client's certificate only at start.

use crate::api::{Etcd as Spec, names};
use crate::plan::input::view::Meta;
use crate::plan::output::{Kind, PlanBuilder, Purpose, TierAction};
use crate::plan::state::ClusterState;
use crate::plan::state::etcd::{Etcd, terms_of, token_of};
use crate::render::etcd::WantedEtcd;
use crate::render::etcd_record::Terms;
use crate::render::metadata::MarkChanges;

const YEAR: i64 = 365 * 86_400;
const AUTHORITY_LASTS: i64 = 10 * YEAR;
/// Time enough to approve the restarts.
const AUTHORITY_RENEWED_BEFORE: i64 = YEAR;

/// Returns the members' terms, unless a pod that started now could not rely on them.
pub fn plan(state: &ClusterState, etcd: &Etcd, wanted: Option<&WantedEtcd>, out: &mut PlanBuilder) -> Option<Terms> {
    if wanted.is_none() && etcd.record.is_none() && etcd.members.iter().all(|it| it.seat.set.is_none()) {
        return None;
    }
    let (cluster, have) = (state.snapshot.cluster.name(), etcd.secret.and_then(terms_of));
    let terms = next_terms(state, etcd, have, wanted);
    if have != Some(terms) {
        issue(names::etcd_record(cluster), etcd.secret, terms, out);
        // A renewal that is refused must not stop repairs.
        return have.filter(|have| have.fence() == terms.fence());
    }
    out.wake_at(renewal(terms).min(terms.authority_ends - AUTHORITY_RENEWED_BEFORE));
    let name = names::etcd_client_secret(cluster);
    let secret = state.snapshot.objects.secrets.iter().map(AsRef::as_ref).find(|it| it.name == name);
    let is_damaged = state.etcd_in_use().is_some() && matches!(state.snapshot.certificate, Some(Err(_)));
    if secret.and_then(terms_of) != Some(terms.of_clients()) || is_damaged {
        issue(name, secret, terms.of_clients(), out);
    }
    nudge_kubelets(etcd, terms, out);
    Some(terms)
}

fn issue(name: String, secret: Option<&Meta>, terms: Terms, out: &mut PlanBuilder) {
    out.act(TierAction::Issue { name, target: secret.map(|it| Kind::Secret.target(it)), terms });
}

fn renewal(terms: Terms) -> i64 {
    terms.members_begin.midpoint(terms.members_end)
}

fn next_terms(state: &ClusterState, etcd: &Etcd, have: Option<Terms>, wanted: Option<&WantedEtcd>) -> Terms {
    let now = state.snapshot.now;
    let mut terms = have.unwrap_or(Terms { authority: now, ..Terms::default() });
    let of_claims = etcd.members.iter().filter_map(|it| token_of(it.claim?)).max();
    let token = etcd.record.map(|it| it.token).or(of_claims).or(have.map(|it| it.token)).unwrap_or(now);
    let lasted = terms.members_end.saturating_sub(terms.members_begin);
    let so_far = Some(lasted).filter(|it| Spec::LIFETIMES.contains(it));
    let lifetime = wanted.and_then(|it| it.spec.certificate_seconds()).or(so_far).unwrap_or(YEAR);
    let is_authority_due = now >= terms.authority_ends.saturating_sub(AUTHORITY_RENEWED_BEFORE);
    if is_authority_due {
        (terms.earlier_authority_ends, terms.authority_ends) = (terms.authority_ends, now + AUTHORITY_LASTS);
    }
    if is_authority_due || token != terms.token || lifetime != lasted || now >= renewal(terms) {
        (terms.token, terms.members_begin, terms.members_end) = (token, now, now + lifetime);
    }
    terms
}

/// A kubelet fetches a changed Secret when its pod changes, and otherwise only after a minute or two.
fn nudge_kubelets(etcd: &Etcd, terms: Terms, out: &mut PlanBuilder) {
    let end = terms.members_end.to_string();
    for pod in etcd.members.iter().filter_map(|it| it.seat.live_pod()) {
        if pod.meta.created < terms.members_begin && pod.meta.annotation(names::TERMS) != Some(&end) {
            let changes = MarkChanges::default().annotate(names::TERMS, Some(&end));
            out.mark(Kind::Pod.target(&pod.meta), changes, Purpose::Identity, "have it fetch its new certificate");
        }
    }
}
