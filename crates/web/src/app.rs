//! What all requests share.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use freshet_ops::action::{Actor, CommandFlags};
use freshet_ops::cache::CacheLocator;
use freshet_ops::overview::{Confirmations, Overview};
use freshet_ops::render::Renderer;
use freshet_ops::traces::JaegerForward;
use freshet_ops::{Session, SessionError};
use freshet_service::sync::lock;
use url::Url;

/// An outcome is shown at once, so only those of clients that follow no redirect pile up.
const MAX_OUTCOMES: usize = 32;

/// What the user has chosen on the command line.
pub struct Settings {
    /// The cluster, and the namespace to try if the user may not list namespaces.
    pub session: Session,
    /// Where the cache is.
    pub cache: CacheLocator,
    /// The limits for rendering a revision.
    pub renderer: Renderer,
    /// The flags to repeat in the commands that the page shows.
    pub flags: CommandFlags,
    /// The address of Jaeger's page. Without it, the chart's Jaeger is reached by a port-forward.
    pub jaeger: Option<Url>,
}

pub struct App {
    pub session: Arc<Session>,
    pub overview: Overview,
    pub confirmations: Confirmations,
    pub actor: Actor,
    pub renderer: Renderer,
    pub jaeger: Option<Url>,
    pub jaeger_forward: JaegerForward,
    /// What actions have done, for the page that follows each. A URL carries only the id, so no link
    /// can put words on the page.
    outcomes: Mutex<VecDeque<(u64, String)>>,
}

impl App {
    pub async fn start(settings: Settings) -> Result<Self, SessionError> {
        let Settings { session, cache, renderer, flags, jaeger } = settings;
        let session = Arc::new(session);
        Ok(Self {
            confirmations: Confirmations::start(session.clone(), cache.clone()),
            overview: Overview::start(session.clone()).await?,
            actor: Actor { session: session.clone(), cache, flags },
            jaeger_forward: JaegerForward::default(),
            outcomes: Mutex::default(),
            session,
            renderer,
            jaeger,
        })
    }

    /// Returns the id for [`Self::take_outcome`].
    pub fn keep_outcome(&self, sentence: String) -> u64 {
        let (id, mut outcomes) = (rand::random(), lock(&self.outcomes));
        outcomes.truncate(MAX_OUTCOMES);
        outcomes.push_front((id, sentence));
        id
    }

    pub fn take_outcome(&self, id: u64) -> Option<String> {
        let mut outcomes = lock(&self.outcomes);
        let at = outcomes.iter().position(|(own, _)| *own == id)?;
        outcomes.remove(at).map(|(_, sentence)| sentence)
    }
}
