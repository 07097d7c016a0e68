//! What M3 fills in and what it refuses when a namespace is added or updated.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{
    duration::{self, SECOND},
    namespace::{Downsample, Index, Options, Registry},
};

/// The options as they are stored.
pub fn complete(mut options: Options) -> Result<Options> {
    let retention = options.retention_options.clone().context("retention options must be set")?;
    let block = retention.block_size_nanos;
    ensure!(retention.buffer_future_nanos >= 0, "buffer future must be non-negative");
    ensure!(retention.buffer_past_nanos >= 0, "buffer past must be non-negative");
    ensure!(block > 0, "block size must be positive");
    ensure!(retention.buffer_future_nanos < block, "buffer future must be smaller than block size");
    ensure!(retention.buffer_past_nanos < block, "buffer past must be smaller than block size");
    ensure!(retention.retention_period_nanos >= block, "retention period must not be smaller than block size");

    let index = options.index_options.get_or_insert(Index { enabled: false, block_size_nanos: block });
    if index.enabled {
        let (size, future) = (index.block_size_nanos, retention.future_retention_period_nanos);
        ensure!(size > 0, "index block size must positive");
        ensure!(
            size <= retention.retention_period_nanos && (future == 0 || size <= future),
            "index block size needs to be <= namespace retention period"
        );
        ensure!(size % block == 0, "index block size must be a multiple of data block size");
    }
    options.aggregation_options.take_if(|options| options.aggregations.is_empty());
    let aggregations = options.aggregation_options.iter_mut();
    for entry in aggregations.flat_map(|options| &mut options.aggregations) {
        if !entry.aggregated {
            entry.attributes = None;
            continue;
        }
        let attributes = entry.attributes.as_mut().context("must set Attributes when aggregated is true")?;
        ensure!(
            attributes.resolution_nanos > 0,
            "invalid resolution {}s. must be greater than 0",
            attributes.resolution_nanos / SECOND
        );
        attributes.downsample_options.get_or_insert(Downsample { all: true });
    }
    if let Some(extended) = &options.extended_options {
        bail!("dynamic ExtendedOptions converter not registered for type {}", extended.r#type);
    }
    options.cache_blocks_on_retrieve.get_or_insert(false);
    options.staging_state.get_or_insert_default();
    Ok(options)
}

/// Only a new namespace is held to this.
pub fn check_equal_block_sizes(options: &Options) -> Result<()> {
    let data = options.retention().block_size_nanos;
    let index = options.index_options.as_ref().map_or(data, |index| index.block_size_nanos);
    ensure!(
        data == index,
        "index and retention block size must match ({}, {})",
        duration::format(data),
        duration::format(index)
    );
    Ok(())
}

pub fn check_unique_resolutions(registry: &Registry) -> Result<()> {
    let mut seen = BTreeSet::new();
    for options in registry.namespaces.values() {
        let retention = options.retention().retention_period_nanos;
        for resolution in options.resolutions().flatten() {
            ensure!(
                seen.insert((resolution, retention)),
                "resolution and retention combination must be unique. namespace with resolution={} retention={} already exists",
                duration::format(resolution),
                duration::format(retention)
            );
        }
    }
    Ok(())
}

/// An immutable field may not be set at all, even to the value that it has.
pub fn check_update(update: &Options) -> Result<()> {
    ensure!(*update != Options::default(), "update options cannot be empty");
    let immutable = Options {
        retention_options: None,
        runtime_options: None,
        aggregation_options: None,
        extended_options: None,
        ..update.clone()
    };
    let mut retention = update.retention();
    retention.retention_period_nanos = 0;
    let set =
        first_set_field(&immutable).or_else(|| Some(format!("RetentionOptions.{}", first_set_field(&retention)?)));
    match set {
        Some(field) => bail!("{field}: namespace option field is immutable"),
        None => Ok(()),
    }
}

/// Under its name in Go.
fn first_set_field<T: Default + serde::Serialize>(message: &T) -> Option<String> {
    let zero = serde_json::to_value(T::default()).ok()?;
    let Value::Object(fields) = serde_json::to_value(message).ok()? else {
        return None;
    };
    let (mut name, _) = fields.into_iter().find(|(name, value)| zero[name] != *value)?;
    name.get_mut(..1)?.make_ascii_uppercase();
    Some(name)
}

pub fn updated(mut options: Options, update: Options) -> Result<Options> {
    let period = update.retention().retention_period_nanos;
    if period != 0 {
        options.retention_options.get_or_insert_default().retention_period_nanos = period;
    }
    if let Some(new) = update.runtime_options {
        let old = options.runtime_options.get_or_insert_default();
        old.write_indexing_per_cpu_concurrency =
            new.write_indexing_per_cpu_concurrency.or(old.write_indexing_per_cpu_concurrency);
        old.flush_indexing_per_cpu_concurrency =
            new.flush_indexing_per_cpu_concurrency.or(old.flush_indexing_per_cpu_concurrency);
    }
    options.aggregation_options = update.aggregation_options.or(options.aggregation_options);
    options.extended_options = update.extended_options.or(options.extended_options);
    complete(options)
}

/// Rewrites each `xDuration` of a request to `xNanos`.
pub fn durations_to_nanos(request: &mut Value) -> Result<()> {
    match request {
        Value::Array(items) => items.iter_mut().try_for_each(durations_to_nanos)?,
        Value::Object(fields) => {
            for (name, mut value) in std::mem::take(fields) {
                durations_to_nanos(&mut value)?;
                match (name.strip_suffix("Duration"), value.as_str()) {
                    (Some(stem), Some(text)) => fields.insert(format!("{stem}Nanos"), duration::parse(text)?.into()),
                    (Some(stem), None) => fields.insert(format!("{stem}Nanos"), value),
                    (None, _) => fields.insert(name, value),
                };
            }
        }
        _ => {}
    }
    Ok(())
}
