//! The kubelet: the volume check, starting and stopping the database, and a status that lags behind both.

use m3db_operator::api::names;
use m3db_operator::plan::view::{Fault, FaultKind, PodView, VolumeCheck};

use super::{Disk, Event, Pod, Process, Seat, World};
use crate::manifest::Release;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    FailToPull,
    PassCheck,
    FailCheck,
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

impl World {
    pub(super) fn kubelet_due(&self, seat: Seat, pod: &Pod, events: &mut Vec<Event>) {
        let mut push = |step| events.push(Event::Kubelet(seat, step));
        if pod.is_being_evicted {
            push(Step::FinishEviction);
        }
        let Some(machine) = &pod.view.machine else { return };
        if pod.view.is_ready != self.passes_readiness_probe(seat) && !pod.view.meta.is_deleting {
            push(Step::ReportReadiness);
        }
        if self.dead_machine(machine).is_some() {
            return;
        }
        if pod.view.meta.is_deleting {
            push(if pod.process.is_some() { Step::Stop } else { Step::Remove });
        } else if pod.process.is_none() {
            self.next_start_step(seat, pod).into_iter().for_each(push);
        }
    }

    fn next_start_step(&self, seat: Seat, pod: &Pod) -> Option<Step> {
        let (view, disk) = (&pod.view, self.at(seat).disk()?);
        let fail_check = (view.check != VolumeCheck::Failed).then_some(Step::FailCheck);
        if !pod.has_passed_init {
            self.configs.iter().find(|config| config.meta.name == view.config)?;
            if pod.release == Release::Unpullable {
                return view.fault.is_none().then_some(Step::FailToPull);
            }
            let id = view.meta.annotation(names::POD_IDENTITY)?;
            return if passes_check(view, id, disk) { Some(Step::PassCheck) } else { fail_check };
        }
        if disk.mark.is_none() {
            // The database container's own hook.
            fail_check
        } else if pod.release == Release::Crashing {
            view.fault.is_none().then_some(Step::CrashLoop)
        } else {
            (!self.etcd.is_down).then_some(Step::Start)
        }
    }

    pub(super) fn kubelet_step(&mut self, seat: Seat, step: Step) {
        let (now, is_ready, retention) = (self.now, self.passes_readiness_probe(seat), self.etcd.retention());
        // A node waits for a placement before it reads the namespaces.
        let retention = retention.filter(|_| self.etcd.placement.is_some());
        let place = self.at_mut(seat);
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
            Step::PassCheck => {
                let mark = Some(id.into());
                pod.has_passed_init = true;
                if let Some(disk) = place.disk_mut() {
                    disk.mark = mark;
                }
                self.edit_pod(seat, |pod| (pod.check, pod.fault) = (VolumeCheck::Passed, None));
            }
            Step::Start => {
                let id = id.into();
                pod.process = Some(Process {
                    id,
                    is_loaded: false,
                    namespaces_seen: 0,
                    retention,
                    streamed: 0,
                    asking: 0,
                    is_connected: false,
                });
                if let Some(disk) = place.disk_mut() {
                    disk.has_files = true;
                }
                self.edit_pod(seat, |pod| {
                    pod.restarts += i32::from(pod.is_running);
                    pod.is_running = true;
                    set_ready(pod, false);
                });
            }
            Step::ReportReadiness => self.edit_pod(seat, |pod| set_ready(pod, is_ready)),
            Step::FinishEviction => {
                pod.is_being_evicted = false;
                self.delete_pod(seat, false);
            }
            Step::Stop => pod.process = None,
            Step::Remove => self.delete_pod(seat, true),
        }
    }
}
