//! How much of each budget is used.

use super::Tenant;
use crate::ledger::{Account, Measure, period_start};
use crate::money::{Money, Total};
use crate::policy::Budget;

/// One currency of a budget, in the present period.
pub struct BudgetUse<'a> {
    pub budget: &'a Budget,
    pub limit: &'a Money,
    pub ran: Total,
    /// By open cards.
    pub held: Total,
}

impl Tenant {
    pub fn budget_use(&self) -> impl Iterator<Item = BudgetUse<'_>> {
        self.policy.budgets.iter().flat_map(move |budget| {
            let from = period_start(budget.per, &self.policy.timezone, self.now);
            budget.limit.0.iter().map(move |limit| {
                let measure = Measure::Amount(limit.currency.clone());
                let ran = self.budgets.get(&budget.name).map(|ledger| ledger.total(&measure, from));
                let held = self.open.held.get(&(Account::Budget(budget.name.clone()), measure));
                BudgetUse { budget, limit, ran: ran.unwrap_or_default(), held }
            })
        })
    }
}
