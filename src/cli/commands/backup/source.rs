//! The way from this machine to a bucket.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use serde::Deserialize;

use crate::api::{Store, validate_store};
use crate::bucket::{self, Bucket, CREDENTIALS};
use crate::cli::arguments::{Place, Source, cluster_name};
use crate::cli::failure::{Failure, Result, fail};
use crate::cli::session::Session;
use crate::plan::Kind;

pub(super) struct Reached {
    pub bucket: Bucket,
    /// As a pod would reach it.
    pub store: Store,
    /// If a cluster was named.
    pub session: Option<Session>,
}

impl Reached {
    pub async fn new(place: &Place, source: &Source) -> Result<Self> {
        let is_cluster = !source.source.contains("://");
        let session = if is_cluster || source.secret.is_some() { Some(Session::open(place).await?) } else { None };
        let mut store = match session.as_ref().filter(|_| is_cluster) {
            Some(session) => of_cluster(session, source).await?,
            None => Store {
                destination: source.source.clone(),
                endpoint: source.endpoint.clone().unwrap_or_default(),
                ..Default::default()
            },
        };
        store.region = source.region.clone().unwrap_or(store.region);
        store.secret_name = source.secret.clone().unwrap_or(store.secret_name);
        let from_here = Store { endpoint: source.endpoint.clone().unwrap_or(store.endpoint.clone()), ..store.clone() };
        if let Some(invalid) = validate_store(&from_here).first() {
            return fail(invalid.to_string());
        }
        let variables = match session.as_ref().filter(|_| !store.secret_name.is_empty()) {
            Some(session) => login(session, &store.secret_name).await?,
            None => bucket::environment(),
        };
        Ok(Self { bucket: bucket::open(&from_here, variables)?, store, session: session.filter(|_| is_cluster) })
    }
}

async fn of_cluster(session: &Session, source: &Source) -> Result<Store> {
    let name = cluster_name(&source.source).map_err(|why| {
        Failure::new(format!("give a destination such as s3://bucket/metrics, or a cluster's name: {why}"))
    })?;
    let gone = |it: Failure| {
        Failure::new(format!("{}. If it is gone, give its destination, such as s3://bucket/{name}", it.message))
    };
    let spec = &session.cluster(&name).await.map_err(gone)?.spec;
    let store = spec.backup.as_ref().map(|it| &it.store).or(spec.restore_from.as_ref().map(|it| &it.store));
    let store = store.ok_or_else(|| Failure::new(format!("m3dbcluster/{name} has no spec.backup")))?;
    // Whoever wrote the spec would get requests that are signed with this person's own keys.
    if store.secret_name.is_empty()
        && !store.endpoint.is_empty()
        && source.endpoint.is_none()
        && source.secret.is_none()
    {
        return fail(
            "the spec has an endpoint and no Secret; repeat the endpoint with --endpoint to use your own login there",
        );
    }
    Ok(store.clone())
}

/// Nothing else is taken from it, since other variables could have this machine's files read and sent.
async fn login(session: &Session, name: &str) -> Result<BTreeMap<String, String>> {
    let secret = session.scope(Kind::Secret).get(name).await?;
    let secret = secret.ok_or_else(|| Failure::new(format!("namespace {} has no secret/{name}", session.namespace)))?;
    let value = |key: &str| String::from_utf8(ByteString::deserialize(&secret.data["data"][key]).ok()?.0).ok();
    Ok(CREDENTIALS.into_iter().filter_map(|key| Some((key.into(), value(key)?))).collect())
}
