//! Wording a remedy as the command that applies it.

use super::cluster::ClusterState;
use crate::api::{Remedy, Steering, names};
use crate::plan::output::{Blocked, Kind};

/// An annotation that a person can set.
#[derive(Clone, Copy)]
pub enum Ask<'a> {
    Update,
    Steer(Steering),
    Restore,
    AcceptDataLoss,
    TakeOverKeys,
    MoveEtcd,
    /// With the pod's name.
    Replace(&'a str),
    /// Each with the annotation's value.
    ShortenRetention(&'a str),
    CancelMove(&'a str),
    TryAgain(&'a str),
}

impl<'a> Ask<'a> {
    fn parts(self) -> (Remedy, &'static str, &'a str) {
        match self {
            Self::Update => (Remedy::Update, names::UPDATE, "enabled"),
            Self::Steer(Steering::Retry) => (Remedy::Retry, names::ROLLOUT, Steering::Retry.name()),
            Self::Steer(Steering::Abort) => (Remedy::Other, names::ROLLOUT, Steering::Abort.name()),
            Self::Steer(promotion) => (Remedy::Promote, names::ROLLOUT, promotion.name()),
            Self::Restore => (Remedy::Restore, names::RESTORE, "true"),
            Self::AcceptDataLoss => (Remedy::AcceptDataLoss, names::ACCEPT_DATA_LOSS, "true"),
            Self::TakeOverKeys => (Remedy::TakeOverKeys, names::TAKE_OVER_KEYS, "true"),
            Self::MoveEtcd => (Remedy::MoveEtcd, names::MOVE_ETCD, "true"),
            Self::Replace(_) => (Remedy::Replace, names::REPLACE, "true"),
            Self::ShortenRetention(consent) => (Remedy::ShortenRetention, names::SHORTEN_RETENTION, consent),
            Self::CancelMove(id) => (Remedy::CancelMove, names::CANCEL_MOVE, id),
            Self::TryAgain(number) => (Remedy::Other, names::TRY_AGAIN, number),
        }
    }
}

impl ClusterState<'_> {
    pub fn annotate_command(&self, object: &str, key: &str, value: &str) -> String {
        let is_plain = value.chars().all(|it| it.is_ascii_alphanumeric() || "-_.:=/".contains(it));
        let value = if is_plain { value.into() } else { format!("'{}'", value.replace('\'', r"'\''")) };
        format!("kubectl -n {} annotate {object} {key}={value}", self.snapshot.cluster.namespace())
    }

    pub fn command(&self, ask: Ask) -> String {
        let object = match ask {
            Ask::Replace(pod) => Kind::Pod.named(pod),
            _ => Kind::Cluster.named(self.snapshot.cluster.name()),
        };
        let (_, key, value) = ask.parts();
        self.annotate_command(&object, key, value)
            + if matches!(ask, Ask::ShortenRetention(_) | Ask::TryAgain(_)) { " --overwrite" } else { "" }
    }

    /// Ends its advice with the command.
    pub fn asking(&self, ask: Ask, blocked: Blocked) -> Blocked {
        Blocked { advice: format!("{}: {}", blocked.advice, self.command(ask)), remedy: ask.parts().0, ..blocked }
    }
}
