//! Matches selectors against the parts of one call.
//!
//! Whatever does not depend on the part is worked out once a call, and whatever depends only on
//! its command once a command, so the cost follows the size of the call.

use std::cell::{Cell, OnceCell, RefCell};

use foldhash::HashMap;
use serde_json::Value;

use crate::call::{Context, names_action};
use crate::condition::{Evaluator, Scope};
use crate::facts::{Facts, Form, Part};
use crate::path::{Match, Path, Place};
use crate::policy::{Origin, Person, Selector};
use crate::shell::Command;
use crate::time::Time;

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub agent: &'a str,
    pub requester: &'a str,
    /// `None` once the requester has left the policy.
    pub person: Option<&'a Person>,
    pub origin: Origin,
    pub context: &'a Context,
    pub place: &'a Place,
    pub tainted: bool,
    pub facts: &'a Facts,
    pub args: &'a Value,
    pub now: Time,
}

/// Results by the address of their selector.
type Memo = RefCell<HashMap<*const Selector, Match>>;

pub struct Matcher<'a> {
    pub subject: Subject<'a>,
    evaluator: OnceCell<Evaluator<'a>>,
    conditions: Memo,
    /// Which command `patterns` and `words` are for.
    command: Cell<Option<usize>>,
    patterns: Memo,
    words: Memo,
    tests: Cell<usize>,
}

impl<'a> Matcher<'a> {
    pub fn new(subject: Subject<'a>) -> Self {
        Matcher {
            subject,
            evaluator: OnceCell::new(),
            conditions: Memo::default(),
            command: Cell::new(None),
            patterns: Memo::default(),
            words: Memo::default(),
            tests: Cell::new(0),
        }
    }

    /// How many tests were made since this was last asked.
    pub fn take_tests(&self) -> usize {
        self.tests.take()
    }

    /// Matches as tightenings do. `Maybe` is a `when` that failed, or a path that might be the one.
    pub fn catches(&self, selector: &Selector, part: &Part) -> Match {
        let Subject { facts, place, .. } = self.subject;
        // Whatever tightens a shell line holds for its redirections too.
        let action = |pattern: &crate::Name| {
            names_action(pattern, facts.action_of(part)) || names_action(pattern, &facts.action)
        };
        let command = self.command_of(part);
        let fits = self.fits(selector, part)
            && any(&selector.action, action)
            && any(&selector.to, |set| part.recipient.as_ref().is_some_and(|to| set.catches(to)))
            && selector.command.as_ref().is_none_or(|patterns| {
                let test = |command| certain(patterns.iter().any(|pattern| pattern.catches(command)));
                command.is_some_and(|command| once(&self.patterns, selector, || test(command)) == Match::Yes)
            });
        if !fits {
            return Match::No;
        }
        let path = selector.path.as_ref().map_or(Match::Yes, |patterns| {
            let reach = |path: &Path| {
                self.tests.set(self.tests.get() + patterns.len());
                patterns.iter().map(|pattern| pattern.catches(path, place)).max().unwrap_or(Match::No)
            };
            let words = |command: &Command| {
                once(&self.words, selector, || command.paths().map(reach).max().unwrap_or(Match::No))
            };
            part.path.as_ref().map_or(Match::No, reach).max(command.map_or(Match::No, words))
        });
        if path == Match::No { path } else { path.min(self.condition(selector)) }
    }

    /// Matches as loosenings do: only what is certain, and only as written.
    pub fn covers(&self, selector: &Selector, part: &Part) -> bool {
        let Subject { facts, place, .. } = self.subject;
        let command = self.command_of(part);
        self.fits(selector, part)
            && any(&selector.action, |pattern| names_action(pattern, facts.action_of(part)))
            && any(&selector.to, |set| part.recipient.as_ref().is_some_and(|to| set.covers(to)))
            && any(&selector.command, |pattern| command.is_some_and(|command| pattern.covers(command)))
            && any(&selector.path, |pattern| {
                part.path.as_ref().is_some_and(|path| pattern.covers(path, place))
            })
            && self.condition(selector) == Match::Yes
    }

    /// The keys that match alike in both directions.
    fn fits(&self, selector: &Selector, part: &Part) -> bool {
        self.tests.set(self.tests.get() + 1);
        let Subject { agent, requester, person, origin, context, tainted, facts, now, .. } = self.subject;
        let amount = facts.amount.as_ref();
        let has_effect = part.form != Form::Wrapper || part.path.is_some();
        any(&selector.agent, |name| name == agent)
            && any(&selector.origin, |listed| *listed == origin)
            && any(&selector.project, |label| context.project.as_ref() == Some(label))
            && any(&selector.channel, |label| context.channel.as_ref() == Some(label))
            && any(&selector.effect, |effect| *effect == part.effect && has_effect)
            && any(&selector.requester, |who| person.is_some_and(|person| who.includes(requester, person)))
            && selector.tainted.is_none_or(|wanted| wanted == tainted)
            && selector.until.is_none_or(|until| now < until)
            && selector.over.as_ref().is_none_or(|limit| amount.is_some_and(|amount| amount.exceeds(limit)))
            && selector.up_to.as_ref().is_none_or(|limit| amount.is_some_and(|amount| !amount.exceeds(limit)))
    }

    fn command_of(&self, part: &Part) -> Option<&'a Command> {
        if self.command.replace(part.command) != part.command {
            self.patterns.borrow_mut().clear();
            self.words.borrow_mut().clear();
        }
        self.subject.facts.command_of(part)
    }

    fn condition(&self, selector: &Selector) -> Match {
        let Some(condition) = &selector.when else { return Match::Yes };
        let evaluator = self.evaluator.get_or_init(|| {
            let Subject { agent, requester, origin, context, facts, args, now, .. } = self.subject;
            Evaluator::new(Scope {
                args,
                action: &facts.action,
                agent,
                requester,
                origin: origin.into(),
                project: context.project.as_deref(),
                channel: context.channel.as_deref(),
                count: facts.count,
                now,
            })
        });
        once(&self.conditions, selector, || evaluator.eval(condition).map_or(Match::Maybe, certain))
    }
}

/// Whether a key was not given, or one of its items passes.
fn any<T>(items: &Option<Vec<T>>, test: impl FnMut(&T) -> bool) -> bool {
    items.as_ref().is_none_or(|items| items.iter().any(test))
}

fn once(memo: &Memo, selector: &Selector, test: impl FnOnce() -> Match) -> Match {
    *memo.borrow_mut().entry(selector).or_insert_with(test)
}

fn certain(matches: bool) -> Match {
    if matches { Match::Yes } else { Match::No }
}
