//! What a call would take of its task's tally and of budgets, and whether that is too much.

use super::Ladder;
use crate::case::Case;
use crate::facts::Amount;
use crate::ledger::{Account, Charge, Measure, period_start};
use crate::money::Total;
use crate::policy::{Budget, Effect};
use crate::time::Time;

impl Ladder<'_> {
    pub(super) fn charge(&self, case: &Case, budgets: &[&Budget]) -> Charge {
        let (facts, thresholds) = (&case.facts, &case.turn.policy.thresholds);
        let tally = |measure: Measure| {
            self.task.tally.total(&measure, Time(i64::MIN))
                + self.held(Account::Task(case.turn.task), measure)
        };
        let unpriced =
            case.declared.is_some_and(|action| action.effect == Effect::Pay && action.amount.is_none());
        let spend = facts.money().is_some_and(|money| {
            Total::from(money) + tally(Measure::Amount(money.currency.clone()))
                > thresholds.spend.of(&money.currency)
        });
        let count = facts.count.filter(|_| facts.is_counted());
        let bulk_max = case.declared.and_then(|action| action.bulk).unwrap_or(thresholds.bulk);
        Charge {
            money: facts.money().cloned(),
            count: count.map(|count| (facts.action.clone(), count)),
            budgets: budgets.iter().map(|budget| budget.name.clone()).collect(),
            spend: spend || unpriced,
            bulk: count.is_some_and(|count| {
                Total::from(count) + tally(Measure::Count(facts.action.clone())) > bulk_max.into()
            }),
        }
    }

    pub(super) fn is_over(&self, case: &Case, budget: &Budget) -> bool {
        let Some(Amount::Known(money)) = &case.facts.amount else { return true };
        let measure = Measure::Amount(money.currency.clone());
        let from = period_start(budget.per, &case.turn.policy.timezone, self.now);
        let ran =
            self.budgets.get(&budget.name).map(|ledger| ledger.total(&measure, from)).unwrap_or_default();
        Total::from(money) + ran + self.held(Account::Budget(budget.name.clone()), measure)
            > budget.limit.of(&money.currency)
    }

    fn held(&self, account: Account, measure: Measure) -> Total {
        let key = (account, measure);
        self.held.get(&key) - self.own.get(&key) + self.planned.get(&key)
    }
}
