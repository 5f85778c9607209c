//! Reads what the fetcher needs to log in to a source or an include, and to verify it.

use freshet_api::{IncludeCredentials, Login, Reference, ValuesFileSource};
use freshet_reason::Fault;
use freshet_render::{credentials_of, request_token};
use k8s_openapi::api::core::v1::Secret;

use super::tokens::TokenKey;
use super::{Access, SourceResolver};
use crate::includes::Credentials;

impl SourceResolver {
    /// The logins that an include may need. One that cannot be read fails only such an include.
    pub(super) async fn read_logins(
        &mut self,
        access: &Access<'_>,
    ) -> Vec<(Login, Result<Credentials, Fault>)> {
        let spec = access.spec;
        // The source's own login has been read in this pass.
        let own = spec.source.login().map(|it| (it, Access { is_refresh: false, ..*access }));
        let for_values = spec.values_sources().filter_map(ValuesFileSource::login);
        let named = spec.source.include_credentials.iter().filter_map(IncludeCredentials::login);
        let named = named.chain(for_values).map(|it| (it, *access));
        let mut logins = Vec::new();
        for (login, access) in own.into_iter().chain(named).collect::<Vec<_>>() {
            let credentials = self.read_login(&login, &access).await;
            logins.push((login, credentials));
        }
        logins
    }

    pub(super) async fn read_login(
        &mut self,
        login: &Login,
        access: &Access<'_>,
    ) -> Result<Credentials, Fault> {
        let Access { context, trust, spec, .. } = *access;
        let mut credentials = Credentials { name: trust.name_of(login)?, ..Credentials::default() };
        match login {
            Login::Secret(reference) => {
                credentials.keys =
                    credentials_of(access.read(&mut self.secrets, reference).await?, spec);
            }
            Login::Identity(named) => {
                let reference =
                    Reference { name: named.service_account_name.clone(), namespace: None };
                let account = access.read(&mut self.accounts, &reference).await?;
                let requester = trust.identity(spec.service_account_name.as_deref());
                let client = context.cluster.client_as(requester.clone());
                let key = TokenKey::new(named.provider, requester, &account);
                let request = Box::pin(request_token(&client, named.provider, &account));
                credentials.identity = Some(self.tokens.get(key, request).await?);
            }
        }
        Ok(credentials)
    }

    /// The Secrets that verify the sources of values.
    pub(super) async fn read_public_keys(
        &mut self,
        access: &Access<'_>,
    ) -> Vec<(Reference, Result<Secret, Fault>)> {
        let verifications = access.spec.values_sources().filter_map(|it| it.verify.as_ref());
        let named: Vec<_> = verifications.filter_map(|it| it.secret_ref().cloned()).collect();
        let mut all = Vec::new();
        for reference in named {
            let secret = access.read(&mut self.secrets, &reference).await;
            all.push((reference, secret));
        }
        all
    }
}
