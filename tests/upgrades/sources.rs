//! An origin whose URLs and CA are the same in every run.
//!
//! A source's id is a hash of its URL and credentials, so a fixture can contain no port of the test
//! bed. The services reach `https://localhost` through a proxy, which leads to the real port.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_testbed::{Authority, Origin, Proxy, Repository, Scratch};

use super::fixture::Entry;
use crate::support::Flags;

pub fn url(path: &str) -> String {
    format!("https://localhost{path}")
}

pub struct Sources {
    /// Served at `/app.git`.
    pub repository: Repository,
    /// The CA's certificate. Git needs it in the source's Secret.
    pub authority: String,
    origin: Origin,
    files: BTreeMap<String, Vec<u8>>,
    variables: Vec<(String, String)>,
    _proxy: Proxy,
    _scratch: Scratch,
}

impl Sources {
    pub async fn start() -> Self {
        let (authority, scratch) = (Authority::fixed().unwrap(), Scratch::new().unwrap());
        let origin = Origin::start_tls(&authority).await.unwrap();
        let proxy = Proxy::start_tunnel(origin.address()).await.unwrap();
        let repository = Repository::new().await.unwrap();
        repository.serve(&origin, None);
        let trusted = scratch.write("ca.crt", authority.pem()).unwrap();
        let variables = vec![
            ("ALL_PROXY".into(), format!("http://{}", proxy.port)),
            ("NO_PROXY".into(), "127.0.0.1".into()),
            ("SSL_CERT_FILE".into(), trusted.display().to_string()),
        ];
        Self {
            repository,
            authority: authority.pem(),
            origin,
            files: BTreeMap::new(),
            variables,
            _proxy: proxy,
            _scratch: scratch,
        }
    }

    /// What the services need to reach this origin.
    pub fn flags(&self) -> Flags<'_> {
        Flags { variables: &self.variables, fetcher: &["--allow-cidr=::1"], ..Flags::default() }
    }

    /// Serves a file, and returns the digest of its bytes.
    pub fn put(&mut self, path: &str, body: impl Into<Vec<u8>>) -> String {
        let body = body.into();
        self.files.insert(path.into(), body.clone());
        self.origin.put(path, body)
    }

    /// All that is served now.
    pub async fn export(&self) -> Vec<Entry> {
        let files = self.files.iter().map(|(path, body)| Entry::File {
            path: path.clone(),
            base64: BASE64_STANDARD.encode(body),
        });
        let history = Some(self.repository.export().await.unwrap()).filter(|text| !text.is_empty());
        files.chain(history.map(Entry::Git)).collect()
    }

    /// Serves again what [`Self::export`] returned.
    pub async fn import(&mut self, entries: &[Entry]) {
        for entry in entries {
            match entry {
                Entry::File { path, base64 } => {
                    self.put(path, BASE64_STANDARD.decode(base64).unwrap());
                }
                Entry::Git(history) => self.repository.import(history).await.unwrap(),
                Entry::RecordedWith { .. } | Entry::Object { .. } => {}
            }
        }
    }
}
