//! Status sends people to the runbook, so it must know every name that status can show.

use m3db_operator::api::Gate;

#[test]
fn the_runbook_has_every_gate_with_its_reason() {
    let runbook = crate::repository_file("docs/reference/runbook.md");
    for gate in Gate::ALL {
        let (name, reason) = (format!("`{}`", gate.name()), format!("`{}`", gate.reason()));
        assert!(
            runbook.lines().any(|line| line.contains(&name) && line.contains(&reason)),
            "no entry for {name}, {reason}"
        );
    }
}
