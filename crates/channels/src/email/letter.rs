//! What a mail says, as plain text and as HTML. The HTML loads nothing, and no link in it answers.

use maud::{DOCTYPE, html};

use super::words::OPENING;
use crate::{Choice, Rendered};

const BUTTON: &str = "display:inline-block;margin:0 8px 8px 0;padding:9px 18px;border:1px solid #1f2937;\
    border-radius:6px;font-weight:600;text-decoration:none;";
const QUIET: &str = "color:#6b7280;";
const KEEP: &str = "Do not forward this mail. The code below lets a reply answer as you.";

#[derive(Default)]
pub struct Letter {
    /// What to do about it. Mail programs show it beside the subject.
    pub opening: String,
    pub title: String,
    pub lines: Vec<String>,
    pub facts: Vec<(String, String)>,
    pub body: String,
    pub link: String,
    /// Each button's label, and the reply that it drafts.
    pub drafts: Vec<(&'static str, &'static str)>,
    /// With its mark. It comes last, so that nothing an agent wrote is quoted after it.
    pub token: Option<String>,
}

impl Letter {
    /// A card that can be answered by a reply if there is a token.
    pub fn of(card: &Rendered, token: Option<String>) -> Letter {
        let may_approve = card.offers(Choice::ONCE);
        let opening = match (&token, may_approve, card.needs_note) {
            (None, ..) => "answer this card in the console.",
            (_, true, false) => "reply yes, no, or what to change.",
            (_, true, true) => "reply yes with a note on the next line, no, or what to change.",
            (_, false, _) => "reply no, or what to change. This mail cannot approve.",
        };
        let drafts = [("Approve", "yes"), ("Deny", "no"), ("Revise", "")].into_iter();
        // A reply approves once, so what a wider approval would grant is left out.
        let is_grant =
            |value: &str| card.buttons.iter().any(|button| button.grants.as_deref() == Some(value));
        Letter {
            opening: opening.into(),
            title: card.title.clone(),
            lines: vec![card.status.clone()],
            facts: card.facts.iter().filter(|(_, value)| !is_grant(value)).cloned().collect(),
            body: card.body.clone(),
            link: card.link.clone(),
            drafts: drafts.skip(usize::from(!may_approve)).filter(|_| token.is_some()).collect(),
            token,
        }
    }

    pub fn text(&self) -> String {
        let join = |lines: Vec<String>| lines.join("\n");
        let paragraphs = [
            format!("{OPENING} {}", self.opening),
            self.title.clone(),
            self.lines.join("\n"),
            join(self.facts.iter().map(|(label, value)| format!("{label}: {value}")).collect()),
            join(self.body.lines().map(|line| format!("    {line}")).collect()),
            if self.link.is_empty() { String::new() } else { format!("Open in Sayso: {}", self.link) },
            self.token.iter().map(|token| format!("{KEEP}\n{token}")).collect(),
        ];
        let paragraphs: Vec<_> = paragraphs.into_iter().filter(|text| !text.is_empty()).collect();
        paragraphs.join("\n\n") + "\n"
    }

    /// Its buttons draft a mail to `sayso`.
    pub fn html(&self, sayso: &str) -> String {
        let token = self.token.as_deref().unwrap_or_default();
        let to = form_urlencoded::byte_serialize(sayso.as_bytes()).collect::<String>().replace("%40", "@");
        let page = html! {
            (DOCTYPE)
            html { body {
                div style="max-width:640px;font:15px/1.5 system-ui,Arial,sans-serif;overflow-wrap:anywhere" {
                    p style=(QUIET) { (OPENING) " " (self.opening) }
                    @if !self.title.is_empty() { h2 style="margin:0;font-size:19px" { (self.title) } }
                    @for line in &self.lines { p style="margin:6px 0" { (line) } }
                    table style="margin:12px 0;border-collapse:collapse" {
                        @for (label, value) in &self.facts {
                            tr style="vertical-align:top" {
                                td style={ (QUIET) "padding:2px 16px 2px 0;white-space:nowrap" } { (label) }
                                td style="padding:2px 0" { (value) }
                            }
                        }
                    }
                    @if !self.body.is_empty() {
                        pre style="padding:12px;border:1px solid #d1d5db;border-radius:6px;white-space:pre-wrap" {
                            (self.body)
                        }
                    }
                    p {
                        @for (label, reply) in &self.drafts {
                            @let colors = if *reply == "yes" { "background:#1f2937;color:#fff" } else { "color:inherit" };
                            a href={ "mailto:" (to) "?subject=" (token) "&body=" (reply) } style={ (BUTTON) (colors) } {
                                (label)
                            }
                            " "
                        }
                        @if !self.link.is_empty() { a href=(self.link) { "Open in Sayso" } }
                    }
                    @if !token.is_empty() { p style={ (QUIET) "font-size:12px" } { (KEEP) br; (token) } }
                }
            } }
        };
        page.into_string()
    }
}
