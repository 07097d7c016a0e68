//! `/api/v1/services/m3db/placement`.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, Query},
    http::StatusCode,
    routing::{delete, get, post},
};
use prost::Message;
use serde::Deserialize;
use serde_json::json;

use super::{
    Coordinator,
    admin::Admin,
    error::{ApiError, Reply, parse},
};
use crate::{
    kv::placement_key,
    model::{
        assign,
        placement::{Instance, Placement},
        placement_rules::{check_all_available, check_sharded, validate},
        proto_json::{integer, readable},
    },
};

pub fn routes() -> Router<Arc<Coordinator>> {
    Router::new()
        .route("/", get(show).post(add).delete(delete_all))
        .route("/init", post(init))
        .route("/remove", post(remove))
        .route("/replace", post(replace))
        .route("/set", post(set))
        .route("/{id}", delete(delete_one))
}

#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
struct InitRequest {
    instances: Vec<Instance>,
    #[serde(deserialize_with = "integer")]
    num_shards: u32,
    #[serde(deserialize_with = "integer")]
    replication_factor: u32,
    option_override: Override,
}

#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
struct AddRequest {
    instances: Vec<Instance>,
    force: bool,
    option_override: Override,
}

#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
struct RemoveRequest {
    instance_ids: Vec<String>,
    force: bool,
    option_override: Override,
}

#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
struct ReplaceRequest {
    #[serde(rename = "leavingInstanceIDs")]
    leaving: Vec<String>,
    candidates: Vec<Instance>,
    force: bool,
    option_override: Override,
}

/// M3 never reads `version`, so a set overwrites whatever happened in between.
#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
struct SetRequest {
    placement: Option<Placement>,
    #[serde(deserialize_with = "integer")]
    version: i32,
    confirm: bool,
    force: bool,
}

/// Accepted, and of no effect here.
#[derive(Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "camelCase")]
struct Override {
    is_sharded: bool,
    skip_port_mirroring: bool,
}

readable! {
    InitRequest => "admin.PlacementInitRequest",
    AddRequest => "admin.PlacementAddRequest",
    RemoveRequest => "admin.PlacementRemoveRequest",
    ReplaceRequest => "admin.PlacementReplaceRequest",
    SetRequest => "admin.PlacementSetRequest",
    Override => "placementpb.Options",
}

#[derive(Deserialize)]
struct Parameters {
    version: Option<i64>,
    force: Option<String>,
}

fn reply(placement: &Placement, version: i64) -> Reply {
    Ok(Json(json!({"placement": placement, "version": version})))
}

async fn load(admin: &Admin) -> Result<(Placement, i64), ApiError> {
    let stored = admin.read(&placement_key(&admin.env)).await?;
    let stored = stored.ok_or_else(|| ApiError::internal("key not found"))?;
    Ok((Placement::from_bytes(&stored.value)?, stored.version))
}

fn gate(placement: &Placement, force: bool) -> Result<(), ApiError> {
    if !force {
        check_all_available(placement).map_err(ApiError::invalid)?;
    }
    check_sharded(placement).map_err(ApiError::internal)
}

async fn store(admin: &Admin, placement: &Placement, version: i64) -> Reply {
    validate(placement).map_err(ApiError::invalid)?;
    if admin.dry_run {
        return reply(placement, 0);
    }
    reply(placement, admin.write(&placement_key(&admin.env), version, placement).await?)
}

async fn show(admin: Admin, Query(parameters): Query<Parameters>) -> Reply {
    let key = placement_key(&admin.env);
    let mut stored = admin.read(&key).await?;
    if let Some(wanted) = parameters.version {
        while let Some(newer) = stored.as_ref().filter(|entry| entry.version > wanted) {
            stored = admin.coordinator.kv.get_at(&key, newer.revision - 1).await?;
        }
        stored = stored.filter(|entry| entry.version == wanted);
    }
    let stored = stored.ok_or_else(|| ApiError::not_found("placement does not exist"))?;
    reply(&Placement::from_bytes(&stored.value)?, stored.version)
}

async fn init(admin: Admin, body: Bytes) -> Reply {
    let request: InitRequest = parse(&body)?;
    let instances = assign::eligible(&Placement::default(), request.instances, &admin.zone)?;
    let placement = assign::init(instances, request.num_shards, request.replication_factor)?;
    validate(&placement).map_err(ApiError::invalid)?;
    let key = placement_key(&admin.env);
    if !admin.dry_run && !admin.coordinator.kv.put_if(&key, 0, placement.encode_to_vec()).await? {
        return Err(ApiError::new(StatusCode::CONFLICT, "key already has a value"));
    }
    reply(&placement, 0)
}

async fn add(admin: Admin, body: Bytes) -> Reply {
    let request: AddRequest = parse(&body)?;
    let (placement, version) = load(&admin).await?;
    gate(&placement, request.force)?;
    let mut candidates = assign::eligible(&placement, request.instances, &admin.zone)?;
    if !admin.coordinator.settings.add_all_candidates {
        candidates = assign::pick_one(&placement, candidates);
    }
    store(&admin, &assign::add(placement, candidates)?, version).await
}

async fn remove(admin: Admin, body: Bytes) -> Reply {
    let request: RemoveRequest = parse(&body)?;
    let (placement, version) = load(&admin).await?;
    gate(&placement, request.force)?;
    store(&admin, &assign::remove(placement, &request.instance_ids)?, version).await
}

async fn delete_one(admin: Admin, Path(id): Path<String>, Query(parameters): Query<Parameters>) -> Reply {
    let (placement, version) = load(&admin).await?;
    if !placement.instances.contains_key(&id) {
        return Err(ApiError::not_found(format!("instance not found: {id}")));
    }
    gate(&placement, parameters.force.as_deref() == Some("true"))?;
    store(&admin, &assign::remove(placement, &[id])?, version).await
}

async fn replace(admin: Admin, body: Bytes) -> Reply {
    let ReplaceRequest { leaving, mut candidates, force, .. } = parse(&body)?;
    let (placement, version) = load(&admin).await?;
    gate(&placement, force)?;
    if force {
        candidates = assign::eligible(&placement, candidates, &admin.zone)?;
        candidates = assign::pick_to_cover(&placement, &leaving, candidates);
    }
    let allow_partial = admin.coordinator.settings.allow_partial_replace;
    store(&admin, &assign::replace(placement, &leaving, candidates, allow_partial)?, version).await
}

async fn set(admin: Admin, body: Bytes) -> Reply {
    let request: SetRequest = parse(&body)?;
    let placement = request.placement.ok_or_else(|| ApiError::invalid("nil placement proto"))?.normalised();
    if request.confirm || !request.force {
        validate(&placement).map_err(ApiError::invalid)?;
    }
    let key = placement_key(&admin.env);
    let version = admin.read(&key).await?.map_or(0, |stored| stored.version);
    if request.confirm && !admin.dry_run {
        admin.write(&key, version, &placement).await?;
    }
    Ok(Json(json!({"placement": placement, "version": version + 1, "dryRun": !request.confirm})))
}

async fn delete_all(admin: Admin) -> Reply {
    if !admin.dry_run && !admin.coordinator.kv.delete(&placement_key(&admin.env)).await? {
        return Err(ApiError::not_found("key not found"));
    }
    Ok(Json(json!({"deleted": true})))
}
