//! Whether a request comes from Slack.

use hmac::Mac;
use http::Request;
use jiff::Timestamp;

use crate::signer;

const AGE_SECONDS_MAX: u64 = 5 * 60;

/// The request is signed with `secret`, within five minutes of `now`.
pub fn holds(secret: &str, request: &Request<Vec<u8>>, now: Timestamp) -> bool {
    let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let time = header("x-slack-request-timestamp");
    let is_recent = time.parse().is_ok_and(|time| now.as_second().abs_diff(time) <= AGE_SECONDS_MAX);
    let signature =
        header("x-slack-signature").strip_prefix("v0=").and_then(|digits| hex::decode(digits).ok());
    let expected = signer(secret.as_bytes()).chain_update(format!("v0:{time}:")).chain_update(request.body());
    is_recent && signature.is_some_and(|signature| expected.verify_slice(&signature).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `isValidSlackRequest` of `@slack/bolt` takes it for this secret, time and body.
    const SIGNATURE: &str = "v0=ce9bcce29a1f48a4399983fc403135f8f43edebba5a8c1746783e0199de9b538";
    const TIME: i64 = 1_800_000_000;

    #[test]
    fn only_a_recent_and_whole_signature_holds() {
        let cases = [
            ("as signed", "secret", "payload=1", SIGNATURE, 0, true),
            ("five minutes old", "secret", "payload=1", SIGNATURE, 300, true),
            ("older", "secret", "payload=1", SIGNATURE, 301, false),
            ("from the future", "secret", "payload=1", SIGNATURE, -301, false),
            ("another secret", "secreT", "payload=1", SIGNATURE, 0, false),
            ("another body", "secret", "payload=2", SIGNATURE, 0, false),
            ("cut short", "secret", "payload=1", &SIGNATURE[..35], 0, false),
            ("no version", "secret", "payload=1", &SIGNATURE[3..], 0, false),
            ("no digits", "secret", "payload=1", "v0=", 0, false),
        ];
        for (case, secret, body, signature, age, want) in cases {
            let request = Request::post("/")
                .header("X-Slack-Request-Timestamp", TIME)
                .header("X-Slack-Signature", signature);
            let now = Timestamp::from_second(TIME + age).unwrap();
            assert_eq!(holds(secret, &request.body(body.into()).unwrap(), now), want, "{case}");
        }
    }
}
