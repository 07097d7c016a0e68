use std::io::Write;
use std::process::ExitCode;

use m3db_operator::api::{crd, json_schema, reference};
use m3db_operator::operator::flags::{Command, Flags};

fn main() -> ExitCode {
    let flags = Flags::from_arguments(std::env::args_os()).unwrap_or_else(|error| error.exit());
    match run(flags) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("m3db-operator: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(flags: Flags) -> Result<(), Box<dyn std::error::Error>> {
    let text = match flags.command {
        Some(Command::Crd) => serde_saphyr::to_string(&crd::crd())?,
        Some(Command::Reference) => reference::fields(),
        Some(Command::Annotations) => reference::annotations(),
        Some(Command::JsonSchema) => format!("{:#}\n", json_schema::json_schema()),
        None => {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let outcome = runtime.block_on(m3db_operator::operator::run(flags));
            // A DNS lookup that hangs must not delay the exit.
            runtime.shutdown_background();
            return outcome;
        }
    };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}
