//! What all admin calls share: the headers, and reading and writing etcd.

use std::sync::Arc;

use axum::{extract::FromRequestParts, http::request::Parts};

use super::{Coordinator, error::ApiError};
use crate::kv::Entry;

pub struct Admin {
    pub coordinator: Arc<Coordinator>,
    pub env: String,
    pub zone: String,
    pub dry_run: bool,
}

impl FromRequestParts<Arc<Coordinator>> for Admin {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, coordinator: &Arc<Coordinator>) -> Result<Self, ApiError> {
        let header = |name| request.headers.get(name)?.to_str().ok().filter(|value| !value.is_empty());
        let (default_env, default_zone) = if coordinator.settings.embedded {
            (coordinator.env.as_str(), coordinator.zone.as_str())
        } else {
            ("default_env", "embedded")
        };
        let zone = header("Cluster-Zone-Name").unwrap_or(default_zone);
        if zone != coordinator.zone {
            return Err(ApiError::internal(format!("no etcd cluster found for zone: {zone}")));
        }
        Ok(Self {
            coordinator: coordinator.clone(),
            env: header("Cluster-Environment-Name").unwrap_or(default_env).to_owned(),
            zone: zone.to_owned(),
            dry_run: header("Dry-Run") == Some("true"),
        })
    }
}

impl Admin {
    /// In an etcd outage the answer may be old, as M3's is.
    pub async fn read(&self, key: &str) -> Result<Option<Entry>, ApiError> {
        let read = self.coordinator.kv.get(key).await;
        let mut cache = self.coordinator.last_read.lock();
        match &read {
            Ok(Some(entry)) => drop(cache.insert(key.to_owned(), entry.clone())),
            Ok(None) => drop(cache.remove(key)),
            Err(_) if cache.contains_key(key) => return Ok(cache.get(key).cloned()),
            Err(_) => {}
        }
        Ok(read?)
    }

    /// Returns the new version.
    pub async fn write(&self, key: &str, version: i64, message: &impl prost::Message) -> Result<i64, ApiError> {
        if !self.coordinator.kv.put_if(key, version, message.encode_to_vec()).await? {
            return Err(ApiError::internal("key is not at the specified version"));
        }
        Ok(version + 1)
    }
}
