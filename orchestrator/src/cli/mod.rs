//! Parses the command line and runs the command: the server, or a client of its API.
//!
//! The doc comments on clap's fields and variants are the program's help.

mod admin_token;
mod attestations;
mod audit;
mod check;
mod client;
mod data;
mod design;
mod device;
mod download;
mod enrol;
mod environments;
mod follow;
mod inspect;
mod login;
mod logs;
mod manuals;
mod messages;
mod migrate;
mod people;
mod print;
mod release;
mod restart;
mod run;
mod saved_logins;
mod serve;
mod token;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use connect_client::BaseUrl;
use connect_policy::Id;

use self::print::say;
use crate::text::printable;
use crate::{api, pages};

/// Runs designs by handing their phases to paired machines.
///
/// Client commands act as whoever ran `login`, unless CONNECT_URL and CONNECT_TOKEN say otherwise. For a
/// private authority, they read CONNECT_CA_FILE.
#[derive(Parser)]
#[command(name = "connect-orchestrator", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the API and hand out work
    Serve(serve::Arguments),
    /// Print a pairing token for `connectd pair --token-file`
    Enrol(enrol::Arguments),
    /// Start, read and steer runs
    #[command(subcommand)]
    Run(run::Command),
    /// Check, save and list designs
    #[command(subcommand)]
    Design(design::Command),
    /// List, approve, rename, drain and revoke devices
    #[command(subcommand)]
    Device(device::Command),
    /// Create, list and revoke named tokens
    #[command(subcommand)]
    Token(token::Command),
    /// List, remove and restore people, and link them to their users on forges
    #[command(subcommand)]
    Person(people::Command),
    /// Log this terminal in as you, with a code that you confirm in a browser
    Login {
        /// The orchestrator's address; by default CONNECT_URL, or that of the last login
        url: Option<BaseUrl>,
    },
    /// End this terminal's login
    Logout {
        /// The orchestrator's address; by default CONNECT_URL, or that of the last login
        url: Option<BaseUrl>,
    },
    /// Show who the commands act as
    Whoami {
        #[arg(long)]
        json: bool,
    },
    /// Print a link that signs one browser in as you, within ten minutes
    SignIn {
        /// Lead to this run's page
        #[arg(long, value_name = "ID")]
        run: Option<Id>,
    },
    /// Show what each environment has spent this month
    Environments {
        #[arg(long)]
        json: bool,
    },
    /// Print who changed what, and who was refused
    Audit(audit::Arguments),
    /// Report every mistake in orchestrator.toml
    Check(check::Arguments),
    /// Move the database to PostgreSQL, and the files to S3
    Migrate(migrate::Arguments),
    /// Print the API's OpenAPI document
    Openapi,
    /// Print the method and the path of every page
    #[command(hide = true)]
    PageRoutes,
    /// Write man pages and shell completions, for a package
    #[command(hide = true)]
    Manuals { folder: PathBuf },
}

/// Runs the command that the process's arguments name, and returns its exit code.
pub async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    match execute(arguments.command).await {
        Ok(code) => code,
        // The reader of a pipe has seen enough.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", printable(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let io_error = error.downcast_ref::<io::Error>();
    io_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

async fn execute(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Serve(arguments) => serve::execute(arguments).await?,
        Command::Enrol(arguments) => enrol::execute(arguments).await?,
        Command::Run(command) => return run::execute(command).await,
        Command::Design(command) => design::execute(command).await?,
        Command::Device(command) => device::execute(command).await?,
        Command::Token(command) => token::execute(command).await?,
        Command::Person(command) => people::execute(command).await?,
        Command::Login { url } => login::login(url).await?,
        Command::Logout { url } => login::logout(url).await?,
        Command::Whoami { json } => login::whoami(json).await?,
        Command::SignIn { run } => {
            let link = client::from_env()?.sign_in_link(run).await?;
            say!("{}", link.url)?;
        }
        Command::Environments { json } => environments::list(json).await?,
        Command::Audit(arguments) => audit::execute(arguments).await?,
        Command::Check(arguments) => check::execute(arguments).await?,
        Command::Migrate(arguments) => migrate::execute(arguments).await?,
        Command::Openapi => print::json(&api::document())?,
        Command::PageRoutes => say!("{}", pages::routes().join("\n"))?,
        Command::Manuals { folder } => manuals::write(Arguments::command(), &folder)?,
    }
    Ok(ExitCode::SUCCESS)
}
