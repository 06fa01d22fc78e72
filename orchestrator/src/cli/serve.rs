//! Runs `connect-orchestrator serve`: starts the server and its background tasks, and stops them on
//! a signal.

mod reload;
mod watch;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures_util::future::join_all;
use sd_notify::NotifyState;
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use self::reload::Reloader;
use super::admin_token;
use super::check::sources::Sources;
use super::data::{create_data_dir, open_store};
use super::print::say;
use crate::app::{App, ErrandBoard, Metrics};
use crate::blobs::Blobs;
use crate::config::Config;
use crate::server::{self, monitor, port, proxies};
use crate::store::audit;
use crate::{api, dispatch, errands, notify};

const DEFAULT_METRICS_ADDRESS: &str = "127.0.0.1:7421";
/// How long a stop waits for the requests under way. Each of them may be repeated, so cutting one
/// short loses nothing.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

/// The arguments of `serve`.
#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Holds admin-token and, by default, the database, logs and artefacts
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// Port 0 picks a free one
    #[arg(
        long,
        value_name = "ADDR",
        env = "CONNECT_LISTEN",
        default_value = "127.0.0.1:7420"
    )]
    listen: String,
    /// postgres://USER@HOST/NAME [default: SQLite in the data folder]
    #[arg(
        long,
        value_name = "URL",
        env = "CONNECT_DATABASE",
        hide_env_values = true
    )]
    database: Option<String>,
    /// [default: orchestrator.toml in the data folder, if it is there]
    #[arg(long, value_name = "FILE", env = "CONNECT_CONFIG")]
    config: Option<PathBuf>,
    /// Holds the admin's token, and must exist [default: admin-token in the data folder, which is made]
    #[arg(long, value_name = "FILE")]
    admin_token_file: Option<PathBuf>,
    /// For /metrics and /healthz, with no token and no TLS [default: 127.0.0.1:7421, if it is free]
    #[arg(long, value_name = "ADDR", env = "CONNECT_METRICS_LISTEN")]
    metrics_listen: Option<String>,
    /// Written after each SIGHUP, with the reasons if the settings were refused, and empty otherwise
    #[arg(long, value_name = "FILE", env = "CONNECT_RELOAD_REPORT")]
    reload_report: Option<PathBuf>,
    /// Also reload the settings whenever their file or the certificate of [tls] changes
    #[arg(long, env = "CONNECT_WATCH")]
    watch: bool,
    /// Of the server's own log, on standard error
    #[arg(
        long,
        value_name = "FORMAT",
        env = "CONNECT_LOG_FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

/// Runs the server until it gets SIGTERM or SIGINT. SIGHUP reloads its settings.
pub(super) async fn execute(arguments: Arguments) -> anyhow::Result<()> {
    // First of all, because SIGHUP ends a process that does not listen for it.
    let hangups = signal(SignalKind::hangup())?;
    start_logging(arguments.log_format)?;
    let data_dir = std::path::absolute(&arguments.data_dir)?;
    let sources = Sources {
        data_dir: data_dir.clone(),
        config: arguments.config,
        database: arguments.database,
        addresses: port::resolve(&arguments.listen).await?,
    };
    let config = Arc::new(sources.read().finish()?);
    let port = port::bind(&arguments.listen).await?;
    let scheme = if config.tls.is_some() {
        "https"
    } else {
        "http"
    };
    let own_url = format!("{scheme}://{}", port.address);

    create_data_dir(&data_dir)?;
    let store = open_store(sources.database.as_deref(), &config, &data_dir).await?;
    let blobs = Blobs::open(&data_dir, config.s3.as_ref(), store.clone()).await?;
    match &arguments.admin_token_file {
        Some(file) => admin_token::register(file, &store).await?,
        None => admin_token::register_or_create(&data_dir, &store).await?,
    }
    let public_url = match &config.public_url {
        Some(url) => url.clone(),
        None => own_url.parse().map_err(anyhow::Error::msg)?,
    };
    let app = Arc::new(App {
        public_url,
        store,
        blobs,
        waiting_devices: dispatch::waiting::WaitingDevices::default(),
        errand_board: ErrandBoard::default(),
        metrics: Metrics::default(),
        stopping: CancellationToken::new(),
    });

    app.store.record_start().await?;
    errands::start_watching(&app).await?;
    reload::warn_of_unknown_designs(&app.store).await;
    let reloader = Reloader {
        store: app.store.clone(),
        sources,
        address: port.address.ip(),
        report_file: arguments.reload_report,
        watches: arguments.watch,
    };

    // The ports open last, so that a script which waits for one finds `admin-token`.
    let listener = port.listen()?;
    start_metrics(&app, arguments.metrics_listen.as_deref()).await?;
    serve(app, listener, &own_url, reloader, hangups).await
}

