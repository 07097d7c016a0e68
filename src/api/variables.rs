//! What an analysis may know of its rollout. Each value is escaped for the place that it goes to.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex_lite::{Captures, Regex};
use serde_json::{Value, json};

use super::rollout::{Analysis, Header};

/// Each with the environment variable in which a Job gets it.
const NAMES: [(&str, &str); 4] = [
    ("Cluster", "M3DB_CLUSTER"),
    ("Namespace", "M3DB_NAMESPACE"),
    ("UpdatedPods", "M3DB_UPDATED_PODS"),
    ("RemainingPods", "M3DB_REMAINING_PODS"),
];
const IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
/// An empty pattern would match every series that lacks the label.
const NO_POD: &str = "-";

static VARIABLE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\{\{\s*\.(\w+)\s*\}\}").ok());

#[derive(Clone, Debug, Default)]
pub struct Variables {
    pub cluster: String,
    pub namespace: String,
    pub updated_pods: Vec<String>,
    pub remaining_pods: Vec<String>,
}

fn queries_and_addresses(analysis: &Analysis) -> impl Iterator<Item = &String> {
    let of_query = analysis.prometheus.iter().flat_map(|it| [&it.query].into_iter().chain(&it.address));
    of_query.chain(analysis.web.iter().map(|it| &it.url))
}

fn bodies_and_headers(analysis: &Analysis) -> impl Iterator<Item = &String> {
    let headers =
        analysis.prometheus.iter().flat_map(|it| &it.headers).chain(analysis.web.iter().flat_map(|it| &it.headers));
    analysis.web.iter().flat_map(|it| &it.body).chain(headers.flat_map(|it| &it.value))
}

fn used<'a>(texts: impl Iterator<Item = &'a String>) -> impl Iterator<Item = &'a str> {
    let found = texts.flat_map(|text| VARIABLE.iter().flat_map(|it| it.captures_iter(text)));
    found.filter_map(|it| Some(it.get(1)?.as_str()))
}

fn exists(name: &str) -> bool {
    NAMES.iter().any(|(known, _)| *known == name)
}

/// The rest of a sentence about the analysis, if it names a variable that does not exist. A body or a header may be
/// a template of its receiver's.
pub(super) fn mistake(analysis: &Analysis) -> Option<String> {
    let unknown = used(queries_and_addresses(analysis)).find(|name| !exists(name))?;
    Some(format!("uses .{unknown}; the variables are .{}", NAMES.map(|(name, _)| name).join(", .")))
}

/// Whether it compares the updated pods with the others, and so has nothing to say once all are updated.
pub fn needs_remaining_pods(analysis: &Analysis) -> bool {
    let [.., (name, in_jobs)] = NAMES;
    used(queries_and_addresses(analysis).chain(bodies_and_headers(analysis))).any(|it| it == name)
        || analysis.job.iter().any(|it| it.spec.to_string().contains(in_jobs))
}

impl Variables {
    fn values(&self, name: &str) -> &[String] {
        match name {
            "Cluster" => std::slice::from_ref(&self.cluster),
            "Namespace" => std::slice::from_ref(&self.namespace),
            "UpdatedPods" => &self.updated_pods,
            "RemainingPods" => &self.remaining_pods,
            _ => &[],
        }
    }

    fn replace(&self, text: &mut String, spell: impl Fn(&str, &[String]) -> String) {
        let Some(variable) = VARIABLE.as_ref() else { return };
        let filled = |found: &Captures| {
            if exists(&found[1]) { spell(&found[1], self.values(&found[1])) } else { found[0].into() }
        };
        *text = variable.replace_all(text, filled).into_owned();
    }

    /// For between double quotes. A list of pods is a pattern for `=~`.
    fn in_query(&self, query: &mut String) {
        self.replace(query, |name, values| match values {
            [] => NO_POD.into(),
            [value] if !name.ends_with("Pods") => quoted(value),
            // A hyphen is plain outside brackets, and so the usual name reads the same in any kind of quotes.
            pods => quoted(&Vec::from_iter(pods.iter().map(|it| regex_lite::escape(it).replace(r"\-", "-"))).join("|")),
        });
    }

    fn in_url(&self, url: &mut String) {
        self.replace(url, |_, values| utf8_percent_encode(&values.join(","), IN_URLS).to_string());
    }

    fn in_headers(&self, headers: &mut [Header]) {
        headers.iter_mut().flat_map(|it| &mut it.value).for_each(|it| self.replace(it, |_, values| values.join(",")));
    }

    /// As variables of the environment, so that no value is ever part of a script.
    fn in_job(&self, spec: &mut Value) {
        let ours = NAMES
            .map(|(name, in_jobs)| json!({"name": in_jobs, "value": self.values(name).join(",").replace('$', "$$")}));
        for list in ["/template/spec/initContainers", "/template/spec/containers"] {
            let containers = spec.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
            for container in containers.filter_map(Value::as_object_mut) {
                let own = container.get("env").and_then(Value::as_array).cloned().unwrap_or_default();
                container.insert("env".into(), ours.iter().cloned().chain(own).collect());
            }
        }
    }

    pub fn fill(&self, analysis: &Analysis) -> Analysis {
        let mut filled = analysis.clone();
        if let Some(prometheus) = &mut filled.prometheus {
            self.in_query(&mut prometheus.query);
            prometheus.address.iter_mut().for_each(|address| self.in_url(address));
            self.in_headers(&mut prometheus.headers);
        }
        if let Some(web) = &mut filled.web {
            self.in_url(&mut web.url);
            web.body.iter_mut().for_each(|body| self.replace(body, |_, values| quoted(&values.join(","))));
            self.in_headers(&mut web.headers);
        }
        filled.job.iter_mut().for_each(|job| self.in_job(&mut job.spec));
        filled
    }
}

/// The inside of a string, which JSON and PromQL spell alike.
fn quoted(text: &str) -> String {
    let whole = json!(text).to_string();
    whole[1..whole.len() - 1].into()
}
