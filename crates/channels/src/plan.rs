//! Who is owed what. It compares a card with what each recipient has been sent, so it can be repeated after a crash.

use sayso_client::proto::{self, Card, CardState, Delivery, Reader};
use sayso_client::text::visible;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Notice, Recipient, Rendered, clip, render};

/// What one recipient has been sent of a card.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Copy {
    pub address: String,
    /// Empty unless the card was posted.
    pub reference: String,
    /// The hash of what it shows.
    pub shown: String,
    /// The version and deadline for which they were last asked, and who was.
    pub round: String,
    pub asked: Vec<String>,
    pub reminders: u32,
    /// The last ending that they were told of.
    pub told: String,
    /// The service takes only the shortest form.
    pub is_short: bool,
    /// Failed tries in a row.
    pub failures: u32,
    /// The roster at which a message was given up. Under another, they are asked again.
    pub given_up: Option<u64>,
    #[serde(skip)]
    pub person: Option<String>,
    #[serde(skip)]
    pub failure: String,
}

impl Copy {
    pub fn read(stored: proto::Copy) -> Copy {
        let person = Some(stored.person).filter(|person| !person.is_empty());
        Copy { person, failure: stored.failure, ..serde_json::from_str(&stored.memo).unwrap_or_default() }
    }

    pub fn stored(&self) -> proto::Copy {
        proto::Copy {
            person: self.person.clone().unwrap_or_default(),
            memo: serde_json::to_string(self).unwrap_or_default(),
            failure: self.failure.clone(),
            retrying: self.failures > 0,
        }
    }

    pub fn recipient(&self) -> Recipient {
        Recipient { address: self.address.clone(), person: self.person.clone() }
    }
}

#[derive(Clone, Debug)]
pub enum Message {
    Post(Rendered),
    Update(Rendered),
    Notice(Notice),
}

/// The next message for a recipient, and their copy once it is sent.
#[derive(Clone, Debug)]
pub struct Owed {
    pub message: Message,
    pub after: Copy,
}

/// What is particular to a channel.
pub struct Planner {
    pub room: Option<String>,
    pub edits: bool,
    pub public_url: String,
    pub roster: u64,
}

impl Planner {
    /// Adds an empty copy for each recipient who has none.
    pub fn enrol(&self, delivery: &Delivery, copies: &mut Vec<Copy>) {
        let chosen = delivery.readers.iter().filter(|reader| reader.chosen);
        let recipients: Vec<_> = match &self.room {
            Some(room) => vec![(None, room)],
            None => chosen.map(|reader| (Some(reader.person.clone()), &reader.address)).collect(),
        };
        for (person, address) in recipients {
            if !copies.iter().any(|copy| copy.person == person && copy.address == *address) {
                copies.push(Copy { person, address: address.clone(), ..Copy::default() });
            }
        }
    }

    pub fn next(&self, delivery: &Delivery, copy: &Copy) -> Option<Owed> {
        let card = delivery.card.as_ref()?;
        let is_room = copy.person.is_none() && self.room.as_ref() == Some(&copy.address);
        let is_theirs =
            |reader: &Reader| copy.person.as_ref() == Some(&reader.person) && copy.address == reader.address;
        let readers: Vec<_> = delivery.readers.iter().filter(|reader| is_room || is_theirs(reader)).collect();
        let rendered = match is_room || !readers.is_empty() {
            true => render::card(delivery, &readers, &self.public_url),
            false => render::withdrawn(card, &self.public_url),
        };
        let rendered = if copy.is_short { rendered.cut(0) } else { rendered };
        let mut after = Copy { failures: 0, failure: String::new(), given_up: None, ..copy.clone() };
        let is_retried = copy.given_up.is_some_and(|roster| roster != self.roster);
        let shown = hex::encode(&Sha256::digest(format!("{rendered:?}"))[..8]);
        if self.edits && !copy.reference.is_empty() && (copy.shown != shown || is_retried) {
            return Some(Owed { message: Message::Update(rendered), after: Copy { shown, ..after } });
        }
        after.shown = shown;
        if is_retried {
            after.round.clear();
        }
        let is_told = |reader: &&Reader| is_room || self.room.is_none() && reader.chosen;
        let listeners: Vec<_> = readers.iter().copied().filter(is_told).collect();
        let message = match card.state() {
            CardState::Pending => self.ask(card, rendered, &listeners, &mut after),
            _ => self.conclude(card, rendered, &listeners, &mut after),
        };
        message.map(|message| Owed { message, after })
    }

