//! `devcontainer.json`: where it is, what is taken from it, and what a phase's own keys change.

use std::collections::BTreeMap;

use connect_policy::{Phase, Policy};

use super::support::{JSON, USUAL, complete, mistake, pairs, try_with};

fn image_of(files: &[(&str, &str)]) -> String {
    complete(files).phase.image.to_string()
}

#[test]
fn the_places_have_the_specifications_order_and_a_tie_is_refused() {
    let files = [
        (JSON, r#"{"image": "first"}"#),
        (".devcontainer.json", r#"{"image": "second"}"#),
        (".devcontainer/a/devcontainer.json", r#"{"image": "third"}"#),
        (".devcontainer/b/devcontainer.json", r#"{"image": "last"}"#),
        (".devcontainer/b/c/devcontainer.json", "too deep to count"),
    ];
    assert_eq!(image_of(&files), "first");
    assert_eq!(complete(&files).used.ignored.len(), 3);
    assert_eq!(image_of(&files[1..]), "second");
    assert_eq!(image_of(&files[3..]), "last");
    let tie = mistake(&files[2..]);
    assert!(
        tie.contains("a/devcontainer.json, .devcontainer/b/"),
        "{tie}"
    );
    assert!(mistake(&files[4..]).contains("has no .devcontainer/devcontainer.json"));

    let named = USUAL.replace("= true", "= '.devcontainer/b/devcontainer.json'");
    assert_eq!(try_with(&named, &files).unwrap().phase.image.name(), "last");
    let missing = try_with(&named, &files[..1]).unwrap_err().to_string();
    assert!(missing.contains("has no .devcontainer/b/"), "{missing}");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "// A comment\n{\n /* another */ \"image\": \"a/b:1\", // \"image\": \"no\"\n \
                \"containerEnv\": {\"URL\": \"http://x/*y*/\", \"N\": 3.10,},\n}\n";
    let clean = complete(&[(JSON, text)]).phase;
    assert_eq!(clean.image.to_string(), "a/b:1");
    assert_eq!(pairs(&clean.env), ["N=3.10", "URL=http://x/*y*/"]);
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(complete(&[(JSON, &saved)]).phase, clean);
}

#[test]
fn a_mistake_names_its_file_and_its_place() {
    for (text, expected) in [
        ("", "it is empty"),
        ("[]", "it must be a map"),
        ("{\n\"image\": \"a\" \"b\": 1}", "line 2"),
        ("{}", "needs `image`, `build.dockerfile` or"),
        (r#"{"image": "A B"}"#, "`image` is wrong"),
        (
            r#"{"image": "a", "remoteEnv": {"A": []}}"#,
            "`remoteEnv.A` must be a string",
        ),
        (
            r#"{"build": {"dockerfile": "D"}}"#,
            ".devcontainer/D, which is not committed",
        ),
        (
            r#"{"build": {"dockerfile": "../../D"}}"#,
            "leads out of the repository",
        ),
        (
            r#"{"dockerComposeFile": "/etc/c.yml"}"#,
            "leads out of the repository",
        ),
    ] {
        let message = mistake(&[(JSON, text)]);
        assert!(
            message.starts_with(JSON) && message.contains(expected),
            "{message}"
        );
    }
    let nul = mistake(&[(JSON, r#"{"image": "a", "onCreateCommand": ["\u0000"]}"#)]);
    assert!(nul.contains("no NUL character"), "{nul}");
}

#[test]
fn variables_see_the_containers_and_never_the_hosts() {
    let text = r#"{"image": "${localEnv:PATH:fallback}",
        "containerEnv": {"A": "${containerWorkspaceFolder}/a", "GONE": "x", "HOME": "/home/vscode",
            "SSL_CERT_FILE": "/corp.pem", "OWN": "theirs", "not a name": "x"},
        "remoteEnv": {"B": "${containerEnv:A}:${containerEnv:OWN}", "GONE": null,
            "PATH": "/first:${containerEnv:PATH}:${containerEnv:UNSET:http://d}",
            "HOST": "${localEnv:PATH}", "MIXED": "<${env:PATH}>", "SHELLS": "${X:-${Y}} $Z ${"}}"#;
    let completed = try_with(&format!("{USUAL}env = {{ OWN = 'mine' }}"), &[(JSON, text)]).unwrap();
    let phase = completed.phase;
    assert_eq!(phase.image.name(), "fallback");
    assert_eq!(
        pairs(&phase.env),
        [
            "A=/workspace/a",
            "B=/workspace/a:mine",
            "MIXED=<>",
            "OWN=mine",
            "PATH=/first:${containerEnv:PATH}:${containerEnv:UNSET:http://d}",
            "SHELLS=${X:-${Y}} $Z ${",
        ]
    );
    let templates: Vec<_> = phase.from_devcontainer.templates.values().collect();
    let [path] = templates[..] else {
        panic!("{templates:?}");
    };
    let of_image = BTreeMap::from([("PATH", "/bin")]);
    assert_eq!(path.fill(&of_image), "/first:/bin:http://d");
    assert_eq!(
        completed.used.ignored,
        [
            "$HOME (the sandbox sets it)",
            "$OWN (the phase sets it)",
            "$SSL_CERT_FILE (the sandbox sets it)",
            "${localEnv:PATH}",
            "containerEnv.not a name (not a variable's name)",
        ]
    );
}

#[test]
fn the_phases_own_value_can_build_on_the_dev_containers() {
    let text = r#"{"image": "a", "remoteEnv": {"PATH": "/theirs:${containerEnv:PATH}"}}"#;
    let keys = format!("{USUAL}env = {{ PATH = '/mine:${{containerEnv:PATH}}' }}");
    let completed = try_with(&keys, &[(JSON, text)]).unwrap();
    assert_eq!(completed.used.ignored, [""; 0]);
    let templates = completed.phase.from_devcontainer.templates;
    let path = templates.values().next().unwrap();
    assert_eq!(
        path.fill(&BTreeMap::from([("PATH", "/bin")])),
        "/mine:/theirs:/bin"
    );
}

#[test]
fn all_else_is_named_and_changes_nothing() {
    let text = r#"{"name": "n", "image": "a", "features": {"example.com/f:1": {}}, "mounts": ["x"],
        "runArgs": ["--network=host"], "privileged": true, "capAdd": [], "forwardPorts": [1],
        "remoteUser": "root", "initializeCommand": "touch x", "postStartCommand": "serve",
        "hostRequirements": {"cpus": 64}, "egress": ["any"], "new\u001b[2Jkey": 1}"#;
    let completed = complete(&[(JSON, text)]);
    assert_eq!(
        completed.used.ignored.join(" "),
        "egress features.example.com/f:1 forwardPorts hostRequirements initializeCommand mounts \
         newkey postStartCommand privileged remoteUser runArgs"
    );
    let plain = Phase::parse("name = 'p'\nrun = 'true'\ntools = ['shell']\nimage = 'a'");
    let mut plain = plain.unwrap();
    plain.from_devcontainer.is_applied = true;
    assert_eq!(completed.phase, plain);
}

#[test]
fn the_phases_own_image_and_set_up_win() {
    let files = [(
        JSON,
        r#"{"build": {"dockerfile": "missing"}, "postCreateCommand": "make"}"#,
    )];
    let keys = format!("{USUAL}image = 'own'\nsetup = {{ run = 'mine', folders = ['a'] }}");
    let completed = try_with(&keys, &files).unwrap();
    assert_eq!(completed.phase.image.name(), "own");
    assert_eq!(completed.phase.setup.unwrap().folders.len(), 1);
    assert_eq!(
        completed.used.ignored,
        [
            "build (the phase has its own image)",
            "postCreateCommand (the phase has its own `setup.run`)",
        ]
    );

    let reader = "model = 'm/m'\ntools = ['read']\ndevcontainer = true\nimage = 'own'";
    let completed = try_with(reader, &files).unwrap();
    assert_eq!(completed.phase.setup, None);
    assert!(completed.used.ignored[1].ends_with("(the phase has no `shell`)"));
}

#[test]
fn a_set_up_without_a_command_adds_to_the_dev_containers() {
    let setup_of = |keys: &str, json| {
        let keys = format!("{USUAL}[setup]\negress = ['pypi']\nfolders = ['out', 'venv']\n{keys}");
        try_with(&keys, &[(JSON, json)]).unwrap().phase.setup
    };
    let joined = setup_of(
        "as_root = 'apt'",
        r#"{"image": "a", "onCreateCommand": "x"}"#,
    )
    .unwrap();
    assert_eq!(joined.as_root.unwrap() + &joined.run.unwrap(), "aptx");
    assert_eq!(joined.egress.unwrap(), ["pypi"]);
    let count = |name| {
        joined
            .folders
            .iter()
            .filter(|it| it.as_str() == name)
            .count()
    };
    assert_eq!(["out", "venv", "~/.local"].map(count), [1; 3]);

    let without_commands = r#"{"image": "a"}"#;
    assert_eq!(setup_of("", without_commands), None);
    assert!(setup_of("as_root = 'apt'", without_commands).is_some());
}

#[test]
fn a_policy_judges_the_image_only_once_it_is_known() {
    let policy = Policy::parse("images = ['listed']\ntools = ['shell']").unwrap();
    let written = |more| Phase::parse(&format!("name = 'p'\n{USUAL}{more}")).unwrap();
    assert!(policy.admit(&written("")).is_ok());
    assert_eq!(
        policy.admit(&written("image = 'other'")).unwrap_err().rule,
        "images"
    );

    for (image, is_admitted) in [
        ("listed", true),
        ("other", false),
        ("localhost/connectd-base", false),
    ] {
        let phase = complete(&[(JSON, &format!(r#"{{"image": "{image}"}}"#))]).phase;
        assert_eq!(policy.admit(&phase).is_ok(), is_admitted, "{image}");
    }
}

#[test]
fn the_key_is_refused_where_it_means_nothing() {
    for (keys, expected) in [
        (
            "deliver = 'pull_request'\ndevcontainer = true",
            "`devcontainer` has no effect",
        ),
        (
            "model = 'm/m'\ndevcontainer = '../x'",
            "takes true, false, or the path",
        ),
        ("model = 'm/m'\nfrom_devcontainer = {}", "from_devcontainer"),
    ] {
        let text = format!("name = 'p'\n{keys}");
        let message = Phase::parse(&text).unwrap_err().brief("file", &text);
        assert!(message.contains(expected), "{message}");
    }
}
