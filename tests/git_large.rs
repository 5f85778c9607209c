//! Git sources as the fetcher and the cache see them: heads, indexes, objects and clones.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use bytes::Bytes;
use freshet_manifest::{Content, Limits, Listing, ListingEntry};
use freshet_proto::v1::invalidate_request::Target;
use freshet_proto::v1::source::Origin as Kind;
use freshet_proto::v1::track_request::Message;
use freshet_proto::v1::track_response::Outcome;
use freshet_proto::v1::watch_response::Event;
use freshet_proto::{Digest, v1};
use freshet_testbed::{Authority, Origin, Repository, Scratch, Service, wait_for};
use futures::SinkExt;
use futures::channel::mpsc;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tonic::Streaming;

use crate::support::{BINARY, LoneCache, assert_has, noise};

/// The token `hunter2`.
const TOKEN: &str = "Basic eC1hY2Nlc3MtdG9rZW46aHVudGVyMg==";
const PATIENCE: Duration = Duration::from_mins(2);

/// A cache and a fetcher. The test takes the place of the reconciler.
pub struct Tracker {
    pub cache: LoneCache,
    pub fetcher: Service,
    stream: (mpsc::Sender<v1::TrackRequest>, Streaming<v1::TrackResponse>),
    generation: u64,
    scratch: Scratch,
}

impl Tracker {
    pub async fn start(cache_flags: &[&str], flags: &[&str]) -> Self {
        let (cache, scratch) = (LoneCache::start(cache_flags).await, Scratch::new().unwrap());
        let mut command = Command::new(BINARY);
        command.args(["fetcher", "--allow-cidr=127.0.0.1/32"]).args(flags);
        command.arg(format!("--cache-url={}", cache.service.grpc));
        command.env("FRESHET_CLONE_DIR", scratch.path().join("clones"));
        command.env("TMPDIR", scratch.path());
        let mut fetcher = Service::start("fetcher", command).unwrap();
        fetcher.wait_ready().await.unwrap();
        Self { stream: open_stream(&fetcher).await, cache, fetcher, generation: 0, scratch }
    }

    async fn restart(&mut self) {
        self.fetcher.restart().await.unwrap();
        self.stream = open_stream(&self.fetcher).await;
    }

    /// Tracks `source`, polls it once, and returns its head.
    pub async fn poll(&mut self, source: &v1::Source) -> Result<v1::Head, v1::Failure> {
        self.generation += 1;
        let put = v1::Source {
            generation: self.generation,
            interval_millis: 3_600_000,
            ..source.clone()
        };
        for message in [Message::Put(put), Message::Complete(true)] {
            self.stream.0.send(v1::TrackRequest { message: Some(message) }).await.unwrap();
        }
        loop {
            let answer = tokio::time::timeout(PATIENCE, self.stream.1.message()).await;
            let answer = answer.unwrap().unwrap().unwrap();
            match answer.outcome.filter(|_| answer.generation == self.generation) {
                Some(Outcome::Failure(failure)) => return Err(failure),
                Some(_) => break,
                None => {}
            }
        }
        let head = self.cache.client().get_head(&source.source_id.parse().unwrap()).await;
        Ok(head.unwrap().head.unwrap())
    }

    pub async fn invalidate(&self, target: Target, expected: &str) -> Vec<v1::InvalidateResult> {
        let request =
            v1::InvalidateRequest { target: Some(target), expected_digest: expected.into() };
        let call = async || Ok(self.cache.client().invalidate(request.clone(), PATIENCE).await?);
        wait_for("Invalidate", call).await.unwrap().results
    }

    async fn blob(&mut self, source: &v1::Source) -> Bytes {
        let digest = self.poll(source).await.unwrap().digest;
        self.cache.client().read_blob(digest.parse().unwrap()).await.unwrap()
    }

    async fn index(&mut self, source: &v1::Source) -> Listing {
        Listing::from_index(&self.blob(source).await).expect("an index").unwrap()
    }

    async fn refusal(&mut self, source: &v1::Source) -> String {
        self.poll(source).await.unwrap_err().to_string()
    }

    fn clones(&self) -> Vec<PathBuf> {
        with_extension(&self.scratch.path().join("clones"), "git")
    }

