//! What the workers tell the Notifiers.

use freshet_api::ComponentStatus;
use freshet_lifecycle::{Event, ObservedComponent};

#[derive(Default)]
pub struct NotifierInbox {}

impl NotifierInbox {
    /// The watch of Components has shown a Component.
    pub fn on_component(&self, _component: &std::sync::Arc<ObservedComponent>) {}

    /// The Component with this UID is gone, or has left this shard.
    pub fn on_gone(&self, _uid: &str) {}

    /// Whether the watch has shown every Component in this term.
    pub fn set_listed(&self, _is_listed: bool) {}

    /// A pass has ended, and the API server has `status`. It is called inside the trace of the pass.
    pub fn on_pass(&self, _component: &ObservedComponent, _status: &ComponentStatus) {}

    /// A pass has an Event. It is called inside the trace of the pass.
    pub fn on_event(&self, _component: &ObservedComponent, _event: &Event) {}
}
