//! The revision that the spec asks for: the pinned one, or else the one that the source has now.

use std::sync::Arc;

use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use freshet_render::Revision;

use crate::observation::Now;
use crate::situation::Situation;
use crate::state::State;
use crate::step::PinRequest;
use crate::timer::Setback;

/// The revision that the spec asks for.
pub enum Wanted {
    Revision(Arc<Revision>),
    /// The source or the inputs could not be read.
    Unknown,
    /// Only the cache can tell whether the source ever had the pinned bytes.
    PinToLocate(PinRequest),
    PinMissing(Fault),
}

impl Wanted {
    pub fn revision(&self) -> Option<&Arc<Revision>> {
        match self {
            Self::Revision(revision) => Some(revision),
            Self::Unknown | Self::PinToLocate(_) | Self::PinMissing(_) => None,
        }
    }

    fn known(revision: Option<Arc<Revision>>) -> Self {
        revision.map_or(Self::Unknown, Self::Revision)
    }
}

pub fn wanted(situation: Situation<'_>) -> Wanted {
    let Situation { state, stored, component, source, .. } = situation;
    let (Some(pin), Some(source_id), Some(_)) =
        (component.revisions().pin, &source.id, &source.inputs)
    else {
        return Wanted::known(source.offered.clone());
    };
    let Ok(digest) = pin.parse::<Digest>() else {
        return Wanted::PinMissing(Fault::new(
            Reason::InvalidSpec,
            "revision.pin is not a valid digest",
        ));
    };
    let mut known = stored.revisions.values().rev().chain(&source.offered);
    if let Some(pinned) = known.find(|it| it.digest == digest && it.source_id == source_id.as_str())
    {
        return Wanted::known(source.with_present_inputs(pinned));
    }
    if !source.is_in_cache {
        let why = "the cache was not searched, because it does not track this source";
        return Wanted::PinMissing(unavailable(digest, why));
    }
    let request = PinRequest { source: source_id.clone(), digest };
    match state.pin.as_ref().filter(|(asked, _)| *asked == request) {
        Some((_, Ok(version))) => {
            Wanted::known(source.revision_of(digest, version.clone()).map(Arc::new))
        }
        Some((_, Err(setback))) if setback.stands() => Wanted::PinMissing(setback.fault.clone()),
        _ => Wanted::PinToLocate(request),
    }
}

impl State {
    pub(crate) fn on_pin_located(
        &mut self,
        request: PinRequest,
        answer: Result<Option<String>, String>,
        now: Now,
    ) {
        let version = match answer {
            Ok(Some(version)) => Ok(version),
            Ok(None) => Err("the cache does not have it either".into()),
            Err(error) => Err(format!("the request to the cache failed: {error}")),
        };
        let earlier = self.pin.take().filter(|(asked, _)| *asked == request);
        let earlier = earlier.and_then(|(_, answer)| answer.err());
        let answer = version.map_err(|why| {
            Setback::after(earlier.as_ref(), unavailable(request.digest, &why), now)
        });
        self.pin = Some((request, answer));
    }
}

fn unavailable(digest: Digest, why: &str) -> Fault {
    let message =
        format!("the pinned digest {digest} is not in the source or the history, and {why}");
    Fault::new(Reason::ContentUnavailable, message)
}
