//! What the waves before one have shown to be healthy.

use std::collections::HashMap;

use freshet_proto::Digest;

use crate::live::{Content, LiveMember};

/// The members of the earlier waves, grouped so that a wave is judged in linear time.
#[derive(Default)]
pub(crate) struct Earlier<'a> {
    /// The first of those waves in which a member is not yet healthy for long enough on the present
    /// template.
    pub unfinished: Option<usize>,
    /// Whether a member's status may be out of date.
    pub is_in_doubt: bool,
    by_source: HashMap<Digest, Group<'a>>,
    /// The number of members that lack what their source has.
    behind: usize,
}

#[derive(Default)]
struct Group<'a> {
    applied: HashMap<String, Content<'a>>,
    behind: usize,
}

impl<'a> Earlier<'a> {
    pub fn add(&mut self, member: &'a LiveMember) {
        let group = self.by_source.entry(member.source).or_default();
        group.applied.extend(member.applied().map(|it| (it.promotion(), it)));
        let behind = usize::from(!member.is_up_to_date());
        group.behind += behind;
        self.behind += behind;
        self.is_in_doubt |= !member.is_checked;
    }

    /// Whether `content` may go to `member`: those with its source run that state of the source, and the
    /// others run the newest of theirs.
    pub fn have_passed(&self, member: &LiveMember, content: Content<'_>) -> bool {
        let group = self.by_source.get(&member.source);
        let mut applied = group.iter().flat_map(|it| it.applied.values());
        self.unfinished.is_none()
            && self.behind == group.map_or(0, |it| it.behind)
            && applied.all(|it| it.agrees_with(content))
    }
}
