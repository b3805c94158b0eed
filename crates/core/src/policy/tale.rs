//! Turns Tale's `approval-policy.yml` into tool settings.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::model::ToolSetting;
use crate::yaml::{Problem, Source, read};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    rules: Option<Vec<Rule>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    connector: Option<String>,
    action: Option<String>,
    decision: Decision,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Decision {
    RequireApproval,
    AutoApprove,
}

/// The merge patch `{tools: …}`. Of two rules for one target the last wins, as it does in Tale.
pub fn from_tale(source: &Source) -> Result<Value, Problem> {
    let file: Option<File> = read(&source.value).map_err(|problem| source.locate(problem))?;
    let mut tools = Map::new();
    for (index, rule) in file.and_then(|file| file.rules).into_iter().flatten().enumerate() {
        let refused = |message| Err(source.locate(Problem::new(message).under(index).under("rules")));
        let target = match (rule.connector, rule.action) {
            (Some(connector), None) if !connector.contains(['.', '*']) => connector,
            (None, Some(action)) if action.contains('.') => action,
            (Some(_), None) => return refused("`connector` is one connector's name, with no `.` or `*`"),
            (None, Some(_)) => return refused("`action` is written as connector.action"),
            _ => return refused("a rule names exactly one of `connector` and `action`"),
        };
        let setting = match rule.decision {
            Decision::RequireApproval => ToolSetting::Ask,
            Decision::AutoApprove => ToolSetting::Auto,
        };
        tools.insert(target, setting.to_string().into());
    }
    Ok(json!({"tools": tools}))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(text: &str) -> Result<Value, String> {
        from_tale(&Source::parse(text).unwrap()).map_err(|problem| problem.to_string())
    }

    #[test]
    fn rules_become_tool_settings_and_the_last_wins() {
        let text = "rules:
            - {connector: crm, decision: auto_approve}
            - {action: crm.get, decision: auto_approve}
            - {connector: crm, decision: require_approval}";
        assert_eq!(convert(text), Ok(json!({"tools": {"crm": "ask", "crm.get": "auto"}})));
        for empty in ["", "rules:", "rules: []"] {
            assert_eq!(convert(empty), Ok(json!({"tools": {}})));
        }
    }

    #[test]
    fn an_unclear_rule_is_refused_at_its_line() {
        let cases = [
            ("{decision: auto_approve}", "exactly one"),
            ("{connector: a, action: a.b, decision: auto_approve}", "exactly one"),
            ("{action: a, decision: auto_approve}", "connector.action"),
            ("{connector: '*', decision: auto_approve}", "one connector's name"),
            ("{connector: a, decision: autoapprove}", "did you mean `auto_approve`?"),
        ];
        for (rule, cause) in cases {
            let problem = convert(&format!("rules:\n- {rule}")).unwrap_err();
            assert!(problem.starts_with("line 2: rules[0]") && problem.contains(cause), "{problem}");
        }
    }
}
