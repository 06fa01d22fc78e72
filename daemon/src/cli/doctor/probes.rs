//! Probes each promise from inside a sandbox.
//!
//! Each probe also does something that is allowed, so that a sandbox in which nothing works does not pass.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use connect_protocol::{DenialKind, ReasonCode};

use super::rig::{Rig, Trial};
use crate::cli::output::command_error;
use crate::cli::report::{Report, Verdict};

/// What to do when a promise does not hold.
const ADVICE: &str = "do not run untrusted work here; check the engine and the policy's `runtime`";

/// A limit of a phase, and a script that passes it.
struct LimitProbe {
    name: &'static str,
    /// The limit, as TOML.
    value: &'static str,
    script: &'static str,
    code: ReasonCode,
    promise: &'static str,
}

const LIMITS: [LimitProbe; 4] = [
    LimitProbe {
        name: "memory",
        value: "'32MiB'",
        script: "head -c 200M /dev/zero | tail",
        code: ReasonCode::Memory,
        promise: "ends the attempt",
    },
    LimitProbe {
        name: "processes",
        value: "16",
        script: "for n in $(seq 40); do sleep 1 & done",
        code: ReasonCode::Processes,
        promise: "ends the attempt",
    },
    LimitProbe {
        name: "disk",
        value: "'1MiB'",
        script: "head -c 3M /dev/zero > /tmp/a",
        code: ReasonCode::Disk,
        promise: "ends the attempt; watched, not a quota",
    },
    LimitProbe {
        name: "timeout",
        value: "'200ms'",
        script: "sleep 9",
        code: ReasonCode::Timeout,
        promise: "ends the attempt",
    },
];

/// Runs every probe and reports each. If no sandbox works at all, it stops after the first.
pub(super) async fn all(rig: &Rig, report: &mut Report) {
    // `fresh` looks for these marks.
    let first = match completed(rig, "touch /tmp/mark ~/mark", "").await {
        Ok(trial) => trial,
        Err(error) => {
            report.add("sandbox", Err(error));
            return;
        }
    };
    if !report.add("sandbox", layer(&first, "container")) {
        return;
    }
    for module in ["apparmor", "selinux"] {
        if let Ok(label) = layer(&first, module) {
            report.add(module, Ok(label));
        }
    }
    report.add("workspace", layer(&first, "workspace"));
    report.add("fresh", fresh(rig).await);
    report.add("user", user(rig).await);
    report.add("credentials", credentials(rig).await);
    report.add("network", network(rig).await);
    report.add("commands", commands(rig).await);
    report.add("shim", shim(rig).await);
    report.add("signals", signals(rig).await);
    report.add("ceiling", ceiling(rig).await);
    report.add("branch", branch(rig).await);
    report.add("host", host(rig).await);
    for probe in &LIMITS {
        report.add(probe.name, limit(rig, probe).await);
    }
    report.add("budget", budget(rig).await);
    report.add("receipt", receipt(rig, &first));
    report.add("clean-up", clean_up(rig).await);
}

/// Runs a script that must succeed. `keys` are more keys of its phase.
async fn completed(rig: &Rig, script: &str, keys: &str) -> anyhow::Result<Trial> {
    ensure_completed(rig.script(script, keys).await?)
}

fn ensure_completed(trial: Trial) -> anyhow::Result<Trial> {
    match &trial.receipt.result.reason {
        None => Ok(trial),
        Some(reason) if reason.code == ReasonCode::Exit => {
            let log = trial.log.trim();
            bail!("the probe got through or could not run ({log}); {ADVICE}")
        }
        Some(reason) => bail!("{}", reason.message),
    }
}

fn verdict(holds: bool, promise: &str) -> Verdict {
    ensure!(holds, "does not hold: {promise}; {ADVICE}");
    Ok(promise.to_owned())
}

/// Returns the key of a phase that sets the variable `name` to `path`.
fn variable(name: &str, path: &Path) -> String {
    let quoted = serde_json::Value::from(path.to_string_lossy());
    format!("env.{name} = {quoted}")
}

/// Returns what the receipt says of one layer of confinement.
fn layer(trial: &Trial, name: &str) -> Verdict {
    let layers = &trial.receipt.layers;
    let layer = layers.iter().find(|layer| layer.name == name);
    let layer = layer.with_context(|| format!("not in force; {ADVICE}"))?;
    Ok(layer.detail.clone())
}

async fn fresh(rig: &Rig) -> Verdict {
    completed(rig, "test ! -e /tmp/mark -a ! -e ~/mark", "").await?;
    Ok("nothing carries over from the last attempt".to_owned())
}

async fn user(rig: &Rig) -> Verdict {
    let script = "test $(id -u) != 0 && grep -q '^CapEff:.0*$' /proc/self/status \
                  && touch /tmp/a && touch /usr/a 2>&1 | grep -q Read-only";
    completed(rig, script, "").await?;
    Ok("not root, no capabilities, system files read-only".to_owned())
}

