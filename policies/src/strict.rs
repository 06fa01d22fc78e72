//! Text that has been checked once, where it entered, and needs no checking again.

/// Why a piece of text is not a value of the type that was asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

impl Invalid {
    /// Quotes `text` escaped and shortened: it may be hostile, and the message reaches terminals.
    pub(crate) fn new(text: &str, kind: &str, why: &str) -> Self {
        let shown: String = text.chars().take(120).collect();
        let cut = if shown.len() < text.len() { "…" } else { "" };
        Self(format!("{shown:?}{cut} is not {kind}: {why}"))
    }
}

/// Gives a type with `FromStr` and `Display` its form in files, on the wire and in JSON Schema.
macro_rules! as_text {
    ($type:ident, $description:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str($crate::strict::Parsed($description, std::marker::PhantomData))
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": "string", "description": $description})
            }
        }
    };
}

/// Declares a string that passed `$check`, a `fn(&str) -> Result<(), &str>`.
macro_rules! checked_text {
    ($(#[$doc:meta])* $type:ident, $kind:literal, $check:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $type(String);

        impl $type {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Invalid;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $check(text).map_err(|why| $crate::Invalid::new(text, $kind, why))?;
                Ok(Self(text.to_owned()))
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }

        as_text!($type, $kind);
    };
}

/// Parses inside the visitor, so that the error carries the position of the value itself.
pub(crate) struct Parsed<T>(pub &'static str, pub std::marker::PhantomData<T>);

impl<T: std::str::FromStr<Err = Invalid>> serde::de::Visitor<'_> for Parsed<T> {
    type Value = T;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, in quotes", self.0)
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

pub(crate) fn require(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}
