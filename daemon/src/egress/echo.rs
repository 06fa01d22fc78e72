//! A server's response on its way to the phase, with any echo of a credential masked.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::HeaderMap;
use http::header::HeaderValue;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::sync::OwnedSemaphorePermit;

use crate::secrets::{Masker, StreamMask};

pub(super) fn mask_headers(headers: &mut HeaderMap, masker: &Masker) {
    let has_secret = |name: &&http::HeaderName| masker.text(name.as_str()) != name.as_str();
    for name in Vec::from_iter(headers.keys().filter(has_secret).cloned()) {
        headers.remove(name);
    }
    for value in headers.values_mut() {
        *value =
            HeaderValue::from_bytes(&masker.bytes(value.as_bytes())).unwrap_or(HeaderValue::from_static(""));
    }
}

/// Passes each piece on as it arrives. A mask keeps the length, so the framing stays true.
pub(super) struct Relayed {
    body: Incoming,
    mask: Option<(Masker, StreamMask)>,
    /// Waiting behind the last bytes that the mask held back.
    trailers: Option<HeaderMap>,
    _turn: OwnedSemaphorePermit,
}

impl Relayed {
    pub fn new(body: Incoming, masker: Option<&Masker>, turn: OwnedSemaphorePermit) -> Self {
        let mask = masker.filter(|_| !body.is_end_stream()).map(|masker| (masker.clone(), masker.stream()));
        Self { body, mask, trailers: None, _turn: turn }
    }
}

impl Body for Relayed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        loop {
            if let Some(trailers) = self.trailers.take() {
                return Poll::Ready(Some(Ok(Frame::trailers(trailers))));
            }
            // Without its cause, from which hyper would copy an HTTP/2 code that may mean "no error".
            let cut = |_| io::Error::from(io::ErrorKind::UnexpectedEof);
            let frame = ready!(Pin::new(&mut self.body).poll_frame(cx)).transpose().map_err(cut)?;
            let Some((masker, stream)) = &mut self.mask else { return Poll::Ready(frame.map(Ok)) };
            let masked = match frame.map(Frame::into_data) {
                Some(Ok(data)) => stream.push(&data),
                end => {
                    let mut trailers = end.and_then(|frame| frame.err()?.into_trailers().ok());
                    trailers.iter_mut().for_each(|trailers| mask_headers(trailers, masker));
                    let rest = stream.finish();
                    (self.mask, self.trailers) = (None, trailers);
                    rest
                }
            };
            if !masked.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(masked.into()))));
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.mask.is_none() && self.trailers.is_none() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        if self.mask.is_some() { SizeHint::default() } else { self.body.size_hint() }
    }
}
