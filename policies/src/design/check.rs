//! Parses a design, and checks that its names resolve, every phase can be reached and every loop ends.

use super::defaults;
use super::definition::{APPROVED, Design, END, is_approval};
use super::graph::Graph;
use crate::check::Finding;
use crate::document::{MAX_BYTES, MAX_MISTAKES, Mistake, Mistakes};
use crate::flow::{OnFailure, Trigger};
use crate::names::{Name, PhaseName};
use crate::phase::Phase;
use crate::tool::Tool;

const MAX_PHASES: usize = 100;

/// The most verdicts in one phase's `next`.
const MAX_VERDICTS: usize = 100;

impl Design {
    /// Parses and checks a design file, and copies its `[defaults]` and `[setup]` into the phases that use it.
    pub fn parse(text: &str) -> Result<Self, Mistakes> {
        let mut design = defaults::parse_design(text)?;
        check_size(&design)?;
        for phase in &mut design.phases {
            if takes_default_setup(phase) {
                phase.setup.clone_from(&design.setup);
            }
        }
        let messages = design_mistakes(&design);
        if !messages.is_empty() {
            return Err(Mistakes(
                messages.into_iter().map(Mistake::in_file).collect(),
            ));
        }
        Ok(design)
    }
}

fn takes_default_setup(phase: &Phase) -> bool {
    phase.setup.is_none() && phase.tools.contains(&Tool::Shell)
}

/// Refuses a design that would be costly to expand or to check. It must come before either.
fn check_size(design: &Design) -> Result<(), String> {
    if !(1..=MAX_PHASES).contains(&design.phases.len()) {
        return Err(format!("a design needs 1 to {MAX_PHASES} [[phase]] tables"));
    }
    for phase in &design.phases {
        if let Some(next) = &phase.next
            && next.len() > MAX_VERDICTS
        {
            let name = &phase.name;
            return Err(format!(
                "phase `{name}`: `next` has more than {MAX_VERDICTS} verdicts"
            ));
        }
    }
    let copies = design
        .phases
        .iter()
        .filter(|phase| takes_default_setup(phase))
        .count();
    let setup_json = serde_json::to_vec(&design.setup).unwrap_or_default();
    if copies * setup_json.len() > MAX_BYTES {
        let fix = "move its commands into a script in the repository";
        return Err(format!(
            "[setup] is larger than 1 MiB once each of {copies} phases has a copy; {fix}"
        ));
    }
    Ok(())
}

fn design_mistakes(design: &Design) -> Vec<String> {
    let mut mistakes: Vec<String> = (0..design.phases.len())
        .flat_map(|at| phase_mistakes(design, at))
        .take(MAX_MISTAKES)
        .collect();
    // The graph means something only once its names resolve.
    if !mistakes.is_empty() {
        return mistakes;
    }
    let graph = Graph::of(design);
    mistakes.extend(unreachable_phases(design, &graph));
    if let Some(mistake) = unbounded_loop(design, &graph) {
        mistakes.push(mistake);
    }
    mistakes
}

