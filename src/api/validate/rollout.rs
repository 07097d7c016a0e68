//! The rules for `spec.rollout`.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::findings::{Findings, is_subdomain, limits};
use crate::api::rollout::percentage;
use crate::api::schedule::{Schedule, time_zone};
use crate::api::variables::{self, Variables};
use crate::api::{Analysis, Header, Rollout, Step, WebRequest, Window, analysis, duration, endpoint};

pub(super) fn check(found: &mut Findings, rollout: &Rollout) {
    let at = "spec.rollout";
    let is_amount = |amount: &IntOrString| match amount {
        IntOrString::Int(number) => *number >= 1,
        IntOrString::String(text) => percentage(text).is_some(),
    };
    found.require(
        rollout.max_unavailable.as_ref().is_none_or(is_amount),
        format_args!("{at}.maxUnavailable"),
        "must be a number from 1 up, or a percentage from 1% to 100%",
    );
    found.duration(at, "progressDeadline", &rollout.progress_deadline);
    found.require(
        rollout.restart_at.is_none() || rollout.restart_at().is_some(),
        format_args!("{at}.restartAt"),
        "must be a time such as 2026-01-01T00:00:00Z",
    );
    found.within(at, "historyLimit", rollout.history_limit, 2, limits::HISTORY);
    let most = limits::STEPS;
    found.require(
        rollout.steps.len() <= most,
        format_args!("{at}.steps"),
        format_args!("has more than {most} entries"),
    );
    for (index, step) in rollout.steps.iter().enumerate() {
        check_step(found, &format!("{at}.steps[{index}]"), step);
    }
    rollout.analyses().for_each(|(at, analysis)| check_analysis(found, &at, analysis));
    let most = limits::WINDOWS;
    found.require(
        rollout.windows.len() <= most,
        format_args!("{at}.windows"),
        format_args!("has more than {most} entries"),
    );
    for (index, window) in rollout.windows.iter().enumerate().take(most) {
        check_window(found, &format!("{at}.windows[{index}]"), window);
    }
}

fn check_window(found: &mut Findings, at: &str, window: &Window) {
    let length = duration::parse(&window.duration).map(|nanos| nanos / duration::SECOND);
    let problem = format_args!("is {:?}; use a duration from 1m to 366d, such as 3h", window.duration);
    found.require(length.is_some_and(|it| (60..=366 * 86_400).contains(&it)), format_args!("{at}.duration"), problem);
    match time_zone(&window.time_zone).map(|zone| Schedule::new(&window.schedule, zone)) {
        Some(Ok(_)) => {}
        Some(Err(problem)) => found.require(false, format_args!("{at}.schedule"), problem),
        None => {
            let problem = format_args!("is {:?}; use a name such as Europe/Paris", window.time_zone);
            found.require(false, format_args!("{at}.timeZone"), problem);
        }
    }
}

impl Findings {
    pub(super) fn duration(&mut self, at: &str, field: &str, text: &Option<String>) {
        if let Some(text) = text {
            let is_positive = duration::parse(text).is_some_and(|nanos| nanos > 0);
            let problem = format_args!("is {text:?}; use a duration such as 30s or 5m");
            self.require(is_positive, format_args!("{at}.{field}"), problem);
        }
    }

    pub(super) fn within(&mut self, at: &str, field: &str, number: Option<i32>, least: i32, most: i32) {
        let fits = number.is_none_or(|number| (least..=most).contains(&number));
        self.require(fits, format_args!("{at}.{field}"), format_args!("must be from {least} to {most}"));
    }

    fn exactly_one(&mut self, at: &str, choices: &[(&str, bool)]) {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        let given = choices.iter().filter(|(_, is_given)| *is_given).count();
        self.require(given == 1, at, format_args!("must have exactly one of {}", names.join(", ")));
    }

    fn url(&mut self, at: &str, field: &str, text: &str) {
        let problem = "must be an http or https URL without a user or password; put those in headers";
        self.require(endpoint::web_url(text).is_some(), format_args!("{at}.{field}"), problem);
    }
}

fn check_step(found: &mut Findings, at: &str, step: &Step) {
    let Step { pods, groups, pause, analysis } = step;
    let choices = [
        ("pods", pods.is_some()),
        ("groups", groups.is_some()),
        ("pause", pause.is_some()),
        ("analysis", analysis.is_some()),
    ];
    found.exactly_one(at, &choices);
    found.within(at, "pods", *pods, 1, limits::PODS);
    found.within(at, "groups", *groups, 1, limits::GROUPS as i32);
    if let Some(pause) = pause {
        found.duration(at, "pause.duration", &pause.duration);
    }
}

