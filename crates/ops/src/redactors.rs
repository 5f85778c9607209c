//! The redactor of a Component's record, and a cache of the last few.
//!
//! Making one may decrypt and render several revisions, and a live page needs it again at every change.
//! A complete one is kept for as long as the revisions stay the same.

use std::collections::VecDeque;
use std::sync::Mutex;

use clap::{Args, Command, FromArgMatches};
use freshet_apply::{Cluster, Redactor};
use freshet_record::RecordReader;
use freshet_render::{LimitArgs, Revision};
use freshet_service::sync::lock;

const MAX_KEPT: usize = 8;

/// The owner's UID, and the revisions of its record.
type Key = (String, Vec<Revision>);

#[derive(Default)]
pub struct Redactors(Mutex<VecDeque<(Key, Redactor)>>);

impl Redactors {
    /// Masks what the objects of the record's Component may have from Secrets.
    pub async fn of(&self, record: &mut RecordReader, cluster: &Cluster) -> Redactor {
        let revisions = record.history().map(|(_, revision)| revision).chain(record.current());
        let key = (record.owner().uid.clone(), revisions.cloned().collect());
        if let Some((_, known)) = lock(&self.0).iter().find(|(own, _)| *own == key) {
            return known.clone();
        }
        let Some(limits) = default_limits() else {
            let mut redactor = Redactor::default();
            redactor.mark_incomplete();
            return redactor;
        };
        let (redactor, is_final) = Box::pin(record.checked_redactor(cluster, &limits)).await;
        if is_final && !redactor.is_incomplete() {
            let mut kept = lock(&self.0);
            kept.push_front((key, redactor.clone()));
            kept.truncate(MAX_KEPT);
        }
        redactor
    }
}

/// The limits that `freshet diff` has if it is given no flag.
fn default_limits() -> Option<LimitArgs> {
    let matches = LimitArgs::augment_args(Command::new("tree")).try_get_matches_from(["tree"]);
    LimitArgs::from_arg_matches(&matches.ok()?).ok()
}
