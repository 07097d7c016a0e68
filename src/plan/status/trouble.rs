//! Trouble that no action of ours ends: it is named in status, with what a person can do.

use super::{disks, spread};
use crate::api::{Gate, names};
use crate::m3::placement::ShardState;
use crate::plan::gates;
use crate::plan::input::Coordinators;
use crate::plan::input::view::{FaultKind, PodView, VolumeCheck};
use crate::plan::output::{Blocked, Kind, PlanBuilder};
use crate::plan::state::{
    Ask, BROKEN_FOR, ClusterState, Group, MACHINE_UNREADY_FOR, Slot, dedicated, machines, updates,
};

pub fn health(state: &ClusterState, out: &mut PlanBuilder) {
    for group in &state.groups {
        let is_expected = |slot: &&Slot| {
            // One that is left from an earlier size, and cannot stop, is in the way of growth.
            slot.member.is_some()
                || (slot.ordinal < group.size() && (slot.ordinal < group.replicas() || slot.pod.is_some()))
        };
        let is_down =
            |slot: &&Slot| slot.is_lost || !(slot.is_up() || (slot.member.is_none() && slot.health.is_some()));
        for slot in group.slots.iter().filter(is_expected).filter(is_down) {
            out.block(pod_trouble(state, group, slot));
        }
        out.block_all(gates::shards_moving(group));
    }
    if state.replicas() < 3
        && state.placement.is_some_and(|it| !it.in_first_bootstrap())
        && gates::no_shards_moving(state).is_err()
    {
        out.notice("With fewer than three replicas, writes to a moving shard fail.".into());
    }
    // Before a pod runs there is no coordinator to ask, which is no fault where etcd is not ours to read.
    let expects_coordinator = state.was_initialised || state.slots().any(|slot| slot.health.is_some());
    if state.distrust.is_some()
        || state
            .snapshot
            .desired
            .as_ref()
            .as_ref()
            .is_ok_and(|it| expects_coordinator || !it.config.etcd_endpoints.is_empty())
    {
        out.block_all(gates::topology_unknown(state));
    }
    if state.snapshot.topology.as_ref().is_ok_and(|topology| topology.is_full) && state.etcd_in_use().is_none() {
        let advice = "Compact and defragment etcd, or raise its quota; then run `etcdctl alarm disarm`.";
        out.block(Blocked::new(Gate::EtcdHasSpace, "etcd", "etcd has reached its quota, and takes no write", advice));
    }
    out.notice_all(spread::notice(state));
    disks::warn(state, out);
    if let Some(why) = state.topology.and_then(|topology| topology.detour.as_ref()) {
        out.notice(format!("The operator works through a coordinator, which is slower: {why}."));
    }
    match &state.snapshot.probes.coordinators {
        // One that has just been added takes a moment to reach every node.
        _ if dedicated::have_newcomer(state) => {}
        Coordinators::Down(why) if state.is_healthy() => out.block(gates::coordinator_trouble(why)),
        _ => out.block_all(gates::coordinators_connected(state).err()),
    }
}

