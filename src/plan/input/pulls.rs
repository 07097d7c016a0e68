//! The Jobs that have a machine pull images.

use std::sync::Arc;

use super::backups::JobView;
use super::view::Meta;

#[derive(Clone, Debug, Default)]
pub struct PullObjects {
    pub jobs: Vec<Arc<JobView>>,
    pub pods: Vec<Arc<PullView>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PullView {
    pub meta: Meta,
    pub outcome: PullOutcome,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum PullOutcome {
    #[default]
    Pending,
    /// Its images are there, or it has ended without trying.
    Over,
    /// With the image.
    Failed(String),
}

impl PullObjects {
    pub fn failed_image(&self) -> Option<&str> {
        self.pods.iter().filter(|pod| !pod.meta.is_deleting).find_map(|pod| match &pod.outcome {
            PullOutcome::Failed(image) => Some(image.as_str()),
            _ => None,
        })
    }
}
