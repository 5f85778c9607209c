//! Each limit at its default, just under and far over.
//!
//! The kernel caps the memory and the processor time of each run. So a refusal that comes only
//! once a large input has been taken in whole is a crash here.
//!
//! The memory that one input needs varies from run to run. Choose a cap so that the run also passes
//! with two thirds of it.

use std::fmt::Write as _;
use std::io::Write as _;
use std::process::Command;

use freshet_testbed::{Origin, Output, Reply};
use serde_json::{Value, json};

use crate::support::{BINARY, app, assert_has, config_map, gzip, tar};

const MIB: usize = 1 << 20;
const CPU_SECONDS: u32 = 60;

/// `freshet render` of what `origin` has at `/0`.
async fn render(origin: &Origin, interval: &str, memory_mib: usize) -> Output {
    let mut command = Command::new("prlimit");
    command.args([format!("--data={}", memory_mib * MIB), format!("--cpu={CPU_SECONDS}")]);
    command.args(["--core=0", BINARY, "render", "-f", "-", "-o", "json"]);
    // Stacks count as data, and there would be one for each core.
    command.env("TOKIO_WORKER_THREADS", "2");
    let component = json!({
        "apiVersion": "freshet.dev/v1alpha1",
        "kind": "Component",
        "metadata": {"name": "app"},
        "spec": {"source": {"http": {"url": origin.url("/0")}, "interval": interval}},
    });
    freshet_testbed::run(command, component.to_string()).await.unwrap()
}

async fn serving(reply: Reply) -> Origin {
    let origin = Origin::start().await.unwrap();
    origin.reply("/0", reply);
    origin
}

async fn accepted(origin: &Origin, memory_mib: usize) -> Vec<Value> {
    let printed = render(origin, "1m", memory_mib).await.success().unwrap();
    let mut reader = serde_json::Deserializer::from_str(&printed);
    reader.disable_recursion_limit();
    let mut list: Value = reader.into_iter().next().unwrap().unwrap();
    std::mem::take(list["items"].as_array_mut().unwrap())
}

async fn assert_refused(origin: &Origin, memory_mib: usize, why: &str) {
    let output = render(origin, "1m", memory_mib).await;
    assert_eq!((output.code, &*output.stdout), (Some(1), ""), "{}", output.stderr);
    assert_has(output.stderr, why);
}

/// A tar up to where the zeros of its second file begin. More zeros end it.
fn tar_before_zeros(zeros: usize) -> Vec<u8> {
    let mut start = tar(&[("app.yaml", &app("one"))]);
    start.truncate(start.len() - 1024);
    let mut header = tar::Header::new_gnu();
    header.set_path("zeros").unwrap();
    header.set_size(zeros as u64);
    header.set_cksum();
    [&start[..], header.as_bytes()].concat()
}

/// As gzip members in a row, so that only one is compressed.
fn gzipped_zeros(mib: usize) -> Vec<u8> {
    gzip(&vec![0; MIB]).repeat(mib)
}

/// One object, and `fields` beside its metadata.
fn thing(fields: &str) -> Reply {
    Reply::ok(format!("apiVersion: a.example/v1\nkind: Thing\nmetadata: {{name: a}}\n{fields}\n"))
}

#[tokio::test]
async fn a_download_of_64_mib() {
    let mut under = tar_before_zeros(64 * MIB - 4096);
    under.extend(vec![0; 64 * MIB - under.len()]);
    assert_eq!(accepted(&serving(Reply::ok(under)).await, 640).await[0]["data"]["value"], "one");

    let declared = Reply { missing: 4096 * MIB, ..Reply::ok(app("one")) };
    // One gzip member, as HTTP takes no more: its header, and the same blocks again and again.
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&vec![0; MIB]).unwrap();
    encoder.flush().unwrap();
    let (header, blocks) = encoder.get_ref().split_at(10);
    let undeclared =
        Reply::ok([header, &blocks.repeat(4096)].concat()).header("Content-Encoding", "gzip");
    for (reply, memory_mib) in [(declared, 64), (undeclared, 256)] {
        assert_refused(&serving(reply).await, memory_mib, "(--max-download-size)").await;
    }
}

#[tokio::test]
async fn an_archive_that_unpacks_to_256_mib() {
    let of = |mib| {
        let parts = [gzip(&tar_before_zeros(mib * MIB)), gzipped_zeros(mib), gzip(&[0; 1024])];
        Reply::ok(parts.concat())
    };
    assert_eq!(accepted(&serving(of(255)).await, 1024).await[0]["data"]["value"], "one");
    assert_refused(&serving(of(4096)).await, 1024, "268435456 bytes (--max-unpacked-size)").await;
}

