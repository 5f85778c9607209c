//! Health rules that users write in CEL, with the meaning of Flux's `healthCheckExprs`.
//!
//! The `cel` crate parses and evaluates. It limits only the number of iterations, so each expression
//! is rewritten to pay for the values that it reads and makes, out of a fixed budget. The same
//! expression and object always cost the same.

mod budget;
mod functions;
mod macros;
mod program;
mod rewrite;
#[cfg(test)]
mod tests;

use serde_json::Value;

use self::program::{EvaluationError, Program};
use crate::Health;
use crate::object::{NOT_OBSERVED, Object};

/// The stack of the thread that compiles or evaluates. The limits on length and depth keep both far
/// below it, whatever stack the caller has left.
const STACK_BYTES: usize = 32 << 20;

/// The compiled expressions of one rule.
#[derive(Debug)]
pub struct Rule {
    /// In the order of evaluation: each field's name, its expression, and the verdict if it is true.
    checks: Vec<(&'static str, Program, Health)>,
}

impl Rule {
    /// Compiles a rule. The error names the expression and its mistake.
    pub fn compile(
        current: &str,
        in_progress: Option<&str>,
        failed: Option<&str>,
    ) -> Result<Self, String> {
        let if_set = |text: &&str| !text.trim().is_empty();
        let sources = [
            (
                "inProgress",
                in_progress.filter(if_set),
                Health::InProgress("its health rule's inProgress expression is true".into()),
            ),
            (
                "failed",
                failed.filter(if_set),
                Health::Failed("its health rule's failed expression is true".into()),
            ),
            ("current", Some(current), Health::Current),
        ];
        let compile = || {
            let mut checks = Vec::new();
            for (field, source, verdict) in sources {
                let Some(source) = source else { continue };
                let program = Program::compile(source)
                    .map_err(|why| format!("the {field} expression does not compile: {why}"))?;
                checks.push((field, program, verdict));
            }
            Ok(Self { checks })
        };
        isolated(compile).unwrap_or_else(|| Err("the expressions could not be compiled".into()))
    }

    /// Judges `object`. No message has a value of the object.
    ///
    /// This blocks until the expressions end or have spent their budget.
    pub fn judge(&self, object: &Value) -> Health {
        if !object["metadata"]["deletionTimestamp"].is_null() {
            Health::InProgress("the object is being deleted".into())
        } else if Object(object).is_status_stale() {
            Health::InProgress(NOT_OBSERVED.into())
        } else {
            isolated(|| self.evaluate(object)).unwrap_or_else(|| {
                Health::InProgress("its health rule could not be evaluated".into())
            })
        }
    }

    fn evaluate(&self, object: &Value) -> Health {
        for (field, program, verdict) in &self.checks {
            let says = |why: &str| format!("its health rule's {field} expression {why}").into();
            match program.evaluate(object) {
                Ok(false) => {}
                Ok(true) => return verdict.clone(),
                Err(EvaluationError::NoStatus) => {
                    return Health::InProgress("it has no status yet".into());
                }
                Err(EvaluationError::TooCostly) => {
                    return Health::Failed(says("exceeds the cost limit"));
                }
                // The controller may not have written the field yet.
                Err(EvaluationError::Other(why)) => {
                    return Health::InProgress(says(&format!("cannot be evaluated: {why}")));
                }
            }
        }
        Health::InProgress("its health rule's current expression is false".into())
    }
}

/// Runs `work` on a stack of its own. `None` if it panics, or no thread can be started.
fn isolated<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("health-rule".into()).stack_size(STACK_BYTES);
        thread.spawn_scoped(scope, work).ok()?.join().ok()
    })
}
