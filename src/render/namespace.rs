//! From a namespace in the spec to M3's options. M3's API has no defaults, and an omitted flag can lose data.

use crate::api::duration::{self, HOUR, MINUTE};
use crate::api::{self, Invalid, NamespaceOptions, PRESETS, Preset, Spec, limits};
use crate::m3::namespace::{Aggregation, Aggregations, Extended, Index, Options, Retention, Update};

#[derive(Clone, Debug)]
pub struct WantedNamespace {
    pub name: String,
    pub settings: Result<Settings, Invalid>,
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// The path of its entry in the spec.
    field: String,
    /// As written. Only what is spelt out here is compared with a namespace that exists.
    given: NamespaceOptions,
    /// With defaults, for a namespace that does not.
    complete: Options,
    /// Its claim to take raw writes when the spec names no namespace for them; the lowest wins.
    pub raw_rank: Option<usize>,
}

pub(crate) fn namespaces(spec: &Spec) -> Vec<WantedNamespace> {
    let wanted = |(index, namespace): (usize, &api::Namespace)| WantedNamespace {
        name: namespace.name.clone(),
        settings: Settings::new(format!("spec.namespaces[{index}]"), namespace),
    };
    spec.namespaces.iter().enumerate().map(wanted).collect()
}

/// Each node makes a directory of the name, and M3's delete route takes it as one path segment.
pub fn is_namespace_name(name: &str) -> bool {
    (1..=limits::NAMESPACE_NAME).contains(&name.len())
        && !matches!(name, "." | "..")
        && !name.contains(|c: char| c == '/' || c.is_control())
}

impl Settings {
    fn new(field: String, namespace: &api::Namespace) -> Result<Self, Invalid> {
        let refuse = |part: &str, problem: String| Invalid::new(format!("{field}.{part}"), problem);
        if !is_namespace_name(&namespace.name) {
            let problem = format!("must be a file name of up to {} bytes, without '/'", limits::NAMESPACE_NAME);
            return Err(refuse("name", problem));
        }
        let (given, raw_rank) = match (namespace.preset.as_str(), &namespace.options) {
            ("", Some(options)) => (options.clone(), options.aggregation_options.aggregations.is_empty().then_some(0)),
            ("", None) | (_, Some(_)) => return Err(refuse("preset", "or options must be given, and not both".into())),
            (name, None) => match PRESETS.iter().zip(1..).find(|(preset, _)| preset.name == name) {
                Some((preset, rank)) => (preset.options(), Some(rank)),
                None => return Err(refuse("preset", format!("is {name:?}; the presets are {}", Preset::names()))),
            },
        };
        let complete = complete(&given).map_err(|it| refuse(&format!("options.{}", it.field), it.problem))?;
        Ok(Self { field, given, complete, raw_rank })
    }

    pub fn takes_raw_writes(&self) -> bool {
        self.complete.takes_raw_writes()
    }

    pub fn has_cold_writes(&self) -> bool {
        self.complete.cold_writes_enabled
    }

    pub fn retention_nanos(&self) -> i64 {
        self.complete.retention_nanos()
    }

    /// Downsampling into a namespace that also takes raw writes would mix its own points into each series.
    fn aggregations(&self, add_raw: bool) -> Vec<Aggregation> {
        let own = self.complete.aggregations();
        if !add_raw {
            return own.collect();
        }
        let selective = own.filter_map(|entry| Some(Aggregation::at(entry.attributes?.resolution_nanos, false)));
        [Aggregation::RAW].into_iter().chain(selective).collect()
    }

    pub fn for_creation(&self, add_raw: bool) -> Options {
        let aggregations = Some(self.aggregations(add_raw)).filter(|list| !list.is_empty());
        Options {
            aggregation_options: aggregations.map(|aggregations| Aggregations { aggregations }),
            ..self.complete.clone()
        }
    }

    /// What would bring `stored` up to the spec, or the first edit that M3 does not allow.
    pub fn update(&self, stored: &Options, add_raw: bool) -> Result<Update, Invalid> {
        let (given, kept) = (&self.given, &self.given.retention_options);
        let (retention, index) =
            (stored.retention_options.unwrap_or_default(), stored.index_options.unwrap_or_default());
        let refuse = |part: &str, now: String| {
            let problem =
                format!("cannot change in M3, where it is {now}; set it back, or add a namespace of another name");
            Err(Invalid::new(format!("{}.options.{part}", self.field), problem))
        };
        for (part, wanted, now) in [
            ("bootstrapEnabled", given.bootstrap_enabled, stored.bootstrap_enabled),
            ("flushEnabled", given.flush_enabled, stored.flush_enabled),
            ("writesToCommitLog", given.writes_to_commit_log, stored.writes_to_commit_log),
            ("cleanupEnabled", given.cleanup_enabled, stored.cleanup_enabled),
            ("repairEnabled", given.repair_enabled, stored.repair_enabled),
            ("snapshotEnabled", given.snapshot_enabled, stored.snapshot_enabled),
            ("retentionOptions.blockDataExpiry", kept.block_data_expiry, retention.block_data_expiry),
            ("indexOptions.enabled", given.index_options.enabled, index.enabled),
        ] {
            if wanted.is_some_and(|wanted| wanted != now) {
                return refuse(part, now.to_string());
            }
        }
        let expiry = retention.block_data_expiry_after_not_access_period_nanos;
        for (part, wanted, now) in [
            ("retentionOptions.blockSize", &kept.block_size, retention.block_size_nanos),
            ("retentionOptions.bufferFuture", &kept.buffer_future, retention.buffer_future_nanos),
            ("retentionOptions.bufferPast", &kept.buffer_past, retention.buffer_past_nanos),
            (
                "retentionOptions.blockDataExpiryAfterNotAccessPeriod",
                &kept.block_data_expiry_after_not_access_period,
                expiry,
            ),
            ("indexOptions.blockSize", &given.index_options.block_size, index.block_size_nanos),
        ] {
            if duration::parse(wanted).is_some_and(|wanted| wanted != now) {
                return refuse(part, duration::format(now));
            }
        }

        let period = self.retention_nanos();
        let aggregations = self.aggregations(add_raw);
        let same_aggregations = aggregations.len() == stored.aggregations().count()
            && stored.aggregations().all(|entry| aggregations.contains(&entry));
        // A namespace that the spec gives no aggregations keeps any that it has, except the raw entry we may have added.
        let is_left_alone = aggregations.is_empty() && !stored.takes_raw_writes();
        let extended = &self.complete.extended_options;
        if extended.is_none() && stored.extended_options.is_some() {
            return refuse("extendedOptions", "set, and can be edited but not removed".into());
        }
        Ok(Update {
            retention_period_nanos: (period != retention.retention_period_nanos).then_some(period),
            aggregations: (!same_aggregations && !is_left_alone).then_some(aggregations),
            extended: extended.clone().filter(|_| *extended != stored.extended_options),
        })
    }
}

