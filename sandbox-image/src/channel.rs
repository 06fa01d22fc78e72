//! Sends and receives messages on the socket to the daemon.

use std::fmt::Display;
use std::io::{self, IoSlice, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use connect_shim::{FromShim, SOCKET, ToShim, decode, encode};
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use serde::Serialize;

/// The shim's one connection to the daemon.
pub(crate) struct Channel {
    socket: UnixStream,
    /// Held for each write, so that the two threads' frames do not mix.
    writing: Mutex<()>,
}

impl Channel {
    /// Connects to the daemon, which accepts once and then deletes the socket, so that nothing else can connect.
    pub(crate) fn connect() -> io::Result<Self> {
        let socket = UnixStream::connect(SOCKET).map_err(|error| {
            io::Error::other(format!("cannot connect to the daemon at {SOCKET}: {error}"))
        })?;
        Ok(Self {
            socket,
            writing: Mutex::new(()),
        })
    }

    /// Waits for the next message and its payload. Returns `None` when the daemon has hung up.
    pub(crate) fn receive(&self) -> io::Result<Option<(ToShim, Vec<u8>)>> {
        let mut length = [0; 4];
        if (&self.socket).read_exact(&mut length).is_err() {
            return Ok(None);
        }
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        (&self.socket).read_exact(&mut frame)?;
        let (message, payload) = decode(&frame)?;
        // The payload stays where it is, because a copy would count against the phase's memory.
        let payload_start = frame.len() - payload.len();
        frame.drain(..payload_start);
        Ok(Some((message, frame)))
    }

    /// Sends a message that has no payload.
    pub(crate) fn send(&self, message: &FromShim) -> io::Result<()> {
        self.send_with_payload(message, &[])
    }

    /// Sends a message, followed by raw bytes.
    pub(crate) fn send_with_payload(&self, message: &FromShim, payload: &[u8]) -> io::Result<()> {
        let _writing = self.writing.lock();
        (&self.socket).write_all(&encode(message, payload))
    }

    /// Tells the daemon that request `id` has failed.
    pub(crate) fn send_failure(&self, id: u64, error: impl Display) -> io::Result<()> {
        let result = Err(error.to_string());
        self.send(&FromShim::Done { id, result })
    }

    /// Answers request `id` with a value as JSON, or with the error that took its place.
    pub(crate) fn answer(&self, id: u64, value: io::Result<impl Serialize>) -> io::Result<()> {
        let value = match value {
            Ok(value) => value,
            Err(error) => return self.send_failure(id, error),
        };
        match serde_json::to_string(&value) {
            Ok(json) => self.send(&FromShim::Done {
                id,
                result: Ok(json),
            }),
            Err(error) => self.send_failure(id, error),
        }
    }

    /// Answers request `id` with a descriptor, which is then closed here, or with the error that took its place.
    pub(crate) fn pass_descriptor(&self, id: u64, opened: io::Result<OwnedFd>) -> io::Result<()> {
        let descriptor = match opened {
            Ok(descriptor) => descriptor,
            Err(error) => return self.send_failure(id, error),
        };
        let frame = encode(&FromShim::Opened { id }, &[]);
        let descriptors = [descriptor.as_raw_fd()];
        let control = [ControlMessage::ScmRights(&descriptors)];

        let _writing = self.writing.lock();
        // The kernel attaches the descriptor to the first byte, and may take only a part of the frame.
        let sent = sendmsg::<()>(
            self.socket.as_raw_fd(),
            &[IoSlice::new(&frame)],
            &control,
            MsgFlags::empty(),
            None,
        )?;
        (&self.socket).write_all(&frame[sent..])
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
