//! Gets all that one Component's render reads: its source, its inputs and its includes.

use freshet_api::{ComponentSpec, GitSource, Login, Verify};
use freshet_manifest::Limits;
use freshet_proto::{Digest, v1};
use freshet_reason::{Fault, Reason};
use freshet_render::{
    Include, Includes, Inputs, LocalSource, Progress, ReadSet, ReferenceReader, SourceFiles,
    credentials_of, gather_inputs, read_set, remote_source,
};
use futures::future::join_all;

use super::downloads::Downloads;
use super::references::FileThenCluster;
use crate::checkout::Checkout;

/// Where the parts of one Component come from.
pub struct ContentReader<'a> {
    pub spec: &'a ComponentSpec,
    pub references: FileThenCluster<'a>,
    /// What stands in for the source.
    pub checkout: Option<&'a Checkout>,
    /// What stands in for these sources of values.
    pub values_checkouts: Vec<(&'a GitSource, &'a Checkout)>,
    /// Whether to ask an origin with no credentials if their Secret is absent.
    pub tries_without_credentials: bool,
    pub downloads: &'a Downloads,
    pub limits: Limits,
}

/// All that a render needs.
pub struct Content {
    pub read_set: ReadSet,
    pub inputs: Inputs,
    pub version: String,
    /// The digest of the whole source. `None` for a checkout.
    pub source_digest: Option<Digest>,
}

impl ContentReader<'_> {
    /// `name` is the Component's.
    pub async fn read(&self, name: &str) -> Result<Content, Fault> {
        let (source, keys) = self.source().await?;
        let mut references = self.references;
        let component = (references.namespace, name);
        let inputs = gather_inputs(self.spec, component, &keys, &mut references).await?;
        let mut includes = Includes::new();
        let read_set = loop {
            let needs = match read_set(&source, &inputs, &includes, &self.limits)? {
                Progress::Needs(needs) => needs,
                Progress::Complete(read_set) => break read_set,
            };
            let fetched = join_all(needs.iter().map(|include| self.include(include))).await;
            includes.extend(needs.into_iter().zip(fetched));
        };
        let source_digest = self.checkout.is_none().then_some(source.digest);
        Ok(Content { read_set, inputs, version: source.version, source_digest })
    }

    /// The files, and the keys of a ConfigMap source.
    pub async fn source(&self) -> Result<(SourceFiles, Vec<String>), Fault> {
        let source = &self.spec.source;
        if let Some(checkout) = self.checkout {
            let mut files = checkout.files();
            if let Some(git) = &source.git {
                files.git_url.clone_from(&git.url);
                files.version = git.r#ref.clone().unwrap_or_default();
            }
            return Ok((files, Vec::new()));
        }
        let LocalSource { blob, version, keys, .. } = if let Some(text) = &source.inline {
            LocalSource::inline(text)
        } else if let Some(named) = &source.config_map {
            let map = { self.references }.config_map(&named.reference()).await?;
            LocalSource::from_config_map(map, named.key.as_deref(), &self.limits)?
        } else {
            let keys = source.verify.as_ref().and_then(Verify::secret_ref);
            let keys = self.references.optional_secret(keys).await?;
            let login = source.login();
            let (_, remote) = remote_source(self.spec, &self.name_of(login.as_ref()), true, keys)?;
            return Ok((self.download(remote, login.as_ref()).await?, Vec::new()));
        };
        let digest = Digest::of(&blob);
        let mut files = SourceFiles::from_blob(blob, digest, &self.limits)?;
        files.version = version;
        Ok((files, keys))
    }

    pub async fn include(&self, include: &Include) -> Result<SourceFiles, Fault> {
        if let Some(local) = self.in_checkout(include) {
            return local;
        }
        let login = include.login_in(self.spec);
        let login = login.as_ref();
        let keys = self.references.optional_secret(include.public_keys_in(self.spec)).await?;
        let (_, remote) = include.remote_source(self.spec, &self.name_of(login), true, keys)?;
        match self.download(remote, login).await {
            // Without its login, the origin was not asked as the cluster would ask.
            Err(fault)
                if include.is_excused(&fault, self.spec)
                    && self.log_in(&mut v1::Source::default(), login).await.is_ok() =>
            {
                Ok(SourceFiles::absent())
            }
            result => result,
        }
    }

    /// The content of `include`, if a checkout has it.
    fn in_checkout(&self, include: &Include) -> Option<Result<SourceFiles, Fault>> {
        let for_values = |include: &Include| {
            let Include::Values(origin) = include else { return None };
            let found = self.values_checkouts.iter().find(|(git, _)| origin.git() == Some(*git));
            found.map(|(_, checkout)| *checkout)
        };
        match include {
            Include::Values(_) => for_values(include).map(|checkout| Ok(checkout.files())),
            Include::Objects { of: None, .. } => self.checkout?.answer(include),
            Include::Objects { of: Some(of), ids, .. } if matches!(**of, Include::Values(_)) => {
                for_values(of).map(|checkout| checkout.read(ids))
            }
            _ => {
                let of_values = self.values_checkouts.first().map(|(_, checkout)| *checkout);
                self.checkout.or(of_values)?.answer(include)
            }
        }
    }

    async fn download(
        &self,
        mut remote: v1::Source,
        login: Option<&Login>,
    ) -> Result<SourceFiles, Fault> {
        match self.log_in(&mut remote, login).await {
            Err(absent) if absent.reason == Reason::NotFound && self.tries_without_credentials => {
                // Another Component may have a Secret of this name, and must not get this failure.
                remote.source_id.push_str(" without credentials");
                let lacking = match login {
                    Some(Login::Identity(_)) => "identity",
                    _ => "absent Secret",
                };
                self.downloads.get(&remote).await.map_err(|fault| {
                    let name = self.name_of(login);
                    let message = format!("{fault} (asked without the {lacking} {name})");
                    Fault::new(fault.reason, message)
                })
            }
            Err(fault) => Err(fault),
            Ok(()) => self.downloads.get(&remote).await,
        }
    }

    async fn log_in(&self, remote: &mut v1::Source, login: Option<&Login>) -> Result<(), Fault> {
        match login {
            Some(Login::Secret(name)) => {
                remote.credentials =
                    credentials_of({ self.references }.secret(name).await?, self.spec);
            }
            Some(Login::Identity(named)) => {
                remote.identity = Some(self.references.token(named).await?);
            }
            None => {}
        }
        Ok(())
    }

    /// Empty for no login.
    fn name_of(&self, login: Option<&Login>) -> String {
        login.map(|it| it.name(self.references.namespace)).unwrap_or_default()
    }
}
