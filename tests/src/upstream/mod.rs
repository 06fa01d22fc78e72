//! Servers for a phase to reach through the gateway.
