//! Decides on a lookup, a connection or a request. The gateway and `connectd policy explain` both ask here.
//!
//! Rules are kept in order from the narrowest host. The first rule that lists a host and port sets the mode
//! of its connections, because that must be known before any request is read. Each request is then allowed
//! if any rule of that mode allows it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::denied::Denied;
use super::host::{HostName, HostPattern};
use super::path::Readings;
use super::protocol::Mode;
use super::rule::Rule;
use super::suggestion::{SuggestedRule, keys_to_copy};
use super::target::Target;
use crate::checked::excerpt;
use crate::refusal::Refusal;

const UNLISTED_HOST: &str = "no rule lists this host";

/// The rules that one phase may use.
#[derive(Debug, Clone, Default)]
pub struct Rules {
    granted: Vec<Rule>,
    /// The policy's other rules. They allow nothing, but a denial can name them.
    withheld: Vec<Rule>,
}

/// How wide a host pattern is. The order is from the narrowest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Width {
    Exact,
    OneLabel,
    /// Holds the length of the parent's name: the longer, the narrower.
    AnyDepth(Reverse<usize>),
}

impl Rules {
    /// Grants all of `granted`.
    pub fn new(mut granted: Vec<Rule>) -> Self {
        // The sort is stable, so rules of the same width keep the file's order.
        granted.sort_by_key(|rule| match &rule.host {
            HostPattern::Exact(_) => Width::Exact,
            HostPattern::Child(_) => Width::OneLabel,
            HostPattern::Descendant(parent) => Width::AnyDepth(Reverse(parent.as_str().len())),
        });
        Self {
            granted,
            withheld: Vec::new(),
        }
    }

    /// Keeps the rules that a phase names, and withholds the others. Refuses a name that no rule has.
    pub(crate) fn narrowed(self, names: &[String]) -> Result<Self, Refusal> {
        for name in names {
            if !self.granted.iter().any(|rule| has_name(rule, name)) {
                return Err(self.refuse_unknown(name));
            }
        }
        let is_asked_for = |rule: &Rule| names.iter().any(|name| has_name(rule, name));
        let (granted, withheld) = self.granted.into_iter().partition(is_asked_for);
        Ok(Self { granted, withheld })
    }

    /// Returns the rules that are granted, from the narrowest host.
    pub fn granted(&self) -> &[Rule] {
        &self.granted
    }

    /// Returns the ports on which `host` may be reached. Denies the lookup if there are none.
    pub fn lookup(&self, host: &HostName) -> Result<BTreeSet<u16>, Denied> {
        let lists_host = |rule: &&Rule| rule.host.matches(host);
        let ports: BTreeSet<u16> = self
            .granted
            .iter()
            .filter(lists_host)
            .map(|rule| rule.port)
            .collect();
        if !ports.is_empty() {
            return Ok(ports);
        }
        let why = match self.withheld.iter().find(lists_host) {
            Some(rule) => not_asked_for(rule),
            None => SuggestedRule::for_host(host).appended_to(UNLISTED_HOST),
        };
        Err(Denied {
            subject: host.to_string(),
            rule: why,
        })
    }

    /// Returns how connections to `host:port` are handled, if they are allowed at all.
    pub fn mode(&self, host: &HostName, port: u16) -> Option<Mode> {
        let first = listing(&self.granted, host, port).next()?;
        Some(first.mode)
    }

    /// Returns the rule that allows `target`.
    pub fn decide(&self, target: &Target) -> Result<&Rule, Denied> {
        if let Some(request) = &target.request
            && request.method.eq_ignore_ascii_case("CONNECT")
        {
            let why = "the gateway is no proxy; remove the client's proxy setting";
            return Err(deny(target, why.to_owned()));
        }
        let path = readings_of(target);
        if let Some(rule) = preferred(allowing(&self.granted, target, path.as_ref())) {
            return Ok(rule);
        }
        let why = match preferred(allowing(&self.withheld, target, path.as_ref())) {
            Some(rule) => not_asked_for(rule),
            None => self.explain_denial(target, path.as_ref()),
        };
        Err(deny(target, why))
    }

    /// Returns the rule that allows `target` after the policy was reloaded as `later`.
    ///
    /// It must be one of these rules, and `later` must still have it for this target. So a reload can
    /// close rules, but opens none.
    pub fn decide_within(&self, later: &Rules, target: &Target) -> Result<&Rule, Denied> {
        let before_reload = self.decide(target)?;
        let path = readings_of(target);
        let still_allowing = allowing(&later.granted, target, path.as_ref());
        let mut kept = allowing(&self.granted, target, path.as_ref());
        kept.retain(|rule| still_allowing.iter().any(|later| later.succeeds(rule)));

        preferred(kept).ok_or_else(|| {
            let name = &before_reload.name;
            let why = format!(
                "a reload of the policy removed or changed rule \"{name}\" during the attempt"
            );
            deny(target, why)
        })
    }

    /// Tells whether the `later` policy surely allows all that the rules called `name` allow at `host:port`.
    pub fn is_kept_by(&self, later: &Rules, name: &str, host: &HostName, port: u16) -> bool {
        listing(&self.granted, host, port)
            .filter(|rule| rule.name == name)
            .all(|rule| later.keeps(rule, host, port))
    }

    /// Keeps only the rules whose names `grant` has. The others could change the mode of a host.
    pub fn named_in(mut self, grant: &Rules) -> Self {
        self.granted.retain(|rule| grant.has_rule_named(&rule.name));
        self
    }

