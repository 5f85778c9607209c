//! Decides whether a chart's copy of an object from `crds/` replaces the live object. No I/O.
//!
//! No two owners ever both decide to write over each other, so no object changes hands in a circle.

use super::schema::Age;
use super::{CrdMode, LeftBecause};

/// Whose the live object is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Holder {
    /// Ours, and we wrote its schema.
    Own,
    /// Ours, but someone else has written its schema since. That may be another delivery tool.
    Overwritten { by_tool: bool },
    /// Another Component's. `mode` is set if that Component has it from `crds/` too.
    Component { name: String, mode: Option<CrdMode> },
    /// Another Component made it, and no longer has it.
    Abandoned,
    /// Freshet has never written it.
    Foreign,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Write it, unless a stored object would lose data.
    Write,
    Leave(LeftBecause),
}

/// A write that is being considered.
pub struct Write {
    pub mode: CrdMode,
    pub holder: Holder,
    /// The chart's copy, compared with the live object.
    pub age: Age,
    /// Another copy of the object was left before this one.
    pub has_changed: bool,
}

impl Write {
    pub fn decide(self) -> Verdict {
        let Self { mode, holder, age, has_changed } = self;
        let adopts = mode == CrdMode::Adopt;
        let (may_write, why) = match holder {
            Holder::Component { name, mode: theirs } => {
                let yields = |theirs| age.is_newer() || theirs != CrdMode::Adopt && !age.is_older();
                (adopts && theirs.is_some_and(yields), LeftBecause::OwnedBy(name))
            }
            Holder::Foreign => (adopts, LeftBecause::MadeElsewhere),
            Holder::Abandoned => {
                let is_due = age.is_newer() || has_changed && !age.is_older();
                (adopts || is_due, LeftBecause::MadeElsewhere)
            }
            Holder::Overwritten { by_tool } => {
                let is_drift = !(by_tool || age.lacks || age.is_older());
                // The release in the metadata may still be the one that we wrote.
                let has_caught_up = age.is_newer() && (age.adds || !age.lacks);
                (adopts || has_caught_up || is_drift, LeftBecause::Upgraded)
            }
            Holder::Own => (adopts || !age.is_older(), LeftBecause::OlderCopy),
        };
        if may_write { Verdict::Write } else { Verdict::Leave(why) }
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Ordering;

    use super::*;

    /// Whether a copy is written that is older, the same, different, and newer.
    fn writes(mode: CrdMode, holder: &Holder, has_changed: bool) -> String {
        let ages = [(true, false), (false, false), (true, true), (false, true)];
        let mark = |(lacks, adds)| {
            let age = Age { lacks, adds, release: Ordering::Equal };
            let verdict = Write { mode, holder: holder.clone(), age, has_changed }.decide();
            if verdict == Verdict::Write { 'w' } else { '-' }
        };
        ages.into_iter().map(mark).collect()
    }

    #[test]
    fn what_is_written_depends_on_the_holder_and_the_age() {
        let component = |mode| Holder::Component { name: "a/b".into(), mode };
        for (holder, create, adopt) in [
            (Holder::Own, "-www", "wwww"),
            (Holder::Overwritten { by_tool: false }, "-w-w", "wwww"),
            (Holder::Overwritten { by_tool: true }, "---w", "wwww"),
            (Holder::Foreign, "----", "wwww"),
            (Holder::Abandoned, "---w", "wwww"),
            (component(None), "----", "----"),
            (component(Some(CrdMode::Create)), "----", "-www"),
            (component(Some(CrdMode::Adopt)), "----", "---w"),
        ] {
            let found = [CrdMode::Create, CrdMode::Adopt].map(|mode| writes(mode, &holder, false));
            assert_eq!(found, [create, adopt], "{holder:?}");
        }
    }

    #[test]
    fn a_new_copy_takes_over_an_abandoned_object_and_not_a_foreign_one() {
        assert_eq!(writes(CrdMode::Create, &Holder::Abandoned, true), "-www");
        assert_eq!(writes(CrdMode::Create, &Holder::Foreign, true), "----");
    }
}
