//! One call of a card, whole: its facts, and every argument in the shape that suits it.

use maud::{Html, html};
use sayso_client::proto::{CardCall, Outcome};
use serde_json::Value;

use crate::diff;
use crate::show::{self, badge, chips, entries, lines, text};

/// What tools commonly call these arguments.
const MAIL_HEADERS: [&str; 5] = ["from", "to", "cc", "bcc", "subject"];
const MAIL_BODIES: [&str; 4] = ["body", "text", "message", "content"];
const EDITS: [(&str, &str); 4] =
    [("old_string", "new_string"), ("old_text", "new_text"), ("oldText", "newText"), ("old", "new")];

pub fn whole(call: &CardCall) -> Html {
    let asking = call.parts.iter().filter(|part| !part.command.is_empty());
    let pretty = |json: &str| show::json(json).map_or_else(|| json.to_owned(), |args| format!("{args:#}"));
    html! {
        @if !call.amount.is_empty() { p.figure { (text(&call.amount)) } }
        dl.pairs.facts {
            @if !call.to.is_empty() { dt { "Recipients" } dd { (chips(&call.to)) } }
            @if !call.paths.is_empty() { dt { "Paths" } dd { (chips(&call.paths)) } }
            @if let Some(count) = call.count.filter(|count| *count > 1 && *count != call.to.len() as u64) {
                dt { "Count" } dd { (count) }
            }
            @for part in asking {
                dt { "Asks about" } dd { code { (text(&part.command)) } " " small { (part.effect) } }
            }
            @if call.outcome() != Outcome::Unspecified {
                dt { "Outcome" } dd.lines { (badge(call.outcome().word())) " " (lines(&call.result)) }
            }
        }
        @if let Some(args) = show::json(&call.args_json) { (arguments(call, args)) }
        @if !call.original_args_json.is_empty() {
            figure.file {
                figcaption { "Edited since the agent sent it" }
                (diff::between(&pretty(&call.original_args_json), &pretty(&call.args_json)))
            }
        }
        @if !call.args_json.is_empty() {
            details { summary { "Exact arguments" } pre { (lines(&pretty(&call.args_json))) } }
        }
    }
}

/// Whatever the shape does not take out of `args` is listed after it.
fn arguments(call: &CardCall, mut args: Value) -> Html {
    let shaped = match (call.action.as_str(), call.effect.as_str()) {
        ("shell.run", _) => {
            take_text(&mut args, &["command"]).map(|line| html! { pre.terminal { (lines(&line)) } })
        }
        (_, "message") => Some(mail(&mut args)),
        _ => file_edit(call, &mut args),
    };
    html! {
        (shaped.unwrap_or_default())
        @if entries(&args).next().is_some() {
            dl.pairs.arguments {
                @for (name, argument) in entries(&args) { dt { (text(name)) } (value(argument)) }
            }
        }
    }
}

fn value(value: &Value) -> Html {
    html! {
        @match value {
            Value::String(string) => dd.lines { (lines(string)) },
            other => dd.lines.code { (lines(&format!("{other:#}"))) },
        }
    }
}

/// Takes out the first of these arguments that is a text.
fn take_text(args: &mut Value, names: &[&str]) -> Option<String> {
    let name = names.iter().find(|name| args[**name].is_string())?;
    args.as_object_mut()?.remove(*name)?.as_str().map(String::from)
}

fn mail(args: &mut Value) -> Html {
    let take = |name: &'static str| Some((name, show::words(&args.as_object_mut()?.remove(name)?)));
    let headers: Vec<_> = MAIL_HEADERS.into_iter().filter_map(take).collect();
    let body = take_text(args, &MAIL_BODIES);
    html! {
        div.mail {
            @if !headers.is_empty() {
                dl.pairs {
                    @for (name, header) in headers { dt { (name) } dd class=(name) { (text(&header)) } }
                }
            }
            @if let Some(body) = body { p.lines { (lines(&body)) } }
        }
    }
}

fn file_edit(call: &CardCall, args: &mut Value) -> Option<Html> {
    let [path] = &call.paths[..] else { return None };
    let edit = EDITS.iter().find(|(old, new)| args[old].is_string() && args[new].is_string());
    let (what, diff) = if let Some((old, new)) = edit {
        ("", diff::between(&take_text(args, &[old])?, &take_text(args, &[new])?))
    } else if let Some(patch) = take_text(args, &["patch", "diff"]) {
        ("", diff::patch(&patch))
    } else {
        (" · the whole new content", diff::between("", &take_text(args, &["content"])?))
    };
    Some(html! { figure.file { figcaption { (text(path)) (what) } (diff) } })
}
