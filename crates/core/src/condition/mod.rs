//! `when` conditions: CEL expressions, checked when the policy is compiled and evaluated for a call.
//!
//! An evaluation that fails, or that would do more than a bounded amount of work, gives no answer.

mod library;
mod prepare;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelNull, CelString, CelTimestamp, CelUInt,
};
use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use cel::parser::PrattParser;
use cel::{Context, IdedExpr};
use serde_json::{Map, Value};

use self::library::{ENV, Pattern};
use crate::time::Time;

const TEXT_BYTES_MAX: usize = 4096;
const BRACKETS_MAX: u16 = 24;

/// A checked expression. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Condition(Arc<Parsed>);

#[derive(Debug)]
struct Parsed {
    text: String,
    expression: IdedExpr,
    patterns: Vec<Pattern>,
}

impl Condition {
    pub fn parse(text: &str) -> Result<Condition, String> {
        if text.len() > TEXT_BYTES_MAX {
            return Err(format!(
                "the condition is longer than {TEXT_BYTES_MAX} bytes; split it into several"
            ));
        }
        let parsed = PrattParser::new().max_recursion_depth(BRACKETS_MAX).parse(text);
        let mut expression = parsed.map_err(|failure| match failure.errors.first() {
            Some(error) => format!("not valid CEL at column {}: {}", error.pos.1, error.msg),
            None => "not valid CEL".to_owned(),
        })?;
        let patterns = prepare::prepare(&mut expression)?;
        Ok(Condition(Arc::new(Parsed { text: text.to_owned(), expression, patterns })))
    }

    /// As it was written.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// Whether it may read this argument: it names it, or uses `args` in any other way than to name one.
    pub(crate) fn may_read(&self, argument: &str) -> bool {
        self.text().match_indices("args").any(|(at, word)| {
            let is_end = |c: char| !c.is_alphanumeric() && c != '_';
            let Some(rest) = self.text()[at + word.len()..].strip_prefix('.') else { return true };
            let (name, rest) = rest.split_at(rest.find(is_end).unwrap_or(rest.len()));
            name == argument || name.is_empty() || rest.trim_start().starts_with('(')
        })
    }
}

/// What a condition can read of a call.
#[derive(Clone, Copy, Debug)]
pub struct Scope<'a> {
    pub args: &'a Value,
    pub action: &'a str,
    pub agent: &'a str,
    pub requester: &'a str,
    pub origin: &'a str,
    pub project: Option<&'a str>,
    pub channel: Option<&'a str>,
    pub count: Option<u64>,
    pub now: Time,
}

/// Evaluates any number of conditions for one call. Making one costs nothing.
pub struct Evaluator<'a> {
    scope: Scope<'a>,
    /// Converted when a condition first reads a list or a map.
    args: OnceLock<CelMap<'a>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(scope: Scope<'a>) -> Self {
        Evaluator { scope, args: OnceLock::new() }
    }

    /// `None` if the evaluation failed, or gave something other than true or false.
    pub fn eval(&self, condition: &Condition) -> Option<bool> {
        let variables = Variables { call: self, patterns: &condition.0.patterns };
        let mut context = Context::with_env(Arc::clone(&ENV));
        context.set_variable_resolver(&variables);
        // Arguments reach the library's parsers and arithmetic, where a panic is one more way to fail.
        let resolve =
            || catch_unwind(AssertUnwindSafe(|| context.resolve(&condition.0.expression).ok())).ok()?;
        match library::metered(resolve)?? {
            cel::Value::Bool(answer) => Some(answer),
            _ => None,
        }
    }

    fn args(&self) -> Option<&CelMap<'a>> {
        let members = self.scope.args.as_object()?;
        Some(self.args.get_or_init(|| convert_members(members)))
    }

    fn argument<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        match self.scope.args.get(name)? {
            Value::Array(_) | Value::Object(_) => {
                let args: &CelMap<'b> = self.args()?;
                args.as_indexer()?.get(&CelString::from(name)).ok()
            }
            scalar => Some(CowVal::Owned(convert(scalar))),
        }
    }
}

