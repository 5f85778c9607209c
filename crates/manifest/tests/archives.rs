//! What fuzzing found in archives. `tests/archives.rs` of the workspace has the rest.
#![cfg(test)]

use std::io::{Cursor, Write};

use freshet_manifest::{Content, Limits};

#[test]
fn two_links_of_one_path_must_agree() {
    let with = |targets: [&str; 2]| {
        let files = vec![("a".into(), "one".into()), ("b".into(), "two".into())];
        let links = targets.map(|target| ("link".into(), target.into()));
        Content::of_folder(files, &links, &Limits::default())
    };
    assert_eq!(with(["a", "b"]).unwrap_err().to_string(), "link: two links have this path");
    assert!(with(["a", "./a"]).is_ok());
}

#[test]
fn a_zip_does_not_lose_one_of_two_files_with_the_same_path() {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in ["1.yaml", "2.yaml"] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&name.as_bytes()[..1]).unwrap();
    }
    // The library would refuse to write it.
    let mut bytes = zip.finish().unwrap().into_inner();
    while let Some(at) = bytes.windows(6).position(|name| name == b"2.yaml") {
        bytes[at] = b'1';
    }
    let error = Content::from_blob(bytes.into(), &Limits::default()).unwrap_err();
    assert_eq!(error.to_string(), "two files of the zip have the same path");
}
