//! Rewrites an expression so that it pays for its own evaluation.
//!
//! | Work | Paid |
//! |---|---|
//! | The steps of a loop's body | For every item, before the loop starts |
//! | A value that is compared, copied or given to a function | By its whole size |
//! | A value that is only looked into | By its whole size if it was newly made, and else not at all |
//! | A function that can cost more than its arguments | By a bound of its own, before the call |
//!
//! The steps outside of loops are few, because the length of an expression is limited.

use std::collections::BTreeSet;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators};

use super::budget::BYTES_PER_UNIT;
use super::functions::{CALL, LOOP, PASS, READ, SPECIAL, environment};
use super::macros::{self, ACCUMULATOR, boolean, function};

/// The deepest that an expression may be nested.
pub const MAX_DEPTH: u16 = 64;

#[derive(Default)]
pub struct Rewriter {
    /// Every identifier that was met.
    pub names: BTreeSet<String>,
    depth: u16,
    steps: usize,
}

impl Rewriter {
    pub fn rewrite(&mut self, mut expression: IdedExpr) -> Result<IdedExpr, String> {
        self.visit(&mut expression).map(|()| expression)
    }

    fn visit(&mut self, node: &mut IdedExpr) -> Result<(), String> {
        self.depth += 1;
        self.steps += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("it is nested more than {MAX_DEPTH} levels deep"));
        }
        if let Expr::Call(call) = &node.expr
            && let Some(expanded) = macros::expand(call)
        {
            node.expr = expanded;
        }
        match &mut node.expr {
            Expr::Ident(name) => {
                self.steps += name.len() / BYTES_PER_UNIT;
                self.names.insert(name.trim_start_matches('.').into());
            }
            Expr::Literal(LiteralValue::String(it)) => {
                self.steps += it.inner().len() / BYTES_PER_UNIT;
            }
            Expr::Literal(LiteralValue::Bytes(it)) => {
                self.steps += it.inner().len() / BYTES_PER_UNIT;
            }
            Expr::Literal(_) => {}
            Expr::Select(select) => {
                self.steps += select.field.len() / BYTES_PER_UNIT;
                self.pay(PASS, &mut select.operand)?;
            }
            Expr::List(list) => list.elements.iter_mut().try_for_each(|it| self.pay(READ, it))?,
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.pay(READ, &mut entry.key)?;
                        self.pay(READ, &mut entry.value)?;
                    }
                }
            }
            Expr::Call(call) => self.visit_call(call)?,
            Expr::Comprehension(comprehension) => self.visit_loop(comprehension)?,
            Expr::Struct(_) | Expr::Unspecified => {
                return Err("a message such as Name{…} is not supported".into());
            }
        }
        self.depth -= 1;
        Ok(())
    }

    /// Rewrites `node`, and passes its value through the function `payment`.
    fn pay(&mut self, payment: &str, node: &mut IdedExpr) -> Result<(), String> {
        self.visit(node)?;
        // The evaluator knows a macro's loop by its shape, so the accumulator and the list that is
        // added to it stay as they are. That list's items have paid.
        let is_free = match &node.expr {
            Expr::Ident(name) => payment == PASS || name == ACCUMULATOR,
            Expr::Literal(_) | Expr::List(_) => true,
            _ => false,
        };
        if !is_free {
            node.expr = function(payment, [std::mem::take(&mut node.expr)]);
        }
        Ok(())
    }

    fn visit_call(&mut self, call: &mut CallExpr) -> Result<(), String> {
        // In `sets.contains(a, b)`, `sets` is part of the function's name.
        if let Some(Expr::Ident(prefix)) = call.target.as_ref().map(|it| &it.expr) {
            let name = format!("{prefix}.{}", call.func_name);
            if environment().function(&name).is_some() {
                call.func_name = name;
                call.target = None;
            }
        }
        let name = call.func_name.clone();
        let is_special = SPECIAL.contains(&name.as_str());
        let is_operator = name.starts_with('@')
            || name.contains(['!', '-', '?', '[', '=', '<', '>'])
            || [operators::LOGICAL_AND, operators::LOGICAL_OR, operators::MODULO].contains(&&*name);
        if !is_special && !is_operator && environment().function(&name).is_none() {
            return Err(format!("there is no function {name} with these arguments"));
        }
        let accumulates = matches!(
            call.args.first().map(|it| &it.expr),
            Some(Expr::Ident(first)) if first == ACCUMULATOR
        );
        let is_method = call.target.is_some();
        let mut operands = call.target.as_deref_mut().into_iter().chain(&mut call.args).enumerate();
        if is_special && !accumulates {
            operands.try_for_each(|(_, operand)| self.visit(operand))?;
            let head = [Expr::Literal(LiteralValue::String(name.into())), boolean(is_method)];
            let head = head.map(|expr| IdedExpr { id: 0, expr });
            let target = call.target.take().map(|it| *it);
            call.args.splice(..0, head.into_iter().chain(target));
            call.func_name = CALL.into();
            return Ok(());
        }
        operands.try_for_each(|(position, operand)| match (name.as_str(), position) {
            // Whatever takes the result pays for the branch.
            (operators::CONDITIONAL, 1 | 2) => self.visit(operand),
            (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, 0) => {
                self.pay(PASS, operand)
            }
            _ => self.pay(READ, operand),
        })
    }

    fn visit_loop(&mut self, it: &mut ComprehensionExpr) -> Result<(), String> {
        self.visit(&mut it.iter_range)?;
        self.pay(READ, &mut it.accu_init)?;
        let before = self.steps;
        self.steps +=
            (it.iter_var.len() + it.iter_var2.as_ref().map_or(0, String::len)) / BYTES_PER_UNIT;
        self.visit(&mut it.loop_cond)?;
        self.visit(&mut it.loop_step)?;
        let steps = i64::try_from(self.steps - before).unwrap_or(i64::MAX);
        let range = std::mem::take(&mut it.iter_range.expr);
        it.iter_range.expr =
            function(LOOP, [range, Expr::Literal(LiteralValue::Int(steps.into()))]);
        self.pay(READ, &mut it.result)
    }
}
