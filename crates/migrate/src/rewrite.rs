//! Rewrites a repository with Components in place of its old objects.
//!
//! 1. Each old object is converted again as its parent renders it with no variables. That gives a
//!    *draft*, which still has its `${…}`.
//! 2. Each declaration is replaced by what its drafts have in common. The rest of each draft becomes
//!    a patch, in the overlay that had one or else in the parent.
//! 3. Flux's sources and its own manifests are removed, with all that kustomizations say about them.
//! 4. Each parent is rendered from the new files, and must give the Components that were printed.

mod drafts;
mod edits;
mod kustomizations;
mod layout;
mod parents;
mod placeholders;
mod print;
mod sets;
mod target;
mod verify;

use std::collections::{BTreeMap, BTreeSet};

use self::edits::Edits;
use self::parents::Parents;
pub use self::sets::SetWriter;
pub use self::target::Target;
use crate::conversion::Conversion;
use crate::kind::needs_old_tool;
use crate::repository::{Estate, Follower, LocalCheckout, Repository};

pub struct Rewritten {
    /// The new text of each file that changes. `None` for a file that is removed.
    pub files: BTreeMap<String, Option<String>>,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

/// Moves the clusters that share a file of old objects with `own` from `others` to `own`. Such a
/// cluster would lose those objects if it were not rewritten too.
pub fn add_sharing(
    own: &mut Vec<Estate>,
    others: &mut Vec<Estate>,
    repository: &Repository,
    warnings: &mut Vec<String>,
) {
    let of_tools = repository.documents.iter().filter(|it| needs_old_tool(it.object.id()));
    let of_tools: BTreeSet<_> = of_tools.map(|it| &it.file).collect();
    loop {
        let files: BTreeSet<_> =
            own.iter().flat_map(Estate::files).filter(|it| of_tools.contains(it)).collect();
        let Some(at) = others.iter().position(|other| other.files().any(|it| files.contains(it)))
        else {
            break;
        };
        warnings.push(format!(
            "./{} shares files, and is rewritten too; a cluster that still has the old tool must not get these files",
            others[at].folder
        ));
        own.push(others.remove(at));
    }
}

/// `conversions` has those of each estate. They get what the Components in the files have.
pub async fn run(
    follower: &Follower<'_>,
    estates: &[Estate],
    conversions: &mut [Vec<Conversion>],
) -> Rewritten {
    let repository = follower.repository;
    let local = LocalCheckout::of(repository, &BTreeMap::new());
    let (mut drafts, mut renders, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    for (cluster, (estate, own)) in estates.iter().zip(&*conversions).enumerate() {
        let rendered = Box::pin(placeholders::render_parents(follower, &local, estate)).await;
        drafts.extend(drafts::of(follower, cluster, estate, own, &rendered, &mut errors));
        renders.push(rendered);
    }
    drafts::keep_shared_declarations(&mut drafts, estates, &mut errors);
    let mut edits = Edits::new(repository, estates, conversions, &drafts);
    let mut parents = Parents::new(follower, estates, conversions, &edits, &mut drafts);
    layout::place(&mut drafts, &mut parents, &mut edits, &mut errors);
    parents.update(conversions, &drafts);
    edits.assemble_files();
    kustomizations::update(&mut edits);
    let warnings = std::mem::take(&mut edits.warnings);
    let files = edits.finish();

    let local = LocalCheckout::of(repository, &files);
    for (cluster, own) in conversions.iter().enumerate() {
        let written: Vec<_> = drafts.iter().filter(|it| it.cluster == cluster).collect();
        let check =
            verify::Verifier { follower, local: &local, conversions: own, drafts: &written };
        let differences = Box::pin(check.run(&renders[cluster])).await;
        let folder = &estates[cluster].folder;
        errors.extend(
            differences.iter().map(|it| format!("correct the written files of ./{folder}: {it}")),
        );
    }
    Rewritten { files, warnings, errors }
}
