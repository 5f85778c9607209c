//! The token services, registries and buckets of three clouds, answering as their documentation says.
//!
//! One server on loopback has them all. Freshet reaches it through a proxy, under the real host names.

mod aws;
mod azure;
mod gcp;
mod registry;
pub mod storage;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use freshet_testbed::{Authority, Origin, Proxy, Reply, Request, Scratch};
use serde_json::{Value, json};

use super::{Flags, RsaKey, claims_of};

pub const ECR: &str = "123456789012.dkr.ecr.eu-west-1.amazonaws.com";
pub const PUBLIC_ECR: &str = "public.ecr.aws";
pub const ARTIFACT_REGISTRY: &str = "europe-docker.pkg.dev";
pub const ACR: &str = "acme.azurecr.io";
pub const BLOB_STORAGE: &str = "acme.blob.core.windows.net";
pub const ROLE: &str = "arn:aws:iam::123456789012:role/puller";
pub const GOOGLE_ACCOUNT: &str = "puller@acme.iam.gserviceaccount.com";
/// The account key of [`BLOB_STORAGE`].
pub const ACCOUNT_KEY: &str = "aHVudGVyMg==";
const HOSTS: [&str; 18] = [
    "sts.eu-west-1.amazonaws.com",
    "sts.us-east-1.amazonaws.com",
    "api.ecr.eu-west-1.amazonaws.com",
    "api.ecr-public.us-east-1.amazonaws.com",
    "manifests.s3.eu-west-1.amazonaws.com",
    "manifests.s3.us-east-1.amazonaws.com",
    "sts.googleapis.com",
    "oauth2.googleapis.com",
    "iamcredentials.googleapis.com",
    "storage.googleapis.com",
    "login.microsoftonline.com",
    "elsewhere.test",
    ECR,
    PUBLIC_ECR,
    ARTIFACT_REGISTRY,
    ACR,
    BLOB_STORAGE,
    "127.0.0.1",
];

#[derive(Default)]
pub struct State {
    /// The ServiceAccount that every cloud trusts, as the subject of its tokens.
    pub trusted: String,
    pub google_key: Option<RsaKey>,
    /// The one file of each registry's artifact `app:v1`, and `app/app.yaml` in each bucket.
    pub content: String,
    /// Of the tokens that are issued from now on.
    pub lifetime: Duration,
    /// Whether a token is accepted after its lifetime, so that a slow request is not refused.
    pub accepts_expired: bool,
    /// Whether the token services throttle every request.
    pub throttles: bool,
    /// The realm that registries name, in place of their own.
    pub realm: Option<String>,
    /// What each token is for, and when it expires.
    pub tokens: HashMap<String, (String, SystemTime)>,
    /// How many tokens each purpose has got.
    pub issued: BTreeMap<String, usize>,
}

pub struct Cloud {
    pub origin: Origin,
    pub variables: Vec<(String, String)>,
    state: Arc<Mutex<State>>,
    _proxy: Proxy,
    _scratch: Scratch,
}

impl Cloud {
    pub async fn start() -> Self {
        let (authority, scratch) = (Authority::new().unwrap(), Scratch::new().unwrap());
        let origin = Origin::start_tls_for(&authority, &HOSTS).await.unwrap();
        let proxy = Proxy::start_tunnel(origin.address()).await.unwrap();
        let state = State {
            lifetime: Duration::from_hours(1),
            content: super::app("one"),
            ..State::default()
        };
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        origin.handle_others(move |request| shared.lock().unwrap().answer(request));
        let trusted = scratch.write("ca.crt", authority.pem()).unwrap();
        let variables = [
            ("HTTPS_PROXY", format!("http://{}", proxy.port)),
            ("NO_PROXY", "127.0.0.1".into()),
            ("SSL_CERT_FILE", trusted.display().to_string()),
            // The address guard looks each name up. With this, no query leaves the machine.
            ("RES_OPTIONS", "attempts:0".into()),
        ];
        let variables = variables.map(|(name, value)| (name.into(), value)).into();
        Self { origin, variables, state, _proxy: proxy, _scratch: scratch }
    }

    pub fn flags(&self) -> Flags<'_> {
        Flags { variables: &self.variables, ..Flags::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Reply {
        let host = request.header("host").unwrap_or_default();
        match host {
            ACR if request.path() == "/oauth2/exchange" => azure::exchange(self, request),
            ECR | PUBLIC_ECR | ARTIFACT_REGISTRY | ACR => registry::answer(self, host, request),
            "login.microsoftonline.com" => azure::entra(self, request),
            BLOB_STORAGE => azure::blob_storage(self, request),
            _ if host.ends_with(".googleapis.com") => gcp::answer(self, host, request),
            _ if host.ends_with(".amazonaws.com") => aws::answer(self, host, request),
            _ => Reply::status(404),
        }
    }

    /// A new token, which is a JWT, and when it expires.
    fn issue(&mut self, purpose: &str) -> (String, jiff::Timestamp) {
        let expiry = SystemTime::now() + self.lifetime;
        let at = jiff::Timestamp::try_from(expiry).unwrap();
        let token =
            super::unsigned_jwt(&json!({"exp": at.as_second(), "jti": rand::random::<u64>()}));
        self.tokens.insert(token.clone(), (purpose.into(), expiry));
        *self.issued.entry(purpose.into()).or_default() += 1;
        (token, at)
    }

    fn oauth_token(&mut self, purpose: &str) -> Reply {
        let token = self.issue(purpose).0;
        json_reply(
            200,
            &json!({"access_token": token, "token_type": "Bearer", "expires_in": self.lifetime.as_secs()}),
        )
    }

    fn accepts(&self, token: &str, purpose: &str) -> bool {
        self.tokens.get(token).is_some_and(|(own, expiry)| {
            own == purpose && (self.accepts_expired || SystemTime::now() < *expiry)
        })
    }

    fn accepts_bearer(&self, request: &Request, purpose: &str) -> bool {
        let token = request.header("authorization").and_then(|it| it.strip_prefix("Bearer "));
        token.is_some_and(|token| self.accepts(token, purpose))
    }

    /// Whether the cluster has issued `token` to the trusted ServiceAccount, for `audience` alone.
    fn trusts(&self, token: &str, audience: &str) -> bool {
        let claims = claims_of(token);
        claims["sub"] == *self.trusted
            && claims["aud"] == json!([audience])
            && claims["exp"].as_i64() > Some(jiff::Timestamp::now().as_second())
    }

    fn objects(&self) -> storage::Objects {
        [("app/app.yaml".into(), self.content.clone().into())].into()
    }
}

fn json_reply(status: u16, body: &Value) -> Reply {
    Reply { status, ..Reply::ok(body.to_string()) }.header("Content-Type", "application/json")
}

fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    use aws_lc_rs::hmac::{HMAC_SHA256, Key, sign};
    sign(&Key::new(HMAC_SHA256, key), text.as_bytes()).as_ref().into()
}

/// The fields of the query as they were sent, in order of name.
fn sorted_query(request: &Request) -> Vec<&str> {
    let query = request.target.split_once('?').map_or("", |(_, query)| query);
    let mut fields: Vec<_> = query.split_terminator('&').collect();
    fields.sort_unstable();
    fields
}
