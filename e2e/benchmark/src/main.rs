//! One work for one operator, in a fresh lab. docs/internals/performance.md has the method.

mod audit;
mod figures;
mod follower;
mod hollow;
mod mover;
mod script;
mod subject;
mod timeline;
mod works;
mod writes;

use std::path::Path;

use anyhow::{Result, bail};
use e2e::Lab;

use figures::Figures;
use script::Script;
use subject::Subject;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["table", results] => print!("{}", figures::table(&std::fs::read_to_string(results)?)),
        ["run", results, work, name, binary] => {
            let figures = Figures::open(Path::new(results), work, name)?;
            let lab = Lab::enter("bench", true).await?;
            if *name == "script" {
                return works::by_script(work, &Script { lab }, &figures).await;
            }
            if let Some(size) = work.strip_prefix("backup") {
                let gibibytes = size.strip_prefix(':').map_or(Ok(2), str::parse)?;
                return mover::measure(&lab, Path::new(binary), &figures, gibibytes).await;
            }
            let log = Path::new(results).with_file_name(format!("{work}-{name}.log"));
            let mut subject = Subject::start(&lab, Path::new(binary), &log).await?;
            works::run(work, &lab, &mut subject, &figures).await?;
        }
        _ => bail!("usage: benchmark run RESULTS WORK NAME BINARY | table RESULTS. Use scripts/bench"),
    }
    Ok(())
}
