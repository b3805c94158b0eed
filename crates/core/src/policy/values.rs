//! Single values as people write them: names, durations, deadlines, zones, limits, folders and JSONPaths.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashSet;
use jiff::civil::{Date, DateTime};
use jiff::tz::{self, TimeZone};
use jiff::{Timestamp, ZonedDateTime};
use rust_decimal::prelude::ToPrimitive;
use serde_json_path::JsonPath;

use super::format::{Many, Section, Text};
use crate::Name;
use crate::money::{Limit, Money, plain_decimal};
use crate::time::{DAY, Time};
use crate::yaml::{Problem, is_hidden, quoted, unknown};

const NAME_CHARS_MAX: usize = 200;
const DURATION_DAYS_MAX: u32 = 36_500;
const JSON_PATH_BYTES_MAX: usize = 512;
/// The JSONPath parser's time multiplies with each filter or parenthesis that is nested.
const JSON_PATH_GROUPS_MAX: usize = 5;

/// Compiles what stands at `key`, and places a problem there.
pub fn at<T, E: Into<Problem>>(key: &str, result: Result<T, E>) -> Result<T, Problem> {
    result.map_err(|problem| problem.into().under(key))
}

/// Compiles the value at `key`, if it is given.
pub fn given<T, U, E: Into<Problem>>(
    key: &str,
    value: &Option<T>,
    compile: impl FnOnce(&T) -> Result<U, E>,
) -> Result<Option<U>, Problem> {
    at(key, value.as_ref().map(compile).transpose())
}

pub fn items<T, U, E: Into<Problem>>(
    list: &Many<T>,
    mut compile: impl FnMut(&T) -> Result<U, E>,
) -> Result<Vec<U>, Problem> {
    let placed = |(index, item): (usize, &T)| compile(item).map_err(|problem| problem.into().under(index));
    list.0.iter().enumerate().map(placed).collect()
}

/// Compiles each text of the list at `key`, if it is given.
pub fn texts<U, E: Into<Problem>>(
    key: &str,
    list: &Option<Many<Text>>,
    mut compile: impl FnMut(&str) -> Result<U, E>,
) -> Result<Option<Vec<U>>, Problem> {
    given(key, list, |list| items(list, |text| compile(text)))
}

/// Compiles each entry of the section at `key`, in the order of their names.
pub fn entries<T, U, C: FromIterator<U>>(
    key: &str,
    section: &Section<T>,
    compile: impl FnMut(Name, &T) -> Result<U, Problem>,
) -> Result<C, Problem> {
    at(key, named(section.as_ref().unwrap_or(&BTreeMap::new()), compile))
}

pub fn named<T, U, C: FromIterator<U>>(
    map: &BTreeMap<&str, T>,
    mut compile: impl FnMut(Name, &T) -> Result<U, Problem>,
) -> Result<C, Problem> {
    map.iter().map(|(key, entry)| at(key, compile(at(key, name(key))?, entry))).collect()
}

pub fn name(text: &str) -> Result<Name, String> {
    let fault = if text.trim().is_empty() {
        "cannot be empty".to_owned()
    } else if text.chars().count() > NAME_CHARS_MAX {
        format!("has at most {NAME_CHARS_MAX} characters")
    } else if text.contains(is_hidden) {
        "cannot hold control or invisible characters".to_owned()
    } else if text.trim() != text {
        "cannot start or end with a space".to_owned()
    } else {
        return Ok(text.into());
    };
    Err(format!("a name {fault}"))
}

/// Reads `90s`, `30m`, `24h`, `7d`, `1.5h` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let milliseconds = |term: &str| {
        let unit_ms: u32 = match term.chars().last()? {
            's' => 1000,
            'm' => 60_000,
            'h' => 3_600_000,
            'd' => 86_400_000,
            _ => return None,
        };
        plain_decimal(term[..term.len() - 1].trim())?.checked_mul(unit_ms.into())?.to_u64()
    };
    let mut terms = text.trim().split_inclusive(char::is_alphabetic).peekable();
    let total = terms
        .peek()
        .copied()
        .and_then(|_| terms.try_fold(0_u64, |sum, term| sum.checked_add(milliseconds(term)?)));
    match total.map(Duration::from_millis) {
        None => {
            Err(format!("{} is not a duration; write a number and s, m, h or d, as in `24h`", quoted(text)))
        }
        Some(duration) if duration > DAY * DURATION_DAYS_MAX => {
            Err(format!("a duration is at most {DURATION_DAYS_MAX}d"))
        }
        Some(duration) => Ok(duration),
    }
}

/// What [`parse_duration`] reads back: to the millisecond, and no longer than any card can live.
pub fn written_duration(duration: Duration) -> String {
    let milliseconds = duration.min(DAY * DURATION_DAYS_MAX).as_millis();
    let units = [(86_400_000, 'd'), (3_600_000, 'h'), (60_000, 'm'), (1000, 's')];
    match units.into_iter().find(|(size, _)| milliseconds.is_multiple_of(*size)) {
        Some((size, unit)) => format!("{}{unit}", milliseconds / size),
        None => format!("{}s", rust_decimal::Decimal::new(milliseconds as i64, 3).normalize()),
    }
}

