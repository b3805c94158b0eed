//! One permission request: what it asks for is checked, and the agent gets a yes for this once, or a no.

use std::sync::Arc;

use sayso_client::proto::{CheckRequest, CheckResponse};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::Proxy;
use super::calls::{Asked, calls};
use super::sessions::Place;
use crate::proxy::gate::{Decided, Permit, Stop};
use crate::proxy::message::{Message, id_key};
use crate::proxy::object::{Object, Raw};
use crate::proxy::{home, lock, warn};

struct Request {
    id: Raw,
    params: Object,
    session: String,
    tool_call: Object,
    place: Option<Place>,
    cancelled: CancellationToken,
}

impl Request {
    /// The agent chooses the ids, so an option is known by its kind.
    fn option(&self, kind: &str) -> Option<String> {
        let options: Vec<Object> = self.params.read("options")?;
        options.iter().find(|option| option.text("kind").is_some_and(|own| own == kind))?.text("optionId")
    }
}

impl Proxy {
    pub(super) fn take(self: &Arc<Self>, message: Message) {
        let Message { id: Some(id), params, .. } = message else {
            return warn("a permission request with no `id` was dropped");
        };
        let (session, mut sessions) = (params.text("sessionId").unwrap_or_default(), lock(&self.sessions));
        let (tool_call, place) = (sessions.described(&session, &subject(&params)), sessions.place(&session));
        let cancelled = sessions.wait(id_key(&id), &session, place.as_ref().map_or("", |place| &place.task));
        self.gate.work.spawn(self.clone().answer(Request {
            id,
            params,
            session,
            tool_call,
            place,
            cancelled,
        }));
    }

    async fn answer(self: Arc<Self>, request: Request) {
        let option = match self.judge(&request).await {
            _ if request.cancelled.is_cancelled() => None,
            Ok(mut permits) => {
                permits.iter_mut().for_each(Permit::sent);
                lock(&self.sessions).keep(&request.session, &request.tool_call, permits);
                request.option("allow_once")
            }
            Err(message) => {
                self.tell(&request, &message).await;
                request.option("reject_once")
            }
        };
        let outcome = option
            .map_or(json!({"outcome": "cancelled"}), |id| json!({"outcome": "selected", "optionId": id}));
        lock(&self.sessions).stop_waiting(&id_key(&request.id));
        self.agent.send(Message::result(&request.id, &json!({"outcome": outcome})).text).await;
    }

    async fn judge(&self, request: &Request) -> Result<Vec<Permit>, String> {
        request
            .option("allow_once")
            .ok_or("Not run, because the agent offers no way to allow it just once.")?;
        let place = request
            .place
            .as_ref()
            .ok_or("Not run, because it comes from a session whose folder is not known.")?;
        let mut context = CheckRequest { home: home(), ..self.context.clone() };
        if context.task.is_empty() {
            context.task.clone_from(&place.task);
        }
        let sub_agent = (place.task != request.session).then(|| request.session.clone());
        let labels = [("sub_agent", sub_agent), ("tool_call", request.tool_call.text("toolCallId"))];
        context.metadata.extend(labels.into_iter().filter_map(|(key, value)| Some((key.into(), value?))));
        let mut permits = Vec::new();
        for Asked { action, args, cwd } in calls(&request.tool_call, &place.cwd) {
            if request.cancelled.is_cancelled() {
                return Err(String::new());
            }
            let call = CheckRequest { action, args_json: args.to_string(), cwd, ..context.clone() };
            match self.gate.decide(call, |asked| self.wait(request, asked)).await {
                Decided::Allowed(permit) => permits.push(*permit),
                Decided::Refused(message) => return Err(message),
                Decided::Stopped => return Err(String::new()),
            }
        }
        Ok(permits)
    }

    async fn wait(&self, request: &Request, asked: CheckResponse) -> Stop {
        self.tell(request, &format!("Waiting for approval. To answer: `sayso show {}`", asked.card)).await;
        request.cancelled.cancelled().await;
        Stop::Cancelled
    }

    /// Says something to the person in the editor, where the agent's words appear.
    async fn tell(&self, request: &Request, text: &str) {
        let mut update = json!({
            "sessionUpdate": "agent_message_chunk",
            "content": {"type": "text", "text": format!("\n\nSayso: {text}\n\n")},
        });
        // Version 2 needs it.
        if request.params.get("toolCall").is_none() {
            update["messageId"] = format!("sayso-{:016x}", rand::random::<u64>()).into();
        }
        match request.place.as_ref().filter(|place| !place.cwd.is_empty()) {
            Some(Place { task, .. }) => {
                let params = json!({"sessionId": task, "update": update});
                self.editor.send(Message::notification("session/update", &params).text).await;
            }
            None => warn(text),
        }
    }
}

/// What a request is about, as a tool call, in either version of the protocol.
fn subject(params: &Object) -> Object {
    let subject = params.object("subject");
    let tool_call = params.read("toolCall").or_else(|| subject.read("toolCall"));
    tool_call.unwrap_or_else(|| {
        let kind =
            if subject.text("type").is_some_and(|kind| kind == "command") { "execute" } else { "other" };
        let described = Object::default().with("kind", kind).with("title", &params.get("title"));
        described
            .with("toolCallId", &subject.get("toolCallId"))
            .with("rawInput", &subject.without("toolCallId"))
    })
}
