//! Work on files, away from the thread that serves the requests.

use std::io::{self, ErrorKind};
use std::path::Path;

use crate::api::Problem;
use crate::bucket::Result;

pub fn problem(what: impl std::fmt::Display, error: &io::Error) -> Problem {
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Problem::refused(format!("the volume is full at {what}")),
        ErrorKind::PermissionDenied => Problem::refused(format!("the pod's user has no access to {what}")),
        _ => Problem::passing(format!("{what}: {error}")),
    }
}

/// `what` names the files, for an error.
pub async fn blocking<T: Send + 'static>(
    what: impl std::fmt::Display,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await.map_err(io::Error::other).flatten();
    outcome.map_err(|error| problem(what, &error))
}

/// `None` for a file or a folder that does not exist.
pub fn if_there<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// None for a folder that does not exist.
pub fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let entries = if_there(folder.read_dir())?.into_iter().flatten();
    entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

/// What the volume check has marked the volume with.
pub fn host_id(volume: &Path) -> Result<Option<String>> {
    if_there(std::fs::read_to_string(volume.join(".host-id"))).map_err(|error| problem(".host-id", &error))
}