    fn packs(&self) -> Vec<PathBuf> {
        let packs = |clone: &PathBuf| with_extension(&clone.join("objects/pack"), "pack");
        self.clones().iter().flat_map(packs).collect()
    }
}

async fn open_stream(
    fetcher: &Service,
) -> (mpsc::Sender<v1::TrackRequest>, Streaming<v1::TrackResponse>) {
    let (requests, stream) = mpsc::channel(4);
    let endpoint = fetcher.endpoint().unwrap();
    (requests, freshet_proto::open_track_stream(&endpoint, "", stream).await.unwrap().1)
}

fn with_extension(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().map(|file| file.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

/// A repository on a server that needs a token, and has no `uploadpack.allowFilter`.
pub struct Served {
    pub repository: Repository,
    pub origin: Origin,
    pub source: v1::Source,
}

impl Served {
    pub async fn new(id: &str) -> Self {
        let (authority, repository) = (Authority::new().unwrap(), Repository::new().await.unwrap());
        let origin = Origin::start_tls(&authority).await.unwrap();
        repository.serve(&origin, Some(TOKEN));
        let keys = [("token", "hunter2".to_owned()), ("ca.crt", authority.pem().clone())];
        let keys = keys.map(|(key, value)| (key.into(), value.into())).into();
        let git = v1::GitOrigin { url: origin.url("/app.git"), ..Default::default() };
        let source = v1::Source {
            source_id: id.into(),
            origin: Some(Kind::Git(git)),
            credentials: Some(v1::Credentials { keys }),
            ..Default::default()
        };
        Self { repository, origin, source }
    }

    /// The source under another id, with a change to its origin.
    pub fn variant(&self, id: &str, change: impl FnOnce(&mut v1::GitOrigin)) -> v1::Source {
        let mut source = v1::Source { source_id: id.into(), ..self.source.clone() };
        let Some(Kind::Git(git)) = &mut source.origin else { unreachable!() };
        change(git);
        source
    }

    /// A source for the files that `paths` have at `commit`.
    pub async fn objects(&self, id: &str, commit: &str, paths: &[&str]) -> v1::Source {
        let mut objects = Vec::new();
        for path in paths {
            objects.push(self.git(&format!("rev-parse {commit}:{path}")).await);
        }
        self.variant(id, |git| (git.objects, git.objects_commit) = (objects, commit.into()))
    }

    pub async fn commit(&self, files: &[(&str, &str)]) -> String {
        self.repository.commit(files).await.unwrap()
    }

    /// Commits `count` files of 20,000 bytes that do not compress.
    async fn commit_bulk(&self, count: usize) -> String {
        let files: Vec<_> = (0..count).map(|it| (format!("bulk/{it}"), noise(20_000))).collect();
        self.commit(&files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>()).await
    }

    pub async fn set_submodule(&self, path: &str, commit: &str) {
        std::fs::create_dir_all(self.repository.path().join(path)).unwrap();
        self.git(&format!("update-index --add --cacheinfo 160000,{commit},{path}")).await;
        self.git("commit --quiet --message=submodule").await;
    }

    fn link(&self, path: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.repository.path().join(path)).unwrap();
    }

    async fn git(&self, words: &str) -> String {
        self.repository.git(words).await.unwrap()
    }

    fn requests(&self) -> usize {
        self.origin.log("/app.git/info/refs").len()
    }

    fn bytes_sent(&self) -> usize {
        let log =
            ["info/refs", "git-upload-pack"].map(|it| self.origin.log(&format!("/app.git/{it}")));
        log.iter().flatten().map(|exchange| exchange.bytes).sum()
    }
}

fn file(blob: Bytes, path: &str) -> Bytes {
    let Ok(Content::Tree(tree)) = Content::from_blob(blob, &Limits::default()) else {
        panic!("the blob is not a tree");
    };
    tree.get(path).unwrap().clone()
}

fn object_ids(source: &v1::Source) -> &[String] {
    let Some(Kind::Git(git)) = &source.origin else { unreachable!() };
    &git.objects
}

#[tokio::test]
async fn the_digest_is_that_of_the_archive_of_the_commit() {
    let (mut tracker, served) = (Tracker::start(&[], &[]).await, Served::new("a").await);
    let long = format!("{}/{}", "d".repeat(200), "f".repeat(200));
    let files = [("a/b.yaml", "b"), ("a.b", ""), ("a b/é\n\t", "b"), (&long, "\0\n"), ("z", "z")];
    for is_empty in [true, false] {
        if !is_empty {
            served.commit(&files).await;
            for (path, target) in [("to-file", "z"), ("to-folder", "a"), ("chain", "to-folder")] {
                served.link(path, target);
            }
            served.link("dangling", "absent");
            served.set_submodule("more", &"1".repeat(40)).await;
        }
        served.commit(&[]).await;
        let tar = tracker.scratch.path().join("commit.tar");
        served.git(&format!("archive --output={} HEAD", tar.display())).await;
        let archive = Content::from_blob(std::fs::read(tar).unwrap().into(), &Limits::default());
        assert_eq!(tracker.blob(&served.source).await, archive.unwrap().into_blob());
    }
}

#[tokio::test]
async fn a_head_has_its_commit_and_moves_with_its_submodules() {
    let (mut tracker, served) = (Tracker::start(&[], &[]).await, Served::new("a").await);
    served.commit(&[("app.yaml", "one")]).await;
    served.set_submodule("app/more", &"1".repeat(40)).await;
    let first = tracker.poll(&served.source).await.unwrap();
    assert_eq!(first.submodules, [("app/more".into(), "1".repeat(40))].into());
    let mut watch = tracker.cache.client().watch(String::new()).await.unwrap();
    let snapshot = watch.message().await.unwrap().unwrap().event;
    assert!(matches!(snapshot, Some(Event::Snapshot(page)) if page.heads == [first.clone()]));

    let message = format!("--message=Mend\u{1b}[2J{}\nbody", "é".repeat(300));
    served.git(&format!("commit --allow-empty --author=Ann<a@a.test> {message}")).await;
    let commit = v1::Commit {
        id: served.git("rev-parse HEAD").await,
        subject: format!("Mend[2J{}", "é".repeat(193)),
        author: "Ann".into(),
    };
    for _download_then_not_modified in 0..2 {
        let head = tracker.poll(&served.source).await.unwrap();
        assert_eq!((head.sequence, head.commit.as_ref()), (first.sequence, Some(&commit)));
        assert_eq!(head.submodules, first.submodules);
    }

    served.set_submodule("app/more", &"2".repeat(40)).await;
    let moved = tracker.poll(&served.source).await.unwrap();
    assert_eq!((&moved.digest, moved.sequence), (&first.digest, first.sequence + 1));
    let change = loop {
        if let Some(Event::Change(change)) = watch.message().await.unwrap().unwrap().event {
            break change;
        }
    };
    assert_eq!(change.head.as_ref(), Some(&moved));
    let revisions = tracker.cache.client().list_revisions(&"a".parse().unwrap()).await.unwrap();
    let commits: Vec<_> = revisions.iter().map(|head| &head.submodules["app/more"][..1]).collect();
    assert_eq!(commits, ["2", "1"]);
}

#[tokio::test]
async fn a_head_without_a_commit_is_downloaded_once_for_its_submodules() {
    let (mut tracker, served) = (Tracker::start(&[], &[]).await, Served::new("a").await);
    served.commit(&[("app.yaml", "one")]).await;
    served.set_submodule("more", &"1".repeat(40)).await;
    let blob = tracker.blob(&served.variant("other", |_| ())).await;
    let as_first_release = async |cache: &LoneCache| {
        let header = v1::PublishHeader {
            digest: Digest::of(&blob).to_string(),
            etag: served.git("rev-parse HEAD").await,
            ..cache.header("a", "").await
        };
        cache.client().publish(header, None).await.unwrap()
    };
    assert_eq!(as_first_release(&tracker.cache).await.head.unwrap().commit, None);

    let head = tracker.poll(&served.source).await.unwrap();
    assert_eq!(head.submodules.len(), 1);
    assert_eq!(tracker.poll(&served.source).await.unwrap().downloaded_at, head.downloaded_at);
    // During an upgrade, a fetcher of that release may still publish.
    assert_eq!(as_first_release(&tracker.cache).await.head.unwrap().submodules, head.submodules);
}

#[tokio::test]
async fn heads_with_many_submodules_are_sent_in_pages_that_fit_a_message() {
    let cache = LoneCache::start(&[]).await;
    let publish = async |id: &str, bytes| {
        let header = v1::PublishHeader {
            commit: Some(v1::Commit::default()),
            submodules: [("p".repeat(bytes), String::new())].into(),
            ..cache.header(id, "x").await
        };
        cache.client().publish(header, Some("x".into())).await
    };
    for id in 0..20 {
        publish(&id.to_string(), 256 << 10).await.unwrap();
    }
    assert_has(publish("more", 257 << 10).await.unwrap_err().message(), "256 KiB");
    assert_eq!(cache.client().list_sources().await.unwrap().len(), 20);
    let (mut watch, mut heads) = (cache.client().watch(String::new()).await.unwrap(), 0);
    while let Some(Event::Snapshot(page)) = watch.message().await.unwrap().unwrap().event {
        heads += page.heads.len();
    }
    assert_eq!(heads, 20);
}

#[tokio::test]
async fn a_commit_past_a_limit_is_an_index() {
    let served = Served::new("a").await;
    served.commit_bulk(3).await;
    served.link("link", "bulk/0");
    served.set_submodule("more", &"1".repeat(40)).await;
    served.commit(&[]).await;
    let id = served.git("rev-parse HEAD:bulk/1").await;
    // Only the copy that the link stands for takes the commit past each limit but the first.
    let limits: [(&[_], &[_]); 4] = [
        (&[], &["--max-download-size=20KB"]),
        (&[], &["--max-files=4"]),
        (&[], &["--max-unpacked-size=70KB"]),
        (&["--max-blob-size=70KB"], &[]),
    ];
    for (cache_flags, flags) in limits {
        let index = Tracker::start(cache_flags, flags).await.index(&served.source).await;
        assert_eq!(index.entries_under("").count(), 5);
        assert_eq!(
            ["bulk/1", "link", "more"].map(|path| index.get(path).unwrap().clone()),
            [
                ListingEntry::Deferred { id: id.clone(), size: 20_000 },
                ListingEntry::Link("bulk/0".into()),
                ListingEntry::Submodule("1".repeat(40)),
            ]
        );
    }
}

#[tokio::test]
async fn a_commit_with_an_unusable_link_or_name_is_an_index() {
    let (mut tracker, served) = (Tracker::start(&[], &[]).await, Served::new("a").await);
    let plain = served.commit(&[("app.yaml", "one")]).await;
    for target in ["/etc/passwd", "../up", "absent", "link.yaml"] {
        served.link("link.yaml", target);
        served.commit(&[]).await;
        let index = tracker.index(&served.source).await;
        assert_eq!(index.get("link.yaml"), Some(&ListingEntry::Link(target.into())));
        served.git(&format!("reset --hard {plain}")).await;
    }
    let long = ["n".repeat(250).as_str(); 5].join("/");
    served.commit(&[(&long, "")]).await;
    assert!(tracker.index(&served.source).await.get(&long).is_some());

    served.git(&format!("reset --hard {plain}")).await;
    for name in [b"caf\xe8", b"caf\xe9"] {
        let name: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(name);
        std::fs::write(served.repository.path().join(name), "").unwrap();
    }
    served.commit(&[]).await;
    let index = tracker.index(&served.source).await;
    let paths: Vec<_> = index.entries_under("").map(|(path, _)| path).collect();
    assert_eq!(paths, ["app.yaml", "caf\u{fffd}e8", "caf\u{fffd}e9"]);
}

#[tokio::test]
async fn objects_come_from_the_clone_or_else_from_their_commit() {
    let mut tracker = Tracker::start(&[], &["--max-files=2", "--max-unpacked-size=30KB"]).await;
    let served = Served::new("a").await;
    let archive = crate::support::tar(&[("inner", "text")]);
    std::fs::write(served.repository.path().join("chart.tar"), &archive).unwrap();
    let old = served.commit(&[("app.yaml", "old")]).await;
    served.commit(&[("app.yaml", "new")]).await;
    let new = served.commit_bulk(2).await;
    tracker.index(&served.source).await;

    let requests = served.requests();
    let one = served.objects("one", &new, &["chart.tar"]).await;
    assert_eq!(file(tracker.blob(&one).await, &object_ids(&one)[0]), archive);
    assert_eq!(served.requests(), requests);
    let two = served.objects("two", &old, &["app.yaml", "chart.tar"]).await;
    assert_eq!(file(tracker.blob(&two).await, &object_ids(&two)[0]), "old");

    let mut stranger = v1::Source { source_id: "stranger".into(), ..one.clone() };
    stranger.credentials.as_mut().unwrap().keys.insert("token".into(), "other".into());
    let ids = |id: &str| served.variant("ids", |git| git.objects = vec![id.into()]);
    for (source, cause) in [
        (stranger, "Unauthorized"),
        (served.objects("large", &new, &["bulk/0", "bulk/1"]).await, "--max-unpacked-size"),
        (served.objects("many", &new, &["app.yaml"; 3]).await, "--max-files"),
        (served.objects("folder", &new, &["bulk"]).await, "no longer has all the files"),
        (ids("HEAD:app.yaml"), "must be 40 lower-case hex digits"),
    ] {
        assert_has(tracker.refusal(&source).await, cause);
    }
}

#[tokio::test]
async fn objects_come_from_the_ref_if_their_commit_is_gone_and_are_read_only_once() {
    let mut tracker = Tracker::start(&[], &["--refetch-interval=1ms"]).await;
    let served = Served::new("a").await;
    served.commit(&[("app.yaml", "one")]).await;
    let id = served.git("rev-parse HEAD:app.yaml").await;
    let source = served
        .variant("a", |git| (git.objects, git.objects_commit) = (vec![id.clone()], "1".repeat(40)));
    assert_eq!(file(tracker.blob(&source).await, &id), "one");

    std::fs::remove_dir_all(&tracker.clones()[0]).unwrap();
    tracker.poll(&source).await.unwrap();
    assert_eq!(tracker.clones(), [""; 0].map(PathBuf::from));
}

#[tokio::test]
async fn a_poll_downloads_little_more_than_the_new_commit() {
    for flags in [&[][..], &["--max-files=10", "--max-download-size=100KB"]] {
        let (mut tracker, served) = (Tracker::start(&[], flags).await, Served::new("a").await);
        served.commit_bulk(50).await;
        tracker.poll(&served.source).await.unwrap();
        assert!(served.bytes_sent() > 700_000);
        let assert_is_cheap = async |tracker: &mut Tracker, value: &str| {
            let (before, id) = (served.bytes_sent(), served.commit(&[("app.yaml", value)]).await);
            assert_eq!(tracker.poll(&served.source).await.unwrap().etag, id);
            let bytes = served.bytes_sent() - before;
            assert!(bytes < 3000, "{value}: {bytes} bytes");
        };
        assert_is_cheap(&mut tracker, "the next commit").await;

        served.commit(&[("skipped", "")]).await;
        tracker.restart().await;
        assert_is_cheap(&mut tracker, "after a restart").await;

        for words in ["reset --hard HEAD~2", "reflog expire --expire=now --all", "gc --prune=now"] {
            served.git(words).await;
        }
        assert_is_cheap(&mut tracker, "after a force push").await;
    }
}

#[tokio::test]
async fn packs_do_not_pile_up_and_the_objects_of_old_commits_are_dropped() {
    let (mut tracker, served) = (Tracker::start(&[], &[]).await, Served::new("a").await);
    served.commit_bulk(10).await;
    for number in 0..20 {
        served.commit(&[("app.yaml", &number.to_string())]).await;
        tracker.poll(&served.source).await.unwrap();
    }
    assert!(tracker.packs().len() < 8 && served.bytes_sent() < 250_000);

    // Each commit replaces 1.5 MB, and the clone keeps 8 commits.
    let mut sizes = Vec::new();
    while sizes.is_sorted() {
        assert!(sizes.len() < 20, "{sizes:?}");
        served.commit(&[("app.yaml", &noise(2_000_000))]).await;
        tracker.poll(&served.source).await.unwrap();
        sizes.push(tracker.packs().iter().map(|pack| pack.metadata().unwrap().len()).sum::<u64>());
    }
    assert!(sizes.last().unwrap() < &13_000_000, "{sizes:?}");
}

#[tokio::test]
async fn a_damaged_clone_is_replaced_and_one_that_was_left_locked_is_used() {
    let (mut tracker, served) = (Tracker::start(&[], &[]).await, Served::new("a").await);
    served.commit_bulk(10).await;
    tracker.poll(&served.source).await.unwrap();
    let clone = tracker.clones().remove(0);
    let overwrite = |path: &Path, bytes: &[u8]| {
        let _ = std::fs::remove_file(path);
        std::fs::write(path, bytes).unwrap();
    };
    for damage in ["shallow.lock", "objects/pack/tmp_pack_1", "config", "shallow", "flip", "lose"] {
        let pack = tracker.packs().into_iter().max_by_key(|it| it.metadata().unwrap().len());
        let pack = pack.unwrap();
        match damage {
            "flip" => {
                let mut bytes = std::fs::read(&pack).unwrap();
                bytes[100_000] ^= 0xff;
                overwrite(&pack, &bytes);
            }
            "lose" => std::fs::remove_file(pack).unwrap(),
            path => overwrite(&clone.join(path), b"[damaged"),
        }
        let before = served.bytes_sent();
        served.commit(&[("app.yaml", damage)]).await;
        assert_eq!(file(tracker.blob(&served.source).await, "app.yaml"), damage);
        let is_left_over = damage.contains(['.', '_']);
        assert_eq!(served.bytes_sent() - before < 10_000, is_left_over, "{damage}");
        assert!(!is_left_over || !clone.join(damage).exists());
    }
}

#[tokio::test]
async fn the_disk_is_bounded_and_holds_no_credential() {
    let mut tracker = Tracker::start(&[], &["--max-clone-disk=1MB"]).await;
    for id in ["a", "b", "c"] {
        let served = Served::new(id).await;
        served.commit_bulk(22).await;
        tracker.poll(&served.source).await.unwrap();
    }
    assert_eq!(tracker.packs().len(), 2);
    let mut search = Command::new("grep");
    search
        .args(["-rE", "hunter2|eC1hY2Nlc3|CERTIFICATE"])
        .arg(tracker.scratch.path().join("clones"));
    assert_eq!(freshet_testbed::run(search, "").await.unwrap().code, Some(1));

    let served = Served::new("large").await;
    served.commit_bulk(50).await;
    for _again_without_a_download in 0..2 {
        let refusal = tracker.refusal(&served.source).await;
        assert_has(&refusal, "LimitExceeded");
        assert_has(&refusal, "more than 500000 bytes, which is half of --max-clone-disk");
    }
    assert!(served.bytes_sent() < 1_000_000);
    served.git("rm -r bulk").await;
    served.commit(&[("app.yaml", "one")]).await;
    tracker.poll(&served.source).await.unwrap();
}

/// Forwards to `origin` at 200 kB/s, and stalls after `max_bytes` of one connection. Returns the
/// URL of the repository there.
async fn throttled(origin: &Origin, max_bytes: usize) -> String {
    let (listener, to) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), origin.address());
    let url = format!("https://{}/app.git", listener.local_addr().unwrap());
    let forward = move |client: TcpStream| async move {
        let (mut from_client, mut to_client) = client.into_split();
        let (from_server, mut to_server) = TcpStream::connect(to).await?.into_split();
        tokio::spawn(async move { tokio::io::copy(&mut from_client, &mut to_server).await });
        let (mut from_server, mut chunk) = (from_server.take(max_bytes as u64), vec![0; 10_000]);
        while let count @ 1.. = from_server.read(&mut chunk).await? {
            to_client.write_all(&chunk[..count]).await?;
            tokio::time::sleep(Duration::from_micros(5 * count as u64)).await;
        }
        if from_server.limit() == 0 {
            tokio::time::sleep(PATIENCE).await;
        }
        std::io::Result::Ok(())
    };
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(forward(client));
        }
    });
    url
}

#[tokio::test]
async fn a_download_may_outlast_the_timeout_while_data_keeps_arriving() {
    let (mut tracker, served) =
        (Tracker::start(&[], &["--fetch-timeout=4s"]).await, Served::new("a").await);
    served.commit_bulk(80).await;
    let (slow, stalled) =
        (throttled(&served.origin, usize::MAX).await, throttled(&served.origin, 200_000).await);
    let began = std::time::Instant::now();
    tracker.poll(&served.variant("slow", |git| git.url = slow)).await.unwrap();
    assert!(began.elapsed() > Duration::from_secs(5));
    let refusal = tracker.refusal(&served.variant("stalled", |git| git.url = stalled)).await;
    assert_has(refusal, "no data came for 4s (--fetch-timeout)");
}