/// Finds the mistakes in the phase `at`, and in what it says about other phases.
fn phase_mistakes(design: &Design, at: usize) -> Vec<String> {
    let phase = &design.phases[at];
    let mut mistakes = Vec::new();
    if let Err(mistake) = phase.work() {
        mistakes.push(mistake);
    }
    let mut report = |text: &str| mistakes.push(format!("phase `{}`: {text}", phase.name));

    if design.index(phase.name.as_str()) != Some(at) {
        report("an earlier phase has this name; rename one");
    }
    if phase.name.as_str() == END {
        report("`end` is the target that ends a run; rename the phase");
    }
    for (key, target) in named_targets(phase) {
        if design.route(at, target).is_none() {
            let names = design.phase_names().join("`, `");
            report(&format!(
                "`{key}` names the unknown phase `{target}`; use `{names}` or `{END}`"
            ));
        }
    }
    if let Some(mistake) = impossible_verdict(phase) {
        report(&mistake);
    }
    if phase.for_each.is_some() && !list_comes_from_earlier_phase(design, at) {
        report("`for_each` must be PHASE/FILE, an artefact of an earlier phase");
    }
    if phase.scope_from.is_some() && phase.for_each.is_none() {
        report("`scope_from` names a field of an item, so it needs `for_each`");
    }
    for requirement in &phase.requires {
        if let Some(required) = &requirement.phase
            && design.index(required.as_str()).is_none()
        {
            report(&format!("`requires` names the unknown phase `{required}`"));
        }
    }
    let triggers = phase.triggers();
    if phase.on_event.is_some() && triggers.is_empty() {
        report("`on_event` lists no event; name one, or remove the key");
    }
    let is_taken = |trigger: &Trigger| design.entry_for(*trigger) != Some(at);
    if triggers.iter().any(is_taken) {
        report("an earlier phase has the same `on_event`; keep it on one");
    }
    if triggers.contains(&Trigger::Conflict) && !phase.may_edit() {
        report("`on_event = \"conflict\"` merges the base, so it needs \"edit\" in `tools`");
    }
    mistakes
}

/// Finds a verdict in a check's `next` that it can never give. The daemon chooses a check's verdict.
fn impossible_verdict(phase: &Phase) -> Option<String> {
    if phase.check.is_off() {
        return None;
    }
    let is_finding = |verdict: &Name| Finding::ALL.iter().any(|it| it.is_named(verdict.as_str()));
    let verdicts = phase.next.iter().flatten().map(|(verdict, _)| verdict);
    for verdict in verdicts.filter(|verdict| !is_approval(verdict.as_str())) {
        if !is_finding(verdict) {
            let findings = Finding::ALL.map(Finding::as_str).join("`, `");
            return Some(format!(
                "a check never gives the verdict `{verdict}`; use `{findings}` or `{APPROVED}`"
            ));
        }
        if phase.check.tests().is_empty() {
            return Some(format!("the verdict `{verdict}` needs `check.tests`"));
        }
    }
    None
}

/// Returns each target that `phase` leads to by name, with the key that names it.
fn named_targets(phase: &Phase) -> Vec<(&'static str, &PhaseName)> {
    let mut targets = Vec::new();
    for (_verdict, target) in phase.next.iter().flatten() {
        targets.push(("next", target));
    }
    if let Some(OnFailure::Goto(target)) = &phase.on_failure {
        targets.push(("on_failure", target));
    }
    targets
}

/// Tells whether the phase `at` has a `for_each` that names a file of a phase before its group.
fn list_comes_from_earlier_phase(design: &Design, at: usize) -> bool {
    let (Some(list), Some(group)) = (&design.phases[at].for_each, design.group(at)) else {
        return false;
    };
    let Some((source, _file)) = list.as_str().split_once('/') else {
        return false;
    };
    design
        .index(source)
        .is_some_and(|index| index < group.start)
}

fn unreachable_phases(design: &Design, graph: &Graph) -> Vec<String> {
    let is_entry = |&at: &usize| at == 0 || design.phases[at].on_event.is_some();
    let entries: Vec<usize> = (0..design.phases.len()).filter(is_entry).collect();
    let reachable = graph.reachable_from(&entries);

    let mut mistakes = Vec::new();
    for (at, phase) in design.phases.iter().enumerate() {
        if !reachable.contains(&at) {
            let name = &phase.name;
            mistakes.push(format!(
                "phase `{name}` is unreachable; lead to it with `next`, or remove it"
            ));
        }
    }
    mistakes
}

/// Reports the first phase that is in a loop of which no phase has `max_visits`.
fn unbounded_loop(design: &Design, graph: &Graph) -> Option<String> {
    let is_unbounded = |at: usize| design.phases[at].max_visits.is_none();
    let in_loop = (0..design.phases.len()).find(|&at| graph.has_loop_at(at, is_unbounded))?;
    let name = &design.phases[in_loop].name;

    let has_skippable_bound =
        |phase: &Phase| phase.for_each.is_some() && phase.max_visits.is_some();
    let caveat = if design.phases.iter().any(has_skippable_bound) {
        ", and not one that an empty `for_each` list would skip"
    } else {
        ""
    };
    Some(format!(
        "phase `{name}` is in an unbounded loop; give one phase of the loop `max_visits`{caveat}"
    ))
}

