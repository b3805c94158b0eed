//! Exact amounts, their currencies, and limits on them.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, Sub};
use std::str::FromStr;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, StrExt};

/// An ISO 4217 code or a unit of the tenant's own, in upper case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Currency(SmolStr);

impl Currency {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_iso(&self) -> bool {
        iso_currency::Currency::from_code(&self.0).is_some()
    }

    /// How many decimal places its minor unit has: 2 for USD, none for JPY or a unit of one's own.
    pub fn minor_digits(&self) -> u32 {
        iso_currency::Currency::from_code(&self.0).and_then(|iso| iso.exponent()).unwrap_or(0).into()
    }
}

impl FromStr for Currency {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let code = text.trim();
        let is_code = code.len() <= 32
            && code.starts_with(char::is_alphabetic)
            && code.chars().all(|c| c.is_alphanumeric() || c == '_');
        is_code
            .then(|| Currency(code.to_uppercase_smolstr()))
            .ok_or_else(|| "a currency is a code such as USD, or one word of your own".to_owned())
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Reads digits with at most one point between them: no sign, exponent or separator.
pub fn plain_decimal(text: &str) -> Option<Decimal> {
    let digits = |run: &str| !run.is_empty() && run.bytes().all(|b| b.is_ascii_digit());
    text.splitn(2, '.').all(digits).then(|| Decimal::from_str_exact(text).ok())?
}

/// An amount that is never negative.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Money {
    pub amount: Decimal,
    pub currency: Currency,
}

impl FromStr for Money {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || {
            format!(
                "`{text}` is not an amount; write digits with no separator, then a currency, as in `1200.50 USD`"
            )
        };
        let (amount, currency) = text.split_at(text.find(char::is_alphabetic).ok_or_else(wrong)?);
        Ok(Money {
            amount: plain_decimal(amount.trim()).ok_or_else(wrong)?,
            currency: currency.parse().map_err(|_| wrong())?,
        })
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.amount, self.currency)
    }
}

impl From<Money> for String {
    fn from(money: Money) -> String {
        money.to_string()
    }
}

impl TryFrom<String> for Money {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// One amount for each currency. A currency that it does not list has the limit 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limit(pub Vec<Money>);

impl Limit {
    pub fn of(&self, currency: &Currency) -> Total {
        self.0.iter().find(|limit| limit.currency == *currency).map(Total::from).unwrap_or_default()
    }

    pub fn is_exceeded_by(&self, money: &Money) -> bool {
        Total::from(money) > self.of(&money.currency)
    }
}

/// A sum of amounts or counts. Unlike a `Decimal`, it never rounds a small one away beside a huge one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Total {
    units: u128,
    /// In steps of `1 / UNIT`.
    fraction: u128,
}

const UNIT: u128 = 10_u128.pow(Decimal::MAX_SCALE);

impl From<&Money> for Total {
    fn from(money: &Money) -> Self {
        let (digits, one) = (money.amount.mantissa().unsigned_abs(), 10_u128.pow(money.amount.scale()));
        Total { units: digits / one, fraction: digits % one * (UNIT / one) }
    }
}

impl From<u64> for Total {
    fn from(count: u64) -> Self {
        Total { units: count.into(), fraction: 0 }
    }
}

impl Add for Total {
    type Output = Total;

    fn add(self, other: Total) -> Total {
        let fraction = self.fraction + other.fraction;
        let carry = u128::from(fraction >= UNIT);
        let units = self.units.saturating_add(other.units).saturating_add(carry);
        Total { units, fraction: fraction - carry * UNIT }
    }
}

impl Sub for Total {
    type Output = Total;

    /// Stops at zero.
    fn sub(self, other: Total) -> Total {
        if other >= self {
            return Total::default();
        }
        let borrow = u128::from(other.fraction > self.fraction);
        Total {
            units: self.units - other.units - borrow,
            fraction: self.fraction + borrow * UNIT - other.fraction,
        }
    }
}

impl Sum for Total {
    fn sum<I: Iterator<Item = Total>>(totals: I) -> Total {
        totals.fold(Total::default(), Add::add)
    }
}

impl fmt::Display for Total {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.fraction {
            0 => write!(f, "{}", self.units),
            fraction => write!(f, "{}.{}", self.units, format!("{fraction:028}").trim_end_matches('0')),
        }
    }
}

impl From<Total> for String {
    fn from(total: Total) -> String {
        total.to_string()
    }
}

impl TryFrom<String> for Total {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(match text.split_once('.') {
            None => Total { units: text.parse()?, fraction: 0 },
            Some((units, fraction)) => {
                Total { units: units.parse()?, fraction: format!("{fraction:0<28}").parse()? }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn total(text: &str) -> Total {
        Total::from(&format!("{text} USD").parse::<Money>().unwrap())
    }

    #[test]
    fn money_reads_as_people_type_it_or_not_at_all() {
        let cases = [
            ("100 usd", Some("100 USD")),
            (" 0.30\u{a0}Eur ", Some("0.30 EUR")),
            ("5SPARKS", Some("5 SPARKS")),
            ("1,200 USD", None),
            ("1 200 USD", None),
            ("-5 USD", None),
            ("1e3 USD", None),
            ("$100", None),
            ("100", None),
        ];
        for (text, want) in cases {
            assert_eq!(text.parse::<Money>().ok().map(|money| money.to_string()).as_deref(), want, "{text}");
        }
    }

    #[test]
    fn totals_lose_nothing_beside_a_huge_amount() {
        let (huge, tiny) = (total("79228162514264337593543950335"), total("0.0000000000000000000000000001"));
        assert_eq!(huge + tiny + huge - huge - huge, tiny);
        assert_eq!(total("0.1") + total("0.2"), total("0.30"));
        assert_eq!(total("1.25") - total("0.5"), total("0.75"));
        assert_eq!(tiny - huge, Total::default());
        assert_eq!(Total::try_from((huge + tiny).to_string()), Ok(huge + tiny));
    }
}
