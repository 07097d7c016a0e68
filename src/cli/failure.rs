//! How a command fails.

/// Why a command did not succeed, for its user, and the exit code.
#[derive(Debug)]
pub(super) struct Failure {
    pub message: String,
    pub code: u8,
}

pub(super) type Result<T = ()> = std::result::Result<T, Failure>;

impl Failure {
    /// As krane has it, so that pipelines can tell "too slow" from "broken".
    pub const TIMED_OUT: u8 = 70;

    /// Of `plan --exit-code`. It is no error, and 2 is taken.
    pub const WOULD_CHANGE: u8 = 3;

    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), code: 1 }
    }
}

impl<E: std::error::Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        let mut cause: &(dyn std::error::Error + 'static) = &error;
        match cause.downcast_ref() {
            Some(kube::Error::Api(status)) => Self::new(&status.message),
            Some(kube::Error::Service(_) | kube::Error::HyperError(_)) => {
                while let Some(deeper) = cause.source() {
                    cause = deeper;
                }
                Self::new(format!("the API server: {cause}"))
            }
            _ => Self::new(error.to_string()),
        }
    }
}

pub(super) fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(Failure::new(message))
}
