//! Names many paths in a bounded space.

use std::path::Path;

use crate::context::markdown::code;
use crate::journal::one_line;
use crate::secrets;

/// The most items in a sentence or a list for a model.
pub(super) const MOST_LISTED: usize = 40;

/// The most paths that one cause adds to a result's `discarded`.
const MOST_DISCARDED: usize = 1000;

/// Returns a path as the log and the result show it.
pub(super) fn shown(path: &Path) -> String {
    one_line(&path.to_string_lossy(), 300)
}

/// Returns the first of `paths` for a sentence, with secrets masked.
pub(super) fn in_a_sentence(paths: &[impl AsRef<Path>]) -> String {
    let mut names = Vec::new();
    for path in paths.iter().take(MOST_LISTED) {
        names.push(code(&secrets::mask_all(&path.as_ref().to_string_lossy())));
    }
    if paths.len() > MOST_LISTED {
        names.push(format!("and {} more", paths.len() - MOST_LISTED));
    }
    names.join(", ")
}

/// Returns the first of `paths` for a result's `discarded`, and a count of the rest and of `unnamed` others.
pub(super) fn as_discarded(paths: &[impl AsRef<Path>], unnamed: usize) -> Vec<String> {
    counted(paths, MOST_DISCARDED, unnamed)
}

/// Returns up to `most` of `paths` for a result, and then a count of the rest and of `unnamed` others.
pub(super) fn counted(paths: &[impl AsRef<Path>], most: usize, unnamed: usize) -> Vec<String> {
    let mut names: Vec<_> = paths
        .iter()
        .take(most)
        .map(|path| shown(path.as_ref()))
        .collect();
    let more = paths.len() - names.len() + unnamed;
    if more > 0 {
        names.push(format!("… and {more} more"));
    }
    names
}
