//! What Freshet does next with a Component. This crate does no I/O and reads no clock.
//!
//! The reconciler keeps one [`State`] for each Component. Whenever something may have changed, it
//! runs a *pass*:
//!
//! 1. It observes the Component and its source, and calls [`State::start_pass`].
//! 2. It asks [`next`] for a [`Step`], carries the step out, and gives the [`Outcome`] to
//!    [`State::advance`]. It repeats that until the step is [`Step::Rest`].
//! 3. It calls [`State::end_pass`], and writes the status of the [`Report`].
//!
//! The part of the state that outlives the process is [`Stored`].
//!
//! | Question | File |
//! |---|---|
//! | What is the next step? | `next.rs` |
//! | Which revisions may be applied, and in which order? | `select.rs` |
//! | Why does a good revision have to wait? | `hold.rs` |
//! | What has earned promotion? | `promotion.rs` |
//! | Why can a revision not begin? | `blocker.rs` |
//! | When does a wave or a post-hook go on? | `waves.rs` |
//! | What does an outcome change? | `advance.rs`, and then `settle.rs` |
//! | What do the conditions say? | `report/conditions.rs` |

#![warn(missing_docs)]

mod advance;
mod approval;
mod blocker;
mod chart_tests;
mod component;
mod dependents;
mod entry_words;
mod event;
mod faults;
mod follow;
mod gate;
mod hold;
mod hooks;
mod leader;
mod lost;
mod next;
mod observation;
mod outcome;
mod pin;
mod policy;
mod preview;
mod promotion;
mod recheck;
mod record;
mod removal;
mod rendered;
mod report;
mod rollback;
mod select;
mod settle;
mod situation;
mod state;
mod step;
mod stored;
#[cfg(test)]
mod tests;
mod text;
mod timer;
mod unblock;
mod waves;
mod window;

pub use component::{COMPONENTS, FINALIZER, ObservedComponent, unreadable_spec};
pub use event::{Event, Notice};
#[doc(hidden)]
pub use faults::faults_in;
pub use leader::{Leader, includes_agree};
pub use next::next;
pub use observation::{Head, HeadContent, Now, Observation, ObservedSource, Signal, SourceHealth};
pub use outcome::{ApplyResult, ContentCopy, Dependents, Outcome, PruneResult};
pub use policy::DEFAULT_PROTECTED_KINDS;
pub use promotion::Following;
pub use rendered::{RenderOutput, RenderedRevision};
pub use report::{Claims, Report, Watches, applying_status, panic_report, refusal_report};
pub use state::State;
pub use step::{
    ApplyRequest, CandidateRequest, DeleteRequest, DestinationKey, HookCleanup, HookRequest,
    PinRequest, RecheckRequest, RenderRequest, RollbackRequest, Saving, Step, UnblockRequest,
};
pub use stored::{
    BoundApproval, HandledTokens, History, HookRun, LaterHooks, Loss, Promotion, PublishedVersion,
    ReleaseNumbers, Rollback, Stored, exact_version,
};
