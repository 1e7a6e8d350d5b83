//! The words and the first picture of some HTML.

use html5gum::{DefaultEmitter, Token, Tokenizer};

/// The tags that do not part words.
const INLINE: [&str; 12] = ["a", "abbr", "b", "cite", "code", "em", "i", "span", "strong", "sub", "sup", "u"];

pub(super) struct Plain {
    pub text: String,
    pub image: Option<String>,
}

pub(super) fn plain(html: &str) -> Plain {
    let (mut emitter, mut bytes, mut image, mut is_code) = (DefaultEmitter::default(), Vec::new(), None, false);
    emitter.naively_switch_states(true);
    for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
        let name = match &token {
            Token::String(words) if !is_code => {
                bytes.extend_from_slice(words);
                continue;
            }
            Token::StartTag(tag) => {
                let attribute = |name: &[u8]| tag.attributes.get(name).map(|value| String::from_utf8_lossy(value));
                // A picture one pixel wide counts readers.
                if image.is_none() && *tag.name == b"img" && attribute(b"width").as_deref() != Some("1") {
                    image = attribute(b"src").map(String::from).filter(|link| masthead_engine::link::is_safe(link));
                }
                &tag.name
            }
            Token::EndTag(tag) => &tag.name,
            _ => continue,
        };
        is_code = matches!(token, Token::StartTag(_)) && matches!(&name[..], b"script" | b"style");
        if !INLINE.iter().any(|inline| inline.as_bytes() == &name[..]) {
            bytes.push(b' ');
        }
    }
    Plain { text: String::from_utf8_lossy(&bytes).split_ascii_whitespace().collect::<Vec<_>>().join(" "), image }
}