#[tokio::test]
async fn twenty_thousand_files() {
    let (names, manifest): (Vec<_>, _) =
        ((1..20_000).map(|n| format!("a/{n}")).collect(), app("one"));
    let mut files: Vec<_> = names.iter().map(|name| (name.as_str(), "")).collect();
    files.push(("app.yaml", &manifest));
    let under = serving(Reply::ok(tar(&files))).await;
    assert_eq!(accepted(&under, 128).await[0]["data"]["value"], "one");

    // Each link to the folder is a copy of its thousand files: ten million in all.
    let links: Vec<_> = (0..10_000).map(|n| format!("link{n}")).collect();
    files.truncate(1000);
    files.extend(links.iter().map(|name| (name.as_str(), "->a")));
    assert_refused(&serving(Reply::ok(tar(&files))).await, 128, "20000 files (--max-files)").await;
}

#[tokio::test]
async fn twenty_thousand_objects() {
    let of = |count| {
        let document = format!("{}\n---\n", config_map("NAME", "x"));
        let (before, after) = document.split_once("NAME").unwrap();
        Reply::ok((0..count).fold(String::from("---\n"), |mut text, n| {
            write!(text, "{before}map{n}{after}").unwrap();
            text
        }))
    };
    assert_eq!(accepted(&serving(of(20_000)).await, 256).await.len(), 20_000);
    assert_refused(&serving(of(400_000)).await, 256, "20000 objects (--max-objects)").await;
}

#[tokio::test]
async fn a_depth_of_200() {
    // The object itself is the first level.
    let flow = |levels: usize| format!("v: {}1{}", "[".repeat(levels - 1), "]".repeat(levels - 1));
    let block = |levels: usize| format!("v:\n{}1", "- ".repeat(levels - 1));
    let json = |levels: usize| {
        let head = r#""apiVersion": "a.example/v1", "kind": "Thing", "metadata": {"name": "a"}"#;
        Reply::ok(format!("{{{head}, \"v\"{}}}", &flow(levels)[1..]))
    };
    let forms = |levels| [thing(&flow(levels)), thing(&block(levels)), json(levels)];
    for reply in forms(200) {
        let objects = accepted(&serving(reply).await, 64).await;
        assert_eq!(objects[0]["v"].pointer(&"/0".repeat(199)), Some(&json!(1)));
    }
    for reply in forms(1_000_000) {
        assert_refused(&serving(reply).await, 64, "200 levels (--max-depth)").await;
    }
}

#[tokio::test]
async fn aliases_that_copy_16_mib() {
    // A node costs 64 bytes beside its text, and the anchor is a copy too.
    let text = "x".repeat((64 << 10) - 64);
    let of = |aliases| thing(&format!("a: &a {text}\nv: [{}]", "*a,".repeat(aliases)));
    assert_eq!(accepted(&serving(of(255)).await, 192).await[0]["v"], json!(vec![&text; 255]));

    // Small mappings take the most memory for what they are charged.
    let laughs = (1..30).fold(String::from("l0: &l0 {a: 1}\n"), |mut text, n| {
        writeln!(text, "l{n}: &l{n} [{}]", format!("*l{},", n - 1).repeat(9)).unwrap();
        text
    });
    for (reply, memory_mib) in [(of(100_000), 128), (thing(&laughs), 224)] {
        let why = "16777216 bytes (--max-alias-size)";
        assert_refused(&serving(reply).await, memory_mib, why).await;
    }
}

#[tokio::test]
async fn ten_redirects() {
    let chain = async |length: usize| {
        let origin = Origin::start().await.unwrap();
        for n in 0..length {
            let next = Reply::status(302).header("Location", format!("/{}", n + 1));
            origin.reply(&format!("/{n}"), next);
        }
        origin.put(&format!("/{length}"), app("one"));
        origin
    };
    assert_eq!(accepted(&chain(10).await, 64).await[0]["data"]["value"], "one");

    let long = chain(1000).await;
    assert_refused(&long, 64, "10 times (--max-redirects)").await;
    assert_eq!([long.log("/10").len(), long.log("/11").len()], [1, 0]);
}

#[tokio::test]
async fn an_interval_of_one_second() {
    let origin = serving(Reply::ok(app("one"))).await;
    for interval in ["1ms", "0s"] {
        let output = render(&origin, interval, 64).await;
        assert_eq!(output.code, Some(1), "{output:?}");
        assert_has(output.stderr, "spec.source.interval: must be a duration of at least 1s");
    }
    assert!(origin.log("/0").is_empty());
    assert_has(render(&origin, "1000ms", 64).await.success().unwrap(), "ConfigMap");
}

#[tokio::test]
async fn small_mappings_that_would_take_gigabytes() {
    let json = format!(r#"{{"kind": "Thing", "v": [{}1]}}"#, r#"{"a":1},"#.repeat(4_000_000));
    for reply in [thing(&format!("v:\n{}", "- a: 1\n".repeat(4_000_000))), Reply::ok(json)] {
        assert_refused(
            &serving(reply).await,
            640,
            "402653184 bytes of memory when parsed (--max-parsed-size)",
        )
        .await;
    }
}
