//! Stores what calls have run: in their task's tally, and in budgets.

use super::records::{RecordKey, Shelf};
use super::request::Request;
use super::run::{Allowed, Slot};
use super::{Reply, Tenant};
use crate::call::masked;
use crate::case::Case;
use crate::digest::Digest;
use crate::ledger::{Charge, period_start};
use crate::policy::Period;
use crate::task::Task;
use crate::time::DAY;
use crate::{Name, Result};

impl Tenant {
    pub(super) fn task(&self, digest: Digest, named: bool) -> Result<Task> {
        Ok(Task::resume(self.records.get(task_key(digest))?, named, self.now))
    }

    /// Stores a task that a call has used, if that changed it.
    pub(super) fn save_task(&mut self, digest: Digest, task: &Task) {
        if task.is_changed {
            self.write_task(digest, task);
        }
    }

    /// A task with nothing to remember has no record.
    pub(super) fn write_task(&mut self, digest: Digest, task: &Task) {
        if !task.is_empty() {
            self.records.put(task_key(digest), task, Some(task.ends_at()));
        } else if task.is_stored {
            self.records.delete(task_key(digest));
        }
    }

    /// Charges a call that the next event allows, and remembers its id.
    pub(super) fn let_run(
        &mut self,
        request: &mut Request,
        slot: Slot,
        (case, step): (&Case, usize),
        charge: Charge,
        reply: &Reply,
    ) {
        let (seq, now, turn) = (self.seq + 1, self.now, request.turn);
        self.take(&mut request.task, case, &charge, seq);
        if reply.card.is_some() {
            self.save_task(turn.task, &request.task);
        }
        charge.budgeted().for_each(|(budget, ..)| self.save_budget(budget));
        let allowed = Allowed {
            attempt: request.ticket.attempt_digest,
            at: now,
            seq,
            reasons: reply.reasons.clone(),
            is_read: case.facts.is_read(),
            card: reply.card,
            step,
            action: case.call.action.clone(),
            requester: turn.requester_name.clone(),
            task: turn.task,
            task_name: turn.context.task.as_deref().map(masked),
            charge,
            outcome: None,
            result: None,
        };
        self.remember(&request.ticket, slot, reply.card, Some(allowed));
    }

    /// Counts the call of event `seq` in its task and its budgets, and stores neither.
    pub(super) fn take(&mut self, task: &mut Task, case: &Case, charge: &Charge, seq: u64) {
        let now = self.now;
        task.ran(charge, case.declared.is_some_and(|action| action.taints), seq);
        for (budget, measure, total) in charge.budgeted() {
            let ledger = self.budgets.entry(budget.clone()).or_default();
            ledger.keep(|at| now < at + 32 * DAY);
            ledger.add(measure, total, seq, now, period_start(Period::Day, &self.policy.timezone, now));
        }
    }

    /// Undoes [`Tenant::take`] for a call that failed.
    pub(super) fn give_back(&mut self, task: &mut Task, charge: &Charge, seq: u64) {
        charge.tallied().for_each(|(measure, total)| task.tally.give_back(&measure, total, seq));
        for (budget, measure, total) in charge.budgeted() {
            self.budgets.entry(budget.clone()).and_modify(|ledger| ledger.give_back(&measure, total, seq));
        }
    }

    pub(super) fn save_budget(&mut self, name: &Name) {
        let key = RecordKey::new(Shelf::Budget, self.hash_key.hash("budget").text(name).finish());
        match self.budgets.get_key_value(name) {
            Some(entry) => self.records.put(key, &entry, None),
            None => self.records.delete(key),
        }
    }
}

pub(super) fn task_key(task: Digest) -> RecordKey {
    RecordKey::new(Shelf::Task, task)
}
