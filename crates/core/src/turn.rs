//! A context read against the policy: who acts for whom, from where, and on which level.

use std::cell::OnceCell;

use foldhash::HashSet;

use crate::call::{Context, invalid, masked};
use crate::digest::{Digest, HashKey};
use crate::path::{Path, Place};
use crate::policy::{Agent, Level, Origin, Person, Policy, Routine, Verdict};
use crate::recipient::Recipient;
use crate::time::Time;
use crate::{Name, Reason, Result};

pub struct Turn<'a> {
    pub policy: &'a Policy,
    pub context: &'a Context,
    pub agent_name: &'a Name,
    pub agent: &'a Agent,
    pub requester_name: &'a Name,
    pub requester: &'a Person,
    pub origin: Origin,
    /// Only while the call brings the instructions that it pins.
    pub routine: Option<(&'a Name, &'a Routine)>,
    pub level: Level,
    pub place: Place,
    /// Names the task, or the agent's task-less calls.
    pub task: Digest,
    folders: OnceCell<Vec<Path>>,
    thread: OnceCell<HashSet<Recipient>>,
}

impl<'a> Turn<'a> {
    pub fn new(policy: &'a Policy, agent: &str, context: &'a Context, key: &HashKey) -> Result<Turn<'a>> {
        let unknown =
            |what: &str, name: &str| invalid(format!("the policy has no {what} `{}`", masked(name)));
        let (agent_name, agent) =
            policy.agents.get_key_value(agent).ok_or_else(|| unknown("agent", agent))?;
        let requester_name = context.requester.as_ref().unwrap_or(&agent.keeper);
        let requester = policy.people.get(requester_name).ok_or_else(|| unknown("person", requester_name))?;
        let for_keeper = *requester_name == agent.keeper;
        if !for_keeper && !agent.shared {
            return Err(invalid(format!("`{agent_name}` is not shared, so it acts only for its keeper")));
        }
        let named = context.routine.as_ref().map(|name| match policy.routines.get_key_value(name) {
            Some(entry) if entry.1.agent == *agent_name => Ok(entry),
            _ => Err(invalid(format!("`{agent_name}` has no routine `{}`", masked(name)))),
        });
        let named = named.transpose()?;
        let routine = named.filter(|(_, routine)| {
            routine
                .instructions
                .as_deref()
                .is_none_or(|pinned| context.instructions.as_deref() == Some(pinned))
        });
        let origin = match context.origin {
            _ if routine.is_some() => Origin::Routine,
            Some(origin) if named.is_none() && origin != Origin::Routine => origin,
            _ => Origin::Other,
        };
        let level = match (routine, origin) {
            (Some((_, routine)), _) => routine.level.unwrap_or(agent.level).min(Level::Full),
            (_, Origin::Direct) if for_keeper => agent.level,
            (_, Origin::Phone) if for_keeper && agent.trust_phone => agent.level.min(Level::Full),
            _ => agent.level.min(Level::Auto),
        };
        let task = match &context.task {
            Some(task) => key.hash("task").text(requester_name).text(task),
            None => key.hash("no task").text(agent_name),
        };
        Ok(Turn {
            policy,
            context,
            agent_name,
            agent,
            requester_name,
            requester,
            origin,
            routine,
            level,
            place: Place::new(context.cwd.as_deref(), context.home.as_deref()),
            task: task.finish(),
            folders: OnceCell::new(),
            thread: OnceCell::new(),
        })
    }

    pub fn is_frozen(&self) -> bool {
        self.agent.frozen || self.requester.disabled
    }

    /// Whether what would ask for `reasons` is allowed instead. A plan is the only way out of plan mode,
    /// so it still asks.
    pub fn observes(&self, reasons: &[Reason], now: Time) -> bool {
        self.agent.observe_until.is_some_and(|until| now < until)
            && !reasons
                .iter()
                .any(|reason| matches!(reason, Reason::Secret | Reason::Identity | Reason::PlanMode))
    }

    /// What a call that asks for `reasons` gets in place of a card, if anything.
    pub fn instead_of_asking(
        &self,
        reasons: &[Reason],
        now: Time,
        has_no_approver: impl FnOnce() -> bool,
    ) -> Option<(Verdict, Reason)> {
        match () {
            () if self.observes(reasons, now) => Some((Verdict::Allow, Reason::Observed)),
            () if self.context.unattended => Some((Verdict::Deny, Reason::CannotWait)),
            () => has_no_approver().then_some((Verdict::Deny, Reason::NoApprover)),
        }
    }

    pub fn is_in_folders(&self, path: &Path) -> bool {
        let folders = self.folders.get_or_init(|| {
            let from_home = Place::new(None, self.context.home.as_deref());
            self.agent.folders.iter().map(|folder| Path::resolve(folder, &from_home)).collect()
        });
        folders.iter().any(|folder| path.is_within(folder))
    }

    pub fn knows(&self, recipient: &Recipient) -> bool {
        let thread =
            || self.context.thread.iter().flat_map(|entry| Recipient::parse(entry)).flatten().collect();
        self.policy.known.covers(recipient) || self.thread.get_or_init(thread).contains(recipient)
    }
}