struct Variables<'b, 'a> {
    call: &'b Evaluator<'a>,
    patterns: &'b [Pattern],
}

impl VariableResolver for Variables<'_, '_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        if let Some(argument) = name.strip_prefix(prepare::ARGUMENT) {
            // CEL offers `a.b` as one name before it selects `b` from `a`; a key "a.b" must not answer.
            return if argument.contains('.') { None } else { self.call.argument(argument) };
        }
        let scope = &self.call.scope;
        let text = |text: &'b str| CowVal::owned(CelString::from(text));
        Some(match name {
            "args" => CowVal::Borrowed(self.call.args()?),
            "action" => text(scope.action),
            "agent" => text(scope.agent),
            "requester" => text(scope.requester),
            "origin" => text(scope.origin),
            "project" => text(scope.project.unwrap_or_default()),
            "channel" => text(scope.channel.unwrap_or_default()),
            "count" => CowVal::owned(CelInt::from(i64::try_from(scope.count?).ok()?)),
            "now" => {
                let now = chrono::DateTime::from_timestamp_millis(scope.now.0)?;
                CowVal::owned(CelTimestamp::from(now.fixed_offset()))
            }
            _ => {
                let index: usize = name.strip_prefix(prepare::PATTERN)?.parse().ok()?;
                CowVal::Borrowed(self.patterns.get(index)?)
            }
        })
    }
}

fn convert<'a>(value: &'a Value) -> Box<dyn Val + 'a> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(value) => Box::new(CelBool::from(*value)),
        Value::Number(number) => convert_number(number.as_str()),
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) => Box::new(CelList::from(items.iter().map(convert).collect::<Vec<_>>())),
        Value::Object(members) => Box::new(convert_members(members)),
    }
}

fn convert_number(digits: &str) -> Box<dyn Val> {
    if let Ok(int) = digits.parse::<i64>() {
        Box::new(CelInt::from(int))
    } else if let Ok(uint) = digits.parse::<u64>() {
        Box::new(CelUInt::from(uint))
    } else {
        Box::new(CelDouble::from(digits.parse().unwrap_or(f64::NAN)))
    }
}

