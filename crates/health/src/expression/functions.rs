//! The functions that an expression may call, and those that [`super::rewrite`] adds to pay for it.
//!
//! No expression can name an added function, because an identifier cannot start with `@`.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use cel::common::ast::operators;
use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelOptional, CelString};
use cel::common::value::{CowVal, Val};
use cel::{Context, Env, ExecutionError, FunctionContext, extensions};
use regex::bytes::{Regex, RegexBuilder};

use super::budget::{BYTES_PER_UNIT, Budget};

/// `@read(x)` is `x`, and pays for all of it.
pub const READ: &str = "@read";
/// `@pass(x)` is `x`, and pays for it if it was newly made.
pub const PASS: &str = "@pass";
/// `@loop(x, steps)` is `x`, and pays for `steps` for each of its items.
pub const LOOP: &str = "@loop";
/// `@call(name, is_method, arguments…)` calls one of [`SPECIAL`].
pub const CALL: &str = "@call";

/// The functions that can cost more than the sum of their arguments, or that are defined here.
pub const SPECIAL: &[&str] = &[
    "distinct",
    "first",
    "format",
    "indexOf",
    "join",
    "last",
    "lastIndexOf",
    "matches",
    "replace",
    "sets.contains",
    "sets.equivalent",
    "sets.intersects",
    "split",
    operators::ADD,
    operators::SUBSTRACT,
    operators::MULTIPLY,
    operators::DIVIDE,
];

/// The limits under which a pattern is compiled, in turn. The first that fits sets the price.
const PATTERN_BYTES: [usize; 4] = [2 << 10, 16 << 10, 128 << 10, 1 << 20];

type Arguments<'b, 'v> = Vec<CowVal<'b, 'v>>;
type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;
type Function =
    Box<dyn for<'b, 'v> Fn(&mut FunctionContext<'b, 'v>) -> Outcome<'b, 'v> + Send + Sync>;
/// The compiled patterns of one evaluation, each with its price for one byte of text.
type Patterns = Mutex<HashMap<(String, bool), (Regex, usize)>>;

/// The libraries that Flux offers, and those for lists and numbers.
pub fn environment() -> &'static Arc<Env> {
    static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
        let mut env = Env::stdlib();
        let added = [
            env.add_library(extensions::Strings::default()),
            env.add_library(extensions::Sets::default()),
            env.add_library(extensions::Encoders::default()),
            env.add_library(extensions::Math::default()),
            env.add_library(extensions::Lists::default().with_max_range_size(10_000)),
        ];
        debug_assert!(added.iter().all(Result::is_ok), "two libraries define one overload");
        Arc::new(env)
    });
    &ENVIRONMENT
}

/// Adds the functions that pay out of `budget`.
pub fn register(context: &mut Context<'_, '_>, budget: &Arc<Budget>) {
    for name in [READ, PASS, LOOP, CALL] {
        let budget = budget.clone();
        let patterns = Patterns::default();
        let function: Function = Box::new(move |call| {
            let arguments = std::mem::take(&mut call.args);
            if name == CALL {
                call_special(arguments, &budget, &patterns)
            } else {
                pay(name, arguments, &budget)
            }
        });
        let added = context.add_function(name, function);
        debug_assert!(added.is_ok(), "a library defines {name}");
    }
}

fn pay<'b, 'v>(name: &str, mut arguments: Arguments<'b, 'v>, budget: &Budget) -> Outcome<'b, 'v> {
    let steps = arguments.get(1).and_then(|it| it.downcast_ref::<CelInt>());
    let steps = steps.and_then(|it| usize::try_from(*it.inner()).ok()).unwrap_or(0);
    arguments.truncate(1);
    let value = arguments.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    if name != PASS || matches!(value, CowVal::Owned(_)) {
        budget.spend_on(value.as_ref())?;
    }
    if name == LOOP {
        budget.spend(count_of(value.as_ref()).saturating_mul(steps))?;
    }
    Ok(value)
}

fn call_special<'b, 'v>(
    mut arguments: Arguments<'b, 'v>,
    budget: &Budget,
    patterns: &Patterns,
) -> Outcome<'b, 'v> {
    let mut head = arguments.drain(..2);
    let name = head.next().and_then(|it| text_of(it.as_ref()).map(str::to_owned));
    let name = name.unwrap_or_default();
    let is_method =
        head.next().is_some_and(|it| it.downcast_ref::<CelBool>().is_some_and(|it| *it.inner()));
    drop(head);
    let sizes = arguments.iter().map(|it| budget.spend_on(it.as_ref()));
    let sizes = sizes.collect::<Result<Vec<_>, _>>()?;
    budget.spend(extra_cost(&name, &arguments, &sizes))?;

    let types = arguments.iter().map(|it| it.get_type().name().to_owned()).collect();
    let no_overload = ExecutionError::no_such_overload(&name, types);
    match (name.as_str(), arguments.as_slice()) {
        ("matches", [text, pattern]) => {
            let texts = text_of(text.as_ref()).zip(text_of(pattern.as_ref()));
            let (text, pattern) = texts.ok_or(no_overload)?;
            Ok(CowVal::owned(CelBool::from(matches(text, pattern, budget, patterns)?)))
        }
        ("first" | "last", [list]) => {
            let items = list.downcast_ref::<CelList>().ok_or(no_overload)?.inner();
            let item = if name == "first" { items.first() } else { items.last() };
            Ok(CowVal::owned(CelOptional::from(item.cloned())))
        }
        (operator, [left, right]) if operator.starts_with('_') => {
            calculate(operator, left.as_ref(), right.as_ref())
                .ok_or(no_overload)?
                .map(CowVal::Owned)
        }
        _ => {
            let overloads = environment().function(&name);
            let found = overloads.and_then(|it| it.find_overload(is_method, &arguments));
            found.ok_or(no_overload)?(arguments)
        }
    }
}

