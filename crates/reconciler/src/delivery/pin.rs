//! Finding the revision that `revision.pin` names.

use std::time::Duration;

use freshet_proto::{CacheClient, Digest, describe};
use freshet_service::Backoff;
use tokio::time::Instant;

use crate::record::Record;
use crate::revision::Revision;
use crate::{Inputs, Problem};

pub struct Pin {
    /// What the cache said of a source and a digest: the version, or why there is none.
    answer: Option<((String, Digest), Result<String, Problem>)>,
    pub retry_at: Option<Instant>,
    backoff: Backoff,
}

impl Pin {
    pub fn new() -> Self {
        Self {
            answer: None,
            retry_at: None,
            backoff: Backoff::new(Duration::from_secs(1), Duration::from_mins(1)),
        }
    }

    pub fn forget(&mut self) {
        (self.answer, self.retry_at) = (None, None);
    }

    /// Only bytes that this source has had. A digest alone must not open the blob
    /// of another. There is no `cache` for a Component that cannot read the source's credential.
    pub async fn locate(
        &mut self,
        pin: &str,
        (source_id, inputs): (String, Box<Inputs>),
        offered: Option<&Revision>,
        record: &Record,
        cache: Option<&CacheClient>,
    ) -> Result<Revision, Problem> {
        let digest: Digest =
            pin.parse().map_err(|_| Problem::new("InvalidSpec", "revision.pin is no digest"))?;
        if let Some(known) = record
            .revisions()
            .chain(offered)
            .find(|it| it.digest == digest && it.source_id == source_id)
        {
            self.forget();
            let inputs = Inputs { named: known.inputs.named.clone(), ..*inputs };
            return Ok(Revision { source_id, inputs: inputs.into(), ..known.clone() });
        }
        let Some(cache) = cache else {
            self.forget();
            return Err(unavailable(
                digest,
                "the cache is not asked, since the source is not tracked",
            ));
        };
        let (question, is_due) =
            ((source_id.clone(), digest), self.retry_at.is_some_and(|at| at <= Instant::now()));
        let version = if let Some((_, known)) =
            self.answer.take().filter(|(of, _)| *of == question && !is_due)
        {
            known
        } else {
            let version = ask(cache, &source_id, digest).await;
            self.retry_at = version.is_err().then(|| Instant::now() + self.backoff.next_delay());
            version
        };
        let version = self.answer.insert((question, version)).1.clone()?;
        Ok(Revision { source_id, digest, inputs, version, etag: String::new() })
    }
}

fn unavailable(digest: Digest, why: &str) -> Problem {
    Problem::new(
        "ContentUnavailable",
        format!("neither the source nor the history has the pinned {digest}, and {why}"),
    )
}

async fn ask(cache: &CacheClient, source_id: &str, digest: Digest) -> Result<String, Problem> {
    let heads = match source_id.parse() {
        Ok(source) => cache.list_revisions(&source).await,
        Err(_) => Ok(Vec::new()),
    };
    let heads = match heads {
        Err(status) if status.code() != tonic::Code::NotFound => {
            return Err(unavailable(
                digest,
                &format!("the cache cannot be asked: {}", describe(&status)),
            ));
        }
        heads => heads.unwrap_or_default(),
    };
    let found = heads.into_iter().find(|head| head.digest == digest.to_string());
    found.map(|head| head.version).ok_or_else(|| unavailable(digest, "nor does the cache"))
}
