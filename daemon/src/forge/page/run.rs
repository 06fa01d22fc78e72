//! Names a run, its phases and its cost.

use connect_policy::Id;
use rust_decimal::Decimal;
use url::Url;

use super::inline::code_span;
use super::orders::disarmed;
use crate::journal::one_line;

/// A URL of this length or more is not linked to.
const URL_LIMIT: usize = 500;
/// The most characters of a name or a command.
const NAME_LENGTH: usize = 200;

/// Returns a name or a command as code.
pub(super) fn code(text: &str) -> String {
    disarmed(&code_span(&one_line(text, NAME_LENGTH)))
}

/// Names the run, with a link if `url` is a plain web address.
pub(super) fn link(run: &Id, url: &str) -> String {
    let name = code(run.as_str());
    match plain_url(url) {
        Some(url) => format!("[{name}]({url})"),
        None => name,
    }
}

/// Parses an orchestrator's address of a run. `None` unless it is a plain web address.
pub(super) fn plain_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(is_plain)
}

/// Returns an amount in cents, or more exactly if it is less than one.
pub(super) fn dollars(amount: Decimal) -> String {
    let cents = amount.round_dp(2);
    if cents.is_zero() && !amount.is_zero() {
        return format!("${}", amount.round_dp(4).normalize());
    }
    format!("${cents:.2}")
}

/// Whether `url` can stand in a link as it is, and refers to no issue.
fn is_plain(url: &Url) -> bool {
    let text = url.as_str();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._~:/%[]".contains(c);
    matches!(url.scheme(), "http" | "https")
        && text.len() < URL_LIMIT
        && text.chars().all(is_allowed)
        && disarmed(text) == text
}
