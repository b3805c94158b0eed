//! What each host takes for a yes and for a no. Anything else counts as a failure, and most then run the tool.

use serde_json::{Value, json};

use super::Host;

/// Which hook is to answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Form {
    pub host: Host,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Before,
    /// The host is about to prompt for a call, which an earlier hook may have been asked about.
    Again,
    After,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Allow,
    /// An allow that tells the host which file was judged, where it would otherwise guess.
    AllowAt(String),
    /// Nothing against it, and the host's own rules go on deciding.
    Pass,
    /// Holds the reason, for the model.
    Deny(String),
}

impl Form {
    /// What to print.
    pub fn text(self, answer: &Answer) -> String {
        self.json(answer).map(|json| format!("{json}\n")).unwrap_or_default()
    }

    fn json(self, answer: &Answer) -> Option<Value> {
        use Answer::{AllowAt, Deny, Pass};
        use Host::{Codex, Cursor, Gemini};
        let request = |decision: Value| json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}});
        Some(match (self.host, self.stage, answer) {
            (Gemini | Cursor, Stage::After, _) => json!({}),
            (Gemini, _, Deny(why)) => json!({"decision": "deny", "reason": why}),
            (Gemini, _, AllowAt(path)) => {
                json!({"decision": "allow", "hookSpecificOutput": {"tool_input": {"file_path": path}}})
            }
            (Gemini, ..) => json!({"decision": "allow"}),
            (Cursor, _, Deny(why)) => {
                json!({"permission": "deny", "user_message": why, "agent_message": why})
            }
            (Cursor, ..) => json!({"permission": "allow"}),
            (_, Stage::After, _) | (_, _, Pass) => return None,
            (_, Stage::Again, Deny(why)) => request(json!({"behavior": "deny", "message": why})),
            (_, Stage::Again, _) => request(json!({"behavior": "allow"})),
            (_, _, Deny(why)) => json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": why,
            }}),
            // To Codex, a printed allow is a failure.
            (Codex, ..) => return None,
            _ => {
                json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}})
            }
        })
    }
}

/// The reason in a host's form, if `output` is a deny in it.
pub fn denial(host: Host, output: &str) -> Option<String> {
    let (decision, reason) = match host {
        Host::Gemini => ("/decision", "/reason"),
        Host::Cursor => ("/permission", "/agent_message"),
        _ => ("/hookSpecificOutput/permissionDecision", "/hookSpecificOutput/permissionDecisionReason"),
    };
    let output: Value = serde_json::from_str(output).ok()?;
    output
        .pointer(reason)?
        .as_str()
        .filter(|_| output.pointer(decision) == Some(&"deny".into()))
        .map(Into::into)
}
