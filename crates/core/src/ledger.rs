//! What calls take of tallies and budgets: what ran is in a [`Ledger`], what waits in [`Holds`].

use foldhash::HashMap;
use jiff::ToSpan;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::Name;
use crate::digest::Digest;
use crate::money::{Currency, Money, Total};
use crate::policy::Period;
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Measure {
    Amount(Currency),
    /// Of one action.
    Count(Name),
}

/// What one call takes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub money: Option<Money>,
    /// Its action and count, if it counts toward `bulk`.
    pub count: Option<(Name, u64)>,
    pub budgets: Vec<Name>,
    /// It asked for `spend`, so its amount is left out of the tally.
    pub spend: bool,
    /// It asked for `bulk`, so its count is left out of the tally.
    pub bulk: bool,
}

impl Charge {
    fn amount(&self) -> Option<(Measure, Total)> {
        self.money.as_ref().map(|money| (Measure::Amount(money.currency.clone()), money.into()))
    }

    /// Its amount and its count, each with whether it is left out of the tally.
    pub(crate) fn measures(&self) -> impl Iterator<Item = (Measure, Total, bool)> {
        let amount = self.amount().map(|(measure, total)| (measure, total, self.spend));
        let count =
            self.count.clone().map(|(action, count)| (Measure::Count(action), count.into(), self.bulk));
        amount.into_iter().chain(count)
    }

    pub(crate) fn tallied(&self) -> impl Iterator<Item = (Measure, Total)> {
        self.measures().filter(|(.., left_out)| !left_out).map(|(measure, total, _)| (measure, total))
    }

    pub(crate) fn budgeted(&self) -> impl Iterator<Item = (&Name, Measure, Total)> {
        self.budgets
            .iter()
            .filter_map(|budget| self.amount().map(|(measure, total)| (budget, measure, total)))
    }

    /// The same charge, with nothing left out of the tally.
    pub(crate) fn whole(&self) -> Charge {
        Charge { spend: false, bulk: false, ..self.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Account {
    Task(Digest),
    Budget(Name),
}

#[derive(Default)]
pub(crate) struct Holds(HashMap<(Account, Measure), Total>);

impl Holds {
    pub fn get(&self, key: &(Account, Measure)) -> Total {
        self.0.get(key).copied().unwrap_or_default()
    }

    /// Holds `charge` in its budgets, and in the tally of `task` if there is one.
    pub fn add(&mut self, charge: &Charge, task: Option<Digest>) {
        self.adjust(charge, task, |held, total| held + total);
    }

    pub fn remove(&mut self, charge: &Charge, task: Option<Digest>) {
        self.adjust(charge, task, |held, total| held - total);
    }

    fn adjust(&mut self, charge: &Charge, task: Option<Digest>, change: fn(Total, Total) -> Total) {
        let tally =
            charge.tallied().filter_map(|(measure, total)| Some((Account::Task(task?), measure, total)));
        let budgets = charge
            .budgeted()
            .map(|(budget, measure, total)| (Account::Budget(budget.clone()), measure, total));
        for (account, measure, total) in tally.chain(budgets) {
            let key = (account, measure);
            match change(self.get(&key), total) {
                held if held == Total::default() => self.0.remove(&key),
                held => self.0.insert(key, held),
            };
        }
    }
}

/// Totals of what ran, oldest first. Calls close in time share an entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger(Vec<Entry>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    measure: Measure,
    total: Total,
    /// The event of its first call, and the time of its last.
    seq: u64,
    at: Time,
}

impl Ledger {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn total(&self, measure: &Measure, from: Time) -> Total {
        self.0
            .iter()
            .filter(|entry| entry.at >= from && entry.measure == *measure)
            .map(|entry| entry.total)
            .sum()
    }

    /// Adds the call of event `seq`, to the latest entry if that was added to at or after `share_from`.
    pub fn add(&mut self, measure: Measure, total: Total, seq: u64, now: Time, share_from: Time) {
        match self.0.iter_mut().rfind(|entry| entry.measure == measure) {
            Some(entry) if entry.at >= share_from => (entry.total, entry.at) = (entry.total + total, now),
            _ => self.0.push(Entry { measure, total, seq, at: now }),
        }
    }

    /// Takes the call of event `seq` out again, if it still counts.
    pub fn give_back(&mut self, measure: &Measure, total: Total, seq: u64) {
        if let Some(entry) = self.0.iter_mut().rfind(|entry| entry.measure == *measure && entry.seq <= seq) {
            entry.total = entry.total - total;
        }
    }

    pub fn forget(&mut self, measure: &Measure) {
        self.0.retain(|entry| entry.measure != *measure);
    }

    /// Keeps the entries whose last call passes `test`.
    pub fn keep(&mut self, test: impl Fn(Time) -> bool) {
        self.0.retain(|entry| test(entry.at));
    }
}

/// When the calendar period that holds `now` began. Past the calendar's end, everything counts.
pub(crate) fn period_start(period: Period, zone: &TimeZone, now: Time) -> Time {
    let today = zone.to_datetime(now.timestamp()).date();
    let first = match period {
        Period::Day => today,
        Period::Week => today.saturating_sub(today.weekday().to_monday_zero_offset().days()),
        Period::Month => today.first_of_month(),
    };
    zone.to_timestamp(first.into()).map_or(Time(i64::MIN), Time::from)
}
