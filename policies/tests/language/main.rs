//! Tests the policy language through its public interface, with tables of verdicts and seeded properties.

mod addresses;
mod admission;
mod checks;
mod defaults;
mod effort;
mod egress;
mod files;
mod names;
mod properties;
mod root_setup;

use connect_policy::Policy;

/// Parses a policy that must be valid.
#[track_caller]
fn policy(text: &str) -> Policy {
    Policy::parse(text).unwrap_or_else(|mistakes| panic!("{}", mistakes.brief("policy", text)))
}

/// Returns what is wrong with a policy that must be invalid, with a line for each mistake.
#[track_caller]
fn mistakes(text: &str) -> String {
    Policy::parse(text).expect_err(text).brief("policy", text)
}

/// Asserts the answers of the policy `text`. Each line of `table` is `allow QUESTION` or `deny QUESTION`.
#[track_caller]
fn verdicts(text: &str, table: &str) {
    let policy = policy(text);
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (expected, question) = line.split_once(' ').expect(line);
        let answer = policy.answer(&question.parse().expect(line));
        let verdict = if answer.is_ok() { "allow" } else { "deny" };
        assert_eq!(verdict, expected, "{question}: {answer:?}");
    }
}