pub(super) fn check_analysis(found: &mut Findings, at: &str, analysis: &Analysis) {
    variables::mistake(analysis).into_iter().for_each(|problem| found.require(false, at, problem));
    let example = Variables { cluster: "name".into(), namespace: "name".into(), ..Default::default() };
    let Analysis { prometheus, web, job, config_map_key_ref: shared, min, max, .. } = &example.fill(analysis);
    let providers = [("prometheus", prometheus.is_some()), ("web", web.is_some()), ("job", job.is_some())];
    found.exactly_one(at, &[&providers[..], &[("configMapKeyRef", shared.is_some())]].concat());
    let is_key = shared.as_ref().is_none_or(|it| is_subdomain(&it.name) && !it.key.is_empty());
    found.require(is_key, format_args!("{at}.configMapKeyRef"), "needs the name of a ConfigMap, and a key");
    found.within(at, "count", analysis.count, 1, limits::MEASUREMENTS);
    found.within(at, "failureLimit", analysis.failure_limit, 0, limits::MEASUREMENTS);
    found.within(at, "inconclusiveLimit", analysis.inconclusive_limit, 0, limits::MEASUREMENTS);
    found.within(at, "consecutiveErrorLimit", analysis.consecutive_error_limit, 0, limits::MEASUREMENTS);
    found.duration(at, "interval", &analysis.interval);
    found.duration(at, "timeout", &analysis.timeout);
    found.require(min.zip(*max).is_none_or(|(min, max)| min <= max), format_args!("{at}.min"), "is above max");
    let has_bounds = min.is_some() || max.is_some();
    if let Some(prometheus) = prometheus {
        found.require(has_bounds, at, "needs min or max, to judge the query's result by");
        let at = &format!("{at}.prometheus");
        found.require(!prometheus.query.trim().is_empty(), format_args!("{at}.query"), "is empty");
        prometheus.address.iter().for_each(|address| found.url(at, "address", address));
        check_headers(found, at, &prometheus.headers);
    }
    if let Some(web) = web {
        check_web(found, &format!("{at}.web"), web, has_bounds);
    }
    if let Some(job) = job {
        found.require(!has_bounds, at, "has min or max, but a Job gives no value; remove them");
        let containers = job.spec.pointer("/template/spec/containers").and_then(|list| list.as_array());
        let field = format_args!("{at}.job.spec.template.spec.containers");
        found.require(containers.is_some_and(|list| !list.is_empty()), field, "must list a container");
    }
}

fn check_web(found: &mut Findings, at: &str, web: &WebRequest, has_bounds: bool) {
    found.url(at, "url", &web.url);
    found.within(at, "status", web.status, 100, 599);
    let is_json = |body: &String| serde_json::from_str::<serde_json::Value>(body).is_ok();
    found.require(web.body.as_ref().is_none_or(is_json), format_args!("{at}.body"), "must be JSON");
    let field = &format!("{at}.jsonPath");
    let judges_value = has_bounds || web.equals.is_some();
    match &web.json_path {
        None => found.require(!judges_value, field, "must say which value min, max or equals applies to"),
        Some(path) => {
            let problem = "must be a short JSONPath, such as $.checks[0].errors, with at most one `$`, one `..`, \
                two commas and four of `?` and `(`";
            found.require(analysis::json_path(path).is_some(), field, problem);
            found.require(judges_value, field, "needs min, max or equals, to judge the value by");
        }
    }
    check_headers(found, at, &web.headers);
}

fn check_headers(found: &mut Findings, at: &str, headers: &[Header]) {
    for (index, Header { name, value, secret_key_ref }) in headers.iter().enumerate() {
        let at = &format!("{at}.headers[{index}]");
        found.require(http::HeaderName::try_from(name).is_ok(), format_args!("{at}.name"), "is no header name");
        found.exactly_one(at, &[("value", value.is_some()), ("secretKeyRef", secret_key_ref.is_some())]);
        let is_value = value.as_ref().is_none_or(|value| http::HeaderValue::try_from(value).is_ok());
        found.require(is_value, format_args!("{at}.value"), "must be one line of text");
        let is_key = secret_key_ref.as_ref().is_none_or(|it| is_subdomain(&it.name) && !it.key.is_empty());
        found.require(is_key, format_args!("{at}.secretKeyRef"), "needs the name of a Secret, and a key");
    }
}
