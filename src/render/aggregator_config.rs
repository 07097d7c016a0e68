//! The aggregators' config, the part of a coordinator's that leads to them, and the times that follow from both.

use serde_json::{Value, json};

use super::config_map::ConfigData;
use super::etcd_client::etcd_service;
use super::overrides;
use crate::api::duration::{self, MINUTE, SECOND};
use crate::api::{Aggregator, Invalid, M3DBCluster, names};

const FIELD: &str = "spec.aggregator.configOverrides";
const BUFFER: &str = "/aggregator/bufferDurationForPastTimedMetric";
const DELAY: &str = "/aggregator/forwarding/maxConstDelay";
const FIXED: [&str; 14] = [
    "/kvClient/etcd/env",
    "/kvClient/etcd/zone",
    "/aggregator/hostID",
    "/aggregator/instanceID",
    "/aggregator/hashType",
    "/aggregator/client/m3msg/producer/writer/topicName",
    "/aggregator/client/m3msg/producer/writer/ignoreCutoffCutover",
    "/aggregator/writesIgnoreCutoffCutover",
    "/aggregator/placementManager/kvConfig",
    "/aggregator/electionManager/electionKeyFmt",
    "/aggregator/electionManager/serviceID",
    "/aggregator/flushTimesManager/flushTimesKeyFmt",
    "/http/listenAddress",
    "/m3msg/server/listenAddress",
];

/// In nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Times {
    /// How late a sample may be, and how long a window's result waits for such samples.
    pub buffer: i64,
    /// Until a follower takes over from a leader that is gone.
    pub lease: i64,
    /// How late the second hop of a rule with a transform may be.
    pub delay: i64,
}

fn writer(topic: &str) -> Value {
    json!({
        "topicName": topic,
        // What a coordinator has acknowledged and not sent when it stops is never counted.
        "connection": {"flushInterval": "50ms", "retry": {"maxBackoff": "2s"}},
        // With M3's growing pauses, a pod that has restarted would get its samples after their windows.
        "messageRetry": {"initialBackoff": "5s", "maxBackoff": "5s"},
    })
}

fn client() -> Value {
    let mut writer = writer(Aggregator::INGEST_TOPIC);
    let staged = json!({
        // Senders switch by the clock and aggregators by the window, so both pairs must get all of a moving shard.
        "ignoreCutoffCutover": true,
        "placement": {"isStaged": true},
        "placementServiceOverride": {"namespaces": {"placement": "/placement"}},
    });
    json_patch::merge(&mut writer, &staged);
    json!({"type": "m3msg", "m3msg": {"producer": {"writer": writer}}})
}

/// A coordinator's `downsample`.
pub(super) fn sending() -> Value {
    json!({"remoteAggregator": {"client": client()}})
}

/// A coordinator's `ingest`.
pub(super) fn receiving() -> Value {
    let server = json!({"listenAddress": format!("0.0.0.0:{}", names::port::RESULTS)});
    json!({"ingester": {"workerPoolSize": 256, "logSampleRate": 0.01}, "m3msg": {"server": server}})
}

/// `longest_window` is that of any rule with a transform.
pub(super) fn times(spec: &Aggregator, longest_window: i64) -> Result<Times, Invalid> {
    let overrides = json!(spec.config_overrides);
    let refuse = |path: &str, problem: &str| Invalid::new(format!("{FIELD}{}", path.replace('/', ".")), problem);
    let given = |path: &str| {
        let read = |it: &Value| it.as_str().filter(|it| !it.contains('d')).and_then(duration::parse);
        let read = |it| read(it).filter(|nanos| (SECOND..=24 * 60 * MINUTE).contains(nanos));
        overrides
            .pointer(path)
            .map(|it| read(it).ok_or_else(|| refuse(path, "must be a duration from 1s to 24h")))
            .transpose()
    };
    let path = "/aggregator/electionManager/election/ttlSeconds";
    let lease = overrides.pointer(path).map_or(Some(10), Value::as_i64).filter(|it| (2..=600).contains(it));
    let lease = lease.ok_or_else(|| refuse(path, "must be from 2 to 600"))? * SECOND;
    let buffer = given(BUFFER)?.unwrap_or(MINUTE);
    let least = (buffer + lease).saturating_add(longest_window);
    match given(DELAY)?.unwrap_or(least.saturating_add(5 * SECOND)) {
        delay if delay > least => Ok(Times { buffer, lease, delay }),
        _ => Err(refuse(
            DELAY,
            &format!("must be above {}, or rules with a transform lose windows", duration::format(least)),
        )),
    }
}

pub(super) fn config(
    cluster: &M3DBCluster,
    spec: &Aggregator,
    endpoints: &[String],
    times: Times,
) -> Result<ConfigData, Invalid> {
    let mut etcd = etcd_service(cluster, endpoints);
    etcd["service"] = "m3aggregator".into();
    let seconds = |nanos: i64| format!("{}s", nanos / SECOND);
    let results =
        json!({"name": "results", "hashType": "murmur32", "producer": {"writer": writer(Aggregator::RESULTS_TOPIC)}});
    // This block replaces all of M3's defaults, and without `maxJitters` the first sample makes it panic.
    let generated = json!({"kvClient": {"etcd": etcd}, "aggregator": {
        "hostID": {"resolver": "hostname"},
        "instanceID": {"type": "host_id"},
        "metricPrefix": "", "counterPrefix": "", "timerPrefix": "", "gaugePrefix": "",
        "stream": {"eps": 0.001, "capacity": 32},
        "client": client(),
        "writesIgnoreCutoffCutover": true,
        "placementManager": {"kvConfig": {"namespace": "/placement"}, "placementWatcher": {"key": "m3aggregator"}},
        "bufferDurationForPastTimedMetric": seconds(times.buffer),
        // Otherwise a result waits for the start of the next window, and after a change of leader misses its second hop.
        "timedMetricsFlushOffsetEnabled": true,
        "forwarding": {"maxConstDelay": seconds(times.delay)},
        "electionManager": {
            "election": {"ttlSeconds": times.lease / SECOND},
            "electionKeyFmt": "shardset/%d/lock",
            "serviceID": {"name": "m3aggregator", "environment": cluster.environment(), "zone": cluster.spec.zone()},
        },
        "flushTimesManager": {"flushTimesKeyFmt": "shardset/%d/flush"},
        "flushManager": {"maxJitters": [{"flushInterval": "8760h", "maxJitterPercent": 0.25}]},
        "flush": {"handlers": [{"dynamicBackend": results}]},
    }});
    let text = overrides::config(&format!("{generated:#}"), &spec.config_overrides, FIELD, &FIXED)?;
    Ok(ConfigData::of_m3(overrides::with_dollars_kept(&text)))
}
