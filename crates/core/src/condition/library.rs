//! The one CEL environment, and Sayso's two additions to it: compiled patterns and a meter on work.

use std::any::Any;
use std::cell::Cell;
use std::sync::{Arc, LazyLock};

use cel::common::types::{CelBool, CelBytes, CelList, CelMap, CelString, DYN_TYPE, Kind, STRING_TYPE, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{Env, ExecutionError, RuntimeOptions};
use regex::Regex;

const ITERATIONS_MAX: u64 = 100_000;
/// How much one evaluation may copy or loop over, by [`weight`].
const WORK_BYTES_MAX: usize = 32 << 20;

/// Names that no expression can spell.
pub const MATCHES: &str = "@matches";
pub const CHARGE: &str = "@charge";

pub static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(ITERATIONS_MAX));
    env.add_extension(cel::extensions::strings)
        .and_then(|()| env.add_overload(MATCHES, MATCHES, vec![STRING_TYPE, DYN_TYPE], matches))
        .and_then(|()| env.add_overload(CHARGE, CHARGE, vec![DYN_TYPE], charge))
        .expect("every function is declared once");
    Arc::new(env)
});

/// A regular expression compiled with its condition; CEL's own `matches` compiles at every call.
#[derive(Clone, Debug)]
pub struct Pattern(pub Regex);

impl StaticVal for Pattern {}

impl Val for Pattern {
    fn get_type(&self) -> &Type {
        <Self as Val>::cel_type()
    }

    fn cel_type() -> &'static Type {
        static TYPE: Type = Type::simple_type(Kind::Opaque, "pattern");
        &TYPE
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

fn matches<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let text = args.first().and_then(|text| text.downcast_ref::<CelString>());
    let pattern = args.last().and_then(|pattern| pattern.downcast_ref::<Pattern>());
    let (text, pattern) = text.zip(pattern).ok_or(ExecutionError::MissingArgumentOrTarget)?;
    Ok(CowVal::owned(CelBool::from(pattern.0.is_match(text.inner()))))
}

thread_local! {
    /// CEL hands a function nothing but its arguments, so the running evaluation's allowance is kept here.
    static WORK_LEFT: Cell<usize> = const { Cell::new(0) };
}

/// Runs one evaluation. `None` if it used up its allowance, even where `||` absorbed the error.
pub fn metered<T>(evaluate: impl FnOnce() -> T) -> Option<T> {
    WORK_LEFT.set(WORK_BYTES_MAX);
    let result = evaluate();
    (WORK_LEFT.get() > 0).then_some(result)
}

/// Gives its argument back, at the price of its weight.
fn charge<'b, 'v>(mut args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let value = args.pop().filter(|_| WORK_LEFT.get() > 0).ok_or(ExecutionError::Interrupted)?;
    WORK_LEFT.set(WORK_LEFT.get().saturating_sub(weight(value.as_ref())));
    Ok(value)
}

/// About how many bytes a copy of the value takes.
fn weight(value: &dyn Val) -> usize {
    const VALUE_BYTES: usize = 16;
    let content = if let Some(text) = value.downcast_ref::<CelString>() {
        text.len()
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.inner().len()
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| weight(item.as_ref())).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, item)| weight(key.inner()) + weight(item.as_ref())).sum()
    } else {
        0
    };
    VALUE_BYTES + content
}
