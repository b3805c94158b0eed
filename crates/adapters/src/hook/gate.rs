//! Asks the server about one tool call, and waits for as long as it has a card.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Context, Result};
use sayso_client::Client;
use sayso_client::proto::{
    CheckRequest, CheckResponse, ExplainRequest, Outcome, ReportRequest, Step, Verdict,
};

use super::answer::{Answer, Stage};
use super::calls::{self, Calls};
use super::event::Event;
use super::receipt::{Receipt, Receipts};
use super::{Machine, trust};
use crate::checkpoint::Checkpoints;
use crate::files::{digest, real};

pub struct Gate<'a> {
    pub client: &'a Client,
    pub machine: &'a Machine,
    pub event: &'a Event,
    /// Hears what to tell the model if the time runs out now.
    pub on_wait: &'a dyn Fn(String),
}

impl Gate<'_> {
    pub async fn judge(&self) -> Result<Answer> {
        let (event, receipts) = (self.event, Receipts::new(&self.machine.sayso_home, self.event));
        let found = calls::read(event, self.machine)?;
        let goes_on = !event.is_review && (event.form.stage == Stage::Again || event.is_repeat);
        let earlier = goes_on.then(|| receipts.take(event)).flatten();
        let mut receipt = self.receipt(earlier, &found);
        let checks = self.checks(&found, &receipt);
        if event.is_review {
            return self.review(&checks).await;
        }
        let mut replies = self.check_all(&checks).await?;
        if replies.last().is_some_and(|reply| reply.reasons == ["untrusted_folder"]) && !event.unattended {
            if let Some(refusal) = trust::ask(self, self.project(&receipt.cwd)).await? {
                return Ok(Answer::Deny(refusal));
            }
            replies = self.check_all(&checks).await?;
        }
        if let Some(denied) = replies.iter().find(|reply| reply.verdict() != Verdict::Allow) {
            return Ok(Answer::Deny(format!("Sayso ({}): {}", denied.reasons.join(", "), denied.message)));
        }

        if receipt.checkpoint.is_none() && !found.changes.is_empty() {
            let kept =
                Checkpoints::new(&self.machine.sayso_home).keep(&receipt.id, &event.session, &found.changes);
            if kept.is_err() {
                self.give_back(checks.iter()).await;
            }
            receipt.checkpoint = Some(kept?);
        }
        // Without it the call runs all the same, and its outcome is not recorded.
        let _ = receipts.leave(&receipt, event.form.stage);

        let is_approved = replies.iter().any(|reply| !reply.card.is_empty());
        Ok(match found.pinned {
            Some(path) => Answer::AllowAt(path),
            None if self.is_for_the_user(&checks, is_approved) => Answer::Pass,
            None => Answer::Allow,
        })
    }

    /// Whether an allow would answer a question in the user's place, or lift the plan mode that they chose.
    fn is_for_the_user(&self, checks: &[CheckRequest], is_approved: bool) -> bool {
        let Event { tool, mcp, is_planning, .. } = self.event;
        let changes = |check: &CheckRequest| ["shell.run", "files.write"].contains(&check.action.as_str());
        let may_change = mcp.is_some() || checks.iter().any(changes);
        tool == "AskUserQuestion" || *is_planning && (tool == "ExitPlanMode" || may_change && !is_approved)
    }

    /// With an earlier hook's receipt this is the same try at the same call, and gets the same answer.
    fn receipt(&self, earlier: Option<Receipt>, found: &Calls) -> Receipt {
        let (event, calls, cwd) = (self.event, found.calls.len(), found.cwd.clone());
        let random = || format!("{:032x}", rand::random::<u128>());
        match earlier {
            Some(earlier) if event.is_repeat => Receipt { calls, cwd, ..earlier },
            Some(earlier) => Receipt { calls, ..earlier },
            None => {
                let id = event.id.clone().unwrap_or_else(random);
                let attempt = if event.is_doubled { digest(&id) } else { random() };
                Receipt { id, attempt, cwd, calls, checkpoint: None }
            }
        }
    }

    fn checks(&self, found: &Calls, receipt: &Receipt) -> Vec<CheckRequest> {
        let check = |(position, call): (usize, &calls::Call)| CheckRequest {
            action: call.action.clone(),
            args_json: call.args.to_string(),
            id: receipt.id(position),
            attempt: receipt.attempt.clone(),
            origin: "direct".into(),
            task: self.event.session.clone(),
            cwd: receipt.cwd.clone(),
            home: found.home.clone(),
            why: found.why.clone(),
            metadata: self.event.metadata.clone().into_iter().collect(),
            unattended: self.event.unattended,
            ..CheckRequest::default()
        };
        found.calls.iter().enumerate().map(check).collect()
    }

    /// The replies up to the first deny. No approval is claimed while another call could still need one.
    async fn check_all(&self, checks: &[CheckRequest]) -> Result<Vec<CheckResponse>> {
        let waiting = |asked: &CheckResponse| {
            (self.on_wait)(format!(
                "Sayso ({}): card {} is still waiting. {}",
                asked.reasons.join(", "),
                asked.card,
                asked.message
            ));
        };
        let mut order: Vec<&CheckRequest> = checks.iter().collect();
        if checks.len() > 1 {
            let mut judged: Vec<_> = self.explain(checks).await?.into_iter().zip(checks).collect();
            judged.sort_by_key(|(verdict, _)| Reverse((*verdict == Verdict::Deny, *verdict == Verdict::Ask)));
            if let [(Verdict::Ask, _), (Verdict::Ask, _), ..] = judged[..] {
                let step = |check: &CheckRequest| Step {
                    action: check.action.clone(),
                    args_json: check.args_json.clone(),
                    facts: None,
                };
                let id = format!("{}/plan", checks[0].id);
                let context =
                    CheckRequest { id, action: String::new(), args_json: String::new(), ..checks[0].clone() };
                let plan =
                    self.client.propose_and_wait(checks.iter().map(step).collect(), context, waiting).await?;
                if plan.verdict() != Verdict::Allow {
                    return Ok(vec![plan]);
                }
            }
            order = judged.into_iter().map(|(_, check)| check).collect();
        }
        let mut replies = Vec::new();
        for (position, check) in order.iter().enumerate() {
            let reply = self.client.check_and_wait((*check).clone(), waiting).await?;
            if reply.verdict() != Verdict::Allow {
                self.give_back(order[..position].iter().copied()).await;
                return Ok(vec![reply]);
            }
            replies.push(reply);
        }
        Ok(replies)
    }

    async fn explain(&self, checks: &[CheckRequest]) -> Result<Vec<Verdict>> {
        let mut verdicts = Vec::new();
        for check in checks {
            let explained = self
                .client
                .explain(ExplainRequest { call: Some(check.clone()), agent: String::new() })
                .await?;
            verdicts.push(explained.explanations.first().context("the server explained nothing")?.verdict());
        }
        Ok(verdicts)
    }

    /// Opens no card and uses no approval up.
    async fn review(&self, checks: &[CheckRequest]) -> Result<Answer> {
        Ok(match self.explain(checks).await?.iter().all(|verdict| *verdict == Verdict::Allow) {
            true => Answer::Allow,
            false => Answer::Deny("Sayso: this call would be denied, or would need an approval.".into()),
        })
    }

    /// Reports calls that were allowed and will not run.
    async fn give_back(&self, checks: impl Iterator<Item = &CheckRequest>) {
        for CheckRequest { id, attempt, .. } in checks {
            let (outcome, result) = (Outcome::Failed.into(), "The hook denied the tool call.".into());
            // The answer is a deny in any case.
            let _ = self
                .client
                .report(ReportRequest { id: id.clone(), attempt: attempt.clone(), outcome, result })
                .await;
        }
    }

    /// The folder that the host was started in, if `cwd` is under it.
    fn project(&self, cwd: &str) -> String {
        let mut roots = self.event.roots.iter().filter(|root| root.is_absolute()).map(|root| real(root));
        let root = roots.find(|root| Path::new(cwd).starts_with(root));
        root.and_then(|root| root.to_str().map(Into::into)).unwrap_or_else(|| cwd.into())
    }
}
