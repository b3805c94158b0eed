//! Judges a log's calls again, in order, under one policy.
//!
//! It has a tenant of its own for the ladder, budgets, grants and open cards, which logs and stores
//! nothing. A card gets the answers that the real one got. A call that really ran, and would now ask,
//! is taken as approved at once.

mod cards;
mod lost;

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;

use self::cards::Followed;
use super::plan::judge_steps;
use super::records::Records;
use super::{History, Setup, Tenant};
use crate::call::connector;
use crate::card::{self, Card, CardId};
use crate::case::Case;
use crate::digest::Digest;
use crate::draft::Draft;
use crate::event::{Event, Kind};
use crate::ladder::{Judgement, Purpose};
use crate::ledger::Charge;
use crate::panel::Panel;
use crate::policy::{Policy, Verdict};
use crate::reason::distinct;
use crate::task::Task;
use crate::trust::recent::Recent;
use crate::trust::{Judged, Recorded, Replayed};
use crate::turn::Turn;
use crate::{Name, Reason, Result};

const TASKS_MAX: usize = 14_000;
const RUNS_MAX: usize = 14_000;
const CARD_BYTES_MAX: usize = 24 << 20;

pub struct Replay {
    history: Arc<History>,
    policy: Arc<Policy>,
    tenant: Tenant,
    tasks: Recent<Digest, Task>,
    /// What calls took, in case they are reported `failed`.
    runs: Recent<RunKey, Run>,
    ids: RandomState,
    cards: Recent<CardId, Followed>,
    /// By agent and action: whether a call cannot be judged once it is erased.
    needs_detail: HashMap<(Name, Name), bool>,
}

#[derive(PartialEq, Eq, Hash)]
enum RunKey {
    Id(u64),
    /// It ran where the real call opened this card.
    Card(CardId),
}

struct Run {
    task: Digest,
    charge: Charge,
    seq: u64,
}

impl Replay {
    pub fn new(history: &Arc<History>, policy: Arc<Policy>) -> Replay {
        let setup = Setup { hash_key: [0; 32], seed: [0; 32], limits: history.limits };
        let mut tenant = Tenant::new(setup, policy.clone(), 0, history.start);
        (tenant.hash_key, tenant.head.used) = (history.hash_key.clone(), history.used.clone());
        let earlier = history.grants.values().filter(|grant| grant.created_at < history.start);
        earlier.for_each(|grant| tenant.grants.insert(grant.clone()));
        Replay {
            history: history.clone(),
            policy,
            tenant,
            tasks: Recent::new(TASKS_MAX),
            runs: Recent::new(RUNS_MAX),
            ids: RandomState::default(),
            cards: Recent::new(CARD_BYTES_MAX),
            needs_detail: HashMap::default(),
        }
    }

    /// Takes the next event, and says what its call gets, if it is one to be judged.
    pub fn play(&mut self, recorded: &Recorded) -> Option<Replayed> {
        let event = &recorded.event;
        self.tenant.now = event.at;
        self.tenant.drop_expired_grants();
        self.tenant.open.age(event.at);
        if self.tenant.records.writes() > 0 {
            self.tenant.records = Records::default();
        }
        // An event that is not valid under this policy changes nothing.
        match (event.kind, event.card) {
            (Kind::CallChecked | Kind::CardOpened, _) => return Some(self.judge(recorded)),
            (Kind::CardClaimed, Some(id)) => return self.claim(id, recorded),
            (Kind::CallReported, _) => self.fail(event),
            (Kind::TaskEnded, _) => _ = self.in_turn(recorded, Replay::end_task),
            (Kind::GrantGiven, Some(id)) => self.give_grant(id, event),
            (Kind::GrantEnded, _) => event.grants.iter().for_each(|id| _ = self.tenant.grants.remove(*id)),
            (_, Some(id)) => self.follow(id, recorded),
            _ => {}
        }
        None
    }

    /// Runs `act` in the turn and the task of the recorded call.
    fn in_turn<T>(
        &mut self,
        recorded: &Recorded,
        act: impl FnOnce(&mut Replay, &Turn, &mut Task) -> Result<T>,
    ) -> Result<T> {
        let policy = self.policy.clone();
        let turn = Turn::new(&policy, recorded.agent(), &recorded.context, &self.tenant.hash_key)?;
        self.in_task(turn.task, &recorded.event, |replay, task| act(replay, &turn, task))
    }

    fn in_task<T>(
        &mut self,
        digest: Digest,
        event: &Event,
        act: impl FnOnce(&mut Replay, &mut Task) -> T,
    ) -> T {
        let mut task = Task::resume(self.tasks.remove(&digest), event.task.is_some(), event.at);
        let result = act(self, &mut task);
        if !task.is_empty() {
            self.tasks.insert(digest, task, 1);
        }
        result
    }

    fn judge(&mut self, recorded: &Recorded) -> Replayed {
        let event = &recorded.event;
        // The replay began with every first use that is over by now.
        if event.reasons.contains(&Reason::FirstUse)
            && let Some(used) = self.tenant.head.used.get_mut(recorded.agent())
        {
            used.retain(|used| recorded.calls.iter().all(|call| connector(&call.action) != used));
        }
        if let (Kind::CardOpened, Some(id)) = (event.kind, event.card) {
            self.remember_card(id, Followed::Spared(recorded.kind()), 0);
        }
        self.in_turn(recorded, |replay, turn, task| replay.decide(recorded, turn, task)).unwrap_or_else(
            |error| {
                Judged { error: Some(error.to_string()), ..Judged::new(Verdict::Deny, Vec::new()) }.into()
            },
        )
    }

