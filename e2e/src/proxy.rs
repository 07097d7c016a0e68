//! A TCP proxy that misbehaves on request, to put between the operator and etcd or a coordinator.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, copy_bidirectional, sink};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, watch};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::sleep;

use crate::eventually;

/// Where pods reach the lab's own servers, and the harness.
pub(crate) const HUB: IpAddr = IpAddr::V4(Ipv4Addr::new(10, 88, 0, 1));
/// For the server to finish a write whose reply is withheld.
const BEFORE_HANGING_UP: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Up,
    /// Takes requests, passes none on, and never answers.
    Hanging,
    /// Hangs up at once.
    Down,
}

struct Shared {
    upstream: String,
    spares_harness: bool,
    link: watch::Sender<Link>,
    /// The next request with these bytes loses its reply.
    doomed: Mutex<Option<&'static str>>,
    abandoned: AtomicUsize,
}

/// Serves until it is dropped.
pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

impl Proxy {
    /// `upstream` is `host:port`, and is resolved for each connection. The harness's own connections are never disturbed.
    pub async fn start(upstream: &str) -> Result<Self> {
        Self::listen(upstream, true).await
    }

    /// For a program that runs beside the harness.
    pub async fn start_for_all(upstream: &str) -> Result<Self> {
        Self::listen(upstream, false).await
    }

    async fn listen(upstream: &str, spares_harness: bool) -> Result<Self> {
        let listener = TcpListener::bind((HUB, 0)).await?;
        let shared = Arc::new(Shared {
            upstream: upstream.to_owned(),
            spares_harness,
            link: watch::Sender::new(Link::Up),
            doomed: Mutex::default(),
            abandoned: AtomicUsize::new(0),
        });
        Ok(Self { address: listener.local_addr()?, task: tokio::spawn(accept(listener, shared.clone())), shared })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Also ends the connections that are open.
    pub fn set(&self, link: Link) {
        self.shared.link.send_replace(link);
    }

    /// Waits until a client has given up on a link that hangs.
    pub async fn wait_abandoned(&self) -> Result<()> {
        eventually("a client to give up", async || {
            ensure!(self.shared.abandoned.load(Ordering::Relaxed) > 0, "none has");
            Ok(())
        })
        .await
    }

    /// The next request that contains `words` reaches the server, and its reply is lost.
    pub fn lose_reply_to(&self, words: &'static str) {
        *self.shared.doomed.lock() = Some(words);
    }

    pub fn has_lost_the_reply(&self) -> bool {
        self.shared.doomed.lock().is_none()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((client, peer)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        connections.spawn(shared.clone().serve(client, peer));
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, mut client: TcpStream, peer: SocketAddr) -> Result<()> {
        client.set_nodelay(true)?;
        if self.spares_harness && peer.ip() == HUB {
            copy_bidirectional(&mut client, &mut self.connect().await?).await?;
            return Ok(());
        }
        let mut changes = self.link.subscribe();
        let link = *changes.borrow_and_update();
        let work = async {
            match link {
                Link::Up => self.relay(client).await?,
                Link::Hanging => {
                    copy(&mut client, &mut sink()).await.ok();
                    self.abandoned.fetch_add(1, Ordering::Relaxed);
                }
                Link::Down => {}
            }
            Ok(())
        };
        tokio::select! {
            outcome = work => outcome,
            _ = changes.changed() => Ok(()),
        }
    }

    async fn connect(&self) -> Result<TcpStream> {
        let server = TcpStream::connect(&self.upstream).await?;
        server.set_nodelay(true)?;
        Ok(server)
    }

    async fn relay(&self, mut client: TcpStream) -> Result<()> {
        let mut server = self.connect().await?;
        let ((mut from_client, mut to_client), (mut from_server, mut to_server)) = (client.split(), server.split());
        let (is_muted, muted) = (AtomicBool::new(false), Notify::new());
        let requests = async {
            let mut buffer = vec![0; 1 << 16];
            while let count @ 1.. = from_client.read(&mut buffer).await? {
                let is_here = |words: &mut &str| buffer[..count].windows(words.len()).any(|it| it == words.as_bytes());
                if self.doomed.lock().take_if(is_here).is_some() {
                    is_muted.store(true, Ordering::Relaxed);
                    muted.notify_one();
                }
                to_server.write_all(&buffer[..count]).await?;
            }
            Ok(())
        };
        let replies = async {
            let mut buffer = vec![0; 1 << 16];
            while let count @ 1.. = from_server.read(&mut buffer).await? {
                if !is_muted.load(Ordering::Relaxed) {
                    to_client.write_all(&buffer[..count]).await?;
                }
            }
            Ok(())
        };
        tokio::select! {
            outcome = requests => outcome,
            outcome = replies => outcome,
            () = async { muted.notified().await; sleep(BEFORE_HANGING_UP).await } => Ok(()),
        }
    }
}
