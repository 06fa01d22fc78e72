//! Tests how a check is written, and how a policy pins one.

use connect_policy::{Design, Grant, Phase, Refusal};

use crate::{mistakes, policy};

const OPEN: &str = "images = ['localhost/**']\ntools = ['shell']\n";
const PINNED: &str = "[checks.test]\nrun = 'make test'\n";
const CHECK: &str = "name = 'test'\ntools = ['shell']\nrun = 'make test'\n";

fn admit(more_policy: &str, phase: &str) -> Result<Grant, Refusal> {
    policy(&format!("{OPEN}{more_policy}")).admit(&Phase::parse(phase).expect(phase))
}

fn design_mistakes(text: &str) -> String {
    let text = format!("name = 'd'\n{text}");
    Design::parse(&text).expect_err(&text).brief("d", &text)
}

#[test]
fn each_key_that_could_make_a_command_succeed_must_be_as_the_policy_has_it() {
    for (key, line) in [
        ("env", "env = { MAKEFLAGS = '-n' }"),
        (
            "setup",
            "setup = { run = 'cp /bin/true bin/make', folders = ['bin'] }",
        ),
        ("services", "services = [{ image = 'localhost/db' }]"),
        ("commands", "commands = ['make']"),
        ("devcontainer", "devcontainer = true"),
    ] {
        let with_key = format!("{CHECK}check = true\n{line}");
        let pinned_with_key = format!("{PINNED}{line}");
        let expected = format!("the check `test` with this `{key}`");
        assert_eq!(admit(PINNED, &with_key).unwrap_err().subject, expected);
        let without_key = admit(&pinned_with_key, &format!("{CHECK}check = true"));
        assert_eq!(without_key.unwrap_err().subject, expected);

        let grant = admit(&pinned_with_key, &with_key).unwrap();
        assert!(grant.check.unwrap().is_pinned);
        assert!(!admit("", &with_key).unwrap().check.unwrap().is_pinned);
    }
}

#[test]
fn the_image_and_the_tests_are_free_unless_they_are_pinned() {
    let phase = format!("{CHECK}image = 'localhost/other'\ncheck.tests = ['none']");
    assert!(admit(PINNED, &phase).is_ok());
    let in_other_order = format!("{CHECK}check.tests = ['b', 'a']");
    assert!(admit(&format!("{PINNED}tests = ['a', 'b']"), &in_other_order).is_ok());
    for (key, line) in [
        ("image", "image = 'localhost/ours'"),
        ("tests", "tests = ['tests']"),
    ] {
        let refusal = admit(&format!("{PINNED}{line}"), &phase).unwrap_err();
        assert!(refusal.subject.ends_with(&format!("`{key}`")), "{refusal}");
    }
}

#[test]
fn with_pins_no_other_check_runs_and_every_other_phase_does() {
    // A forge may take `connectd/Test` for `connectd/test`.
    let other = "name = 'Test'\ntools = ['shell']\nrun = 'true'\n";
    let refusal = admit(PINNED, &format!("{other}check = true")).unwrap_err();
    assert_eq!(
        refusal.fix,
        "add [checks.Test] with its `run` to the policy"
    );
    assert!(admit("[checks]", &format!("{CHECK}check = true")).is_err());

    let no_check = "name = 'test'\ntools = ['shell']\nrun = 'true'\ncheck = false";
    assert!(admit(PINNED, no_check).unwrap().check.is_none());
}

#[test]
fn a_pinned_script_may_have_other_line_ends_and_no_other_line() {
    let pinned = "[checks.test]\r\nrun = \"\"\"\r\nmake\r\nmake test\r\n\"\"\"\r\n";
    let phase =
        |run: &str| format!("name = 'test'\ntools = ['shell']\ncheck = true\nrun = {run:?}");
    assert!(admit(pinned, &phase("make\nmake test")).is_ok());
    assert!(admit(pinned, &phase("make\nmake test || true")).is_err());
    assert!(mistakes("[checks.test]\ncommand = 'make'").contains("unknown key `command`"));
}

#[test]
fn a_mistaken_check_is_refused_with_the_fix() {
    let agent = "name = 'a'\nmodel = 'main/m'\n";
    let editor = "name = 'a'\nrun = 'make'\ntools = ['shell', 'edit']\n";
    let hold = "name = 'Hold'\nrun = 'make'\ntools = ['shell']\n";
    for (phase, keys, expected) in [
        (agent, "check = true", "`check` goes with `run`"),
        (editor, "check = true", "cannot have \"edit\""),
        (hold, "check = true", "another name"),
        (
            "name = 'a'\ndeliver = 'pull_request'\n",
            "check = true",
            "`check` has no effect",
        ),
        (CHECK, "check = 'true'", "true, false, or a table"),
        (CHECK, "check = { test = ['a'] }", "did you mean `tests`"),
        (CHECK, "check.tests = []", "write `check = true`"),
        (CHECK, "check.tests = 'tests/**'", "a list in [brackets]"),
        (
            CHECK,
            "check.tests = ['a']\nnext = { failed = 'end' }",
            "never gives the verdict `failed`",
        ),
        (
            CHECK,
            "check = true\nnext = { tests_removed = 'end' }",
            "needs `check.tests`",
        ),
    ] {
        let found = design_mistakes(&format!("[[phase]]\n{phase}{keys}"));
        assert!(found.contains(expected), "{keys}: {found}");
    }
}

#[test]
fn a_default_check_goes_to_commands_alone() {
    let text = format!(
        "name = 'd'\n[defaults]\ncheck = true\n\
         [[phase]]\nname = 'a'\nmodel = 'main/m'\n[[phase]]\n{CHECK}\
         [[phase]]\nname = 'deliver'\ndeliver = 'pull_request'"
    );
    let phases = Design::parse(&text).unwrap().phases;
    let are_off: Vec<bool> = phases.iter().map(|phase| phase.check.is_off()).collect();
    assert_eq!(are_off, [true, false, true]);
}
