//! Turns a download into a chart's files. No I/O.

use std::io::Read;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use freshet_manifest::{Content, Limits, Tree, is_archive, unpack_chart};
use freshet_proto::Digest;
use freshet_reason::Reason;

use crate::error::Error;
use crate::origin::encoded::{Encoded, GZIP_MAGIC};
use crate::web::Allowance;

impl Encoded {
    /// The packaged chart. `None` if it does not have `digest`.
    pub fn package(self, digest: Option<Digest>) -> Result<Option<Bytes>, Error> {
        let mut start = [0; 2];
        let is_gzipped_twice = MultiGzDecoder::new(&self.bytes[..]).read_exact(&mut start).is_ok()
            && start == GZIP_MAGIC;
        let fits = |bytes: &Bytes| digest.is_none_or(|digest| digest == Digest::of(bytes));
        if is_gzipped_twice {
            Ok(Some(self.decoded()?).filter(fits))
        } else if fits(&self.bytes) {
            Ok(Some(self.bytes))
        } else {
            // The package may be a plain tar, which only the server compressed.
            match self.decoded() {
                Err(error @ Error::TooLarge { .. }) if self.allowance.is_trial() => Err(error),
                decoded => Ok(decoded.ok().filter(fits)),
            }
        }
    }
}

/// The files of the packaged chart `name`.
///
/// The rules of other archives come first, so that the digest is the one that `freshet digest`
/// prints. Helm's rules take over where those give no chart.
pub fn content_of(
    name: &str,
    package: &Bytes,
    limits: &Limits,
    allowance: Allowance,
) -> Result<Content, Error> {
    let usual = || Ok(Content::from_blob(package.clone(), limits)?);
    // Which rules apply must not depend on the allowance.
    let needs_more =
        |error: &Error| allowance.is_trial() && error.reason() == Reason::LimitExceeded;
    // The first result is dropped here, so that the files are not in memory twice.
    match usual() {
        Ok(Content::Tree(tree)) if is_one_chart(&tree) => return Ok(Content::Tree(tree)),
        Err(error) if needs_more(&error) => return Err(error),
        _ => {}
    }
    match unpack_chart(package, limits).map_err(Error::from) {
        Ok(tree) => {
            let folder = name.rsplit('/').next().unwrap_or(name);
            let files = tree.files_under("");
            let files = files.map(|(path, bytes)| (format!("{folder}/{path}"), bytes.clone()));
            Ok(Content::of_folder(files.collect(), &[], limits)?)
        }
        Err(error) if needs_more(&error) => Err(error),
        Err(error) if package.starts_with(&GZIP_MAGIC) && !is_archive(package) => Err(error),
        Err(_) => usual(),
    }
}

/// Whether the root is a chart, or has nothing but the folder of a chart.
fn is_one_chart(tree: &Tree) -> bool {
    let mut tops = tree.files_under("").map(|(path, _)| path.split('/').next().unwrap_or(path));
    let first = tops.next().unwrap_or_default();
    tree.get("Chart.yaml").is_some()
        || tops.all(|top| top == first) && tree.get(&format!("{first}/Chart.yaml")).is_some()
}
