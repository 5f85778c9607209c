//! Fills in the layers of a chart's values whose files are in the read set.

use freshet_manifest::Limits;
use freshet_reason::{Fault, Reason};

use crate::inputs::Inputs;
use crate::program::blocking;
use crate::sops::{Decryptor, Usage};
use crate::values::FoundFile;

/// Returns `inputs` with these files decrypted and read into their layers.
pub async fn read_into(
    inputs: &Inputs,
    files: Vec<FoundFile>,
    decryptor: &Decryptor,
    limits: Limits,
) -> Result<Inputs, Fault> {
    let mut inputs = inputs.clone();
    for FoundFile { layer, name, bytes } in files {
        let slot = inputs.release.as_mut().and_then(|release| release.layers.get_mut(layer));
        let slot = slot.ok_or_else(crate::program::panicked)?;
        let plaintext = decryptor.decrypt_file(&name, bytes.clone(), Usage::Data).await?;
        let mut layer = std::mem::take(slot);
        *slot = blocking(move || {
            if plaintext == bytes {
                let invalid = |why| Fault::new(Reason::InvalidValues, format!("{name}: {why}"));
                layer.read(&bytes, &limits).map_err(invalid)?;
            } else {
                layer.read_decrypted(&name, &plaintext, &limits)?;
            }
            Ok(layer)
        })
        .await?;
    }
    Ok(inputs)
}
