//! Manifests that people have published. Their licences keep them out of this repository.

use std::path::Path;

use e2e::prelude::*;
use e2e::repository;

use crate::obstacles::forbid_pods;

const FOLDER: &str = "../shared/manifests";
/// How a note in SOURCES.md describes a mistake, and the field that is at fault.
const MISTAKES: [(&str, &str); 3] =
    [("preset", "spec.namespaces["), ("group", "spec.isolationGroups"), ("Placeholders", "nodeAffinityTerms")];

async fn try_out(lab: &Lab, file: &Path, note: &str, index: usize) -> Result<()> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(&std::fs::read_to_string(file)?)?;
    let mut manifest = documents.into_iter().find(|it| it["kind"] == "M3DBCluster").context("it has no cluster")?;
    // They share one namespace here, and many share a name.
    let name = format!("{}-{index}", text(&manifest["metadata"]["name"]));
    manifest["metadata"]["name"] = json!(name);
    manifest["metadata"]["namespace"] = json!(lab.namespace());

    // A manifest whose only mistake is to name no etcd gets a managed one.
    let mistake = note.split_once("**Invalid:**").map(|(_, it)| it);
    let is_invalid =
        mistake.is_some_and(|it| !it.contains("etcd") || it.contains("group")) || note.contains("Placeholders");
    let cluster = lab.cluster(&name);
    let complaint = match lab.apply_object(&manifest).await {
        Err(error) => Some(error.root_cause().to_string()),
        Ok(_) => {
            let verdict = |status: &Value| Some(find(&status["blockers"], "gate", "SpecValid")["message"].clone());
            cluster.wait_status("it is judged", verdict).await?.as_str().map(String::from)
        }
    };
    let Some(complaint) = complaint else {
        ensure!(!is_invalid, "it was accepted");
        if mistake.is_some() {
            return lab.wait_object(Kind::StatefulSet, &format!("{name}-etcd0"), "to exist", |_| true).await.map(drop);
        }
        return cluster.wait_sets().await.map(drop);
    };
    ensure!(is_invalid, "it was refused: {complaint}");
    let is_named = MISTAKES.iter().any(|(mistake, field)| note.contains(mistake) && complaint.contains(field));
    ensure!(is_named, "the refusal does not name the field at fault: {complaint}");
    Ok(())
}

#[test]
#[ignore = "needs the lab, and ../shared/manifests beside the checkout"]
fn each_is_accepted_or_refused_by_the_fields_name() {
    let sources = std::fs::read_dir(repository().join(FOLDER)).expect(FOLDER);
    scenario(async |lab| {
        forbid_pods(lab).await?;
        let (mut tried, mut faults) = (0, Vec::new());
        for source in sources {
            let source = source?.path();
            let notes = std::fs::read_to_string(source.join("SOURCES.md"))?;
            for file in std::fs::read_dir(&source)? {
                let file = file?;
                let name = file.file_name().to_string_lossy().into_owned();
                if !name.ends_with(".yaml") {
                    continue;
                }
                let row = notes.lines().find(|line| line.starts_with(&format!("| `{name}`")));
                let note = row.and_then(|row| row.rsplit('|').nth(1)).with_context(|| format!("no note on {name}"))?;
                tried += 1;
                let outcome = try_out(lab, &file.path(), note, tried).await;
                faults.extend(outcome.err().map(|error| format!("{name}: {error:#}")));
            }
        }
        ensure!(tried > 0, "{FOLDER} has no manifests");
        ensure!(faults.is_empty(), "{} of {tried} went wrong:\n{}", faults.len(), faults.join("\n"));
        Ok(())
    });
}