/// A duration for which something lasts.
pub fn lifetime(text: &Text) -> Result<Duration, String> {
    Some(parse_duration(text)?)
        .filter(|life| !life.is_zero())
        .ok_or_else(|| "this must be longer than 0s".to_owned())
}

pub fn time_zone(text: &Text) -> Result<TimeZone, String> {
    let zone = TimeZone::get(text).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or_else(|| {
        let city =
            |zone: &String| zone.rsplit('/').next().is_some_and(|city| city.eq_ignore_ascii_case(text));
        let zones: Vec<String> = tz::db().available().map(|zone| zone.to_string()).collect();
        match zones.iter().find(|zone| city(zone)) {
            Some(zone) => format!("unknown time zone {}; did you mean `{zone}`?", quoted(text)),
            None => unknown("time zone", text, zones),
        }
    })
}

/// The first instant at which an `until` no longer holds.
pub fn deadline(text: &str, zone: &TimeZone) -> Result<Time, String> {
    let text = text.trim();
    let in_zone = |time: DateTime| zone.to_timestamp(time).map(Time::from).ok();
    // Years such as 9999, written for "never", end beyond what a timestamp can hold.
    let beyond = |date: Date| if date.year() > 0 { Time::MAX } else { Time(0) };
    let instant = if !text.contains([':', 'T', 't', ' ']) {
        let end =
            |date: Date| date.tomorrow().ok().and_then(|next| in_zone(next.into())).unwrap_or(beyond(date));
        text.parse().map(end)
    } else if text.contains('[') {
        text.parse::<ZonedDateTime>().map(|time| time.timestamp().into())
    } else {
        let local = |time: DateTime| in_zone(time).unwrap_or(beyond(time.date()));
        text.parse::<Timestamp>().map(Time::from).or_else(|_| text.parse().map(local))
    };
    instant.map_err(|_| {
        format!("{} is not a date or a time; write `2030-06-30` or `2030-06-30T17:00:00Z`", quoted(text))
    })
}

pub fn limit(amounts: &Many<Text>) -> Result<Limit, Problem> {
    let mut currencies = HashSet::default();
    let once = |text: &Text| match text.parse::<Money>()? {
        money if currencies.insert(money.currency.clone()) => Ok(money),
        money => Err(format!("{} is given twice; a limit has one amount for each currency", money.currency)),
    };
    items(amounts, once).map(Limit)
}

pub fn folder(text: &str) -> Result<String, String> {
    let from_home = |home| {
        text.strip_prefix(home).is_some_and(|rest: &str| rest.is_empty() || rest.starts_with(['/', '\\']))
    };
    let on_a_drive =
        matches!(text.as_bytes(), [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic());
    if text.starts_with('/')
        || text.starts_with(r"\\")
        || on_a_drive
        || ["~", "$HOME", "${HOME}"].into_iter().any(from_home)
    {
        return Ok(text.to_owned());
    }
    Err(format!("the folder {} is relative; write its whole path, or start it with `~/`", quoted(text)))
}

pub fn json_path(text: &str) -> Result<JsonPath, String> {
    if text.len() > JSON_PATH_BYTES_MAX || text.matches(['(', '?']).count() > JSON_PATH_GROUPS_MAX {
        return Err(format!(
            "a JSONPath has at most {JSON_PATH_BYTES_MAX} bytes and {JSON_PATH_GROUPS_MAX} filters and parentheses"
        ));
    }
    JsonPath::parse(text).map_err(|error| match text.starts_with('$') {
        true => format!("{} is not a JSONPath: {error}", quoted(text)),
        false => {
            format!("{} is not a JSONPath; did you mean {}?", quoted(text), quoted(&format!("$.{text}")))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_exactly_or_not_at_all() {
        let good = [("0s", 0), ("210m", 12_600), (" 24 h ", 86_400), ("1h 30m", 5400), ("1.5d", 129_600)];
        for (text, seconds) in good {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        for text in [
            "",
            "24",
            "h",
            "-1h",
            "1w",
            "1M",
            "5ms",
            "1 hour",
            "1é",
            "1h5",
            "36501d",
            "99999999999999999999999999d",
        ] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_date_lasts_to_the_end_of_its_day_in_the_zone() {
        let cases = [
            ("2030-01-07", Some("2030-01-07T23:00:00.000Z")),
            ("2030-03-31", Some("2030-03-31T22:00:00.000Z")),
            ("2030-01-07 17:00", Some("2030-01-07T16:00:00.000Z")),
            ("2030-01-07T17:00:00Z", Some("2030-01-07T17:00:00.000Z")),
            ("2030-01-07T17:00-05:00", Some("2030-01-07T22:00:00.000Z")),
            ("2030-01-07T17:00[Asia/Tokyo]", Some("2030-01-07T08:00:00.000Z")),
            ("2030-02-30", None),
            ("07/01/2030", None),
            ("2030", None),
        ];
        let berlin = time_zone(&Text("Europe/Berlin")).unwrap();
        for (text, want) in cases {
            assert_eq!(deadline(text, &berlin).ok().map(|time| time.to_string()).as_deref(), want, "{text}");
        }
        assert_eq!(deadline("9999-12-31", &berlin), Ok(Time::MAX));
    }
}