/// An upper bound on what a call costs beyond reading its arguments.
fn extra_cost(name: &str, arguments: &[CowVal<'_, '_>], sizes: &[usize]) -> usize {
    let size = |at: usize| sizes.get(at).copied().unwrap_or(0);
    let count = |at: usize| arguments.get(at).map_or(0, |it| count_of(it.as_ref()));
    let text = |at: usize| arguments.get(at).and_then(|it| text_of(it.as_ref())).unwrap_or("");
    match name {
        "replace" => text(0).matches(text(1)).count().saturating_mul(size(2)),
        "split" => text(0).matches(text(1)).count(),
        "join" => count(0).saturating_mul(size(1)),
        "indexOf" | "lastIndexOf" => size(0).saturating_mul(size(1)).saturating_mul(4),
        "distinct" => count(0).saturating_mul(size(0)),
        // A number can take some 400 digits.
        "format" => size(1).saturating_mul(400 / BYTES_PER_UNIT),
        _ if name.starts_with("sets.") => {
            count(0).saturating_mul(size(1)).saturating_add(count(1).saturating_mul(size(0)))
        }
        _ => 0,
    }
}

/// Arithmetic in which an `int` beside a `double` counts as a `double`. JSON writes the double 1.0 as
/// 1, so without this a rule would fail for some values of a field.
fn calculate<'v>(
    operator: &str,
    left: &(dyn Val + 'v),
    right: &(dyn Val + 'v),
) -> Option<Result<Box<dyn Val + 'v>, ExecutionError>> {
    #[expect(clippy::cast_precision_loss, reason = "as CEL's own double() does")]
    let promoted = |value: &dyn Val, other: &dyn Val| {
        other.downcast_ref::<CelDouble>()?;
        Some(CelDouble::from(*value.downcast_ref::<CelInt>()?.inner() as f64))
    };
    let doubles = (promoted(left, right), promoted(right, left));
    let left = doubles.0.as_ref().map_or(left, |it| it);
    let right = doubles.1.as_ref().map_or(right, |it| it);
    let result = match operator {
        operators::ADD => left.as_adder()?.add(right),
        operators::SUBSTRACT => left.as_subtractor()?.sub(right),
        operators::MULTIPLY => left.as_multiplier()?.mul(right),
        _ => left.as_divider()?.div(right),
    };
    Some(result.map(CowVal::into_owned))
}

fn matches(
    text: &str,
    pattern: &str,
    budget: &Budget,
    patterns: &Patterns,
) -> Result<bool, ExecutionError> {
    // Unicode classes are large, and make no difference to ASCII.
    let needs_unicode = !text.is_ascii()
        || !pattern.is_ascii()
        || ["\\p", "\\P"].iter().any(|class| pattern.contains(class));
    let mut patterns = patterns.lock().unwrap_or_else(PoisonError::into_inner);
    let (regex, price) = match patterns.entry((pattern.to_owned(), needs_unicode)) {
        std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
        std::collections::hash_map::Entry::Vacant(new) => {
            new.insert(compile_pattern(pattern, needs_unicode, budget)?)
        }
    };
    budget.spend(text.len().saturating_mul(*price))?;
    Ok(regex.is_match(text.as_bytes()))
}

fn compile_pattern(
    pattern: &str,
    needs_unicode: bool,
    budget: &Budget,
) -> Result<(Regex, usize), ExecutionError> {
    let parsing = pattern.len().saturating_mul(if needs_unicode { 400 } else { 10 });
    for limit in PATTERN_BYTES {
        budget.spend(parsing.saturating_add(1000 + limit / BYTES_PER_UNIT))?;
        match RegexBuilder::new(pattern).unicode(needs_unicode).size_limit(limit).build() {
            Ok(regex) => return Ok((regex, limit / PATTERN_BYTES[0])),
            Err(regex::Error::CompiledTooBig(_)) => {}
            Err(_) => return Err(ExecutionError::function_error("matches", "invalid pattern")),
        }
    }
    budget.spend(usize::MAX)?;
    Err(ExecutionError::Interrupted)
}

fn text_of<'b>(value: &'b (dyn Val + '_)) -> Option<&'b str> {
    value.downcast_ref::<CelString>().map(CelString::inner)
}

fn count_of(value: &dyn Val) -> usize {
    value.as_sizer().and_then(|it| usize::try_from(*it.size().inner()).ok()).unwrap_or(0)
}
