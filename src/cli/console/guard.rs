//! Who may use the console. It acts with the user's rights, and every program and web page on the machine can reach
//! loopback.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use http::header::{self, HeaderMap, HeaderValue};
use http::uri::Authority;
use http::{Method, StatusCode};
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use ring::rand::{SecureRandom, SystemRandom};

use crate::cli::failure::{Failure, Result};
use crate::cli::output::say;

const COOKIE: &str = "m3db-console";
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub struct Guard {
    port: u16,
    token: Mutex<String>,
    cookie: String,
    /// Browsers send a cookie to every port of its host. Only a path that no other server knows keeps it from them.
    path: String,
}

fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Failure::new("this machine gives no random numbers"))?;
    Ok(hex::encode(bytes))
}

/// By digests, so that the time that it takes tells nothing.
fn is_same(given: &str, secret: &str) -> bool {
    digest(&SHA256, given.as_bytes()).as_ref() == digest(&SHA256, secret.as_bytes()).as_ref()
}

fn text(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

impl Guard {
    pub fn new(port: u16) -> Result<Self> {
        Ok(Self { port, token: secret()?.into(), cookie: secret()?, path: format!("/{}/", secret()?) })
    }

    pub fn link(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token.lock())
    }

    pub fn protect(self, routes: Router) -> Router {
        Router::new().nest(&self.path, routes).layer(middleware::from_fn_with_state(Arc::new(self), admit))
    }

    /// What to answer in place of the routes.
    fn intercept(&self, request: &Request) -> Option<Response> {
        let refuse = |status: StatusCode, why: &'static str| Some((status, why).into_response());
        let (headers, host) = (request.headers(), text(request.headers(), header::HOST).unwrap_or_default());
        // Another name is a page that has pointed its DNS at us. Another port is a tunnel.
        if !host.parse::<Authority>().is_ok_and(|it| ["127.0.0.1", "localhost"].contains(&it.host())) {
            return refuse(StatusCode::FORBIDDEN, "The console answers only as 127.0.0.1 or localhost.");
        }
        let is_ours = |origin: &str| origin.strip_prefix("http://") == Some(host);
        if !text(headers, header::ORIGIN).map_or(request.method() == Method::GET, is_ours) {
            return refuse(StatusCode::FORBIDDEN, "The console takes requests only from its own page.");
        }
        if let Some(entry) = request.uri().query().and_then(|it| self.redeem(it.strip_prefix("token=")?)) {
            return Some(entry);
        }
        let mut cookies = text(headers, header::COOKIE).unwrap_or_default().split(';');
        if cookies.any(|it| it.trim().split_once('=').is_some_and(|it| it.0 == COOKIE && is_same(it.1, &self.cookie))) {
            return None;
        }
        refuse(
            StatusCode::UNAUTHORIZED,
            "Open the newest link that `kubectl m3db console` has printed. Each works once.",
        )
    }

    fn redeem(&self, given: &str) -> Option<Response> {
        let mut token = self.token.lock();
        *token = is_same(given, &token).then(secret)?.ok()?;
        drop(token);
        let _nowhere_to_complain = say(&format!("A browser has opened it. For another: {}", self.link()));
        let cookie = format!("{COOKIE}={}; Path={}; HttpOnly; SameSite=Strict", self.cookie, self.path);
        // After a redirect the browser would withhold the cookie, if the link was clicked in a terminal on the web.
        let headers = [(header::SET_COOKIE, cookie), (header::REFRESH, format!("0; url={}", self.path))];
        Some((headers, "Opening the console…").into_response())
    }
}

async fn admit(State(guard): State<Arc<Guard>>, request: Request, routes: Next) -> Response {
    let mut response = match guard.intercept(&request) {
        Some(response) => response,
        None => routes.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
