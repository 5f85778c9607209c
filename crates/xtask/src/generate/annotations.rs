//! The annotations and labels that users set, for the page of the CRD.

use freshet_api::{
    APPROVE_ANNOTATION, APPROVE_PRUNE_ANNOTATION, PAUSE_ANNOTATION, PROMOTED_ANNOTATION,
    RECORD_ANNOTATION, REFRESH_ANNOTATION, ROLLBACK_ANNOTATION, SET_LABEL, SET_WAVE_LABEL,
    SKIP_DELETE_HOOKS_ANNOTATION, START_FROM_ANNOTATION, TEMPLATE_ANNOTATION,
};

use super::markdown::{Page, code};

/// The key, the value and the effect.
type Row = (&'static str, &'static str, &'static str);

const ON_A_COMPONENT: [Row; 15] = [
    (
        REFRESH_ANNOTATION,
        "Any new value",
        "Fetches the source again without a conditional request, and retries all failed work. See \
         [Fetching](fetching.md).",
    ),
    (
        APPROVE_ANNOTATION,
        "A digest",
        "Approves the revision with that digest, once. To approve the digest again, add a space \
         and any suffix. The revision also passes a closed window, unless the suffix has the word \
         `in-window`. `freshet approve` sets this annotation. See [Revisions](revisions.md).",
    ),
    (
        APPROVE_PRUNE_ANNOTATION,
        "`status.heldPrune.id`",
        "Approves exactly the deletions that are waiting. `freshet approve --prune` sets this \
         annotation. See [Pruning](pruning.md).",
    ),
    (
        ROLLBACK_ANNOTATION,
        "`previous`, a digest or a revision number",
        "Each value triggers one rollback. To repeat it, add a suffix: `previous 2`. `freshet \
         rollback` sets this annotation. See [Revisions](revisions.md).",
    ),
    (
        SKIP_DELETE_HOOKS_ANNOTATION,
        "`\"true\"`",
        "Deleting the Component runs none of its delete hooks. See [Helm charts](helm.md).",
    ),
    (
        RECORD_ANNOTATION,
        "`NAMESPACE/NAME/UID`",
        "Freshet sets this annotation. With it, a restored Component finds its record. See \
         [Back up, restore and move](../guides/backup.md).",
    ),
    (
        "freshet.dev/imported-from",
        "`KIND.GROUP/NAMESPACE/NAME`",
        "`freshet import` names the object that the Component replaces. See \
         [Import and takeover](import.md).",
    ),
    (
        "freshet.dev/imported-as",
        "Names, with commas between them",
        "`freshet import` names all Components of an Application with several sources. The \
         takeover waits for each of them.",
    ),
    (
        "freshet.dev/suspended-because",
        "Text",
        "`freshet import` says why it has suspended the Component.",
    ),
    (
        PROMOTED_ANNOTATION,
        "Digests, or `none`",
        "A [ComponentSet](sets.md#waves) names the content that this member may apply. Other content waits.",
    ),
    (
        START_FROM_ANNOTATION,
        "The name of a Component",
        "A ComponentSet names the member whose content this new member begins with.",
    ),
    (
        TEMPLATE_ANNOTATION,
        "Two hashes",
        "A ComponentSet notes which template and entry this member was made from.",
    ),
    (SET_LABEL, "The name of a ComponentSet", "A label. The Component is a member of that set."),
    (SET_WAVE_LABEL, "A number, from 1", "A label. A ComponentSet notes the wave of this member."),
    (
        "freshet.dev/shard",
        "The name of a shard",
        "A label, not an annotation. Only the reconciler with that `--shard` reconciles the \
         Component. See [Operations](../operations.md).",
    ),
];

const ON_AN_OBJECT: [Row; 8] = [
    (
        "freshet.dev/wave",
        "A whole number in quotes",
        "Set this in the manifest. Freshet applies the object once all lower waves are healthy, and \
         deletes it before them. The default is 0. See [Waves and hooks](order.md).",
    ),
    (
        "freshet.dev/hook",
        "`pre`, `sync`, `post`, `pre-delete` or `post-delete`",
        "Set this in the manifest. Freshet creates the object once for each revision, or at the \
         deletion of the Component. See [Waves and hooks](order.md#hooks).",
    ),
    (
        "freshet.dev/apply",
        "`IfNotPresent`, `Merge` or `Ignore`",
        "Set this in the manifest. Freshet only creates the object, keeps fields that were added to \
         it, or leaves it out. See [Waves and hooks](order.md#objects-that-are-left-alone).",
    ),
    (
        PAUSE_ANNOTATION,
        "An RFC 3339 time",
        "Freshet does not apply, repair or prune the object until that time. `freshet pause` sets \
         this annotation. See [Drift](drift.md).",
    ),
    (
        "freshet.dev/prune",
        "`\"false\"` or `\"true\"`",
        "With `\"true\"`, Freshet may prune the object even if its kind is protected or pruning is \
         off. With any other value, Freshet keeps the object. See [Pruning](pruning.md).",
    ),
    (
        "freshet.dev/replace",
        "`\"true\"`",
        "Set this in the manifest. If an immutable field changes, Freshet deletes the object and \
         creates it again. See [Manifests](manifests.md).",
    ),
    (
        "freshet.dev/decrypt",
        "`\"false\"`",
        "Set this in the manifest. Freshet applies an encrypted custom resource as it is, and does \
         not decrypt the files in a Secret's `data`. See \
         [Encrypted secrets](../guides/encrypted-secrets.md#what-stays-encrypted).",
    ),
    (
        "freshet.dev/substitute",
        "`\"false\"`",
        "Set this in the manifest or with a patch. Freshet replaces no `${…}` placeholders in the \
         object. See [Variables](tailoring.md).",
    ),
];

pub fn write(page: &mut Page) {
    let cells = |(key, value, effect): Row| [code(key), value.into(), effect.into()];
    page.heading(2, "Annotations and labels");
    page.heading(3, "On a Component");
    page.table(["Key", "Value", "Effect"], &ON_A_COMPONENT.map(cells));
    page.heading(3, "On a delivered object");
    page.table(["Annotation", "Value", "Effect"], &ON_AN_OBJECT.map(cells));
}
