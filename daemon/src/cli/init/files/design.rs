//! Makes the repository's design: its environment, its set-up, an agent's phase and the tests.

use std::collections::{BTreeMap, BTreeSet};

use connect_policy::{Design, ModelRef, Phase, Tool};

use super::editor::{Editor, READABLE};
use super::policy::TOOLS;
use crate::cli::init::change::Change;
use crate::cli::init::download::RULE_NAME;
use crate::cli::init::plan::Plan;
use crate::cli::init::text::{distinct, toml_list, toml_string};
use crate::cli::init::toolchains::Project;
use crate::config::Config;

/// The name of the phase that runs the tests.
pub(in crate::cli::init) const TEST_PHASE: &str = "test";
/// What that phase runs until a person gives it a command.
const NO_TESTS: &str = "echo 'The sandbox works. No test command is set.'";

const HEADING: &str = "# How agents work on this repository. `connectd init` wrote it, and it is yours to edit.\n\
                       # It can ask for no more than the machine's policy allows.\n";
const SETUP_EXAMPLE: &str = "# A command that runs once, and whose output every phase starts with:\n\
                             # [setup]\n# run = \"make dependencies\"\n# folders = [\"vendor\"]\n# key_files = [\"dependencies.lock\"]\n";
/// The end of the agent's prompt.
const SUMMARY_ADVICE: &str = "Your summary becomes the commit message, and the description of any pull request.\n\
                              Start it with one short line that says what the change does.\n\
                              Then say what changed, why, and how you tested it.\n";

/// Creates the design, or has it amended.
pub(super) async fn write(plan: &Plan, editor: &mut Editor<'_>) -> anyhow::Result<()> {
    let path = &plan.places.design;
    let egress = rule_names(plan)?;
    match plan.places.read_design()? {
        None => editor.create(path, &new_text(plan, &egress), READABLE),
        Some(design) => {
            let config = Config::load(Some(plan.places.loadable_settings()))?;
            let changes = changes(plan, &design, &egress, config.default_model.as_ref());
            editor
                .amend(path, changes, |text| Design::parse(text).is_ok())
                .await
        }
    }
}

/// Returns the names of the policy's rules for the plan's downloads. An operator's own rule keeps its name.
fn rule_names(plan: &Plan) -> anyhow::Result<BTreeSet<String>> {
    let rules = plan.places.read_policy()?.unwrap_or_default().rules();
    let downloads = plan.registries.downloads.iter();
    let names = downloads.map(|download| download.allowed_by(&rules).unwrap_or(RULE_NAME));
    Ok(names.map(str::to_owned).collect())
}

fn new_text(plan: &Plan, egress: &BTreeSet<String>) -> String {
    let mut defaults = format!("[defaults]\n{}", plan.environment.key());
    if !egress.is_empty() {
        defaults.push_str(&format!("egress = {}\n", toml_list(egress)));
    }
    let name = format!("name = {}\n", toml_string(plan.repository.name()));
    let mut parts = vec![HEADING.to_owned(), name, defaults];

    let variables = variables(plan);
    if !variables.is_empty() {
        parts.push(format!("[defaults.env]\n{}", assignments(&variables)));
    }
    if !plan.environment.has_setup() {
        parts.push(setup(plan));
    }
    if let Some(choice) = &plan.choice {
        parts.push(agent_phase(&choice.model, plan.test.as_deref()));
    }
    let command = toml_string(plan.test.as_deref().unwrap_or(NO_TESTS));
    parts.push(format!(
        "[[phase]]\nname = \"{TEST_PHASE}\"\ntools = [\"shell\"]\nrun = {command}\n"
    ));
    parts.join("\n")
}

fn variables(plan: &Plan) -> BTreeMap<String, String> {
    let mut variables = plan.registries.env.clone();
    // The others are for the design's own set-up.
    if plan.environment.has_setup() {
        return variables;
    }
    for (name, value) in plan.projects.iter().flat_map(|project| &project.env) {
        variables.insert((*name).to_owned(), (*value).to_owned());
    }
    let programs = distinct(plan.projects.iter().filter_map(|project| project.programs));
    if !programs.is_empty() {
        let path = format!("{}:{}", programs.join(":"), plan.environment.path);
        variables.insert("PATH".to_owned(), path);
    }
    variables
}

