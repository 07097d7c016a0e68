//! The examples in the manual.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{MINIMAL, run};

/// Each fenced block of this language, with its page.
fn blocks(language: &str) -> Vec<(PathBuf, String)> {
    let entries = |folder: &Path| folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let pages = entries(Path::new("docs")).flat_map(|folder| entries(&folder)).chain(["README.md".into()]);
    let mut blocks = Vec::new();
    for page in pages.filter(|page| page.extension().is_some_and(|it| it == "md")) {
        let text = std::fs::read_to_string(&page).unwrap();
        let fenced =
            text.split("```").skip(1).step_by(2).filter_map(|it| it.strip_prefix(language)?.strip_prefix('\n'));
        blocks.extend(fenced.map(|block| (page.clone(), block.to_owned())));
    }
    blocks
}

#[test]
fn every_piece_of_a_spec_is_valid_in_the_minimal_manifest() {
    let pieces: Vec<_> = blocks("yaml").into_iter().filter(|(_, block)| block.starts_with("spec:")).collect();
    assert!(pieces.len() > 5, "{pieces:?}");
    for (page, piece) in pieces {
        let mut manifest: Value = serde_saphyr::from_str(MINIMAL).unwrap();
        json_patch::merge(&mut manifest, &serde_saphyr::from_str(&piece).unwrap());
        let (code, printed) = run("lint -f -", manifest.to_string());
        assert_eq!(code, 0, "{}:\n{piece}{printed}", page.display());
    }
}

#[test]
fn every_command_of_the_plugin_is_one_that_it_takes() {
    let mut commands = 0;
    for (page, block) in [blocks("sh"), blocks("console")].concat() {
        for line in block.lines().filter_map(|line| line.trim_start_matches(['$', ' ']).strip_prefix("kubectl m3db ")) {
            let (code, printed) = run(line.split(['#', '>']).next().unwrap().trim(), "");
            assert_eq!(
                code,
                1,
                "{}: {line} should fail only for want of a cluster or a file: {printed}",
                page.display()
            );
            commands += 1;
        }
    }
    assert!(commands > 10, "{commands}");
}