    fn has_rule_named(&self, name: &str) -> bool {
        self.granted
            .iter()
            .any(|rule| rule.name.eq_ignore_ascii_case(name))
    }

    /// Tells whether these rules allow all that the `earlier` rule allows at `host:port`.
    fn keeps(&self, earlier: &Rule, host: &HostName, port: u16) -> bool {
        if self.mode(host, port) != Some(earlier.mode) {
            return false;
        }
        let successors = listing(&self.granted, host, port).filter(|rule| rule.succeeds(earlier));
        let allowed: Vec<_> = successors.flat_map(|rule| &rule.requests).collect();
        let is_allowed = |pattern| allowed.iter().any(|wider| wider.includes(pattern));
        earlier.requests.iter().all(is_allowed)
    }

    fn refuse_unknown(&self, name: &str) -> Refusal {
        let quoted_name = |rule: &Rule| format!("\"{}\"", rule.name);
        let known: BTreeSet<String> = self.granted.iter().map(quoted_name).collect();
        let mut fix =
            "add an [[egress]] or a [[registry]] with that `name` to the policy".to_owned();
        if !known.is_empty() {
            fix += &format!(", or ask for one of {}", Vec::from_iter(known).join(", "));
        }
        Refusal::new("egress", format!("{:?}", excerpt(name)), fix)
    }

    /// Says why no rule allows `target`, and what would.
    fn explain_denial(&self, target: &Target, path: Option<&Readings>) -> String {
        let Some(rule) = listing(&self.granted, &target.host, target.port).next() else {
            let why = match self.lookup(&target.host) {
                Ok(_) => "no rule lists this port",
                Err(_) => UNLISTED_HOST,
            };
            return self.with_suggestion(why, target);
        };

        let name = &rule.name;
        let listed = rule.mode.protocol();
        let used = target.protocol;
        if listed != used {
            return format!(
                "rule \"{name}\" is for {listed}, not {used}; use that, or change its `protocol`"
            );
        }
        if target.request.is_some() && path.is_none() {
            return format!(
                "the path has `..`, a control character or bad encoding, which the paths of rule \"{name}\" \
                 never match; send the plain path"
            );
        }
        let why = match rule.registry {
            Some(kind) => {
                format!("registry \"{name}\" allows only {kind} downloads from its `urls`")
            }
            None => format!("rule \"{name}\" does not allow this method and path"),
        };
        self.with_suggestion(&why, target)
    }

    /// Adds to `why` the narrowest rule that would allow `target`, if there is one.
    fn with_suggestion(&self, why: &str, target: &Target) -> String {
        let Some(suggested) = SuggestedRule::for_target(target) else {
            return why.to_owned();
        };
        let same_port = listing(&self.granted, &target.host, target.port);
        let all_rules = self.granted.iter().chain(&self.withheld);
        let same_host = all_rules.filter(|rule| rule.host.matches(&target.host));
        let keys = same_port
            .chain(same_host)
            .find_map(keys_to_copy)
            .unwrap_or_default();
        suggested.appended_to(&format!("{why}{keys}"))
    }
}

/// Tells whether a phase that asks for `name` means `rule`. A host may be written in any of its spellings.
fn has_name(rule: &Rule, name: &str) -> bool {
    if rule.name.eq_ignore_ascii_case(name.trim()) {
        return true;
    }
    name.parse::<HostPattern>()
        .is_ok_and(|host| host.to_string() == rule.name)
}

/// Reads the target's path. Returns `None` if there is no request, or its path is unsafe to match.
fn readings_of(target: &Target) -> Option<Readings> {
    Readings::of_path(&target.request.as_ref()?.path)
}

/// Returns those of `rules` that are about `host:port`.
fn listing<'a>(rules: &'a [Rule], host: &HostName, port: u16) -> impl Iterator<Item = &'a Rule> {
    rules.iter().filter(move |rule| rule.lists(host, port))
}

/// Returns those of `rules` that allow `target`.
fn allowing<'a>(rules: &'a [Rule], target: &Target, path: Option<&Readings>) -> Vec<&'a Rule> {
    let mut candidates: Vec<&Rule> = listing(rules, &target.host, target.port).collect();
    let Some(mode) = candidates.first().map(|first| first.mode) else {
        return Vec::new();
    };
    // Plain TCP carries any protocol.
    if mode != Mode::Tcp && mode.protocol() != target.protocol {
        return Vec::new();
    }
    candidates.retain(|rule| rule.mode == mode);
    if mode.reads_requests() {
        let Some(request) = &target.request else {
            return Vec::new();
        };
        candidates.retain(|rule| rule.allows(request, path));
    }
    candidates
}

/// Picks the first rule with a credential, or else the first rule.
///
/// A broad rule must not hide a narrower one's credential.
fn preferred(rules: Vec<&Rule>) -> Option<&Rule> {
    let with_credential = rules.iter().find(|rule| rule.credential.is_some());
    with_credential.or(rules.first()).copied()
}

fn deny(target: &Target, why: String) -> Denied {
    Denied {
        subject: format!("{}:{}", target.host, target.port),
        rule: why,
    }
}

fn not_asked_for(rule: &Rule) -> String {
    let name = &rule.name;
    format!("the phase does not ask for this; add \"{name}\" to its `egress`")
}
