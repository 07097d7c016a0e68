//! The mover: the subcommand that a Job runs, to carry files between a volume and a bucket.
//!
//! Each kind of work is safe to kill and to run again.

mod commit;
mod copy;
mod disk;
mod download;
mod inspect;
mod live_files;
mod pieces;
mod prune;
mod restore;
mod samples;
mod verify;

use std::path::Path;

use k8s_openapi::jiff::Timestamp;

use crate::api::Report;
use crate::bucket::{self, Bucket, Result};
use crate::render::mover::{Task, Work};

/// Kubernetes keeps 4,096 bytes of a termination message.
const LONGEST_MESSAGE: usize = 900;

/// Does the task at `index` of the file `tasks`, and returns whether it succeeded.
pub async fn run(tasks: &Path, index: usize, report: Option<&Path>) -> std::io::Result<bool> {
    crate::clients::install_tls_provider();
    let tasks: Vec<Task> = serde_json::from_slice(&std::fs::read(tasks)?)?;
    let task = tasks.get(index).ok_or_else(|| std::io::Error::other("there is no such task"))?;
    let outcome = match &task.work {
        Work::Settle(disk) => restore::settle(disk).await,
        _ => async { perform(&bucket::open(&task.store, bucket::environment())?, task).await }.await,
    };
    let mut said = outcome.unwrap_or_else(|problem| Report { problem: Some(problem), ..Default::default() });
    for text in said.problem.iter_mut().map(|it| &mut it.message).chain([&mut said.warning]) {
        text.truncate(text.floor_char_boundary(LONGEST_MESSAGE));
    }
    let json = serde_json::to_string(&said)?;
    println!("{json}");
    report.map_or(Ok(()), |file| std::fs::write(file, json))?;
    Ok(said.problem.is_none())
}

pub async fn perform(bucket: &Bucket, task: &Task) -> Result<Report> {
    let (name, now) = (&task.backup, Timestamp::now().as_second());
    match &task.work {
        Work::Prepare { writer, takes_over, prune, now } => {
            commit::prepare(bucket, name, writer, *takes_over, prune.as_ref().map(|it| (it, *now))).await
        }
        Work::Copy(source) => copy::copy(bucket, source, now).await,
        Work::Commit { writer, contents, config, prune } => {
            commit::commit(bucket, name, writer, contents, config.as_deref(), prune).await
        }
        Work::Inspect(shape) => inspect::inspect(bucket, name, shape, now).await,
        Work::Fill(target) => restore::fill(bucket, name, target).await,
        Work::Settle(disk) => restore::settle(disk).await,
        Work::Check(target, url) => restore::check(bucket, name, target, url, now).await,
        Work::Unpack { position, disk, config } => verify::unpack(bucket, name, *position, disk, config, now).await,
        Work::Compare { position, url } => verify::compare(bucket, name, *position, url).await,
    }
}
