//! The form of a rule for one kind, and how it is run.
//!
//! A rule is a list of checks. The first check that gives a verdict decides, and an object that passes all
//! of them is healthy. A path such as `ceph.health` starts in the status. One that begins with `spec.` or
//! `annotations.` starts there.

use std::borrow::Cow;

use serde_json::Value;

use super::general;
use crate::Health;
use crate::object::{
    Condition, NOT_OBSERVED, Object, are_conditions_stale, describe_field, has_content, integer,
    items, members,
};

type Name = &'static str;
type Names = &'static [&'static str];

pub struct Rule {
    /// A leading `*` stands for any prefix.
    pub group: Name,
    /// No kind stands for every kind.
    pub kinds: Names,
    pub checks: &'static [Check],
    /// Whether `status.observedGeneration` is about the object's own generation.
    pub has_own_generation: bool,
    /// Whether the controller goes on reporting while the object is paused.
    pub reports_when_paused: bool,
    exemption: Option<Test>,
}

pub enum Check {
    /// Waits until the condition is true.
    Needs(Name),
    /// Waits while the condition exists and is not true.
    Heeds(Name),
    /// Waits until the field has one of the values.
    Reaches(Name, Names),
    HealthyIf(Test),
    WaitsIf(Test),
    FailsIf(Test),
    When(Test, &'static [Check]),
    /// Runs checks that several kinds share.
    Also(&'static [Check]),
    /// Runs the checks on each item of a list or map, as if the item were the status.
    Each(Name, &'static [Check]),
    /// Runs the general rules.
    General,
    /// For what data cannot say.
    Code(fn(Object) -> Option<Health>),
}

pub enum Test {
    True(Name),
    False(Name),
    /// The condition exists.
    Listed(Name),
    /// The condition has one of the reasons.
    Reason(Name, Names),
    /// The field has one of the values.
    Is(Name, Names),
    /// The field is neither absent nor empty. The empty path is the status.
    Has(Name),
    /// The first number is less than the second. A `*` in a path adds up a list, and absent is 0.
    Below(Name, Name),
    /// Both fields exist, with different values.
    Differs(Name, Name),
    Not(&'static Test),
    /// The message is that of the first test.
    All(&'static [Test]),
}

/// The object, and the part of it that counts as the status.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub object: Object<'a>,
    pub status: &'a Value,
}

pub const fn rule(group: Name, kinds: Names, checks: &'static [Check]) -> Rule {
    Rule {
        group,
        kinds,
        checks,
        has_own_generation: true,
        reports_when_paused: false,
        exemption: None,
    }
}

impl Rule {
    /// An object that passes `test` gets no status, or needs none, and is healthy.
    pub const fn unless(mut self, test: Test) -> Self {
        self.exemption = Some(test);
        self
    }

    /// For a kind that reports only in some setups, or only when something is wrong.
    pub const fn status_optional(self) -> Self {
        self.unless(Test::Not(&Test::Has("")))
    }

    pub const fn without_own_generation(mut self) -> Self {
        self.has_own_generation = false;
        self
    }

    pub const fn reporting_when_paused(mut self) -> Self {
        self.reports_when_paused = true;
        self
    }

    pub fn is_for(&self, group: &str, kind: &str) -> bool {
        let suffix = self.group.strip_prefix('*');
        suffix.map_or(self.group == group, |suffix| group.ends_with(suffix))
            && (self.kinds.is_empty() || self.kinds.contains(&kind))
    }

    pub fn exempts(&self, object: Object) -> bool {
        self.exemption.as_ref().is_some_and(|test| test.holds(Scope::of(object)))
    }
}

pub fn run(checks: &[Check], scope: Scope) -> Option<Health> {
    checks.iter().find_map(|check| check.run(scope))
}

impl Check {
    fn run(&self, scope: Scope) -> Option<Health> {
        match self {
            Self::Needs(name) if !scope.condition(name).exists() => {
                Some(Health::InProgress(format!("it has no {name} condition yet").into()))
            }
            Self::Needs(name) if scope.is_behind(name) => {
                Some(Health::InProgress(NOT_OBSERVED.into()))
            }
            Self::Needs(name) | Self::Heeds(name) => {
                let condition = scope.condition(name);
                (condition.exists() && !condition.is_true()).then(|| condition.in_progress())
            }
            Self::Reaches(path, values) => {
                let value = scope.field(path);
                (!is_one_of(value, values)).then(|| Health::InProgress(describe_field(path, value)))
            }
            Self::HealthyIf(test) => test.holds(scope).then_some(Health::Current),
            Self::WaitsIf(test) => {
                test.holds(scope).then(|| Health::InProgress(test.describe(scope)))
            }
            Self::FailsIf(test) => test.holds(scope).then(|| Health::Failed(test.describe(scope))),
            Self::When(test, checks) => test.holds(scope).then(|| run(checks, scope))?,
            Self::Each(path, checks) => members(scope.field(path)).find_map(|status| {
                if are_conditions_stale(status, scope.object.generation()) {
                    return Some(Health::InProgress(NOT_OBSERVED.into()));
                }
                run(checks, Scope { status, ..scope })
            }),
            Self::Also(checks) => run(checks, scope),
            Self::General => general::judge(scope.object.0, scope.status),
            Self::Code(judge) => judge(scope.object),
        }
    }
}

impl Test {
    fn holds(&self, scope: Scope) -> bool {
        match self {
            Self::True(name) => scope.condition(name).is_true(),
            Self::False(name) => scope.condition(name).is_false(),
            Self::Listed(name) => scope.condition(name).exists(),
            Self::Reason(name, reasons) => reasons.contains(&scope.condition(name).reason()),
            Self::Is(path, values) => is_one_of(scope.field(path), values),
            Self::Has(path) => has_content(scope.field(path)),
            Self::Below(low, high) => scope.sum(low) < scope.sum(high),
            Self::Differs(one, other) => {
                let (one, other) = (scope.field(one), scope.field(other));
                has_content(one) && has_content(other) && one != other
            }
            Self::Not(test) => !test.holds(scope),
            Self::All(tests) => tests.iter().all(|test| test.holds(scope)),
        }
    }

    fn describe(&self, scope: Scope) -> Cow<'static, str> {
        match self {
            Self::True(name) | Self::False(name) | Self::Listed(name) | Self::Reason(name, _) => {
                scope.condition(name).describe()
            }
            Self::Is(path, _) => describe_field(path, scope.field(path)),
            // The field may hold free text.
            Self::Has(path) if self.holds(scope) => format!("its status.{path} is set").into(),
            Self::Has(path) => describe_field(path, &Value::Null),
            Self::Below(path, _) => format!("its status.{path} is too low").into(),
            Self::Differs(path, _) => format!("its status.{path} is not up to date").into(),
            Self::Not(test) => test.describe(scope),
            Self::All(tests) => tests.first().map_or("not ready".into(), |it| it.describe(scope)),
        }
    }
}

impl<'a> Scope<'a> {
    pub fn of(object: Object<'a>) -> Self {
        Self { object, status: &object.0["status"] }
    }

    fn condition(self, name: &str) -> Condition<'a> {
        Condition::find(self.status, name)
    }

    fn is_behind(self, condition: &str) -> bool {
        let generations = self.condition(condition).generation().zip(self.object.generation());
        generations.is_some_and(|(observed, latest)| observed < latest)
    }

    fn field(self, path: &str) -> &'a Value {
        if let Some(name) = path.strip_prefix("annotations.") {
            return &self.object.0["metadata"]["annotations"][name];
        }
        let root = if path.starts_with("spec.") { self.object.0 } else { self.status };
        path.split_terminator('.').fold(root, |value, name| &value[name])
    }

    fn sum(self, path: &str) -> i64 {
        match path.split_once(".*.") {
            Some((list, name)) => items(self.field(list))
                .iter()
                .filter_map(|item| integer(&item[name]))
                .fold(0, i64::saturating_add),
            None => integer(self.field(path)).unwrap_or(0),
        }
    }
}

fn is_one_of(value: &Value, expected: &[&str]) -> bool {
    expected.iter().any(|expected| match value {
        Value::String(text) => text.eq_ignore_ascii_case(expected),
        Value::Bool(flag) => expected.parse() == Ok(*flag),
        Value::Number(number) => {
            expected.parse().ok().is_some_and(|it| number.as_i64() == Some(it))
        }
        _ => false,
    })
}
