//! What a pod's status says about its health.

use kube::api::DynamicObject;
use serde_json::Value;

use super::crash;
use super::fields::{self, condition, has_volume_check, items, meta, mounted_config, our_key, seconds, text};
use crate::api::{Tier, names, quantity};
use crate::plan::view::{Fault, FaultKind, PodView, VolumeCheck};
use crate::plan::{PullOutcome, PullView};
use crate::render::etcd::HAS_NO_DATA;
use crate::render::pull::images;

const IMAGE_REASONS: [&str; 4] = ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
const START_REASONS: [&str; 3] = ["CreateContainerConfigError", "CreateContainerError", "RunContainerError"];

pub fn pod(object: &DynamicObject) -> PodView {
    let (spec, status) = (&object.data["spec"], &object.data["status"]);
    let meta = meta(object, our_key);
    let set = meta.container();
    let named = |list: &str, name: &str| {
        items(&status[list]).find(|container| container["name"] == name).unwrap_or(&Value::Null)
    };
    let (database, checker) = (named("containerStatuses", set), named("initContainerStatuses", names::VOLUME_CHECK));
    // The database's message may be the end of its log, in which a client's text must not pass for a verdict.
    let is_the_hooks = |text: &&str| {
        [names::VOLUME_LOST, names::VOLUME_UNUSABLE].iter().any(|it| text.trim_end().ends_with(it))
            && text.lines().count() == 1
    };
    let verdict = refusal(checker).or_else(|| refusal(database).filter(is_the_hooks));
    let restarts: i32 = fields::read(&database["restartCount"]);
    let check = match () {
        () if meta.tier() == Some(Tier::Etcd) && lacks_etcd_data(database) => VolumeCheck::Failed,
        () if !has_volume_check(spec) => VolumeCheck::Absent,
        () if verdict.is_some_and(|text| text.contains(names::VOLUME_LOST)) => VolumeCheck::Failed,
        () if checker["state"]["terminated"]["exitCode"] == 0 => VolumeCheck::Passed,
        () => VolumeCheck::Pending,
    };
    let (ready, gate) = (condition(object, "Ready"), condition(object, names::IN_STEP));
    let changed = seconds(&ready["lastTransitionTime"]);
    let is_ready = ready["status"] == "True";
    let containers = items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]));
    // A process that ends because we asked it to may have to wait before it starts again.
    let was_asked = meta.annotation(names::RESTART_PROCESS) == Some(&restarts.to_string());
    let mut judged = containers.filter(|it| check != VolumeCheck::Failed && !(was_asked && it["name"] == set));
    let fault = unschedulable(object)
        .or_else(|| volume_fault(verdict?))
        .or_else(|| judged.find_map(|it| container_fault(it, set)));
    let limit = items(&spec["containers"]).find(|it| it["name"] == set).map(|it| &it["resources"]["limits"]["memory"]);
    PodView {
        revision: object
            .metadata
            .labels
            .as_ref()
            .and_then(|labels| labels.get("controller-revision-hash").cloned())
            .unwrap_or_default(),
        config: mounted_config(spec),
        images: images(spec),
        memory_limit: limit.and_then(|it| quantity::bytes(quantity::millis(it.as_str()?)?)),
        machine: text(&spec["nodeName"]),
        ip: text(&status["podIP"]),
        is_running: database["state"]["running"].is_object(),
        restarts,
        started: seconds(&database["state"]["running"]["startedAt"]).unwrap_or(meta.created),
        gate_opened_for: gate["message"].as_str().filter(|_| gate["status"] == "True").and_then(run_in_step),
        is_ready,
        // The condition is first written, as false, when the pod starts.
        was_ever_ready: is_ready
            || changed.zip(seconds(&status["startTime"])).is_some_and(|(changed, start)| changed > start + 1),
        since: changed.unwrap_or(meta.created),
        check,
        is_checking: checker["state"]["running"].is_object(),
        defaults: fields::defaults(spec),
        restarts_on_request: fields::restarts_on_request(spec),
        fault,
        meta,
    }
}

