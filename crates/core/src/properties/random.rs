//! Random policies and calls over a small vocabulary, so that they meet often.

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};

use crate::Limits;
use crate::call::{Call, Context, Given};
use crate::policy::{Origin, patched};
use crate::yaml::Source;

pub const PEOPLE: &[&str] = &["olivia", "adam", "maya", "finn", "fay", "vic"];
pub const AGENTS: &[&str] = &["inbox", "books", "assistant"];
const LEVELS: &[&str] = &["plan", "strict", "ask", "ask", "ask", "auto", "auto", "full", "unlimited"];
const ACTIONS: &[&str] =
    &["*", "mail", "mail.send", "pay", "crm", "crm.update", "files", "files.write", "shell"];
const RECIPIENTS: &[&str] = &[
    "ann@client.example",
    "Ann+x@Client.example",
    "bo@new.example.",
    "counsel@law.example",
    "+1 555 0100",
    "Host",
];
const PATHS: &[&str] = &["/srv/inbox/a", "/srv/HR/a", "/tmp/a", "b", ".env"];
const LINES: &[&str] =
    &["ls", "X=1 /usr/bin/git -C a push", "git status > /tmp/a", "timeout 1 RM b; make", "rm $X < b", "$X"];

pub struct Random(pub StdRng);

impl Random {
    pub fn new(seed: u64) -> Random {
        Random(StdRng::seed_from_u64(seed))
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items.choose(&mut self.0).unwrap().clone()
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.0.random_ratio(1, times)
    }

    fn some(&mut self, items: &[&str]) -> Value {
        (0..self.0.random_range(1..3)).map(|_| self.pick(items)).collect()
    }

    /// `entry` with some selectors.
    fn selecting(&mut self, mut entry: Value) -> Value {
        let to = [RECIPIENTS, &["*@client.example", "b*@*", "list:customers", "ann@CLIENT.example", "host"]]
            .concat();
        let keys: [(&str, &[&str]); 10] = [
            ("action", ACTIONS),
            ("agent", AGENTS),
            ("requester", &["maya", "finn", "group:finance", "role:owner"]),
            ("origin", &["direct", "webhook"]),
            ("project", &["p", "q"]),
            ("channel", &["c"]),
            ("effect", &["read", "write", "message", "pay", "execute"]),
            ("to", &to),
            ("path", &["/srv/hr/**", "/tmp/*", "b"]),
            (
                "command",
                &["git push *", "git *", "/usr/bin/git *", "rm *", "RM *", "m*", "timeout *", "X=1 *"],
            ),
        ];
        for _ in 0..self.0.random_range(1..3) {
            let (key, values) = self.pick(&keys);
            entry[key] = self.some(values);
        }
        if self.one_in(5) {
            let (key, value) = self.pick(&[("over", "20 USD"), ("up_to", "40 USD"), ("when", "args.n > 0")]);
            entry[key] = value.into();
        }
        entry
    }

    fn entries(&mut self, count: usize, entry: fn(&mut Random) -> Value) -> Value {
        let entry = |n| {
            let entry = entry(self);
            (format!("e{n}"), self.selecting(entry))
        };
        (0..count).map(entry).collect()
    }

    /// The example company, with `size` rules and about half as many of all else.
    pub fn policy(&mut self, size: usize) -> Value {
        let acme = Source::parse(include_str!("../../../../tests/scenarios/acme.yaml")).unwrap().value;
        let agent = |&name| (name, json!({"level": self.pick(LEVELS), "folders": ["/srv/inbox"]}));
        let agents: Value = AGENTS.iter().map(agent).collect();
        let others = size.div_ceil(2).min(4);
        let patch = json!({
            "agents": agents,
            "tools": {self.pick(ACTIONS): self.pick(&["auto", "ask"])},
            "rules": self.entries(size, |random| json!({"then": random.pick(&["allow", "allow", "ask", "deny"])})),
            "routes": self.entries(others, |random| json!({
                "needs": random.some(&["admin", "member", "group:finance", "requester"]),
                "covers": random.some(&["spend", "guarded"]),
                "expires": random.pick(&["2h", "2d"]),
                "escalate": {"after": "1h", "to": "admin"},
            })),
            "delegations": self.entries(others, |random| json!({
                "from": random.pick(&["olivia", "adam"]),
                "delegate": random.pick(&["maya", "vic", "group:finance"]),
                "covers": random.some(&["spend", "identity"]),
            })),
            "budgets": self.entries(others, |random| json!({"limit": "60 USD", "per": random.pick(&["day", "week"])})),
        });
        patched(&acme, &patch)
    }

