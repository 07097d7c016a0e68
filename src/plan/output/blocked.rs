//! What a closed gate says.

use crate::api::{Blocker, Gate, Remedy, Severity};

pub type Verdict = Result<(), Blocked>;

/// A closed gate.
#[derive(Clone, Debug, PartialEq)]
pub struct Blocked {
    pub gate: Gate,
    pub object: String,
    pub message: String,
    pub advice: String,
    pub remedy: Remedy,
    pub is_stalled: bool,
}

impl Blocked {
    pub(crate) fn new(
        gate: Gate,
        object: impl Into<String>,
        message: impl Into<String>,
        advice: impl Into<String>,
    ) -> Self {
        let is_stalled = gate.severity() == Severity::Stalled;
        Self {
            gate,
            object: object.into(),
            message: message.into(),
            advice: advice.into(),
            remedy: Remedy::Other,
            is_stalled,
        }
    }

    pub(crate) fn waiting(gate: Gate, object: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(gate, object, message, "Wait.").remedied_by(Remedy::Wait)
    }

    pub(crate) fn remedied_by(self, remedy: Remedy) -> Self {
        Self { remedy, ..self }
    }

    /// As status shows it.
    pub fn blocker(&self) -> Blocker {
        let Self { gate, object, message, advice, remedy, .. } = self.clone();
        Blocker { gate: gate.name().into(), object, message, advice, remedy }
    }

    pub(crate) fn stalled_if(self, is_stalled: bool) -> Self {
        Self { is_stalled, ..self }
    }
}

pub fn frozen(what: &str) -> Blocked {
    let message = format!("the cluster is frozen; the next step would be to {what}");
    Blocked::new(Gate::NotFrozen, "spec.frozen", message, "Set spec.frozen to false.")
}
