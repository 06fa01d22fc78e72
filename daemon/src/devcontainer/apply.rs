//! Puts a dev container into a phase. The phase's own keys win.
//!
//! Only `image`, `env`, `setup` and `services` change, so the files cannot widen egress, tools or limits.

use connect_policy::{
    DevContainerChoice, EnvName, Name, Phase, RepoUrl, Service, Setup, Template, TemplatePart, Tool,
};
use connect_shim::HOME;

use super::definition::{DevContainer, ImageSource};
use super::environment::Environment;
use super::error::Error;
use super::ignored::Ignored;
use super::setup::LifecycleSetup;

const NO_SHELL: &str = "the phase has no `shell`";

/// Returns the whole phase, and all that it does not get of the dev container.
pub(super) fn apply(
    mut phase: Phase,
    container: DevContainer,
    repository: &RepoUrl,
) -> Result<(Phase, Ignored), Error> {
    let mut ignored = container.ignored;
    let mut environment = container.environment;

    phase.devcontainer = DevContainerChoice::default();
    phase.from_devcontainer.is_applied = true;
    phase.image = match container.image {
        ImageSource::Named(name) => name,
        ImageSource::Built(build) => build.image(repository),
    };
    if let Some(setup) = container.setup {
        add_setup(&mut phase, setup, &mut ignored);
    }
    if has_setup_command(&phase) {
        add_user_programs(&mut environment);
    } else {
        keep_only_root_setup(&mut phase);
    }
    add_variables(&mut phase, environment);
    add_services(&mut phase, container.services, &mut ignored);
    add_aliases(&mut phase, container.aliases);

    phase.work().map_err(Error::Unfit)?;
    Ok((phase, ignored))
}

fn add_setup(phase: &mut Phase, setup: LifecycleSetup, ignored: &mut Ignored) {
    let obstacle = if !phase.tools.contains(&Tool::Shell) {
        Some(NO_SHELL)
    } else if has_setup_command(phase) {
        Some("the phase has its own `setup.run`")
    } else {
        None
    };
    if let Some(why) = obstacle {
        for key in setup.lifecycle.keys {
            ignored.add_because(key, why);
        }
        return;
    }
    // A `[setup]` without `run` keeps its `as_root` and its `egress`, and adds to the lists.
    let own = phase.setup.get_or_insert(Setup {
        as_root: None,
        run: None,
        folders: Vec::new(),
        key_files: Vec::new(),
        egress: None,
    });
    own.run = Some(setup.lifecycle.script);
    add_missing(&mut own.folders, setup.folders);
    add_missing(&mut own.key_files, setup.key_files);
}

fn add_missing<T: PartialEq>(list: &mut Vec<T>, mut more: Vec<T>) {
    more.retain(|item| !list.contains(item));
    list.append(&mut more);
}

fn has_setup_command(phase: &Phase) -> bool {
    let setup = phase.setup.as_ref();
    setup.is_some_and(|setup| setup.run.is_some())
}

/// Drops what the phase's `[setup]` has for lifecycle commands, of which there are none.
fn keep_only_root_setup(phase: &mut Phase) {
    phase.setup.take_if(|setup| setup.as_root.is_none());
    if let Some(setup) = &mut phase.setup {
        setup.folders.clear();
        setup.key_files.clear();
    }
}

/// Puts `~/.local/bin` last on `PATH`. A dev container's login shell has it, and `pip install --user` fills it.
fn add_user_programs(environment: &mut Environment) {
    let name: EnvName = "PATH".parse().expect("a valid name");
    let of_image = TemplatePart::Variable {
        name: name.clone(),
        default: String::new(),
    };
    let path = environment.entry(name).or_insert(Template(vec![of_image]));
    path.0
        .push(TemplatePart::Text(format!(":{HOME}/.local/bin")));
}

fn add_variables(phase: &mut Phase, environment: Environment) {
    for (name, template) in environment {
        if phase.env.contains_key(&name) {
            continue;
        }
        phase.env.insert(name.clone(), template.to_string());
        if template.has_variables() {
            phase.from_devcontainer.templates.insert(name, template);
        }
    }
}

fn add_services(phase: &mut Phase, services: Vec<Service>, ignored: &mut Ignored) {
    let own_names: Vec<_> = phase.services.iter().map(Service::name).collect();
    for service in services {
        let name = service.name();
        let key = format!("services.{name}");
        if !phase.tools.contains(&Tool::Shell) {
            ignored.add_because(&key, NO_SHELL);
        } else if own_names.contains(&name) {
            ignored.add_because(&key, "the phase has its own service of this name");
        } else {
            phase.services.push(service);
        }
    }
}

fn add_aliases(phase: &mut Phase, mut aliases: Vec<Name>) {
    let names: Vec<_> = phase.services.iter().map(Service::name).collect();
    if names.is_empty() {
        return;
    }
    aliases.retain(|alias| !names.contains(&alias.to_string()));
    phase.from_devcontainer.aliases = aliases;
}
