//! Reads what `helm template --include-crds` prints.
//!
//! The files of `crds/` come first, each as it is in the chart. The rendered templates follow. Each
//! part begins with a comment that names its file. An object from `crds/` gets that name as its
//! location, which is how [`is_from_crds`](super::install_rules::is_from_crds) knows it.

use bytes::Bytes;
use freshet_manifest::{Location, Object};
use freshet_reason::Fault;
use memchr::memmem;
use serde_json::Value;

use super::install_rules::is_crds_path;
use crate::post_render::PostRenderer;
use crate::program::blocking;
use crate::sops::{HELM_OUTPUT, Usage};

const HEADER: &[u8] = b"---\n# Source: ";

/// The objects in Helm's output, hooks included.
pub async fn parse(output: Bytes, post_renderer: &PostRenderer) -> Result<Vec<Object>, Fault> {
    // A template may be an encrypted manifest. Helm prints that unchanged, so its MAC still holds.
    let decryptor = post_renderer.decryptor();
    let decrypt = |text| decryptor.decrypt_file(HELM_OUTPUT, text, Usage::Manifest);
    let (crds, templates) = split(&output);
    let mut files = Vec::new();
    for (path, text) in crds {
        files.push((Some(path), decrypt(text).await?));
    }
    let templates = decrypt(templates).await?;
    files.push((Some(HELM_OUTPUT.into()), templates.clone()));
    let objects = post_renderer.parse(files).await?;
    if decryptor.is_for_first_release() || !objects.iter().any(is_item_of_template) {
        return Ok(objects);
    }
    let limits = *post_renderer.limits();
    blocking(move || {
        // The text may be valid only with its variables substituted.
        let documents = freshet_manifest::parse_documents(&templates, &limits).unwrap_or_default();
        let inherit = |object| inherit_from_list(object, &documents);
        Ok(objects.into_iter().map(inherit).collect::<Result<_, _>>()?)
    })
    .await
}

/// One header, and the text up to the next header. The numbers are offsets in the output.
struct Part {
    path: String,
    start: usize,
    content: usize,
    end: usize,
}

fn parts(output: &[u8]) -> Vec<Part> {
    let is_line_start = |start: &usize| *start == 0 || output[start - 1] == b'\n';
    let starts: Vec<_> = memmem::find_iter(output, HEADER).filter(is_line_start).collect();
    let ends = starts.iter().copied().skip(1).chain([output.len()]);
    let part = |(&start, end): (&usize, usize)| {
        let name = start + HEADER.len();
        let content = memchr::memchr(b'\n', &output[name..end]).map_or(end, |at| name + at + 1);
        let path = String::from_utf8_lossy(&output[name..content]).trim_end().to_owned();
        Part { path, start, content, end }
    };
    starts.iter().zip(ends).map(part).collect()
}

/// The text after each header, with the path that the header names.
pub fn documents(output: &[u8]) -> impl Iterator<Item = (String, &[u8])> {
    parts(output).into_iter().map(|part| (part.path, &output[part.content..part.end]))
}

