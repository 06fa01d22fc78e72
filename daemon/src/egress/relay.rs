//! Connections that the gateway does not read: passthrough TLS and plain TCP.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use connect_policy::egress::Target;
use rustix::pipe::{PipeFlags, SpliceFlags, fcntl_setpipe_size, pipe_with, splice};
use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

use super::upstream::Failure;
use super::{Open, route};

/// A pipe starts small, and grows to this once its connection has carried as much.
const LARGE_PIPE: usize = 1 << 20;

/// `already_read` is what the client has sent so far.
pub(super) async fn connect(
    open: &Open,
    mut client: TcpStream,
    target: &Target,
    already_read: &[u8],
) -> io::Result<()> {
    let relayed = relay(open, &mut client, target, already_read).await;
    if relayed.is_err() {
        // A reset, because an orderly close would pass for the end of the data.
        client.set_zero_linger()?;
    }
    relayed
}

async fn relay(open: &Open, client: &mut TcpStream, target: &Target, already_read: &[u8]) -> io::Result<()> {
    let rule = open.rules.decide(target).inspect_err(|denied| open.deny(denied)).map_err(io::Error::other)?;
    let mut server = open.net.dial(&route(rule, &target.host)).await.map_err(|error| {
        Failure::new(&error, rule, target).report(open);
        io::Error::other(error)
    })?;
    let meter = open.meters.get(rule, &target.host);
    meter.count();
    server.write_all(already_read).await?;
    meter.sent.fetch_add(already_read.len() as u64, Ordering::Relaxed);
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let moved = tokio::try_join!(
        pump(from_client, to_server, &meter.sent),
        pump(from_server, to_client, &meter.received)
    );
    if moved.is_err() {
        server.set_zero_linger()?;
    }
    moved.map(drop)
}

/// Moves one direction's bytes inside the kernel, so that they are never copied.
async fn pump(from: ReadHalf<'_>, mut to: WriteHalf<'_>, total: &AtomicU64) -> io::Result<()> {
    let ((outlet, inlet), mut carried) = (pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?, 0);
    let (source, sink, flags) = (from.as_ref(), to.as_ref(), SpliceFlags::NONBLOCK);
    loop {
        // The pipe is empty here, so only the socket can be what is not ready.
        let fill = || Ok(splice(source, None, &inlet, None, LARGE_PIPE, flags)?);
        let mut held = source.async_io(Interest::READABLE, fill).await?;
        if held == 0 {
            return to.shutdown().await;
        }
        total.fetch_add(held as u64, Ordering::Relaxed);
        if carried < LARGE_PIPE {
            carried += held;
            // The user's allowance may be used up, which only costs speed.
            let _ = (carried >= LARGE_PIPE).then(|| fcntl_setpipe_size(&inlet, LARGE_PIPE));
        }
        while held > 0 {
            held -= sink
                .async_io(Interest::WRITABLE, || Ok(splice(&outlet, None, sink, None, held, flags)?))
                .await?;
        }
    }
}
