//! A running `freshet ui`, and a client that is signed in to it.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::header::{ACCEPT, CONTENT_TYPE, COOKIE, LOCATION, ORIGIN, SET_COOKIE};
use reqwest::{Client, Response, redirect};

use crate::{Process, Scratch, wait_for};

/// Long enough for a loaded machine.
const TIMEOUT: Duration = Duration::from_secs(90);

pub struct Ui {
    pub process: Process,
    /// The first line of the output.
    pub url: String,
    /// Such as `http://127.0.0.1:8080`.
    pub origin: String,
    /// As a `Cookie` header has it.
    pub cookie: String,
    /// It follows no redirect, and sends no cookie by itself.
    pub client: Client,
}

/// One response.
#[derive(Debug)]
pub struct UiPage {
    pub status: u16,
    pub html: String,
}

/// The event stream of a page.
pub struct UiStream(Response, Vec<u8>);

impl Ui {
    /// `command` is `freshet ui` with its flags.
    pub async fn start(command: Command) -> Result<Self> {
        let mut process = Process::start(&Scratch::new()?, "ui", command)?;
        let first_line =
            async || Ok(process.log().split_once('\n').context("no line")?.0.to_owned());
        let url = wait_for("the URL", first_line).await?;
        let origin = url.split_once("/?token=").with_context(|| process.tail())?.0.to_owned();
        let client =
            Client::builder().no_proxy().tls_certs_only([]).redirect(redirect::Policy::none());
        let client = client.read_timeout(TIMEOUT).build()?;
        let mut cookie = String::new();
        let sign_in = async || {
            let response = client.get(&url).send().await?;
            let header = response.headers().get(SET_COOKIE).context("no cookie")?.to_str()?;
            header.split(';').next().unwrap_or_default().clone_into(&mut cookie);
            Ok(())
        };
        process.wait_until(sign_in).await?;
        Ok(Self { process, url, origin, cookie, client })
    }

    fn request(&self, method: reqwest::Method, path: &str) -> reqwest::RequestBuilder {
        self.client.request(method, format!("{}{path}", self.origin)).header(COOKIE, &self.cookie)
    }

    /// The page, once the command has read all its parts in time.
    pub async fn get(&self, path: &str) -> Result<UiPage> {
        let read = async || {
            let page = UiPage::read(self.request(reqwest::Method::GET, path).send().await?).await?;
            ensure!(!page.html.contains("The cluster has not answered yet"), "a part is missing");
            Ok(page)
        };
        wait_for(path, read).await
    }

    /// The page, once its text has `words`.
    pub async fn shows(&self, path: &str, words: &str) -> Result<UiPage> {
        let check = async || {
            let page = self.get(path).await?;
            ensure!(page.text().contains(words), "it shows: {}", page.text());
            Ok(page)
        };
        wait_for(&format!("{words:?} at {path}"), check).await
    }

    /// Sends the form with which `review` ends, and follows the redirect.
    pub async fn confirm(&self, review: &UiPage) -> Result<UiPage> {
        let action =
            review.after(r#"method="post" action=""#, "\"").with_context(|| review.text())?;
        let seen = review.after(r#"name="seen" value=""#, "\"").context("no seal")?;
        let request = self.request(reqwest::Method::POST, &action).header(ORIGIN, &self.origin);
        let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let response = request.body(format!("seen={seen}")).send().await?;
        match response.headers().get(LOCATION) {
            Some(location) => self.get(location.to_str()?).await,
            None => UiPage::read(response).await,
        }
    }

    pub async fn stream(&self, path: &str) -> Result<UiStream> {
        let request = self.request(reqwest::Method::GET, path).header(ACCEPT, "text/event-stream");
        Ok(UiStream(request.send().await?.error_for_status()?, Vec::new()))
    }
}

fn unescape(html: &str) -> String {
    html.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}

impl UiPage {
    async fn read(response: Response) -> Result<Self> {
        Ok(Self { status: response.status().as_u16(), html: response.text().await? })
    }

    /// The page without its tags, with single spaces.
    pub fn text(&self) -> String {
        let texts = self.html.split('<').filter_map(|part| Some(part.split_once('>')?.1));
        unescape(&texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" "))
    }

    /// What stands between the first `start` and the next `end`.
    pub fn after(&self, start: &str, end: &str) -> Option<String> {
        Some(unescape(self.html.split_once(start)?.1.split_once(end)?.0))
    }

    /// The target of every link.
    pub fn links(&self) -> Vec<String> {
        let tags = self.html.split("<a ").skip(1).filter_map(|tag| tag.split_once("href=\""));
        tags.filter_map(|(_, rest)| Some(unescape(rest.split_once('"')?.0))).collect()
    }

    /// The target of the first link that has all of `parts`.
    pub fn link(&self, parts: &[&str]) -> Result<String> {
        let found =
            self.links().into_iter().find(|link| parts.iter().all(|part| link.contains(part)));
        found.with_context(|| format!("no link has {parts:?}: {}", self.text()))
    }
}

impl UiStream {
    /// Reads events until the HTML of one has `words`, and returns that part.
    pub async fn until(&mut self, words: &str) -> Result<UiPage> {
        let Self(response, buffer) = self;
        let (mut last, deadline) = (String::new(), tokio::time::Instant::now() + TIMEOUT);
        loop {
            while let Some(end) = buffer.windows(2).position(|pair| pair == b"\n\n") {
                last =
                    String::from_utf8(buffer.drain(..end + 2).collect())?.replace("\ndata: ", "\n");
                if last.contains(words) {
                    return Ok(UiPage { status: 200, html: last });
                }
            }
            let chunk = tokio::time::timeout_at(deadline, response.chunk())
                .await
                .ok()
                .and_then(Result::ok)
                .flatten();
            buffer.extend(
                chunk.with_context(|| format!("no event has {words:?}; the last is {last}"))?,
            );
        }
    }
}
