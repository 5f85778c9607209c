//! Puts a cause into the message of a verdict.

use freshet_health::Health;
use freshet_health::pod::Cause;
use freshet_manifest::ObjectId;

use crate::{Identity, Redactor};

/// What was found out about one workload.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Report {
    pub cause: Option<Cause>,
    /// The account may not read the pods, or the Events that are needed.
    pub is_forbidden: bool,
}

impl Report {
    /// The cause replaces a built-in rule's words for progress, which only say that pods are not ready.
    /// Any other message follows the cause.
    pub fn explain(
        &self,
        verdict: Health,
        is_builtin: bool,
        id: &ObjectId,
        identity: &Identity,
        redactor: &Redactor,
    ) -> Health {
        // A pod's name and its messages repeat the workload's name, whole or in part.
        let hides_all = id.concealed.0 || redactor.is_incomplete();
        let redact = |text: &str| match text {
            "" => String::new(),
            _ if hides_all => "***".into(),
            _ => redactor.redact(text),
        };
        let cause = self.cause.as_ref().map(|cause| cause.describe(redact));
        let reword = |symptom: &str, is_replaced: bool| match &cause {
            Some(cause) if is_replaced => cause.clone(),
            Some(cause) => format!("{cause}, and {symptom}"),
            None => format!("{symptom} ({})", missing_right(identity)),
        };
        match verdict {
            _ if cause.is_none() && !self.is_forbidden => verdict,
            Health::Current => verdict,
            Health::InProgress(why) => Health::InProgress(reword(&why, is_builtin).into()),
            Health::Failed(why) => Health::Failed(reword(&why, false).into()),
        }
    }
}

fn missing_right(identity: &Identity) -> String {
    let account = match identity {
        Identity::Own => "the account in use".into(),
        Identity::ServiceAccount { namespace, name } => {
            format!("ServiceAccount {namespace}/{name}")
        }
    };
    format!("to show the cause, {account} needs list and watch on pods and events")
}
