//! No path leaves the root, the limits hold, and neither order nor packing changes the content.
//!
//! Checksums stop most changes to a real archive at its first header. So an input that is none is
//! a list to pack, with a line for each entry: `path=content`, `path>symlink` or `path<hardlink`.
#![no_main]

use freshet_manifest::{Content, Error, Limits, is_archive};
use tar::{EntryType, Header};

const LIMITS: Limits = Limits {
    objects: 1,
    depth: 2,
    alias_bytes: 0,
    parsed_bytes: 1 << 20,
    unpacked_bytes: 32 << 10,
    files: 24,
};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if is_archive(data) {
        let _ = unpack(data);
    } else if let Ok(list) = str::from_utf8(data) {
        let entries: Vec<_> = list.lines().filter_map(entry).take(LIMITS.files + 1).collect();
        if entries.is_empty() {
            return;
        }
        let whole = pack(entries.iter());
        assert_eq!(unpack(&whole).ok(), unpack(&pack(entries.iter().rev())).ok());
        // Anywhere before the end of its first closing block, and after the mark of a tar.
        let cut =
            512 + data.iter().map(|&byte| usize::from(byte)).sum::<usize>() % (whole.len() - 1024);
        assert!(unpack(&whole[..cut]).is_err(), "cut at {cut}");
    }
});

fn unpack(bytes: &[u8]) -> Result<Content, Error> {
    let content = Content::from_blob(bytes.to_vec().into(), &LIMITS)?;
    let Content::Tree(tree) = &content else { panic!("an archive was taken for one file") };
    for (path, _) in tree.files_under("") {
        assert!(path.split('/').all(|part| !["", ".", ".."].contains(&part)), "{path}");
        assert!(!path.contains('\0') && !tree.is_folder(path), "{path}");
    }
    assert!(tree.files_under("").count() <= LIMITS.files);
    // What the fetcher accepts, the cache and the reconciler must, under the same limits.
    let blob = content.clone().into_blob();
    assert!(blob.len() <= LIMITS.unpacked_bytes);
    assert_eq!(Content::from_blob(blob, &LIMITS).as_ref(), Ok(&content));
    Ok(content)
}

fn entry(line: &str) -> Option<(Header, &str)> {
    let (path, rest) = line.split_at(line.find(['=', '>', '<'])?);
    // A tar begins with its first path, which could spell the mark of another format.
    if path.contains(char::is_control) {
        return None;
    }
    let (kind, content, target) = match rest.split_at(1) {
        ("=", content) => (EntryType::Regular, content, ""),
        (">", target) => (EntryType::Symlink, "", target),
        (_, target) => (EntryType::Link, "", target),
    };
    // The library's setters would refuse a bad path.
    let mut header = Header::new_gnu();
    header.as_old_mut().name.get_mut(..path.len())?.copy_from_slice(path.as_bytes());
    header.as_old_mut().linkname.get_mut(..target.len())?.copy_from_slice(target.as_bytes());
    header.set_entry_type(kind);
    header.set_size(content.len() as u64);
    header.set_cksum();
    Some((header, content))
}

fn pack<'a>(entries: impl Iterator<Item = &'a (Header, &'a str)>) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (header, content) in entries {
        archive.append(header, content.as_bytes()).expect("it is written to memory");
    }
    archive.into_inner().expect("it is written to memory")
}
