//! How a command fails.

/// Why a command did not succeed, for its user, and the exit code.
#[derive(Debug)]
pub(super) struct Failure {
    pub message: String,
    pub code: u8,
}

pub(super) type Result<T = (), E = Failure> = std::result::Result<T, E>;

impl Failure {
    /// As krane has it, so that pipelines can tell "too slow" from "broken".
    pub const TIMED_OUT: u8 = 70;

    /// Of `plan --exit-code`. It is no error, and 2 is taken.
    pub const WOULD_CHANGE: u8 = 3;

    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), code: 1 }
    }

    /// Whether the API server is out of reach, or cannot serve just now.
    pub fn is_outage(&self) -> bool {
        self.message.starts_with("the API server")
    }

    /// For what has worked before, where all but a refusal of the request itself is an outage.
    pub fn of_watch(error: kube::Error) -> Self {
        let is_refusal = matches!(&error, kube::Error::Api(status) if matches!(status.code, 400 | 403 | 404 | 422));
        let failure = Self::from(error);
        if is_refusal || failure.is_outage() {
            failure
        } else {
            Self::new(format!("the API server: {}", failure.message))
        }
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
