//! What agents under `observe_until` were let do that would have asked, whom it would ask, and how often.

use std::sync::Arc;

use super::{Example, Findings, Judged, Reader, Recorded, Replayed, Span};
use crate::policy::{Policy, Verdict};
use crate::tenant::History;
use crate::{Name, Reason};

pub struct Observations {
    policy: Arc<Policy>,
    /// Only this agent's, if one is named.
    agent: Option<Name>,
    pub span: Span,
    /// The reasons are those that were recorded. The seats and approvers are those of the policy in force.
    pub would_ask: Findings,
}

impl Observations {
    pub fn new(history: &History, agent: Option<Name>) -> Observations {
        let span = Span::new(history.since, history.now);
        Observations { policy: history.policy.clone(), agent, span, would_ask: Findings::default() }
    }
}

impl Reader for Observations {
    fn read(&mut self, recorded: &Recorded, replayed: Option<&Replayed>) {
        let event = &recorded.event;
        let (Some((Reason::Observed, reasons)), Some(replayed)) = (event.reasons.split_first(), replayed)
        else {
            return;
        };
        if self.agent.as_ref().is_none_or(|agent| agent == recorded.agent()) && self.span.admits(event.at) {
            let Judged { seats, approvers, .. } = replayed.judged.clone();
            let before = Judged::new(Verdict::Allow, vec![Reason::Observed]);
            let after = Judged {
                rules: event.rules.clone(),
                seats,
                approvers,
                ..Judged::new(Verdict::Ask, reasons.to_vec())
            };
            let example = || Example::of(recorded, &self.policy);
            self.would_ask.add((recorded.agent(), recorded.action()), (&before, &after), example);
        }
    }
}
