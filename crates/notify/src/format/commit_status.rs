//! Commit statuses on GitHub and GitLab.

use freshet_api::NotifierEvent;
use serde_json::json;

use super::{Request, Sender};
use crate::change::Change;
use crate::receiver::{Kind, Receiver};
use crate::text::{inert, line};

/// GitHub's limit. GitLab accepts more.
const DESCRIPTION_CHARS: usize = 140;
const NAME_CHARS: usize = 255;

/// `None` if the change belongs to no commit of this host.
pub fn fill(
    request: &mut Request,
    receiver: &Receiver,
    sender: Sender<'_>,
    change: &Change,
) -> Option<()> {
    let repository = receiver.path_of(change.repository.as_ref())?;
    let commit = change.finding.commit_id()?;
    let token = str::from_utf8(receiver.token.as_ref()?).ok()?;
    let is_github = receiver.kind == Kind::Github;
    let state = match change.event {
        NotifierEvent::Failed if is_github => "failure",
        NotifierEvent::Failed => "failed",
        NotifierEvent::Recovered | NotifierEvent::Applied => "success",
        NotifierEvent::AwaitingApproval => "pending",
        NotifierEvent::Drifted | NotifierEvent::Republished => return None,
    };
    let name = [Some("freshet"), sender.cluster, Some(sender.namespace), Some(&*change.component)];
    let name = line(&name.into_iter().flatten().collect::<Vec<_>>().join("/"), NAME_CHARS);
    let mut body = json!({"state": state, "description": description(change)});

    let has_api_path = request.url.path().trim_end_matches('/').ends_with("/api/v4");
    let mut path = request.url.path_segments_mut().ok()?;
    path.pop_if_empty();
    if is_github {
        path.push("repos").extend(repository.split('/'));
        body["context"] = name.into();
        request.headers.push(("accept", "application/vnd.github+json".into()));
        request.credential = Some(("authorization", format!("Bearer {token}")));
    } else {
        if !has_api_path {
            path.extend(["api", "v4"]);
        }
        // The whole path is one segment, with its slashes escaped.
        path.extend(["projects", repository]);
        body["name"] = name.into();
        request.credential = Some(("private-token", token.into()));
    }
    path.extend(["statuses", commit]);
    request.body = body.to_string();
    Some(())
}

fn description(Change { event, finding, .. }: &Change) -> String {
    let text = match event {
        NotifierEvent::Applied | NotifierEvent::Recovered => "Applied and healthy".into(),
        _ => format!("{}: {}", finding.reason, finding.message),
    };
    // GitHub refuses characters that take four bytes in UTF-8.
    let text = text.replace(|c: char| c.len_utf8() == 4, "\u{fffd}");
    let trace = finding.trace_id.as_ref().map(|id| format!(" (trace {id})")).unwrap_or_default();
    line(&inert(&text), DESCRIPTION_CHARS.saturating_sub(trace.len())) + &trace
}
