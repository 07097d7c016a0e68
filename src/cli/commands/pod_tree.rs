//! The table of pods that `status` shows, by isolation group.

use crate::cli::output::{self, Cell, Tone, plain};
use crate::cli::read::pods::{Branch, Pod, Shards};

pub(super) fn tree(branches: &[Branch]) -> String {
    let mut rows = Vec::new();
    for branch @ Branch { tier, name, healthy, desired, pods } in branches {
        let title = if tier.is_nodes() { format!("group {name}") } else { (*name).into() };
        rows.push(vec![(Tone::Bold, title), (branch.tone(), format!("{healthy}/{desired} healthy"))]);
        rows.extend(pods.iter().zip(1..).map(|(pod, place)| row(pod, if place < pods.len() { "├─" } else { "└─" })));
    }
    let mut headings = vec!["NAME", "HEALTH", "SHARDS", "IMAGE", "SPEC", "RESTARTS", "MACHINE"];
    let has_disk = |pod: &&Pod| pod.disk.is_some() && !pod.is_missing();
    headings.extend(branches.iter().flat_map(|it| &it.pods).any(has_disk).then_some("DISK"));
    if rows.is_empty() { String::new() } else { format!("\n{}", output::table(&headings, rows)) }
}

fn row(pod: &Pod, branch: &str) -> Vec<Cell> {
    let name = plain(format!("{branch} {}{}", pod.name, if pod.is_leader { " (leader)" } else { "" }));
    let mark = match pod.tone() {
        Tone::Good => '✔',
        Tone::Bad => '✘',
        _ => '◌',
    };
    let health = (pod.tone(), format!("{mark} {}", pod.health));
    let unknown = plain(if pod.is_node { "?" } else { "-" });
    let shards = pod.shards.map_or(unknown, |Shards { available, initializing, leaving }| {
        let part = |number, text: &str| if number > 0 { format!(", {number} {text}") } else { String::new() };
        plain(format!("{available}{}{}", part(initializing, "arriving"), part(leaving, "leaving")))
    });
    if pod.is_missing() {
        return vec![name, health, shards];
    }
    let ((tone, standing), machine) = (pod.standing(), plain(pod.machine.as_deref().unwrap_or("-")));
    let cells = [name, health, shards, plain(pod.tag()), (tone, standing.into()), plain(pod.restarts), machine];
    cells.into_iter().chain(pod.disk_use()).collect()
}
