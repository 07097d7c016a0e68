//! The kubelet: the volume check, starting and stopping the database, and a status that lags behind both.

use m3db_operator::api::names;
use m3db_operator::m3::namespace::Options;
use m3db_operator::plan::view::{Fault, FaultKind, PodView, VolumeCheck};

use super::{Disk, Event, Pod, Process, Seat, World};
use crate::manifest::{Release, SECOND_NAMESPACE};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    FailToPull,
    PassCheck,
    FailCheck,
    RefuseVolume(FaultKind),
    EndProcess,
    Start,
    CrashLoop,
    ReportReadiness,
    FinishEviction,
    Stop,
    Remove,
}

/// The rules of volume_check.sh.
fn passes_check(pod: &PodView, id: &str, disk: &Disk) -> bool {
    disk.mark.as_deref() == Some(id)
        || match pod.meta.annotation(names::VOLUME_STATE) {
            Some("new") => true,
            Some("unmarked") => disk.mark.is_none() && disk.has_files,
            _ => false,
        }
}

/// A volume that it can neither use nor call lost. The check of 0.15 knows of none.
fn refusal(pod: &PodView, id: &str, disk: &Disk) -> Option<FaultKind> {
    let may_go = |mark: &str| mark == id || pod.meta.lines(names::EARLIER_HOST_IDS).any(|earlier| earlier == mark);
    match disk.mark.as_deref() {
        _ if !pod.has_current_defaults() => None,
        _ if disk.is_locked => Some(FaultKind::UnusableVolume),
        Some(mark) if !may_go(mark) => Some(FaultKind::ForeignVolume),
        _ => None,
    }
}

impl World {
    pub(super) fn kubelet_due(&self, seat: Seat, pod: &Pod, events: &mut Vec<Event>) {
        let mut push = |step| events.push(Event::Kubelet(seat, step));
        if pod.is_being_evicted {
            push(Step::FinishEviction);
        }
        let Some(machine) = &pod.view.machine else { return };
        let is_reported = !pod.view.meta.is_deleting && !self.is_on_unnoticed_machine(pod);
        if pod.view.is_ready != self.passes_readiness_probe(seat) && is_reported {
            push(Step::ReportReadiness);
        }
        if self.dead_machine(machine).is_some() {
            return;
        }
        if pod.view.meta.is_deleting {
            push(if pod.process.is_some() { Step::Stop } else { Step::Remove });
        } else if pod.process.is_none() {
            self.next_start_step(seat, pod).into_iter().for_each(push);
        } else if pod.is_asked_to_restart() {
            push(Step::EndProcess);
        }
    }

    fn next_start_step(&self, seat: Seat, pod: &Pod) -> Option<Step> {
        let (view, disk) = (&pod.view, self.at(seat).disk()?);
        let fail_check = (view.check != VolumeCheck::Failed).then_some(Step::FailCheck);
        let refuse = |kind| view.fault.as_ref().is_none_or(|it| it.kind != kind).then_some(Step::RefuseVolume(kind));
        if !pod.has_passed_init {
            self.configs.iter().find(|config| config.meta.name == view.config)?;
            if pod.release == Release::Unpullable {
                return view.fault.is_none().then_some(Step::FailToPull);
            }
            let id = view.meta.annotation(names::POD_IDENTITY)?;
            return match refusal(view, id, disk) {
                Some(kind) => refuse(kind),
                None if passes_check(view, id, disk) && !disk.is_locked => Some(Step::PassCheck),
                None => fail_check,
            };
        }
        if disk.is_locked && view.has_current_defaults() {
            refuse(FaultKind::UnusableVolume)
        } else if disk.mark.is_none() || disk.is_locked {
            // The database container's own hook.
            fail_check
        } else if pod.release == Release::Crashing {
            view.fault.as_ref().is_none_or(|fault| fault.kind != FaultKind::CrashLoop).then_some(Step::CrashLoop)
        } else {
            (!self.etcd.is_down).then_some(Step::Start)
        }
    }

    pub(super) fn kubelet_step(&mut self, seat: Seat, step: Step) {
        let (now, is_ready, retention) = (self.now, self.passes_readiness_probe(seat), self.etcd.retention());
        // A node waits for a placement before it reads the namespaces.
        let retention = retention.filter(|_| self.etcd.placement.is_some());
        let hides_series = self.etcd.registry.namespaces.values().any(Options::hides_series_at_restart);
        let is_misled = self.etcd.older_members.is_some();
        let place = self.at_mut(seat);
        let unindexed = place.disk().filter(|_| hides_series).map_or(0, |disk| disk.shards);
        let Some(pod) = &mut place.pod else { return };
        let id = pod.view.meta.annotation(names::POD_IDENTITY).unwrap_or_default();
        let set_ready = |pod: &mut PodView, is_ready: bool| {
            pod.since = if pod.is_ready == is_ready { pod.since } else { now };
            pod.is_ready = is_ready;
            pod.was_ever_ready |= is_ready;
        };
        let fail = |pod: &mut PodView, kind, message: &str| {
            (pod.fault, pod.is_running) = (Some(Fault { kind, message: message.into() }), false);
            set_ready(pod, false);
        };
        match step {
            Step::FailToPull => self.edit_pod(seat, |pod| fail(pod, FaultKind::ImagePull, "no such image")),
            Step::CrashLoop => self.edit_pod(seat, |pod| fail(pod, FaultKind::CrashLoop, "exit code 1")),
            Step::FailCheck => self.edit_pod(seat, |pod| {
                pod.check = VolumeCheck::Failed;
                fail(pod, FaultKind::CrashLoop, names::VOLUME_LOST);
            }),
            Step::RefuseVolume(kind) => self.edit_pod(seat, |pod| fail(pod, kind, "refused")),
            Step::PassCheck => {
                let mark = Some(id.into());
                let erases = pod.view.meta.lines(names::ERASE_NAMESPACES).any(|name| name == SECOND_NAMESPACE);
                pod.has_passed_init = true;
                if let Some(disk) = place.disk_mut() {
                    disk.mark = mark;
                    disk.has_deleted_namespace &= !erases;
                }
                self.edit_pod(seat, |pod| (pod.check, pod.fault) = (VolumeCheck::Passed, None));
            }
            Step::Start => {
                let id = id.into();
                pod.was_misled |= is_misled;
                pod.process = Some(Process {
                    id,
                    is_loaded: false,
                    namespaces_seen: 0,
                    retention,
                    streamed: 0,
                    unindexed,
                    is_misled,
                    asking: 0,
                    is_connected: false,
                });
                if let Some(disk) = place.disk_mut() {
                    disk.has_files = true;
                }
                self.edit_pod(seat, |pod| {
                    pod.restarts += i32::from(pod.is_running || pod.fault.is_some());
                    (pod.is_running, pod.fault) = (true, None);
                    set_ready(pod, false);
                });
            }
            Step::ReportReadiness => self.edit_pod(seat, |pod| set_ready(pod, is_ready)),
            Step::FinishEviction => {
                pod.is_being_evicted = false;
                self.delete_pod(seat, false);
            }
            Step::Stop | Step::EndProcess => pod.process = None,
            Step::Remove => self.delete_pod(seat, true),
        }
    }
}
