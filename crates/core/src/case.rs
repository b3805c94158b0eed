//! One call, ready to be judged: its turn, its facts, and the digests that stand for its unmasked values.

use std::borrow::Cow;
use std::cell::{LazyCell, OnceCell};

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::call::{Call, Given};
use crate::digest::{Digest, HashKey};
use crate::draft::Shown;
use crate::facts::{Facts, Part};
use crate::mask::{self, Keep};
use crate::policy::{Action, Effect};
use crate::select::Subject;
use crate::time::Time;
use crate::turn::Turn;
use crate::{Limits, Result};

pub struct Case<'a> {
    pub turn: &'a Turn<'a>,
    pub call: &'a Call,
    pub declared: Option<&'a Action>,
    pub facts: Facts,
    /// Stands for the action and its arguments, whoever asks.
    pub content: Digest,
    pub commands: OnceCell<Vec<CommandMark>>,
    pub key: &'a HashKey,
    same: OnceCell<Digest>,
    /// Its masked arguments, if any are.
    masked: OnceCell<Option<Value>>,
}

/// Stands for one command of a shell line in grants and refusals.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CommandMark {
    pub exact: Digest,
    /// Its program and subcommand, if it can widen.
    pub similar: Option<Digest>,
}

impl<'a> Case<'a> {
    pub fn new(turn: &'a Turn<'a>, call: &'a Call, key: &'a HashKey, limits: &Limits) -> Result<Case<'a>> {
        Ok(Case { masked: OnceCell::new(), ..Case::logged(turn, call, key, limits)? }.identified())
    }

    /// A call from the log, which is masked already. No refusal or card matches it until it is identified.
    pub fn logged(turn: &'a Turn<'a>, call: &'a Call, key: &'a HashKey, limits: &Limits) -> Result<Case<'a>> {
        let declared = turn.policy.actions.get(&call.action);
        let facts = Facts::read(call, declared, &turn.place, limits.parts)?;
        let (content, commands, same) = Default::default();
        Ok(Case { turn, call, declared, facts, content, commands, key, same, masked: OnceCell::from(None) })
    }

    pub fn identified(mut self) -> Case<'a> {
        self.content = self.key.hash("content").text(&self.call.action).json(&self.call.args).finish();
        self
    }

    /// A card's call. If it was masked, its facts and digests are those of the unmasked one.
    pub fn stored(
        turn: &'a Turn<'a>,
        call: &'a Call,
        shown: &Shown,
        key: &'a HashKey,
        limits: &Limits,
    ) -> Result<Case<'a>> {
        let case = Case::new(turn, call, key, limits)?;
        if !shown.masked {
            return Ok(case);
        }
        Ok(Case {
            facts: shown.facts.clone(),
            content: shown.content,
            commands: shown.commands.clone().into(),
            ..case
        })
    }

    /// What "the same call" means. Stored, so its encoding never changes.
    pub fn same(&self) -> Digest {
        *self.same.get_or_init(|| self.hash_same())
    }

    fn hash_same(&self) -> Digest {
        let (turn, given) = (self.turn, &self.call.given);
        let amount = given.amount.as_deref().map(|text| {
            crate::money::plain_decimal(text)
                .map_or_else(|| text.to_owned(), |amount| amount.normalize().to_string())
        });
        let hasher = (self.key.hash("call").digest(self.content).digest(turn.task))
            .text(turn.agent_name)
            .text(turn.requester_name)
            .optional(turn.context.cwd.as_deref())
            .optional(turn.context.home.as_deref())
            .flag(turn.context.editable)
            .optional(amount.as_deref())
            .optional(given.currency.as_deref());
        given.to.iter().fold(hasher, |hasher, to| hasher.text(to)).finish()
    }

    pub fn command_marks(&self) -> &[CommandMark] {
        self.commands.get_or_init(|| {
            let mark = |command: &crate::shell::Command| CommandMark {
                exact: self.key.hash("command").text(&command.text()).finish(),
                similar: command.similar().map(|pattern| self.key.hash("similar").text(&pattern).finish()),
            };
            self.facts.commands.iter().map(mark).collect()
        })
    }

    pub fn subject(&self, tainted: bool, now: Time) -> Subject<'_> {
        let turn = self.turn;
        Subject {
            agent: turn.agent_name,
            requester: turn.requester_name,
            person: Some(turn.requester),
            origin: turn.origin,
            context: turn.context,
            place: &turn.place,
            tainted,
            facts: &self.facts,
            args: &self.call.args,
            now,
        }
    }

    pub fn masked_args(&self) -> &Value {
        let redact = self.declared.map_or(&[][..], |action| &action.redact);
        let mask = || self.with_keep(|keep| mask::mask_args(&self.call.args, redact, keep));
        self.masked.get_or_init(mask).as_ref().unwrap_or(&self.call.args)
    }

    pub fn masked_given(&self) -> Cow<'_, Given> {
        let mut given = Cow::Borrowed(&self.call.given);
        if *given != Given::default() {
            let Given { amount, currency, to } = given.to_mut();
            self.with_keep(|keep| {
                for text in amount.iter_mut().chain(currency).chain(to) {
                    *text = mask::mask_text(text, keep).into_owned();
                }
            });
        }
        given
    }

    pub fn masked_facts(&self) -> Facts {
        let commands = self.with_keep(|keep| {
            let mask = |text: &str| mask::mask_text(text, keep).into_owned();
            self.facts.commands.iter().map(|command| command.masked(&mask)).collect()
        });
        Facts { commands, ..self.facts.clone() }
    }

    /// A mask never hides a recipient, an amount, a path or a program.
    fn with_keep<T>(&self, masking: impl FnOnce(Keep) -> T) -> T {
        let facts = &self.facts;
        let shown = LazyCell::new(|| {
            let texts = (facts.recipients().map(ToString::to_string))
                .chain(facts.paths().map(ToString::to_string))
                .chain(facts.commands.iter().map(|command| command.program().to_owned()))
                .chain(
                    facts
                        .money()
                        .into_iter()
                        .flat_map(|money| [money.amount.to_string(), money.amount.mantissa().to_string()]),
                );
            let pieces = |text: String| {
                let lower = text.to_lowercase();
                lower.split(['/', '\\', '@']).map(str::to_owned).chain([lower.clone()]).collect::<Vec<_>>()
            };
            texts.flat_map(pieces).collect::<HashSet<String>>()
        });
        masking(&|text| shown.contains(&text.to_lowercase()))
    }
}

/// What a refusal of this part reaches: its recipient, its path and its command.
pub fn refusal_targets(part: &Part, commands: &[CommandMark], key: &HashKey) -> impl Iterator<Item = Digest> {
    let recipient = part.recipient.as_ref().map(|to| key.hash("to").text(&to.folded()).finish());
    let path = part.path.as_ref().map(|path| key.hash("path").text(&path.folded()).finish());
    let command = part.command.and_then(|index| commands.get(index)).map(|mark| mark.exact);
    [recipient, path, command].into_iter().flatten()
}

/// The digest of the part's program and subcommand, if a grant for it can widen.
pub fn similar_mark(part: &Part, commands: &[CommandMark]) -> Option<Digest> {
    commands.get(part.command?)?.similar.filter(|_| part.effect == Effect::Execute)
}
