//! The page's files, which are built into the program.

use axum::Router;
use axum::routing::get;
use http::header::CONTENT_TYPE;

macro_rules! scripts {
    ($($name:literal),*) => { [$((concat!("/", $name), "text/javascript", include_str!(concat!("page/", $name)))),*] };
}

pub fn routes() -> Router {
    let others = [
        ("/", "text/html", include_str!("page/index.html")),
        ("/style.css", "text/css", include_str!("page/style.css")),
        ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ];
    let scripts = scripts!(
        "main.js",
        "server.js",
        "dom.js",
        "parts.js",
        "list.js",
        "cluster.js",
        "map.js",
        "rollout.js",
        "records.js",
        "acting.js",
        "pod.js"
    );
    others.into_iter().chain(scripts).fold(Router::new(), |routes, (path, kind, content)| {
        routes.route(path, get(([(CONTENT_TYPE, format!("{kind}; charset=utf-8"))], content)))
    })
}
