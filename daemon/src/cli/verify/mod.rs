//! Runs `connectd verify`, which says what attestations prove of a range of commits.

mod arguments;
mod findings;
mod inputs;

use std::io::Write;
use std::process::ExitCode;

pub(super) use self::arguments::Arguments;
use self::findings::Findings;
use super::output::{complain, exit_code, harmless};
use crate::config::{Config, FileError};
use crate::verify::Range;

/// Verifies the range, and prints what it finds. Whatever keeps it from that exits 1 too.
pub(super) async fn run(config: Result<Config, FileError>, arguments: Arguments) -> ExitCode {
    let findings = match verify(config, &arguments).await {
        Ok(findings) => findings,
        Err(error) => {
            complain(&format!("{error:#}"));
            return ExitCode::FAILURE;
        }
    };
    let text = if arguments.json {
        format!("{:#}\n", serde_json::json!(findings))
    } else {
        harmless(&findings.to_string())
    };
    // A closed pipe must not change the answer.
    let _ = std::io::stdout().write_all(text.as_bytes());
    exit_code(findings.verified)
}

async fn verify(
    config: Result<Config, FileError>,
    arguments: &Arguments,
) -> anyhow::Result<Findings> {
    let requirements = inputs::requirements(arguments)?;
    let repository = inputs::repository(&arguments.repo)?;
    let range = Range::read(&repository, &arguments.range).await?;
    let bundles = inputs::bundles(arguments, config, &range).await?;
    for path in &bundles.damaged {
        complain(&format!("{} is not a whole attestation", path.display()));
    }
    Ok(Findings::of(
        &range,
        &bundles,
        &requirements,
        &arguments.check,
    ))
}
