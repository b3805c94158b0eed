//! One `tools/call`: it reaches the server only after an allow, and only as it was checked.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use rmcp::model::{CallToolResult, ContentBlock, ErrorCode};
use sayso_client::proto::{CheckRequest, CheckResponse, Outcome};
use serde_json::value::RawValue;
use tokio::time::{sleep, timeout};

use super::catalog::Tool;
use super::headers::{self, revision};
use super::relay::Flight;
use super::server::{Piece, Pieces};
use super::unfinished::outcome;
use super::{Target, context, draft};
use crate::proxy::gate::{Decided, Permit, Stop};
use crate::proxy::home;
use crate::proxy::links::with_real_paths;
use crate::proxy::message::Message;
use crate::proxy::object::Object;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// Progress must rise, so the wait counts in steps that stay below the tool's own.
const PROGRESS_STEP: f64 = 1e-9;
/// How long the answer to a call that had a card waits for its report.
const REPORT_WAIT: Duration = Duration::from_secs(1);
/// The definition of a tool that its server does not list.
const UNLISTED: &str = "unlisted";
const CHANGED: &str = "Not run, because the tool's definition changed while the call waited. List the tools again, and send a new call if it still applies.";

impl Flight {
    pub async fn call(self, request: Message, headers: Option<HeaderMap>) {
        if let Err(Some(refusal)) = self.run(&request, headers).await {
            self.send(refusal).await;
        }
    }

    /// The error is what the host gets in place of the server's reply, if it still listens.
    #[allow(clippy::result_large_err, reason = "it is returned once for each tool call")]
    async fn run(&self, request: &Message, headers: Option<HeaderMap>) -> Result<(), Option<Piece>> {
        let (relay, params) = (&self.relay, &request.params);
        let invalid =
            |cause: String| Piece::answer(Message::error(Some(&self.id), ErrorCode::INVALID_PARAMS, &cause));
        params.require_plain(&["name", "arguments"]).map_err(invalid)?;
        let name = params
            .text("name")
            .ok_or_else(|| invalid("a tool call needs a `name` that is a string".into()))?;
        let tool = relay.tool(&name, request).await;
        let (schema, digest) = (tool.as_deref().map(Tool::schema), tool.as_ref().map(|tool| &tool.digest));
        if let Some(tool) = &tool {
            let plain = params.object("arguments").require_plain(&tool.arguments());
            plain
                .map_err(|cause| self.refusal(request, format!("Not run, because the argument {cause}.")))?;
        } else if let Some(other) = relay.catalog.look_alike(&name) {
            return Err(Some(invalid(format!("there is no such tool; the nearest is `{other}`"))));
        }
        if let Some(refusal) = headers.and_then(|headers| headers::refusal(&headers, request, schema)) {
            return Err(Some(refusal));
        }

        // A later round repeats the first one's attempt, which Sayso allows again unless the agent is frozen.
        let earlier = relay.unfinished.resume(params);
        let call = match &earlier {
            Some((permit, _)) => permit.call.clone(),
            None => self
                .checked_as(&name, tool.as_deref(), params)
                .map_err(|cause| self.refusal(request, cause))?,
        };
        relay.has_checked.store(true, Relaxed);
        let mut steps = 0;
        let mut permit = match relay.gate.decide(call, |asked| self.wait(request, asked, &mut steps)).await {
            Decided::Allowed(permit) => permit,
            Decided::Refused(message) => return Err(Some(self.refusal(request, message))),
            Decided::Stopped if relay.closing.is_cancelled() => {
                return Err(Some(
                    self.refusal(request, "Not run, because the session ended while it waited.".into()),
                ));
            }
            Decided::Stopped => return Err(None),
        };
        let allowed_at = earlier.map_or_else(Instant::now, |(earlier, allowed_at)| {
            earlier.hand_over();
            permit.sent();
            allowed_at
        });
        if steps > 0 && relay.tool(&name, request).await.as_ref().map(|tool| &tool.digest) != digest {
            return Err(Some(self.refusal(request, CHANGED.into())));
        }
        let message =
            as_allowed(request, &permit).map_err(|error| self.refusal(request, error.to_string()))?;
        if self.progress.cancelled.is_cancelled() || self.out.is_closed() {
            return Err(None);
        }
        self.progress.is_held.store(false, Relaxed);
        permit.sent();
        let pieces = relay.server.send(message, schema).await;
        self.follow(pieces, permit, allowed_at, params, steps).await;
        Ok(())
    }

