//! The way to the API server, with a proxy and a server on this machine.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::plugin;

/// Runs `status` against `cluster`, and returns the head of the first request that `listener` gets.
fn first_request(
    listener: &TcpListener,
    cluster: serde_json::Value,
    flags: &str,
    variables: &[(&str, &str)],
) -> String {
    let kubeconfig = json!({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": cluster}],
    });
    let mut command = plugin(&format!("status --kubeconfig /dev/stdin{flags}"));
    for name in ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"] {
        command.env_remove(name);
    }
    let mut child = command.envs(variables.iter().copied()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(kubeconfig.to_string().as_bytes()).unwrap();
    listener.set_nonblocking(true).unwrap();
    let connection = loop {
        match (listener.accept(), child.try_wait().unwrap()) {
            (Ok((connection, _)), _) => break connection,
            (_, Some(_)) => panic!("it never called: {:?}", child.wait_with_output()),
            _ => std::thread::yield_now(),
        }
    };
    let head: Vec<_> = BufReader::new(connection).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
    child.kill().and_then(|()| child.wait()).unwrap();
    head.join("\n")
}

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

#[test]
fn a_proxy_from_the_environment_or_the_kubeconfig_is_used() {
    let (server, url) = ("https://api.invalid", |address| format!("http://{address}"));
    for way in 0..3 {
        let (proxy, address) = listen();
        let head = match way {
            0 => first_request(&proxy, json!({"server": server}), "", &[("HTTPS_PROXY", &url(address))]),
            1 => first_request(&proxy, json!({"server": server}), "", &[("https_proxy", &address)]),
            _ => first_request(&proxy, json!({"server": server, "proxy-url": url(address)}), "", &[]),
        };
        assert!(head.starts_with("CONNECT api.invalid:443"), "{head}");
    }
}

#[test]
fn an_exempt_or_local_server_is_called_directly_and_as_whoever_is_named() {
    for exempt in ["127.0.0.0/8", "example.com"] {
        let ((server, address), (_proxy, proxy)) = (listen(), listen());
        let variables = [("HTTPS_PROXY", &*format!("http://{proxy}")), ("NO_PROXY", exempt)];
        let head = first_request(
            &server,
            json!({"server": format!("http://{address}")}),
            " --as me --as-group us",
            &variables,
        );
        assert!(head.contains("impersonate-user: me") && head.contains("impersonate-group: us"), "{head}");
    }
}
