use std::io::Write;
use std::process::ExitCode;

use m3db_operator::api::{crd, json_schema, reference};
use m3db_operator::operator::flags::{Command, Flags};
use m3db_operator::{mover, operator};

fn main() -> ExitCode {
    let flags = Flags::from_arguments(std::env::args_os()).unwrap_or_else(|error| error.exit());
    run(flags).unwrap_or_else(|error| {
        eprintln!("m3db-operator: {error}");
        ExitCode::FAILURE
    })
}

fn run(flags: Flags) -> Result<ExitCode, Box<dyn std::error::Error>> {
    let text = match flags.command {
        Some(Command::Crd) => serde_saphyr::to_string(&crd::crd())?,
        Some(Command::BackupCrd) => serde_saphyr::to_string(&crd::backup_crd())?,
        Some(Command::Reference) => reference::fields(),
        Some(Command::Annotations) => reference::annotations(),
        Some(Command::JsonSchema) => format!("{:#}\n", json_schema::json_schema()),
        Some(Command::Mover { tasks, index, report }) => {
            let has_succeeded = block_on(mover::run(&tasks, index, report.as_deref()))??;
            return Ok(if has_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE });
        }
        None => return block_on(operator::run(flags))?.map(|()| ExitCode::SUCCESS),
    };
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A DNS lookup that hangs must not delay the exit.
    runtime.shutdown_background();
    Ok(outcome)
}