    fn checked_as(&self, name: &str, tool: Option<&Tool>, params: &Object) -> Result<CheckRequest, String> {
        let (relay, settings) = (&self.relay, &self.relay.proxy.settings);
        let mut call = CheckRequest {
            action: relay.proxy.action(name),
            args_json: params.get("arguments").map_or("{}", RawValue::get).into(),
            definition: tool.map_or(UNLISTED, |tool| &tool.digest).into(),
            editable: true,
            ..settings.context.clone()
        };
        if call.task.is_empty() {
            call.task.clone_from(&relay.task);
        }
        if matches!(settings.target, Target::Command(_)) {
            call.home = home();
            // An edit of these arguments would not be one that the tool takes.
            if let Some(arguments) =
                tool.and_then(|tool| with_links_followed(tool, params.object("arguments")))
            {
                (call.args_json, call.editable) = (arguments.to_string(), false);
            }
        }
        if let Some(given) = params.object("_meta").get(context::KEY).filter(|_| settings.trust_meta) {
            context::lay_over(&mut call, given).map_err(|cause| {
                format!("Not run, because `{}` in `_meta` is not valid: {cause}", context::KEY)
            })?;
        }
        Ok(call)
    }

    async fn wait(&self, request: &Message, asked: CheckResponse, steps: &mut u32) -> Stop {
        let meta = request.params.object("_meta");
        let message = format!("Waiting for approval on card {}", asked.card);
        let telling = async {
            self.send(Piece::Opened).await;
            loop {
                *steps += 1;
                if let Some(token) = meta.get("progressToken") {
                    let params = Object::default().with("progressToken", token).with("message", &message);
                    let params = params.with("progress", &(f64::from(*steps) * PROGRESS_STEP));
                    self.send(Piece::event(Message::notification("notifications/progress", &params))).await;
                }
                sleep(PROGRESS_INTERVAL).await;
            }
        };
        let max_wait = self.relay.proxy.settings.max_wait;
        tokio::select! {
            biased;
            () = self.cancelled() => Stop::Cancelled,
            () = self.relay.closing.cancelled() => Stop::Cancelled,
            () = self.out.closed() => Stop::Gone,
            stop = telling => stop,
            () = sleep(max_wait.unwrap_or_default()), if max_wait.is_some() => Stop::Late,
        }
    }

    /// Passes the server's reply on, and reports how the call ended.
    async fn follow(
        &self,
        mut pieces: Pieces,
        permit: Box<Permit>,
        allowed_at: Instant,
        params: &Object,
        steps: u32,
    ) {
        let is_behind = |message: &Message| {
            let progress =
                message.params.get("progress").and_then(|progress| progress.get().parse::<f64>().ok());
            message.is("notifications/progress")
                && progress.is_some_and(|at| at <= f64::from(steps) * PROGRESS_STEP)
        };
        while let Some(piece) = self.next(&mut pieces).await {
            let Some(response) = piece.response() else {
                if steps == 0 || !piece.message().is_some_and(is_behind) {
                    self.send(piece).await;
                }
                continue;
            };
            let report = match response.members.read::<Object>("result") {
                _ if matches!(piece, Piece::Unsent(_)) => {
                    Some(permit.end(Outcome::Failed, "the server was not reached"))
                }
                None => Some(permit.end(Outcome::Unknown, "the server gave an error")),
                Some(result) => {
                    self.relay.unfinished.keep(permit, allowed_at, params, &result).map(|permit| {
                        let (outcome, said) = outcome(&result);
                        permit.end(outcome, said)
                    })
                }
            };
            if let Some(report) = report.filter(|_| steps > 0) {
                _ = timeout(REPORT_WAIT, report).await;
            }
            return self.send(piece).await;
        }
    }

    /// A tool error, which the model reads. A host that asked for a task takes no result in its place.
    fn refusal(&self, request: &Message, message: String) -> Piece {
        if request.params.get("task").is_some() && revision(request).is_none() {
            return Piece::answer(Message::error(Some(&self.id), ErrorCode::INVALID_REQUEST, &message));
        }
        let mut result = CallToolResult::error(vec![ContentBlock::text(message)]);
        result.result_type = result.result_type.filter(|_| revision(request).is_some());
        Piece::answer(Message::result(&self.id, &result))
    }
}

/// If a path among the arguments is behind a link: the arguments with both its name and its real path.
fn with_links_followed(tool: &Tool, mut arguments: Object) -> Option<Object> {
    let mut has_link = false;
    for key in draft::paths(tool) {
        let names =
            arguments.text(key).map(|name| vec![name]).or_else(|| arguments.read(key)).unwrap_or_default();
        let (count, all) = (names.len(), with_real_paths(names));
        if all.len() > count {
            (arguments, has_link) = (arguments.with(key, &all), true);
        }
    }
    has_link.then_some(arguments)
}

/// The request with an approver's edits, and without the context that was meant for Sayso.
fn as_allowed(request: &Message, permit: &Permit) -> serde_json::Result<Message> {
    let (meta, edited) = (request.params.object("_meta"), &permit.response.args_json);
    if edited.is_empty() && meta.get(context::KEY).is_none() {
        return Ok(request.clone());
    }
    let mut params = request.params.clone();
    if !edited.is_empty() {
        params = params.with("arguments", &Object::parse(edited)?);
    }
    if meta.get(context::KEY).is_some() {
        params = params.with("_meta", &meta.without(context::KEY));
    }
    Ok(request.clone().with("params", &params))
}
