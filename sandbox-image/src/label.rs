//! Reads the label that SELinux or AppArmor has given the container.

use std::fs;

/// Returns this process's label. `None` if the kernel has no module that gives one.
pub(crate) fn own() -> Option<String> {
    let text = fs::read_to_string("/proc/self/attr/current").ok()?;
    Some(text.trim_end_matches(['\0', '\n']).to_owned())
}

/// Tells whether AppArmor has stacked the container's profile with that of crun.
///
/// The container's profile lets a process signal and trace those of the same label, and a stack is not the same.
pub(crate) fn is_stacked_with_crun(label: &str) -> bool {
    let (profiles, _mode) = label.split_once(' ').unwrap_or((label, ""));
    profiles.contains("//&") && profiles.split("//&").any(|profile| profile == "crun")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stack_with_crun_counts() {
        assert!(is_stacked_with_crun("crun//&docker-default (mixed)"));
        assert!(is_stacked_with_crun(
            "containers-default-0.62.2//&crun (mixed)"
        ));
        assert!(!is_stacked_with_crun("crun (unconfined)"));
        assert!(!is_stacked_with_crun("docker-default (enforce)"));
    }
}
