//! Reads and writes the prefix that makes a pull request a draft on Gitea.

/// The forge's default `WORK_IN_PROGRESS_PREFIXES`. It ignores their case.
const PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];

/// Returns a title as a draft has it.
pub(super) fn draft_title(title: &str) -> String {
    format!("{} {}", PREFIXES[0], ready_title(title))
}

/// Returns a title with no prefix left.
pub(super) fn ready_title(mut title: &str) -> &str {
    while let Some(rest) = without_prefix(title) {
        title = rest.trim_start();
    }
    title
}

/// Whether a title makes a draft.
pub(super) fn is_draft_title(title: &str) -> bool {
    without_prefix(title).is_some()
}

fn without_prefix(title: &str) -> Option<&str> {
    PREFIXES.iter().find_map(|prefix| {
        let (start, rest) = title.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then_some(rest)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_has_one_prefix_and_a_ready_one_has_none() {
        assert_eq!(draft_title("[wip] Fix it"), "WIP: Fix it");
        assert_eq!(ready_title("wip: [WIP] WIP:Fix it"), "Fix it");
        assert_eq!(ready_title("Wipé the WIP: list"), "Wipé the WIP: list");
    }
}