fn pod_trouble(state: &ClusterState, group: &Group, slot: &Slot) -> Blocked {
    let warning = |uid: &String| state.snapshot.warnings.get(uid);
    let claim_warning = slot.claim.filter(|claim| !claim.is_bound).map(|claim| {
        let why = warning(&claim.meta.uid).map(|why| format!(": {why}")).unwrap_or_default();
        format!("; {} is not bound{why}", Kind::Claim.named(&claim.meta.name))
    });
    let Some(pod) = slot.pod else {
        return match group.set.and_then(|set| warning(&set.meta.uid)) {
            Some(why) => {
                let advice =
                    "Correct the spec and approve the update, or lift the quota or policy that refuses the pod.";
                Blocked::new(
                    Gate::PodNotBroken,
                    group.object(),
                    format!("{} cannot be created: {why}", slot.name),
                    advice,
                )
            }
            None => held_up(state, group, slot).unwrap_or_else(|| {
                Blocked::waiting(Gate::PodsRunning, slot.object(), format!("{} {}", slot.name, slot.trouble()))
            }),
        };
    };
    if let Some(blocked) = machine_gone(state, slot, pod) {
        return blocked;
    }
    // No correction of the spec helps a pod whose data is lost or given up, and the repair says what it waits for.
    let is_to_go = pod.meta.is_deleting || pod.check == VolumeCheck::Failed || pod.has_replace_consent();
    let Some(fault) = pod.fault.as_ref().filter(|_| !is_to_go) else {
        let why = warning(&pod.meta.uid).filter(|_| !pod.is_running).map(|why| format!(": {why}")).or(claim_warning);
        return Blocked::waiting(
            Gate::PodsRunning,
            slot.object(),
            format!("{} {}{}", slot.name, slot.trouble(), why.unwrap_or_default()),
        );
    };
    // The reason for a crash may have scrolled out of the little that Kubernetes keeps of the log.
    let kind = if fault.kind == FaultKind::CrashLoop && disks::is_full(state, slot) {
        FaultKind::DiskFull
    } else {
        fault.kind
    };
    let advice = match kind {
        FaultKind::Unschedulable => {
            let mut advice = "Make room for it, or correct the spec and approve the update.".to_owned();
            if slot.claim.is_some_and(|claim| claim.is_bound) {
                let discard = state.command(Ask::Replace(&slot.name));
                advice += &format!(" If its volume is on a machine that is gone for good, discard it: {discard}");
            }
            advice
        }
        FaultKind::ImagePull => "Correct spec.image or spec.imagePullSecrets, and approve the update.".into(),
        FaultKind::ForeignVolume => return foreign_volume(state, slot, &fault.message),
        FaultKind::UnusableVolume => "Its data is left as it is. Give the pod's user access to the volume, or correct \
                                      spec.podSecurityContext and approve the update."
            .into(),
        FaultKind::OutOfMemory => "Raise the memory in spec.containerResources, and approve the update.".into(),
        FaultKind::DiskFull if slot.has_volume => disks::cure(state).into(),
        FaultKind::DiskFull => "Free some of its machine's disk.".into(),
        FaultKind::CrashLoop => {
            // The database's is the default container, and a sidecar's fault names its own.
            let others =
                if fault.message.contains(&format!(" {} ", group.set_name)) { "" } else { " --all-containers" };
            let logs = format!("kubectl -n {} logs {}{others}", state.snapshot.cluster.namespace(), slot.name);
            format!("Find the cause with `{logs}`; then correct the spec and approve the update.")
        }
    };
    let what = kind.symptom();
    let message = format!("{} {what}: {}{}", slot.name, fault.message, claim_warning.unwrap_or_default());
    // A pipeline that has just deployed the correction must not take the old fault for its verdict.
    let is_being_cured = kind == FaultKind::DiskFull && disks::gets_room(state, group, slot);
    let is_stalled = state.snapshot.now >= pod.since + BROKEN_FOR
        && !is_being_cured
        && !updates::is_being_corrected(state, group, slot);
    Blocked::new(Gate::PodNotBroken, slot.object(), message, advice).stalled_if(is_stalled)
}

fn foreign_volume(state: &ClusterState, slot: &Slot, found: &str) -> Blocked {
    let claim = Kind::Claim.named(&names::claim(&slot.name));
    let message = format!("the volume of {claim} holds the data of another node, {found}");
    let advice = format!(
        "To delete the claim and get another volume, once this one is set to be retained: {}. \
         If that data is not needed: {} --overwrite",
        state.command(Ask::Replace(&slot.name)),
        state.annotate_command(&claim, names::EARLIER_HOST_IDS, found)
    );
    Blocked::new(Gate::VolumeIsOwn, slot.object(), message, advice)
}

/// In an ordered set, the pod in the way may itself be waiting for shards from a pod that is held up.
fn held_up(state: &ClusterState, group: &Group, slot: &Slot) -> Option<Blocked> {
    let first = group.slots.iter().find(|it| it.ordinal < slot.ordinal && group.is_held_up_by(it))?;
    let message = format!("Kubernetes does not create {} until {} is ready", slot.name, first.name);
    let advice = "If that never comes, set spec.parallelPodManagement to true.";
    let mut arriving = first.member.iter().flat_map(|it| &it.shards).filter(|it| it.state == ShardState::Initializing);
    let has_no_source = arriving.any(|shard| !shard.is_first_copy() && state.sources_of(shard.id) == Some(0));
    let is_lasting =
        first.pod.is_some_and(|pod| pod.fault.is_none() && state.snapshot.now >= pod.since + MACHINE_UNREADY_FOR);
    Some(Blocked::new(Gate::PodsCanBeCreated, slot.object(), message, advice).stalled_if(has_no_source && is_lasting))
}

fn machine_gone(state: &ClusterState, slot: &Slot, pod: &PodView) -> Option<Blocked> {
    let is_stranded = (pod.machine.is_some() || pod.fault.is_some()) && !pod.has_replace_consent();
    let (machine, _) = machines::gone_machine(state, slot).filter(|(_, for_long)| is_stranded && *for_long)?;
    let message = format!("{} cannot run: node {machine}, which had its volume, is gone", slot.name);
    let advice = "Bring the machine back, or add one that can mount the volume. \
                  To discard the volume and refill from the other replicas";
    Some(state.asking(Ask::Replace(&slot.name), Blocked::new(Gate::MachinePresent, slot.object(), message, advice)))
}

/// A topology that lags behind the copy or the claims looks just like one that has gone back.
pub fn is_distrust_new(state: &ClusterState) -> bool {
    let mut shown = state.snapshot.cluster.status.iter().flat_map(|status| &status.blockers);
    let is_shown = |blocked: Blocked| shown.any(|it| it.gate == blocked.gate.name());
    state.distrust.is_some() && !gates::topology_unknown(state).is_some_and(is_shown)
}