fn convert_members(members: &Map<String, Value>) -> CelMap<'_> {
    let members = members.iter().map(|(key, value)| (key.as_str().into(), convert(value)));
    CelMap::from(members.collect::<std::collections::HashMap<_, _>>())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn scope(args: &Value) -> Scope<'_> {
        Scope {
            args,
            action: "mail.send",
            agent: "inbox",
            requester: "maya",
            origin: "direct",
            project: Some("home"),
            channel: None,
            count: None,
            now: "2030-01-07T09:00:00Z".parse::<jiff::Timestamp>().unwrap().into(),
        }
    }

    fn eval(text: &str, args: &Value) -> Option<bool> {
        Evaluator::new(scope(args)).eval(&Condition::parse(text).unwrap())
    }

    #[test]
    fn a_condition_is_true_false_or_fails() {
        let args = r#"{"amount": 29.5, "n": 1.0, "big": 9007199254740993, "to": ["A@x.example", "b@y.example"],
            "o": {"k": 1}, "o.k": 2, "o.z": 3, "s": "Hi", "nothing": null, "re": "^H"}"#;
        let args: Value = serde_json::from_str(args).unwrap();
        let cases = [
            ("args.amount < 30 && 29 < args.amount", Some(true)),
            ("args.n == 1 && args.n in [1, 2] && args.o.k == 1.0", Some(true)),
            ("args.big == 9007199254740992", Some(false)),
            ("args.missing < 30", None),
            ("args.missing < 30 || true", Some(true)),
            ("args.s < 30", None),
            ("args.s", None),
            ("args.nothing == null", Some(true)),
            (
                "has(args.s) && has(args.o.k) && !has(args.o.z) && !has(args.missing) && 's' in args",
                Some(true),
            ),
            ("args.o.z == 3", None),
            ("args['o.k'] == 2 && args.to[1] == 'b@y.example'", Some(true)),
            ("args.to.all(to, to.endsWith('.example')) && size(args.to) == 2", Some(true)),
            ("args.to.exists_one(to, to.lowerAscii().matches('^a@'))", Some(true)),
            ("args.to.map(to, to.split('@')[1]).filter(d, d != 'x.example') == ['y.example']", Some(true)),
            ("matches(args.s, 'i$') && args.s.matches(args.re) && !args.s.matches('x')", Some(true)),
            ("args.n.matches('1')", None),
            ("type(args.s) == string", Some(true)),
            ("[action, agent, requester, origin] == ['mail.send', 'inbox', 'maya', 'direct']", Some(true)),
            ("project + channel == 'home'", Some(true)),
            ("count > 0", None),
            ("now.getHours('Europe/Berlin') == 10 && now < timestamp('2030-02-01T00:00:00Z')", Some(true)),
            ("1 / 0 == 1", None),
        ];
        for (text, want) in cases {
            assert_eq!(eval(text, &args), want, "{text}");
        }
        let counted = Evaluator::new(Scope { count: Some(3), ..scope(&args) });
        assert_eq!(counted.eval(&Condition::parse("count + 1 == 4").unwrap()), Some(true));
    }

    #[test]
    fn a_mistake_is_refused_with_its_cause() {
        let cases = [
            ("arg.n < 3", "did you mean `args`?"),
            ("args.s.endswith('a')", "did you mean `endsWith`?"),
            ("endsWith(args.s, 'a')", "`endsWith` is not called like this"),
            ("args.l.all(x, y > 1)", "unknown variable `y`"),
            ("args.l.all(x, true) && x", "unknown variable `x`"),
            ("args.l.all(args, args.n > 1)", "another name"),
            ("args.l.all(x)", "`all` is not called like this"),
            ("args.s.matches('(')", "regular expression"),
            ("args.n = 3", "not valid CEL"),
            ("Message{a: 1}", "message"),
            ("", "not valid CEL"),
        ];
        for (text, cause) in cases {
            let error = Condition::parse(text).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn nesting_up_to_the_limit_fits_a_small_stack_and_the_rest_is_refused() {
        let shapes = [
            ("(", ")"),
            ("[", "]"),
            ("{1:", "}"),
            ("dyn(", ")"),
            ("", "+1"),
            ("", ".a"),
            ("", "[0]"),
            ("", ".trim()"),
            ("true?1:", ""),
            ("!(", ")"),
            ("[1].all(x,", ")"),
            ("", ".map(x,x)"),
        ];
        let run = move || {
            for (open, close) in shapes {
                let nested = |depth| format!("{}args{}", open.repeat(depth), close.repeat(depth));
                let accepted = (1..64).filter_map(|depth| Condition::parse(&nested(depth)).ok());
                let evaluated = accepted.map(|condition| Evaluator::new(scope(&json!({}))).eval(&condition));
                assert!(evaluated.collect::<Vec<_>>().len() >= 10, "{open}{close}");
                let longest = (TEXT_BYTES_MAX - 4) / (open.len() + close.len());
                assert!(open == "(" || Condition::parse(&nested(longest)).is_err(), "{open}{close}");
                assert!(Condition::parse(&nested(longest + 1)).is_err(), "{open}{close}");
            }
        };
        std::thread::Builder::new().stack_size(1 << 20).spawn(run).unwrap().join().unwrap();
    }

    #[test]
    fn work_is_bounded() {
        let args =
            json!({"l": (0..10_000).collect::<Vec<_>>(), "s": "a".repeat(1 << 20), "limit": {"n": 10_000}});
        let cases = [
            ("args.l.all(x, x < args.limit.n)".to_owned(), Some(true)),
            ("args.l.all(x, args.l.all(y, true))".to_owned(), None),
            ("args.l.map(x, args.s).size() > 0 || true".to_owned(), None),
            (format!("['a']{}.size() == 1", ".map(a, a + a + a + a + a + a + a + a)".repeat(12)), None),
            (format!("[{}].size() > 0", "args.s, ".repeat(100)), None),
        ];
        for (text, want) in cases {
            assert_eq!(eval(&text, &args), want, "{text}");
        }
    }
}