fn assignments(variables: &BTreeMap<String, String>) -> String {
    let line = |(name, value)| format!("{name} = {}\n", toml_string(value));
    variables.iter().map(line).collect()
}

fn setup(plan: &Plan) -> String {
    let projects = &plan.projects;
    if projects.is_empty() {
        return SETUP_EXAMPLE.to_owned();
    }
    let mut lines = distinct(plan.registries.before_setup.iter().cloned());
    lines.extend(projects.iter().flat_map(Project::setup_lines));
    let run = toml_string(lines.join("\n") + "\n");
    let folders = toml_list(distinct(projects.iter().flat_map(|project| &project.kept)));
    let key_files = toml_list(projects.iter().flat_map(|project| &project.key_files));
    format!("[setup]\nrun = {run}\nfolders = {folders}\nkey_files = {key_files}\n")
}

fn agent_phase(model: &ModelRef, test: Option<&str>) -> String {
    let mut prompt = "Do the task in this repository, and keep to its conventions.\n".to_owned();
    match test {
        Some(command) => prompt.push_str(&format!(
            "Its dependencies are installed. Run its tests with: {command}\n\
             Add or change tests for what you change, and see them pass before you finish.\n"
        )),
        None => {
            prompt.push_str("Find out how it is tested, and check your change before you finish.\n")
        }
    }
    prompt.push_str(SUMMARY_ADVICE);
    format!(
        "[[phase]]\nname = \"implement\"\nmodel = {}\ntools = {}\nsystem_prompt = {}\n",
        toml_string(model),
        toml_list(TOOLS),
        toml_string(prompt)
    )
}

/// Returns what an existing design lacks. Its set-up and its commands are its author's.
fn changes(
    plan: &Plan,
    design: &Design,
    egress: &BTreeSet<String>,
    default_model: Option<&ModelRef>,
) -> Vec<Change> {
    let tests = design.lone_phase(Some(TEST_PHASE)).ok();
    let mut changes = match &tests {
        Some(phase) => environment_changes(plan, phase, egress),
        None => Vec::new(),
    };
    let Some(choice) = &plan.choice else {
        return changes;
    };
    let may_edit = |phase: &&Phase| phase.tools.contains(&Tool::Edit);
    let mut agents = design.phases.iter().filter(may_edit);
    match agents.find_map(|phase| phase.model.as_ref()) {
        Some(model) if *model != choice.model => {
            changes.push(Change::instead(format!(
                "model = {}\n",
                toml_string(&choice.model)
            )));
        }
        None if choice.is_new => {
            let command = tests
                .and_then(|phase| phase.run)
                .filter(|run| run != NO_TESTS);
            let phase = agent_phase(&choice.model, command.as_deref());
            let mut change = Change::above("[[phase]]", phase);
            // `connectd do` also works with the settings' `default_model`.
            change.is_advice = default_model == Some(&choice.model);
            changes.push(change);
        }
        _ => {}
    }
    changes
}

fn environment_changes(plan: &Plan, phase: &Phase, egress: &BTreeSet<String>) -> Vec<Change> {
    let mut changes = Vec::new();
    let is_chosen = match plan.environment.devcontainer {
        Some(_) => phase.awaits_image(),
        None => !phase.awaits_image() && phase.image == plan.environment.image,
    };
    if !is_chosen {
        changes.push(Change::instead(plan.environment.key()));
    }

    let of_setup = phase
        .setup
        .iter()
        .flat_map(|setup| setup.egress.iter().flatten());
    let asked: BTreeSet<&String> = phase.egress.iter().chain(of_setup).collect();
    if egress.iter().any(|name| !asked.contains(name)) {
        let names: BTreeSet<&String> = phase.egress.iter().chain(egress).collect();
        let line = format!("egress = {}\n", toml_list(names));
        changes.push(match phase.egress[..] {
            [] => Change::below("[defaults]", line),
            _ => Change::instead(line),
        });
    }

    for (name, value) in &plan.registries.env {
        let line = format!("{name} = {}\n", toml_string(value));
        let mut variables = phase.env.iter();
        match variables.find(|(set, _)| set.as_str() == name) {
            Some((_, set)) if set == value => {}
            Some(_) => changes.push(Change::instead(line).into_advice()),
            None => changes.push(Change::below("[defaults.env]", line).into_advice()),
        }
    }
    changes
}
