//! `/api/v1/services/m3db/namespace`. These calls write even in a dry run, as M3's do.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Bytes,
    extract::Path,
    http::StatusCode,
    routing::{delete, get, post},
};
use prost::Message;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use super::{
    Coordinator,
    admin::Admin,
    error::{ApiError, Reply, parse},
};
use crate::{
    kv::registry_key,
    model::{
        consistency::Level,
        namespace::{Options, Registry, Status},
        namespace_rules as rules,
        proto_json::readable,
        series::Selection,
    },
};

pub fn routes() -> Router<Arc<Coordinator>> {
    Router::new()
        .route("/", get(show).post(add).put(update))
        .route("/ready", post(mark_ready))
        .route("/{name}", delete(remove))
}

#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
struct AddRequest {
    name: String,
    options: Options,
}

#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
struct UpdateRequest {
    name: String,
    options: Options,
}

#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
struct ReadyRequest {
    name: String,
    force: bool,
}

readable! {
    AddRequest => "admin.NamespaceAddRequest",
    UpdateRequest => "admin.NamespaceUpdateRequest",
    ReadyRequest => "admin.NamespaceReadyRequest",
}

fn invalid(context: &'static str) -> impl Fn(anyhow::Error) -> ApiError {
    move |error| ApiError::invalid(error.context(context))
}

fn parse_with_durations<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    let mut request = parse(body)?;
    rules::durations_to_nanos(&mut request).map_err(invalid("error converting duration to nanos"))?;
    serde_json::from_value(request).map_err(ApiError::invalid)
}

async fn load(admin: &Admin) -> Result<(Registry, i64), ApiError> {
    match admin.read(&registry_key(&admin.env)).await? {
        Some(stored) => Ok((Registry::decode(stored.value.as_slice())?, stored.version)),
        None => Ok((Registry::default(), 0)),
    }
}

async fn store(admin: &Admin, registry: &Registry, version: i64) -> Reply {
    rules::check_unique_resolutions(registry).map_err(ApiError::invalid)?;
    admin.write(&registry_key(&admin.env), version, registry).await?;
    Ok(Json(json!({"registry": registry})))
}

async fn show(admin: Admin) -> Reply {
    Ok(Json(json!({"registry": load(&admin).await?.0})))
}

async fn add(admin: Admin, body: Bytes) -> Reply {
    let AddRequest { name, options } = parse_with_durations(&body)?;
    if name.is_empty() {
        return Err(ApiError::invalid("bad namespace metadata: no ID specified"));
    }
    let options = rules::complete(options).map_err(invalid("bad namespace metadata"))?;
    rules::check_equal_block_sizes(&options).map_err(ApiError::invalid)?;
    let (mut registry, version) = load(&admin).await?;
    if registry.namespaces.insert(name, options).is_some() {
        return Err(ApiError::new(StatusCode::CONFLICT, "namespace with the same ID already exists"));
    }
    store(&admin, &registry, version).await
}

async fn update(admin: Admin, body: Bytes) -> Reply {
    let UpdateRequest { name, options: update } = parse_with_durations(&body)?;
    rules::check_update(&update).map_err(invalid("unable to validate update request"))?;
    let (mut registry, version) = load(&admin).await?;
    let options = registry.namespaces.get_mut(&name);
    let options = options.ok_or_else(|| ApiError::not_found(format!("namespace not found: err={name}")))?;
    *options = rules::updated(options.clone(), update).map_err(invalid("error constructing new metadata"))?;
    store(&admin, &registry, version).await
}

async fn remove(admin: Admin, Path(name): Path<String>) -> Reply {
    let (mut registry, version) = load(&admin).await?;
    if registry.namespaces.remove(&name).is_none() {
        return Err(ApiError::not_found("unable to find a namespace with specified name"));
    }
    let key = registry_key(&admin.env);
    if registry.namespaces.is_empty() {
        admin.coordinator.kv.delete(&key).await?;
    } else {
        admin.write(&key, version, &registry).await?;
    }
    Ok(Json(json!({"deleted": true})))
}

async fn mark_ready(admin: Admin, body: Bytes) -> Reply {
    let ReadyRequest { name, force } = parse(&body)?;
    let (mut registry, version) = load(&admin).await?;
    let options = registry.namespaces.get_mut(&name);
    let options = options.ok_or_else(|| ApiError::invalid(format!("namespace {name} not found")))?;
    if !options.is_ready() {
        if !force {
            probe(&admin.coordinator, &name).await?;
        }
        options.staging_state.get_or_insert_default().set_status(Status::Ready);
        admin.write(&registry_key(&admin.env), version, &registry).await?;
    }
    Ok(Json(json!({"ready": true})))
}

/// Goes by the coordinator's own cluster, whatever env the call names.
async fn probe(coordinator: &Coordinator, name: &str) -> Result<(), ApiError> {
    let session = &coordinator.session;
    if session.registry().namespaces.get(name).is_none_or(|options| options.resolutions().count() == 0) {
        return Err(ApiError::invalid(format!("could not find db session for namespace: {name}")));
    }
    match session.read(name, Selection::default(), Level::UnstrictMajority).await {
        Ok(_) => Ok(()),
        // The misspelling is M3's.
        Err(error) => Err(ApiError::internal(format!("namepace {name} not yet ready, err: {}", error.text))),
    }
}
