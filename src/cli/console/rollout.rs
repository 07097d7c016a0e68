//! A rollout's steps, and the measurements of its analyses.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::api::{Measurement, time};
use crate::cli::read::summary::{phase_tone, steps};
use crate::cli::verdict::Sight;

/// The measurements outlast their rollout.
pub fn draw(sight: &Sight) -> Value {
    let (status, policy) = (sight.status(), sight.cluster.spec.rollout());
    let under_way = status.rollout.as_ref().map(|it| {
        json!({
            "isRestart": it.revision.is_empty(),
            "phase": (phase_tone(it.phase), it.phase),
            "failure": it.failure,
            "done": it.updated_pods,
            "total": it.total_pods,
            "steps": if it.steps > 0 { steps(sight, it) } else { Vec::new() },
        })
    });
    // A rollback goes with the measurements that led to it.
    let are_earlier = !status.rollout.as_ref().is_some_and(|it| it.is_checked() || it.phase.has_failed());
    let mut series = BTreeMap::<_, Vec<_>>::new();
    for measurement in &status.measurements {
        series.entry((!measurement.background).then_some(measurement.step)).or_default().push(point(measurement));
    }
    let plot = |(step, points): (Option<u32>, Vec<Value>)| {
        let analysis = step.map_or(policy.analysis.as_ref(), |it| policy.steps.get(it as usize)?.analysis.as_ref());
        // The spec may have been edited since.
        let analysis = analysis.filter(|_| !are_earlier);
        json!({
            "title": step.map_or("In the background".into(), |it| format!("Step {}", it.saturating_add(1))),
            "query": analysis.and_then(|it| it.prometheus.as_ref()).map(|it| &it.query),
            "min": analysis.and_then(|it| it.min),
            "max": analysis.and_then(|it| it.max),
            "points": points,
        })
    };
    json!({"underWay": under_way, "arePlotsEarlier": are_earlier, "plots": Value::from_iter(series.into_iter().map(plot))})
}

fn point(Measurement { time, result, value, message, .. }: &Measurement) -> Value {
    let numbers = value.split(", ").filter_map(|it| it.parse::<f64>().ok()).filter(|it| it.is_finite());
    json!({
        "time": time::seconds(time).unwrap_or_default(),
        "result": result,
        "numbers": Vec::from_iter(numbers),
        "text": if message.is_empty() { value } else { message },
    })
}
