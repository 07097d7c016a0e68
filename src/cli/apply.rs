//! Applying a document server-side, as kubectl would.

use kube::api::{Api, DynamicObject, GroupVersionKind, ObjectMeta, Patch, PatchParams, Request};
use kube::discovery::{Scope, pinned_kind};

use super::arguments::object_name;
use super::failure::{Failure, Result, fail};
use super::input::Document;
use super::output::printable;
use super::session::Session;

/// That of `kubectl apply --server-side`, so that either removes what the other's file no longer has.
pub(super) const FIELD_MANAGER: &str = "kubectl";

/// What the API server would store. An object cannot be tried while its namespace or CRD is yet to be applied.
pub(super) async fn rehearse(session: &Session, document: &Document, documents: &[Document]) -> Result<DynamicObject> {
    let outcome = apply(session, document, true).await;
    let is_absent = |failure: &Failure| failure.message.contains("not found") || failure.message.contains("no kind");
    let provides = |other: &Document| match other.kind() {
        "Namespace" => other.name() == document.namespace,
        "CustomResourceDefinition" => other.value["spec"]["names"]["kind"] == document.kind(),
        _ => false,
    };
    match outcome {
        Err(failure) if is_absent(&failure) && documents.iter().any(provides) => document.object(),
        outcome => outcome,
    }
}

pub(super) async fn apply(session: &Session, document: &Document, dry_run: bool) -> Result<DynamicObject> {
    let (mut object, api) = (document.object()?, api_of(session, document).await?);
    object.metadata.namespace = api.namespace().map(Into::into);
    // The file wins over edits by hand, or a correction could not be deployed after one.
    let params = PatchParams { dry_run, ..PatchParams::apply(FIELD_MANAGER).force().validation_strict() };
    let request = Request::new(api.resource_url()).patch(document.name(), &params, &Patch::Apply(&object))?;
    session.write(&title(document), request).await
}

/// Whether applying it would create or alter its object.
pub(super) async fn would_change(session: &Session, document: &Document, documents: &[Document]) -> Result<bool> {
    let applied = rehearse(session, document, documents).await?;
    // Only what the API server has made has a version.
    if applied.metadata.resource_version.is_none() {
        return Ok(true);
    }
    let meaning = |mut object: DynamicObject| {
        object.data.as_object_mut().and_then(|fields| fields.remove("status"));
        let ObjectMeta { labels, annotations, finalizers, owner_references, .. } = object.metadata;
        (object.data, labels, annotations, finalizers, owner_references)
    };
    Ok(api_of(session, document).await?.get_opt(document.name()).await?.map(meaning) != Some(meaning(applied)))
}

async fn api_of(session: &Session, document: &Document) -> Result<Api<DynamicObject>> {
    let name = document.name();
    let api_version = document.value["apiVersion"].as_str().unwrap_or_default();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let is_segment = !matches!(name, "" | "." | "..") && !name.contains(['/', '%', '?', '#', ' ']);
    let parts = [group, version, &document.namespace];
    if !is_segment || parts.iter().any(|part| !part.is_empty() && object_name(part).is_err()) {
        return fail("needs a valid apiVersion, metadata.name and metadata.namespace");
    }
    let (resource, abilities) =
        match pinned_kind(&session.client, &GroupVersionKind::gvk(group, version, document.kind())).await {
            Err(kube::Error::Discovery(_)) => return fail(format!("{api_version} has no kind {}", document.kind())),
            Err(kube::Error::Api(status)) if status.code == 404 => {
                return fail(format!(
                    "this Kubernetes has no kind {} in {api_version}; install its CRD",
                    document.kind()
                ));
            }
            found => found?,
        };
    Ok(match abilities.scope {
        Scope::Namespaced => Api::namespaced_with(session.client.clone(), &document.namespace, &resource),
        Scope::Cluster => Api::all_with(session.client.clone(), &resource),
    })
}

pub(super) fn title(document: &Document) -> String {
    printable(&format!("{}/{}", document.kind().to_lowercase(), document.name()))
}

pub(super) fn blame(document: &Document, failure: Failure, sequel: &str) -> Failure {
    Failure::new(format!("{}:{}: {}: {}{sequel}", document.file, document.line(""), title(document), failure.message))
}
