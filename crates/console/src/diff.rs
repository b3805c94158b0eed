//! Shows what a change takes away and adds, line by line.

use std::time::Duration;

use maud::{Html, html};
use sayso_client::proto::Difference;
use sayso_core::yaml::to_yaml;
use similar::{ChangeTag, TextDiff};

use crate::show::{self, lines, text};

/// After this long the rest is shown as taken away and added whole.
const SEARCH_MAX: Duration = Duration::from_millis(200);

/// Every line of both texts.
pub fn between(before: &str, after: &str) -> Html {
    let (before, after): (Vec<_>, Vec<_>) =
        (before.split_terminator('\n').collect(), after.split_terminator('\n').collect());
    let diff = TextDiff::configure().timeout(SEARCH_MAX).diff_slices(&before, &after);
    html! { div.diff { @for change in diff.iter_all_changes() { (line(change.tag(), change.value())) } } }
}

/// A text that is a diff already.
pub fn patch(patch: &str) -> Html {
    html! {
        div.diff { @for row in patch.split_terminator('\n') {
            @if let Some(added) = row.strip_prefix('+') { (line(ChangeTag::Insert, added)) }
            @else if let Some(removed) = row.strip_prefix('-') { (line(ChangeTag::Delete, removed)) }
            @else { (line(ChangeTag::Equal, row)) }
        } }
    }
}

fn line(tag: ChangeTag, line: &str) -> Html {
    html! {
        @match tag {
            ChangeTag::Insert => ins { (lines(line)) },
            ChangeTag::Delete => del { (lines(line)) },
            ChangeTag::Equal => span { (lines(line)) },
        }
    }
}

pub fn of_policy(differences: &[Difference]) -> Html {
    let yaml = |json: &str| show::json(json).map_or_else(|| json.to_owned(), |value| to_yaml(&value));
    html! {
        @for difference in differences {
            figure.file {
                figcaption { (text(&difference.path.join("."))) }
                (between(&yaml(&difference.before_json), &yaml(&difference.after_json)))
            }
        }
    }
}
