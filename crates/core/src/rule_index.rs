//! Finds the few rules that could match a part, however many the policy has.
//!
//! Each rule is filed under the values of one of its keys: the key that it shares with the fewest others.

use foldhash::HashMap;

use crate::Name;
use crate::call::connector;
use crate::facts::Part;
use crate::policy::{Rule, Selector, Who};
use crate::reason::distinct;
use crate::select::Subject;

#[derive(Clone, Copy)]
enum Key {
    Action,
    Agent,
    Requester,
    Project,
    Channel,
    To,
    Program,
}

const KEYS: [Key; 7] =
    [Key::Action, Key::Agent, Key::Requester, Key::Project, Key::Channel, Key::To, Key::Program];

/// A rule is not filed under a long list, which many rules may share.
const RECIPIENTS_MAX: usize = 64;

#[derive(Default)]
pub struct RuleIndex {
    /// For each [`Key`], the rules under each value.
    filed: [HashMap<Name, Vec<usize>>; KEYS.len()],
    rest: Vec<usize>,
}

impl RuleIndex {
    pub fn new(rules: &[Rule]) -> RuleIndex {
        let choices: Vec<Vec<(usize, Vec<Name>)>> = rules
            .iter()
            .map(|rule| {
                KEYS.iter().filter_map(|&key| Some((key as usize, values(&rule.selector, key)?))).collect()
            })
            .collect();
        let mut sharing: HashMap<(usize, &Name), usize> = HashMap::default();
        for (key, values) in choices.iter().flatten() {
            values.iter().for_each(|value| *sharing.entry((*key, value)).or_default() += 1);
        }
        let crowd =
            |(key, values): &&(usize, Vec<Name>)| values.iter().map(|value| sharing[&(*key, value)]).max();
        let mut index = RuleIndex::default();
        for (rule, choices) in choices.iter().enumerate() {
            match choices.iter().min_by_key(crowd) {
                Some((key, values)) => {
                    values
                        .iter()
                        .for_each(|value| index.filed[*key].entry(value.clone()).or_default().push(rule));
                }
                None => index.rest.push(rule),
            }
        }
        index
    }

    /// The positions of every rule that might match, in order.
    pub fn candidates(&self, subject: &Subject, part: &Part) -> Vec<usize> {
        let (facts, context) = (subject.facts, subject.context);
        let (own, outer) = (facts.action_of(part), facts.action.as_str());
        let to = part.recipient.as_ref().map(|to| to.folded());
        let values = [
            (Key::Action, Some(own)),
            (Key::Action, Some(connector(own))),
            (Key::Action, (outer != own).then_some(outer)),
            (Key::Action, (outer != own).then(|| connector(outer))),
            (Key::Agent, Some(subject.agent)),
            (Key::Requester, Some(subject.requester)),
            (Key::Project, context.project.as_deref()),
            (Key::Channel, context.channel.as_deref()),
            (Key::To, to.as_deref()),
            (Key::To, to.as_deref().and_then(|to| Some(to.split_once('@')?.1))),
            (Key::Program, facts.command_of(part).map(|command| command.program())),
        ];
        let filed = values.into_iter().filter_map(|(key, value)| self.filed[key as usize].get(value?));
        distinct(filed.flatten().chain(&self.rest).copied())
    }
}

/// The values of `key` of which a matching part has one, if they can be listed.
fn values(selector: &Selector, key: Key) -> Option<Vec<Name>> {
    match key {
        Key::Action => selector.action.clone().filter(|actions| actions.iter().all(|action| action != "*")),
        Key::Agent => selector.agent.clone(),
        Key::Project => selector.project.clone(),
        Key::Channel => selector.channel.clone(),
        Key::Requester => {
            let name = |who: &Who| if let Who::Person(name) = who { Some(name.clone()) } else { None };
            selector.requester.as_ref()?.iter().map(name).collect()
        }
        Key::To => {
            let sets: Vec<_> = selector.to.as_ref()?.iter().map(|set| set.keys()).collect::<Option<_>>()?;
            let keys: Vec<Name> = sets.into_iter().flatten().take(RECIPIENTS_MAX + 1).cloned().collect();
            (keys.len() <= RECIPIENTS_MAX).then_some(keys)
        }
        Key::Program => {
            selector.command.as_ref()?.iter().map(|pattern| pattern.program().map(Name::from)).collect()
        }
    }
}
