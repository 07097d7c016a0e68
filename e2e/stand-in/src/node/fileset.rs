//! Filesets under M3's names and with its digests. `data` has the series as JSON, and the other four say little.

use std::{fs, io, path::Path};

use crate::model::series::Series;

const SUMMED: [&str; 5] = ["info", "index", "summaries", "bloomfilter", "data"];
const NANOS_PER_MILLI: i64 = 1_000_000;

/// A block's start, and the number of the volume.
pub type Volume = (i64, u32);

pub fn sum(bytes: &[u8]) -> [u8; 4] {
    simd_adler32::adler32(&bytes).to_le_bytes()
}

fn name((start, number): Volume, kind: &str) -> String {
    format!("fileset-{}-{number}-{kind}.db", start * NANOS_PER_MILLI)
}

pub fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

/// The complete ones in a shard's folder, in order.
pub fn volumes(folder: &Path) -> io::Result<Vec<Volume>> {
    let parse = |file: &String| {
        let (start, number) = file.strip_prefix("fileset-")?.strip_suffix("-checkpoint.db")?.split_once('-')?;
        let is_complete = fs::metadata(folder.join(file)).is_ok_and(|it| it.len() == 4);
        Some((start.parse::<i64>().ok()? / NANOS_PER_MILLI, number.parse().ok()?)).filter(|_| is_complete)
    };
    let mut found: Vec<_> = names_in(folder)?.iter().filter_map(parse).collect();
    found.sort();
    Ok(found)
}

/// As the block's next volume.
pub fn write(folder: &Path, start: i64, series: &[Series]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let last = volumes(folder)?.into_iter().rfind(|it| it.0 == start);
    let volume = (start, last.map_or(0, |(_, number)| number + 1));
    let (info, count) = (format!("{start}").into_bytes(), series.len().to_string().into_bytes());
    let contents = [info, count, Vec::new(), Vec::new(), serde_json::to_vec(series)?];
    let digest = contents.each_ref().map(|it| sum(it)).concat();
    let files =
        SUMMED.into_iter().zip(contents).chain([("digest", digest.clone()), ("checkpoint", sum(&digest).into())]);
    files.into_iter().try_for_each(|(kind, content)| fs::write(folder.join(name(volume, kind)), content))
}

/// As M3 does, it starts happily on a damaged one.
pub fn read(folder: &Path, volume: Volume) -> Vec<Series> {
    let content = fs::read(folder.join(name(volume, "data"))).unwrap_or_default();
    serde_json::from_slice(&content).unwrap_or_default()
}

pub fn remove(folder: &Path, volume: Volume) -> io::Result<()> {
    ["checkpoint", "digest"]
        .into_iter()
        .chain(SUMMED)
        .try_for_each(|kind| fs::remove_file(folder.join(name(volume, kind))))
}
