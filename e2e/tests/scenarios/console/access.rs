//! Who gets in, and what they may do.

use e2e::prelude::*;
use e2e::{Browser, Console, built_programs};
use reqwest::{Client, RequestBuilder};

async fn status(request: RequestBuilder) -> Result<u16> {
    Ok(request.send().await?.status().as_u16())
}

/// The page's address, and the cookie.
async fn enter(http: &Client, link: &str) -> Result<(String, String)> {
    let reply = http.get(link).send().await?;
    let (path, cookie) =
        (reply.headers()["refresh"].to_str()?.trim_start_matches("0; url="), reply.headers()["set-cookie"].to_str()?);
    assert!(path.len() > 32 && cookie.ends_with(&format!("; Path={path}; HttpOnly; SameSite=Strict")), "{cookie}");
    Ok((reply.url().join(path)?.into(), cookie.split(';').next().unwrap_or_default().into()))
}

#[test]
#[ignore = "needs the lab"]
fn only_its_own_page_gets_in_and_acts_only_on_what_it_was_shown() {
    scenario(async |lab| {
        let cluster = lab.apply(&Manifest::new("metrics").unschedulable()).await?;
        let http = Client::builder().no_proxy().build()?;
        let mut console = Console::start(&built_programs()?, &["-n", lab.namespace()])?;
        let link = console.link().await?;
        let origin = link.split("/?").next().unwrap_or_default();
        assert_eq!(status(http.get(format!("{link}0"))).await?, 401);
        assert_eq!(status(http.get(&link).header("host", "rebound.example")).await?, 403);
        let (page, cookie) = enter(&http, &link).await?;
        assert_eq!(status(http.get(&link)).await?, 401, "the link works twice");
        assert_eq!(enter(&http, &console.link().await?).await?.0, page);
        let elsewhere = origin.replace("http://127.0.0.1", "10.88.0.1");
        assert!(tokio::net::TcpStream::connect(elsewhere).await.is_err(), "it listens beyond loopback");

        let get = |path: &str| http.get(format!("{page}{path}")).header("cookie", &cookie);
        let reply = get("").send().await?;
        assert!(
            reply.headers()["content-security-policy"].to_str()?.starts_with("default-src 'none'; script-src 'self';")
        );
        assert_eq!(reply.status(), 200);
        for path in ["", "main.js", "api/clusters"] {
            assert_eq!(status(http.get(format!("{page}{path}")).header("cookie", "m3db-console=0")).await?, 401);
            assert_eq!(status(get(path).header("host", "127.0.0.1.example")).await?, 403);
            assert_eq!(status(get(path).header("origin", "http://127.0.0.1:1")).await?, 403);
        }
        let api = format!("api/clusters/{}/metrics", lab.namespace());
        for (path, why) in [
            (format!("{api}/log?pod=..%2F..%2Fsecrets&previous=false"), "the pod is no name"),
            (format!("{api}%2Fstatus/history"), "the cluster is no name"),
            ("api/clusters/default/metrics/history".into(), "shows only namespace"),
        ] {
            assert!(get(&path).send().await?.text().await?.contains(why), "{path}");
        }

        let post =
            |verb: &str, body: &Value| http.post(format!("{page}{api}/{verb}")).header("cookie", &cookie).json(body);
        let own = |verb: &str, body: &Value| post(verb, body).header("origin", origin);
        cluster.wait_condition("Ready", false).await?;
        assert_eq!(status(own("preview", &json!({"verb": "replace"}))).await?, 422);
        let preview: Value = own("preview", &json!({"verb": "pause"})).send().await?.json().await?;
        let consent = json!({"button": {"verb": "pause"}, "basis": preview["basis"]});
        assert_eq!(status(post("act", &consent)).await?, 403);
        assert_eq!(status(post("act", &consent).header("origin", "null")).await?, 403);
        cluster.patch(json!({"image": NEXT_IMAGE})).await?;
        assert!(own("act", &consent).send().await?.text().await?.contains("has changed since this preview"));

        let mut read_only = Console::start(&built_programs()?, &["--read-only"])?;
        let link = read_only.link().await?;
        let (page, cookie) = enter(&http, &link).await?;
        let request = http.post(format!("{page}{api}/act")).header("cookie", cookie).json(&consent);
        assert_eq!(status(request.header("origin", link.split("/?").next().unwrap_or_default())).await?, 404);
        assert!(cluster.get().await?["metadata"]["annotations"][key("paused")].is_null());
        Ok(())
    });
}

/// On a cluster that has a backup store and no rollout.
pub async fn buttons_follow_rights(lab: &Lab, browser: &Browser) -> Result<()> {
    let allow = async |name: &str, verbs: &str, resources: &str| {
        lab.kubectl(&["create", "role", name, "--verb", verbs, "--resource", resources]).await?;
        lab.kubectl(&["create", "rolebinding", name, "--role", name, "--user", "viewer"]).await
    };
    allow("view", "get,list,watch", "m3dbclusters,statefulsets,pods").await?;
    let buttons = async |flags: &[&str]| {
        let mut console = Console::start(&built_programs()?, &[flags, &["-n", lab.namespace()]].concat())?;
        browser.open(&console.link().await?).await?;
        browser.click("a[href$='/metrics']").await?;
        browser.sees("#history li", &["Number"]).await?;
        anyhow::Ok((browser.texts("[data-verb]").await?, console))
    };
    assert_eq!(buttons(&["--read-only"]).await?.0, [""; 0]);

    let (none, _console) = buttons(&["--as", "viewer"]).await?;
    assert_eq!(none, [""; 0]);
    browser.sees("#map", &["The shards cannot be shown", "forbidden", "metrics-rep0-0"]).await?;
    browser.click("[data-pod]").await?;
    browser.sees("dialog", &["You may not read logs"]).await?;

    allow("back-up", "create", "m3dbbackups").await?;
    let (some, console) = buttons(&["--as", "viewer"]).await?;
    assert_eq!(some, ["Back up"]);
    drop(console);
    browser.sees("#trouble", &["does not answer"]).await
}
