//! Talks to the container engine.
//!
//! The engine's API has no codes for most of its errors. Every match on its text is in this file.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bollard::errors::Error as ApiError;
use bollard::models::{ContainerSummary, SystemVersion};
use bollard::query_parameters::{
    ListContainersOptionsBuilder, LogsOptionsBuilder, RemoveContainerOptionsBuilder,
};
use bollard::{API_DEFAULT_VERSION, ClientVersion, Docker};
use connect_policy::Id;
use futures_util::StreamExt;
use tokio::time::{sleep, timeout};

use super::discovery;
use crate::journal::Events;
use crate::sandbox::error::Error;

/// The label that ties a container to the daemon that owns it.
const STATE_LABEL: &str = "connectd.state";
/// The label that ties a container to its attempt.
const ATTEMPT_LABEL: &str = "connectd.attempt";
/// The label of a container that shares the network of another, which it names.
pub(super) const BESIDE_LABEL: &str = "connectd.beside";

/// The time for the engine's first answer.
const CONNECT_TIME: Duration = Duration::from_secs(30);

/// The time for the engine's answer to any later call, in seconds.
const ANSWER_SECONDS: u64 = 120;

/// How many of a dead container's last lines are reported.
const LAST_LINES: &str = "3";

/// How long an attempt that has been ended still waits for the engine to create or remove a container.
const WAIT_AFTER_END: Duration = Duration::from_secs(5);

/// A connection to the engine, for the daemon with one state folder.
#[derive(Clone)]
pub(crate) struct Engine {
    pub(super) docker: Docker,
    pub(super) state_dir: PathBuf,
    pub(super) address: String,
    /// What it says of its version.
    pub(super) about: Arc<SystemVersion>,
}

impl Engine {
    /// Connects to the engine.
    ///
    /// Each attempt connects anew, so that an engine which was restarted or upgraded is met with the right
    /// version of its API.
    pub(crate) async fn connect(state_dir: &Path) -> Result<Self, Error> {
        let address = discovery::address().map_err(|error| unreachable("", describe(&error)))?;
        let (docker, about) = match timeout(CONNECT_TIME, greet(&address)).await {
            Ok(Ok(greeted)) => greeted,
            Ok(Err(error)) => return Err(unreachable(&address, describe(&error))),
            Err(_) => {
                return Err(Error::EngineUnreachable {
                    why: format!("{address} did not answer in 30 s"),
                    fix: "it is busy or stuck, so wait, or see its log",
                });
            }
        };
        Ok(Self {
            docker,
            state_dir: state_dir.to_owned(),
            address,
            about: Arc::new(about),
        })
    }

    /// Returns the labels for a container or a volume of `attempt`.
    pub(super) fn labels(&self, attempt: &Id) -> HashMap<String, String> {
        HashMap::from([
            (STATE_LABEL.to_owned(), self.state_dir.display().to_string()),
            (ATTEMPT_LABEL.to_owned(), attempt.to_string()),
        ])
    }

    /// Returns the attempts that have a container or a volume of this daemon's.
    pub(crate) async fn attempts(&self) -> Result<BTreeSet<Id>, Error> {
        let containers = self.containers(None).await?.into_iter();
        let volumes = self.volumes(None).await?.into_iter();
        let of_containers = containers.filter_map(|container| container.labels);
        let all_labels = of_containers.chain(volumes.map(|volume| volume.labels));
        let attempts = all_labels.filter_map(|labels| labels.get(ATTEMPT_LABEL)?.parse().ok());
        Ok(attempts.collect())
    }

    /// Removes every container and volume of `attempt`.
    pub(crate) async fn remove_all(&self, attempt: &Id) -> Result<(), Error> {
        let mut containers = self.containers(Some(attempt)).await?;
        // Services go first, because Podman keeps a container for as long as another shares its network.
        containers.sort_by_key(|container| !is_service(container));
        for container in containers {
            if let Some(id) = container.id {
                self.remove(&id).await?;
            }
        }
        for volume in self.volumes(Some(attempt)).await? {
            self.remove_volume(&volume.name).await?;
        }
        Ok(())
    }

