//! Keeps the watch's report of a repair from starting another pass.
//!
//! The pass that repairs an object has the server's answer, so the watch's *echo* of that write is no news.
//! The echo may come before the answer. So the object's events are held back until the answer is there.

use std::collections::HashMap;
use std::sync::Mutex;

use freshet_manifest::ObjectId;
use freshet_service::sync::lock;

/// The inspections of one owner's last pass.
#[derive(Default)]
pub struct Echoes(Mutex<HashMap<ObjectId, Awaited>>);

#[derive(Clone, Copy)]
enum Awaited {
    /// With the resourceVersion of the last event that was held back.
    Answer(Option<u64>),
    /// With the resourceVersion of the write.
    Echo(u64),
}

impl Echoes {
    /// Forgets the last pass, and holds back the events of these objects.
    pub fn begin(&self, ids: impl Iterator<Item = ObjectId>) {
        *lock(&self.0) = ids.map(|id| (id, Awaited::Answer(None))).collect();
    }

    /// `written` is the resourceVersion of the repair, if there was one. Returns whether an event was held
    /// back that is news.
    pub fn end(&self, id: &ObjectId, written: Option<u64>) -> bool {
        let mut all = lock(&self.0);
        let Some((id, Awaited::Answer(held))) = all.remove_entry(id) else { return false };
        if let Some(written) = written.filter(|_| held < written) {
            all.insert(id, Awaited::Echo(written));
        }
        held > written
    }

    /// Whether this event of a watch must start no pass.
    pub fn absorbs(&self, id: &ObjectId, version: u64) -> bool {
        match lock(&self.0).get_mut(id) {
            Some(Awaited::Answer(held)) => {
                *held = Some(version);
                true
            }
            Some(Awaited::Echo(written)) => version == *written,
            None => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_event_of_the_repair_is_lost_whichever_comes_first() {
        let (group, kind, name) = (String::new(), "ConfigMap".into(), "a".into());
        let id = ObjectId {
            group,
            kind,
            namespace: None,
            name,
            concealed: freshet_manifest::Concealed(false),
        };
        let is_news = |before: &[u64], written, after: &[u64]| {
            let echoes = Echoes::default();
            echoes.begin([id.clone()].into_iter());
            assert!(before.iter().all(|version| echoes.absorbs(&id, *version)));
            echoes.end(&id, written) || !after.iter().all(|version| echoes.absorbs(&id, *version))
        };
        assert!(!is_news(&[5], Some(5), &[]) && !is_news(&[4], Some(5), &[5]));
        assert!(is_news(&[5, 6], Some(5), &[]) && is_news(&[], Some(5), &[5, 6]));
        assert!(is_news(&[5], None, &[]) && is_news(&[], None, &[5]));
    }
}
