//! Changes to a policy document: merge patches, the differences that they make, and whole files.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::normal::{is_section, normalise};

/// One value that a change touches. An added or removed entry is one difference.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub path: Vec<String>,
    /// JSON text, like `after`.
    pub before: Option<String>,
    pub after: Option<String>,
}

/// Applies a JSON merge patch. New `instructions` empty a routine's `allow`, unless the patch gives it again.
pub fn patched(document: &Value, patch: &Value) -> Value {
    let mut result = document.clone();
    json_patch::merge(&mut result, patch);
    for (name, change) in members(patch.get("routines")) {
        let routine = result.get_mut("routines").and_then(|routines| routines.get_mut(name)?.as_object_mut());
        if let Some(routine) = routine
            && routine.get("instructions") != document["routines"][name].get("instructions")
            && change.get("allow").is_none()
        {
            routine.remove("allow");
        }
    }
    normalise(result)
}

/// The merge patch that turns `from` into `to`.
pub fn patch_between(from: &Value, to: &Value) -> Value {
    file_patch(from, to, from)
}

/// The merge patch that makes in `current` the changes between two files, and leaves the rest as it is.
///
/// An entry that was deleted elsewhere comes back whole if the file changes it.
pub fn file_patch(last_file: &Value, file: &Value, current: &Value) -> Value {
    let (last_file, file) = (normalise(last_file.clone()), normalise(file.clone()));
    let mut patch = patch_at(&[], Some(&last_file), Some(&file), Some(current)).unwrap_or_else(|| json!({}));
    for (name, change) in patch.get_mut("routines").and_then(Value::as_object_mut).into_iter().flatten() {
        if let Some(allow) = file["routines"][name].get("allow")
            && change.get("instructions").is_some()
        {
            change["allow"] = allow.clone();
        }
    }
    patch
}

fn patch_at(
    path: &[&str],
    last: Option<&Value>,
    file: Option<&Value>,
    current: Option<&Value>,
) -> Option<Value> {
    if last == file || file == current {
        return None;
    }
    if !by_key(path, file, current) {
        return Some(file.map_or(Value::Null, as_patch));
    }
    let inner = |key: &String| {
        let [last, file, current] = [last, file, current].map(|map| map?.get(key));
        Some((key.clone(), patch_at(&[path, &[key.as_str()]].concat(), last, file, current)?))
    };
    let patch: Map<_, _> = keys(last, file).filter_map(inner).collect();
    (!patch.is_empty()).then_some(patch.into())
}

/// In a patch, a file's key with no value would remove the key. As `[null]` it reaches the compiler, and is refused.
fn as_patch(value: &Value) -> Value {
    match value {
        Value::Null => json!([null]),
        Value::Object(members) => {
            members.iter().map(|(key, value)| (key.as_str(), as_patch(value))).collect()
        }
        other => other.clone(),
    }
}

/// What differs between two documents in their normal form.
///
/// A routine's `allow` that is kept under new `instructions` is listed too, since that gives it again.
pub fn differences(before: &Value, after: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    differences_at(&[], Some(before), Some(after), &mut found);
    found
}

fn differences_at(path: &[&str], before: Option<&Value>, after: Option<&Value>, found: &mut Vec<Difference>) {
    if !by_key(path, before, after) {
        let path = path.iter().map(|key| (*key).to_owned()).collect();
        return found.push(Difference {
            path,
            before: before.map(Value::to_string),
            after: after.map(Value::to_string),
        });
    }
    let both = |key: &str| [before, after].map(|map| map?.get(key));
    let changed = |key: &str| matches!(both(key), [before, after] if before != after);
    for key in keys(before, after) {
        if changed(key) || matches!(path, ["routines", _]) && key == "allow" && changed("instructions") {
            let [before, after] = both(key);
            differences_at(&[path, &[key.as_str()]].concat(), before, after, found);
        }
    }
}

