//! The text of a mail that has only HTML, laid out as a plain-text mail would be.
//!
//! Quoted lines start with `>`, a signature with `--`, and a rule is a line of `_`.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

const BLOCKS: [&[u8]; 11] =
    [b"blockquote", b"div", b"h1", b"h2", b"h3", b"hr", b"li", b"p", b"pre", b"table", b"tr"];
const UNSEEN: [&[u8]; 3] = [b"script", b"style", b"title"];

pub fn to_text(html: &str) -> String {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let mut page = Page::default();
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match token {
            Token::StartTag(tag) => page.open(&tag),
            Token::EndTag(tag) => page.close(&tag.name),
            Token::String(text) if !page.is_unseen => page.write(&String::from_utf8_lossy(&text)),
            _ => {}
        }
    }
    page.end_block();
    page.text
}

#[derive(Default)]
struct Page {
    text: String,
    line: String,
    quotes_open: usize,
    is_preformatted: bool,
    is_unseen: bool,
}

impl Page {
    fn open(&mut self, tag: &StartTag<()>) {
        if BLOCKS.contains(&tag.name.as_slice()) {
            self.end_block();
        }
        match tag.name.as_slice() {
            b"br" => self.end_line(),
            b"hr" => self.write_line("________"),
            b"td" => self.write(" "),
            b"blockquote" => self.quotes_open += 1,
            b"pre" => self.is_preformatted = true,
            b"div" if is_signature(tag) => self.write_line("--"),
            name => self.is_unseen |= UNSEEN.contains(&name),
        }
    }

    fn close(&mut self, name: &[u8]) {
        if BLOCKS.contains(&name) {
            self.end_block();
        }
        match name {
            b"blockquote" => self.quotes_open = self.quotes_open.saturating_sub(1),
            b"pre" => self.is_preformatted = false,
            name => self.is_unseen &= !UNSEEN.contains(&name),
        }
    }

    fn write(&mut self, text: &str) {
        for character in text.chars() {
            if character == '\n' && self.is_preformatted {
                self.end_line();
            } else if !character.is_ascii_whitespace() {
                self.line.push(character);
            } else if !self.line.is_empty() && !self.line.ends_with(' ') {
                self.line.push(' ');
            }
        }
    }

    fn write_line(&mut self, text: &str) {
        self.write(text);
        self.end_line();
    }

    fn end_block(&mut self) {
        if !self.line.is_empty() {
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        let prefix = if self.quotes_open > 0 { "> " } else { "" };
        self.text.extend([prefix, &self.line, "\n"]);
        self.line.clear();
    }
}

/// By the names that Gmail and Outlook give it. Apple Mail's `AppleMailSignature` can hold the reply itself.
fn is_signature(tag: &StartTag<()>) -> bool {
    let mut names = [&b"id"[..], b"class"].into_iter().filter_map(|name| tag.attributes.get(name));
    names.any(|name| {
        let mut words = name.split(u8::is_ascii_whitespace);
        words.any(|word| matches!(word, b"gmail_signature" | b"Signature" | b"ms-outlook-mobile-signature"))
    })
}
