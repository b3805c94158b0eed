//! One JSON-RPC message, kept as the text that came.
//!
//! A message that another reader could take for a different one is never passed on.

use rmcp::model::{ErrorCode, ErrorData};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::object::{Object, Raw, folded, raw};

pub const MESSAGE_BYTES_MAX: usize = 64 << 20;
const BATCH_MAX: usize = 1000;

#[derive(Clone, Debug)]
pub struct Message {
    /// One line.
    pub text: String,
    pub members: Object,
    /// `None` for a response.
    pub method: Option<String>,
    /// `None` for a notification.
    pub id: Option<Raw>,
    /// Empty unless they are an object.
    pub params: Object,
}

/// Why a text is no message.
#[derive(Debug)]
pub struct Invalid {
    pub id: Option<Raw>,
    code: ErrorCode,
    pub cause: String,
}

impl Invalid {
    pub fn new(id: Option<Raw>, cause: impl Into<String>) -> Invalid {
        Invalid { id, code: ErrorCode::INVALID_REQUEST, cause: cause.into() }
    }

    pub fn reply(&self) -> Message {
        Message::error(self.id.as_deref(), self.code, &self.cause)
    }
}

/// What one line or one HTTP body holds.
pub enum Parcel {
    One(Result<Message, Invalid>),
    Batch(Vec<Result<Message, Invalid>>),
}

impl Parcel {
    /// `gated` is the method that must be spelled exactly.
    pub fn parse(text: &str, gated: &str) -> Parcel {
        let text = text.trim_start_matches('\u{feff}').trim();
        if !text.starts_with('[') {
            return Parcel::One(Message::parse(text, gated));
        }
        match serde_json::from_str::<Vec<&RawValue>>(text) {
            Ok(items) if (1..=BATCH_MAX).contains(&items.len()) => {
                Parcel::Batch(items.iter().map(|item| Message::parse(item.get(), gated)).collect())
            }
            Ok(_) => Parcel::One(Err(Invalid::new(None, format!("a batch has 1 to {BATCH_MAX} messages")))),
            Err(error) => Parcel::One(Err(unparsed(&error))),
        }
    }

    pub fn items(self) -> Vec<Result<Message, Invalid>> {
        match self {
            Parcel::One(item) => vec![item],
            Parcel::Batch(items) => items,
        }
    }
}

fn unparsed(error: &serde_json::Error) -> Invalid {
    match error.is_data() {
        true => Invalid::new(None, "a message is a JSON object"),
        false => Invalid { id: None, code: ErrorCode::PARSE_ERROR, cause: format!("not JSON: {error}") },
    }
}

impl Message {
    fn parse(text: &str, gated: &str) -> Result<Message, Invalid> {
        let members = Object::parse(text).map_err(|error| unparsed(&error))?;
        let message = Message::with_text(text, members);
        let invalid = |cause: String| Invalid::new(message.id.clone(), cause);
        message.members.require_plain(&["id", "method", "params", "result", "error"]).map_err(invalid)?;
        let has = |key| message.members.keys().any(|own| own == key);
        match &message.method {
            Some(method) if method != gated && folded(method) == folded(gated) => {
                Err(invalid(format!("this method could be read as `{gated}`; spell it that way")))
            }
            None if has("method") || !has("result") && !has("error") => {
                Err(invalid("a message has a `method` that is a string, a `result` or an `error`".into()))
            }
            _ => Ok(message),
        }
    }

    fn with_text(text: &str, members: Object) -> Message {
        Message {
            // In JSON these are only ever space, but a reader of lines would start a new message at them.
            text: text.replace(['\r', '\n'], " "),
            method: members.text("method"),
            id: members.get("id").map(RawValue::to_owned),
            params: members.object("params"),
            members,
        }
    }

    fn of(members: Object) -> Message {
        Message::with_text(&members.to_string(), members)
    }

