//! Turns a message into the request that its receiver expects.

mod chat;
mod commit_status;
mod webhook;

use freshet_api::NotifierEvent;
use url::Url;

use crate::change::Message;
use crate::receiver::{Kind, Receiver};

/// The Notifier that a message comes from.
#[derive(Debug, Clone, Copy)]
pub struct Sender<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub cluster: Option<&'a str>,
}

/// A POST of JSON. It has no `Debug`, so it cannot be logged.
pub struct Request {
    pub(crate) kind: Kind,
    pub(crate) url: Url,
    pub(crate) headers: Vec<(&'static str, String)>,
    /// A header that is sent only to the origin of `url`.
    pub(crate) credential: Option<(&'static str, String)>,
    pub(crate) body: String,
    pub(crate) authorities: Option<Vec<u8>>,
}

impl Request {
    /// `None` if the message is a commit status for a repository that the receiver does not host.
    pub fn new(receiver: &Receiver, sender: Sender<'_>, message: &Message) -> Option<Self> {
        let mut request = Self {
            kind: receiver.kind,
            url: receiver.url.clone(),
            headers: Vec::new(),
            credential: None,
            body: String::new(),
            authorities: receiver.authorities.clone(),
        };
        match receiver.kind {
            Kind::Webhook => webhook::fill(&mut request, receiver, sender, message),
            Kind::Slack => request.body = chat::slack(sender, message).to_string(),
            Kind::Teams => request.body = chat::teams(sender, message).to_string(),
            Kind::Github | Kind::Gitlab => {
                commit_status::fill(&mut request, receiver, sender, &message.first)?;
            }
        }
        Some(request)
    }
}

/// Such as `shop/web failed`, or `100 Components in shop failed`. It has no text of a source.
fn title(Sender { namespace, cluster, .. }: Sender<'_>, message: &Message) -> String {
    let (of_one, of_many) = match message.first.event {
        NotifierEvent::Failed => ("failed", "failed"),
        NotifierEvent::Recovered => ("recovered", "recovered"),
        NotifierEvent::Applied => ("applied a revision", "applied a revision"),
        NotifierEvent::Drifted => ("drifted", "drifted"),
        NotifierEvent::AwaitingApproval => ("awaits approval", "await approval"),
        NotifierEvent::Republished => ("has a republished version", "have a republished version"),
    };
    let cluster = cluster.map(|name| format!("{name}: ")).unwrap_or_default();
    let (kind, name) = (message.first.kind(), message.first.name());
    match message.count() {
        1 if message.first.set().is_some() => {
            format!("{cluster}{kind} {namespace}/{name} {of_one}")
        }
        1 => format!("{cluster}{namespace}/{name} {of_one}"),
        count => format!("{cluster}{count} {kind}s in {namespace} {of_many}"),
    }
}