/// Returns each file of `crds/` with its path, and the text of the templates.
///
/// A file of `crds/` that was itself made by `helm template` has headers of its own. These name
/// another chart or, in a file that begins with a header, are followed by a CRD.
fn split(output: &Bytes) -> (Vec<(String, Bytes)>, Bytes) {
    let parts = parts(output);
    let chart_of = |part: &Part| part.path.split('/').next().map(str::to_owned);
    let Some(first) = parts.first().filter(|first| is_crds_path(&first.path)) else {
        return (Vec::new(), output.clone());
    };
    let is_own = |part: &Part| chart_of(part) == chart_of(first);
    let is_file = |part: &Part| is_own(part) && is_crds_path(&part.path);
    let lines = |part: &Part| output[part.content..part.end].split(|&byte| byte == b'\n');
    let is_crd =
        |part| lines(part).any(|line| line.trim_ascii_end() == b"kind: CustomResourceDefinition");
    let last = parts.iter().rposition(is_file).unwrap_or_default();
    let begins_with_header =
        lines(&parts[last]).all(|line| matches!(line.trim_ascii(), [] | [b'#', ..] | b"---"));
    let embedded = parts[last + 1..]
        .iter()
        .take_while(|&part| !is_own(part) || begins_with_header && is_crd(part));
    let end = embedded.last().unwrap_or(&parts[last]).end;

    let files: Vec<_> = parts.iter().filter(|part| is_file(part)).collect();
    let ends = files.iter().skip(1).map(|next| next.start).chain([end]);
    let file = |(part, end): (&&Part, usize)| (part.path.clone(), output.slice(part.content..end));
    (files.iter().zip(ends).map(file).collect(), output.slice(end..))
}

fn is_item_of_template(object: &Object) -> bool {
    object.location().item.is_some() && object.location().file.as_deref() == Some(HELM_OUTPUT)
}

/// Helm reads its own annotations from a whole document. So those of a List count for its items.
fn inherit_from_list(
    object: Object,
    documents: &[Value],
) -> Result<Object, freshet_manifest::Error> {
    let index = object.location().document.and_then(|number| number.checked_sub(1));
    let list = index.filter(|_| is_item_of_template(&object)).and_then(|it| documents.get(it));
    let Some(annotations) = list.and_then(|it| it["metadata"]["annotations"].as_object()) else {
        return Ok(object);
    };
    let mut location: Location = object.location().clone();
    // An item is never a hook by itself. The items of a hook become hooks of their own.
    location.item.take_if(|_| annotations.contains_key("helm.sh/hook"));
    let is_concealed = object.id().concealed.0;
    let mut body = object.into_body();
    for (key, value) in annotations.iter().filter(|(key, _)| key.starts_with("helm.sh/")) {
        body["metadata"]["annotations"][key] = value.clone();
    }
    let mut object = Object::new(body, location)?;
    if is_concealed {
        object.conceal();
    }
    Ok(object)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CRD: &str = "kind: CustomResourceDefinition\n";

    fn printed(parts: &[(&str, &str)]) -> String {
        let part = |(path, text): &(&str, &str)| ["---\n# Source: ", path, "\n", text].concat();
        parts.iter().map(part).collect()
    }

    fn assert_split(crds: &[(&str, &str)], templates: &[(&str, &str)]) {
        let files = crds.iter().map(|&(path, text)| (path.to_owned(), text.to_owned().into()));
        let output = printed(crds) + &printed(templates);
        assert_eq!(split(&output.into()), (files.collect(), printed(templates).into()));
    }

    #[test]
    fn the_files_of_crds_are_cut_out_as_they_are() {
        let templates = [("a/templates/crds/a.yaml", CRD), ("a/charts/crds/templates/a.yaml", "")];
        assert_split(&[], &[]);
        assert_split(&[], &templates);
        let crds = [("a/crds/a.json", "{}\n{}\n"), ("a/charts/b/crds/v1/b.yaml", "---\na: b\n")];
        assert_split(&crds, &templates);
        assert_split(&crds, &[]);
    }

    #[test]
    fn a_file_of_crds_may_have_headers_of_its_own() {
        let own = printed(&[("a/templates/x.yaml", CRD), ("a/templates/y.yaml", CRD)]);
        let other = CRD.to_owned() + &printed(&[("b/templates/x.yaml", "kind: Role\n")]);
        let templates = [("a/templates/a.yaml", "kind: Secret\n"), ("a/templates/b.yaml", CRD)];
        assert_split(&[("a/crds/1.yaml", &own), ("a/crds/2.yaml", &other)], &templates);
        assert_split(&[("a/crds/1.yaml", &other), ("a/crds/2.yaml", &own)], &templates);
    }
}
