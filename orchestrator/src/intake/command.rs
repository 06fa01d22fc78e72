//! Parses a comment that starts with `/connect`.

use connect_protocol::forge::COMMAND_PREFIX;

/// The commands that take no text.
const WORDS: [(&str, Command); 5] = [
    ("approve", Command::Approve),
    ("reject", Command::Reject),
    ("stop", Command::Stop),
    ("retry", Command::Retry),
    ("ci", Command::Ci),
];
/// Words that a person may well take for a command. Alone, they would start a paid run by mistake.
const LOOKALIKES: [&str; 13] = [
    "help", "status", "cancel", "abort", "pause", "resume", "restart", "release", "merge", "lgtm",
    "ok", "yes", "no",
];
/// Words that people put around a command, and that change nothing.
const COURTESIES: [&str; 10] = [
    "please", "pls", "thanks", "thx", "now", "again", "it", "this", "that", "run",
];

/// What a comment asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Command {
    Answer(String),
    Approve,
    Reject,
    Stop,
    Retry,
    Ci,
    /// A message to the live run, or the task of a follow-up.
    Say(String),
    /// Nothing, or a single word that is almost a command.
    Unclear,
    /// `/connect` starts a later line of the comment.
    Misplaced,
}

/// Returns the command in a comment's visible text, if it has one.
///
/// A word such as `stop` is a command only if it is alone on its line, courtesies aside, so that
/// "/connect stop using tabs" stops nothing. The lines after it are for people.
pub(super) fn parse(comment: &str) -> Option<Command> {
    let comment = comment.replace("\r\n", "\n");
    let Some(rest) = after_word(comment.trim_start(), COMMAND_PREFIX) else {
        return has_misplaced_command(&comment).then_some(Command::Misplaced);
    };
    let rest = rest.trim();
    if let Some(text) = after_word(rest, "answer") {
        return Some(Command::Answer(text.trim().to_owned()));
    }

    let first_line = rest.lines().next().unwrap_or_default().trim();
    let first_line = first_line.to_lowercase();
    let words = first_line.split(|c: char| c.is_whitespace() || ".,!:".contains(c));
    let words = words.filter(|word| !word.is_empty() && !COURTESIES.contains(word));
    let word = words.collect::<Vec<_>>().join(" ");
    if let Some((_, command)) = WORDS.iter().find(|(name, _)| *name == word) {
        return Some(command.clone());
    }
    let is_one_line = !rest.contains('\n');
    if (is_one_line && is_almost_a_command(&word)) || starts_with_misspelt_answer(&word) {
        return Some(Command::Unclear);
    }
    Some(Command::Say(rest.to_owned()))
}

/// Returns what follows `word` and a colon, if `text` starts with the whole word in any case.
fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(word.len())?;
    let rest = rest.strip_prefix(':').unwrap_or(rest);
    let is_whole = rest.chars().next().is_none_or(char::is_whitespace);
    (is_whole && start.eq_ignore_ascii_case(word)).then_some(rest)
}

/// Whether a line starts with the prefix. In a comment with a code block, that may be an example.
fn has_misplaced_command(comment: &str) -> bool {
    let has_code = comment.contains("```") || comment.contains("~~~");
    let mut lines = comment.lines();
    !has_code && lines.any(|line| after_word(line, COMMAND_PREFIX).is_some())
}

fn is_almost_a_command(word: &str) -> bool {
    let mut names = WORDS.iter().map(|(name, _)| *name).chain(["answer"]);
    word.is_empty() || LOOKALIKES.contains(&word) || names.any(|name| is_near(name, word))
}

fn starts_with_misspelt_answer(line: &str) -> bool {
    let first = line.split(' ').next().unwrap_or_default();
    !first.starts_with("answer") && is_near("answer", first)
}

fn is_near(name: &str, word: &str) -> bool {
    // The lengths are compared first, because the distance is slow on a long text.
    name.len().abs_diff(word.len()) <= 1 && strsim::damerau_levenshtein(name, word) <= 1
}

#[cfg(test)]
mod tests {
    use super::{Command, parse};

    #[test]
    fn a_command_is_read_as_people_type_it() {
        let say = |text: &str| Some(Command::Say(text.to_owned()));
        let answer = |text: &str| Some(Command::Answer(text.to_owned()));
        for (comment, expected) in [
            ("/connect ci", Some(Command::Ci)),
            ("\r\n /Connect  CI. \r\n", Some(Command::Ci)),
            ("/connect\u{a0}stop", Some(Command::Stop)),
            ("/connect approve\r\n\r\nThanks", Some(Command::Approve)),
            ("/connect answer: Blue", answer("Blue")),
            ("/connect answer\r\nA\r\nB", answer("A\nB")),
            ("/connect answer", answer("")),
            ("/connect answers are slow", say("answers are slow")),
            ("/connect stop using tabs", say("stop using tabs")),
            ("/connect\nAdd a test", say("Add a test")),
            ("/connect rebase", say("rebase")),
            ("/connect ci please", Some(Command::Ci)),
            ("/connect please run CI, thanks!", Some(Command::Ci)),
            ("/connect retry it", Some(Command::Retry)),
            ("/connect LGTM", Some(Command::Unclear)),
            ("/connect anwser Blue", Some(Command::Unclear)),
            ("/connect", Some(Command::Unclear)),
            ("/connect aprove", Some(Command::Unclear)),
            ("/connect cancel", Some(Command::Unclear)),
            ("Thanks!\n/connect ci", Some(Command::Misplaced)),
            ("Try:\n```\n/connect ci\n```", None),
            ("> /connect stop\n\nWhy?", None),
            ("`/connect stop`", None),
            ("/connectd stop", None),
            ("/connect/x.rs is wrong", None),
            ("LGTM", None),
            ("ééééééé", None),
        ] {
            assert_eq!(parse(comment), expected, "{comment:?}");
        }
    }
}
