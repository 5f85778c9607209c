//! The listings and the objects of the bucket `manifests`, in the formats of S3 and of Azure.

use std::collections::BTreeMap;

use freshet_proto::Digest;
use freshet_testbed::{Reply, Request};

/// So that a few objects take several pages.
const PAGE_SIZE: usize = 3;

pub type Objects = BTreeMap<String, Vec<u8>>;

pub fn error(status: u16, code: &str) -> Reply {
    Reply {
        status,
        ..Reply::ok(format!("<Error><Code>{code}</Code><Message>hunter2</Message></Error>"))
    }
}

/// `root` is the bucket's path.
pub fn s3(objects: &Objects, root: &str, request: &Request) -> Reply {
    if request.field("list-type") != "2" {
        return object(objects, root, request);
    }
    let (entries, next) = page(objects, request, "continuation-token", |key, size, etag| {
        format!(
            "<Contents><Key>{key}</Key><ETag>&quot;{etag}&quot;</ETag><Size>{size}</Size></Contents>"
        )
    });
    let token = next.map(|key| format!("<NextContinuationToken>{key}</NextContinuationToken>"));
    Reply::ok(format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/"><Name>manifests</Name>
<IsTruncated>{}</IsTruncated>{entries}{}</ListBucketResult>"#,
        next.is_some(),
        token.unwrap_or_default()
    ))
}

pub fn azure(objects: &Objects, request: &Request) -> Reply {
    if [request.field("restype"), request.field("comp")] != ["container", "list"] {
        return object(objects, "/manifests", request);
    }
    let (entries, next) = page(objects, request, "marker", |key, size, etag| {
        format!(
            "<Blob><Name>{key}</Name><Properties><Etag>{etag}</Etag>\
             <Content-Length>{size}</Content-Length><Content-Encoding /></Properties></Blob>"
        )
    });
    let next =
        next.map_or("<NextMarker />".into(), |key| format!("<NextMarker>{key}</NextMarker>"));
    let entries =
        if entries.is_empty() { "<Blobs />".into() } else { format!("<Blobs>{entries}</Blobs>") };
    Reply::ok(format!(
        "\u{feff}<?xml version=\"1.0\" encoding=\"utf-8\"?>\
         <EnumerationResults ContainerName=\"manifests\">{entries}{next}</EnumerationResults>"
    ))
}

/// The entries of one page, and the key with which the next begins.
fn page<'a>(
    objects: &'a Objects,
    request: &Request,
    token: &str,
    entry: impl Fn(&str, usize, String) -> String,
) -> (String, Option<&'a String>) {
    let mut rest = objects
        .range(request.field(token)..)
        .filter(|it| it.0.starts_with(&request.field("prefix")));
    let entries = rest
        .by_ref()
        .take(PAGE_SIZE)
        .map(|(key, bytes)| entry(key, bytes.len(), Digest::of(bytes).hex()));
    (entries.collect(), rest.next().map(|it| it.0))
}

fn object(objects: &Objects, root: &str, request: &Request) -> Reply {
    let Some(bytes) = request.path().get(root.len() + 1..).and_then(|key| objects.get(key)) else {
        return error(404, "NoSuchKey");
    };
    let etag = format!("\"{}\"", Digest::of(bytes).hex());
    if request.header("if-match").is_some_and(|wanted| wanted != etag) {
        return error(412, "PreconditionFailed");
    }
    let reply = Reply::ok(&**bytes).header("ETag", etag);
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        reply
    } else if request.header("accept-encoding") == Some("gzip") {
        reply.header("Content-Encoding", "gzip")
    } else {
        // As Google and R2 do with an object that is stored compressed.
        let plain = std::io::read_to_string(flate2::read::GzDecoder::new(&**bytes)).unwrap();
        Reply { body: plain.into(), ..reply }
    }
}
