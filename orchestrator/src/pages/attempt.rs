//! Renders the panel of a run's page that shows one attempt: its facts, artefacts and log.

use askama::Template;
use connect_policy::Name;
use connect_protocol::Artefact;
use connect_protocol::runs::Attempt;

use super::artefact::{self, Preview};
use super::html::Html;
use super::links::forge::ForgeLinks;
use super::log::{self, Piece};
use super::show::{Show, size};
use crate::access::VisibleAttempt;
use crate::error::Result;
use crate::store::overview::RunOverview;

/// The artefact that has an attempt's changes.
const PATCH: &str = "diff.patch";
/// The artefacts that the panel previews, in this order. It links to the others.
const PREVIEWED: [&str; 4] = ["question.md", "summary.md", "plan.md", PATCH];
const PREVIEW_BYTES: usize = 96 << 10;
/// The most denials, artefacts or sub-agents that are listed. The receipt has them all.
const MAX_LISTED: usize = 200;

#[derive(Template)]
#[template(path = "attempt.html")]
struct Panel<'a> {
    attempt: &'a Attempt,
    device: Option<&'a Name>,
    forge: &'a ForgeLinks,
    has_attestation: bool,
    previews: Vec<Preview<'a>>,
    /// The artefacts that have no preview.
    others: Vec<&'a Artefact>,
    log: Piece,
    before_log: [Html; 2],
}

#[derive(Template)]
#[template(path = "no_attempt.html")]
struct EmptyPanel {
    before_log: [Html; 2],
}

/// Renders the panel for `attempt`, or a placeholder if the run has none yet.
/// `before_log` is the conversation and the messages, which go between the artefacts and the log.
pub(super) async fn render(
    attempt: Option<(&Attempt, &VisibleAttempt)>,
    overview: &RunOverview,
    forge: &ForgeLinks,
    before_log: [Html; 2],
) -> Result<Html> {
    let Some((attempt, visible)) = attempt else {
        return Ok(Html::of(&EmptyPanel { before_log }));
    };
    let mut previews = Vec::new();
    let mut others: Vec<_> = artefact::all(attempt).iter().collect();
    for name in PREVIEWED {
        if let Some(index) = others.iter().position(|file| file.path.as_str() == name) {
            let file = others.remove(index);
            previews.push(artefact::preview(visible, file, PREVIEW_BYTES).await?);
        }
    }
    let log = log::tail(visible).await?;
    let names_a_commit = attempt.result.as_ref().and_then(|it| it.attested_commit());
    let has_attestation = names_a_commit.is_some() && visible.find_attestation().await?.is_some();
    let device = attempt.device.as_ref();
    let panel = Panel {
        attempt,
        device: device.and_then(|id| overview.devices.get(id)),
        forge,
        has_attestation,
        previews,
        others,
        log,
        before_log,
    };
    Ok(Html::of(&panel))
}

/// Whether the attempt left a diff of its changes.
pub(super) fn has_diff(attempt: &Attempt) -> bool {
    artefact::find(attempt, PATCH).is_some()
}
