//! Chromium, driven through WebDriver. It runs inside the lab, which has no route out.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::{Lab, eventually, items, text};

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// It runs until it is dropped.
pub struct Browser {
    http: reqwest::Client,
    url: String,
    _driver: Child,
}

impl Browser {
    pub const TAB: &str = "\u{E004}";
    pub const ENTER: &str = "\u{E007}";
    pub const ESCAPE: &str = "\u{E00C}";

    pub async fn start(lab: &Lab) -> Result<Self> {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        // With process IDs of its own, all of Chromium ends with the driver.
        let mut command = Command::new("unshare");
        command.args(["--pid", "--kill-child", "--mount-proc", "chromedriver", &format!("--port={port}")]);
        let driver = command.stdout(Stdio::null()).kill_on_drop(true).spawn().context("starting chromedriver")?;
        let http = reqwest::Client::builder().no_proxy().build()?;
        let mut browser = Self { http, url: format!("http://127.0.0.1:{port}"), _driver: driver };
        eventually("chromedriver", async || Ok(browser.http.get(&browser.url).send().await?)).await?;
        let profile = format!("--user-data-dir={}/chromium-{port}", lab.state().display());
        let flags = [
            "--headless",
            "--no-sandbox",
            "--no-proxy-server",
            "--disable-gpu",
            "--hide-scrollbars",
            "--window-size=1360,1000",
            &profile,
        ];
        let options = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "ALL"}});
        let session = browser.post("session", json!({"capabilities": {"alwaysMatch": options}})).await?;
        browser.url += &format!("/session/{}", text(&session["sessionId"]));
        Ok(browser)
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value> {
        let reply = self.http.post(format!("{}/{path}", self.url)).json(&body).send().await?;
        let (status, value) = (reply.status(), reply.json::<Value>().await?["value"].take());
        ensure!(status.is_success(), "{path}: {}", value["message"]);
        Ok(value)
    }

    pub async fn open(&self, url: &str) -> Result<()> {
        self.post("url", json!({"url": url})).await.map(drop)
    }

    /// Runs the body of a function, which finds `argument` in `arguments[0]`.
    pub async fn run(&self, script: &str, argument: &str) -> Result<Value> {
        self.post("execute/sync", json!({"script": script, "args": [argument]})).await
    }

    /// What each element that a selector finds shows.
    pub async fn texts(&self, selector: &str) -> Result<Vec<String>> {
        let script = "return [...document.querySelectorAll(arguments[0])].map(it => it.innerText ?? it.textContent)";
        Ok(items(&self.run(script, selector).await?).iter().map(|it| text(it).to_owned()).collect())
    }

    /// Waits until one element shows all of these.
    pub async fn sees(&self, selector: &str, parts: &[&str]) -> Result<()> {
        self.until(selector, |texts| texts.iter().any(|text| parts.iter().all(|part| text.contains(part))))
            .await
            .with_context(|| format!("looking for {parts:?}"))
    }

    pub async fn until(&self, selector: &str, holds: impl Fn(&[String]) -> bool) -> Result<()> {
        eventually(selector, async || {
            let texts = self.texts(selector).await?;
            ensure!(
                holds(&texts),
                "it shows {texts:?}, and the page {:?}",
                self.texts("#trouble, dialog[open], .head").await?
            );
            Ok(())
        })
        .await
    }

    async fn to_element(&self, selector: &str, verb: &str, body: Value) -> Result<()> {
        eventually(selector, async || {
            let found = self.post("element", json!({"using": "css selector", "value": selector})).await?;
            self.post(&format!("element/{}/{verb}", text(&found[ELEMENT])), body.clone()).await.map(drop)
        })
        .await
    }

    pub async fn click(&self, selector: &str) -> Result<()> {
        self.to_element(selector, "click", json!({})).await
    }

    pub async fn type_into(&self, selector: &str, keys: &str) -> Result<()> {
        self.to_element(selector, "value", json!({"text": keys})).await
    }

    pub async fn press(&self, key: &str) -> Result<()> {
        let strokes = ["keyDown", "keyUp"].map(|stroke| json!({"type": stroke, "value": key}));
        self.post("actions", json!({"actions": [{"type": "key", "id": "keys", "actions": strokes}]})).await.map(drop)
    }

    /// Presses Tab until such an element has the focus, and then Enter.
    pub async fn choose_by_keyboard(&self, selector: &str) -> Result<()> {
        self.sees(selector, &[]).await?;
        for _ in 0..60 {
            if self.run("return document.activeElement.matches(arguments[0])", selector).await? == true {
                return self.press(Self::ENTER).await;
            }
            self.press(Self::TAB).await?;
        }
        anyhow::bail!("Tab never reaches {selector}")
    }

    async fn devtools(&self, command: &str, parameters: Value) -> Result<Value> {
        self.post("goog/cdp/execute", json!({"cmd": command, "params": parameters})).await
    }

    /// `light` or `dark`.
    pub async fn prefer(&self, scheme: &str) -> Result<()> {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setEmulatedMedia", features).await.map(drop)
    }

    /// Only where `E2E_SCREENSHOTS` names a folder.
    pub async fn photograph(&self, name: &str) -> Result<()> {
        let Some(folder) = std::env::var_os("E2E_SCREENSHOTS") else { return Ok(()) };
        let is_whole = self.texts("dialog[open]").await?.is_empty();
        let shot = self.devtools("Page.captureScreenshot", json!({"captureBeyondViewport": is_whole})).await?;
        std::fs::create_dir_all(&folder)?;
        Ok(std::fs::write(
            Path::new(&folder).join(format!("{name}.png")),
            BASE64_STANDARD.decode(text(&shot["data"]))?,
        )?)
    }

    /// What scripts have thrown and the content security policy has refused. A request that failed is the page's to show.
    pub async fn complaints(&self) -> Result<Vec<String>> {
        let log = self.post("se/log", json!({"type": "browser"})).await?;
        let grave = items(&log).iter().filter(|it| it["level"] == "SEVERE" && it["source"] != "network");
        Ok(grave.map(|it| text(&it["message"]).to_owned()).collect())
    }
}
