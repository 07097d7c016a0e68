//! `backup`: `create` and `verify` go through the operator, and the others straight to the bucket.

mod follow;
mod list;
mod manifest;
mod source;

use crate::cli::arguments::{BackupCommand, Place};
use crate::cli::failure::Result;
use crate::cli::session::Session;
use source::Reached;

pub(super) async fn run(place: &Place, command: BackupCommand) -> Result {
    match command {
        BackupCommand::Create { cluster, backup, patience } => {
            follow::create(&Session::open(place).await?, &cluster.name, backup, &patience).await
        }
        BackupCommand::Verify { cluster, backup, patience } => {
            follow::verify(&Session::open(place).await?, &cluster.name, &backup, &patience).await
        }
        BackupCommand::List { source, output } => list::list(&Reached::new(place, &source).await?, output.format).await,
        BackupCommand::Delete { source, backup, yes } => {
            list::delete(&Reached::new(place, &source).await?, &backup, yes).await
        }
        BackupCommand::Manifest { source, backup, name, drop_expired } => {
            manifest::run(&Reached::new(place, &source).await?, &backup, name.as_deref(), drop_expired).await
        }
    }
}