fn run_in_step(message: &str) -> Option<i32> {
    message.strip_prefix(names::IN_STEP_AT)?.parse().ok()
}

fn lacks_etcd_data(container: &Value) -> bool {
    let state = if container["state"]["waiting"].is_object() { "lastState" } else { "state" };
    container[state]["terminated"]["message"].as_str().is_some_and(|log| HAS_NO_DATA.iter().any(|it| log.contains(it)))
}

/// What the container last said against its volume, unless it has got past that since.
fn refusal(container: &Value) -> Option<&str> {
    let verdicts = [names::VOLUME_LOST, names::VOLUME_UNUSABLE, names::VOLUME_FOREIGN];
    let said = |state: &str| {
        let message = container[state]["terminated"]["message"].as_str();
        message.filter(|text| verdicts.iter().any(|verdict| text.contains(verdict)))
    };
    let has_recovered = container["ready"] == true || container["state"]["terminated"]["exitCode"] == 0;
    said("state").or(said("lastState").filter(|_| !has_recovered))
}

fn volume_fault(verdict: &str) -> Option<Fault> {
    if let Some((_, id)) = verdict.split_once(names::VOLUME_FOREIGN) {
        return Some(Fault { kind: FaultKind::ForeignVolume, message: id.trim().into() });
    }
    let message = "the pod's user cannot read or write it".into();
    verdict.contains(names::VOLUME_UNUSABLE).then_some(Fault { kind: FaultKind::UnusableVolume, message })
}

fn unschedulable(object: &DynamicObject) -> Option<Fault> {
    let scheduled = condition(object, "PodScheduled");
    // What follows the first sentence is the scheduler's own bookkeeping.
    let message = scheduled["message"].as_str().unwrap_or_default().split(" preemption:").next().unwrap_or_default();
    let message = message
        .trim_end_matches([',', '.'])
        .trim_end_matches("no new claims to deallocate")
        .trim_end_matches([' ', '.']);
    (scheduled["reason"] == "Unschedulable").then(|| Fault { kind: FaultKind::Unschedulable, message: message.into() })
}

/// The message stays the same as a container goes round its loop, so that status does too.
fn container_fault(container: &Value, main: &str) -> Option<Fault> {
    let (name, state) = (container["name"].as_str().unwrap_or_default(), &container["state"]);
    let reason = state["waiting"]["reason"].as_str().unwrap_or_default();
    let fault = |kind, message| Some(Fault { kind, message });
    if IMAGE_REASONS.contains(&reason) {
        return fault(FaultKind::ImagePull, container["image"].as_str().unwrap_or_default().to_owned());
    }
    if START_REASONS.contains(&reason) {
        return fault(
            FaultKind::CrashLoop,
            format!("container {name}: {}", state["waiting"]["message"].as_str().unwrap_or(reason)),
        );
    }
    let has_failed =
        |ended: &&Value| ended["exitCode"].as_i64().is_some_and(|code| code != 0) && container["restartCount"] != 0;
    let is_backing_off = |ended: &&Value| ended["exitCode"].is_i64() && reason == "CrashLoopBackOff";
    let ended = Some(&state["terminated"])
        .filter(has_failed)
        .or(Some(&container["lastState"]["terminated"]).filter(is_backing_off))?;
    Some(crash::fault(name, ended, name == main))
}

/// The pod of a Job that pulls images.
pub fn pull(object: &DynamicObject) -> PullView {
    let status = &object.data["status"];
    let waits_for =
        |container: &Value, reasons: &[&str]| reasons.iter().any(|it| container["state"]["waiting"]["reason"] == *it);
    let containers = || items(&status["containerStatuses"]);
    let is_pulling = containers().next().is_none()
        || containers().any(|it| waits_for(it, &["ContainerCreating", "PodInitializing"]));
    let outcome = match containers().find(|it| waits_for(it, &IMAGE_REASONS)) {
        Some(container) => PullOutcome::Failed(fields::read(&container["image"])),
        None if is_pulling && status["phase"] != "Failed" => PullOutcome::Pending,
        None => PullOutcome::Over,
    };
    PullView { meta: meta(object, |_| false), outcome }
}
