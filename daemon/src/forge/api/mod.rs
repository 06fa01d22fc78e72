//! Speaks HTTP to a forge, whichever it is.

pub(super) mod address;
mod log_tail;
mod paging;
pub(super) mod rate_limit;
pub(super) mod session;
