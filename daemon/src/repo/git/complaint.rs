//! Reads the cause of a failure from what git or git-lfs printed.
//!
//! git has one exit status for nearly every failure, so only its text tells them apart. This is the one
//! file that searches that text. It runs in the C locale, so the words are these.

use std::fmt;
use std::process::Output;
use std::time::Duration;

/// What the lines start with that say what went wrong. The others are progress or advice.
const LINE_STARTS: [&str; 8] = [
    "fatal: ", "error: ", "remote: ", "ssh: ", "gpg: ", "batch ", "Host key", "Load key",
];
const MOST_LINES: usize = 3;

/// The server only gives commits that a ref is at.
const UNADVERTISED: &str = "unadvertised object";

/// git wanted to prompt for a credential.
const USERNAME_PROMPT: &str = "Username";

/// The cause is the network, access or what the remote has.
const REMOTE_FAULTS: &[&str] = &[
    "unable to access",
    "ssh: ",
    "RPC failed",
    USERNAME_PROMPT,
    "Authentication failed",
    "Host key",
    "(publickey",
    "dubious ownership",
    "' not found",
    "Repository not found",
    "does not appear to be a git repository",
    "the LFS ",
    UNADVERTISED,
    "not our ref",
    "promisor remote",
];

/// The remote has refused, and would refuse again.
const REFUSALS: &[&str] = &[
    "rejected",
    "Host key",
    "(publickey",
    USERNAME_PROMPT,
    "Authentication",
    "error: 40",
];

/// The signs of each problem with a remote. The first that matches counts.
const PROBLEMS: [(Problem, &[&str]); 9] = [
    (
        Problem::Credential,
        &[
            USERNAME_PROMPT,
            "Authentication",
            "error: 401",
            "error: 403",
        ],
    ),
    (Problem::HostKey, &["Host key"]),
    (Problem::PublicKey, &["(publickey"]),
    (Problem::Certificate, &["certificate"]),
    (Problem::Redirect, &["error: 30"]),
    (Problem::Ownership, &["dubious ownership"]),
    (Problem::UnreachableCommit, &[UNADVERTISED, "not our ref"]),
    (Problem::PartialClone, &["promisor", "lazy fetching"]),
    (Problem::Rejected, &["rejected"]),
];

/// What a failed git said, without its advice, and what that means.
#[derive(Debug)]
pub struct Complaint {
    text: String,
    pub(crate) is_full_disk: bool,
    /// An allocation failed.
    pub(crate) is_out_of_memory: bool,
    /// `git fsck` found only a flaw of form, such as a bad date, and no damage.
    pub(crate) is_flaw_of_form: bool,
    /// git has no such command, as when git-lfs is not installed.
    pub(crate) is_unknown_command: bool,
    /// The cause is the network, access or what the remote has.
    pub(crate) is_remotes_fault: bool,
    /// The server answered with a permanent redirect.
    pub(crate) is_moved: bool,
    /// The server gives no commit that is not at a ref.
    pub(crate) is_unadvertised: bool,
    /// The remote has refused, and would refuse again.
    pub(crate) is_refusal: bool,
    /// The remote has read a push and rejected it.
    pub(crate) is_rejection: bool,
    pub(crate) problem: Option<Problem>,
}

/// A problem with a remote that has a known fix.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Problem {
    Credential,
    HostKey,
    PublicKey,
    Certificate,
    Redirect,
    Ownership,
    UnreachableCommit,
    PartialClone,
    Rejected,
}

impl Complaint {
    /// Reads the complaint of a git that worked in one of the daemon's repositories.
    pub(crate) fn of(output: &Output) -> Self {
        Self::classify(summary(output))
    }

    /// Reads the complaint of a git that talked to a remote.
    pub(crate) fn of_remote(output: &Output) -> Self {
        let mut text = summary(output);
        // `push --porcelain` marks a ref that was refused, and gives the reason in the last column.
        let printed = String::from_utf8_lossy(&output.stdout);
        let refused = printed.lines().find(|line| line.starts_with('!'));
        if let Some(why) = refused.and_then(|line| line.rsplit('\t').next()) {
            text = format!("{why}: {text}");
        }

        let mut complaint = Self::classify(text);
        if complaint.text.contains(USERNAME_PROMPT) {
            complaint.text = "the server asks for a credential".to_owned();
        }
        complaint
    }

    /// Returns the complaint about a remote that let `deadline` pass.
    pub(crate) fn of_silence(deadline: Duration) -> Self {
        let text = format!("no answer in {}", humantime::format_duration(deadline));
        Self {
            is_remotes_fault: true,
            ..Self::classify(text)
        }
    }

    /// Returns whether git complained about the object `id`.
    pub(super) fn is_about(&self, id: &str) -> bool {
        self.text.contains(id)
    }

    fn classify(text: String) -> Self {
        let has_any = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        let problem = PROBLEMS.iter().find(|(_, signs)| has_any(signs));
        Self {
            is_full_disk: text.contains("No space left on device"),
            is_out_of_memory: text.contains("Out of memory"),
            is_flaw_of_form: text.starts_with("error in "),
            is_unknown_command: text.contains("not a git command"),
            is_remotes_fault: has_any(REMOTE_FAULTS),
            is_moved: text.contains("error: 301"),
            is_unadvertised: text.contains(UNADVERTISED),
            is_refusal: has_any(REFUSALS),
            is_rejection: text.contains("rejected"),
            problem: problem.map(|&(problem, _)| problem),
            text,
        }
    }
}

impl fmt::Display for Complaint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

/// Returns whether a git with the limits of [`super::low_memory`] failed at one of them.
pub(crate) fn hit_memory_limit(output: &Output) -> bool {
    let stderr = String::from_utf8_lossy(&output.stderr).to_lowercase();
    let signs = [
        "out of memory",
        "over limit",
        "cannot allocate memory",
        "unable to generate diff",
    ];
    !output.status.success() && signs.iter().any(|sign| stderr.contains(sign))
}

/// Returns the target of a redirect, from the output of a git that ran with `GIT_TRACE_CURL`.
pub(crate) fn location_in(output: &Output) -> Option<String> {
    let trace = String::from_utf8_lossy(&output.stderr);
    trace.lines().find_map(|line| {
        let (_, header) = line.split_once("<= Recv header: ")?;
        let (name, value) = header.split_once(':')?;
        let is_location = name.eq_ignore_ascii_case("location");
        is_location.then(|| value.trim().to_owned())
    })
}

/// Returns the first lines that say what went wrong, or else the very first line and the exit status.
fn summary(output: &Output) -> String {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> = stderr
        .lines()
        .filter_map(cause_in)
        .take(MOST_LINES)
        .collect();
    let summary = lines.join("; ");
    if summary.is_empty() {
        let first_line = stderr.lines().next().unwrap_or_default();
        return format!("{first_line} ({})", output.status);
    }
    summary
}

/// Returns `line` without git's prefix, if it says what went wrong.
fn cause_in(line: &str) -> Option<&str> {
    let is_marked = LINE_STARTS.iter().any(|start| line.starts_with(start));
    if !is_marked && !line.contains("(publickey") {
        return None;
    }
    let cause = line
        .trim_start_matches("fatal: ")
        .trim_start_matches("error: ")
        .trim();
    // git adds this to every failure of SSH.
    if cause.starts_with("Could not read from remote") {
        return None;
    }
    Some(cause)
}
