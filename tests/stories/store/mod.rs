//! An operator keeps the orchestrator's state: both databases, replicas, backups and health checks.

mod backup;
mod bookkeeping;
mod device_waits;
mod files;
mod health;
mod messages;
mod moving;
mod notifications;
mod operate;
mod pgbouncer;
mod pools;
mod records;
mod replicas;
mod roles;
mod support;
mod tokens;
