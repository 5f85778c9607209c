//! Messages for people, in Slack and Teams.
//!
//! Text goes only into elements that have no markup: Slack's `plain_text`, and the `TextRun` of an
//! Adaptive Card.

use freshet_api::NotifierEvent;
use serde_json::{Value, json};

use super::{Sender, title};
use crate::change::{Change, Finding, Message};
use crate::text::{clean, inert, line};

/// A summary gives the cause for this many Components, and only the names of some more.
const DETAILED: usize = 5;
const NAMED: usize = 50;
/// With this many characters, a summary stays below the 28 KB that Teams accepts.
const SUMMARY_CAUSE_CHARS: usize = 200;
const NAMES_CHARS: usize = 2000;
const SLACK_TEXT_CHARS: usize = 3000;

enum Paragraph {
    Normal(String),
    Small(String),
}

fn paragraphs(message: &Message) -> Vec<Paragraph> {
    let mut paragraphs = Vec::new();
    for change in message.changes().take(DETAILED) {
        let (name, finding) = (change.name(), &change.finding);
        let cause = format!("{}: {}", finding.reason, finding.message);
        paragraphs.push(Paragraph::Normal(match message.count() {
            1 => cause,
            _ => format!("{name}: {}", line(&cause, SUMMARY_CAUSE_CHARS)),
        }));
        paragraphs.extend(details(finding).map(Paragraph::Small));
    }
    let rest = message.count().saturating_sub(DETAILED);
    if rest > 0 {
        let names = message.changes().skip(DETAILED).take(NAMED).map(Change::name);
        let names: Vec<_> = names.chain((rest > NAMED).then_some("…")).collect();
        let text = format!("And {rest} more: {}", names.join(", "));
        paragraphs.push(Paragraph::Normal(line(&text, NAMES_CHARS)));
    }
    paragraphs
}

/// The commit, or else the version and the digest, and the trace.
fn details(finding: &Finding) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(revision) = &finding.revision {
        if let Some(commit) = &revision.commit {
            let author = if commit.author.is_empty() { "" } else { " by " };
            let id = commit.short_id();
            parts.push(format!("Commit {id}{author}{}: {}", commit.author, commit.subject));
        } else {
            parts.extend(revision.version.as_ref().map(|it| format!("Version {it}")));
            parts.push(format!("Digest {}", revision.digest.get(..19).unwrap_or(&revision.digest)));
        }
    }
    parts.extend(finding.trace_id.as_ref().map(|id| format!("Trace {id}")));
    (!parts.is_empty()).then(|| parts.join(" · "))
}

pub fn slack(sender: Sender<'_>, message: &Message) -> Value {
    let escape = |text: &str| {
        let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        clean(&inert(&escaped), SLACK_TEXT_CHARS)
    };
    let plain = |text: &str| json!({"type": "plain_text", "text": escape(text), "emoji": false});
    let title = title(sender, message);
    let mut blocks = vec![json!({"type": "header", "text": plain(&line(&title, 150))})];
    blocks.extend(paragraphs(message).into_iter().map(|paragraph| match paragraph {
        Paragraph::Normal(text) => json!({"type": "section", "text": plain(&text)}),
        Paragraph::Small(text) => json!({"type": "context", "elements": [plain(&text)]}),
    }));
    // Slack shows `text` in a push notification.
    json!({
        "text": escape(&title),
        "blocks": blocks,
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

pub fn teams(sender: Sender<'_>, message: &Message) -> Value {
    let block = |text: &str, mut run: Value| {
        run["type"] = "TextRun".into();
        run["text"] = inert(text).into();
        json!({"type": "RichTextBlock", "inlines": [run]})
    };
    let color = match message.first.event {
        NotifierEvent::Failed => "Attention",
        NotifierEvent::Recovered | NotifierEvent::Applied => "Good",
        NotifierEvent::Drifted | NotifierEvent::AwaitingApproval | NotifierEvent::Republished => {
            "Warning"
        }
    };
    let heading = json!({"weight": "Bolder", "size": "Medium", "color": color});
    let mut body = vec![block(&title(sender, message), heading)];
    body.extend(paragraphs(message).into_iter().map(|paragraph| match paragraph {
        Paragraph::Normal(text) => block(&text, json!({})),
        Paragraph::Small(text) => block(&text, json!({"size": "Small", "isSubtle": true})),
    }));
    let card = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "msteams": {"width": "Full"},
        "body": body,
    });
    json!({
        "type": "message",
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}],
    })
}
