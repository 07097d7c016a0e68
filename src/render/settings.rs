//! The topics and runtime options that a spec names.

use crate::api::{ConsumerService, ConsumptionType, M3DBCluster, duration};
use crate::m3::keys;
use crate::m3::runtime::Setting;
use crate::m3::topic::{Consumer, Service, Topic};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub topics: Vec<Topic>,
    pub options: Vec<WantedOption>,
    /// The keys in etcd that hold them.
    pub keys: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct WantedOption {
    /// Under `spec.runtimeOptions`.
    pub field: &'static str,
    pub key: String,
    pub setting: Setting,
}

pub fn settings(cluster: &M3DBCluster) -> Settings {
    let env = cluster.environment();
    let topic = |topic: &crate::api::Topic| Topic {
        name: topic.name.clone(),
        shards: topic.number_of_shards.unsigned_abs(),
        consumers: topic.consumer_services.iter().map(|it| consumer(cluster, it)).collect(),
    };
    let topics: Vec<_> = cluster.spec.topics.iter().map(topic).collect();
    let options = options(cluster, &env);
    let keys = topics.iter().map(|it| keys::topic(&env, &it.name)).chain(options.iter().map(|it| it.key.clone()));
    Settings { keys: keys.collect(), topics, options }
}

fn consumer(cluster: &M3DBCluster, spec: &ConsumerService) -> Consumer {
    let or = |given: &str, default: &str| if given.is_empty() { default } else { given }.to_owned();
    let is_replicated = spec.consumption_type == Some(ConsumptionType::Replicated);
    Consumer {
        service: Service {
            name: spec.name.clone(),
            environment: or(&spec.environment, &cluster.environment()),
            zone: or(&spec.zone, cluster.spec.zone()),
        },
        consumption: if is_replicated { Consumer::REPLICATED } else { Consumer::SHARED },
        message_ttl_nanos: spec.message_ttl.as_deref().and_then(duration::parse).unwrap_or(0),
    }
}

fn options(cluster: &M3DBCluster, env: &str) -> Vec<WantedOption> {
    let Some(spec) = &cluster.spec.runtime_options else { return Vec::new() };
    let text = |level: &Option<String>| level.clone().map(Setting::Text);
    let named = spec.query_limits.iter().flat_map(|limits| limits.each()).zip(1..);
    let limits = named.filter_map(|((_, limit), tag)| {
        Some((tag, limit?.limit, duration::parse(&limit?.lookback)? / duration::SECOND))
    });
    let limits = Some(limits.collect::<Vec<_>>()).filter(|limits| !limits.is_empty());
    [
        ("writeConsistencyLevel", keys::WRITE_LEVEL, text(&spec.write_consistency_level)),
        ("readConsistencyLevel", keys::READ_LEVEL, text(&spec.read_consistency_level)),
        ("bootstrapConsistencyLevel", keys::BOOTSTRAP_LEVEL, text(&spec.bootstrap_consistency_level)),
        ("newSeriesInsertLimit", keys::NEW_SERIES_LIMIT, spec.new_series_insert_limit.map(Setting::Number)),
        ("encodersPerBlockLimit", keys::ENCODERS_LIMIT, spec.encoders_per_block_limit.map(Setting::Number)),
        ("queryLimits", keys::QUERY_LIMITS, limits.map(Setting::QueryLimits)),
    ]
    .into_iter()
    .filter_map(|(field, name, setting)| Some(WantedOption { field, key: keys::setting(env, name), setting: setting? }))
    .collect()
}
