//! The database: all state that outlives a request, in SQL that SQLite and PostgreSQL both take.
//!
//! `handle` defines [`Store`], and most other modules add the methods for one subject. Start
//! reading at `events`, where the engine meets the database. An attempt then goes through `queue`,
//! `claims`, `leases` and `results`.
//!
//! # Lock order
//!
//! Several replicas may share the database. SQLite has no `SELECT … FOR UPDATE`, so a transaction
//! locks a row by writing it before it reads. To rule out deadlocks, it locks in this order:
//!
//! 1. the run's *lineage*: the row of the first run on its branch;
//! 2. the device;
//! 3. the environment's month;
//! 4. the sums of the charges;
//! 5. the design's outcomes.

pub(crate) mod access;
mod actor;
mod admin_token;
mod artefacts;
mod attempts;
mod attestations;
pub(crate) mod audit;
mod branches;
mod budgets;
mod claims;
mod clock;
mod columns;
mod conversations;
mod database;
mod decisions;
mod definitions;
mod design_cache;
mod design_key;
mod designs;
mod device_tokens;
mod device_wait_rows;
mod device_waits;
mod devices;
mod errands;
mod events;
mod follow_ups;
mod funding;
mod handle;
mod heard;
mod issues;
mod leases;
mod load;
mod lock;
mod logs;
mod lost_devices;
mod low_budgets;
mod messages;
mod moves;
mod notices;
pub(crate) mod overview;
mod owners;
mod paging;
mod pairing;
mod partial_uploads;
mod pieces;
mod pull_requests;
mod queue;
mod reach;
mod releases;
mod repairs;
mod replicas;
mod results;
mod retention;
mod run_format;
mod runs;
pub(crate) mod search;
mod settings;
pub(crate) mod spend;
mod sql;
mod statistics;
#[cfg(test)]
mod tests;
mod threads;
pub(crate) mod transfer;
mod views;
mod wishes;

pub(crate) use self::actor::Actor;
pub(crate) use self::artefacts::Upload;
pub(crate) use self::attempts::DeviceAttempt;
pub(crate) use self::audit::AuditEvent;
pub(crate) use self::branches::Branch;
pub(crate) use self::claims::Claimed;
pub(crate) use self::clock::{millis, now};
pub(crate) use self::conversations::{ConversationState, Place};
pub(crate) use self::database::Location;
pub(crate) use self::design_key::DesignKey;
pub(crate) use self::designs::SavedDesign;
pub(crate) use self::device_waits::{WaitChange, WaitGroup};
pub(crate) use self::devices::{ActiveDevice, AuthenticatedDevice, Presence};
pub(crate) use self::errands::TakenErrand;
pub(crate) use self::funding::SpendingLimits;
pub(crate) use self::handle::Store;
pub(crate) use self::load::Load;
pub(crate) use self::logs::{LogState, UnsealedLog};
pub(crate) use self::moves::MoveRequest;
pub(crate) use self::notices::{Notice, Subject};
pub(crate) use self::owners::Ownership;
pub(crate) use self::pairing::PendingDevice;
pub(crate) use self::pull_requests::FORGE;
pub(crate) use self::queue::{Needs, QUEUE_PAGE, Queued};
pub(crate) use self::reach::Reach;
pub(crate) use self::releases::ReleaseOutcome;
pub(crate) use self::repairs::Repair;
pub(crate) use self::runs::{Origin, Task};
pub(crate) use self::threads::ThreadRun;
pub(crate) use self::wishes::{ErrandPlace, Heard, Thread, Wish};
