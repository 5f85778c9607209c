//! The flags with which a command for people finds the cache.

use freshet_ops::cache::CacheLocator;
use freshet_proto::ServiceUrl;
use freshet_service::dial;

use crate::services::InsecureArgs;
use crate::session::words_of;

/// Where the cache is, and how to call it.
#[derive(clap::Args)]
#[command(next_help_heading = "Reaching Freshet")]
#[group(id = "cache-access")]
pub struct Args {
    /// The namespace where Freshet's Helm chart is installed [default: freshet-system, or else the
    /// namespace that has Freshet's pods]
    #[arg(long, env = "FRESHET_NAMESPACE", value_name = "NAMESPACE")]
    freshet_namespace: Option<String>,

    /// The address of Freshet's cache [default: a port-forward to the cache's pod, or
    /// 127.0.0.1:7420 if there is no such pod]
    #[arg(long, env = "FRESHET_CACHE_URL", value_name = "URL")]
    cache_url: Option<ServiceUrl>,

    #[command(flatten)]
    security: InsecureArgs,

    #[command(flatten)]
    dial: dial::Args,
}

impl Args {
    /// The flags as the words of another command. A token in the environment is not among them.
    pub fn words(&self) -> Vec<String> {
        let text = |path: &std::path::PathBuf| path.display().to_string();
        let flags = [
            ("--freshet-namespace", self.freshet_namespace.clone()),
            ("--cache-url", self.cache_url.as_ref().map(ToString::to_string)),
            ("--tls-server-name", self.dial.tls_server_name.clone()),
            ("--token-file", self.dial.token_file.as_ref().map(text)),
        ];
        let authorities = self.dial.ca_file.iter().map(|file| ("--ca-file", Some(text(file))));
        let mut words = words_of(flags.into_iter().chain(authorities));
        words.extend(self.security.insecure.then(|| "--insecure".into()));
        words
    }

    /// What the flags say.
    pub fn locator(&self) -> CacheLocator {
        let mut locator = CacheLocator::default();
        locator.chart_namespace.clone_from(&self.freshet_namespace);
        locator.url.clone_from(&self.cache_url);
        locator.insecure = self.security.insecure;
        locator.dial = self.dial.clone();
        locator
    }
}