    fn decide(&mut self, recorded: &Recorded, turn: &Turn, task: &mut Task) -> Result<Replayed> {
        let (event, kind, key) = (&recorded.event, recorded.kind(), self.tenant.hash_key.clone());
        let may_wait = event.reasons.contains(&Reason::CannotWait) && self.tenant.open.len() > 0;
        let needs_identity = may_wait || event.card.is_some() || !task.refusals.is_empty();
        let case = |call| {
            let case = Case::logged(turn, call, &key, &self.tenant.limits)?;
            Ok(if needs_identity { case.identified() } else { case })
        };
        let cases = recorded.calls.iter().map(case).collect::<Result<Vec<Case>>>()?;
        let is_unknown = self.needs_what_is_lost(recorded, turn, &cases);
        if is_unknown && recorded.is_erased {
            return Ok(Replayed { is_unknown, ..Judged::new(Verdict::Deny, Vec::new()).into() });
        }
        let judgements = match (kind, &cases[..]) {
            (card::Kind::Call, [case]) if may_wait && self.tenant.joinable(case.same()).next().is_some() => {
                return Ok(Judged::new(Verdict::Deny, event.reasons.clone()).into());
            }
            (card::Kind::Call, [case]) => vec![self.tenant.ladder(turn, task, Purpose::Call).judge(case)?],
            _ => judge_steps(self.tenant.ladder(turn, task, Purpose::Step), &cases)?,
        };
        let (judged, card) = self.conclude(turn, kind, &cases, &judgements);
        let mut charge = judgements.into_iter().next().map(|judgement| judgement.charge).unwrap_or_default();
        let (mut runs, mut shown) = (judged.verdict == Verdict::Allow, None);
        match (card, event.card.filter(|_| event.kind == Kind::CardOpened)) {
            (Some((card, draft)), Some(id)) if !recorded.is_erased => {
                let same =
                    cases.first().filter(|_| kind == card::Kind::Call).map(Case::same).unwrap_or_default();
                shown = Some(self.hold(Card { id, same, ..card }, draft, recorded.bytes));
            }
            (Some((card, draft)), _) if event.verdict == Some(Verdict::Allow) => {
                self.tenant.note_use(&card, &draft);
                runs = true;
            }
            _ => (charge.spend, charge.bulk) = (false, false),
        }
        if let (true, card::Kind::Call, [case]) = (runs, kind, &cases[..]) {
            self.run(event, task, case, charge);
        }
        Ok(Replayed { judged, is_unknown, draft: shown })
    }

    /// The verdict of these judgements and, if it is ask, the card that they open.
    fn conclude(
        &self,
        turn: &Turn,
        kind: card::Kind,
        cases: &[Case],
        judgements: &[Judgement],
    ) -> (Judged, Option<(Card, Draft)>) {
        let (tenant, now) = (&self.tenant, self.tenant.now);
        let verdict = judgements.iter().map(|judgement| judgement.verdict).max().unwrap_or(Verdict::Deny);
        let (reply, cited) = tenant.summary(judgements, verdict);
        let mut judged = Judged { rules: cited.rules, ..Judged::new(verdict, reply.reasons) };
        if verdict != Verdict::Ask {
            return (judged, None);
        }
        let is_routed = !turn.context.unattended || turn.observes(&judged.reasons, now);
        let card = is_routed.then(|| tenant.new_card(turn, kind, cases, judgements));
        let panel = card.as_ref().map(|(card, draft)| Panel::of(&self.policy, card, draft, now));
        if let Some((panel, (card, _))) = panel.as_ref().zip(card.as_ref()) {
            let seats = card.routing.needs.iter().flat_map(|need| panel.seats(need, &[]));
            judged.seats =
                seats.map(|(seat, _)| distinct(seat.iter().map(ToString::to_string)).join(" or ")).collect();
            judged.seats.sort_unstable();
            judged.approvers = panel.approvers(&[]);
        }
        match turn.instead_of_asking(&judged.reasons, now, || panel.and_then(Panel::impossible).is_some()) {
            Some((verdict, reason)) => {
                judged.verdict = verdict;
                judged.reasons.insert(0, reason);
                (judged, None)
            }
            None => (judged, card),
        }
    }

    fn run(&mut self, event: &Event, task: &mut Task, case: &Case, charge: Charge) {
        self.tenant.take(task, case, &charge, event.seq);
        if charge.money.is_some() || charge.count.is_some() {
            let key =
                event.card.filter(|_| event.kind == Kind::CardOpened).map_or(self.id_of(event), RunKey::Card);
            self.runs.insert(key, Run { task: case.turn.task, charge, seq: event.seq }, 1);
        }
    }

    fn id_of(&self, event: &Event) -> RunKey {
        RunKey::Id(self.ids.hash_one((&event.agent, &event.id, &event.attempt)))
    }

    fn fail(&mut self, event: &Event) {
        let by_id = self.runs.remove(&self.id_of(event));
        if let Some(run) = by_id.or_else(|| self.runs.remove(&RunKey::Card(event.card?))) {
            self.in_task(run.task, event, |replay, task| replay.tenant.give_back(task, &run.charge, run.seq));
        }
    }

    fn end_task(&mut self, turn: &Turn, task: &mut Task) -> Result<()> {
        *task = Task::default();
        self.tenant
            .open
            .untallied(turn.task)
            .into_iter()
            .for_each(|card| _ = self.tenant.open.save(Arc::new(card)));
        Ok(())
    }
}
