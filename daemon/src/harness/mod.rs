//! Outside harnesses and their model gateway.
