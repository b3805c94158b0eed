//! The part of `PolicyService` that starts from one entry of the log: its tightenings, and its scenario.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use sayso_core::card::CardId;
use sayso_core::event::{Event, Kind, Term};
use sayso_core::policy::{Policy, Role, Verdict};
use sayso_core::tenant::{Remedy, Tightening};
use sayso_core::time::{HOUR, Time};
use sayso_core::trust::{self, Example, Recorded, Told};
use sayso_core::{Name, Rejection};
use sayso_proto::{self as proto, tightening};
use sayso_store::Entry;

use super::audit::keep_visible;
use crate::log::PICK_MAX;
use crate::parse::{self, invalid};
use crate::replay::Replayer;
use crate::session::Session;
use crate::status::{Result, of_core, rejected};

/// Of one card's story, and of what led up to a call.
const EVENTS_MAX: usize = 256;
/// Of the events that are read together. Past it, the rest are left out.
const BYTES_MAX: usize = 16 << 20;

type Found = (Entry, Event);

fn detail(entry: &Entry) -> Option<&[u8]> {
    entry.detail.as_deref().map(sayso_audit::detail_json)
}

pub async fn list_tightenings(
    session: Session,
    request: proto::ListTighteningsRequest,
) -> Result<proto::ListTighteningsResponse> {
    let reading = Reading::begin(session).await?;
    let named = reading.named(&request.entry).await?;
    // A claim has the call that ran, which may be an edit or one step of a plan.
    let (entry, event) =
        if named.1.kind == Kind::CardClaimed { named } else { reading.call_of(named).await? };
    let recorded = Recorded::new(event, detail(&entry), &reading.policy).map_err(of_core)?;
    let listing = reading.session.go_on(detail(&entry).map_or(0, <[u8]>::len), move |tenant, caller| {
        Ok(proto::ListTighteningsResponse {
            tightenings: tenant.tightenings(caller, &recorded)?.into_iter().map(offered).collect(),
            call: Some(super::trust::example(&Example::of(&recorded, tenant.policy()))),
            version: tenant.policy_version(),
        })
    });
    listing.await
}

fn offered(Tightening { kind, title, remedy }: Tightening) -> proto::Tightening {
    let remedy = match remedy {
        Remedy::Patch(patch) => tightening::Remedy::PatchJson(patch.to_string()),
        Remedy::Revoke(grant) => tightening::Remedy::Grant(grant.to_string()),
    };
    proto::Tightening { kind: kind.into(), title, remedy: Some(remedy) }
}

pub async fn get_scenario(
    session: Session,
    request: proto::GetScenarioRequest,
) -> Result<proto::GetScenarioResponse> {
    let replayer = Replayer::begin(session.clone()).await?;
    let reading = Reading::begin(session).await?;
    let first = reading.call_of(reading.named(&request.entry).await?).await?;
    let lead_up = reading.lead_up(&first.1).await?;
    let story = match first.1.card {
        Some(card) => reading.visible(reading.seqs_of(card, reading.last).await?).await?,
        None => vec![first],
    };
    let saving = replayer.apart(move |_| {
        let told = |found: Vec<Found>| {
            let told = found.into_iter().map(|(entry, event)| Told::new(event, detail(&entry)));
            told.collect::<sayso_core::Result<Vec<Told>>>().map_err(of_core)
        };
        let file = parse::name(&request.policy_file).unwrap_or("policy.yaml".into());
        trust::scenario(&told(lead_up)?, &told(story)?, &reading.policy, &file).map_err(of_core)
    });
    let saved = saving.await?;
    Ok(proto::GetScenarioResponse { yaml: saved.text, failure: saved.failure.unwrap_or_default() })
}

/// The log as one caller may see it.
struct Reading {
    session: Session,
    policy: Arc<Policy>,
    last: u64,
    member: Option<Name>,
}

impl Reading {
    async fn begin(session: Session) -> Result<Reading> {
        let beginning = session.run(0, |tenant, caller| {
            let member = caller.person().filter(|_| tenant.role(caller) == Some(Role::Member)).cloned();
            Ok((tenant.policy().clone(), tenant.seq(), member))
        });
        let (policy, last, member) = beginning.await?;
        Ok(Reading { session, policy, last, member })
    }

