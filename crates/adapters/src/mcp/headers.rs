//! The HTTP headers that mirror a message: written for a server, and checked for a host.

use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{ErrorCode, ProtocolVersion};
use rmcp::transport::common::http_header::{
    BASE64_HEADER_PREFIX, BASE64_HEADER_SUFFIX, HEADER_MCP_METHOD, HEADER_MCP_NAME, HEADER_MCP_PARAM_PREFIX,
    HEADER_MCP_PROTOCOL_VERSION,
};
use serde_json::{Value, json};

use super::server::Piece;
use crate::proxy::message::Message;
use crate::proxy::object::Object;

pub const REVISION: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

/// The revision that a message names itself, as those of the stateless revisions do.
pub fn revision(message: &Message) -> Option<String> {
    message.params.object("_meta").text(REVISION)
}

/// Each header, and its value unless it must be absent.
fn mirrored(message: &Message, schema: Option<&Value>) -> Vec<(String, Option<String>)> {
    let (Some(revision), Some(method)) = (revision(message), &message.method) else { return Vec::new() };
    let mut headers = vec![
        (HEADER_MCP_PROTOCOL_VERSION.to_owned(), Some(revision)),
        (HEADER_MCP_METHOD.to_owned(), Some(method.clone())),
    ];
    let name = match method.as_str() {
        "tools/call" | "prompts/get" => message.params.text("name"),
        "resources/read" | "resources/subscribe" | "resources/unsubscribe" => message.params.text("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => message.params.text("taskId"),
        _ => None,
    };
    headers.extend(name.map(|name| (HEADER_MCP_NAME.to_owned(), Some(name))));
    if let Some(schema) = schema {
        mirror_arguments(schema, &message.params, "arguments", &mut headers);
    }
    headers
}

fn mirror_arguments(schema: &Value, parent: &Object, key: &str, headers: &mut Vec<(String, Option<String>)>) {
    if let Some(name) = schema["x-mcp-header"].as_str() {
        let value = parent.text(key).or_else(|| Some(parent.get(key)?.get().to_owned()));
        headers.push((format!("{HEADER_MCP_PARAM_PREFIX}{name}"), value));
    }
    if let Some(properties) = schema["properties"].as_object() {
        let object = parent.object(key);
        properties.iter().for_each(|(key, schema)| mirror_arguments(schema, &object, key, headers));
    }
}

fn wrapped(value: &str) -> Option<&str> {
    value.strip_circumfix(BASE64_HEADER_PREFIX, BASE64_HEADER_SUFFIX)
}

pub fn write(message: &Message, schema: Option<&Value>) -> HeaderMap {
    let header = |(name, value): (String, Option<String>)| {
        let mut value = value?;
        if value.trim() != value
            || wrapped(&value).is_some()
            || !value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        {
            value = format!("{BASE64_HEADER_PREFIX}{}{BASE64_HEADER_SUFFIX}", BASE64_STANDARD.encode(value));
        }
        Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
    };
    mirrored(message, schema).into_iter().filter_map(header).collect()
}

/// The refusal of a message whose headers say something else than its body.
pub fn refusal(headers: &HeaderMap, message: &Message, schema: Option<&Value>) -> Option<Piece> {
    let id = message.request_id();
    let refuse = |code, cause: &str| Some(Piece::refusal(StatusCode::BAD_REQUEST, id, code, cause));
    let named = headers.get(HEADER_MCP_PROTOCOL_VERSION).map(|value| value.to_str().unwrap_or_default());
    if let Some(named) = named.filter(|_| revision(message).is_none()) {
        if !ProtocolVersion::KNOWN_VERSIONS.iter().any(|known| known.as_str() == named) {
            return refuse(
                ErrorCode::INVALID_REQUEST,
                "the MCP-Protocol-Version header names no known revision",
            );
        } else if id.is_some() && named >= ProtocolVersion::NO_INITIALIZE.as_str() {
            return refuse(ErrorCode::INVALID_PARAMS, &format!("`_meta` lacks `{REVISION}`"));
        }
    }
    id?;
    if let Some((name, _)) =
        mirrored(message, schema).iter().find(|(name, value)| !agrees(headers, name, value))
    {
        return refuse(ErrorCode::HEADER_MISMATCH, &format!("the {name} header does not match the body"));
    }
    if revision(message).is_some() && message.params.object("_meta").get(CAPABILITIES).is_none() {
        return refuse(ErrorCode::INVALID_PARAMS, &format!("`_meta` lacks `{CAPABILITIES}`"));
    }
    None
}

/// The refusal of a stateless revision whose HTTP rules the proxy does not know, and so cannot keep for a process.
pub fn unsupported(message: &Message) -> Option<Piece> {
    let known = ProtocolVersion::KNOWN_VERSIONS.iter().map(ProtocolVersion::as_str);
    let supported: Vec<_> = known.filter(|known| *known >= ProtocolVersion::NO_INITIALIZE.as_str()).collect();
    let requested = revision(message).filter(|named| !supported.contains(&named.as_str()))?;
    let (code, data) =
        (ErrorCode::UNSUPPORTED_PROTOCOL_VERSION, json!({"supported": supported, "requested": requested}));
    let error = Message::error(message.request_id(), code, "this revision is not supported");
    let detailed = error.members.object("error").with("data", &data);
    Some(Piece::Whole(StatusCode::BAD_REQUEST, Some(error.with("error", &detailed))))
}

fn agrees(headers: &HeaderMap, name: &str, wanted: &Option<String>) -> bool {
    let read = |value: &HeaderValue| match wrapped(value.to_str().ok()?) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => value.to_str().ok().map(String::from),
    };
    let whole = |text: &str| text.trim_suffix(".0").parse::<i64>().ok();
    match (&headers.get_all(name).iter().map(read).collect::<Vec<_>>()[..], wanted) {
        ([], None) => true,
        ([Some(given)], Some(wanted)) => {
            given == wanted || whole(given).is_some_and(|n| whole(wanted) == Some(n))
        }
        _ => false,
    }
}