    fn ask(
        &self,
        card: &Card,
        rendered: Rendered,
        listeners: &[&Reader],
        copy: &mut Copy,
    ) -> Option<Message> {
        let round = format!("{} {}", card.version, render::instant(card.expire_time));
        let (is_new_round, is_reminded) = (copy.round != round, card.reminders > copy.reminders);
        let mut awaited = listeners.to_vec();
        awaited.retain(|reader| reader.decisions().any(|decision| decision == proto::Decision::Approve));
        if is_new_round {
            copy.asked.clear();
        } else if !is_reminded {
            awaited.retain(|reader| !copy.asked.contains(&reader.person));
        }
        if awaited.is_empty() {
            return None;
        }
        let newcomers =
            awaited.iter().map(|reader| &reader.person).filter(|person| !copy.asked.contains(person));
        let newcomers: Vec<_> = newcomers.cloned().collect();
        copy.asked.extend(newcomers);
        (copy.round, copy.reminders, copy.told) = (round, card.reminders, String::new());
        if copy.reference.is_empty() || is_new_round && !self.edits {
            return Some(Message::Post(Rendered { under: under(copy), ..rendered }));
        }
        let lead = match (is_new_round, is_reminded) {
            (true, _) => "This waits again",
            (false, true) => "Reminder",
            (false, false) => "This now waits for more people",
        };
        let text = format!("{lead}: {}. {}", clip(&rendered.title, 140), rendered.status);
        Some(Message::Notice(Notice { awaits_answer: true, ..notice(&text, rendered, &awaited, copy) }))
    }

    /// The requester hears each ending that is not their own doing. Voters hear if their yes went wrong.
    fn conclude(
        &self,
        card: &Card,
        rendered: Rendered,
        listeners: &[&Reader],
        copy: &mut Copy,
    ) -> Option<Message> {
        let state = if card.state() == CardState::Claimed { CardState::Approved } else { card.state() };
        let earlier = std::mem::replace(&mut copy.told, state.word().to_owned());
        if earlier == copy.told {
            return None;
        }
        if !self.edits && !copy.reference.is_empty() && earlier.is_empty() {
            return Some(Message::Update(rendered));
        }
        let hears = |reader: &&Reader| {
            let has_voted = card.votes.iter().any(|vote| vote.person == reader.person);
            let is_own_doing = card.ended_by == reader.person || has_voted && state == CardState::Approved;
            reader.person == card.requester && !is_own_doing && !reader.address.is_empty()
                || has_voted && matches!(state, CardState::Failed | CardState::Unknown)
        };
        let hearers: Vec<_> = listeners.iter().copied().filter(hears).collect();
        let note = card.notes.last().filter(|note| !note.person.is_empty() && note.person == card.ended_by);
        let note = note.map(|note| format!(" “{}”", visible(&note.text))).unwrap_or_default();
        let text = format!("{}: {}{note}", clip(&rendered.title, 140), visible(&render::status(card, false)));
        (!hearers.is_empty()).then(|| Message::Notice(notice(&text, rendered, &hearers, copy)))
    }
}

fn under(copy: &Copy) -> Option<String> {
    Some(copy.reference.clone()).filter(|reference| !reference.is_empty())
}

