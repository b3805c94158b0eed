//! The argument `links` of a file action or a shell line: what an adapter found its paths to lead to.
//!
//! It maps a name to the real paths behind it, and both ends are judged. It only ever adds parts, so
//! whoever writes it can tighten a call but never loosen one.

use foldhash::HashMap;
use serde_json::Value;

use crate::Result;
use crate::facts::{Facts, Form, PARTS, Part};
use crate::limits::within;
use crate::path::{Path, Place};

/// The other ends of links, by the text of one end.
type Ends = HashMap<String, Vec<Path>>;

pub fn follow(facts: &mut Facts, args: &Value, place: &Place, parts_max: usize) -> Result<()> {
    let Some(links) = args.get("links").and_then(Value::as_object) else { return Ok(()) };
    let (mut targets, mut names) = (Ends::default(), Ends::default());
    let ends = links.iter().flat_map(|(name, reals)| {
        reals.as_array().into_iter().flatten().filter_map(move |real| Some((name, real.as_str()?)))
    });
    for (count, (name, real)) in ends.enumerate() {
        within(count, parts_max, PARTS)?;
        let (name, real) = (Path::resolve(name, place), Path::resolve(real, place));
        targets.entry(name.to_string()).or_default().push(real.clone());
        names.entry(real.to_string()).or_default().push(name);
    }
    add(facts, &targets, None, parts_max)?;
    add(facts, &names, Some(Form::Wrapper), parts_max)
}

/// Gives each part a twin for every other end of its path, of the same form unless one is named.
fn add(facts: &mut Facts, ends: &Ends, form: Option<Form>, parts_max: usize) -> Result<()> {
    let others = |path: &Path| ends.get(&path.to_string()).map_or(&[][..], Vec::as_slice);
    for part in std::mem::take(&mut facts.parts) {
        facts.parts.push(part.clone());
        // Into a folder, `cp` writes through a link that has the file's name.
        let copy = facts.command_of(&part).filter(|command| command.program() == "cp" && form.is_none());
        let inside = copy.zip(part.path.as_ref()).into_iter().flat_map(|(command, target)| {
            command.changed_paths().filter(move |path| path.is_within(target) && *path != target)
        });
        let twins: Vec<&Path> = part.path.iter().chain(inside).flat_map(others).take(parts_max).collect();
        for other in twins {
            let form = form.clone().unwrap_or_else(|| part.form.clone());
            facts.parts.push(Part { path: Some(other.clone()), form, ..part.clone() });
        }
        within(facts.parts.len(), parts_max, PARTS)?;
    }
    let mut added = 0;
    for command in &mut facts.commands {
        added += command.add_paths(others, parts_max + 1);
        within(added, parts_max, PARTS)?;
    }
    Ok(())
}
