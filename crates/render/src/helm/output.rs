//! Reads what `helm template --include-crds` prints.

use bytes::Bytes;
use freshet_manifest::Object;
use freshet_reason::Fault;

use crate::post_render::PostRenderer;
use crate::sops::{HELM_OUTPUT, Usage};

/// The objects in Helm's output, hooks included.
pub async fn parse(output: Bytes, post_renderer: &PostRenderer) -> Result<Vec<Object>, Fault> {
    // A template may be an encrypted manifest. Helm prints that unchanged, so its MAC still holds.
    let decryptor = post_renderer.decryptor();
    let output = decryptor.decrypt_file(HELM_OUTPUT, output, Usage::Manifest).await?;
    post_renderer.parse(vec![(Some(HELM_OUTPUT.into()), output)]).await
}
