//! Addresses in the spec: `nodeEndpointFormat`, and the URLs of etcd and of coordinators.

use url::Url;

use super::names;

pub const DEFAULT_FORMAT: &str = "{{ .PodName }}.{{ .M3DBService }}:{{ .Port }}";

pub(super) const FORMAT_RULE: &str = "must give host:port, with {{ .PodName }} in the host, or all nodes share one address; \
    the other fields are .M3DBService, .PodNamespace and .Port";

/// The formats that keep that rule.
pub(super) fn format_pattern() -> String {
    let field = |names: &str| format!(r"\{{\{{[- ]*\.({names})[- ]*\}}\}}");
    let part = format!("([A-Za-z0-9_.-]|{})*", field("PodName|PodNamespace|M3DBService|Port"));
    let number = "[0-9]{1,4}|[0-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]";
    format!("^({part}{}{part}:({}|{number}))?$", field("PodName"), field("Port"))
}

/// A node's address. Of Go's templates, only plain fields are understood.
pub fn node_endpoint(format: &str, namespace: &str, cluster: &str, pod: &str) -> Result<String, String> {
    let mut rest = if format.is_empty() { DEFAULT_FORMAT } else { format };
    let mut endpoint = String::new();
    while let Some((text, tail)) = rest.split_once("{{") {
        let (field, tail) = tail.split_once("}}").ok_or("has a {{ that is never closed")?;
        endpoint += text;
        endpoint += &match field.trim_matches(['-', ' ']) {
            ".PodName" => pod.to_owned(),
            ".PodNamespace" => namespace.to_owned(),
            ".M3DBService" => names::node_service(cluster),
            ".Port" => names::port::NODE.to_string(),
            other => return Err(format!("uses {other:?}; only .PodName, .M3DBService, .PodNamespace and .Port exist")),
        };
        rest = tail;
    }
    Ok(endpoint + rest)
}

/// `host:port` or an http(s) URL, with nothing after the port.
pub fn server_url(text: &str) -> Option<Url> {
    // M3 expands `${..}` in its config, and URL parsers drop white space: allow neither.
    if !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:/[]".contains(&byte)) {
        return None;
    }
    let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) }.ok()?;
    (matches!(url.scheme(), "http" | "https") && url.has_host() && url.path() == "/").then_some(url)
}

/// An http(s) URL. It has no credentials, since status and logs may show it.
pub fn web_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok().filter(|_| !text.contains(char::is_whitespace))?;
    let is_anonymous = url.username().is_empty() && url.password().is_none();
    (matches!(url.scheme(), "http" | "https") && url.has_host() && is_anonymous).then_some(url)
}

/// The name and the namespace of the Service that a pod in `namespace` could mean by this URL.
pub fn service_of<'a>(url: &'a Url, namespace: &'a str) -> Option<(&'a str, &'a str)> {
    let service = match url.domain()?.split('.').collect::<Vec<_>>()[..] {
        [name] => (name, namespace),
        [name, namespace] | [name, namespace, "svc", ..] => (name, namespace),
        _ => return None,
    };
    (is_dns_label(service.0) && is_dns_label(service.1)).then_some(service)
}

pub fn is_dns_label(name: &str) -> bool {
    (1..=63).contains(&name.len()) && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-')
}