    fn blank() -> Object {
        Object::default().with("jsonrpc", "2.0")
    }

    pub fn notification(method: &str, params: &impl Serialize) -> Message {
        Message::of(Message::blank().with("method", method).with("params", params))
    }

    pub fn result(id: &RawValue, result: &impl Serialize) -> Message {
        Message::of(Message::blank().with("id", id).with("result", result))
    }

    pub fn error(id: Option<&RawValue>, code: ErrorCode, cause: &str) -> Message {
        Message::of(
            Message::blank().with("id", &id).with("error", &ErrorData::new(code, cause.to_owned(), None)),
        )
    }

    /// The responses to a batch, which only their text holds.
    pub fn batch(responses: &[Object]) -> Message {
        Message::with_text(raw(responses).get(), Object::default())
    }

    pub fn with(self, key: &str, value: &(impl Serialize + ?Sized)) -> Message {
        Message::of(self.members.with(key, value))
    }

    pub fn is(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    /// The id, if the message needs an answer.
    pub fn request_id(&self) -> Option<&RawValue> {
        self.id.as_deref().filter(|_| self.method.is_some())
    }

    /// The key of the request that the message answers.
    pub fn answered(&self) -> Option<String> {
        self.id.as_deref().filter(|_| self.method.is_none()).map(id_key)
    }
}

/// One spelling for an id or a token, which a peer may write back in another.
pub fn id_key(id: &RawValue) -> String {
    match serde_json::from_str(id.get()) {
        Ok(Value::Number(number)) if number.as_str().contains(['.', 'e', 'E']) => {
            number.as_f64().unwrap_or(f64::NAN).to_string()
        }
        Ok(text @ Value::String(_)) => text.to_string(),
        _ => id.get().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Message, Invalid> {
        Parcel::parse(text, "tools/call").items().remove(0)
    }

    #[test]
    fn a_message_with_two_readings_is_refused() {
        let cases = [
            (r#"{"id":1,"method":"tools/call","method":"ping"}"#, "twice"),
            (r#"{"id":1,"method":"ping","\u006dethod":"tools/call"}"#, "twice"),
            (r#"{"id":1,"method":"ping","Method":"tools/call"}"#, "read as `method`"),
            (r#"{"id":1,"result":{},"method\u0000":"tools/call"}"#, "read as `method`"),
            (r#"{"id":1,"method":"tools/call","params":{},"paramſ":{}}"#, "read as `params`"),
            (r#"{"id":1,"method":"Tools/Call "}"#, "read as `tools/call`"),
            (r#"{"id":1,"method":["tools/call"],"result":1}"#, "is a string"),
            (r#"{"id":1,"method":"ping"}{"id":2,"method":"tools/call"}"#, "not JSON"),
            (r#"{"id":1,"method":"tools/call","params":NaN}"#, "not JSON"),
            (r#"[[{"id":1,"method":"tools/call"}]]"#, "a JSON object"),
            ("[]", "a batch has"),
        ];
        for (text, cause) in cases {
            let invalid = parse(text).unwrap_err();
            assert!(invalid.cause.contains(cause), "{text}: {invalid:?}");
        }
    }

    #[test]
    fn a_message_stays_on_one_line() {
        let message =
            parse("\u{feff}{\"method\":\"x\",\"params\":\r{\"method\":\"tools/call\"}\n}\r\n").unwrap();
        assert_eq!(message.text, r#"{"method":"x","params": {"method":"tools/call"} }"#);
    }

    #[test]
    fn an_id_is_known_in_any_spelling() {
        let key = |text: &str| id_key(&RawValue::from_string(text.into()).unwrap());
        assert_eq!([key("1.0"), key("1e0"), key(r#""\u0061""#)], [key("1"), key("1"), key(r#""a""#)]);
        assert_ne!(key("9007199254740993"), key("9007199254740992"));
        assert_ne!(key("1"), key(r#""1""#));
    }
}
