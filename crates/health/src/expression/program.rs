//! One expression: its compilation, its evaluation over an object, and its errors in plain words.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt,
};
use cel::common::value::Val;
use cel::parser::PrattParser;
use cel::{Context, ExecutionError, IdedExpr};
use serde_json::Value;

use super::budget::{Budget, MAX_VALUE_DEPTH};
use super::functions;
use super::rewrite::{MAX_DEPTH, Rewriter};

/// The most characters in an expression. The CRD has the same limit.
const MAX_CHARS: usize = 4096;

#[derive(Debug)]
pub struct Program {
    source: String,
    metered: IdedExpr,
    /// The names that the expression uses. Only those fields of an object become variables.
    names: BTreeSet<String>,
}

pub enum EvaluationError {
    /// The expression reads `status`, and the object has none.
    NoStatus,
    TooCostly,
    Other(String),
}

impl Program {
    pub fn compile(source: &str) -> Result<Self, String> {
        if source.trim().is_empty() {
            return Err("it is empty".into());
        } else if source.chars().count() > MAX_CHARS {
            return Err(format!("it has more than {MAX_CHARS} characters"));
        }
        // The crate's other parser backtracks, and has a cache that grows with every input.
        let parser = PrattParser::new()
            .max_recursion_depth(MAX_DEPTH)
            .enable_optional_syntax(true)
            .enable_ident_escape_syntax(true);
        let parsed = parser.parse(source).map_err(|errors| match errors.errors.first() {
            Some(error) if error.pos.0 > 0 => {
                format!("line {}, column {}: {}", error.pos.0, error.pos.1, error.msg)
            }
            Some(error) => error.msg.clone(),
            None => "it is not CEL".into(),
        })?;
        let mut rewriter = Rewriter::default();
        let metered = rewriter.rewrite(parsed)?;
        Ok(Self { source: source.into(), metered, names: rewriter.names })
    }

    pub fn evaluate(&self, object: &Value) -> Result<bool, EvaluationError> {
        let budget = Arc::new(Budget::default());
        let mut context = Context::with_env(functions::environment().clone());
        functions::register(&mut context, &budget);
        for name in &self.names {
            let field = &object[name];
            let is_empty = field.as_object().is_some_and(serde_json::Map::is_empty);
            if !(field.is_null() || (name == "status" && is_empty)) {
                let too_deep = || EvaluationError::Other("the object is nested too deeply".into());
                context.add_variable_as_val(name, to_cel(field, 0).ok_or_else(too_deep)?);
            }
        }
        match context.resolve(&self.metered) {
            _ if budget.is_spent() => Err(EvaluationError::TooCostly),
            Ok(cel::Value::Bool(result)) => Ok(result),
            Ok(_) => Err(EvaluationError::Other("its result is neither true nor false".into())),
            Err(ExecutionError::UndeclaredReference(name)) if *name == "status" => {
                Err(EvaluationError::NoStatus)
            }
            Err(error) => Err(EvaluationError::Other(self.describe(&error))),
        }
    }

    /// The crate's own messages quote values. These have only types, and words of the expression.
    fn describe(&self, error: &ExecutionError) -> String {
        use ExecutionError as E;
        match error {
            E::UndeclaredReference(name) => {
                format!("the object has no top-level field {name}")
            }
            // A key that was computed may be a value of the object.
            E::NoSuchKey(key) if !key.is_empty() && self.source.contains(key.as_str()) => {
                format!("no such key: {key}")
            }
            E::NoSuchKey(_) => "no such key".into(),
            E::NoSuchOverload(overload) if overload.function() == "_._" => {
                let of = overload.argument_types().first().map_or("", String::as_str);
                format!("a value of type {of} has no fields")
            }
            E::NoSuchOverload(overload) => format!(
                "{} does not take ({})",
                overload.function().trim_matches(['_', '@']),
                overload.argument_types().join(", ")
            ),
            E::UnexpectedType { .. }
            | E::UnsupportedTargetType { .. }
            | E::UnsupportedKeyType(_)
            | E::UnsupportedIndex(..)
            | E::UnsupportedBinaryOperator(..)
            | E::ValuesNotComparable(..) => "a value has the wrong type".into(),
            E::IndexOutOfBounds(_) => "an index is out of range".into(),
            E::DivisionByZero(_) | E::RemainderByZero(_) => "division by zero".into(),
            E::Overflow(..) => "a number is out of range".into(),
            E::FunctionError { function, .. } if self.source.contains(function.as_str()) => {
                format!("{function} does not accept its argument")
            }
            _ => "an operation does not accept its argument".into(),
        }
    }
}

/// As in Kubernetes, a whole number is an `int`. `None` if the value is nested too deeply.
fn to_cel(value: &Value, depth: usize) -> Option<Box<dyn Val + '_>> {
    if depth > MAX_VALUE_DEPTH {
        return None;
    }
    Some(match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(value) => Box::new(CelBool::from(*value)),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(int), _) => Box::new(CelInt::from(int)),
            (None, Some(uint)) => Box::new(CelUInt::from(uint)),
            (None, None) => Box::new(CelDouble::from(number.as_f64()?)),
        },
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) => {
            let items = items.iter().map(|item| to_cel(item, depth + 1));
            Box::new(CelList::from(items.collect::<Option<Vec<_>>>()?))
        }
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, field)| {
                Some((CelMapKey::from(name.as_str()), to_cel(field, depth + 1)?))
            });
            Box::new(CelMap::from(fields.collect::<Option<HashMap<_, _>>>()?))
        }
    })
}
