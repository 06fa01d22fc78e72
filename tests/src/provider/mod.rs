//! A model provider on loopback.