fn notice(text: &str, rendered: Rendered, readers: &[&Reader], copy: &Copy) -> Notice {
    let addresses = readers.iter().map(|reader| reader.address.clone());
    Notice {
        text: clip(text, 600),
        title: rendered.title,
        link: rendered.link,
        under: under(copy),
        mentions: addresses.filter(|address| copy.person.is_none() && !address.is_empty()).take(20).collect(),
        awaits_answer: false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::tests::approver;

    struct Story {
        planner: Planner,
        card: Card,
        approvers: Vec<&'static str>,
        others: Vec<&'static str>,
        copies: Vec<Copy>,
    }

    impl Story {
        fn new(room: Option<&str>, edits: bool) -> Story {
            let planner = Planner { room: room.map(Into::into), edits, public_url: String::new(), roster: 1 };
            let state = CardState::Pending.into();
            let card = Card {
                state,
                version: 1,
                title: "Pay".into(),
                requester: "req".into(),
                ..Default::default()
            };
            Story { planner, card, approvers: vec!["ann"], others: vec!["req"], copies: Vec::new() }
        }

        /// What is sent after the change, through copies that were stored and read again.
        fn after(&mut self, change: impl FnOnce(&mut Story)) -> String {
            change(self);
            let other = |person: &&str| Reader { decisions: Vec::new(), ..approver(person) };
            let readers =
                self.approvers.iter().map(|person| approver(person)).chain(self.others.iter().map(other));
            let delivery =
                Delivery { card: Some(self.card.clone()), readers: readers.collect(), ..Default::default() };
            self.planner.enrol(&delivery, &mut self.copies);
            let mut sent = Vec::new();
            for copy in &mut self.copies {
                while let Some(Owed { message, mut after }) = self.planner.next(&delivery, copy) {
                    let what = match message {
                        Message::Post(_) => {
                            after.reference = "posted".into();
                            "post".into()
                        }
                        Message::Update(card) if card.title != "Pay" => "withdraw".into(),
                        Message::Update(_) => "update".into(),
                        Message::Notice(notice) => format!("notice{}", notice.mentions.concat()),
                    };
                    sent.push(format!("{what} {}", copy.address));
                    *copy = Copy::read(after.stored());
                    assert!(sent.len() < 10, "{sent:?}");
                }
            }
            sent.join(", ")
        }

        fn approve(&mut self) {
            self.card.set_state(CardState::Approved);
            self.card.votes = vec![proto::Vote { person: "ann".into(), time: None }];
            self.others.append(&mut self.approvers);
        }
    }

    #[test]
    fn each_change_reaches_those_whom_it_concerns_once() {
        type Change = fn(&mut Story);
        // For direct messages, for mail, and for a room.
        let steps: [(Change, [&str; 3]); 8] = [
            (|_| (), ["post @ann", "post @ann", "post #room"]),
            (|_| (), ["", "", ""]),
            (|story| story.card.reminders = 1, ["notice @ann", "notice @ann", "notice@ann #room"]),
            (|story| story.approvers.push("bo"), ["post @bo", "post @bo", "notice@bo #room"]),
            (
                |story| (story.card.version, story.approvers) = (2, vec!["ann"]),
                ["update @ann, notice @ann, withdraw @bo", "post @ann", "update #room, notice@ann #room"],
            ),
            (
                Story::approve,
                [
                    "update @ann, notice @req",
                    "update @ann, notice @req, withdraw @bo",
                    "update #room, notice@req #room",
                ],
            ),
            (|story| story.card.set_state(CardState::Claimed), ["", "", ""]),
            (
                |story| story.card.set_state(CardState::Failed),
                [
                    "update @ann, notice @ann, notice @req",
                    "notice @ann, notice @req",
                    "update #room, notice@req@ann #room",
                ],
            ),
        ];
        let mut stories = [Story::new(None, true), Story::new(None, false), Story::new(Some("#room"), true)];
        for (step, (change, want)) in steps.into_iter().enumerate() {
            assert_eq!(stories.each_mut().map(|story| story.after(change)), want, "step {step}");
        }
    }

    #[test]
    fn a_card_that_ended_unseen_is_not_posted_and_nobody_hears_their_own_answer() {
        for (ended_by, want) in [("ann", "notice @req"), ("req", "")] {
            let sent = Story::new(None, true).after(|story| {
                story.card.set_state(CardState::Cancelled);
                story.card.ended_by = ended_by.into();
            });
            assert_eq!(sent, want);
        }
    }
}
