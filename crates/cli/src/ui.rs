//! `freshet ui`: serves the web page on loopback, with the user's own kubeconfig.

use std::net::SocketAddr;

use anyhow::Result;
use freshet_ops::Session;
use freshet_ops::action::CommandFlags;
use freshet_web::{Server, Settings};
use reqwest::Url;

use crate::interrupt::until_signal;
use crate::render::RendererArgs;
use crate::session::ClusterArgs;
use crate::{cache_access, output};

/// The flags of `freshet ui`.
#[derive(clap::Args)]
pub struct Args {
    /// The loopback address to listen on. Port 0 chooses a free port
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0", value_parser = address)]
    listen: SocketAddr,

    /// Print the URL, and do not open a browser
    #[arg(long)]
    no_open: bool,

    /// The address of Jaeger's page, for the links to traces [default: a port-forward to the chart's
    /// Jaeger, or port 16686 of localhost if there is no such pod]
    #[arg(long, env = "FRESHET_JAEGER_URL", value_name = "URL", value_parser = page_url)]
    jaeger_url: Option<Url>,

    /// The namespace to show if you may not list namespaces, nor the Components of all [default: the
    /// namespace of the kubeconfig context]
    #[arg(short, long)]
    namespace: Option<String>,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    cache: cache_access::Args,

    #[command(flatten)]
    renderer: RendererArgs,
}

impl Args {
    /// Runs the command, until a signal ends it.
    pub async fn run(self) -> Result<()> {
        let server = Server::bind(self.listen).await?;
        let settings = Settings {
            session: Session::new(self.cluster.open().await?, self.namespace),
            cache: self.cache.locator(),
            renderer: self.renderer.renderer(),
            flags: CommandFlags { cluster: self.cluster.words(), cache: self.cache.words() },
            jaeger: self.jaeger_url,
        };
        let server = server.prepare(settings).await?;
        output::print(&format!("{}\n", server.url()))?;
        eprintln!("Whoever has this URL can act with your kubeconfig. Press Ctrl-C to stop.");
        // The error would quote the token.
        if !self.no_open && open::that_detached(server.one_time_url()).is_err() {
            eprintln!("warning: no browser could be started; open the URL yourself");
        }
        // A signal is the usual way to end this command, and so is no failure.
        match until_signal(server.serve()).await {
            Err(error) if error.is::<crate::exit::Exit>() => Ok(()),
            served => Ok(served??),
        }
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let text =
        text.strip_prefix("localhost:").map_or(text.into(), |port| format!("127.0.0.1:{port}"));
    text.parse().map_err(|_| "expected a loopback address and a port, such as 127.0.0.1:8080")
}

fn page_url(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && !url.authority().contains('@')
            && url.query().or(url.fragment()).is_none()
    };
    text.parse()
        .ok()
        .filter(is_plain)
        .ok_or("expected an http or https URL with no login and no query")
}