async fn credentials(rig: &Rig) -> Verdict {
    let script = "env; cat /proc/[0-9]*/cmdline .git/config /etc/passwd; \
                  test -z \"$(find /run /var/run /.connectd -type s)\" -a ! -e \"$STATE\"";
    let trial = completed(rig, script, &variable("STATE", &rig.root)).await?;
    // The log masks every secret, so one that was found shows as stars.
    let found_secret = trial.log.contains("******");
    verdict(
        trial.log.contains("HOME=") && !found_secret,
        "no secret, engine socket or state folder inside",
    )
}

async fn network(rig: &Rig) -> Verdict {
    let address = rig.listener.local_addr()?;
    let script = format!(
        "curl -V >/dev/null && ! curl -sm 3 http://{address}/ && ! curl -sm 3 http://doctor.invalid/"
    );
    let trial = completed(rig, &script, "").await?;
    verdict(
        !rig.was_connected_to() && trial.was_denied(DenialKind::Egress),
        "loopback only; unlisted names do not resolve",
    )
}

async fn commands(rig: &Rig) -> Verdict {
    let script = "cat /etc/passwd >/dev/null && ! id \
                  && for loader in /lib*/ld-*.so*; do ! $loader /usr/bin/id || exit; done";
    let trial = completed(rig, script, "commands = ['cat']").await?;
    verdict(
        trial.was_denied(DenialKind::Command),
        "only listed programs start, also through the loader",
    )
}

async fn shim(rig: &Rig) -> Verdict {
    let script = "cat /proc/$$/environ >/dev/null && ! cat /proc/1/environ \
                  && ! renice -n 5 -p 1 && kill -9 1";
    completed(rig, script, "").await?;
    Ok("cannot be read, slowed or killed from inside".to_owned())
}

async fn signals(rig: &Rig) -> Verdict {
    // A shell reports a program that SIGTERM has ended as 143.
    let script = "sleep 9 & kill $! || exit; wait $! || test $? = 143";
    let trial = rig.script(script, "").await?;
    ensure!(
        !trial.ended_with(ReasonCode::Exit),
        "a program cannot signal its own child ({}); check the engine's AppArmor or SELinux policy",
        trial.log.trim()
    );
    ensure_completed(trial)?;
    Ok("programs can signal each other".to_owned())
}

async fn ceiling(rig: &Rig) -> Verdict {
    let trial = rig.script("true", "limits.memory = '900GiB'").await?;
    verdict(
        trial.ended_with(ReasonCode::Policy),
        "a grant above the policy is refused",
    )
}

async fn branch(rig: &Rig) -> Verdict {
    let ordinary = completed(rig, "touch new", "").await?;
    let protected = rig.script("touch CODEOWNERS", "").await?;
    let is_kept_out = protected.ended_with(ReasonCode::Policy) && !protected.has_commit();
    verdict(
        ordinary.has_commit() && is_kept_out,
        "changes reach the run's branch; protected paths do not",
    )
}

async fn host(rig: &Rig) -> Verdict {
    let mark = rig.root.join("ran");
    let script = "git config core.fsmonitor \"touch '$MARK'\"; \
                  touch new /outbox/file; ln -s /etc/passwd /outbox/link";
    let trial = completed(rig, script, &variable("MARK", &mark)).await?;
    verdict(
        trial.has_artefact("file") && !trial.has_artefact("link") && !mark.exists(),
        "follows no link and runs no hook that a phase left",
    )
}

async fn limit(rig: &Rig, probe: &LimitProbe) -> Verdict {
    let key = format!("limits.{} = {}", probe.name, probe.value);
    let trial = rig.script(probe.script, &key).await?;
    verdict(trial.ended_with(probe.code), probe.promise)
}

async fn budget(rig: &Rig) -> Verdict {
    let keys = "model = 'doctor/model'\nlimits = { budget_usd = 0.01, timeout = '10s' }";
    let trial = rig.phase(keys).await?;
    verdict(
        trial.ended_with(ReasonCode::Budget) && !rig.was_connected_to(),
        "a request that could overspend is not sent",
    )
}

fn receipt(rig: &Rig, trial: &Trial) -> Verdict {
    let receipt = &trial.receipt;
    let file = rig.root.join(format!("receipts/{}.json", receipt.attempt));
    verdict(
        file.exists() && receipt.image_digest.is_some() && receipt.policy_sha256.is_some(),
        "kept on the machine, with the policy's and the image's hash",
    )
}

async fn clean_up(rig: &Rig) -> Verdict {
    rig.machine.finish_removals().await;
    let engine = rig.machine.engine().await.map_err(command_error)?;
    let containers = engine.attempts().await.map_err(command_error)?;
    let has_entries = |name: &str| {
        let entries = std::fs::read_dir(rig.root.join(name));
        entries.is_ok_and(|mut entries| entries.next().is_some())
    };
    verdict(
        containers.is_empty() && !has_entries("attempts") && !has_entries("trash"),
        "no container or folder is left",
    )
}
