//! The calls that workloads make, and the replies that they must get.
//!
//! Rule `n` allows one external write up to the amount `100 + n`, to one partner's domain, unless the
//! agent is `blocked{n mod 10}`. Six calls aim at each rule: three fit, and three each miss one condition.

use anyhow::{Result, bail, ensure};
use sayso_client::proto::check_result::Result as Checked;
use sayso_client::proto::{CheckManyRequest, CheckRequest, CheckResponse, Verdict};
use serde_json::json;

use crate::tenant::{Policy, Tenant};
use crate::wire::Wire;

/// As many as the peer has.
pub const RULES: usize = 200;
/// Calls in one `CheckMany`.
pub const MANY: usize = 100;
const TASK_CALLS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// The peer's: each rule has its own action, ten to a connector, and `when` tests the recipient.
    Spread,
    /// The same, and the actions declare their recipient, so the log can be searched by it.
    Addressed,
    /// All rules are on one action, and `to` tells them apart.
    OneAction,
}

struct Case {
    /// Its place among the policy's agents.
    agent: usize,
    call: CheckRequest,
    is_allowed: bool,
}

/// A policy, and the calls that cycle through its rules.
pub struct Decisions {
    pub policy: Policy,
    cases: Vec<Case>,
    /// The places of each agent's cases.
    by_agent: Vec<Vec<usize>>,
}

impl Decisions {
    pub fn new(shape: Shape, count: usize) -> Decisions {
        let pair = |a| [format!("agent{a}"), format!("blocked{a}")];
        let agents: Vec<_> = (0..count.min(10)).flat_map(pair).collect();
        let (mut connectors, mut rules, mut cases) = (json!({}), json!({}), Vec::new());
        for n in 0..count {
            let (c, a, most) = (n / 10, n % 10, 100 + n);
            let (connector, name, partner) = if shape == Shape::OneAction { (0, 0, n) } else { (c, a, c) };
            let (connector, name) = (format!("connector{connector}"), format!("action{name}"));
            let (action, domain) = (format!("{connector}.{name}"), format!("partner{partner}.example"));
            connectors[connector]["actions"][name] = match shape {
                Shape::Spread => json!({"effect": "write"}),
                Shape::Addressed | Shape::OneAction => json!({"effect": "write", "to": "$.recipient"}),
            };
            let when = format!(r#"args.amount <= {most} && agent != "blocked{a}""#);
            rules[format!("rule{n}")] = if shape == Shape::OneAction {
                json!({"then": "allow", "action": action, "to": format!("*@{domain}"), "when": when})
            } else {
                let when = format!(r#"{when} && args.recipient.endsWith("@{domain}")"#);
                json!({"then": "allow", "action": action, "when": when})
            };
            cases.extend((0..6).map(|variant| {
                let amount = most + usize::from(variant == 1);
                let domain = if variant == 3 { "other.example" } else { &domain };
                let args_json = format!(r#"{{"amount":{amount},"recipient":"pat@{domain}"}}"#);
                let call = CheckRequest {
                    action: action.clone(),
                    args_json,
                    unattended: true,
                    ..Default::default()
                };
                Case { agent: 2 * a + usize::from(variant == 5), call, is_allowed: variant % 2 == 0 }
            }));
        }
        let mut by_agent = vec![Vec::new(); agents.len()];
        cases.iter().enumerate().for_each(|(place, case)| by_agent[case.agent].push(place));
        Decisions { policy: Policy::new(agents, connectors, rules), cases, by_agent }
    }

    fn case(&self, number: usize) -> &Case {
        &self.cases[number % self.cases.len()]
    }

    pub async fn check(&self, wire: &Wire, tenant: &Tenant, number: usize) -> Result<()> {
        let case = self.case(number);
        let call = case.numbered(number);
        case.expect(&call, &wire.call(&tenant.agents[case.agent], &call).await?)
    }

    /// The calls of one `CheckMany`, which has one key. Agents take turns as they do call by call.
    fn many(&self, number: usize) -> impl Iterator<Item = &Case> {
        self.by_agent[self.case(number).agent].iter().map(|&place| &self.cases[place]).cycle().take(MANY)
    }

    pub async fn check_many(&self, wire: &Wire, tenant: &Tenant, number: usize) -> Result<()> {
        let calls = self.many(number).zip(number * MANY..).map(|(case, number)| case.numbered(number));
        let request = CheckManyRequest { calls: calls.collect() };
        let results = wire.call(&tenant.agents[self.case(number).agent], &request).await?.results;
        ensure!(results.len() == MANY, "{MANY} calls got {} results", results.len());
        for ((case, call), result) in self.many(number).zip(&request.calls).zip(results) {
            match result.result {
                Some(Checked::Response(response)) => case.expect(call, &response)?,
                other => bail!("{} got {other:?}", call.action),
            }
        }
        Ok(())
    }
}

impl Case {
    fn numbered(&self, number: usize) -> CheckRequest {
        // An odd factor scatters the tasks' names as random ones are, and keeps them distinct.
        let task = ((number / TASK_CALLS) as u128).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        CheckRequest {
            id: random_id(),
            attempt: random_id(),
            task: format!("{task:032x}"),
            ..self.call.clone()
        }
    }

    fn expect(&self, call: &CheckRequest, response: &CheckResponse) -> Result<()> {
        match self.is_allowed {
            true => expect(call, response, Verdict::Allow, "allow_rule"),
            false => expect(call, response, Verdict::Deny, "cannot_wait"),
        }
    }
}

pub fn random_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}

/// A call in a task of its own.
pub fn lone(action: &str, args_json: String) -> CheckRequest {
    let (id, attempt, task) = (random_id(), random_id(), random_id());
    CheckRequest { action: action.into(), args_json, id, attempt, task, ..Default::default() }
}

/// Opens a card, with arguments that no other has, under [`Policy::asking`]. Gives its call and its id.
pub async fn open_card(wire: &Wire, tenant: &Tenant, number: usize) -> Result<(CheckRequest, String)> {
    let args_json = format!(r#"{{"amount":500,"recipient":"pat@partner0.example","invoice":{number}}}"#);
    let call = lone("connector0.action0", args_json);
    let asked = wire.call(&tenant.agents[number % tenant.agents.len()], &call).await?;
    expect(&call, &asked, Verdict::Ask, "level")?;
    Ok((call, asked.card))
}

pub fn expect(call: &CheckRequest, response: &CheckResponse, verdict: Verdict, reason: &str) -> Result<()> {
    let has_reason = response.reasons.iter().any(|given| given == reason);
    ensure!(
        response.verdict() == verdict && has_reason && response.id == call.id,
        "{} {:.200} must get {} `{reason}`, and got {response:?}",
        call.action,
        call.args_json,
        verdict.word(),
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_of_the_calls_are_allowed_one_by_one_and_in_batches() {
        let decisions = Decisions::new(Shape::Spread, RULES);
        let allowed = |cases: Vec<&Case>| (cases.iter().filter(|case| case.is_allowed).count(), cases.len());
        assert_eq!(allowed(decisions.cases.iter().collect()), (600, 1200));
        assert_eq!(allowed((0..6).flat_map(|number| decisions.many(number)).collect()), (300, 600));
    }

    #[test]
    fn a_task_has_ten_calls() {
        let decisions = Decisions::new(Shape::Spread, 1);
        let [first, tenth, eleventh] = [0, 9, 10].map(|number| decisions.case(number).numbered(number));
        assert_eq!(first.task, tenth.task);
        assert_ne!(first.task, eleventh.task);
        assert_ne!(first.id, tenth.id);
    }
}
