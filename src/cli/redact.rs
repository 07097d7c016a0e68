//! Taking secrets out of what goes into a report. A value that may be secret is hidden where it is declared, and
//! remembered, so that it is also found where a log or a message repeats it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::api::names;

const HIDDEN: &str = "<redacted>";
/// Anything shorter would be found all over ordinary text.
const SHORTEST: usize = 4;
/// Fields whose whole content is the user's own.
const OPAQUE: [&str; 6] = ["job", "body", "equals", "volumeAttributes", "binaryData", "flexVolume"];
const NAME_VALUE_LISTS: [&str; 4] = ["env", "envVars", "headers", "httpHeaders"];
const PROSE: [&str; 7] = ["message", "note", "advice", "failure", "notices", "value", "query"];
/// The keys of M3's config whose text is kept.
const HARMLESS: &str = "env zone service cacheDir endpoints listenAddress clusterListenAddress httpNodeListenAddress \
    httpClusterListenAddress debugListenAddress filePathPrefix resolver path timeout level policy namespace type \
    retention resolution writeConsistencyLevel readConsistencyLevel";
const SENSITIVE: [&str; 9] =
    ["password", "passwd", "secret", "token", "credential", "authorization", "apikey", "api_key", "api-key"];

#[derive(Default)]
pub struct Redactor {
    secrets: BTreeSet<String>,
    /// A crash leaves the end of its log in the pod's status and in a blocker.
    withholds_logs: bool,
}

fn is_sensitive(key: &str) -> bool {
    let key = key.to_lowercase();
    SENSITIVE.iter().any(|word| key.contains(word))
}

impl Redactor {
    pub fn withholding_logs(withholds_logs: bool) -> Self {
        Self { withholds_logs, ..Self::default() }
    }

