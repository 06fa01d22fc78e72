//! Runs `connect-orchestrator device`, which lists, approves and changes paired machines.

use connect_client::Client;
use connect_policy::{Id, Name};
use connect_protocol::pairing::{Decision, Device, DeviceChange, DeviceState};

use super::client;
use super::print::{self, or_dash, row, say};

/// The subcommands of `device`.
#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List paired machines
    List {
        #[arg(long)]
        json: bool,
        /// List those that have left their pools instead
        #[arg(long)]
        left: bool,
    },
    /// Print the public signing key of each device that is not revoked, as PEM
    Keys,
    /// Approve the code that `connectd pair` shows, as /connect does
    Approve { code: String },
    /// Change what a device is called here
    Rename { id: Id, name: Name },
    /// Give a device no more work; what it has, it finishes
    Drain { id: Id },
    /// Give a drained device work again
    Resume { id: Id },
    /// End a device's token for good, and move its attempts elsewhere
    Revoke { id: Id },
}

/// Runs a subcommand of `device`.
pub(super) async fn execute(command: Command) -> anyhow::Result<()> {
    let client = &client::from_env()?;
    match command {
        Command::List { json, left } => list(client, json, left).await,
        Command::Keys => keys(client).await,
        Command::Approve { code } => approve(client, code).await,
        Command::Rename { id, name } => rename(client, &id, name).await,
        Command::Drain { id } => set_state(client, &id, DeviceState::Draining).await,
        Command::Resume { id } => set_state(client, &id, DeviceState::Active).await,
        Command::Revoke { id } => set_state(client, &id, DeviceState::Revoked).await,
    }
}

async fn list(client: &Client, json: bool, left: bool) -> anyhow::Result<()> {
    let devices = if left {
        client.left_devices().await?
    } else {
        client.devices().await?
    };
    if json {
        return print::json(&devices);
    }
    let header = [
        "DEVICE",
        "NAME",
        "STATE",
        "ONLINE",
        "SLOTS USED",
        "VERSION",
        "POLICY",
        "LABELS",
    ];
    print::table(header, devices.iter().map(device_row))
}

fn device_row(device: &Device) -> [String; 8] {
    // A device has no profile until it first asks for work.
    let profile = device.profile.as_ref();
    let slots = or_dash(profile.map(|profile| profile.slots));
    let version = or_dash(profile.map(|profile| &profile.version));
    let labels: Vec<_> = match profile {
        Some(profile) => profile.labels.iter().map(|label| label.as_str()).collect(),
        None => Vec::new(),
    };
    let online = if device.online { "yes" } else { "no" };
    let state = match device.left_at {
        Some(_) if device.state == DeviceState::Active => "left".to_owned(),
        _ => device.state.to_string(),
    };
    row![
        device.id,
        device.name,
        state,
        online,
        format!("{}/{slots}", device.running),
        version,
        policy_hashes(device),
        labels.join(",")
    ]
}

/// Lists the start of each policy's hash, as the daemon logs it.
fn policy_hashes(device: &Device) -> String {
    let policies = device.profile.iter().flat_map(|profile| &profile.policies);
    let hashes: Vec<_> = policies.map(|it| format!("{:.12}", it.sha256)).collect();
    or_dash((!hashes.is_empty()).then(|| hashes.join(",")))
}

/// Prints the keys, also of the devices that have left: what they signed is still to verify.
async fn keys(client: &Client) -> anyhow::Result<()> {
    let mut devices = client.devices().await?;
    devices.extend(client.left_devices().await?);
    for device in devices {
        let (name, id) = (&device.name, &device.id);
        match &device.signing_key {
            _ if device.state == DeviceState::Revoked => {}
            Some(key) => say!("# {name} ({id})\n{}", key.trim_end())?,
            None if device.left_at.is_some() => {}
            None => eprintln!("{name} ({id}) has sent no key yet"),
        }
    }
    Ok(())
}

async fn approve(client: &Client, user_code: String) -> anyhow::Result<()> {
    let decision = Decision {
        user_code,
        approve: true,
    };
    client.decide_pairing(&decision).await?;
    say!("approved")
}

async fn rename(client: &Client, id: &Id, name: Name) -> anyhow::Result<()> {
    let change = DeviceChange {
        state: None,
        name: Some(name),
    };
    apply(client, id, &change).await
}

async fn set_state(client: &Client, id: &Id, state: DeviceState) -> anyhow::Result<()> {
    let change = DeviceChange {
        state: Some(state),
        name: None,
    };
    apply(client, id, &change).await
}

async fn apply(client: &Client, id: &Id, change: &DeviceChange) -> anyhow::Result<()> {
    let device = client.change_device(id, change).await?;
    say!("{} is {}", device.name, device.state)
}
