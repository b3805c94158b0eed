//! What a verdict says beside its reasons: the rules' notes, and what is amiss with the call.

use super::Judgement;
use crate::call::connector;
use crate::case::Case;
use crate::facts::Form;
use crate::policy::Verdict;
use crate::reason::distinct;

/// Of an undeclared action's name, only so much is compared.
const COMPARED_BYTES_MAX: usize = 64;

pub fn remarks(case: &Case, judgement: &Judgement) -> Vec<String> {
    let (rules, facts) = (&case.turn.policy.rules, &case.facts);
    let names = distinct(judgement.deciding().flat_map(|ruling| &ruling.rules));
    let found =
        names.into_iter().filter_map(|name| rules.binary_search_by_key(&name, |rule| &rule.name).ok());
    let mut remarks: Vec<String> = found.filter_map(|position| rules[position].note.clone()).collect();
    if judgement.verdict != Verdict::Allow {
        remarks.extend(facts.unreadable.iter().map(|fact| format!("Its {fact} could not be read.")));
        if facts.parts.iter().any(|part| part.form == Form::Unreadable) {
            remarks.push("A part of its shell line could not be read.".to_owned());
        }
        remarks.extend(nearest_action(case).map(|name| format!("The nearest declared action is `{name}`.")));
    }
    remarks
}

/// For an action that its connector does not declare.
fn nearest_action<'a>(case: &Case<'a>) -> Option<&'a str> {
    let action = case.declared.is_none().then_some(&case.call.action)?;
    let typed = action[..action.floor_char_boundary(COMPARED_BYTES_MAX)].to_lowercase();
    let declared = case.turn.policy.actions.keys().map(|name| name.as_str());
    declared
        .filter(|name| connector(name).eq_ignore_ascii_case(connector(action)))
        .min_by_key(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), *name))
}
