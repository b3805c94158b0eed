//! `sayso activity`: the log, filtered and newest first, for people, as JSON or as CSV.
//!
//! JSON and CSV are written a page at a time, so a long log needs no more memory than a short one.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use sayso_client::proto::{self, ListEventsRequest, Verdict};

use super::{PAGE_MAX, connect};
use crate::event::Event;
use crate::input;
use crate::output::{DONE, Format, emit, json_text, remark, say_all, table};
use crate::text::{joined, shortened, visible};

/// How many events a person is shown unless they say.
const SCREENFUL: u64 = 50;
const DETAIL_CHARACTERS_MAX: usize = 100;
const COLUMNS: [&str; 30] = [
    "seq",
    "at",
    "kind",
    "agent",
    "requester",
    "person",
    "action",
    "id",
    "task",
    "verdict",
    "reasons",
    "card",
    "state",
    "version",
    "policy",
    "rules",
    "grants",
    "routes",
    "delegations",
    "votes",
    "outcome",
    "refusal",
    "subject",
    "to",
    "amount",
    "note",
    "result",
    "args",
    "steps",
    "differences",
];

#[derive(Args)]
pub struct Activity {
    /// From this time: 2030-01-07T09:00:00Z, a date in UTC, or a duration ago such as 2h
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<proto::Timestamp>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<proto::Timestamp>,
    /// Only this agent's
    #[arg(long)]
    agent: Option<String>,
    /// Who acted, or for whom an agent did
    #[arg(long)]
    person: Option<String>,
    /// An action, or a whole connector
    #[arg(long)]
    action: Option<String>,
    /// allow, deny or ask
    #[arg(long, value_parser = |word: &str| Verdict::from_word(word).ok_or("use allow, deny or ask"))]
    verdict: Option<Verdict>,
    /// A recipient
    #[arg(long, visible_alias = "recipient", value_name = "RECIPIENT")]
    to: Option<String>,
    /// Only this task's
    #[arg(long)]
    task: Option<String>,
    /// Only this card's
    #[arg(long)]
    card: Option<String>,
    /// Such as call_checked
    #[arg(long)]
    kind: Option<String>,
    /// At most this many [default: 50, or all with --json or --csv]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
    /// Go on where an earlier command with the same filters stopped
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true)]
    page: Option<String>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

fn time(text: &str) -> Result<proto::Timestamp, &'static str> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let ago = || Timestamp::now().checked_sub(input::duration(text).ok()?).ok();
    let time = text.parse().ok().or_else(in_utc).or_else(ago);
    time.map(|time| {
        proto::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() }.normalized()
    })
    .ok_or("write it like 2030-01-07T09:00:00Z, 2030-01-07 or 2h")
}

impl Activity {
    pub async fn run(self, format: Format) -> Result<ExitCode> {
        let is_table = format == Format::Human && !self.csv;
        let mut left = self.limit.unwrap_or(if is_table { SCREENFUL } else { u64::MAX });
        let mut request = ListEventsRequest {
            since: self.since,
            until: self.until,
            agent: self.agent.unwrap_or_default(),
            person: self.person.unwrap_or_default(),
            action: self.action.unwrap_or_default(),
            verdict: self.verdict.unwrap_or_default().into(),
            to: self.to.unwrap_or_default(),
            task: self.task.unwrap_or_default(),
            card: self.card.unwrap_or_default(),
            kind: self.kind.unwrap_or_default(),
            page_size: 0,
            page_token: self.page.unwrap_or_default(),
        };
        let client = connect()?;
        let mut sink = if is_table {
            Sink::Table(Vec::new())
        } else if self.csv {
            Sink::Csv { begun: false }
        } else {
            Sink::Json { begun: false }
        };
        loop {
            request.page_size = left.try_into().unwrap_or(PAGE_MAX).min(PAGE_MAX);
            let page = client.list_events(request.clone()).await?;
            let events = page.events.iter().map(|event| Event::read(&event.event_json, &event.detail_json));
            sink.write(&events.collect::<Result<Vec<_>, _>>()?)?;
            left = left.saturating_sub(page.events.len() as u64);
            request.page_token = page.next_page_token;
            if left == 0 || request.page_token.is_empty() {
                break;
            }
        }
        sink.finish()?;
        if !request.page_token.is_empty() {
            remark(format!("For older events, add: --page {}", request.page_token));
        }
        DONE
    }
}

