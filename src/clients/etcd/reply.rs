//! How long a reply from etcd may be, and what its failures mean.

use crate::clients::error::Error;

/// Above the 10 MiB that etcd advises as its largest request.
pub(super) const LONGEST_REPLY: usize = 16 << 20;

pub(super) fn failed(endpoint: &str, error: &etcd_client::Error) -> Error {
    match error {
        etcd_client::Error::GRpcStatus(status) if status.message().contains("database space exceeded") => {
            Error::Refused(format!("etcd at {endpoint} has reached its quota"))
        }
        etcd_client::Error::GRpcStatus(status) if std::error::Error::source(status).is_none() => {
            // The endpoint can be any server, and status must not show what another has to say.
            let own = Some(status.message()).filter(|it| it.starts_with("etcdserver: ") && it.len() < 200);
            Error::Failed(format!("etcd at {endpoint}: {}", own.unwrap_or(status.code().description())))
        }
        etcd_client::Error::GRpcStatus(status) => Error::failed(format!("etcd at {endpoint}"), status),
        other => Error::failed(format!("etcd at {endpoint}"), other),
    }
}
