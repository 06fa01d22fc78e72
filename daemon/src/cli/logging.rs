//! Writes the daemon's own log to standard error. Every line is masked, whichever library wrote it.
//!
//! `CONNECTD_LOG` takes tracing's filter syntax, such as `debug` or `connectd::egress=trace`.

use std::io::{self, Write};

use tracing::{Level, Metadata};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::MakeWriter;

use super::output::harmless;

/// The form of the log's lines.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    /// Lines with a time and a level
    Text,
    /// Lines with a priority, for systemd's journal
    Journal,
    /// One object a line
    Json,
}

/// Starts the log of `connectd serve`, which also says what the service does.
pub(super) fn start_for_service(format: Format) {
    start(format, "warn,connectd=info");
}

/// Starts the log of any other command, which has only warnings and errors.
pub(super) fn start_for_command() {
    start(Format::Text, "warn");
}

fn start(format: Format, default_filter: &str) {
    let filter = EnvFilter::try_from_env("CONNECTD_LOG").unwrap_or_else(|_| default_filter.into());
    // What this library logs as errors are a server's faults, which each attempt reports in its own words.
    let filter = filter.add_directive("rmcp=off".parse().expect("a valid directive"));
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(false)
        .with_target(false)
        .with_writer(format);
    match format {
        Format::Text => log.init(),
        Format::Journal => log.without_time().with_level(false).init(),
        Format::Json => log.json().flatten_event(true).with_span_list(false).init(),
    }
}

/// Writes one record to standard error, masked.
pub(super) struct Masked {
    /// The record's priority, in the form that systemd's journal reads.
    prefix: &'static str,
}

impl MakeWriter<'_> for Format {
    type Writer = Masked;

    fn make_writer(&self) -> Masked {
        Masked { prefix: "" }
    }

    fn make_writer_for(&self, record: &Metadata<'_>) -> Masked {
        if *self != Self::Journal {
            return self.make_writer();
        }
        let prefix = match *record.level() {
            Level::ERROR => "<3>",
            Level::WARN => "<4>",
            Level::INFO => "<6>",
            _ => "<7>",
        };
        Masked { prefix }
    }
}

impl Write for Masked {
    /// The subscriber writes each record whole.
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        let text = harmless(&String::from_utf8_lossy(record));
        io::stderr().write_all(format!("{}{text}", self.prefix).as_bytes())?;
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
