//! The results: a line of tab-separated work, figure, operator and value for each, and a table made of those.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

pub struct Figures {
    file: File,
    work: String,
    operator: String,
}

impl Figures {
    pub fn open(path: &Path, work: &str, operator: &str) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path)?;
        Ok(Self { file, work: work.into(), operator: operator.into() })
    }

    pub fn is_ours(&self) -> bool {
        self.operator == "ours"
    }

    pub fn put(&self, figure: &str, value: impl Display) -> Result<()> {
        println!("{figure}: {value}");
        Ok(writeln!(&self.file, "{}\t{figure}\t{}\t{value}", self.work, self.operator)?)
    }

    pub fn seconds(&self, figure: &str, time: Duration) -> Result<()> {
        self.put(&format!("{figure} (s)"), format!("{:.2}", time.as_secs_f64()))
    }

    pub fn mebibytes(&self, figure: &str, mebibytes: f64) -> Result<()> {
        self.put(&format!("{figure} (MiB)"), format!("{mebibytes:.1}"))
    }
}

fn distinct<T: PartialEq>(all: impl Iterator<Item = T>) -> Vec<T> {
    all.fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}

fn with_median(runs: &[&str]) -> String {
    let mut numbers: Vec<f64> = runs.iter().filter_map(|it| it.parse().ok()).collect();
    numbers.sort_by(f64::total_cmp);
    match numbers.get(runs.len() / 2).filter(|_| runs.len() > 2) {
        Some(median) => format!("{median}, the median of {}", runs.join(", ")),
        None => runs.join(", "),
    }
}

/// In Markdown, with a column for each operator. A work that was repeated shows each run.
pub fn table(results: &str) -> String {
    let fields = |line| <[&str; 4]>::try_from(str::split(line, '\t').collect::<Vec<_>>()).ok();
    let lines: Vec<_> = results.lines().filter_map(fields).collect();
    let operators = distinct(lines.iter().map(|line| line[2]));
    let mut table = format!("| Work | Figure | {} |\n|{}\n", operators.join(" | "), "---|".repeat(operators.len() + 2));
    for (work, figure) in distinct(lines.iter().map(|line| (line[0], line[1]))) {
        let cell = |operator| {
            let runs = lines.iter().filter(|line| line[..3] == [work, figure, operator]);
            with_median(&runs.map(|line| line[3]).collect::<Vec<_>>())
        };
        let values: Vec<_> = operators.iter().copied().map(cell).collect();
        table += &format!("| {work} | {figure} | {} |\n", values.join(" | "));
    }
    table
}

#[test]
fn operators_stand_side_by_side() {
    let results = "grow\ttime\tours\t1\ngrow\tmoves\tours\t24\ngrow\ttime\tpeer\t9\ngrow\ttime\tours\t2\n";
    let expected =
        "| Work | Figure | ours | peer |\n|---|---|---|---|\n| grow | time | 1, 2 | 9 |\n| grow | moves | 24 |  |\n";
    assert_eq!(table(results), expected);
    assert_eq!(with_median(&["10", "30", "9"]), "10, the median of 10, 30, 9");
}
