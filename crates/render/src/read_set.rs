//! The read set: the files of a source and of its includes that a render reads. No I/O.
//!
//! A revision is its read set, so a commit that touches none of those files is no new revision. The
//! read set is found without running Helm or kustomize, and those programs then get nothing else.
//!
//! ```text
//! let mut includes = Includes::new();
//! let read_set = loop {
//!     match read_set(&source, &inputs, &includes, &limits)? {
//!         Progress::Needs(more) => includes.extend(fetch(more)),
//!         Progress::Complete(read_set) => break read_set,
//!     }
//! };
//! render(read_set.blob, &inputs, context, &args)
//! ```

use bytes::Bytes;
use freshet_manifest::{Content, Limits};
use freshet_proto::Digest;
use freshet_reason::{Fault, Reason};

use crate::include::{Include, Includes};
use crate::inputs::Inputs;
use crate::plan::{self, Plan, Walk};
use crate::revision::{IncludedSource, Revision};
use crate::source_files::{SourceContent, SourceFiles};

/// How far the search for a read set has come.
pub enum Progress {
    /// Fetch these, add each result to the includes, and ask again.
    Needs(Vec<Include>),
    /// The read set is known.
    Complete(ReadSet),
}

/// All that a render reads.
#[derive(Clone)]
#[non_exhaustive]
pub struct ReadSet {
    /// The files, to pass to [`render`](crate::render).
    pub blob: Bytes,
    /// The digest of `blob`: the content digest.
    pub digest: Digest,
    /// The includes that the files come from.
    pub includes: Vec<IncludedSource>,
}

/// Finds the files that `inputs` read from `source`. That may block for a while.
pub fn read_set(
    source: &SourceFiles,
    inputs: &Inputs,
    includes: &Includes,
    limits: &Limits,
) -> Result<Progress, Fault> {
    Ok(Progress::Complete(match (plan::walk(source, inputs, includes, limits)?, &source.content) {
        (Walk::Needs(more), _) => return Ok(Progress::Needs(more)),
        (Walk::Complete { .. }, SourceContent::File(bytes)) => {
            ReadSet { blob: bytes.clone(), digest: source.digest, includes: Vec::new() }
        }
        (Walk::Complete { files, includes }, SourceContent::Listing(_)) => {
            let blob = Content::of_folder(files, &[], limits)?.into_blob();
            ReadSet { digest: Digest::of(&blob), blob, includes }
        }
    }))
}

/// Refuses a render that has skipped a file which has objects in `earlier`, because those objects
/// would be pruned. `content` is the blob of `earlier`. That may block for a while.
pub fn refuse_lost_objects(
    skipped: &[String],
    earlier: &Revision,
    content: Bytes,
    limits: &Limits,
) -> Result<(), Fault> {
    let is_from_first_release = earlier.is_from_first_release();
    let plan = Plan::of(content, &earlier.inputs, &earlier.version, is_from_first_release, limits)?;
    let Some(file) = skipped.iter().find(|file| plan.has_objects_in(file, limits)) else {
        return Ok(());
    };
    let message = format!(
        "{file} has neither apiVersion nor kind, but has objects in the applied revision; \
         restore the file, or delete or exclude it to have those objects pruned"
    );
    Err(Fault::new(Reason::NotAManifest, message))
}
