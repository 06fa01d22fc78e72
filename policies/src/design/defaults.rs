//! Copies the keys of a design's `[defaults]` into its phases.
//!
//! The copying is done in the syntax tree, because only there can a key that was left out be told from
//! one that was written with its usual value. Nothing after the parser knows that there were defaults.

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::definition::Design;
use crate::document::{self, MAX_BYTES, Mistakes};
use crate::phase::Phase;

const DEFAULTS: &str = "defaults";

/// The keys that say what a phase does. A phase has one of them.
const KINDS: [&str; 3] = ["run", "model", "deliver"];

/// The keys that only a phase with `model` has.
const MODEL_KEYS: [&str; 6] = [
    "mcp",
    "system_prompt",
    "harness",
    "effort",
    "context",
    "context_budget",
];

/// The keys that a phase with `deliver` can have. It starts no container.
const DELIVERY_KEYS: [&str; 9] = [
    "reviewers",
    "labels",
    "on_failure",
    "retries",
    "approval",
    "next",
    "max_visits",
    "for_each",
    "on_event",
];

/// The tables to which a phase adds entries. Any other value of a phase replaces the default whole.
const MERGED_TABLES: [&str; 2] = ["env", "limits"];

/// A design file, of which only `[defaults]` is read.
#[derive(Deserialize)]
struct OnlyDefaults {
    defaults: Option<Phase>,
}

/// Parses a design, with its defaults in each phase that can take them.
pub(super) fn parse_design(text: &str) -> Result<Design, Mistakes> {
    let root = document::parse_syntax(text)?;
    if !root.get_ref().contains_key(DEFAULTS) {
        return document::from_tree(root);
    }
    // Each part is first checked alone, so that a mistake is reported once and not for each copy.
    let defaults = typed_defaults(root.clone());
    let mut root = root;
    let written = root.get_mut().remove(DEFAULTS);
    let design = document::from_tree::<Design>(root.clone());
    let (defaults, design) = Mistakes::of_both(defaults, design)?;
    check_defaults(&defaults, &design)?;

    let Some(DeValue::Table(mut written)) = written.map(Spanned::into_inner) else {
        return Err("`defaults` must be a table".to_owned().into());
    };
    // A design's `[setup]` already goes to just the phases that can use one.
    if let Some((key, setup)) = written.remove_entry("setup") {
        root.get_mut().insert(key, setup);
    }
    for phase in phases_in(root.get_mut()) {
        fill(phase, &written);
    }
    document::from_tree(root)
}

/// Reads `[defaults]` as a phase, which it is but for the name.
fn typed_defaults(mut root: Spanned<DeTable<'_>>) -> Result<Option<Phase>, Mistakes> {
    if let Some(defaults) = root.get_mut().get_mut(DEFAULTS) {
        let span = defaults.span();
        if let DeValue::Table(keys) = defaults.get_mut() {
            let key = Spanned::new(span.clone(), "name".into());
            let name = Spanned::new(span, DeValue::String(DEFAULTS.into()));
            if keys.insert(key, name).is_some() {
                let message = "[defaults] cannot have `name`; give each phase its own";
                return Err(message.to_owned().into());
            }
        }
    }
    let read: OnlyDefaults = document::from_tree(root)?;
    Ok(read.defaults)
}

/// Refuses defaults that are ambiguous, or that would be costly to copy.
fn check_defaults(defaults: &Option<Phase>, design: &Design) -> Result<(), String> {
    let has_setup = defaults.as_ref().is_some_and(|keys| keys.setup.is_some());
    if has_setup && design.setup.is_some() {
        return Err("the design has both [setup] and [defaults.setup]; keep one".to_owned());
    }
    let copies = design.phases.len();
    let json = serde_json::to_vec(defaults).unwrap_or_default();
    if copies * json.len() > MAX_BYTES {
        let fix = "move long texts into files of the repository";
        return Err(format!(
            "[defaults] is larger than 1 MiB once each of {copies} phases has a copy; {fix}"
        ));
    }
    Ok(())
}

fn phases_in<'a, 'i>(root: &'a mut DeTable<'i>) -> Vec<&'a mut DeTable<'i>> {
    let Some(DeValue::Array(items)) = root.get_mut("phase").map(Spanned::get_mut) else {
        return Vec::new();
    };
    let mut phases = Vec::new();
    for item in items.iter_mut() {
        if let DeValue::Table(phase) = item.get_mut() {
            phases.push(phase);
        }
    }
    phases
}

/// Gives `phase` each default that it lacks and can have.
fn fill<'i>(phase: &mut DeTable<'i>, defaults: &DeTable<'i>) {
    let own_kind = kind_of(phase);
    let kind = own_kind.or_else(|| kind_of(defaults));
    for (key, default) in defaults {
        let name: &str = key.get_ref();
        let is_other_kind = own_kind.is_some() && KINDS.contains(&name);
        if is_other_kind || !goes_with(name, kind) {
            continue;
        }
        match phase.get_mut(name) {
            None => {
                phase.insert(key.clone(), default.clone());
            }
            Some(own) if MERGED_TABLES.contains(&name) => add_entries(own.get_mut(), default),
            Some(_) => {}
        }
    }
}

fn kind_of(keys: &DeTable<'_>) -> Option<&'static str> {
    KINDS.into_iter().find(|kind| keys.contains_key(*kind))
}

/// Tells whether a phase of this kind can have the key `name`.
fn goes_with(name: &str, kind: Option<&str>) -> bool {
    match kind {
        Some("deliver") => name == "deliver" || DELIVERY_KEYS.contains(&name),
        Some("run") => name != "reviewers" && !MODEL_KEYS.contains(&name),
        _ => name != "reviewers" && name != "check",
    }
}

/// Adds to the table `own` the entries of `default` that it lacks.
fn add_entries<'i>(own: &mut DeValue<'i>, default: &Spanned<DeValue<'i>>) {
    let (DeValue::Table(own), DeValue::Table(default)) = (own, default.get_ref()) else {
        return;
    };
    for (key, value) in default {
        own.entry(key.clone()).or_insert_with(|| value.clone());
    }
}
