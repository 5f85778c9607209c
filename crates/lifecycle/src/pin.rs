//! The revision that the spec asks for: the pinned one, the promoted one, or else the one that the
//! source has now.

use std::sync::Arc;

use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};
use freshet_render::Revision;

use crate::observation::{Head, Now};
use crate::promotion;
use crate::situation::Situation;
use crate::state::State;
use crate::step::PinRequest;
use crate::timer::Setback;

/// The revision that the spec asks for.
pub enum Wanted {
    Revision(Arc<Revision>),
    /// The source or the inputs could not be read, or nothing has earned promotion.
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

    fn known(revision: Option<Arc<Revision>>, situation: Situation<'_>) -> Self {
        revision.map_or(Self::Unknown, |revision| Self::Revision(situation.as_known(&revision)))
    }
}

pub fn wanted(situation: Situation<'_>) -> Wanted {
    let Situation { state, stored, component, source, .. } = situation;
    let (Some(pin), Some(source_id), Some(_)) =
        (component.revisions().pin, &source.id, &source.inputs)
    else {
        let promoted = situation.following().map(|it| promotion::wanted(it, situation));
        return Wanted::known(promoted.unwrap_or_else(|| source.offered.clone()), situation);
    };
    let Ok(digest) = pin.parse::<Digest>() else {
        return Wanted::PinMissing(Fault::new(
            Reason::InvalidSpec,
            "revision.pin is not a valid digest",
        ));
    };
    // The history comes first, so a pin keeps the includes that it was applied with.
    let followed = stored.history.number_of(&digest.to_string());
    let past = stored.revisions.iter().rev();
    let past = past.filter(|(number, it)| it.has_digest(digest) || Some(**number) == followed);
    let waiting = stored.pending.iter().chain(&source.offered).filter(|it| it.has_digest(digest));
    let mut known = past.map(|(_, it)| it).chain(waiting);
    if let Some(pinned) = known.find(|it| it.source_id == source_id.as_str()) {
        return Wanted::known(source.with_present_inputs(pinned), situation);
    }
    // What the source reads as is not known yet, or the source is refused.
    if let Some(head) = source.head.as_ref().filter(|head| head.digest == digest) {
        return Wanted::known(
            source.revision_of(head).filter(|_| !source.health.is_unknown()),
            situation,
        );
    }
    if !source.is_in_cache {
        let why = "the cache was not searched, because it does not track this source";
        return Wanted::PinMissing(unavailable(digest, why));
    }
    let request = PinRequest { source: source_id.clone(), digest };
    match state.pin.as_ref().filter(|(asked, _)| *asked == request) {
        Some((_, Ok(head))) => Wanted::known(source.revision_of(head), situation),
        Some((_, Err(setback))) if setback.stands() => Wanted::PinMissing(setback.fault.clone()),
        _ => Wanted::PinToLocate(request),
    }
}

impl State {
    pub(crate) fn on_pin_located(
        &mut self,
        request: PinRequest,
        answer: Result<Option<Head>, String>,
        now: Now,
    ) {
        let head = match answer {
            Ok(Some(head)) => Ok(head),
            Ok(None) => Err("the cache does not have it either".into()),
            Err(error) => Err(format!("the request to the cache failed: {error}")),
        };
        let earlier = self.pin.take().filter(|(asked, _)| *asked == request);
        let earlier = earlier.and_then(|(_, answer)| answer.err());
        let answer = head.map_err(|why| {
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
