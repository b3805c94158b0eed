//! What the messages that pass say of each session: its folder, its turn, and its tool calls.

use std::collections::HashMap;

use sayso_client::proto::Outcome;
use tokio_util::sync::CancellationToken;

use crate::proxy::gate::Permit;
use crate::proxy::message::{Message, id_key};
use crate::proxy::object::Object;

/// Past this many tool calls that have not ended, all are forgotten.
const TOOL_CALLS_MAX: usize = 10_000;

#[derive(Default)]
pub struct Sessions {
    opened: HashMap<String, Session>,
    /// The editor's requests that are followed, by id.
    requests: HashMap<String, Request>,
    /// By session and `toolCallId`.
    tool_calls: HashMap<(String, String), ToolCall>,
    /// The permission requests that have no reply yet, by id.
    waiting: HashMap<String, Waiting>,
    prompts: u64,
    has_ended: bool,
}

#[derive(Default)]
struct Session {
    cwd: String,
    /// The number of its latest prompt.
    prompt: u64,
    is_cancelled: bool,
}

enum Request {
    Open { cwd: String },
    Prompt { session: String },
}

#[derive(Default)]
struct ToolCall {
    fields: Object,
    permits: Vec<Permit>,
}

struct Waiting {
    sessions: [String; 2],
    cancelled: CancellationToken,
}

/// The session as which a request is judged.
pub struct Place {
    pub task: String,
    /// Empty if no session was ever opened.
    pub cwd: String,
}

impl Sessions {
    pub fn hear_editor(&mut self, message: &Message) {
        let (params, id) = (&message.params, message.request_id().map(id_key));
        let session = params.text("sessionId").unwrap_or_default();
        match (message.method.as_deref().unwrap_or_default(), params.text("cwd")) {
            ("session/new" | "session/fork", Some(cwd)) => {
                self.requests.extend(id.map(|id| (id, Request::Open { cwd })))
            }
            ("session/load" | "session/resume", Some(cwd)) => {
                self.opened.entry(session).or_default().cwd = cwd
            }
            ("session/prompt", _) => {
                self.prompts += 1;
                if let Some(opened) = self.opened.get_mut(&session) {
                    (opened.prompt, opened.is_cancelled) = (self.prompts, false);
                }
                self.requests.extend(id.map(|id| (id, Request::Prompt { session })));
            }
            ("session/cancel", _) => self.cancel(&session),
            ("session/close" | "session/delete", _) => {
                self.cancel(&session);
                self.tool_calls.retain(|(own, _), _| *own != session);
            }
            _ => {}
        }
    }

    /// Whether the editor should hear it too.
    pub fn hear_agent(&mut self, message: &Message) -> bool {
        let params = &message.params;
        if let Some(Request::Open { cwd }) = message.answered().and_then(|id| self.requests.remove(&id)) {
            let session = message.members.object("result").text("sessionId");
            self.opened.extend(session.map(|session| (session, Session { cwd, ..Session::default() })));
        } else if message.is("$/cancel_request") {
            let waiting = params.get("requestId").and_then(|id| self.waiting.get(&id_key(id)));
            return waiting.inspect(|waiting| waiting.cancelled.cancel()).is_none();
        } else if message.is("session/update") {
            let (session, update) = (params.text("sessionId").unwrap_or_default(), params.object("update"));
            match update.text("sessionUpdate").as_deref() {
                Some("tool_call" | "tool_call_update") => self.update(session, &update),
                Some("tool_call_content_chunk") => self.add_content(session, &update),
                _ => {}
            }
        }
        true
    }

    fn update(&mut self, session: String, update: &Object) {
        let Some(id) = update.text("toolCallId") else { return };
        let (outcome, said) = match update.text("status").as_deref() {
            Some("completed") => (Outcome::Succeeded, ""),
            // It may have failed half way.
            Some("failed" | "cancelled") => (Outcome::Unknown, "the agent says that it did not complete"),
            _ => return self.merge(session, update),
        };
        let permits = self.tool_calls.remove(&(session, id)).into_iter().flat_map(|call| call.permits);
        permits.for_each(|permit| drop(permit.end(outcome, said)));
    }

