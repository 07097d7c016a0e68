//! The disruption controller and the eviction API.

use std::sync::Arc;

use m3db_operator::plan::view::BudgetView;
use m3db_operator::render::budget::Budget;

use super::{Pod, Seat, Source, World};
use crate::manifest::GROUPS;

#[derive(Clone)]
pub struct DisruptionBudget {
    pub view: Arc<BudgetView>,
    /// Healthy pods beyond those needed, as last counted; `None` until the controller has seen the latest spec.
    pub spare: Option<i64>,
    /// The resourceVersion of that count.
    pub counted_at: u64,
    /// That count had pods that a set no longer expects, through no doing of the operator's.
    pub is_misled: bool,
}

/// Why the eviction API lets a pod go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Admission {
    /// No budget can hold back a pod that has not started or is stopping.
    NotRunning,
    /// A fault has made the budget useless: it is deleted, a set is scaled down by hand, or the pod fell ill after
    /// the last count.
    Unguarded,
    NotCovered,
    /// It is unready, and the budget is met without it.
    Unready,
    Counted,
}

impl DisruptionBudget {
    fn covers(&self, seat: Seat) -> bool {
        !matches!(&self.view.shape, Some(Budget::Except(group)) if group == GROUPS[seat.group])
    }
}

impl World {
    /// As Kubernetes counts: without `minAvailable`, it expects the replicas of those sets of which it finds a pod.
    fn count_spare(&self, budget: &DisruptionBudget) -> i64 {
        if budget.view.shape == Some(Budget::Sealed) {
            return -1;
        }
        let is_healthy = |pod: &Pod| pod.view.is_ready && !pod.view.meta.is_deleting && !pod.is_being_evicted;
        if let Some(Budget::Open(expected)) = budget.view.shape {
            let healthy = self.seats().filter_map(|seat| self.pod(seat)).filter(|pod| is_healthy(pod)).count();
            return healthy as i64 + 1 - i64::from(expected);
        }
        let mut spare = 0;
        let mut counted_group = None;
        for (seat, pod) in self.seats().filter(|seat| budget.covers(*seat)).filter_map(|it| Some((it, self.pod(it)?))) {
            let Some(set) = &self.sets[seat.group] else { return -1 };
            if counted_group.replace(seat.group) != Some(seat.group) {
                spare -= i64::from(set.view.replicas);
            }
            spare += i64::from(is_healthy(pod));
        }
        spare
    }

    fn is_being_evicted(&self, name: &str) -> bool {
        Seat::named(name).and_then(|seat| self.pod(seat)).is_some_and(|pod| pod.is_being_evicted)
    }

    fn is_cut_off_by_hand(&self, seat: Seat) -> bool {
        let set = self.sets[seat.group].as_ref();
        self.pod(seat).is_some()
            && set.is_none_or(|it| it.is_scaled_by_hand && seat.ordinal >= it.view.replicas as usize)
    }

    pub(super) fn is_budget_stale(&self) -> bool {
        self.budget.as_ref().is_some_and(|budget| {
            budget.spare != Some(self.count_spare(budget))
                || !budget.view.evicting.iter().all(|name| self.is_being_evicted(name))
        })
    }

    pub(super) fn sync_budget(&mut self) {
        let Some(budget) = &self.budget else { return };
        let evicting = budget.view.evicting.iter().filter(|name| self.is_being_evicted(name)).cloned().collect();
        self.edit_budget(Some(self.count_spare(budget)), |view| view.evicting = evicting);
        let is_misled = self.seats().any(|seat| self.is_cut_off_by_hand(seat));
        self.budget.iter_mut().for_each(|it| (it.counted_at, it.is_misled) = (it.view.meta.version, is_misled));
    }

    pub fn edit_budget(&mut self, spare: Option<i64>, edit: impl FnOnce(&mut BudgetView)) {
        let version = self.touch(Source::Budgets);
        if let Some(budget) = &mut self.budget {
            budget.spare = spare;
            let view = Arc::make_mut(&mut budget.view);
            view.meta.version = version;
            edit(view);
        }
    }

    pub fn admission(&self, seat: Seat) -> Option<Admission> {
        let pod = self.pod(seat).filter(|pod| !pod.is_being_evicted)?;
        if !pod.has_passed_init || pod.view.meta.is_deleting {
            return Some(Admission::NotRunning);
        }
        let Some(budget) = &self.budget else { return Some(Admission::Unguarded) };
        let admission = match pod.view.is_ready {
            _ if !budget.covers(seat) => Admission::NotCovered,
            false => (budget.spare? >= 0).then_some(Admission::Unready)?,
            true => (budget.spare? > 0).then_some(Admission::Counted)?,
        };
        let has_just_fallen_ill = admission == Admission::Unready && pod.view.meta.version > budget.counted_at;
        let is_unguarded =
            self.was_unguarded || has_just_fallen_ill || budget.is_misled || self.is_cut_off_by_hand(seat);
        Some(if is_unguarded { Admission::Unguarded } else { admission })
    }

    /// An eviction that is counted is first recorded in the budget, and only then deletes its pod.
    pub fn evict(&mut self, seat: Seat, admission: Admission) {
        self.at_mut(seat).moves += 1;
        if admission != Admission::Counted {
            return self.delete_pod(seat, false);
        }
        let spare = self.budget.as_ref().and_then(|budget| budget.spare).map(|spare| spare - 1);
        self.edit_budget(spare, |view| view.evicting.push(seat.to_string()));
        if let Some(pod) = &mut self.at_mut(seat).pod {
            pod.is_being_evicted = true;
        }
    }
}
