//! Unpacks a packaged chart by Helm's rules, which take more than those of other archives.

use std::collections::BTreeMap;
use std::io::Cursor;

use bytes::Bytes;
use flate2::bufread::GzDecoder;

use crate::buffer::read_past;
use crate::text::GZIP_MAGIC;
use crate::tree::{Builder, DAMAGED};
use crate::{Error, Limits, Problem, Tree};

/// The files of a packaged chart, by their paths in the chart.
///
/// The first name of each path is dropped, whatever it is, and `\` may separate the names. Of two
/// entries with one path the later counts. A link or a device is an empty file.
pub fn unpack_chart(package: &[u8], limits: &Limits) -> Result<Tree, Error> {
    let damaged = |_| Problem::Archive(DAMAGED);
    let plain = gunzip(package, limits)?;
    let mut archive = tar::Archive::new(Cursor::new(&plain[..]));
    let mut files = BTreeMap::new();
    for entry in archive.entries_with_seek().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
        let kind = entry.header().entry_type();
        if kind.is_dir() || kind.is_pax_global_extensions() || name.ends_with('/') {
            continue;
        }
        let path = name.split_once('/').and_then(|(_, path)| crate::join_path("", path));
        let outside = || Problem::Archive("this path is outside the chart's folder").in_file(&name);
        let start = usize::try_from(entry.raw_file_position()).ok();
        let range = start.zip(usize::try_from(entry.size()).ok());
        let content = range.and_then(|(start, size)| plain.get(start..)?.get(..size));
        let content = content.filter(|_| !kind.is_gnu_sparse()).ok_or(Problem::Archive(DAMAGED))?;
        files.insert(path.ok_or_else(outside)?, plain.slice_ref(content));
        if files.len() > limits.files {
            return Err(Problem::TooManyFiles(limits.files).into());
        }
    }
    if !files.contains_key("Chart.yaml") {
        return Err(Problem::Archive("the archive has no folder with a Chart.yaml").into());
    }
    let mut tree = Builder::new(limits);
    files.into_iter().try_for_each(|(path, bytes)| tree.add(&path, bytes))?;
    tree.finish()
}

/// Every gzip member must be whole, which shows that no file is missing even if the tar has no
/// closing block. Other bytes after the last member are ignored.
fn gunzip(mut rest: &[u8], limits: &Limits) -> Result<Bytes, Problem> {
    let mut plain = Vec::new();
    loop {
        read_past(GzDecoder::new(&mut rest), limits.unpacked_bytes, &mut plain)
            .map_err(|_| Problem::Archive(DAMAGED))?;
        if plain.len() > limits.unpacked_bytes {
            return Err(Problem::TooLarge(limits.unpacked_bytes));
        } else if rest.first() != GZIP_MAGIC.first() {
            return Ok(plain.into());
        }
    }
}
