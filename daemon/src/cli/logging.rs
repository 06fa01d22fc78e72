//! The daemon's own log, on standard error. Every line passes the mask, whichever library wrote it.

use std::io::{self, Write};

use tracing_subscriber::EnvFilter;

/// `CONNECTD_LOG` takes tracing's filter syntax, such as `debug` or `connectd::egress=trace`.
pub fn start(is_service: bool) {
    let usual = if is_service { "warn,connectd=info" } else { "warn" };
    let filter = EnvFilter::try_from_env("CONNECTD_LOG").unwrap_or_else(|_| usual.into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_ansi(false)
        .with_target(false)
        .with_writer(|| Masked)
        .init();
}

struct Masked;

impl Write for Masked {
    /// The subscriber writes each record whole.
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(super::harmless(&String::from_utf8_lossy(record)).as_bytes())?;
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
