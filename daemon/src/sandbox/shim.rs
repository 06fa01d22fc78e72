//! Asks the shim, the first process of a sandbox, to do things there.

use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use connect_shim::{
    Console, FileCall, FileOutput, Image, ImageFormat, Invocation, Listening, MAX_IMAGE, Mounted,
    Program, Protocol, Stream, Survey, ToShim,
};
use serde::de::DeserializeOwned;
use tokio::net::{TcpListener, UdpSocket};
use tokio::sync::mpsc;

use super::channel::{Channel, Reply, Unlinked};
use crate::secrets::{self, Masker};

const GONE: &str = "the sandbox has ended";

/// A handle on one sandbox's shim.
///
/// Every error is text for the model or the log. When the shim dies or breaks its protocol, the attempt
/// has been ended with its own reason before any call fails.
#[derive(Clone)]
pub(crate) struct Shim {
    channel: Arc<Channel>,
}

impl Shim {
    /// Returns the handle on the shim at the other end of `channel`.
    pub(super) fn new(channel: Arc<Channel>) -> Self {
        Self { channel }
    }

    /// Reads, searches or edits files, and returns the result with the image that was read, if any.
    pub(crate) async fn file_tool(&self, call: FileCall) -> Result<FileOutput, String> {
        let (_id, replies) = self.channel.ask(|id| ToShim::File { id, call });
        receive_file_output(replies, &secrets::masker()).await
    }

    /// Saves a command's output to a new file in the container, and returns the file's path.
    pub(crate) async fn save(&self, output: &[u8]) -> Result<String, String> {
        let request = |id| ToShim::Save { id };
        let (_id, mut replies) = self.channel.ask_with_payload(request, output);
        value_in(replies.recv().await)
    }

    /// Starts a program.
    pub(crate) async fn spawn(&self, program: Program) -> Process {
        let (id, replies) = self.channel.ask(|id| ToShim::Spawn { id, program });
        Process {
            id,
            replies,
            channel: self.channel.clone(),
        }
    }

    /// Starts a program with the sandbox's own environment, no input, and one stream of output.
    pub(super) async fn start(&self, invocation: Invocation) -> Process {
        let program = Program {
            invocation,
            env: Vec::new(),
            stdin: None,
            split_stderr: false,
        };
        self.spawn(program).await
    }

    /// Makes a terminal or a pipe for a person's shell, and returns its outer end.
    pub(super) async fn open_console(&self, part: Console) -> Result<OwnedFd, String> {
        self.descriptor(|id| ToShim::OpenConsole { id, part }).await
    }

    /// Listens in the container's network, and accepts on the host.
    pub(crate) async fn listen(&self, address: SocketAddr) -> Result<TcpListener, String> {
        let socket = self.bind(Protocol::Tcp, address).await?;
        adopt_listener(socket.into()).map_err(|error| error.to_string())
    }

    /// Binds a UDP socket in the container's network, and serves it on the host.
    pub(super) async fn bind_udp(&self, address: SocketAddr) -> Result<UdpSocket, String> {
        let socket = self.bind(Protocol::Udp, address).await?;
        adopt_udp_socket(socket.into()).map_err(|error| error.to_string())
    }

    /// Returns whether, and how, something in the container's network accepts connections at `port`.
    pub(super) async fn knock(&self, port: u16) -> Listening {
        let answer = self.value(|id| ToShim::Knock { id, port }).await;
        answer.unwrap_or(Listening::Not)
    }

    /// Returns the paths of the trust stores of the image's Java runtimes.
    pub(super) async fn find_java_stores(&self) -> Result<Vec<String>, String> {
        self.value(|id| ToShim::FindJavaStores { id }).await
    }

    /// Returns the space that the container's own files would take in an image.
    pub(super) async fn measure_system(&self) -> Result<u64, String> {
        self.value(|id| ToShim::MeasureSystem { id }).await
    }

