//! Sets of paths in a repository: `protected_paths` and `scope`.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};

use crate::Invalid;

/// A glob from the repository's root. One that matches a folder covers all that is in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PathPattern(String);

impl PathPattern {
    /// Matches this one file or folder, whatever characters its name has.
    pub fn literal(path: &str) -> Result<Self, Invalid> {
        globset::escape(path).parse()
    }

    fn compile(&self, ignore_case: bool) -> Result<GlobMatcher, globset::Error> {
        let glob = GlobBuilder::new(&self.0).literal_separator(true).case_insensitive(ignore_case).build()?;
        Ok(glob.compile_matcher())
    }
}

impl FromStr for PathPattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let invalid = |why: &str| Invalid::new(text, "a path pattern", why);
        let bare = text.trim().trim_start_matches("./").trim_matches('/');
        if bare.len() > 255 || bare.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(invalid("write a path from the repository's root, such as \"deploy/**\""));
        }
        if bare.contains('\\') || bare.starts_with('!') {
            return Err(invalid("separate folders with `/`; there is no `\\` and no `!`"));
        }
        let pattern = Self(bare.to_owned());
        GlobBuilder::new(bare).build().map_err(|e| invalid(&e.kind().to_string()))?;
        Ok(pattern)
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

as_text!(PathPattern, "a glob from the repository's root, such as deploy/**");

/// Compiled patterns.
#[derive(Debug, Clone)]
pub struct PathSet {
    patterns: Vec<(PathPattern, GlobMatcher)>,
    guarding: bool,
}

impl PathSet {
    /// Paths that may change: exactly what the patterns say.
    pub fn allowing(patterns: &[PathPattern]) -> Self {
        Self::new(patterns, false)
    }

    /// Paths that must not change. Case is ignored, as some checkouts ignore it, and the folders
    /// that lead to a pattern count too: a link named `.github` could supply `.github/workflows`.
    pub fn guarding(patterns: &[PathPattern]) -> Self {
        Self::new(patterns, true)
    }

    fn new(patterns: &[PathPattern], guarding: bool) -> Self {
        let compile = |pattern: &PathPattern| {
            (pattern.clone(), pattern.compile(guarding).expect("the pattern was checked when it was parsed"))
        };
        Self { patterns: patterns.iter().map(compile).collect(), guarding }
    }

    /// The first pattern that covers the file at `path`.
    pub fn find(&self, path: &Path) -> Option<&PathPattern> {
        let name = path.as_os_str().as_encoded_bytes();
        let leads_to = |PathPattern(pattern): &PathPattern| {
            let split = pattern.as_bytes().split_at_checked(name.len());
            split.is_some_and(|(start, rest)| start.eq_ignore_ascii_case(name) && rest.starts_with(b"/"))
        };
        let covers = |(pattern, glob): &&(PathPattern, GlobMatcher)| {
            path.ancestors().any(|part| !part.as_os_str().is_empty() && glob.is_match(part))
                || (self.guarding && leads_to(pattern))
        };
        self.patterns.iter().find(covers).map(|(pattern, _)| pattern)
    }
}