/// Makes the same differences in a later document. `None` if what they change has changed meanwhile.
pub fn reapply(document: &Value, differences: &[Difference]) -> Option<Value> {
    let mut patch = json!({});
    for difference in differences {
        let path: Vec<&str> = difference.path.iter().map(String::as_str).collect();
        let (mut value, mut slot) = (Some(document), &mut patch);
        for (depth, key) in path.iter().enumerate() {
            if value.is_none() && !is_section(&path[..depth]) {
                return None;
            }
            value = value.and_then(|map| map.get(key));
            slot = slot.as_object_mut()?.entry(*key).or_insert_with(|| json!({}));
        }
        if value.map(Value::to_string) != difference.before {
            return None;
        }
        *slot = difference.after.as_deref().unwrap_or("null").parse().ok()?;
    }
    Some(patched(document, &patch))
}

/// Whether two values are compared key by key: both are maps, and a missing section is an empty one.
fn by_key(path: &[&str], one: Option<&Value>, other: Option<&Value>) -> bool {
    [one, other].iter().all(|value| value.map_or_else(|| is_section(path), Value::is_object))
}

fn members(map: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    map.and_then(Value::as_object).into_iter().flatten()
}

/// The keys of both maps, in order.
fn keys<'a>(one: Option<&'a Value>, other: Option<&'a Value>) -> impl Iterator<Item = &'a String> {
    let mut keys: Vec<_> = members(one).chain(members(other)).map(|(key, _)| key).collect();
    keys.sort();
    keys.dedup();
    keys.into_iter()
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::super::tests::yaml;
    use super::*;

    #[test]
    fn what_is_empty_is_missing_unless_that_would_hide_a_mistake() {
        let cases = [
            ("{rules: , routes: {}, budgets: [], timezone: }", "{}"),
            ("agents: {a: {tools: , folders: , level: }}", "agents: {a: {level: }}"),
            ("lists: {guarded: }", "lists: {guarded: []}"),
            ("{rules: {r: {to: }}, rulez: {}}", "{rules: {r: {to: }}, rulez: {}}"),
        ];
        for (document, want) in cases {
            assert_eq!(normalise(yaml(document)), yaml(want), "{document}");
        }
    }

    #[test]
    fn new_instructions_empty_allow_unless_it_is_given_again() {
        let document = yaml("routines: {r: {instructions: a, allow: [x]}}");
        let cases = [
            ("{instructions: b}", "{instructions: b}"),
            ("{instructions: null}", "{}"),
            ("{instructions: b, allow: [x]}", "{instructions: b, allow: [x]}"),
            ("{instructions: a, level: ask}", "{instructions: a, allow: [x], level: ask}"),
        ];
        for (change, want) in cases {
            let patch = json!({"routines": {"r": yaml(change)}});
            assert_eq!(patched(&document, &patch)["routines"]["r"], yaml(want), "{change}");
        }
    }

    #[test]
    fn a_file_applies_only_what_changed_in_it() {
        let cases = [
            (
                "a freeze stays",
                "agents: {a: {level: ask}}",
                "agents: {a: {level: auto}}",
                "agents: {a: {level: ask, frozen: true}}",
                "agents: {a: {level: auto, frozen: true}}",
            ),
            (
                "a dropped section keeps others' entries",
                "rules: {a: {then: ask}}",
                "rules:",
                "rules: {a: {then: ask}, b: {then: deny}}",
                "rules: {b: {then: deny}}",
            ),
            (
                "so do an agent's tools",
                "agents: {a: {tools: {x: auto}}}",
                "agents: {a: {}}",
                "agents: {a: {tools: {x: auto, y: off}}}",
                "agents: {a: {tools: {y: off}}}",
            ),
            (
                "a deleted entry stays deleted",
                "rules: {a: {then: ask}}",
                "{rules: {a: {then: ask}}, expires: 1h}",
                "{}",
                "expires: 1h",
            ),
            (
                "or comes back whole",
                "rules: {a: {then: allow, to: b}}",
                "rules: {a: {then: allow, to: b, note: c}}",
                "{}",
                "rules: {a: {then: allow, to: b, note: c}}",
            ),
            (
                "the file gives allow again",
                "routines: {r: {instructions: a, allow: [x]}}",
                "routines: {r: {instructions: b, allow: [x]}}",
                "routines: {r: {instructions: a, allow: [x]}}",
                "routines: {r: {instructions: b, allow: [x]}}",
            ),
            (
                "but not one from elsewhere",
                "routines: {r: {instructions: a}}",
                "routines: {r: {instructions: b}}",
                "routines: {r: {instructions: a, allow: [x]}}",
                "routines: {r: {instructions: b}}",
            ),
            (
                "a first file removes nothing",
                "",
                "expires: 1h",
                "tools: {x: off}",
                "{expires: 1h, tools: {x: off}}",
            ),
        ];
        for (case, last_file, file, current, want) in cases {
            let current = yaml(current);
            assert_eq!(
                patched(&current, &file_patch(&yaml(last_file), &yaml(file), &current)),
                yaml(want),
                "{case}"
            );
        }
    }

    #[test]
    fn differences_are_entries_and_keys() {
        let before = yaml("{agents: {a: {level: ask}}, routes: {r: {needs: [admin]}}}");
        let after = yaml("{agents: {a: {level: auto, tools: {x: off}}}, rules: {r: {then: ask}}}");
        let shown = |d: Difference| {
            format!("{} {} > {}", d.path.join("."), d.before.unwrap_or_default(), d.after.unwrap_or_default())
        };
        let want = [
            r#"agents.a.level "ask" > "auto""#,
            r#"agents.a.tools.x  > "off""#,
            r#"routes.r {"needs":["admin"]} > "#,
            r#"rules.r  > {"then":"ask"}"#,
        ];
        assert_eq!(differences(&before, &after).into_iter().map(shown).collect::<Vec<_>>(), want);
    }

    #[test]
    fn a_waiting_change_applies_unless_its_values_moved() {
        let document = yaml("{agents: {a: {keeper: k}}, routines: {r: {instructions: a}}}");
        let cases = [
            ("rules: {a: {then: ask}}", "rules: {b: {then: ask}}", true),
            ("rules: {a: {then: ask}}", "rules: {a: {then: deny}}", false),
            ("agents: {a: {tools: {x: off}}}", "agents: {a: {tools: {y: off}}}", true),
            ("agents: {a: {tools: {x: off}}}", "agents: {a: null}", false),
            ("agents: {a: {level: full}}", "agents: {a: {level: plan}}", false),
            ("agents: {a: null}", "agents: {a: {frozen: true}}", false),
            ("routines: {r: {instructions: b}}", "routines: {r: {allow: [x]}}", true),
        ];
        for (waiting, meanwhile, applies) in cases {
            let proposed = differences(&document, &patched(&document, &yaml(waiting)));
            let later = patched(&document, &yaml(meanwhile));
            assert_eq!(
                reapply(&later, &proposed),
                applies.then(|| patched(&later, &yaml(waiting))),
                "{waiting}, {meanwhile}"
            );
        }
    }

    fn random_map(rng: &mut StdRng, levels: &[[&str; 3]]) -> Value {
        let Some((keys, below)) = levels.split_first() else { return rng.random_range(0..2).into() };
        let member = |key: &&str| {
            let below = if below.len() == 1 && *key != "tools" { &[] } else { below };
            rng.random_ratio(2, 3).then(|| (key.to_string(), random_map(rng, below)))
        };
        keys.iter().filter_map(member).collect()
    }

    #[test]
    fn patches_and_differences_lead_from_any_document_to_any_other() {
        let levels = [
            ["agents", "routines", "rules"],
            ["a", "b", "c"],
            ["instructions", "allow", "tools"],
            ["x", "y", "z"],
        ];
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..500 {
            let [from, to] = [(); 2].map(|()| normalise(random_map(&mut rng, &levels)));
            assert_eq!(patched(&from, &patch_between(&from, &to)), to, "{from}");
            assert_eq!(reapply(&from, &differences(&from, &to)), Some(to), "{from}");
            assert_eq!((patch_between(&from, &from), differences(&from, &from)), (json!({}), vec![]));
        }
    }
}
