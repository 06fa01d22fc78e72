//! The background tasks that hand out work, watch leases and devices, and clean up.
//!
//! One task reads the queue for all the devices that wait on this replica, so a thousand idle
//! polls cost no more than one. It only chooses: the database decides who gets an attempt.

mod cleanup;
mod device_watch;
mod dispatcher;
mod handout;
mod placement;
mod repeat;
mod stranded;
mod upkeep;
mod uptime;
pub(crate) mod waiting;

pub(crate) use self::cleanup::tidy;
pub(crate) use self::dispatcher::{dispatch, relay_cancellations};
pub(crate) use self::placement::can_run_errand;
pub(crate) use self::repeat::repeat;
pub(crate) use self::upkeep::upkeep;
