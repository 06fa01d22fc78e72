//! Derives each tool's definition from the schema of [`Arguments`], and parses calls by it.
//!
//! Some providers refuse, and small models misread, much of what schemars writes: `$ref`, `format`,
//! `default` and nullable types. So a definition keeps only each parameter's type and description.

use std::sync::LazyLock;

use connect_policy::Tool;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::arguments::Arguments;
use super::rejection::Rejection;
use crate::model::json::{list, text};

/// Every tool, in the order of its declaration.
pub(super) static ALL: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().root_schema_for::<Arguments>();
    let variants = list(&schema.as_value()["oneOf"]);
    variants.iter().map(Definition::from_variant).collect()
});

/// A tool as the model sees it.
pub(super) struct Definition {
    pub(super) name: String,
    pub(super) description: String,
    /// What the agent must have been granted. `None` for a tool that every agent has.
    pub(super) grant: Option<Tool>,
    parameters: Vec<Parameter>,
}

struct Parameter {
    name: String,
    /// Its type's name in JSON Schema.
    kind: String,
    description: String,
    /// For a list, the schema of its items.
    items: Option<Value>,
    is_required: bool,
}

/// How a call's arguments differ from its tool's parameters.
#[derive(Debug, thiserror::Error)]
pub(super) enum Mismatch {
    #[error("the arguments are not a JSON object ({0})")]
    NotAnObject(serde_json::Error),
    #[error("there is no parameter `{0}`")]
    Unknown(String),
    #[error("`{name}` must be of type {kind}")]
    WrongType { name: String, kind: String },
    #[error("`{0}` is missing")]
    Missing(String),
}

impl Definition {
    /// Reads a variant's schema: an object whose only property has the tool's name, and holds its fields.
    fn from_variant(variant: &Value) -> Self {
        let name = text(&variant["required"][0]);
        let fields = &variant["properties"][name];
        let required = list(&fields["required"]);
        let mut parameters = Vec::new();
        for (name, field) in fields["properties"].as_object().into_iter().flatten() {
            let kind = match &field["type"] {
                // An optional field has its own type first, and then "null".
                Value::Array(kinds) => &kinds[0],
                kind => kind,
            };
            parameters.push(Parameter {
                name: name.clone(),
                kind: text(kind).to_owned(),
                description: text(&field["description"]).to_owned(),
                items: field.get("items").cloned(),
                is_required: required.iter().any(|required| required == name),
            });
        }
        let grant = variant.get("grant").expect("each tool states its grant");
        Self {
            name: name.to_owned(),
            description: text(&variant["description"]).to_owned(),
            grant: Option::deserialize(grant).expect("a grant is a tool, or ALWAYS"),
            parameters,
        }
    }

    /// Returns the JSON Schema of the tool's arguments, as it is sent to providers.
    pub(super) fn schema(&self) -> Value {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for parameter in &self.parameters {
            let mut property =
                json!({"type": parameter.kind, "description": parameter.description});
            if let Some(items) = &parameter.items {
                property["items"] = items.clone();
            }
            properties.insert(parameter.name.clone(), property);
            if parameter.is_required {
                required.push(&parameter.name);
            }
        }
        json!({"type": "object", "properties": properties, "required": required})
    }

    /// Parses the arguments of a call to this tool. No text means no arguments, and null means left out.
    pub(super) fn parse(&self, json: &str) -> Result<Arguments, Rejection> {
        let fields = self.check(json).map_err(|mismatch| {
            Rejection::Malformed(format!("{mismatch}. Call it as {}.", self.signature()))
        })?;
        Arguments::deserialize(json!({ &self.name: fields }))
            .map_err(|error| Rejection::Malformed(error.to_string()))
    }

    /// Checks the arguments against the schema first, so that an error can name the parameter.
    fn check(&self, json: &str) -> Result<Map<String, Value>, Mismatch> {
        let mut fields = parse_object(json)?;
        fields.retain(|_, value| !value.is_null());
        for (name, value) in &fields {
            let Some(parameter) = self.parameters.iter().find(|known| known.name == *name) else {
                return Err(Mismatch::Unknown(name.clone()));
            };
            if !parameter.accepts(value) {
                return Err(Mismatch::WrongType {
                    name: name.clone(),
                    kind: parameter.kind.clone(),
                });
            }
        }
        for parameter in &self.parameters {
            if parameter.is_required && !fields.contains_key(&parameter.name) {
                return Err(Mismatch::Missing(parameter.name.clone()));
            }
        }
        Ok(fields)
    }

    /// Returns a reminder of how to call the tool, such as `read(path: string, offset?: integer)`.
    fn signature(&self) -> String {
        let mut parameters = Vec::new();
        for parameter in &self.parameters {
            let mark = if parameter.is_required { "" } else { "?" };
            parameters.push(format!("{}{mark}: {}", parameter.name, parameter.kind));
        }
        format!("{}({})", self.name, parameters.join(", "))
    }
}

/// Parses a call's arguments. No text means none.
pub(super) fn parse_object(json: &str) -> Result<Map<String, Value>, Mismatch> {
    let json = if json.trim().is_empty() { "{}" } else { json };
    serde_json::from_str(json).map_err(Mismatch::NotAnObject)
}

impl Parameter {
    fn accepts(&self, value: &Value) -> bool {
        match self.kind.as_str() {
            "string" => value.is_string(),
            "integer" => value.is_u64(),
            "boolean" => value.is_boolean(),
            "array" => value.is_array(),
            // Serde checks any other type.
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tool_and_parameter_has_a_plain_type_and_a_description_of_one_line() {
        let is_one_line = |text: &str| text.lines().count() == 1;
        assert!(!ALL.is_empty());
        for tool in ALL.iter() {
            assert!(is_one_line(&tool.description), "{}", tool.name);
            for parameter in &tool.parameters {
                let plain = ["string", "integer", "boolean", "array"];
                assert!(plain.contains(&parameter.kind.as_str()), "{}", tool.name);
                assert!(is_one_line(&parameter.description), "{}", tool.name);
            }
        }
    }

    #[test]
    fn a_schema_has_only_types_descriptions_and_what_is_required() {
        let delegate = ALL.iter().find(|tool| tool.name == "delegate").unwrap();
        let expected = json!({
            "type": "object",
            "properties": {
                "task": {"type": "string", "description": "All that it needs to know, and what to report"},
                "tools": {
                    "type": "array",
                    "description": "Any of read, search, edit, shell and delegate that you have; all of yours by default",
                    "items": {"type": "string"},
                },
            },
            "required": ["task"],
        });
        assert_eq!(delegate.schema().to_string(), expected.to_string());
    }
}
