//! Pairing, and taking work from the orchestrator.