    /// Those of these events that the caller may see, in this order.
    async fn visible(&self, seqs: Vec<u64>) -> Result<Vec<Found>> {
        let (mut all, mut bytes) = (Vec::new(), 0);
        for seqs in seqs.chunks(PICK_MAX) {
            let mut found = self.session.writer.log().pick(seqs).await?;
            if let Some(member) = &self.member {
                keep_visible(&self.session, member, &mut found).await?;
            }
            bytes += found.iter().filter_map(|(entry, _)| detail(entry)).map(<[u8]>::len).sum::<usize>();
            all.append(&mut found);
            if bytes > BYTES_MAX {
                break;
            }
        }
        Ok(all)
    }

    async fn one(&self, seq: u64, card: Option<CardId>) -> Result<Found> {
        let found = self.visible(Vec::from_iter((1..=self.last).contains(&seq).then_some(seq))).await?.pop();
        let found = found.filter(|(_, event)| card.is_none() || event.card == card);
        found.ok_or_else(|| rejected(Rejection::NotFound, "there is no such event or card"))
    }

    /// The event with this number, or the one that opened this card.
    async fn named(&self, entry: &str) -> Result<Found> {
        match (entry.parse(), entry.parse::<CardId>()) {
            (Ok(seq), _) => self.one(seq, None).await,
            (_, Ok(card)) => self.one(card.seq(), Some(card)).await,
            _ => Err(of_core(invalid("entry: give an event's number, such as 42, or a card's id"))),
        }
    }

    /// The event that opened its card, or that allowed the call which it reports, or else itself.
    async fn call_of(&self, (entry, event): Found) -> Result<Found> {
        if let Some(card) = event.card {
            return self.one(card.seq(), Some(card)).await;
        }
        let (Kind::CallReported, Some(agent), Some(action)) = (event.kind, &event.agent, &event.action)
        else {
            return Ok((entry, event));
        };
        let terms = [Term::Agent(agent), Term::Action(action), Term::Verdict(Verdict::Allow)];
        let mut earlier = self.visible(self.latest(&terms, 1..=event.seq).await?).await?.into_iter();
        earlier.find(|(_, call)| (&call.id, &call.attempt) == (&event.id, &event.attempt)).ok_or_else(|| {
            rejected(
                Rejection::NotFound,
                "the call of this report is too far back; give that call's own event",
            )
        })
    }

    async fn latest(&self, terms: &[Term<'_>], seqs: RangeInclusive<u64>) -> Result<Vec<u64>> {
        let terms = terms.iter().map(|term| vec![term.hash()]).collect();
        self.session.writer.log().search(terms, seqs, true, EVENTS_MAX).await
    }

    /// What changed the card, and its grant.
    async fn seqs_of(&self, card: CardId, last: u64) -> Result<Vec<u64>> {
        let terms = vec![
            vec![Term::Card(card).hash()],
            vec![Term::CardChange.hash(), Term::Kind(Kind::GrantGiven).hash()],
        ];
        self.session.writer.log().search(terms, card.seq()..=last, false, EVENTS_MAX).await
    }

    /// What came before the call in its task, and the cards of the grants that covered it.
    async fn lead_up(&self, call: &Event) -> Result<Vec<Found>> {
        let (Some(agent), Some(requester)) = (&call.agent, &call.requester) else { return Ok(Vec::new()) };
        let before = call.seq - 1;
        let mut seqs = BTreeSet::from_iter(match &call.task {
            Some(task) => self.latest(&[Term::Task(task), Term::Person(requester)], 1..=before).await?,
            None => {
                let hour_ago =
                    self.session.writer.log().seq_at(Time(call.at.0 - HOUR.as_millis() as i64)).await?;
                self.latest(&[Term::Agent(agent)], hour_ago..=before).await?
            }
        });
        for grant in call.grants.iter().take(PICK_MAX) {
            seqs.extend(self.seqs_of(*grant, before).await?);
        }
        let mut found = self.visible(seqs.into_iter().rev().collect()).await?;
        found.retain(|(_, event)| {
            event.task == call.task || event.card.is_some_and(|card| call.grants.contains(&card))
        });
        Ok(found)
    }
}
