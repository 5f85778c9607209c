//! A headless Chromium, driven over the W3C protocol by `chromedriver`.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::{Port, Process, Scratch, tools, wait_for};

/// The key of an element's id in the protocol.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Browser {
    client: reqwest::Client,
    /// The URL of the driver's session.
    session: String,
    _driver: (Process, Port),
}

impl Browser {
    pub async fn start() -> Result<Self> {
        let (scratch, port) = (Scratch::new()?, Port::reserve()?);
        let mut driver = Command::new(tools::path("chromedriver")?);
        driver.arg(format!("--port={}", port.number())).env("HOME", scratch.path());
        let mut driver = Process::start(&scratch, "chromedriver", driver)?;
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let client = client.timeout(Duration::from_mins(2)).build()?;
        let root = format!("http://{port}");
        let is_up = async || Ok(client.get(format!("{root}/status")).send().await.map(drop)?);
        driver.wait_until(is_up).await?;

        let flags = [
            "--headless",
            // The sandbox does not start as root.
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--disable-gpu",
            "--window-size=1280,900",
            // The browser asks no server of its own, and ends with its driver.
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--remote-debugging-pipe",
            &format!("--user-data-dir={}", scratch.path().join("profile").display()),
        ];
        let options = json!({
            "goog:chromeOptions": {"binary": tools::path("chromium")?, "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let mut browser =
            Self { client, session: format!("{root}/session"), _driver: (driver, port) };
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": options}})).await?;
        browser.session =
            format!("{root}/session/{}", session["sessionId"].as_str().context("no session")?);
        Ok(browser)
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value> {
        let response = self
            .client
            .post(format!("{}{path}", self.session))
            .body(body.to_string())
            .send()
            .await?;
        let is_success = response.status().is_success();
        let value = serde_json::from_slice::<Value>(&response.bytes().await?)?["value"].take();
        ensure!(is_success, "{path}: {}", value["message"]);
        Ok(value)
    }

    /// Returns when the page has loaded.
    pub async fn open(&self, url: &str) -> Result<()> {
        self.post("/url", json!({"url": url})).await.map(drop)
    }

    /// The value of a JavaScript expression. A promise is awaited.
    pub async fn evaluate(&self, expression: &str) -> Result<Value> {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
            .await
    }

    /// What a person can read in the first element that `selector` matches, with single spaces.
    pub async fn text(&self, selector: &str) -> Result<String> {
        let find = format!("document.querySelector({})", json!(selector));
        match self.evaluate(&format!("{find}?.checkVisibility() ? {find}.innerText : null")).await?
        {
            Value::String(text) => Ok(text.split_whitespace().collect::<Vec<_>>().join(" ")),
            _ => bail!(
                "the page shows no {selector}: {}",
                self.evaluate("document.body.innerText").await?
            ),
        }
    }

    /// The text of `selector`, once it has `words`.
    pub async fn shows(&self, selector: &str, words: &str) -> Result<String> {
        let check = async || {
            let text = self.text(selector).await?;
            ensure!(text.contains(words), "it shows: {text}");
            Ok(text)
        };
        wait_for(&format!("{words:?} in {selector}"), check).await
    }

    /// Clicks the first link or button whose text begins with `label`, once there is one.
    pub async fn click(&self, label: &str) -> Result<()> {
        let path =
            format!("//*[self::a or self::button][starts-with(normalize-space(), '{label}')]");
        let click = async || {
            let found = self.post("/element", json!({"using": "xpath", "value": path})).await?;
            let id = found[ELEMENT].as_str().context("no element")?;
            self.post(&format!("/element/{id}/click"), json!({})).await.map(drop)
        };
        wait_for(label, click).await
    }

    /// Presses each key. `\t` is Tab, and `\n` is Enter.
    pub async fn press(&self, keys: &str) -> Result<()> {
        let keys = keys.replace('\t', "\u{e004}").replace('\n', "\u{e007}");
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key})));
        let keyboard =
            json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.post("/actions", json!({"actions": [keyboard]})).await.map(drop)
    }

    /// Gives the page a window of this width, and a system whose theme is `light` or `dark`.
    pub async fn emulate(&self, width: u32, theme: &str) -> Result<()> {
        let window =
            json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": theme}]});
        for (command, parameters) in
            [("setDeviceMetricsOverride", window), ("setEmulatedMedia", media)]
        {
            let call = json!({"cmd": format!("Emulation.{command}"), "params": parameters});
            self.post("/goog/cdp/execute", call).await?;
        }
        Ok(())
    }

    /// The errors of scripts and of the content security policy since the last call.
    pub async fn errors(&self) -> Result<Vec<String>> {
        let entries = self.post("/se/log", json!({"type": "browser"})).await?;
        let entries =
            entries.as_array().context("no log")?.iter().filter(|it| it["source"] != "network");
        Ok(entries.map(|entry| entry["message"].to_string()).collect())
    }
}
