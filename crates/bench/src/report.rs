//! The rows of a run, their targets, and the table or JSON that shows them.

use serde::Serialize;
use serde_json::json;

use crate::load::percentile;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    PerSecond,
    Ms,
    Mb,
    Count,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    RatioAtLeast,
    RatioAtMost,
    FigureAtMost,
}

#[derive(Clone, Copy, Serialize)]
struct Target {
    bound: Bound,
    must: Option<f64>,
    aim: Option<f64>,
}

#[derive(Clone)]
pub struct Row {
    what: String,
    unit: Unit,
    figure: f64,
    against: Option<f64>,
    target: Option<Target>,
}

impl Row {
    pub fn new(what: impl Into<String>, unit: Unit, figure: f64) -> Row {
        Row { what: what.into(), unit, figure, against: None, target: None }
    }

    pub fn against(self, against: impl Into<Option<f64>>) -> Row {
        Row { against: against.into(), ..self }
    }

    pub fn target(self, bound: Bound, must: impl Into<Option<f64>>, aim: impl Into<Option<f64>>) -> Row {
        Row { target: Some(Target { bound, must: must.into(), aim: aim.into() }), ..self }
    }

    /// Rounds have the same rows in the same order.
    pub fn medians(rounds: Vec<Vec<Row>>) -> Vec<Row> {
        let median = |place: usize, of: fn(&Row) -> Option<f64>| {
            let values: Option<Vec<f64>> = rounds.iter().map(|rows| of(rows.get(place)?)).collect();
            values.map(|mut values| percentile(&mut values, 50))
        };
        let merged = |(place, row): (usize, &Row)| Row {
            figure: median(place, |row| Some(row.figure)).unwrap_or(f64::NAN),
            against: median(place, |row| row.against),
            ..row.clone()
        };
        rounds.first().into_iter().flatten().enumerate().map(merged).collect()
    }

    fn ratio(&self) -> Option<f64> {
        self.against.map(|against| self.figure / against)
    }

    /// Whether the must and the aim are met, where there is one and a figure to hold against it.
    fn met(&self) -> [Option<bool>; 2] {
        let Some(Target { bound, must, aim }) = self.target else { return [None; 2] };
        [must, aim].map(|limit| match bound {
            Bound::RatioAtLeast => Some(self.ratio()? >= limit?),
            Bound::RatioAtMost => Some(self.ratio()? <= limit?),
            Bound::FigureAtMost => Some(self.figure <= limit?),
        })
    }

    fn cells(&self) -> [String; 6] {
        let goal = |limit: Option<f64>, met| {
            let limit = match (self.target?.bound, limit?) {
                (Bound::RatioAtLeast, limit) => format!("≥ {limit}×"),
                (Bound::RatioAtMost, limit) => format!("≤ {limit}×"),
                (Bound::FigureAtMost, limit) => {
                    format!("≤ {}{}", grouped(limit as usize), self.unit.suffix())
                }
            };
            Some(match met {
                Some(true) => limit + " met",
                Some(false) => limit + " MISSED",
                None => limit,
            })
        };
        let [must, aim] = self.met();
        [
            Some(format!("  {}", self.what)),
            Some(self.unit.show(self.figure)),
            self.against.map(|against| self.unit.show(against)),
            self.ratio().map(|ratio| format!("{ratio:.2}×")),
            self.target.and_then(|target| goal(target.must, must)),
            self.target.and_then(|target| goal(target.aim, aim)),
        ]
        .map(Option::unwrap_or_default)
    }
}

impl Unit {
    fn suffix(self) -> &'static str {
        match self {
            Unit::PerSecond => "/s",
            Unit::Ms => " ms",
            Unit::Mb => " MB",
            Unit::Count => "",
        }
    }

    fn show(self, value: f64) -> String {
        let number = match self {
            Unit::Ms if value < 100.0 => format!("{value:.2}"),
            Unit::Mb if value < 100.0 => format!("{value:.1}"),
            _ => grouped(value.round() as usize),
        };
        number + self.suffix()
    }
}

/// With a comma between thousands.
pub fn grouped(number: usize) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
}

/// Each workload's rows.
#[derive(Default)]
pub struct Report(Vec<(String, Vec<Row>)>);

impl Report {
    pub fn add(&mut self, workload: &str, rows: Vec<Row>) {
        self.0.push((workload.into(), rows));
    }

    pub fn json(&self) -> serde_json::Result<String> {
        let object = |workload: &str, row: &Row| {
            let [must_met, aim_met] = row.met();
            json!({
                "workload": workload, "what": row.what, "unit": row.unit, "figure": row.figure,
                "against": row.against, "ratio": row.ratio(), "target": row.target,
                "must_met": must_met, "aim_met": aim_met,
            })
        };
        let rows = self.0.iter().flat_map(|(workload, rows)| rows.iter().map(|row| object(workload, row)));
        serde_json::to_string(&rows.collect::<Vec<_>>())
    }

    pub fn table(&self) -> String {
        let mut lines = Vec::new();
        for (place, (workload, rows)) in self.0.iter().enumerate() {
            let titles = ["figure", "against", "ratio", "must", "aim"]
                .map(|title| if place == 0 { title } else { "" });
            lines.push(std::array::from_fn(|column| {
                column.checked_sub(1).map_or(&workload[..], |at| titles[at]).into()
            }));
            lines.extend(rows.iter().map(Row::cells));
        }
        let width =
            |column: usize| lines.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0);
        let [a, b, c, d, e] = std::array::from_fn(width);
        let line = |[what, figure, against, ratio, must, aim]: &[String; 6]| {
            format!("{what:a$}  {figure:>b$}  {against:>c$}  {ratio:>d$}  {must:e$}  {aim}")
                .trim_end()
                .to_owned()
        };
        lines.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::Bound::{FigureAtMost, RatioAtLeast, RatioAtMost};
    use super::*;

    #[test]
    fn a_target_is_met_only_by_a_figure_that_reaches_it() {
        let cases = [
            ("at the must", RatioAtLeast, 20.0, Some(10.0), [Some(true), Some(false)]),
            ("under it", RatioAtLeast, 19.9, Some(10.0), [Some(false), Some(false)]),
            ("between the bounds", RatioAtMost, 25.0, Some(10.0), [Some(false), Some(true)]),
            ("no peer", RatioAtLeast, 20.0, None, [None, None]),
            ("absolute", FigureAtMost, 2.0, None, [Some(true), Some(true)]),
            ("no figure", FigureAtMost, f64::NAN, None, [Some(false), Some(false)]),
        ];
        for (case, bound, figure, against, want) in cases {
            assert_eq!(
                Row::new(case, Unit::Ms, figure).against(against).target(bound, 2.0, 3.0).met(),
                want,
                "{case}"
            );
        }
    }

    #[test]
    fn each_side_has_its_own_median() {
        let round = |(figure, against)| vec![Row::new("rate", Unit::PerSecond, figure).against(against)];
        let rows = Row::medians([(9000.0, 1.0), (1000.0, 4.0), (2000.0, 8.0)].map(round).into());
        assert_eq!(rows[0].cells()[1..4], ["2,000/s", "4/s", "500.00×"]);
    }
}