    /// Returns what is mounted at `target`.
    pub(super) async fn inspect(&self, target: &str) -> Result<Mounted, String> {
        let target = target.to_owned();
        self.value(|id| ToShim::Inspect { id, target }).await
    }

    /// Returns what the container has beside the mounts at `expected`.
    pub(super) async fn survey(&self, expected: Vec<String>) -> Result<Survey, String> {
        self.value(|id| ToShim::Survey { id, expected }).await
    }

    /// Returns the numbers of the processors that the container may use.
    pub(super) async fn processors(&self) -> Result<Vec<usize>, String> {
        self.value(|id| ToShim::Processors { id }).await
    }

    /// Keeps every later program on these processors.
    pub(super) async fn pin(&self, processors: &[usize]) -> Result<(), String> {
        let processors = processors.to_vec();
        self.value(|id| ToShim::Pin { id, processors }).await
    }

    /// Opens a folder as the sandbox sees it. Trust the answer only before the first program has started.
    pub(crate) async fn open_folder(&self, folder: &str) -> Result<OwnedFd, String> {
        let folder = folder.to_owned();
        self.descriptor(|id| ToShim::Open { id, folder }).await
    }

    /// Returns the shim's last report of deleted files that are still open.
    pub(super) fn unlinked(&self) -> Unlinked {
        self.channel.unlinked()
    }

    /// Fails every call, now and later.
    pub(super) fn close(&self) {
        self.channel.close();
    }

    async fn bind(&self, protocol: Protocol, address: SocketAddr) -> Result<OwnedFd, String> {
        self.descriptor(|id| ToShim::Bind {
            id,
            protocol,
            address,
        })
        .await
    }

    async fn value<T: DeserializeOwned>(
        &self,
        request: impl FnOnce(u64) -> ToShim,
    ) -> Result<T, String> {
        value_in(self.reply(request).await)
    }

    async fn descriptor(&self, request: impl FnOnce(u64) -> ToShim) -> Result<OwnedFd, String> {
        match self.reply(request).await {
            Some(Reply::Opened(descriptor)) => Ok(descriptor),
            Some(Reply::Done(Err(why))) => Err(why),
            _ => Err(GONE.to_owned()),
        }
    }

    async fn reply(&self, request: impl FnOnce(u64) -> ToShim) -> Option<Reply> {
        let (_id, mut replies) = self.channel.ask(request);
        replies.recv().await
    }
}

/// Collects the answer to a file tool's call, and masks its secrets.
async fn receive_file_output(
    mut replies: mpsc::Receiver<Reply>,
    masker: &Masker,
) -> Result<FileOutput, String> {
    let mut content = Vec::new();
    let text = loop {
        match replies.recv().await {
            Some(Reply::Output(_, bytes)) => content.extend(bytes),
            Some(Reply::Done(Ok(text))) => break masker.text(&text),
            Some(Reply::Done(Err(why))) => return Err(masker.text(&why)),
            _ => return Err(GONE.to_owned()),
        }
        if content.len() > MAX_IMAGE {
            return Err("the sandbox sent an image that is too large".to_owned());
        }
    };
    let image = if content.is_empty() {
        None
    } else {
        Some(encode_image(&content, masker)?)
    };
    Ok(FileOutput { text, image })
}

/// Makes an image of the bytes that the shim sent. It has no say in the media type or in the encoding.
pub(crate) fn encode_image(content: &[u8], masker: &Masker) -> Result<Image, String> {
    let Some(format) = ImageFormat::of(content) else {
        return Err("the sandbox sent something that is not an image".to_owned());
    };
    // Masking would break the image.
    if masker.finds_any(content) {
        return Err("the image is not shown, because its file holds a secret".to_owned());
    }
    Ok(Image {
        media_type: format.media_type().to_owned(),
        base64: BASE64_STANDARD.encode(content),
    })
}

/// Returns the value that a reply has as JSON.
fn value_in<T: DeserializeOwned>(reply: Option<Reply>) -> Result<T, String> {
    match reply {
        Some(Reply::Done(json)) => serde_json::from_str(&json?).map_err(|error| error.to_string()),
        _ => Err(GONE.to_owned()),
    }
}

