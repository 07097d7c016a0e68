//! `lint`: the CRD's schema and the operator's own rules, offline.

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use crate::api::{Invalid, M3DBCluster, validate};
use crate::cli::arguments::{Files, Place, object_name};
use crate::cli::failure::{Result, fail};
use crate::cli::input::{self, Document, schema};
use crate::cli::output::{self, Format, Tone, count};
use crate::observe::parse;
use crate::render;

#[derive(Serialize)]
struct Finding {
    file: String,
    line: usize,
    field: String,
    problem: String,
}

impl Finding {
    fn text(&self) -> String {
        format!("{}:{}: {} {}", self.file, self.line, self.field, self.problem)
    }
}

pub(super) fn run(place: &Place, files: &Files, format: Option<Format>) -> Result {
    let documents = input::read(files, place, &place.offline_namespace())?;
    let (mut findings, mut text) = (Vec::new(), String::new());
    for document in documents.iter().filter(|document| document.is_cluster()) {
        let found = check(document, &documents)?;
        text.extend(found.iter().map(|finding| output::printable(&finding.text()) + "\n"));
        if found.is_empty() {
            let cluster = cluster(document)?;
            text += &format!("{} m3dbcluster/{} is valid", Tone::Good.paint("✔"), cluster.name());
            if let (Some(name), None) = (cluster.spec.own_config_map(), input::own_config(&documents, &cluster)?) {
                text += &output::printable(&format!("; configmap/{name} is not in the input, and was not checked"));
            }
            text += "\n";
        }
        findings.extend(found);
    }
    match format {
        Some(format) => output::print(&format.text(&json!({"valid": findings.is_empty(), "findings": findings}))?)?,
        None => output::print(&text)?,
    }
    if findings.is_empty() { Ok(()) } else { fail(format!("found {}", count(findings.len(), "problem"))) }
}

/// For the commands that need valid input.
pub(super) fn require_valid(documents: &[Document]) -> Result {
    let mut lines = Vec::new();
    for document in documents.iter().filter(|document| document.is_cluster()) {
        lines.extend(check(document, documents)?.iter().map(Finding::text));
    }
    if lines.is_empty() { Ok(()) } else { fail(format!("the input is not valid\n{}", lines.join("\n"))) }
}

pub(super) fn cluster(document: &Document) -> Result<Arc<M3DBCluster>> {
    Ok(parse::cluster(&document.object()?).cluster)
}

fn check(document: &Document, documents: &[Document]) -> Result<Vec<Finding>> {
    let schema::Problems { of_shape: mut found, of_form } = schema::check(&document.value);
    // The rules would only repeat, less clearly, what is wrong with the shape.
    if found.is_empty() {
        found = by_the_rules(document, documents)?;
    }
    if found.is_empty() {
        found = of_form;
    }
    let is_same = |other: &&Document| {
        other.is_cluster() && (other.name(), &other.namespace) == (document.name(), &document.namespace)
    };
    if let Some(first) = documents.iter().find(is_same).filter(|first| !std::ptr::eq(*first, document)) {
        let place = format!("{}:{}", first.file, first.line("metadata.name"));
        found.push(Invalid::new("metadata.name", format!("is that of the cluster at {place} too; keep one of them")));
    }
    let locate = |Invalid { field, problem }| {
        let line = document.line(&field);
        Finding { file: document.file.clone(), line, field, problem }
    };
    let mut findings: Vec<_> = found.into_iter().map(locate).collect();
    findings.sort_by_key(|finding| finding.line);
    Ok(findings)
}

fn by_the_rules(document: &Document, documents: &[Document]) -> Result<Vec<Invalid>> {
    let view = parse::cluster(&document.object()?);
    if !view.unreadable.is_empty() {
        return Ok(view.unreadable);
    }
    let cluster = view.cluster;
    let mut found = Vec::new();
    for (field, name) in [("metadata.name", cluster.name()), ("metadata.namespace", cluster.namespace())] {
        found.extend(object_name(name).err().map(|rule| Invalid::new(field, format!("is {name:?}; {rule}"))));
    }
    // A bad name spoils every address that is made from it.
    if found.is_empty() {
        found = validate(cluster.name(), &cluster.spec);
    }
    if found.is_empty() {
        found = render::mistakes(&cluster, input::own_config(documents, &cluster)?.as_ref());
    }
    let namespaces = render::namespace::namespaces(&cluster.spec).into_iter();
    found.extend(namespaces.filter_map(|namespace| namespace.settings.err()));
    Ok(found)
}
