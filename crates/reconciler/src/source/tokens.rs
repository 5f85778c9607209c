//! One Component's tokens of the ServiceAccounts that its spec names, and when each is renewed.

use std::collections::BTreeMap;
use std::time::Duration;

use freshet_api::CloudProvider;
use freshet_apply::Identity;
use freshet_proto::v1;
use freshet_reason::{Fault, Reason};
use freshet_service::Backoff;
use k8s_openapi::api::core::v1::ServiceAccount;
use tokio::time::Instant;

/// All that decides whether a token is given, and what it is for.
#[derive(PartialEq)]
pub struct TokenKey {
    provider: CloudProvider,
    requester: Identity,
    uid: Option<String>,
    annotations: Option<BTreeMap<String, String>>,
}

impl TokenKey {
    pub fn new(provider: CloudProvider, requester: Identity, account: &ServiceAccount) -> Self {
        let (uid, annotations) =
            (account.metadata.uid.clone(), account.metadata.annotations.clone());
        Self { provider, requester, uid, annotations }
    }
}

struct Token {
    key: TokenKey,
    /// The last token and when it expires, or why there is none.
    last: Result<(v1::WorkloadIdentity, Instant), Fault>,
    /// `None` if only a change of the key can help.
    due: Option<Instant>,
    backoff: Backoff,
    is_used: bool,
}

#[derive(Default)]
pub struct Tokens(Vec<Token>);

impl Tokens {
    /// Calls `request` only if there is no token for `key`, or if half of its lifetime is over.
    pub async fn get(
        &mut self,
        key: TokenKey,
        request: impl Future<Output = Result<(v1::WorkloadIdentity, Duration), Fault>>,
    ) -> Result<v1::WorkloadIdentity, Fault> {
        let now = Instant::now();
        let index = self.0.iter().position(|it| it.key == key).unwrap_or_else(|| {
            let backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
            let last = Err(Fault::new(Reason::Fetching, "waiting for a ServiceAccount's token"));
            self.0.push(Token { key, last, due: Some(now), backoff, is_used: true });
            self.0.len() - 1
        });
        let token = &mut self.0[index];
        token.is_used = true;
        if token.due.is_some_and(|due| due <= now) {
            token.record(request.await, now);
        }
        token.last.clone().map(|(identity, _)| identity)
    }

    pub fn drop_unused(&mut self) {
        self.0.retain_mut(|token| std::mem::take(&mut token.is_used));
    }

    /// When the next token must be renewed, or a failed request repeated.
    pub fn due(&self) -> Option<Instant> {
        self.0.iter().filter_map(|token| token.due).min()
    }

    pub fn retry_now(&mut self) {
        self.0
            .iter_mut()
            .filter(|it| it.last.is_err())
            .for_each(|it| it.due = Some(Instant::now()));
    }

    /// Has every token requested again, which also shows whether the right to it is gone.
    pub fn renew_now(&mut self) {
        self.0.iter_mut().for_each(|it| it.due = Some(Instant::now()));
    }
}

impl Token {
    fn record(&mut self, answer: Result<(v1::WorkloadIdentity, Duration), Fault>, asked: Instant) {
        match answer {
            Ok((identity, lifetime)) => {
                self.last = Ok((identity, asked + lifetime));
                self.due = Some(asked + lifetime / 2);
                self.backoff.reset();
            }
            Err(fault) => {
                // No watch tells when a right is granted, so a timer repeats the request.
                let is_in_account = fault.reason == Reason::InvalidCredentials;
                self.due = (!is_in_account).then(|| Instant::now() + self.backoff.next_delay());
                let is_valid = self.last.as_ref().is_ok_and(|(_, expiry)| Instant::now() < *expiry);
                if !is_valid || fault.reason != Reason::ServerError {
                    self.last = Err(fault);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    async fn get(tokens: &mut Tokens, answer: Result<&str, Reason>) -> Result<String, Reason> {
        let key = TokenKey::new(CloudProvider::Aws, Identity::Own, &ServiceAccount::default());
        let identity =
            |token: &str| v1::WorkloadIdentity { token: token.into(), ..Default::default() };
        let answer = answer.map(|token| (identity(token), Duration::from_hours(1)));
        let request = async { answer.map_err(|reason| Fault::new(reason, "")) };
        tokens.get(key, request).await.map(|it| it.token).map_err(|fault| fault.reason)
    }

    #[tokio::test(start_paused = true)]
    async fn a_token_is_renewed_at_half_its_life_and_outlasts_an_outage_but_not_a_refusal() {
        let tokens = &mut Tokens::default();
        assert_eq!(get(tokens, Ok("first")).await.unwrap(), "first");
        assert_eq!(tokens.due(), Some(Instant::now() + Duration::from_mins(30)));
        advance(Duration::from_mins(29)).await;
        assert_eq!(get(tokens, Ok("early")).await.unwrap(), "first");
        advance(Duration::from_mins(1)).await;
        assert_eq!(get(tokens, Err(Reason::ServerError)).await.unwrap(), "first");
        advance(Duration::from_mins(30)).await;
        assert_eq!(get(tokens, Err(Reason::ServerError)).await, Err(Reason::ServerError));
        advance(Duration::from_mins(1)).await;
        assert_eq!(get(tokens, Ok("second")).await.unwrap(), "second");
        advance(Duration::from_mins(30)).await;
        assert_eq!(get(tokens, Err(Reason::Forbidden)).await, Err(Reason::Forbidden));
    }
}
