//! Reading manifests as kubectl does, and remembering where each field stood.

mod lines;
mod plain;
pub(super) mod schema;

use std::io::Read;
use std::path::{Path, PathBuf};

use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::core::SelectorExt;
use serde_json::Value;

use super::arguments::{Files, Place, SelectedFiles};
use super::failure::{Failure, Result, fail};
use crate::api::M3DBCluster;
use crate::observe::parse;
use crate::render::config_map::ConfigData;
use lines::{Lines, MOST_BYTES};

/// One Kubernetes object.
pub(super) struct Document {
    pub file: String,
    pub value: Value,
    /// Its own, or else that of the command line or the context.
    pub namespace: String,
    lines: Lines,
}

impl Document {
    pub fn kind(&self) -> &str {
        self.value["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.value["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// Also one that is nearly so, which would otherwise pass unchecked as some other kind.
    pub fn is_cluster(&self) -> bool {
        self.kind().eq_ignore_ascii_case("M3DBCluster")
            || self.value["apiVersion"].as_str().is_some_and(|version| version.starts_with("operator.m3db.io"))
    }

    /// Of the field, or of the nearest one around it that is written.
    pub fn line(&self, field: &str) -> usize {
        self.lines.of(field)
    }

    pub fn object(&self) -> Result<DynamicObject> {
        let refuse = |error| Failure::new(format!("{}:{}: {error}", self.file, self.line("metadata")));
        let mut object: DynamicObject = serde_path_to_error::deserialize(&self.value).map_err(refuse)?;
        (object.metadata.namespace, object.metadata.managed_fields) = (Some(self.namespace.clone()), None);
        Ok(object)
    }
}

/// The content of the cluster's own ConfigMap, if that is among the documents.
pub(super) fn own_config(documents: &[Document], cluster: &M3DBCluster) -> Result<Option<ConfigData>> {
    cluster.spec.own_config_map().map_or(Ok(None), |name| config(documents, cluster.namespace(), name))
}

pub(super) fn config(documents: &[Document], namespace: &str, name: &str) -> Result<Option<ConfigData>> {
    let is_it = |it: &&Document| it.kind() == "ConfigMap" && it.namespace == namespace && it.name() == name;
    documents.iter().rfind(is_it).map(|document| Ok(parse::config_data(&document.object()?))).transpose()
}

pub(super) fn read(files: &Files, place: &Place, namespace: &str) -> Result<Vec<Document>> {
    let mut documents = Vec::new();
    for path in &files.paths {
        for path in expand(path).map_err(|error| Failure::new(format!("{}: {error}", path.display())))? {
            let file = if path == Path::new("-") { "<stdin>".into() } else { path.display().to_string() };
            let text = text(&path).map_err(|failure| Failure::new(format!("{file}: {}", failure.message)))?;
            for (value, lines) in values(&file, &text)? {
                unpack(Document { file: file.clone(), value, namespace: namespace.into(), lines }, &mut documents)?;
            }
        }
    }
    if !documents.iter().any(Document::is_cluster) {
        return fail("the input holds no M3DBCluster");
    }
    let strays = |it: &&Document| place.namespace.is_some() && it.namespace != namespace;
    if let Some(it) = documents.iter().find(strays) {
        let (file, line, own) = (&it.file, it.line("metadata.namespace"), &it.namespace);
        return fail(format!("{file}:{line}: metadata.namespace is {own:?}, but -n says {namespace:?}; drop one"));
    }
    Ok(documents)
}

pub(super) fn read_selected(files: &SelectedFiles, place: &Place, namespace: &str) -> Result<Vec<Document>> {
    let (mut selected, all) = (Vec::new(), read(&files.files, place, namespace)?);
    let Some(selector) = &files.selector else { return Ok(all) };
    for document in all {
        if selector.matches(document.object()?.labels()) {
            selected.push(document);
        }
    }
    if selected.is_empty() { fail(format!("--selector: no object of the input has {selector}")) } else { Ok(selected) }
}

fn expand(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut paths = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| {
        path.is_file() && path.extension().is_some_and(|it| it == "yaml" || it == "yml" || it == "json")
    });
    paths.sort();
    Ok(paths)
}

fn text(path: &Path) -> Result<String> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MOST_BYTES {
        return fail(format!("is larger than the limit of {} MiB", MOST_BYTES >> 20));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => fail("is not text in UTF-8, or in UTF-16 with a byte order mark; save it as UTF-8"),
    }
}

fn values(file: &str, text: &str) -> Result<Vec<(Value, Lines)>> {
    let lines = lines::scan(text).map_err(|(line, problem)| Failure::new(format!("{file}:{line}: {problem}")))?;
    // The scan has applied our limits. Numbers are read as kubectl reads them.
    let options = serde_saphyr::options! {
        budget: None,
        legacy_octal_numbers: true,
        allow_numeric_underscores: true,
    };
    let mut values: Vec<Value> = serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        Failure::new(format!("{file}:{line}: {}", error.without_snippet()))
    })?;
    values.retain(|value| value.is_object() || value.is_array());
    values.iter_mut().for_each(plain::make_whole);
    Ok(values.into_iter().zip(lines).collect())
}

fn unpack(mut document: Document, documents: &mut Vec<Document>) -> Result {
    let is_list = document.kind().ends_with("List") && document.value.get("items").is_some();
    if is_list || document.value.is_array() {
        let (field, items) =
            if is_list { ("items", document.value["items"].take()) } else { ("", document.value.take()) };
        let Value::Array(items) = items else { return Ok(()) };
        for (index, value) in items.into_iter().enumerate() {
            let lines = document.lines.under(&format!("{field}[{index}]"));
            let (file, namespace) = (document.file.clone(), document.namespace.clone());
            unpack(Document { file, value, namespace, lines }, documents)?;
        }
        return Ok(());
    }
    for field in ["apiVersion", "kind"] {
        if document.value[field].as_str().is_none_or(str::is_empty) {
            let keys = document.value.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
            let near = schema::nearest(field, keys).filter(|key| *key != field);
            let hint = near.map(|key| format!("; is {key:?} meant to be it?")).unwrap_or_default();
            let line = document.line(near.unwrap_or(field));
            return fail(format!("{}:{line}: this object has no {field}{hint}", document.file));
        }
    }
    if let Some(own) = document.value["metadata"]["namespace"].as_str().filter(|own| !own.is_empty()) {
        document.namespace = own.into();
    }
    documents.push(document);
    Ok(())
}