    /// Returns the filters that select what this daemon has made: all of it, or what is of one attempt.
    pub(super) fn filters(&self, attempt: Option<&Id>) -> HashMap<&'static str, Vec<String>> {
        let mut labels = vec![format!("{STATE_LABEL}={}", self.state_dir.display())];
        if let Some(attempt) = attempt {
            labels.push(format!("{ATTEMPT_LABEL}={attempt}"));
        }
        HashMap::from([("label", labels)])
    }

    async fn containers(&self, attempt: Option<&Id>) -> Result<Vec<ContainerSummary>, Error> {
        let options = ListContainersOptionsBuilder::new()
            .all(true)
            .filters(&self.filters(attempt))
            .build();
        self.docker
            .list_containers(Some(options))
            .await
            .map_err(failed("list containers"))
    }

    /// Starts a container that has been created.
    pub(super) async fn start(&self, container: &str) -> Result<(), Error> {
        match self.docker.start_container(container, None).await {
            Ok(_) => Ok(()),
            Err(error) if is_about_an_overlay(&describe(&error)) => {
                Err(Error::OverlayRefused(describe(&error)))
            }
            Err(error) => Err(failed("start the container")(error)),
        }
    }

    /// Returns once the container is not running.
    pub(super) async fn wait(&self, container: &str) -> Result<(), Error> {
        match self.docker.wait_container(container, None).next().await {
            // The container's own failure arrives as an error.
            Some(Ok(_) | Err(ApiError::DockerContainerWaitError { .. })) => Ok(()),
            Some(Err(error)) if is_missing(&error) => Ok(()),
            Some(Err(error)) => Err(failed("watch the container")(error)),
            None => Err(Error::EngineHungUp),
        }
    }

    /// Returns the last lines that the shim or the runtime wrote in a dead container. No program writes there.
    pub(super) async fn last_words(&self, container: &str) -> String {
        let options = LogsOptionsBuilder::new()
            .stdout(true)
            .stderr(true)
            .tail(LAST_LINES)
            .build();
        let mut output = self.docker.logs(container, Some(options));
        let mut text = String::new();
        // Without them, the exit status is still reported.
        while let Some(Ok(piece)) = output.next().await {
            text += &piece.to_string();
        }
        text.lines().collect::<Vec<_>>().join("; ")
    }

    /// Kills a container, and removes it with its volumes that have no name.
    pub(super) async fn remove(&self, container: &str) -> Result<(), Error> {
        let options = RemoveContainerOptionsBuilder::new()
            .force(true)
            .v(true)
            .build();
        match self.docker.remove_container(container, Some(options)).await {
            Err(error) if !is_missing(&error) => Err(failed("remove a container")(error)),
            _ => Ok(()),
        }
    }
}

fn is_service(container: &ContainerSummary) -> bool {
    let labels = container.labels.as_ref();
    labels.is_some_and(|labels| labels.contains_key(BESIDE_LABEL))
}

/// Asks the engine for its version, and returns that with a client for the newest API that both sides know.
async fn greet(address: &str) -> Result<(Docker, SystemVersion), ApiError> {
    let about = Docker::connect_with_host(address)?.version().await?;
    let engines = about.api_version.as_deref().and_then(parse_version);
    let version = match &engines {
        Some(engines) if engines < API_DEFAULT_VERSION => engines,
        _ => API_DEFAULT_VERSION,
    };
    let docker = match discovery::socket_in(address) {
        Some(_) => Docker::connect_with_unix(address, ANSWER_SECONDS, version)?,
        None => Docker::connect_with_http(address, ANSWER_SECONDS, version)?,
    };
    Ok((docker, about))
}

fn parse_version(text: &str) -> Option<ClientVersion> {
    let (major, minor) = text.split_once('.')?;
    Some(ClientVersion {
        major_version: major.parse().ok()?,
        minor_version: minor.parse().ok()?,
    })
}

/// Waits for a call that would leave a container behind if it were abandoned.
///
/// Once the attempt has been ended it waits only a little longer, and what the engine does after that is
/// left to the next sweep.
pub(super) async fn see_through<T>(
    events: &Events,
    call: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let given_up = async {
        let reason = events.ended().await;
        sleep(WAIT_AFTER_END).await;
        reason
    };
    tokio::select! {
        done = call => done,
        reason = given_up => Err(reason.into()),
    }
}

/// Returns a function that makes an error of the engine's answer to `action`.
pub(super) fn failed(action: &'static str) -> impl Fn(ApiError) -> Error {
    move |error| Error::Engine {
        action,
        said: describe(&error),
    }
}

/// Returns the engine's own words, or else the innermost cause.
pub(super) fn describe(error: &ApiError) -> String {
    match error {
        ApiError::DockerResponseServerError { message, .. } => message.clone(),
        ApiError::DockerStreamError { error: message } => message.clone(),
        _ => {
            let innermost = anyhow::Chain::new(error).last();
            innermost.map(ToString::to_string).unwrap_or_default()
        }
    }
}

/// Returns whether the engine has no such container, image or path.
pub(super) fn is_missing(error: &ApiError) -> bool {
    matches!(
        error,
        ApiError::DockerResponseServerError {
            status_code: 404,
            ..
        }
    )
}

/// Returns the error of a stream of files. Its kind is `NotFound` if the container has no such path.
pub(super) fn as_io_error(error: ApiError) -> io::Error {
    let said = describe(&error);
    let leads_through_a_file = said.contains("not a directory");
    let kind = if is_missing(&error) || leads_through_a_file {
        io::ErrorKind::NotFound
    } else {
        io::ErrorKind::Other
    };
    io::Error::new(kind, said)
}

/// Returns whether a warning about a new container says that a limit will not be enforced.
pub(super) fn discards_a_limit(warning: &str) -> bool {
    warning.contains("discarded")
}

/// Returns whether a container did not start because an overlay could not be mounted.
fn is_about_an_overlay(said: &str) -> bool {
    // Docker quotes the mount's options. Podman names the volume, and only overlays are volumes.
    said.contains("lowerdir") || said.contains("mounting volume")
}

fn unreachable(address: &str, why: String) -> Error {
    let fix = discovery::fix_for(address, &why);
    // The error for a missing socket names it already.
    let is_named = why.contains(address.trim_start_matches("unix://"));
    let why = if is_named {
        why
    } else {
        format!("{address}: {why}")
    };
    Error::EngineUnreachable { why, fix }
}
