//! Remembers what people have said on a branch, for its follow-ups. Each starts with a fresh agent,
//! which would otherwise ask again or undo what was asked for.

use connect_policy::Id;
use connect_protocol::runs::Control;

use super::lock::LockedRun;
use super::sql::{Tx, sql, sql_column};
use crate::engine::Event;
use crate::error::Result;
use crate::text::{one_line, shortened};

/// The most characters that are kept of a question, and of what a person said.
const QUESTION_LENGTH: usize = 500;
const DECISION_LENGTH: usize = 4000;
/// The most bytes that a follow-up gets of them. The oldest are left out.
const DIGEST_BYTES: usize = 24 << 10;

/// Keeps the answer or the message in an event that is about to be applied.
pub(super) async fn note_event(tx: &mut Tx, locked: &LockedRun, event: &Event) -> Result<()> {
    let text = match event {
        Event::Control(Control::Answer { text }) => {
            let question = one_line(locked.run.reason().unwrap_or_default(), QUESTION_LENGTH);
            format!("The answer to \"{question}\":\n\n{text}")
        }
        Event::Told { text } => format!("A message:\n\n{text}"),
        _ => return Ok(()),
    };
    note(tx, locked, &text).await
}

/// Keeps the request that a follow-up was started for.
pub(super) async fn note_request(tx: &mut Tx, locked: &LockedRun, text: &str) -> Result<()> {
    note(tx, locked, &format!("A request:\n\n{text}")).await
}

async fn note(tx: &mut Tx, locked: &LockedRun, text: &str) -> Result<()> {
    if !locked.is_on_forge() {
        return Ok(());
    }
    let insert = sql!(
        "INSERT INTO decisions (lineage, number, text)
         SELECT $1, COALESCE(MAX(number), 0) + 1, $2 FROM decisions WHERE lineage = $1",
        locked.lineage.as_str(),
        shortened(text, DECISION_LENGTH)
    );
    insert.execute(&mut **tx).await?;
    Ok(())
}

/// Returns the section of a follow-up's task that has what people have said so far, if anything.
pub(super) async fn digest(tx: &mut Tx, lineage: &Id) -> Result<String> {
    let select = sql_column!(
        String,
        "SELECT text FROM decisions WHERE lineage = $1 ORDER BY number DESC LIMIT 100",
        lineage.as_str()
    );
    let mut bytes = 0;
    let mut texts = select.fetch_all(&mut **tx).await?;
    texts.retain(|text| {
        bytes += text.len();
        bytes <= DIGEST_BYTES
    });
    if texts.is_empty() {
        return Ok(String::new());
    }
    texts.reverse();
    Ok(format!(
        "\n\n## What people have said earlier on this branch\n\n\
         Earlier runs have had this. Keep to it, unless something later says otherwise.\n\n{}\n",
        texts.join("\n\n")
    ))
}
