//! Turns a server's result into what a model gets: masked text, and images that providers take.

use base64::prelude::{BASE64_STANDARD, Engine};
use connect_shim::{FileOutput, Image, MAX_IMAGE};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::{Value, json};

use crate::sandbox::encode_image;
use crate::secrets::{self, Masker};

/// The most bytes of text that one result gives a model. They are some 25,000 tokens.
pub(crate) const LONGEST_TEXT: usize = 100_000;
/// The most images that one result gives a model.
const MOST_IMAGES: usize = 5;

/// What a call gives back.
#[derive(Debug, Default)]
pub(crate) struct ToolOutput {
    pub(crate) text: String,
    pub(crate) images: Vec<Image>,
}

impl ToolOutput {
    /// Reads a result. If the tool says that it has failed, the error is its text.
    pub(super) fn of(result: CallToolResult) -> Result<Self, String> {
        let masker = secrets::masker();
        let mut images = Vec::new();
        let mut texts = Vec::new();
        for block in result.content {
            match block {
                ContentBlock::Image(_) if images.len() == MOST_IMAGES => {
                    texts.push("[one more image is left out]".to_owned());
                }
                ContentBlock::Image(image) => match checked_image(&image.data, &masker) {
                    Ok(image) => images.push(image),
                    Err(why) => texts.push(format!("[an image is left out: {why}]")),
                },
                other => texts.push(text_of(other)),
            }
        }
        if let Some(structured) = result.structured_content
            && !repeats(&structured, &texts)
        {
            texts.push(structured.to_string());
        }
        let text = shortened(masker.text(&texts.join("\n")));
        if result.is_error == Some(true) {
            return Err(text);
        }
        Ok(Self { text, images })
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self {
            text,
            images: Vec::new(),
        }
    }
}

impl From<FileOutput> for ToolOutput {
    fn from(output: FileOutput) -> Self {
        Self {
            text: output.text,
            images: Vec::from_iter(output.image),
        }
    }
}

fn shortened(mut text: String) -> String {
    let length = text.len();
    if length > LONGEST_TEXT {
        text.truncate(text.floor_char_boundary(LONGEST_TEXT));
        text += &format!("\n[cut here: the result has {length} bytes; ask for less]");
    }
    text
}

fn checked_image(base64: &str, masker: &Masker) -> Result<Image, &'static str> {
    let content = BASE64_STANDARD.decode(base64).or(Err("it is not base64"))?;
    if content.len() > MAX_IMAGE {
        return Err("it is too large for a model");
    }
    encode_image(&content, masker).or(Err("it is no PNG, JPEG, GIF or WebP, or holds a secret"))
}

fn text_of(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(text) => text.text,
        ContentBlock::ResourceLink(link) => format!("[{}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[a file is left out]".to_owned(),
        },
        _ => "[content that is neither text nor an image is left out]".to_owned(),
    }
}

/// Tells whether `texts` already say what `structured` does. Most servers send both.
fn repeats(structured: &Value, texts: &[String]) -> bool {
    // A value that is not an object comes as the one field `result`.
    let is_it = |value: Value| *structured == value || *structured == json!({"result": value});
    texts.iter().any(|text| {
        let parsed = serde_json::from_str(text);
        is_it(json!(text)) || parsed.is_ok_and(is_it)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output(result: Value) -> ToolOutput {
        ToolOutput::of(serde_json::from_value(result).unwrap()).unwrap()
    }

    #[test]
    fn a_structured_result_is_added_unless_the_text_has_it() {
        for (text, structured, expected) in [
            ("{ \"a\": 1 }", json!({"a": 1}), "{ \"a\": 1 }"),
            ("found", json!({"result": "found"}), "found"),
            ("one found", json!({"a": 1}), "one found\n{\"a\":1}"),
        ] {
            let content = json!([{"type": "text", "text": text}]);
            let result = json!({"content": content, "structuredContent": structured});
            assert_eq!(output(result).text, expected);
        }
    }

    #[test]
    fn an_image_that_a_provider_would_refuse_is_named_and_left_out() {
        let image = |data: &str| json!({"type": "image", "mimeType": "image/png", "data": data});
        let mut content = vec![image("!"), image("PHN2Zy8+")];
        content.extend(vec![image("R0lGODlh"); MOST_IMAGES + 1]);
        let output = output(json!({"content": content}));
        assert_eq!(output.text.matches("left out").count(), 3);
        assert_eq!(output.images.len(), MOST_IMAGES);
        assert_eq!(output.images[0].media_type, "image/gif");
    }
}
