//! The built-in agent loop.
