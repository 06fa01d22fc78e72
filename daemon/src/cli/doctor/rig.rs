//! Sets up a state folder, a repository and a policy for the doctor, on the machine's disk and engine.

use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use connect_policy::{Id, ImageRef, Name, Phase, Policy, RepoUrl, document};
use connect_protocol::{DenialKind, ReasonCode, Receipt, inbox};

use crate::attempt::{self, AttemptRequest, Machine};
use crate::cli::output::command_error;
use crate::config::git::Committer;
use crate::config::providers::Provider;
use crate::config::{Config, Policies, PolicyFile};
use crate::journal::{Events, Journal};
use crate::store::folder;

/// The repository's folder, in the rig's own.
const REMOTE: &str = "remote";

/// What the probes run their attempts on.
pub(super) struct Rig {
    pub machine: Machine,
    /// The rig's state folder, which is inside the machine's.
    pub root: PathBuf,
    /// A socket on the host's loopback. The model's provider is said to be here, and nothing may connect.
    pub listener: TcpListener,
    image: ImageRef,
    policies: Policies,
    /// Keeps a second doctor out of `root`.
    _lock: File,
}

impl Rig {
    /// Sets up a rig whose attempts run in `image`, under `runtime` or else the engine's default.
    pub(super) async fn new(
        config: &Config,
        image: &ImageRef,
        runtime: Option<Name>,
    ) -> anyhow::Result<Self> {
        let lock = fs_err::File::create(config.state_dir.join("doctor.lock"))?.into_file();
        ensure!(
            lock.try_lock().is_ok(),
            "another `connectd doctor` is running; wait for it"
        );
        let listener = TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;

        let root = config.state_dir.join("doctor");
        let own_config = Config {
            state_dir: root.clone(),
            providers: [("doctor".parse()?, provider_at(&listener)?)].into(),
            git: Committer::default(),
            ..config.clone()
        };
        let machine = Machine::new(own_config).map_err(command_error)?;
        // A doctor that was killed may have left something.
        attempt::sweep(&machine).await;
        folder::remove(&root.join(REMOTE))?;
        make_repository(&root).await?;

        Ok(Self {
            machine,
            root,
            listener,
            image: image.clone(),
            policies: Policies(vec![policy_for(image, runtime)?]),
            _lock: lock,
        })
    }

    /// Runs a script as an attempt. `keys` are more keys of its phase.
    pub(super) async fn script(&self, script: &str, keys: &str) -> anyhow::Result<Trial> {
        let quoted = serde_json::Value::from(script);
        self.phase(&format!("run = {quoted}\n{keys}")).await
    }

    /// Runs a phase that has these `keys`, beside its name, its image and its tools.
    pub(super) async fn phase(&self, keys: &str) -> anyhow::Result<Trial> {
        let image = &self.image;
        let text = format!("name = 'doctor'\nimage = '{image}'\ntools = ['shell', 'edit']\n{keys}");
        let phase = Phase::parse(&text).ok().context("a probe is not valid")?;
        let id: Id = format!("doctor-{:08x}", rand::random::<u32>()).parse()?;
        let journal = Journal::create(&self.root, &id)?;
        fs_err::write(journal.inbox().join(inbox::TASK), "Say hello.")?;

        let repository = RepoUrl::from_path(&self.root.join(REMOTE))?;
        let mut request = AttemptRequest::new(id, phase, repository);
        request.listed = false;
        let events = Events::new(&journal, Box::new(()))?;
        let finished =
            attempt::run(&self.machine, &self.policies, &request, &journal, &events).await;

        let log = fs_err::read_to_string(journal.log())?;
        journal.remove()?;
        // Then nothing was tried, and no probe may take that for a broken promise.
        if let Some(reason) = &finished.receipt.result.reason
            && reason.code == ReasonCode::Host
        {
            bail!("{}", reason.message);
        }
        Ok(Trial {
            receipt: finished.receipt,
            log,
        })
    }

    /// Whether something has connected to the listener since the last call.
    pub(super) fn was_connected_to(&self) -> bool {
        self.listener.accept().is_ok()
    }

    /// Removes all that the rig made.
    pub(super) async fn remove(self) -> std::io::Result<()> {
        self.machine.finish_removals().await;
        folder::remove(&self.root)
    }
}

/// Describes a provider that is so dear that no small budget covers a request to it.
fn provider_at(listener: &TcpListener) -> anyhow::Result<Provider> {
    let address = listener.local_addr()?;
    let text = format!(
        "api = 'openai-chat'\nbase_url = 'http://{address}/v1'\nprices.model = {{ input = 1000, output = 1000 }}"
    );
    let provider = document::parse(&text).ok();
    provider.context("the doctor's provider is not valid")
}

fn policy_for(image: &ImageRef, runtime: Option<Name>) -> anyhow::Result<PolicyFile> {
    let mut text =
        format!("images = ['{image}']\nmodels = ['doctor/*']\ntools = ['shell', 'edit']\n");
    if let Some(runtime) = runtime {
        text.push_str(&format!("runtime = '{runtime}'"));
    }
    let policy = Policy::parse(&text).ok();
    let policy = policy.context("the doctor's policy is not valid")?;
    Ok(PolicyFile::new("the doctor's policy", &text, policy))
}

/// Makes a repository with one empty commit, whatever the machine's settings for git are.
async fn make_repository(root: &Path) -> anyhow::Result<()> {
    let script = format!(
        "git init -q -b main {REMOTE} && \
         git -C {REMOTE} -c user.name=doctor -c user.email=doctor commit -q --allow-empty -m Start"
    );
    let status = tokio::process::Command::new("sh")
        .args(["-c", &script])
        .current_dir(root)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .status()
        .await?;
    ensure!(
        status.success(),
        "cannot make a repository in {}",
        root.display()
    );
    Ok(())
}

/// What one of the doctor's attempts left.
pub(super) struct Trial {
    pub receipt: Receipt,
    pub log: String,
}

impl Trial {
    /// Whether the attempt failed with `code`.
    pub(super) fn ended_with(&self, code: ReasonCode) -> bool {
        let reason = self.receipt.result.reason.as_ref();
        reason.is_some_and(|reason| reason.code == code)
    }

    /// Whether the attempt has a denial of this `kind`.
    pub(super) fn was_denied(&self, kind: DenialKind) -> bool {
        let denials = &self.receipt.result.denials;
        denials.iter().any(|denial| denial.kind == kind)
    }

    /// Whether the attempt pushed a commit.
    pub(super) fn has_commit(&self) -> bool {
        self.receipt.result.commit.is_some()
    }

    /// Whether the attempt left an artefact at `path`.
    pub(super) fn has_artefact(&self, path: &str) -> bool {
        let artefacts = &self.receipt.result.artefacts;
        artefacts
            .iter()
            .any(|artefact| artefact.path.as_str() == path)
    }
}
