//! `revision.windows`: whether a revision may begin now.

use freshet_api::{APPROVE_IN_WINDOW, Opening, Schedule};
use freshet_render::Revision;
use jiff::Timestamp;

use crate::approval::is_approved;
use crate::component::ObservedComponent;
use crate::observation::Now;
use crate::situation::Situation;
use crate::state::{State, WindowCheck};

impl State {
    /// Windows that cannot be read are closed.
    pub(crate) fn check_windows(&mut self, component: &ObservedComponent, now: Now) {
        let windows = component.spec.as_ref().map_or(&[][..], |spec| &spec.revision.windows);
        let (generation, second) = (component.generation, now.timestamp.as_second());
        let still_holds = |known: &WindowCheck| {
            let is_closed = match known.opening {
                Some(Opening::At(end) | Opening::NotBefore(end)) => second < end,
                Some(Opening::Never) => true,
                None => false,
            };
            known.generation == generation
                && (known.second == second || known.second < second && is_closed)
        };
        if windows.is_empty() {
            self.windows = None;
        } else if !self.windows.as_ref().is_some_and(still_holds) {
            let opening = Schedule::new(windows).map_or(Opening::Never, |it| it.opening(second));
            let opening = Some(opening).filter(|it| *it != Opening::At(second));
            self.windows = Some(WindowCheck { generation, second, opening });
        }
    }
}

/// When revisions may begin again. `None` if they may now.
pub fn opening(situation: Situation<'_>) -> Option<Opening> {
    situation.state.windows?.opening
}

/// When to look at the windows again.
pub fn time_of(opening: Opening) -> Option<Timestamp> {
    match opening {
        Opening::At(second) | Opening::NotBefore(second) => Timestamp::from_second(second).ok(),
        Opening::Never => None,
    }
}

/// Whether `revision`, which has not begun, must wait for a window.
pub fn holds(revision: &Revision, situation: Situation<'_>) -> bool {
    let mut words = situation.component.approval.iter().flat_map(|it| it.split_whitespace());
    opening(situation).is_some()
        && (words.any(|it| it == APPROVE_IN_WINDOW) || !is_approved(revision, situation))
}
