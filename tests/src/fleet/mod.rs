//! A real orchestrator and paired daemons.
