//! Answers a question to a policy, in words for a person.

use super::definition::Policy;
use crate::command::Command;
use crate::egress::{Mode, Rule, Rules};
use crate::mcp;
use crate::question::Question;
use crate::refusal::Refusal;
use crate::tool::Tool;

impl Policy {
    /// Says why the policy allows (`Ok`) or denies (`Err`) what `question` asks about.
    ///
    /// The answer holds for a phase that asks for all that the policy has.
    pub fn answer(&self, question: &Question) -> Result<String, String> {
        self.answer_with(&self.rules(), question)
    }

    /// Answers as [`Self::answer`] does, given this policy's `rules`, which take time to expand.
    pub(super) fn answer_with(&self, rules: &Rules, question: &Question) -> Result<String, String> {
        match question {
            Question::Reach(target) => match rules.decide(target) {
                Ok(rule) => Ok(describe_rule(rule)),
                Err(denied) => Err(denied.rule),
            },
            Question::Program(program) => self.answer_program(program),
            Question::Tool(tool) => describe_list("tools", self.admit_tool(*tool)),
            Question::Image(image) => describe_list("images", self.admit_image(image)),
            Question::Model(model) => describe_list("models", self.admit_model(model)),
            Question::Repository(repository) => {
                describe_list("repositories", self.admit_repository(repository))
            }
            Question::Mcp(request) => {
                mcp::answer(&self.mcp_servers(), request).map_err(|refusal| refusal.to_string())
            }
            Question::AsRoot => match self.admit_root_setup() {
                Ok(()) => Ok("`root_setup` is true".to_owned()),
                Err(refusal) => Err(refusal.to_string()),
            },
        }
    }

    fn answer_program(&self, program: &Command) -> Result<String, String> {
        self.admit_tool(Tool::Shell)
            .map_err(|refusal| refusal.to_string())?;
        if self.commands.is_none() {
            return Ok("`tools` lists \"shell\", and no `commands` narrows it".to_owned());
        }
        describe_list("commands", self.admit_command(program))
    }
}

/// Puts into words the verdict of the policy's list `key`.
fn describe_list<T>(key: &str, verdict: Result<T, Refusal>) -> Result<String, String> {
    match verdict {
        Ok(_) => Ok(format!("`{key}` lists it")),
        Err(refusal) => Err(refusal.to_string()),
    }
}

/// Says that `rule` allows a target, and how the gateway then treats it.
fn describe_rule(rule: &Rule) -> String {
    let table = if rule.registry.is_some() {
        "registry"
    } else {
        "rule"
    };
    let mut text = format!(
        "{table} \"{}\" ({}:{}) allows it",
        rule.name, rule.host, rule.port
    );
    text += match rule.mode {
        Mode::Passthrough => ", without reading the requests",
        Mode::Tcp => ", as plain TCP",
        Mode::Terminate | Mode::PlainHttp => "",
    };
    if let Some(credential) = &rule.credential {
        text += &format!(", with credential \"{credential}\"");
    }
    if let Some(endpoint) = &rule.connect_to {
        text += &format!(", dialling {endpoint}");
    }
    text
}
