//! The one path to a model: reserve, send, settle.