    /// The same policy with its entries under other names, and its lists in another order.
    pub fn shuffled(&mut self, policy: &Value) -> Value {
        let mut policy = policy.clone();
        for section in ["rules", "routes", "delegations", "budgets"] {
            let mut entries: Vec<Value> = policy[section].as_object().unwrap().values().cloned().collect();
            entries.shuffle(&mut self.0);
            let values = entries.iter_mut().filter_map(Value::as_object_mut).flat_map(Map::values_mut);
            values.filter_map(Value::as_array_mut).for_each(|list| list.shuffle(&mut self.0));
            policy[section] =
                entries.into_iter().enumerate().map(|(n, entry)| (format!("s{n}"), entry)).collect();
        }
        policy
    }

    pub fn tightening(&mut self) -> Value {
        match self.0.random_range(0..7) {
            0 => json!({"rules": {"new": self.selecting(json!({"then": "ask"}))}}),
            1 => json!({"rules": {"new": self.selecting(json!({"then": "deny"}))}}),
            2 => json!({"routes": {"new": self.selecting(json!({"needs": ["owner"], "gate": "always"}))}}),
            3 => json!({"budgets": {"new": self.selecting(json!({"limit": "1 USD", "per": "day"}))}}),
            4 => {
                json!({"agents": {self.pick(AGENTS): {"tools": {self.pick(ACTIONS): self.pick(&["off", "always_ask"])}}}})
            }
            5 => {
                json!({"lists": {"guarded": ["counsel@law.example", self.pick(RECIPIENTS)], "secrets": ["/tmp/*"]}})
            }
            _ => json!({"thresholds": {"spend": "10 USD", "bulk": 1}}),
        }
    }

    pub fn turn(&mut self) -> (&'static str, Context) {
        let agent = self.pick(AGENTS);
        let context = Context {
            requester: (agent == "assistant").then(|| self.pick(PEOPLE).into()),
            origin: Some(self.pick(&[Origin::Direct, Origin::Direct, Origin::Webhook])),
            task: self.pick(&[Some("t1"), Some("t1"), None]).map(Into::into),
            project: self.pick(&[Some("p"), None]).map(Into::into),
            channel: self.pick(&[Some("c"), None]).map(Into::into),
            cwd: Some("/srv/inbox".into()),
            editable: self.one_in(2),
            priority: self.one_in(4),
            unattended: self.one_in(20),
            ..Context::default()
        };
        (agent, context)
    }

    pub fn payment(&mut self) -> Value {
        json!({"payee": self.pick(&["Host", "a"]), "amount": self.pick(&[10, 30, 45, 70]), "currency": "USD"})
    }

    pub fn call(&mut self) -> Call {
        let (action, args) = match self.0.random_range(0..10) {
            0..3 => ("pay.transfer", self.payment()),
            3..5 => ("mail.send", json!({"to": self.some(RECIPIENTS)})),
            5 => {
                (self.pick(&["files.read", "files.write", "files.delete"]), json!({"path": self.some(PATHS)}))
            }
            6..8 => ("shell.run", json!({"command": self.pick(LINES)})),
            _ => (
                self.pick(&["crm.get", "crm.update", "mail.list", "iam.invite"]),
                json!({"n": self.pick(&[0, 1])}),
            ),
        };
        Call::parse(action, &args.to_string(), Given::default(), &Limits::default()).unwrap()
    }
}
