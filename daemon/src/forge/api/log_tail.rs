//! Downloads the log of a CI job, and keeps its end.

use connect_client::BaseUrl;
use reqwest::{Method, Response};
use url::Url;

use super::session::{DEADLINE, Session, broken, call_failed};
use crate::forge::error::{CallError, ForgeError};
use crate::journal::Printable;
use crate::secrets::mask_all;

/// The most bytes of a log that are returned.
const TAIL: usize = 16 << 10;
/// The bytes that are searched for secrets. They are more, so that the cut leaves no part of one.
const SEARCHED: usize = 4 * TAIL;
/// A log that is longer than this is given up.
const LONGEST_LOG: usize = 256 << 20;

impl Session {
    /// Returns the end of the log at `url`, printable and masked. The token does not follow a redirect.
    pub(in crate::forge) async fn log_tail(&self, url: &Url) -> Result<String, ForgeError> {
        match self.send(&Method::GET, url, None).await {
            Ok(response) => read_tail(response, url).await,
            Err(error) => match error.redirect() {
                Some(location) => self.public_log_tail(location).await,
                None => Err(error),
            },
        }
    }

    /// Returns the end of a log that is served with no token.
    pub(in crate::forge) async fn public_log_tail(&self, url: &Url) -> Result<String, ForgeError> {
        let failed = |cause| call_failed(&Method::GET, url, cause);
        let Ok(address) = url.as_str().parse::<BaseUrl>() else {
            return Err(failed(CallError::Redirected(Box::new(url.clone()))));
        };
        let http = address.guard(self.net.http_client()?);
        let http = http.build().map_err(ForgeError::Client)?;
        let response = http.get(url.clone()).timeout(DEADLINE).send().await;
        let response = response.map_err(broken).map_err(failed)?;
        let status = response.status();
        if !status.is_success() {
            return Err(failed(CallError::Refused {
                status,
                explanation: status.to_string(),
            }));
        }
        read_tail(response, url).await
    }
}

async fn read_tail(mut response: Response, url: &Url) -> Result<String, ForgeError> {
    let failed = |cause| call_failed(&Method::GET, url, cause);
    let mut end = Vec::new();
    let mut length = 0;
    while let Some(chunk) = response.chunk().await.map_err(broken).map_err(failed)? {
        length += chunk.len();
        if length > LONGEST_LOG {
            return Err(failed(CallError::TooLarge));
        }
        end.extend_from_slice(&chunk);
        end.drain(..end.len().saturating_sub(SEARCHED));
    }
    Ok(last_lines(&end))
}

/// Returns the whole lines among the last [`TAIL`] bytes, or a part of the last line if it is longer.
fn last_lines(log: &[u8]) -> String {
    let text = mask_all(&Printable::default().push(log));
    let text = text.trim_end();
    if text.len() <= TAIL {
        return text.to_owned();
    }
    let end = &text[text.ceil_char_boundary(text.len() - TAIL)..];
    let whole_lines = end.split_once('\n').map_or(end, |(_, rest)| rest);
    whole_lines.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_is_cut_at_a_line_and_after_masking() {
        let log = format!(
            "{}\x1b[31merror: it broke\x1b[0m\n",
            "compiling é\n".repeat(4000)
        );
        let tail = last_lines(log.as_bytes());
        assert!((TAIL - 20..=TAIL).contains(&tail.len()));
        assert!(tail.starts_with("compiling é\n"));
        assert!(tail.ends_with("\nerror: it broke"));

        crate::secrets::register("across-the-cut-77f3");
        let one_line = format!("across-the-cut-77f3{}", "x".repeat(TAIL - 8));
        assert!(last_lines(one_line.as_bytes()).starts_with("********x"));
    }
}
