//! Opens a pool of connections to the database, and brings its tables up to date.

mod location;
pub(super) mod move_lock;
mod pgbouncer;

use std::time::Duration;

use anyhow::bail;
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AnyConnection, AnyPool, Connection, Executor, SqlSafeStr};

use self::location::CONNECT_TIMEOUT;
pub(crate) use self::location::Location;
use self::pgbouncer::PgBouncer;
use super::sql::{sql, sql_column};
use crate::config::Database;
use crate::error::Result;

/// The name and the text of each migration, from version 1 on. Only ever append to this list.
const MIGRATIONS: &[(&str, &str)] = &[
    ("runs", include_str!("../../migrations/0001_runs.sql")),
    ("pages", include_str!("../../migrations/0002_pages.sql")),
    (
        "earlier work",
        include_str!("../../migrations/0003_earlier_work.sql"),
    ),
    (
        "run format",
        include_str!("../../migrations/0004_run_format.sql"),
    ),
    (
        "watching",
        include_str!("../../migrations/0005_watching.sql"),
    ),
    ("forges", include_str!("../../migrations/0006_forges.sql")),
    ("notices", include_str!("../../migrations/0007_notices.sql")),
    ("teams", include_str!("../../migrations/0008_teams.sql")),
    ("audit", include_str!("../../migrations/0009_audit.sql")),
    ("people", include_str!("../../migrations/0010_people.sql")),
    ("search", include_str!("../../migrations/0011_search.sql")),
    ("spend", include_str!("../../migrations/0012_spend.sql")),
    (
        "attestations",
        include_str!("../../migrations/0013_attestations.sql"),
    ),
    ("pools", include_str!("../../migrations/0014_pools.sql")),
];

/// Sets up a SQLite connection, so that a commit is on disk before anything is acknowledged.
const SQLITE_SESSION: &str = "PRAGMA synchronous = FULL";
/// Sets up a PostgreSQL connection. A replica that freezes or vanishes in a transaction must not
/// keep its locks. And compiling a plan takes longer than any of these statements.
const POSTGRES_SESSION: &str = "SET idle_in_transaction_session_timeout = '10s'; SET jit = off";

/// How long a connection may lie idle before it is tested again.
const TRUSTED_WHILE_IDLE: Duration = Duration::from_secs(1);

/// Applies the migrations that the database lacks, and opens a pool of connections to it.
pub(super) async fn connect(location: &Location, settings: &Database) -> anyhow::Result<AnyPool> {
    // The first connection is not the pool's. A pool would retry, and then report a timeout in
    // place of the cause.
    let (db, pgbouncer) = location.dial().await?;
    prepare(db, location).await?;

    let connections = settings.connections.into();
    let pool = if let Some(pgbouncer) = pgbouncer {
        let url = pgbouncer.url().to_owned();
        let options = postgres_pool(Some(pgbouncer)).max_lifetime(PgBouncer::TURN);
        options.max_connections(connections).connect(&url).await?
    } else if location.is_postgres() {
        let options = postgres_pool(None).max_connections(connections);
        options.connect(location.url()).await?
    } else {
        sqlite_pool().connect(location.url()).await?
    };
    Ok(pool)
}

/// Makes the database ready, and closes the connection.
async fn prepare(mut db: AnyConnection, location: &Location) -> anyhow::Result<()> {
    if location.is_postgres() {
        move_lock::refuse_during_a_move(&mut db).await?;
    }
    migrate(&mut db).await?;
    if !location.is_postgres() {
        sql!("PRAGMA journal_mode = WAL").execute(&mut db).await?;
    }
    db.close().await?;
    Ok(())
}

/// Applies each missing migration in a transaction. On PostgreSQL, replicas take turns.
pub(super) async fn migrate(db: &mut AnyConnection) -> anyhow::Result<()> {
    let mut migrations = Vec::new();
    for (version, &(name, text)) in (1..).zip(MIGRATIONS) {
        let outside_transaction = false;
        migrations.push(Migration::new(
            version,
            name.into(),
            MigrationType::Simple,
            text.into_sql_str(),
            outside_transaction,
        ));
    }
    match Migrator::with_migrations(migrations).run(db).await {
        Ok(()) => Ok(()),
        Err(MigrateError::VersionMissing(_)) => {
            bail!("a newer version wrote it; upgrade this program")
        }
        Err(error) => Err(error.into()),
    }
}

fn sqlite_pool() -> AnyPoolOptions {
    // SQLite has one writer, and a queue for one connection is faster than its sleeping locks.
    pool_options().max_connections(1).after_connect(|db, _| {
        Box::pin(async move {
            db.execute(SQLITE_SESSION).await?;
            Ok(())
        })
    })
}

fn postgres_pool(pgbouncer: Option<PgBouncer>) -> AnyPoolOptions {
    pool_options().after_connect(move |db, _| {
        let pgbouncer = pgbouncer.clone();
        Box::pin(async move {
            if let Some(pgbouncer) = pgbouncer {
                pgbouncer.apply_options(db).await?;
            }
            db.execute(POSTGRES_SESSION).await?;
            move_lock::share(db).await
        })
    })
}

/// Returns the options that the pools of both databases have.
fn pool_options() -> AnyPoolOptions {
    AnyPoolOptions::new()
        .acquire_timeout(CONNECT_TIMEOUT)
        // A connection is tested when it is put back, so only an idle one needs it again.
        .test_before_acquire(false)
        .before_acquire(|db, history| {
            Box::pin(async move {
                let is_fresh = history.idle_for < TRUSTED_WHILE_IDLE;
                Ok(is_fresh || db.ping().await.is_ok())
            })
        })
}

/// Whether the database has a migration that this program does not know.
pub(super) async fn has_newer_migration(pool: &AnyPool) -> Result<bool> {
    let select = sql_column!(i64, "SELECT MAX(version) FROM _sqlx_migrations");
    let newest = select.fetch_one(pool).await?;
    Ok(usize::try_from(newest).is_ok_and(|newest| newest > MIGRATIONS.len()))
}
