//! The small pieces that several pages show.

use std::error::Error;

use freshet_api::Commit;
use freshet_ops::inspect::{EventLine, InspectError};
use freshet_ops::overview::{Confirmed, State, Summary};
pub use freshet_ops::shorten;
use freshet_ops::trigger::Trigger;
use freshet_ops::{ComponentName, age, short_digest, with_commas};
use freshet_service::with_causes;
use jiff::Timestamp;
use maud::{Markup, html};

use crate::app::App;
use crate::links;

/// A colour, and a sign that says the same without colour.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Bad,
    Waiting,
    Busy,
    Unknown,
    Odd,
    Idle,
    Good,
}

impl Tone {
    pub fn of(state: State) -> Self {
        match state {
            State::Failed => Self::Bad,
            State::Waiting => Self::Waiting,
            State::Unknown => Self::Unknown,
            State::Progressing => Self::Busy,
            State::Drifted => Self::Odd,
            State::Suspended => Self::Idle,
            State::Ready => Self::Good,
        }
    }

    pub fn class(self) -> &'static str {
        match self {
            Self::Bad => "bad",
            Self::Waiting | Self::Odd => "warn",
            Self::Busy => "busy",
            Self::Unknown | Self::Idle => "idle",
            Self::Good => "good",
        }
    }

    pub fn sign(self) -> char {
        match self {
            Self::Bad => '✕',
            Self::Waiting => '!',
            Self::Busy => '↻',
            Self::Unknown => '?',
            Self::Odd => '≠',
            Self::Idle => '–',
            Self::Good => '✓',
        }
    }
}

pub fn sign(tone: Tone) -> Markup {
    html! { span class={ "sign " (tone.class()) } aria-hidden="true" { (tone.sign()) } }
}

pub fn badge(tone: Tone, word: &str) -> Markup {
    html! { span class={ "badge " (tone.class()) } { (sign(tone)) " " (word) } }
}

pub fn state(state: State) -> Markup {
    badge(Tone::of(state), state.word())
}

/// Such as `90s ago` or `in 3h`. The script keeps it current.
pub fn time(time: Timestamp) -> Markup {
    let exact = format!("{time:.0}");
    html! {
        time datetime=(exact) title=(exact) {
            @if time > Timestamp::now() { "in " (age(time)) } @else { (age(time)) " ago" }
        }
    }
}

pub fn digest(digest: &str) -> Markup {
    html! { code.digest title=(digest) { (short_digest(digest)) } }
}

pub fn commit(commit: &Commit) -> Markup {
    html! {
        code.digest title=(commit.id) { (commit.short_id()) } " " (commit.subject)
        @if !commit.author.is_empty() { span.faint { " (" (commit.author) ")" } }
    }
}

/// When the origin last confirmed a Component's source.
pub fn confirmed(summary: &Summary, confirmed: &Confirmed) -> Markup {
    let Some(source) = summary.component().and_then(|it| it.report.source.as_ref()) else {
        return html! {};
    };
    html! {
        @match confirmed.of(summary) {
            _ if !source.is_remote() => span title="The source is in the cluster, and Freshet watches it" { "watched" },
            Some(at) => (time(at)),
            None if confirmed.is_answer() => "not yet",
            None => "not known",
        }
    }
}

pub fn command(text: &str) -> Markup {
    html! { pre.command tabindex="0" { code { (text) } } }
}

pub fn note(text: &str) -> Markup {
    html! { p.note { (text) } }
}

/// Says that `what` is left out, and why.
pub fn left_out(what: &str, error: &(dyn Error + 'static)) -> Markup {
    note(&format!("{what} cannot be shown: {}", with_causes(error)))
}

/// As [`left_out`], and has the part read again if the error may pass by itself.
pub fn unreadable(what: &str, error: &InspectError, triggers: &mut Vec<Trigger>) -> Markup {
    triggers.extend(error.is_transient().then(Trigger::retry));
    left_out(what, error)
}

/// Such as `1 Component` or `1,200 Components`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", with_commas(&number), if number == 1 { "" } else { "s" })
}

/// Reconciler messages begin in lower case, to follow a label.
pub fn sentence(message: &str) -> String {
    let first = message.split(' ').next().unwrap_or_default();
    match first.get(..1) {
        Some(letter) if first.bytes().all(|byte| byte.is_ascii_lowercase()) => {
            letter.to_uppercase() + &message[1..]
        }
        _ => message.into(),
    }
}

/// The way back from a page that is below a Component or a set.
pub fn crumbs(name: &ComponentName) -> Markup {
    let own = freshet_ops::overview::own_set_name(name).unwrap_or(&name.name);
    html! {
        nav.crumbs aria-label="Breadcrumb" {
            a href=(links::with_query("/", [("namespace", &name.namespace)])) { (name.namespace) }
            " / "
            a href=(links::subject(name)) { (own) }
        }
    }
}

pub fn trace_link(app: &App, id: Option<&String>) -> Markup {
    html! {
        @if let Some(href) = id.and_then(|id| links::trace(app.jaeger.as_ref(), id)) {
            a href=(href) target="_blank" rel="noreferrer" title="Open the trace in Jaeger" { "Trace ↗" }
        }
    }
}

pub fn events<'a>(app: &App, events: impl Iterator<Item = &'a EventLine>) -> Markup {
    html! {
        ul.events {
            @for event in events {
                li {
                    p.line {
                        @if event.is_warning { (badge(Tone::Waiting, &event.reason)) } @else { strong { (event.reason) } }
                        span.faint { (time(event.time)) @if event.count > 1 { ", " (event.count) " times" } }
                        (trace_link(app, event.trace_id.as_ref()))
                    }
                    p.message { (sentence(&event.message)) }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_word_gets_a_capital() {
        for same in ["", "sha256:ab failed", "spec.path is wrong", "écrit", " a"] {
            assert_eq!(sentence(same), same);
        }
        assert_eq!(sentence("the source is gone"), "The source is gone");
    }
}
