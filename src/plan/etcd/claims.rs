//! The members' volumes. One is made only for a member that is admitted, and given up only if it holds nothing that
//! the quorum lacks, or a person says so.

use super::founded::Founded;
use crate::api::quantity;
use crate::plan::input::view::{FaultKind, PodView};
use crate::plan::output::{Action, Exemption, Kind, Object, PlanBuilder, delete};
use crate::plan::state::BROKEN_FOR;
use crate::plan::state::etcd::Member;
use crate::plan::workloads::ensure;
use crate::render::etcd::claim;

pub fn plan(founded: &Founded, out: &mut PlanBuilder) {
    for member in &founded.etcd.members {
        if let Some(why) = reason_to_discard(founded, member) {
            ensure::gone(Kind::Claim, member.claim.map(|it| &it.meta), why, out);
            // The claim goes first, or the next pod would take it up again.
            let holder = member
                .seat
                .live_pod()
                .filter(|pod| (pod.machine.is_some() || pod.has_replace_consent()) && member.is_doomed());
            if let Some(pod) = holder {
                out.act_out_of_turn(delete(Kind::Pod.target(&pod.meta), why), Exemption::HasNoVote);
            }
        } else if member.claim.is_none() && founded.is_admitted(member) {
            out.act_all(create(founded, member));
        }
    }
}

/// Never for one that serves, which `membership` takes out in its turn.
fn reason_to_discard(founded: &Founded, member: &Member) -> Option<&'static str> {
    let has_quorum = founded.etcd.leader().is_some();
    match () {
        () if member.is_serving() => None,
        () if member.has_replace_consent() && (has_quorum || is_given_up(founded, member)) => {
            Some("it is to be replaced")
        }
        () if member.claim.is_none() && member.is_gone() => None,
        () if member.claim.is_some() && !member.has_own_claim => Some("it holds the data of an earlier etcd"),
        () if has_quorum && member.listed.is_none() => Some("it is no member of etcd"),
        () if member.finds_no_data() && !founded.is_admitted(member) => Some("its volume has lost etcd's data"),
        () if member.is_doomed() && (has_quorum || (founded.is_admitted(member) && member.claim.is_some())) => {
            Some("its claim is deleted")
        }
        // No other class can help a volume that was never made.
        () if founded.has_other_volume(member) && member.claim.is_some_and(|it| !it.is_bound) => {
            Some("it was never used")
        }
        () if has_quorum && keeps_failing(founded, member) => Some("it cannot run on its volume, and the others can"),
        () => None,
    }
}

/// Without a quorum, members that are well and wait for their turn must not all go at once.
fn is_given_up(founded: &Founded, member: &Member) -> bool {
    let is_alone = || founded.holders().all(|it| it.index == member.index || !it.has_replace_consent());
    let is_lasting = |pod: &PodView| !pod.is_ready && founded.state.snapshot.now >= pod.since + BROKEN_FOR;
    member.is_doomed() || member.seat.pod.is_some_and(|pod| is_lasting(pod) && (!pod.is_running || is_alone()))
}

/// As with a damaged database, or a volume on a machine that is gone.
fn keeps_failing(founded: &Founded, member: &Member) -> bool {
    let Some((pod, fault)) = member.seat.live_pod().zip(member.seat.fault()) else { return false };
    let is_spec_proven = || founded.etcd.voters().any(|it| it.is_serving() && !founded.is_outdated(it));
    member.is_voter()
        && (fault.kind.is_crash() || fault.kind == FaultKind::Unschedulable)
        && founded.state.snapshot.now >= pod.since + BROKEN_FOR
        && founded.wanted.is_some()
        && !founded.is_outdated(member)
        // No other member may try the spec while this one is down, and its volume may be what keeps it down.
        && (fault.kind == FaultKind::Unschedulable || is_spec_proven())
}

/// Without a valid spec, it is like the others.
fn create(founded: &Founded, member: &Member) -> Option<Action> {
    let like_the_others = || {
        let other = founded.etcd.members.iter().find_map(|it| it.claim)?;
        Some((quantity::format(other.requested?), other.class.as_deref()))
    };
    let wanted = founded.wanted.map(|it| (it.spec.volume_size().to_owned(), it.storage_class()));
    let (size, class) = wanted.or_else(like_the_others)?;
    let manifest = claim(&founded.state.snapshot.cluster, member.index, founded.record.token, (&size, class));
    Some(Action::Create(Object::OfTier(Kind::Claim, manifest)))
}
