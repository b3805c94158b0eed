//! Judges a list of calls together.

use super::request::Request;
use super::{Caller, Reply, Tenant};
use crate::call::{Attempt, Call, Context, invalid};
use crate::card::Kind;
use crate::case::Case;
use crate::ladder::{Judgement, Ladder, Purpose};
use crate::limits::within;
use crate::panel::Panel;
use crate::policy::Verdict;
use crate::turn::Turn;
use crate::{Reason, Result};

impl Tenant {
    /// An allow runs nothing: each step is still checked by itself.
    pub fn propose(
        &mut self,
        caller: &Caller,
        attempt: &Attempt,
        steps: &[Call],
        context: &Context,
    ) -> Result<Reply> {
        context.validate(&self.limits)?;
        within(steps.len(), self.limits.steps, "steps in a plan")?;
        if steps.is_empty() {
            return Err(invalid("a plan needs at least one step"));
        }
        let (policy, key) = (self.policy.clone(), self.hash_key.clone());
        let turn = Turn::new(&policy, caller.as_agent()?, context, &key)?;
        let (ticket, task) = self.begin_request(caller, attempt, &turn)?;
        let (mut cases, mut parts) = (Vec::new(), 0);
        for call in steps {
            let case = Case::new(&turn, call, &key, &self.limits)?;
            parts += case.facts.parts.len() - 1;
            within(parts, self.limits.parts, "parts in all the steps of a plan")?;
            cases.push(case);
        }
        let same = cases.iter().fold(key.hash("plan"), |hasher, case| hasher.digest(case.same())).finish();
        let request = Request { caller, turn: &turn, cases: &cases, kind: Kind::Plan, same, ticket, task };
        let slot = self.slot(&request.ticket, same)?;
        if let Some(reply) = self.recall(&request, &slot)? {
            return Ok(reply);
        }
        let Some(card) = self.open.under(same).next().cloned() else {
            let judgements = judge_steps(self.ladder(&turn, &request.task, Purpose::Step), &cases)?;
            return self.decide(request, slot, &judgements);
        };
        let draft = self.draft_for_claim(&card)?;
        let unclaimed = card.unclaimed().filter_map(|(position, _)| cases.get(position));
        let judgements = judge_steps(self.ladder(&turn, &request.task, Purpose::Join), unclaimed)?;
        if judgements.iter().any(|judgement| judgement.verdict == Verdict::Deny) {
            return self.block(request, &card, &judgements);
        }
        if !self.recount(&card, &Panel::of(&policy, &card, &draft, self.now)) {
            return Ok(self.wait(request, slot, &card));
        }
        let approved = Reply { card: Some(card.id), ..Reply::new(Verdict::Allow, vec![Reason::Approved]) };
        Ok(self.stamp(&request, approved))
    }
}

/// Judges each step with the steps before it added to the tally and the budgets.
pub(super) fn judge_steps<'a>(
    mut ladder: Ladder,
    cases: impl IntoIterator<Item = &'a Case<'a>>,
) -> Result<Vec<Judgement>> {
    let judge = |case: &Case| {
        let judgement = ladder.judge(case)?;
        ladder.planned.add(&judgement.charge.whole(), Some(case.turn.task));
        Ok(judgement)
    };
    cases.into_iter().map(judge).collect()
}
