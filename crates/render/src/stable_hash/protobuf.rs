//! The part of a remote source's id that says what is fetched, and how it is verified.
//!
//! It is the digest of these fields in protobuf's wire format. The numbers and their order are
//! fixed here, whatever the `.proto` file or prost does. A field that is empty or false is left
//! out, so a new field changes an id only when it is set. To add a field, use the next free number.

use freshet_proto::Digest;
use freshet_proto::v1::source::Origin;
use freshet_proto::v1::{
    BucketOrigin, GitOrigin, GithubOrigin, GitlabOrigin, HelmOrigin, HttpOrigin, KeylessSigner,
    OciOrigin, Source, Verify, Version,
};

/// The kind of the source, and the text that identifies it among the sources of that kind.
pub fn identify(source: &Source) -> (&'static str, String) {
    let Source {
        origin,
        verify,
        // The caller hashes the trust and the credential's name.
        trusted: _,
        credentials: _,
        identity: _,
        // These say when and for whom the source is fetched.
        source_id: _,
        interval_millis: _,
        components: _,
        generation: _,
        refresh: _,
        standby: _,
        included_by: _,
    } = source;
    let (kind, message) = origin.as_ref().map(encode_origin).unwrap_or_default();
    let message = message.optional(14, verify.as_ref().map(encode_verify));
    match origin {
        // An HTTP source that has nothing but a URL is identified by the URL itself.
        Some(Origin::Http(HttpOrigin { url }))
            if message == Message::default().nested(2, &Message::default().bytes(1, url)) =>
        {
            (kind, url.clone())
        }
        _ => (kind, Digest::of(message.0).hex()),
    }
}

fn encode_origin(origin: &Origin) -> (&'static str, Message) {
    let fields = Message::default();
    let (kind, number, fields) = match origin {
        Origin::Http(HttpOrigin { url }) => ("http", 2, fields.bytes(1, url)),
        Origin::Github(GithubOrigin { api_url, repository, version, assets, optional_assets }) => {
            let fields = fields
                .bytes(1, api_url)
                .bytes(2, repository)
                .optional(3, version.as_ref().map(encode_version))
                .repeated(4, assets)
                .repeated(5, optional_assets);
            ("github", 9, fields)
        }
        Origin::Gitlab(GitlabOrigin { url, project, package, version, files, optional_files }) => {
            let fields = fields
                .bytes(1, url)
                .bytes(2, project)
                .bytes(3, package)
                .optional(4, version.as_ref().map(encode_version))
                .repeated(5, files)
                .repeated(6, optional_files);
            ("gitlab", 10, fields)
        }
        Origin::Oci(OciOrigin { repository, version, plain_http }) => {
            let fields = fields
                .bytes(1, repository)
                .optional(2, version.as_ref().map(encode_version))
                .flag(3, *plain_http);
            ("oci", 11, fields)
        }
        Origin::Git(GitOrigin { url, version, objects, objects_commit: _ }) => {
            let fields = fields
                .bytes(1, url)
                .optional(2, version.as_ref().map(encode_version))
                .repeated(3, objects);
            ("git", 12, fields)
        }
        Origin::Helm(HelmOrigin { repository, chart, version, plain_http }) => {
            let fields = fields
                .bytes(1, repository)
                .bytes(2, chart)
                .optional(3, version.as_ref().map(encode_version))
                .flag(4, *plain_http);
            ("helm", 13, fields)
        }
        Origin::Bucket(BucketOrigin { url, region, endpoint, virtual_hosted }) => {
            let fields =
                fields.bytes(1, url).bytes(2, region).bytes(3, endpoint).flag(4, *virtual_hosted);
            ("bucket", 17, fields)
        }
    };
    (kind, Message::default().nested(number, &fields))
}

fn encode_version(Version { exact, range }: &Version) -> Message {
    Message::default().bytes(1, exact).bytes(2, range)
}

fn encode_verify(verify: &Verify) -> Message {
    let Verify {
        checksums,
        public_keys,
        keyless,
        trusted_root,
        git_keys,
        signed_commit,
        signed_tag,
    } = verify;
    let signers = keyless.iter().map(|KeylessSigner { issuer, subject }| {
        Message::default().bytes(1, issuer).bytes(2, subject).0
    });
    Message::default()
        .bytes(1, checksums)
        .bytes(2, public_keys)
        .repeated(3, &signers.collect::<Vec<_>>())
        .bytes(4, trusted_root)
        .repeated(5, &git_keys.values().collect::<Vec<_>>())
        .flag(6, *signed_commit)
        .flag(7, *signed_tag)
}

/// An encoded message. Each method appends the field `number`.
#[derive(Default, PartialEq)]
struct Message(Vec<u8>);

impl Message {
    fn bytes(self, number: usize, value: impl AsRef<[u8]>) -> Self {
        let value = value.as_ref();
        if value.is_empty() { self } else { self.length_delimited(number, value) }
    }

    fn flag(self, number: usize, is_set: bool) -> Self {
        if is_set { self.varint(number << 3).varint(1) } else { self }
    }

    fn repeated(self, number: usize, values: &[impl AsRef<[u8]>]) -> Self {
        values.iter().fold(self, |all, value| all.length_delimited(number, value.as_ref()))
    }

    fn optional(self, number: usize, message: Option<Self>) -> Self {
        match message {
            Some(message) => self.nested(number, &message),
            None => self,
        }
    }

    fn nested(self, number: usize, message: &Self) -> Self {
        self.length_delimited(number, &message.0)
    }

    fn length_delimited(self, number: usize, value: &[u8]) -> Self {
        let mut all = self.varint(number << 3 | 2).varint(value.len());
        all.0.extend(value);
        all
    }

    /// Seven bits in each byte, lowest first. The high bit says that more bytes follow.
    fn varint(mut self, mut value: usize) -> Self {
        while value >= 0x80 {
            self.0.push(value.to_le_bytes()[0] | 0x80);
            value >>= 7;
        }
        self.0.push(value.to_le_bytes()[0]);
        self
    }
}
