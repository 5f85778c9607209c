//! What the waves before one have shown to be healthy.

use std::collections::{BTreeMap, HashMap};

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
    /// Each different content, with one member that has it.
    applied: BTreeMap<String, (Content<'a>, &'a str)>,
    behind: usize,
}

impl<'a> Earlier<'a> {
    pub fn add(&mut self, member: &'a LiveMember) {
        let group = self.by_source.entry(member.source).or_default();
        group.applied.extend(member.applied().map(|it| (it.promotion(), (it, member.name()))));
        let behind = usize::from(!member.is_up_to_date());
        group.behind += behind;
        self.behind += behind;
        self.is_in_doubt |= !member.is_checked;
    }

    /// Whether `content` may go to `member`: those with its source run that state of the source, and the
    /// others run the newest of theirs.
    pub fn have_passed(&self, member: &LiveMember, content: Content<'_>) -> bool {
        let group = self.by_source.get(&member.source);
        self.unfinished.is_none()
            && self.behind == group.map_or(0, |it| it.behind)
            && self.with_other_content(member, content).is_none()
    }

    /// The name of one that has the source of `member`, and runs another state of it than `content`.
    pub fn with_other_content(&self, member: &LiveMember, content: Content<'_>) -> Option<&'a str> {
        let mut applied = self.by_source.get(&member.source)?.applied.values();
        applied.find(|(it, _)| !it.agrees_with(content)).map(|(_, name)| *name)
    }
}
