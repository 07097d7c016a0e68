//! Durations, quantities, endpoint formats and host IDs.

use m3db_operator::api::endpoint::{node_endpoint, server_url};
use m3db_operator::api::{duration, quantity};
use m3db_operator::m3::HostId;
use proptest::prelude::*;

const SECOND: i64 = 1_000_000_000;

#[test]
fn durations_compare_by_value() {
    for (text, seconds) in
        [("2d", 172_800), ("48h", 172_800), ("1d12h", 129_600), ("1.5h", 5400), ("1h30m0s", 5400), ("0", 0)]
    {
        assert_eq!(duration::parse(text), Some(seconds * SECOND), "{text}");
    }
    assert_eq!(duration::parse("1.5ms"), Some(1_500_000));
    for text in ["", "2", "d", "1.5d", "-1h", "+1d", "1w", "1h2d", "1 h", ".h", "1..2h", "300y", "999999d"] {
        assert_eq!(duration::parse(text), None, "{text}");
    }
}

#[test]
fn quantities_compare_by_value() {
    for (a, b) in
        [("6.8Gi", "7301444403200m"), ("1", "1000m"), ("1Ki", "1024"), ("1e3", "1k"), ("0.5", "500m"), ("1n", "1m")]
    {
        assert!(quantity::same(a, b), "{a} and {b}");
    }
    assert!(!quantity::same("1G", "1Gi"));
    for text in ["", "Gi", "-1", "1GB", "1.2.3", "1e999"] {
        assert_eq!(quantity::millis(text), None, "{text}");
    }
}

#[test]
fn endpoint_formats_take_the_four_fields() {
    let of = |format| node_endpoint(format, "m3", "metrics", "metrics-rep0-1");
    assert_eq!(of("").unwrap(), "metrics-rep0-1.m3dbnode-metrics:9000");
    assert_eq!(
        of("{{.PodName}}.{{ .M3DBService }}.{{- .PodNamespace -}}:{{ .Port }}").unwrap(),
        "metrics-rep0-1.m3dbnode-metrics.m3:9000"
    );
    assert!(of("{{ .Pod }}").unwrap_err().contains(".Pod\""));
    assert!(of("{{ .PodName").is_err());
}

#[test]
fn a_server_address_has_nothing_after_its_port() {
    for text in ["etcd:2379", "http://etcd-0.etcd:2379", "https://10.0.0.1:2379/", "http://[::1]:2379"] {
        assert!(server_url(text).is_some(), "{text}");
    }
    for text in [
        "",
        "ftp://etcd",
        "http://etcd/path",
        "http://user@etcd",
        "etcd:1?x",
        "http://${HOST}:1",
        "a\nb:1",
        "etcd:port",
    ] {
        assert!(server_url(text).is_none(), "{text}");
    }
}

#[test]
fn a_host_id_is_spelt_as_the_go_operator_spells_it() {
    let id = HostId {
        name: "p".into(),
        uid: "u".into(),
        node_name: "n".into(),
        node_provider_id: "gce://x".into(),
        ..Default::default()
    };
    assert_eq!(id.to_string(), r#"{"name":"p","uid":"u","nodeName":"n","nodeProviderID":"gce://x"}"#);
    assert_eq!(HostId::pod_name(&id.to_string()), Some("p"));
    assert_eq!(HostId::pod_name("m3db_local"), None);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_formatted_duration_reads_back(nanos in 0..i64::MAX) {
        prop_assert_eq!(duration::parse(&duration::format(nanos)), Some(nanos));
    }

    #[test]
    fn the_parts_of_a_duration_add_up(days in 0..9999i64, hours in 0..999i64, tenths in 0..9999i64) {
        let expected = (days * 86_400 + hours * 3600 + tenths * 6) * SECOND;
        prop_assert_eq!(duration::parse(&format!("{days}d{hours}h{}.{}m", tenths / 10, tenths % 10)), Some(expected));
    }

    #[test]
    fn a_quantity_is_the_same_in_any_unit(amount in 0..1_000_000u64) {
        let (large, small) = (format!("{amount}Gi"), format!("{}Mi", amount * 1024));
        prop_assert_eq!(quantity::millis(&large), Some(u128::from(amount) * 1000 * (1 << 30)));
        prop_assert!(quantity::same(&large, &small));
    }

    #[test]
    fn whatever_is_accepted_has_a_value_that_reads_back(text in r"[0-9.dhmsnuµGiKe+\-{} ]{0,24}|\PC{0,12}") {
        if let Some(nanos) = duration::parse(&text) {
            prop_assert_eq!(duration::parse(&duration::format(nanos)), Some(nanos));
        }
        if let Some(millis) = quantity::millis(&text) {
            prop_assert_eq!(quantity::millis(&format!("{millis}m")), Some(millis));
        }
        if let Ok(endpoint) = node_endpoint(&text, "m3", "metrics", "pod") {
            prop_assert!(!endpoint.contains("{{"), "{}", endpoint);
        }
    }
}
