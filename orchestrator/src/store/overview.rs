//! What the pages read across runs.
