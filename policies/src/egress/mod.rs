//! Where a phase may connect.
