//! Runs a range of seeds, or tells the story of one.

use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Instant;

use clap::{Parser, Subcommand};
use simulation::Without;
use simulation::seed::Runner;

/// Planning makes many small strings.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Switch off one gate or stale-read defence, by name.
    #[arg(long, global = true, default_value = "Nothing")]
    without: Without,
}

#[derive(Subcommand)]
enum Command {
    /// Run seeds, and list those that fail.
    Run {
        /// How many.
        count: u64,
        /// The first seed.
        #[arg(long, default_value_t = 0)]
        from: u64,
        /// Threads; one for each core by default.
        #[arg(long)]
        jobs: Option<std::num::NonZero<usize>>,
        /// Also print a hash of every step and status. A change that keeps behaviour leaves it the same.
        #[arg(long)]
        digest: bool,
    },
    /// Tell the story of one seed.
    Replay {
        seed: u64,
        /// With times, turns, and each step of Kubernetes and the nodes.
        #[arg(long)]
        detailed: bool,
    },
}

fn main() -> ExitCode {
    let Arguments { command, without } = Arguments::parse();
    let has_passed = match command {
        Command::Replay { seed, detailed } => {
            let replay = Runner::new(without).replay(seed, detailed);
            print!("{replay}");
            replay.violation.is_none()
        }
        Command::Run { count, from, jobs, digest } => {
            let jobs = jobs.or(thread::available_parallelism().ok()).map_or(1, usize::from);
            let (next, failed, started) = (AtomicU64::new(0), AtomicU64::new(0), Instant::now());
            let sum = AtomicU64::new(0);
            let work = || {
                let mut runner = Runner::new(without);
                let offsets = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for seed in offsets.take_while(|offset| *offset < count).map(|offset| from.wrapping_add(offset)) {
                    let violation = if digest {
                        let replay = runner.replay(seed, true);
                        sum.fetch_add(replay.digest, Ordering::Relaxed);
                        replay.violation
                    } else {
                        runner.run(seed).err()
                    };
                    if let Some(violation) = violation {
                        failed.fetch_add(1, Ordering::Relaxed);
                        println!("seed {seed}: {violation}");
                    }
                }
            };
            thread::scope(|scope| (0..jobs).for_each(|_| _ = scope.spawn(work)));
            let failed = failed.into_inner();
            println!("{count} seeds, {failed} failed, in {:.1?} on {jobs} threads", started.elapsed());
            if digest {
                println!("digest {:016x}", sum.into_inner());
            }
            failed == 0
        }
    };
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