fn start_logging(format: LogFormat) -> anyhow::Result<()> {
    let filter = EnvFilter::try_from_env("CONNECT_LOG")
        .unwrap_or_else(|_| "warn,connect_orchestrator=info".into());
    // That module quotes the lines of a password file that it cannot parse.
    let filter = filter.add_directive("sqlx_postgres::options=off".parse()?);
    // A quieter log still has the audit events.
    let filter = filter.add_directive(audit::LOG_DIRECTIVE.parse()?);
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(io::stderr);
    match format {
        LogFormat::Text => log.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => {
            let json = log.json().flatten_event(true);
            json.map_event_format(audit::JsonLog).init();
        }
    }
    Ok(())
}

/// Serves `/metrics` and `/healthz` on `address`, or else on the default address if that is free.
async fn start_metrics(app: &Arc<App>, address: Option<&str>) -> anyhow::Result<()> {
    let listener = match port::listen(address.unwrap_or(DEFAULT_METRICS_ADDRESS)).await {
        Ok(listener) => listener,
        Err(error) if address.is_some() => return Err(error.into()),
        // A second server on this machine must still start.
        Err(error) => {
            let error = anyhow::Error::new(error);
            tracing::warn!("no metrics: {error:#}; choose an address with --metrics-listen");
            return Ok(());
        }
    };
    tracing::info!("metrics on http://{}/metrics", listener.local_addr()?);
    let router = monitor::router(app.clone());
    tokio::spawn(server::serve(
        listener,
        || None,
        router,
        app.stopping.clone(),
    ));
    Ok(())
}

/// Serves requests and runs the background tasks until a signal comes, and then stops gracefully.
async fn serve(
    app: Arc<App>,
    listener: TcpListener,
    own_url: &str,
    reloader: Reloader,
    hangups: Signal,
) -> anyhow::Result<()> {
    let mut signals = StopSignals::listen()?;
    let router = proxies::guard(api::router(app.clone()), &app, reloader.address);
    let router = monitor::observe(router, app.clone());
    let store = app.store.clone();
    let tls = move || acceptor(&store.config());
    // The tasks that a stop waits for.
    let tasks = [
        tokio::spawn(notify::run(app.clone())),
        tokio::spawn(server::serve(listener, tls, router, app.stopping.clone())),
    ];
    say!("listening on {own_url}")?;
    sd_notify::notify(&[NotifyState::Ready])
        .context("cannot tell systemd that the server is ready")?;

    // These run for good, unless they panic. `upkeep` ends with a fatal error.
    tokio::select! {
        ended = tokio::spawn(dispatch::dispatch(app.clone())) => ended?,
        ended = tokio::spawn(dispatch::relay_cancellations(app.clone())) => ended?,
        ended = tokio::spawn(errands::post_due_errands(app.clone())) => ended?,
        ended = tokio::spawn(dispatch::tidy(app.clone())) => ended?,
        ended = tokio::spawn(audit::publish(app.store.clone())) => ended?,
        ended = tokio::spawn(errands::follow_rules(app.clone())) => ended?,
        ended = tokio::spawn(reloader.run(hangups, app.stopping.clone())) => ended?,
        why = tokio::spawn(dispatch::upkeep(app.clone())) => return Err(why?),
        () = signals.next() => {}
    }

    tracing::info!("stopping");
    // The server stops whether or not systemd hears of it.
    let _ = sd_notify::notify(&[NotifyState::Stopping]);
    app.stopping.cancel();
    tokio::select! {
        _ = join_all(tasks) => {}
        () = sleep(SHUTDOWN_GRACE) => tracing::warn!("stopped with requests under way"),
        // A second signal ends the wait.
        () = signals.next() => {}
    }
    audit::flush(&app.store).await;
    Ok(())
}

/// Returns the server's side of a handshake, if the settings have a certificate.
fn acceptor(config: &Config) -> Option<TlsAcceptor> {
    let identity = config.identity.as_ref()?;
    Some(TlsAcceptor::from(identity.server.clone()))
}

/// The signals that stop the server.
struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    fn listen() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
