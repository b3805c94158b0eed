//! One tenant's agents, approvers and watchers, who record all that they are told.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::join_all;
use rand::RngExt;
use rand::rngs::StdRng;
use sayso_client::proto::watch_response::Item;
use sayso_client::proto::*;
use sayso_client::{Client, Code, Result};
use serde_json::json;

use super::checker::{Allow, Case, Record, VOTERS};
use crate::cluster::{Cluster, impatient};
use crate::harness::{Tenant, answer, call, eventually};

pub const POLICY: &str = "
people:
  olivia: {role: owner}
  finn: {role: member, groups: [finance]}
  fay: {role: member, groups: [finance]}
agents:
  books: {keeper: olivia}
connectors:
  pay:
    actions:
      refund: {effect: pay, to: $.customer, amount: $.amount, currency: USD}
  evals:
    internal: true
    actions:
      get: {effect: read}
      run: {effect: write, amount: $.cost, currency: SPARKS}
thresholds: {spend: [100 USD, 1000 SPARKS]}
routes:
  refunds: {action: pay.refund, needs: [group:finance, group:finance], covers: [spend], gate: always}
budgets:
  sparks: {limit: 20 SPARKS, per: month, action: evals.run, beyond: deny}
";

pub struct Company {
    pub tenant: Tenant,
    /// It has every node's address, and does its own retries.
    roaming: Client,
    /// One for each node, so that a node that is cut off or was paused keeps getting requests.
    pinned: Vec<Client>,
    random: RefCell<StdRng>,
    record: RefCell<Record>,
    calls: Cell<u64>,
}

impl Company {
    pub async fn new(cluster: &Cluster, tenant: Tenant, index: usize, random: StdRng) -> Self {
        let roaming = tenant.at(&cluster.urls(index % 3)).client("olivia");
        let pinned = (0..3).map(|node| impatient(&cluster.via(node, &tenant), "books")).collect();
        let first = roaming.get_checkpoint(GetCheckpointRequest {}).await.unwrap();
        let record = Record { key: first.verifier_key, start: first.size, ..Record::default() };
        Self { tenant, roaming, pinned, random: random.into(), record: record.into(), calls: Cell::new(0) }
    }

    fn draw(&self, range: Range<u64>) -> u64 {
        self.random.borrow_mut().random_range(range)
    }

    async fn rest(&self, mean_ms: u64) {
        tokio::time::sleep(Duration::from_millis(self.draw(0..2 * mean_ms))).await;
    }

    fn client(&self, who: &str) -> Client {
        self.roaming.with_key(self.tenant.key(who)).unwrap()
    }

    /// A call with an id and a task of its own.
    fn call(&self, action: &str, args: serde_json::Value) -> CheckRequest {
        let id = format!("call-{}", self.calls.replace(self.calls.get() + 1));
        CheckRequest { task: id.clone(), id, attempt: "a".into(), ..call(action, args) }
    }

    fn told(&self, fact: String) {
        self.record.borrow_mut().facts.push(fact);
    }

    /// Records an error that no fault excuses.
    fn heard<T>(&self, result: Result<T>) -> Option<T> {
        let record = &mut self.record.borrow_mut();
        match &result {
            Err(error) if error.is_transient() => record.failures += 1,
            Err(error) => record.errors.push(error.to_string()),
            Ok(_) => {}
        }
        result.ok()
    }

    pub fn claims(&self) -> usize {
        self.record.borrow().allows.len()
    }

    /// Returns once a call through that node has been answered.
    pub async fn be_served_by(&self, node: usize) {
        let read = self.call("evals.get", json!({}));
        let checking = async || self.heard(self.pinned[node].check(read.clone()).await);
        let response = eventually("the tenant to be served", checking).await;
        self.told(format!("{} {}", response.verdict().word(), read.id));
    }

    /// Checks at one node after another, starting from `node`, until one answers.
    async fn check_from(&self, node: usize, call: &CheckRequest) -> CheckResponse {
        for client in self.pinned.iter().cycle().skip(node) {
            match self.heard(client.check(call.clone()).await) {
                Some(response) => return response,
                None => self.rest(50).await,
            }
        }
        unreachable!()
    }

    async fn report(&self, id: &str, attempt: &str, outcome: Outcome) {
        let report = ReportRequest {
            id: id.into(),
            attempt: attempt.into(),
            outcome: outcome.into(),
            ..Default::default()
        };
        if self.heard(self.client("books").report(report).await).is_some() {
            self.told(format!("{} {id}", outcome.word()));
        }
    }

    pub async fn work(&self) {
        tokio::join!(self.spend(), self.repeat(200, Self::refund), self.repeat(1500, Self::revoke));
    }

    async fn repeat(&self, mean_ms: u64, step: impl AsyncFn(&Self)) {
        loop {
            self.rest(mean_ms).await;
            step(self).await;
        }
    }

    /// Keeps the budget at its limit: spends until it is denied, and then gives the oldest amount back.
    async fn spend(&self) {
        let mut spent = VecDeque::new();
        loop {
            self.rest(150).await;
            let run = self.call("evals.run", json!({"cost": self.draw(3..9)}));
            let response = self.check_from(self.draw(0..3) as usize, &run).await;
            self.told(format!("{} {}", response.verdict().word(), run.id));
            if response.verdict() == Verdict::Allow {
                spent.push_back(run.id);
            } else if let Some(id) = spent.pop_front() {
                self.report(&id, "a", Outcome::Failed).await;
            }
        }
    }