fn optional(field: &str, text: &str) -> Result<Option<i64>, Invalid> {
    if text.is_empty() {
        return Ok(None);
    }
    let refuse = || Invalid::new(field, format!("is {text:?}; use a duration such as 90m, 48h or 1d12h"));
    duration::parse(text).map(Some).ok_or_else(refuse)
}

fn complete(given: &NamespaceOptions) -> Result<Options, Invalid> {
    let index_block = optional("indexOptions.blockSize", &given.index_options.block_size)?;
    let retention = retention(&given.retention_options, index_block)?;
    if index_block.is_some_and(|size| size != retention.block_size_nanos) {
        return Err(Invalid::new("indexOptions.blockSize", "must equal retentionOptions.blockSize; M3 requires it"));
    }
    let aggregation = |(index, entry): (usize, &api::Aggregation)| {
        if !entry.aggregated {
            return Ok(Aggregation::RAW);
        }
        let field = format!("aggregationOptions.aggregations[{index}].attributes.resolution");
        let resolution = optional(&field, &entry.attributes.resolution)?.filter(|nanos| *nanos > 0);
        let resolution = resolution.ok_or_else(|| Invalid::new(field, "is required when aggregated is true"))?;
        Ok(Aggregation::at(resolution, entry.attributes.downsample_options.as_ref().is_none_or(|it| it.all)))
    };
    let aggregations = given.aggregation_options.aggregations.iter().enumerate().map(aggregation);
    let extended = given.extended_options.as_ref().filter(|extended| **extended != Default::default());
    Ok(Options {
        bootstrap_enabled: given.bootstrap_enabled.unwrap_or(true),
        flush_enabled: given.flush_enabled.unwrap_or(true),
        writes_to_commit_log: given.writes_to_commit_log.unwrap_or(true),
        cleanup_enabled: given.cleanup_enabled.unwrap_or(true),
        repair_enabled: given.repair_enabled.unwrap_or(false),
        snapshot_enabled: given.snapshot_enabled.unwrap_or(true),
        cold_writes_enabled: given.cold_writes_enabled.unwrap_or(true),
        retention_options: Some(retention),
        index_options: Some(Index {
            enabled: given.index_options.enabled.unwrap_or(true),
            block_size_nanos: retention.block_size_nanos,
        }),
        aggregation_options: Some(Aggregations { aggregations: aggregations.collect::<Result<_, Invalid>>()? }),
        staging_state: None,
        extended_options: extended.map(|extended| Extended::new(&extended.r#type, &extended.options)),
    })
}

fn retention(given: &api::RetentionOptions, index_block: Option<i64>) -> Result<Retention, Invalid> {
    let read = |name: &str, text| optional(&format!("retentionOptions.{name}"), text);
    let refuse = |name: &str, problem: &str| Invalid::new(format!("retentionOptions.{name}"), problem);
    let period = read("retentionPeriod", &given.retention_period)?.filter(|nanos| *nanos > 0);
    let period =
        period.ok_or_else(|| refuse("retentionPeriod", "is required; say how long to keep data, such as 48h"))?;
    let block = read("blockSize", &given.block_size)?.or(index_block).unwrap_or(period.min(2 * HOUR));
    if !(1..=period).contains(&block) {
        return Err(refuse("blockSize", "must be above zero and no longer than retentionPeriod"));
    }
    let buffer = |name, text| match read(name, text)?.unwrap_or((block / 2).min(10 * MINUTE)) {
        nanos if nanos < block => Ok(nanos),
        _ => Err(refuse(name, &format!("must be shorter than blockSize, which is {}", duration::format(block)))),
    };
    let expiry = read("blockDataExpiryAfterNotAccessPeriod", &given.block_data_expiry_after_not_access_period)?;
    Ok(Retention {
        retention_period_nanos: period,
        block_size_nanos: block,
        buffer_future_nanos: buffer("bufferFuture", &given.buffer_future)?,
        buffer_past_nanos: buffer("bufferPast", &given.buffer_past)?,
        block_data_expiry: given.block_data_expiry.unwrap_or(true),
        block_data_expiry_after_not_access_period_nanos: expiry.unwrap_or(5 * MINUTE),
    })
}