    /// Every object goes through here before any text is scrubbed.
    pub fn object(&mut self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.object(item)),
            Value::String(text) => *text = self.without_url_secrets(text),
            Value::Object(fields) => {
                fields.remove("managedFields");
                fields.iter_mut().for_each(|(key, value)| self.field(key, value));
            }
            _ => {}
        }
    }

    fn field(&mut self, key: &str, value: &mut Value) {
        match (key, &mut *value) {
            (_, Value::Null) => {}
            _ if OPAQUE.contains(&key) || key == "extendedOptions" || key == "configOverrides" => self.hide(value),
            (_, Value::Array(items)) if NAME_VALUE_LISTS.contains(&key) => {
                items.iter_mut().filter_map(|item| item.get_mut("value")).for_each(|value| self.hide(value));
            }
            ("args" | "command", Value::Array(words)) => {
                let mut follows_sensitive = false;
                for word in words.iter().filter_map(Value::as_str) {
                    let assigned = word.split_once('=').map(|(_, value)| value).filter(|_| !word.contains(' '));
                    assigned.or(follows_sensitive.then_some(word)).into_iter().for_each(|it| self.learn(it));
                    follows_sensitive = is_sensitive(word);
                }
                *value = HIDDEN.into();
            }
            ("terminated", Value::Object(ended)) if self.withholds_logs => drop(ended.remove("message")),
            ("path", Value::String(path)) => path.truncate(path.find('?').unwrap_or(path.len())),
            ("annotations", Value::Object(annotations)) => {
                for (key, value) in annotations {
                    if key == names::MOUNTED_CONFIG || key.ends_with("/last-applied-configuration") {
                        // For what an earlier version of the object held.
                        self.object(&mut serde_json::from_str(value.as_str().unwrap_or_default()).unwrap_or_default());
                        *value = HIDDEN.into();
                    } else if !key.starts_with(names::KEY_PREFIX) && !is_kubernetes_own(key) {
                        self.hide(value);
                    }
                }
            }
            ("data", Value::Object(files)) => files.iter_mut().for_each(|(name, content)| self.file(name, content)),
            _ => self.object(value),
        }
    }

    /// One entry of a ConfigMap. It is parsed and stays so, which also drops its comments.
    fn file(&mut self, name: &str, content: &mut Value) {
        let parsed = serde_saphyr::from_str::<Value>(content.as_str().unwrap_or_default()).ok();
        match (name, parsed.filter(Value::is_object)) {
            ("spec.json" | "config.json", Some(parsed)) => {
                *content = parsed;
                self.object(content);
            }
            (names::CONFIG_KEY, Some(parsed)) => {
                *content = parsed;
                self.config("", content);
            }
            _ => self.hide(content),
        }
    }

    fn config(&mut self, key: &str, value: &mut Value) {
        match value {
            _ if is_sensitive(key) || matches!(key, "auth" | "headers") => self.hide(value),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| self.config(key, value)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.config(key, item)),
            Value::String(text) if HARMLESS.split(' ').any(|it| it == key) => *text = self.without_url_secrets(text),
            Value::String(_) => self.hide(value),
            _ => {}
        }
    }

    fn hide(&mut self, value: &mut Value) {
        match &mut *value {
            Value::String(text) => self.learn(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide(item)),
            Value::Object(fields) => fields.values_mut().for_each(|item| self.hide(item)),
            _ => {}
        }
        *value = HIDDEN.into();
    }

    fn learn(&mut self, secret: &str) {
        // The token of "Bearer token", or one line of a key, may be repeated alone.
        let words = secret.split(|c: char| c.is_whitespace() || "&=\"".contains(c)).filter(|word| word.len() >= 10);
        let parts = words.chain([secret.trim()]).filter(|it| it.len() >= SHORTEST && !matches!(*it, "true" | "false"));
        self.secrets.extend(parts.filter(|it| !HIDDEN.contains(it)).map(String::from));
    }

    /// Each URL keeps its scheme and its host. Even a path can be a token.
    fn without_url_secrets(&mut self, text: &str) -> String {
        let (mut kept, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("://") {
            let (url, tail) =
                after.split_at(after.find(|c: char| c.is_whitespace() || "\"<>".contains(c)).unwrap_or(after.len()));
            let authority_end = url.find(['?', '#']).unwrap_or(url.len());
            let (user, place) = url[..authority_end].rfind('@').map_or(("", url), |at| (&url[..at], &url[at + 1..]));
            let (host, path) = place.split_at(place.find(['/', '?', '#']).unwrap_or(place.len()));
            user.split(':').skip(usize::from(user.contains(':'))).for_each(|password| self.learn(password));
            let query = path.split_once('?').map_or("", |(_, query)| query);
            query
                .split('&')
                .filter_map(|pair| pair.split_once('='))
                .filter(|it| it.1.len() >= 8)
                .for_each(|it| self.learn(it.1));
            let user = if user.is_empty() { String::new() } else { format!("{HIDDEN}@") };
            let path = if path.len() > 1 { format!("/{HIDDEN}") } else { path.into() };
            kept += &format!("{before}://{user}{host}{path}");
            rest = tail;
        }
        kept + rest
    }

    /// The messages in an object that has been through `object`.
    pub fn messages(&mut self, value: &mut Value) {
        self.prose(value, false);
    }

    fn prose(&mut self, value: &mut Value, is_prose: bool) {
        match value {
            Value::String(text) if is_prose => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.prose(item, is_prose)),
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(key, it)| self.prose(it, PROSE.contains(&key.as_str())))
            }
            _ => {}
        }
    }

    /// A log or a message.
    pub fn text(&mut self, text: &str) -> String {
        let mut text = self.without_url_secrets(text);
        let mut secrets: Vec<_> = self.secrets.iter().collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        for secret in secrets {
            let quoted = Value::from(secret.as_str()).to_string();
            text = text.replace(secret, HIDDEN).replace(&quoted[1..quoted.len() - 1], HIDDEN);
        }
        let without_log = |line: &str| match line.split_once(names::LOG_ENDS).filter(|_| self.withholds_logs) {
            Some((crash, _)) => format!("{crash}{}{HIDDEN}", names::LOG_ENDS),
            None => line.into(),
        };
        text.split('\n').map(|line| cut_at_credential(&without_log(line))).collect::<Vec<_>>().join("\n")
    }
}

fn is_kubernetes_own(annotation: &str) -> bool {
    ["pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/", "kubectl.kubernetes.io/"]
        .iter()
        .any(|prefix| annotation.starts_with(prefix))
}

/// For values that we cannot know, such as those from Secrets: a line ends where it begins to give one.
fn cut_at_credential(line: &str) -> String {
    let lower = line.to_ascii_lowercase();
    let assignments = SENSITIVE.iter().flat_map(|word| lower.match_indices(word)).filter_map(|(start, _)| {
        let rest = lower[start..].trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
        let rest = rest.trim_start_matches(['"', '\'', '\\', ' ']);
        rest.starts_with([':', '=']).then(|| line.len() - rest.len() + 1)
    });
    let schemes = lower.match_indices("bearer ").map(|(start, word)| start + word.len());
    assignments.chain(schemes).min().map_or(line.into(), |end| format!("{}{HIDDEN}", &line[..end]))
}