fn row(event: &Event) -> [String; 9] {
    let text = |name| event.text(name);
    let result =
        ["verdict", "refusal", "outcome", "state"].map(text).into_iter().find(|word| !word.is_empty());
    let mut detail =
        joined(["channel", "amount", "to", "subject", "holder", "cause", "note", "result"].map(text), " · ");
    if detail.is_empty() {
        detail = joined(["args", "steps", "differences"].map(text), " ");
    }
    let detail = shortened(&detail, DETAIL_CHARACTERS_MAX).unwrap_or(detail);
    [
        text("seq"),
        event.time(),
        text("kind"),
        event.who(),
        text("action"),
        result.unwrap_or_default(),
        text("reasons"),
        text("card"),
        detail,
    ]
}

enum Sink {
    Table(Vec<[String; 9]>),
    Csv { begun: bool },
    Json { begun: bool },
}

impl Sink {
    fn write(&mut self, events: &[Event]) -> Result<()> {
        match self {
            Self::Table(rows) => rows.extend(events.iter().map(row)),
            Self::Csv { begun } => {
                let heading = (!std::mem::replace(begun, true)).then(|| COLUMNS.map(String::from));
                emit(&csv(heading
                    .into_iter()
                    .chain(events.iter().map(|event| COLUMNS.map(|name| event.text(name)))))?)?;
            }
            Self::Json { begun } => {
                let mut text = String::new();
                for event in events {
                    text.push(if std::mem::replace(begun, true) { ',' } else { '[' });
                    text += &json_text(event)?;
                }
                emit(&text)?;
            }
        }
        Ok(())
    }

    fn finish(self) -> std::io::Result<()> {
        match self {
            Self::Table(rows) => {
                if rows.is_empty() {
                    remark("No events.");
                }
                say_all(table(
                    ["SEQ", "TIME", "EVENT", "WHO", "ACTION", "RESULT", "REASONS", "CARD", "DETAIL"],
                    rows,
                ))
            }
            Self::Csv { .. } => Ok(()),
            Self::Json { begun } => emit(if begun { "]\n" } else { "[]\n" }),
        }
    }
}

fn csv<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.iter().map(|text| cell(text)))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// Text that no spreadsheet takes for a formula, also where it splits cells at semicolons.
fn cell(text: &str) -> String {
    let defused = |piece: &str| {
        let is_formula =
            piece.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        if is_formula { format!("'{piece}") } else { piece.into() }
    };
    visible(text).split_inclusive(';').map(defused).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_becomes_a_formula() {
        let cases = [
            ("mail.send", "mail.send"),
            ("=1+1", "'=1+1"),
            ("+49 30 1", "'+49 30 1"),
            ("-2", "'-2"),
            ("@SUM(A1)", "'@SUM(A1)"),
            ("  =1", "'  =1"),
            ("＝1", "'＝1"),
            ("\t=1", r"\t=1"),
            ("a\r\n=1", r"a\r\n=1"),
            ("a;=1", "a;'=1"),
            ("=HYPERLINK(\"x\",1)", "\"'=HYPERLINK(\"\"x\"\",1)\""),
        ];
        for (text, want) in cases {
            assert_eq!(csv([["1".into(), text.into()]]).unwrap(), format!("1,{want}\n"));
        }
    }

    #[test]
    fn a_time_is_an_instant_or_a_date_in_utc() {
        for (text, want) in
            [("1970-01-02", Some(86_400)), ("1970-01-01T02:00:00+01:00", Some(3600)), ("soon", None)]
        {
            assert_eq!(time(text).ok().map(|time| time.seconds), want, "{text}");
        }
    }
}