fn adopt_listener(socket: std::net::TcpListener) -> io::Result<TcpListener> {
    socket.set_nonblocking(true)?;
    socket.try_into()
}

fn adopt_udp_socket(socket: std::net::UdpSocket) -> io::Result<UdpSocket> {
    socket.set_nonblocking(true)?;
    socket.try_into()
}

/// A program in the container.
///
/// Keep calling [`Self::next`], or drop this: output that nobody takes holds up every other call.
/// Dropping it does not stop the program.
pub(crate) struct Process {
    id: u64,
    replies: mpsc::Receiver<Reply>,
    channel: Arc<Channel>,
}

/// Something that a program did.
#[derive(Debug)]
pub(crate) enum ProcessEvent {
    Output(Stream, Vec<u8>),
    /// It ended with this status, as a shell reports it. Nothing follows.
    Exited(i32),
    /// It could not start, or the sandbox has ended. Nothing follows.
    Failed(String),
}

impl Process {
    /// Waits for the program's next event. It is safe to cancel.
    pub(crate) async fn next(&mut self) -> ProcessEvent {
        match self.replies.recv().await {
            Some(Reply::Output(stream, bytes)) => ProcessEvent::Output(stream, bytes),
            Some(Reply::Exited(status)) => ProcessEvent::Exited(status),
            Some(Reply::Done(Err(why))) => ProcessEvent::Failed(why),
            _ => ProcessEvent::Failed(GONE.to_owned()),
        }
    }

    /// Kills the program and its process group. `Exited` follows.
    pub(crate) fn kill(&self) {
        self.channel.tell(&ToShim::Kill { id: self.id });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "forge-7f3a9c1e5b2d8046";

    /// Returns what the daemon makes of a shim that sends `pieces` and then `result`.
    async fn hear(pieces: &[&[u8]], result: Result<&str, &str>) -> Result<FileOutput, String> {
        let (shim, replies) = mpsc::channel(pieces.len() + 1);
        for piece in pieces {
            let output = Reply::Output(Stream::Stdout, piece.to_vec());
            assert!(shim.try_send(output).is_ok());
        }
        let done = Reply::Done(result.map(str::to_owned).map_err(str::to_owned));
        assert!(shim.try_send(done).is_ok());
        receive_file_output(replies, &Masker::new([SECRET])).await
    }

    #[tokio::test]
    async fn an_images_pieces_are_joined_and_its_type_is_found_from_them() {
        let output = hear(&[b"GIF", b"89a"], Ok("a picture")).await.unwrap();
        let image = output.image.unwrap();
        assert_eq!(output.text, "a picture");
        assert_eq!(image.media_type, "image/gif");
        assert_eq!(image.base64, "R0lGODlh");

        assert!(hear(&[], Ok("text")).await.unwrap().image.is_none());
    }

    #[tokio::test]
    async fn what_is_too_large_or_no_image_or_holds_a_secret_is_refused() {
        let filling = vec![0; MAX_IMAGE - "GIF89a".len()];
        assert!(hear(&[b"GIF89a", &filling], Ok("")).await.is_ok());

        let answers: [(&[&[u8]], &str); 3] = [
            (&[b"GIF89a", &filling, b"."], "too large"),
            (&[b"<svg/>"], "not an image"),
            (&[b"GIF89a", SECRET.as_bytes()], "holds a secret"),
        ];
        for (pieces, why) in answers {
            let error = hear(pieces, Ok("")).await.unwrap_err();
            assert!(error.contains(why), "{error}");
        }
    }

    #[tokio::test]
    async fn a_secret_is_masked_in_a_result_and_in_an_error() {
        let masked = "*".repeat(SECRET.len());
        assert_eq!(hear(&[], Ok(SECRET)).await.unwrap().text, masked);
        assert_eq!(hear(&[], Err(SECRET)).await.unwrap_err(), masked);
    }
}