#[cfg(test)]
mod tests {
    use super::{Design, Phase};

    fn mistakes(phases: &[(&str, &str)]) -> String {
        let table = |(name, keys): &(&str, &str)| {
            format!("[[phase]]\nname = '{name}'\nrun = 'true'\ntools = ['shell']\n{keys}\n")
        };
        let tables: String = phases.iter().map(table).collect();
        let text = format!("name = 'd'\n{tables}");
        match Design::parse(&text) {
            Ok(_) => String::new(),
            Err(mistakes) => mistakes.brief("d.toml", &text),
        }
    }

    #[test]
    fn unsound_designs_are_refused_by_name() {
        let cases: [(&[(&str, &str)], &str); 9] = [
            (&[("a", "next = { x = 'z' }")], "unknown phase `z`"),
            (&[("a", "on_failure = { goto = 'z' }")], "unknown phase `z`"),
            (
                &[("a", "next = { approved = 'c' }"), ("b", ""), ("c", "")],
                "`b` is unreachable",
            ),
            (
                &[("a", ""), ("b", "next = { again = 'a' }")],
                "`a` is in an unbounded loop",
            ),
            (&[("a", "on_failure = { goto = 'a' }")], "unbounded loop"),
            (
                &[
                    ("a", "max_visits = 2"),
                    ("b", ""),
                    ("c", "next = { x = 'a', y = 'b' }"),
                ],
                "`b` is in an unbounded",
            ),
            (
                &[("a", "for_each = 'b/list'"), ("b", "")],
                "an earlier phase",
            ),
            (&[("a", ""), ("a", "")], "rename one"),
            (&[("a", "deliver = 'pull_request'")], "`run` has no effect"),
        ];
        for (phases, expected) in cases {
            assert!(
                mistakes(phases).contains(expected),
                "{phases:?}: {}",
                mistakes(phases)
            );
        }
    }

    #[test]
    fn either_end_may_bound_a_loop() {
        assert_eq!(
            mistakes(&[("a", "max_visits = 2"), ("b", "next = { again = 'a' }")]),
            ""
        );
        assert_eq!(
            mistakes(&[("a", ""), ("b", "next = { again = 'a' }\nmax_visits = 2")]),
            ""
        );
    }

    #[test]
    fn a_list_opens_no_way_round_a_bound() {
        let work = "for_each = 'list/items'\nmax_visits = 2";
        let back = "on_failure = { goto = 'list' }";
        let refused = mistakes(&[("list", ""), ("work", work), ("check", back)]);
        assert!(
            refused.contains("`list` is in an unbounded loop") && refused.contains("empty"),
            "{refused}"
        );
        assert_eq!(
            mistakes(&[("list", "max_visits = 2"), ("work", work), ("check", back)]),
            ""
        );
        assert_eq!(
            mistakes(&[
                ("list", ""),
                ("work", &format!("{work}\n{back}")),
                ("check", "")
            ]),
            ""
        );

        // By way of the second item: mend, b, a, mend.
        let by_the_next_item = [
            ("list", "next = { approved = 'a' }"),
            ("mend", "next = { approved = 'b' }"),
            (
                "a",
                "for_each = 'list/items'\non_failure = { goto = 'mend' }",
            ),
            ("b", "for_each = 'list/items'"),
        ];
        assert!(mistakes(&by_the_next_item).contains("`mend` is in an unbounded loop"));
    }

    #[test]
    fn a_lone_phase_has_no_flow() {
        let phase = "name = 'a'\nrun = 'true'\ntools = ['shell']\n";
        assert!(Phase::parse(phase).is_ok());
        let refused = Phase::parse(&format!("{phase}retries = 1")).unwrap_err();
        assert!(
            refused.0[0]
                .message
                .contains("`retries` belongs in a design")
        );
    }
}
