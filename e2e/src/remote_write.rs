//! The body of a Prometheus remote write.

use anyhow::Result;
use prost::Message;

#[derive(Message)]
struct WriteRequest {
    #[prost(message, repeated, tag = "1")]
    series: Vec<TimeSeries>,
}

#[derive(Message)]
pub struct TimeSeries {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct Sample {
    #[prost(double, tag = "1")]
    value: f64,
    #[prost(int64, tag = "2")]
    time: i64,
}

impl TimeSeries {
    /// One sample, at a Unix millisecond. The labels must be in order.
    pub fn new(labels: &[(&str, &str)], time: u64, value: f64) -> Self {
        let labels = labels.iter().map(|&(name, value)| Label { name: name.into(), value: value.into() }).collect();
        Self { labels, samples: vec![Sample { value, time: time as i64 }] }
    }
}

pub(crate) fn body(series: Vec<TimeSeries>) -> Result<Vec<u8>> {
    Ok(snap::raw::Encoder::new().compress_vec(&WriteRequest { series }.encode_to_vec())?)
}
