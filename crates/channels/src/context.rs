//! What a service is given: its settings, a guarded way out, and a way to answer as a person.

use std::sync::Arc;

use hmac::{Hmac, KeyInit, Mac};
use sayso_client::Client;
use sayso_client::proto::{self, CardState};
use sayso_client::text::visible;
use sayso_destination::Guard;
use sha2::Sha256;

use crate::{Choice, Error, Result, Settings, clip};

/// One channel of one tenant. Clones are cheap.
#[derive(Clone)]
pub struct Context {
    /// With the channel's key.
    pub(crate) client: Client,
    pub(crate) guard: Guard,
    pub(crate) settings: Arc<Settings>,
    /// Signs tokens.
    pub(crate) secret: Arc<[u8]>,
    pub(crate) request_url: Arc<str>,
}

/// What somebody said about a card.
#[derive(Clone, Debug)]
pub struct Answer {
    pub card: String,
    /// The version that they saw.
    pub version: u32,
    pub choice: Choice,
    pub note: String,
    /// Edited arguments, with an approval.
    pub args_json: String,
}

impl Answer {
    pub fn new(card: &str, version: u32, choice: Choice) -> Answer {
        Answer { card: card.into(), version, choice, note: String::new(), args_json: String::new() }
    }
}

/// What came of an answer or a pairing.
#[derive(Clone, Debug)]
pub struct Answered {
    pub is_accepted: bool,
    /// The address is nobody's.
    pub is_stranger: bool,
    /// For them to read: one line of at most 200 characters.
    pub text: String,
}

impl Answered {
    /// A refusal is an answer. Only a passing failure is an error.
    fn of(result: sayso_client::Result<String>) -> Result<Answered> {
        let is_stranger = result.as_ref().is_err_and(|error| error.reason().as_deref() == Some("STRANGER"));
        let (is_accepted, text) = match result {
            Ok(text) => (true, text),
            Err(error) if error.is_transient() => return Err(error.into()),
            Err(error) => (false, format!("Refused: {error}")),
        };
        Ok(Answered { is_accepted, is_stranger, text: clip(&visible(&text), 200) })
    }
}

impl Context {
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    /// A setting that is required, has a default, or was learned.
    pub fn required(&self, name: &str) -> Result<&str> {
        self.setting(name).ok_or_else(|| Error::Refused(format!("the setting `{name}` is missing")))
    }

    /// Every connection goes through it.
    pub fn guard(&self) -> &Guard {
        &self.guard
    }

    /// Where the service can send requests for [`Service::receive`](crate::Service::receive).
    pub fn request_url(&self) -> &str {
        &self.request_url
    }

    /// Answers as the person who has the address `from`, which the service must have authenticated.
    /// A stranger is refused, and that is recorded. After an error, give the same answer again.
    pub async fn answer(&self, from: &str, answer: Answer) -> Result<Answered> {
        let answering = async {
            let identify = proto::IdentifyRequest { address: from.into(), card: answer.card.clone() };
            let person = self.client.identify(identify).await?.person;
            let mut request = proto::AnswerRequest {
                cards: vec![proto::CardVersion { card: answer.card, version: answer.version }],
                decision: answer.choice.decision().into(),
                note: answer.note,
                args_json: answer.args_json,
                ..Default::default()
            };
            if let Choice::Approve { scope, similar } = answer.choice {
                (request.scope, request.similar) = (scope.into(), similar);
            }
            let result =
                self.client.acting_as(&person).answer(request).await?.results.pop().unwrap_or_default();
            Ok(match result.state() {
                CardState::Pending => {
                    format!("Your vote counts. It still waits for {}.", result.approvers.join(", "))
                }
                CardState::Denied => "Denied.".to_owned(),
                CardState::Revise => "Sent back to the agent.".to_owned(),
                CardState::Cancelled => "The card was cancelled.".to_owned(),
                _ => "Approved.".to_owned(),
            })
        };
        Answered::of(answering.await)
    }

    /// Makes `address` that of the person for whom `code` was made. A code works once.
    pub async fn pair(&self, code: &str, address: &str) -> Result<Answered> {
        let request = proto::FinishPairingRequest { code: code.into(), address: address.into() };
        let paired = self.client.finish_pairing(request).await;
        Answered::of(
            paired.map(|paired| format!("You are paired as {}. Your cards will come here.", paired.person)),
        )
    }

    /// A secret for one version of a card and one address: at most 60 of `a-z`, `0-9` and `.`.
    /// `may_approve` says whether the copy that carries it shows the whole call.
    pub fn token(&self, card: &str, version: u32, address: &str, may_approve: bool) -> String {
        let claim = format!("{card}.{version}.{}", if may_approve { 'a' } else { 'n' });
        let signature = self.signer(&claim, address).finalize().into_bytes();
        format!("{claim}.{}", hex::encode(&signature[..16]))
    }

    /// Answers the card of a token, if the token was made for the address `from`. Any other is refused and recorded.
    pub async fn answer_with_token(
        &self,
        token: &str,
        from: &str,
        choice: Choice,
        note: &str,
    ) -> Result<Answered> {
        let token = token.to_ascii_lowercase();
        let (claim, signature) = token.rsplit_once('.').unwrap_or_default();
        let signature = hex::decode(signature).ok().filter(|bytes| bytes.len() == 16).unwrap_or_default();
        let is_signed = self.signer(claim, from).verify_truncated_left(&signature).is_ok();
        let mut parts = claim.split('.');
        let (card, version) =
            (parts.next().unwrap_or_default(), parts.next().and_then(|text| text.parse().ok()));
        let Some(version) = version.filter(|_| is_signed) else {
            let request = proto::RefuseStrangerRequest { address: from.into(), card: card.into() };
            let recorded = Answered::of(self.client.refuse_stranger(request).await.map(|_| String::new()))?;
            let text = "Refused: this card was not sent to your address.".to_owned();
            return Ok(Answered { is_accepted: false, is_stranger: recorded.is_accepted, text });
        };
        if matches!(choice, Choice::Approve { .. }) && parts.next() != Some("a") {
            let text = "Refused: this copy cannot approve the card. Read it in the console.".to_owned();
            return Ok(Answered { is_accepted: false, is_stranger: false, text });
        }
        self.answer(from, Answer { note: note.into(), ..Answer::new(card, version, choice) }).await
    }

    fn signer(&self, claim: &str, address: &str) -> Hmac<Sha256> {
        signer(&self.secret).chain_update(format!("{claim}\n{}", address.to_lowercase()))
    }

    /// What [`Context::set_state`] last stored. It is empty after the channel is connected again.
    pub async fn state(&self) -> Result<String> {
        Ok(self.client.load_channel(proto::LoadChannelRequest {}).await?.state)
    }

    /// Durably stores up to 4 KiB that hold no secret, such as how far a mailbox has been read.
    pub async fn set_state(&self, state: &str) -> Result<()> {
        let request = proto::SaveProgressRequest { state: Some(state.into()), ..Default::default() };
        Ok(self.client.save_progress(request).await.map(drop)?)
    }
}

/// HMAC-SHA256 under `key`.
pub fn signer(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).unwrap_or_else(|_| unreachable!("HMAC takes a key of any length"))
}
