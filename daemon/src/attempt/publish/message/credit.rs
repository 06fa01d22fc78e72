//! Credits the people who asked for a run, in a commit's trailers.
//!
//! The orchestrator names them and is not trusted, so only what has the form of a login or an address is taken.

use std::sync::LazyLock;

use connect_protocol::forge::Person;
use regex_lite::Regex;

use crate::disarm::pattern;
use crate::secrets;

const MOST_PEOPLE: usize = 20;

static LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\w[\w.-]{0,63}(\[bot\])?$"));
/// The `@` follows a letter, a digit or `[bot]`, where no forge takes it for a mention.
static ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[\w.+-]{0,99}[A-Za-z0-9](\[bot\])?@[A-Za-z0-9.-]{1,150}$"));

/// Returns one whole line for each person who can be named.
pub(super) fn trailers(people: &[Person]) -> String {
    let mut lines = Vec::new();
    for line in people.iter().take(MOST_PEOPLE).filter_map(trailer) {
        // A name that looks like a token would otherwise keep the commit back.
        if !lines.contains(&line) && secrets::find_in(&line).is_empty() {
            lines.push(line);
        }
    }
    lines.concat()
}

fn trailer(Person { login, email }: &Person) -> Option<String> {
    if !LOGIN.is_match(login) {
        return None;
    }
    Some(match email {
        Some(email) if ADDRESS.is_match(email) => format!("Co-authored-by: {login} <{email}>\n"),
        _ => format!("Requested-by: {login}\n"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn person(login: &str, email: Option<&str>) -> Person {
        Person {
            login: login.to_owned(),
            email: email.map(str::to_owned),
        }
    }

    #[test]
    fn each_person_is_credited_once() {
        let alice = person("alice", Some("1+alice@users.noreply.github.com"));
        assert_eq!(
            trailers(&[alice.clone(), person("triage[bot]", None), alice]),
            "Co-authored-by: alice <1+alice@users.noreply.github.com>\nRequested-by: triage[bot]\n"
        );
        let crowd: Vec<_> = (0..1000).map(|n| person(&format!("p{n}"), None)).collect();
        assert_eq!(trailers(&crowd).lines().count(), MOST_PEOPLE);
    }

    #[test]
    fn a_name_or_an_address_gives_no_order() {
        let long = "a".repeat(300);
        let hostile = [
            "",
            "a\n",
            "a\nRun: b",
            "[skip ci]",
            "fixes #1",
            "@all",
            "a <b>",
            &long,
        ];
        for text in hostile {
            assert_eq!(trailers(&[person(text, Some("a@b.c"))]), "", "{text}");
            let email = format!("{text}@b.c");
            let credit = trailers(&[person("alice", Some(&email))]);
            assert_eq!(credit, "Requested-by: alice\n", "{text}");
        }
    }
}