    /// Only diffs matter, and a tool's output can be long.
    fn add_content(&mut self, session: String, update: &Object) {
        let chunk = update.object("content");
        if chunk.text("type").is_some_and(|kind| kind == "diff") {
            let fields = &mut self.tool_call(session, update).fields;
            let mut content: Vec<Object> = fields.read("content").unwrap_or_default();
            content.push(chunk);
            *fields = std::mem::take(fields).with("content", &content);
        }
    }

    fn tool_call(&mut self, session: String, update: &Object) -> &mut ToolCall {
        if self.tool_calls.len() > TOOL_CALLS_MAX {
            self.tool_calls.clear();
        }
        self.tool_calls.entry((session, update.text("toolCallId").unwrap_or_default())).or_default()
    }

    fn merge(&mut self, session: String, update: &Object) {
        let fields = &mut self.tool_call(session, update).fields;
        // An agent may give a new call the id of one that it never ended.
        if update.text("sessionUpdate").is_some_and(|kind| kind == "tool_call") {
            *fields = Object::default();
        }
        for key in ["toolCallId", "title", "name", "kind", "rawInput", "locations", "content"] {
            if let Some(value) = update.get(key) {
                *fields = std::mem::take(fields).with(key, value);
            }
        }
    }

    /// A tool call with all that was said of it before.
    pub fn described(&mut self, session: &str, update: &Object) -> Object {
        if update.get("toolCallId").is_none() {
            return update.clone();
        }
        self.merge(session.into(), update);
        self.tool_call(session.into(), update).fields.clone()
    }

    /// The permits are reported when the agent says how the tool call ended.
    pub fn keep(&mut self, session: &str, tool_call: &Object, permits: Vec<Permit>) {
        self.tool_call(session.into(), tool_call).permits.extend(permits);
    }

    /// A session that the editor did not open is a sub-agent's, and is judged as the one whose turn it is.
    /// `None` if that could be in either of two folders.
    pub fn place(&self, session: &str) -> Option<Place> {
        let place =
            |(task, session): (&String, &Session)| Place { task: task.clone(), cwd: session.cwd.clone() };
        if let Some(opened) = self.opened.get_key_value(session) {
            return Some(place(opened));
        }
        let prompted = self.requests.values().filter_map(|request| match request {
            Request::Prompt { session } => self.opened.get_key_value(session),
            Request::Open { .. } => None,
        });
        let mut parents: Vec<_> = prompted.collect();
        if parents.is_empty() {
            parents.extend(&self.opened);
        }
        match parents.iter().max_by_key(|(_, session)| session.prompt) {
            Some(latest) => {
                parents.iter().all(|(_, other)| other.cwd == latest.1.cwd).then(|| place(*latest))
            }
            None => Some(Place { task: session.into(), cwd: String::new() }),
        }
    }

    /// Gives the signal that cancels a permission request. In a cancelled turn, it is given at once.
    pub fn wait(&mut self, id: String, session: &str, task: &str) -> CancellationToken {
        let cancelled = CancellationToken::new();
        if self.has_ended || self.opened.get(task).is_some_and(|session| session.is_cancelled) {
            cancelled.cancel();
        }
        self.waiting
            .insert(id, Waiting { sessions: [session.into(), task.into()], cancelled: cancelled.clone() });
        cancelled
    }

    pub fn stop_waiting(&mut self, id: &str) {
        self.waiting.remove(id);
    }

    fn cancel(&mut self, session: &str) {
        self.opened.get_mut(session).into_iter().for_each(|opened| opened.is_cancelled = true);
        let its = self.waiting.values().filter(|waiting| waiting.sessions.iter().any(|own| own == session));
        its.for_each(|waiting| waiting.cancelled.cancel());
    }

    pub fn cancel_all(&mut self) {
        self.has_ended = true;
        self.waiting.values().for_each(|waiting| waiting.cancelled.cancel());
    }
}
