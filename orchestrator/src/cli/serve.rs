//! `connect-orchestrator serve`

use std::fs::{DirBuilder, File};
use std::io::{IsTerminal, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::app::App;
use crate::blobs::Blobs;
use crate::config::{Config, read_secret};
use crate::store::Store;
use crate::{api, dispatch, notify, server, token};

#[derive(clap::Args)]
pub struct Arguments {
    /// Holds the database, logs, artefacts and admin-token
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// Port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7420")]
    listen: String,
    /// [default: SQLite in the data folder]
    #[arg(long, value_name = "URL", env = "CONNECT_DATABASE", hide_env_values = true)]
    database: Option<String>,
    /// [default: orchestrator.toml in the data folder, if it is there]
    #[arg(long, value_name = "FILE", env = "CONNECT_CONFIG")]
    config: Option<PathBuf>,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let filter =
        EnvFilter::try_from_env("CONNECT_LOG").unwrap_or_else(|_| "warn,connect_orchestrator=info".into());
    let log =
        tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    log.with_ansi(std::io::stderr().is_terminal()).init();

    let data_dir = std::path::absolute(&arguments.data_dir)?;
    let file = arguments.config.or(Some(data_dir.join("orchestrator.toml")).filter(|file| file.exists()));
    let config = Arc::new(file.as_deref().map(Config::load).transpose()?.unwrap_or_default());
    let tls = config.tls.as_ref().map(server::acceptor).transpose()?;
    let listener = TcpListener::bind(&arguments.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", arguments.listen))?;
    let address = listener.local_addr()?;
    let fix = "add [tls] to orchestrator.toml, or listen on 127.0.0.1 behind a proxy that has TLS";
    ensure!(tls.is_some() || address.ip().is_loopback(), "plain HTTP is for loopback only; {fix}");
    let own_url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });

    let made = DirBuilder::new().recursive(true).mode(0o700).create(&data_dir);
    made.with_context(|| format!("cannot create {}", data_dir.display()))?;
    let database = arguments.database.map_or_else(|| sqlite_url(&data_dir), Ok)?;
    let app = Arc::new(App {
        public_url: config
            .public_url
            .clone()
            .map_or_else(|| own_url.parse(), Ok)
            .map_err(|why| anyhow!(why))?,
        admin_sha256: token::sha256(admin_token(&data_dir)?),
        store: Store::open(&database, config.clone())
            .await
            .map_err(|error| anyhow!("cannot open the database: {error}"))?,
        blobs: Blobs::open(&data_dir).with_context(|| format!("cannot write in {}", data_dir.display()))?,
        switchboard: dispatch::Switchboard::default(),
        config,
    });
    app.store.extend_leases().await?;
    notify::start(app.clone())?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    say!("listening on {own_url}")?;
    // Every call may be repeated and every change is a transaction, so there is nothing to finish first.
    tokio::select! {
        () = server::serve(listener, tls, api::router(app.clone())) => {}
        ended = tokio::spawn(dispatch::dispatch(app.clone())) => ended?,
        ended = tokio::spawn(dispatch::upkeep(app)) => ended?,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    Ok(())
}

fn sqlite_url(data_dir: &Path) -> anyhow::Result<String> {
    // SQLite gives its other files the mode of this one, which an operator's own folder may not hide.
    let path = data_dir.join("orchestrator.db");
    let made = File::options().create(true).append(true).mode(0o600).open(&path);
    made.with_context(|| format!("cannot write {}", path.display()))?;
    let file = url::Url::from_file_path(path).map_err(|()| anyhow!("bad --data-dir"))?;
    Ok(format!("sqlite://{}?mode=rwc", file.path()))
}

/// Makes the token at the first start, and whenever the file has been deleted.
fn admin_token(data_dir: &Path) -> anyhow::Result<String> {
    let path = data_dir.join("admin-token");
    if !path.exists() {
        // Born with mode 0600, and never seen half written.
        let mut draft = tempfile::NamedTempFile::new_in(data_dir)?;
        writeln!(draft, "{}", token::new_secret("admin"))?;
        draft.as_file().sync_all()?;
        draft.persist_noclobber(&path)?;
        tracing::info!("wrote the admin's token to {}", path.display());
    }
    read_secret(&path)
}
