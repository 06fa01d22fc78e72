//! An operator keeps the orchestrator's state: both databases, replicas, backups and health checks.

mod backup;
mod bookkeeping;
mod device_waits;
mod files;
mod health;
mod messages;
mod notifications;
mod operate;
mod records;
mod replicas;
mod support;
mod tokens;
