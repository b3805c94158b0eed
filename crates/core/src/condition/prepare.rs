//! Checks a parsed condition's names and depth, and rewrites it to run quickly and within bounds.
//!
//! `args.name` becomes a variable of its own, a literal regular expression is compiled, and every value
//! that is read in a loop or copied into a larger one is charged to the evaluation's meter.

use std::mem::take;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use regex::Regex;

use super::library::{CHARGE, ENV, MATCHES, Pattern};
use crate::yaml::unknown;

const DEPTH_MAX: usize = 48;

/// How the names of the variables that a rewrite brings in begin.
pub const ARGUMENT: &str = "args.";
pub const PATTERN: &str = "@pattern";

const VARIABLES: [&str; 9] =
    ["args", "action", "agent", "requester", "origin", "project", "channel", "count", "now"];
const TYPES: [&str; 10] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

/// CEL's standard macros and functions, and those of its string extension whose cost is linear.
const FUNCTIONS: &str = "has all exists exists_one map filter size contains startsWith endsWith matches \
    bool bytes double duration dyn int string timestamp type uint getDate getDayOfMonth getDayOfWeek \
    getDayOfYear getFullYear getHours getMilliseconds getMinutes getMonth getSeconds \
    lowerAscii upperAscii trim split substring";

/// Returns the compiled patterns that the expression now refers to by number.
pub fn prepare(expression: &mut IdedExpr) -> Result<Vec<Pattern>, String> {
    let mut walk = Walk::default();
    walk.visit(expression, Use::Read)?;
    Ok(walk.patterns)
}

/// What the enclosing expression does with a value.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Read,
    Copied,
    /// Only a field of it is taken, and that is what is charged.
    Selected,
}

#[derive(Default)]
struct Walk {
    depth: usize,
    loop_variables: Vec<String>,
    patterns: Vec<Pattern>,
}

impl Walk {
    fn visit(&mut self, node: &mut IdedExpr, usage: Use) -> Result<(), String> {
        self.depth += 1;
        if self.depth > DEPTH_MAX {
            return Err(format!("the condition is nested more than {DEPTH_MAX} deep; split it into several"));
        }
        let is_variable = match &node.expr {
            // A name with `@` is a loop's result so far, whose pieces have been charged.
            Expr::Ident(name) => !name.starts_with('@'),
            other => matches!(other, Expr::Select(_)),
        };
        let charged = match usage {
            Use::Selected => false,
            _ if !self.loop_variables.is_empty() => is_variable || matches!(node.expr, Expr::Literal(_)),
            _ => is_variable && usage == Use::Copied,
        };
        self.visit_inside(&mut node.expr, usage)?;
        if charged {
            node.expr = call(CHARGE, vec![take(node)]);
        }
        self.depth -= 1;
        Ok(())
    }

    fn visit_inside(&mut self, expr: &mut Expr, usage: Use) -> Result<(), String> {
        match expr {
            Expr::Literal(_) => {}
            Expr::Ident(name) => self.check_variable(name)?,
            Expr::Select(select) => match &select.operand.expr {
                Expr::Ident(name) if name == "args" && !select.test => {
                    *expr = Expr::Ident([ARGUMENT, &select.field].concat());
                }
                _ => self.visit(&mut select.operand, Use::Selected)?,
            },
            Expr::Call(called) => {
                check_function(called)?;
                let adds = called.func_name == operators::ADD;
                let usage = if adds || usage == Use::Copied { Use::Copied } else { Use::Read };
                let pattern = self.take_pattern(called)?;
                for operand in called.target.as_deref_mut().into_iter().chain(&mut called.args) {
                    self.visit(operand, usage)?;
                }
                if let Some(pattern) = pattern {
                    let text = called.target.take().map(|text| *text).or_else(|| called.args.pop());
                    *expr = call(MATCHES, text.into_iter().chain([pattern]).collect());
                }
            }
            Expr::List(list) => {
                for item in &mut list.elements {
                    self.visit(item, Use::Copied)?;
                }
            }
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    let EntryExpr::MapEntry(entry) = &mut entry.expr else { return Err(no_messages()) };
                    self.visit(&mut entry.key, Use::Copied)?;
                    self.visit(&mut entry.value, Use::Copied)?;
                }
            }
            // The macro that made the loop wrote its other pieces.
            Expr::Comprehension(each) => {
                if each.iter_var == "args" {
                    return Err("`args` is taken; give the loop's variable another name".to_owned());
                }
                self.visit(&mut each.iter_range, Use::Read)?;
                self.loop_variables.push(each.iter_var.clone());
                self.visit(&mut each.loop_step, Use::Read)?;
                self.loop_variables.pop();
            }
            Expr::Struct(_) | Expr::Unspecified => return Err(no_messages()),
        }
        Ok(())
    }

    fn check_variable(&self, name: &str) -> Result<(), String> {
        let variables = VARIABLES.into_iter().chain(self.loop_variables.iter().map(String::as_str));
        if name.starts_with('@') || variables.clone().chain(TYPES).any(|known| known == name) {
            return Ok(());
        }
        Err(unknown("variable", name, variables))
    }

    /// Takes a literal pattern out of a call of `matches`, and gives the variable that holds it compiled.
    fn take_pattern(&mut self, called: &mut CallExpr) -> Result<Option<IdedExpr>, String> {
        let last = called.args.last().filter(|_| called.func_name == "matches");
        let Some(IdedExpr { id, expr: Expr::Literal(LiteralValue::String(text)) }) = last else {
            return Ok(None);
        };
        let regex = Regex::new(text.inner()).map_err(|error| {
            let report = error.to_string();
            format!("not a valid regular expression ({})", report.lines().last().unwrap_or_default())
        })?;
        let variable = IdedExpr { id: *id, expr: Expr::Ident(format!("{PATTERN}{}", self.patterns.len())) };
        self.patterns.push(Pattern(regex));
        called.args.pop();
        Ok(Some(variable))
    }
}

fn check_function(called: &CallExpr) -> Result<(), String> {
    let name = called.func_name.as_str();
    let is_operator = name.starts_with('@') || !name.contains(char::is_alphabetic);
    if is_operator {
        return Ok(());
    }
    if !FUNCTIONS.split(' ').any(|known| known == name) {
        return Err(unknown("function", name, FUNCTIONS.split(' ')));
    }
    let is_method = called.target.is_some();
    let mut overloads = ENV.function(name).into_iter().flat_map(|function| function.overloads());
    let fits = overloads.any(|overload| {
        overload.is_member_function() == is_method
            && overload.arg_types().len() == called.args.len() + usize::from(is_method)
    });
    if fits {
        return Ok(());
    }
    Err(format!("`{name}` is not called like this; check its arguments, and whether it follows a dot"))
}

fn call(function: &str, args: Vec<IdedExpr>) -> Expr {
    Expr::Call(CallExpr { func_name: function.to_owned(), target: None, args })
}

fn no_messages() -> String {
    "a condition cannot build a message; write a map as {'key': value}".to_owned()
}
