//! Recognises a forge's rate limit, and remembers it, so that no call is made until it ends.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use tokio::time::Instant;

/// The wait when the forge names none. It is what GitHub asks for.
const USUAL_WAIT: Duration = Duration::from_secs(60);
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
/// GitHub counts by the hour. After this long the forge is asked again, whatever it said.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// When each limit that has been reached ends, for the whole process.
static LIMITS: Mutex<BTreeMap<String, Instant>> = Mutex::new(BTreeMap::new());

fn limits() -> MutexGuard<'static, BTreeMap<String, Instant>> {
    LIMITS.lock().expect("no panic while it is locked")
}

/// Notes that `account` must make no call for a while.
pub(super) fn begin(account: &str, wait: Duration) {
    let now = Instant::now();
    let mut limits = limits();
    limits.retain(|_, ends_at| *ends_at > now);
    let ends_at = limits.entry(account.to_owned()).or_insert(now);
    *ends_at = (now + wait).max(*ends_at);
}

/// Returns how long `account` must still wait, rounded up to a second.
pub(super) fn left(account: &str) -> Option<Duration> {
    let left = limits().get(account)?.duration_since(Instant::now());
    let seconds = left.as_secs() + u64::from(left.subsec_nanos() > 0);
    (seconds > 0).then(|| Duration::from_secs(seconds))
}

/// Whether a refusal is a rate limit. GitHub sends `x-ratelimit-reset` with its other refusals too.
pub(super) fn is_reached(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> bool {
    match status {
        StatusCode::TOO_MANY_REQUESTS => true,
        StatusCode::FORBIDDEN => {
            headers.contains_key("retry-after")
                || reset_time(headers).is_some()
                // GitHub's secondary limits may come with no header at all.
                || String::from_utf8_lossy(body).contains("rate limit")
        }
        _ => false,
    }
}

/// Returns how long a limit lasts, by the headers of the answer that told of it.
pub(super) fn wait_asked_for(headers: &HeaderMap) -> Duration {
    let in_seconds = text(headers, "retry-after").and_then(|seconds| seconds.parse().ok());
    let ends_at = date(headers, "retry-after").or_else(|| reset_time(headers));
    let wait = match (in_seconds, ends_at) {
        (Some(seconds), _) => Duration::from_secs(seconds),
        (None, Some(ends_at)) => {
            let left = ends_at.duration_since(clock(headers));
            left.try_into().unwrap_or_default()
        }
        (None, None) => USUAL_WAIT,
    };
    wait.clamp(SHORTEST_WAIT, LONGEST_WAIT)
}

/// Returns the forge's clock at the time of an answer, or else this machine's.
pub(in crate::forge) fn clock(headers: &HeaderMap) -> Timestamp {
    date(headers, "date").unwrap_or_else(Timestamp::now)
}

/// Returns when the account gets more calls, unless it has some left.
fn reset_time(headers: &HeaderMap) -> Option<Timestamp> {
    if text(headers, "x-ratelimit-remaining").is_some_and(|calls| calls != "0") {
        return None;
    }
    Timestamp::from_second(text(headers, "x-ratelimit-reset")?.parse().ok()?).ok()
}

fn date(headers: &HeaderMap, name: &str) -> Option<Timestamp> {
    let parser = DateTimeParser::new();
    parser.parse_timestamp(text(headers, name)?).ok()
}

/// Returns a header's value, if it is there and is text.
pub(super) fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the seconds to wait after a refusal that was sent 1000 seconds into 1970.
    fn wait(status: u16, pairs: &[(&'static str, &str)], body: &str) -> Option<u64> {
        let mut headers = HeaderMap::new();
        for (name, value) in [("date", "Thu, 01 Jan 1970 00:16:40 GMT")]
            .iter()
            .chain(pairs)
        {
            headers.insert(*name, value.parse().unwrap());
        }
        let status = StatusCode::from_u16(status).unwrap();
        is_reached(status, &headers, body.as_bytes()).then(|| wait_asked_for(&headers).as_secs())
    }

    #[test]
    fn the_wait_is_counted_by_the_forges_clock() {
        let reset = ("x-ratelimit-reset", "1090");
        let none_left = ("x-ratelimit-remaining", "0");
        assert_eq!(wait(403, &[reset, none_left], ""), Some(90));
        assert_eq!(wait(403, &[reset, ("retry-after", "7")], ""), Some(7));
        let date = ("retry-after", "Thu, 01 Jan 1970 00:17:00 GMT");
        assert_eq!(wait(429, &[date], ""), Some(20));
        assert_eq!(wait(429, &[("x-ratelimit-reset", "5")], ""), Some(1));
        assert_eq!(wait(429, &[("retry-after", "999999")], ""), Some(3600));
        assert_eq!(wait(429, &[], ""), Some(60));
    }

    #[test]
    fn a_refusal_with_calls_left_is_a_limit_only_if_it_says_so() {
        let headers = [
            ("x-ratelimit-reset", "4000"),
            ("x-ratelimit-remaining", "9"),
        ];
        assert_eq!(wait(403, &headers, "Resource not accessible"), None);
        assert_eq!(wait(403, &headers, "a secondary rate limit"), Some(60));
    }
}
