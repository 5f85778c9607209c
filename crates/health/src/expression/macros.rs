//! The macros of CEL's extensions, which the parser leaves as calls.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, ListExpr, LiteralValue, operators};

/// The variable in which the parser's own macros collect their result.
pub const ACCUMULATOR: &str = "@result";
/// No expression can use this name.
const TARGET: &str = "#target";

/// The expansion of `call`, or `None` if it is no macro.
pub fn expand(call: &CallExpr) -> Option<Expr> {
    let target = call.target.as_deref()?;
    let name_of = |it: &IdedExpr| match &it.expr {
        Expr::Ident(name) => Some(name.clone()),
        _ => None,
    };
    let variable = name_of(call.args.first()?)?;
    match (call.func_name.as_str(), call.args.as_slice()) {
        ("bind", [_, value, body]) if name_of(target)? == "cel" => {
            Some(bind(variable, value.expr.clone(), body.expr.clone()))
        }
        (name @ ("optMap" | "optFlatMap"), [_, body]) => {
            let mut some = bind(variable, method_of_target("value"), body.expr.clone());
            if name == "optMap" {
                some = function("optional.of", [some]);
            }
            let choices = [method_of_target("hasValue"), some, function("optional.none", [])];
            Some(bind(
                TARGET.into(),
                target.expr.clone(),
                function(operators::CONDITIONAL, choices),
            ))
        }
        (name @ ("all" | "exists"), [_, second, predicate]) => {
            let so_far = || Expr::Ident(ACCUMULATOR.into());
            let (operator, is_open) = match name {
                "all" => (operators::LOGICAL_AND, so_far()),
                _ => (operators::LOGICAL_OR, function(operators::LOGICAL_NOT, [so_far()])),
            };
            Some(Expr::Comprehension(Box::new(ComprehensionExpr {
                iter_var2: Some(name_of(second)?),
                iter_range: target.clone(),
                iter_var: variable,
                accu_var: ACCUMULATOR.into(),
                accu_init: node(boolean(name == "all")),
                loop_cond: node(function(operators::NOT_STRICTLY_FALSE, [is_open])),
                loop_step: node(function(operator, [so_far(), predicate.expr.clone()])),
                result: node(so_far()),
            })))
        }
        _ => None,
    }
}

/// `body`, in which `name` stands for `value`: a loop over nothing, with `name` as its accumulator.
fn bind(name: String, value: Expr, body: Expr) -> Expr {
    Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: node(Expr::List(ListExpr::default())),
        iter_var: "#unused".into(),
        iter_var2: None,
        accu_init: node(value),
        loop_cond: node(boolean(false)),
        loop_step: node(Expr::Ident(name.clone())),
        accu_var: name,
        result: node(body),
    }))
}

fn method_of_target(name: &str) -> Expr {
    let target = Some(Box::new(node(Expr::Ident(TARGET.into()))));
    Expr::Call(CallExpr { func_name: name.into(), target, args: Vec::new() })
}

pub fn function(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let args = arguments.into_iter().map(node).collect();
    Expr::Call(CallExpr { func_name: name.into(), target: None, args })
}

pub fn boolean(value: bool) -> Expr {
    Expr::Literal(LiteralValue::Boolean(value.into()))
}

fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}