    /// Opens a card. Before its last vote and after it, three attempts race for it, one on each node.
    async fn refund(&self) {
        let refund = self.call("pay.refund", json!({"customer": "Inkwell", "amount": 10}));
        let Some(CheckResponse { card, .. }) = self.heard(self.client("books").check(refund.clone()).await)
        else {
            return;
        };
        self.told(format!("card_opened {card}"));
        for (votes, voter) in (1..).zip(VOTERS) {
            if self.heard(self.client(voter).answer(answer(&card, Decision::Approve)).await).is_none() {
                return;
            }
            self.told(format!("voted {card} {voter}"));
            let racers = if votes == VOTERS.len() { 0..3 } else { 0..1 };
            let first = self.draw(0..3) as usize;
            let racing = racers.map(async |racer| {
                let attempt = format!("{votes}-{racer}");
                let call = CheckRequest { attempt: attempt.clone(), ..refund.clone() };
                if self.check_from(first + racer, &call).await.verdict() == Verdict::Allow {
                    self.told(format!("card_claimed {card} {attempt}"));
                    self.record.borrow_mut().allows.push(Allow { card: card.clone(), votes });
                    self.report(&refund.id, &attempt, Outcome::Succeeded).await;
                }
            });
            join_all(racing).await;
        }
    }

    /// Makes a key, uses it on every node, revokes it, and tries it again on every node.
    async fn revoke(&self) {
        let holder = Some(create_key_request::Holder::Agent("books".into()));
        let Some(created) = self.heard(self.roaming.create_key(CreateKeyRequest { holder }).await) else {
            return;
        };
        let key = created.key.unwrap().id;
        self.told(format!("key_created {key}"));
        self.use_everywhere(&created.secret).await.into_iter().for_each(|used| _ = self.heard(used));
        let revocation = RevokeKeyRequest { key: key.clone(), ..Default::default() };
        let revoked = self.roaming.revoke_key(revocation).await;
        // A retry finds no key if the first try landed. The log must then have that try.
        if revoked.as_ref().is_err_and(|error| error.code() == Code::NotFound)
            || self.heard(revoked).is_some()
        {
            self.told(format!("key_revoked {key}"));
            self.record.borrow_mut().revoked.push(created.secret.clone());
            self.try_revoked(&created.secret).await;
        }
        if let Some(signed) = self.heard(self.roaming.get_checkpoint(GetCheckpointRequest {}).await) {
            self.record.borrow_mut().checkpoints.push(signed.checkpoint);
        }
    }

    async fn use_everywhere(&self, secret: &str) -> Vec<Result<GetCallerResponse>> {
        join_all(self.pinned.iter().map(async |node| node.with_key(secret)?.get_caller().await)).await
    }

    /// Whether every node answered.
    async fn try_revoked(&self, secret: &str) -> bool {
        let uses = self.use_everywhere(secret).await;
        let answers = uses.iter().filter_map(|used| match used {
            Ok(caller) => Some(format!("{caller:?}")),
            Err(error) => (!error.is_transient()).then(|| error.reason().unwrap_or_default()),
        });
        let answers: Vec<_> = answers.collect();
        self.record.borrow_mut().revoked_uses.extend(answers.clone());
        answers.len() == uses.len()
    }

    /// Two watchers follow the cards from before the first one, each with its own connection.
    pub async fn watch(&self) {
        let start = self.record.borrow().start;
        let fixed = &self.pinned[self.draw(0..3) as usize];
        let watchers = [self.roaming.clone(), fixed.with_key(self.tenant.key("olivia")).unwrap()];
        join_all(watchers.iter().enumerate().map(async |(index, watcher)| {
            let mut items = watcher.watch(start, |_| ());
            while let Some(WatchResponse { seq, item }) = items.next().await.and_then(|item| self.heard(item))
            {
                let line = match item {
                    Some(Item::Heartbeat(_)) => continue,
                    Some(Item::Change(CardChange { kind, card: Some(card) })) => {
                        format!("{seq} {kind} {} {}", card.id, card.state().word())
                    }
                    other => format!("{seq} {other:?}"),
                };
                self.record.borrow_mut().streams[index].push((seq, line));
            }
        }))
        .await;
        std::future::pending().await
    }

    /// Once the work has stopped: the log, and all that was told.
    pub async fn case(&self, patience: Duration) -> Case {
        let started = Instant::now();
        let revoked = self.record.borrow().revoked.clone();
        join_all(revoked.iter().map(async |secret| {
            while !self.try_revoked(secret).await && started.elapsed() < patience {
                self.rest(50).await;
            }
        }))
        .await;
        let heard = self.record.borrow().streams.iter().filter_map(|stream| Some(stream.last()?.0)).max();
        let (mut export, mut lines) =
            (String::new(), self.roaming.with_patience(patience).export(Default::default(), |_| ()));
        while let Some(part) = lines.next().await.and_then(|part| self.heard(part)) {
            export += &part.lines;
        }
        let events = export.lines().map(|line| serde_json::from_str(line).unwrap());
        let events: Vec<serde_json::Value> =
            events.filter(|line: &serde_json::Value| line["kind"].is_string()).collect();
        let last =
            events.iter().rfind(|event| event["state"].is_string()).and_then(|event| event["seq"].as_u64());
        let (started, is_behind) =
            (Instant::now(), |stream: &Vec<(u64, _)>| stream.last().map(|(seq, _)| *seq) < last);
        while self.record.borrow().streams.iter().any(is_behind) && started.elapsed() < patience {
            self.rest(20).await;
        }
        // A request that was abandoned may land after the export.
        let mut record = self.record.borrow().clone();
        record.streams.iter_mut().for_each(|stream| stream.retain(|(seq, _)| Some(*seq) <= last.max(heard)));
        Case { record, export, events }
    }
}
