//! `console`: a page on loopback that shows clusters live and steers them. It holds no rule of its own: `read` says
//! what is shown, and `act` what is done.

mod buttons;
mod cluster;
mod feed;
mod files;
mod guard;
mod list;
mod map;
mod records;
mod rights;
mod rollout;
mod routes;
mod watch;

use std::net::Ipv4Addr;

use tokio::net::TcpListener;

use super::arguments::{self, Place};
use super::failure::{Failure, Result};
use super::output::say;
use super::session::Session;
use guard::Guard;
use routes::Console;

pub(super) async fn run(session: Session, place: &Place, request: &arguments::Console) -> Result {
    let session = session.pinned(place);
    let everywhere = place.namespace.is_none() && rights::may_watch_everywhere(&session).await?;
    let port = request.port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.map_err(|error| Failure::new(format!("--port: cannot listen on {port}: {error}")))?;
    session.check_installed(everywhere).await?;

    let guard = Guard::new(listener.local_addr()?.port())?;
    let scope = if everywhere { "every namespace".into() } else { format!("namespace {}", session.namespace) };
    say(&format!("The console shows {scope}{}. Ctrl-C ends it.", if request.read_only { ", read-only" } else { "" }))?;
    say(&format!("Open this link, which works once: {}", guard.link()))?;
    let console = Console { context: place.context_name(), session, everywhere, is_read_only: request.read_only };
    Ok(axum::serve(listener, guard.protect(routes::all(console))).await?)
}
