//! Whether a provider's reply passes an analysis. Nothing passes for want of a value.

use serde_json::Value;
use serde_json_path::JsonPath;

use super::{Analysis, MeasurementResult, WebRequest, limits};

const LONGEST_TEXT: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    pub result: MeasurementResult,
    pub value: String,
    pub message: String,
}

fn shortened(text: impl AsRef<str>) -> String {
    text.as_ref().chars().filter(|c| !c.is_control()).take(LONGEST_TEXT).collect()
}

impl Judgement {
    fn new(result: MeasurementResult, value: impl AsRef<str>, message: impl AsRef<str>) -> Self {
        Self { result, value: shortened(value), message: shortened(message) }
    }

    pub fn passed(value: impl AsRef<str>) -> Self {
        Self::new(MeasurementResult::Passed, value, "")
    }

    pub fn failed(value: impl AsRef<str>, message: impl AsRef<str>) -> Self {
        Self::new(MeasurementResult::Failed, value, message)
    }

    fn inconclusive(value: impl AsRef<str>, message: impl AsRef<str>) -> Self {
        Self::new(MeasurementResult::Inconclusive, value, message)
    }

    pub fn error(message: impl AsRef<str>) -> Self {
        Self::new(MeasurementResult::Error, "", message)
    }
}

/// Each `..` and each comma multiplies the matches, a second `$` squares the work, and the parser backtracks on filters.
pub(super) fn json_path(text: &str) -> Option<JsonPath> {
    let counts = [("$", 1), ("..", 1), (",", 2)].iter().all(|(part, most)| text.matches(part).count() <= *most);
    let is_cheap = counts && text.len() <= limits::JSON_PATH && text.matches(['?', '(']).count() <= 4;
    is_cheap.then(|| JsonPath::parse(text).ok())?
}

/// One that fails decides, whatever the others lack.
fn all(judgements: impl Iterator<Item = Judgement>, if_none: &str) -> Judgement {
    let (mut values, mut doubt) = (Vec::new(), None);
    for judgement in judgements {
        match judgement.result {
            MeasurementResult::Passed => values.extend((values.len() < LONGEST_TEXT).then_some(judgement.value)),
            MeasurementResult::Failed => return judgement,
            _ => doubt = doubt.or(Some(judgement)),
        }
    }
    let passed = || Judgement::passed(values.join(", "));
    doubt.unwrap_or_else(|| if values.is_empty() { Judgement::inconclusive("", if_none) } else { passed() })
}

/// Prometheus sends numbers as strings.
fn within_bounds(analysis: &Analysis, value: &Value) -> Judgement {
    let Some(number) = value.as_f64().or_else(|| value.as_str()?.parse().ok()) else {
        return Judgement::inconclusive("", "the value is no number");
    };
    let shown = number.to_string();
    match (analysis.min, analysis.max) {
        _ if !number.is_finite() => Judgement::inconclusive(&shown, format!("the value is {shown}")),
        (Some(min), _) if number < min => Judgement::failed(&shown, format!("{shown} is below the minimum of {min}")),
        (_, Some(max)) if number > max => Judgement::failed(&shown, format!("{shown} is above the maximum of {max}")),
        _ => Judgement::passed(shown),
    }
}

/// A reply of `/api/v1/query`.
pub fn prometheus(analysis: &Analysis, status: u16, body: &str) -> Judgement {
    let reply: Value = serde_json::from_str(body).unwrap_or_default();
    if status != 200 || reply["status"] != "success" {
        let why = reply["error"].as_str().map(|why| format!(": {why}")).unwrap_or_default();
        return Judgement::error(format!("the query got status {status} and no result{why}"));
    }
    // A remark on the query's style is listed with the warnings by some versions of Prometheus.
    let mut warnings = reply["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(warning) = warnings.find(|it| !it.starts_with("PromQL info")) {
        return Judgement::inconclusive("", format!("the answer may be partial: {warning}"));
    }
    let result = &reply["data"]["result"];
    let series = result.as_array().into_iter().flatten();
    let samples: Vec<_> = match reply["data"]["resultType"].as_str() {
        Some("scalar") => vec![result],
        Some("vector") => series.map(|series| &series["value"]).collect(),
        Some("matrix") => series.flat_map(|series| series["values"].as_array().into_iter().flatten()).collect(),
        _ => return Judgement::inconclusive("", "the query's result is not numeric"),
    };
    all(samples.into_iter().map(|sample| within_bounds(analysis, &sample[1])), "the query's result is empty")
}

pub fn web(analysis: &Analysis, request: &WebRequest, status: u16, body: &str) -> Judgement {
    if !request.status.map_or((200..300).contains(&status), |wanted| wanted == i32::from(status)) {
        // These are a gateway's way to say that the provider is away.
        let result = if (502..=504).contains(&status) { MeasurementResult::Error } else { MeasurementResult::Failed };
        return Judgement::new(result, status.to_string(), format!("the reply has status {status}"));
    }
    let Some(path) = &request.json_path else { return Judgement::passed(status.to_string()) };
    let Ok(reply) = serde_json::from_str::<Value>(body) else { return Judgement::error("the reply is not JSON") };
    let has_bounds = analysis.min.is_some() || analysis.max.is_some();
    let judge = |value: &Value| {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Bool(_) | Value::Number(_) => value.to_string(),
            // Status must not become a copy of the reply.
            _ => return Judgement::inconclusive("", format!("{path} is no number, string or boolean")),
        };
        match &request.equals {
            Some(wanted) if *wanted != text => Judgement::failed(&text, format!("{text:?} is not {wanted:?}")),
            _ if has_bounds => within_bounds(analysis, value),
            _ => Judgement::passed(text),
        }
    };
    let values = json_path(path).map(|path| path.query(&reply).all()).unwrap_or_default();
    all(values.into_iter().map(judge), &format!("the reply has nothing at {path}"))
}
