//! A shift on call: a rollout, a move, a backup, a fault and an outage, with the page left open.

use e2e::prelude::*;
use e2e::{Browser, Console, Link, ObjectStore, Proxy, TimeSeries, built_programs, now};

use crate::faults::WRONG_IMAGE;

const MARKUP: &str = "<img src=x onerror=alert(1)><b>bold</b>";

/// Opens a button's dialog, checks the preview, and confirms it.
async fn act(browser: &Browser, button: &str, preview: &[&str]) -> Result<()> {
    browser.click(button).await?;
    browser.sees("dialog[open]", preview).await?;
    browser.click("#confirm").await?;
    browser.until("dialog[open]", <[_]>::is_empty).await
}

fn verb(name: &str) -> String {
    format!("#buttons [data-verb={name}]")
}

/// A kubeconfig that leads through the proxy.
fn detour(lab: &Lab, proxy: &Proxy) -> Result<String> {
    let direct = std::fs::read_to_string(lab.state().join("kubeconfig"))?;
    let path = lab.state().join(format!("{}.kubeconfig", lab.namespace()));
    std::fs::write(&path, direct.replace("10.88.0.1:6443", &proxy.address().to_string()))?;
    Ok(path.display().to_string())
}

#[test]
#[ignore = "needs the lab"]
fn a_whole_shift() {
    scenario(async |lab| {
        let analysis = json!({"prometheus": {"query": "query_errors"}, "max": 9, "count": 5, "interval": "1s"});
        let steps = json!([{"pods": 1}, {"analysis": analysis}, {"pause": {}}]);
        let store = ObjectStore::start(lab).await?;
        ObjectStore::give_login(lab, ObjectStore::SECRET).await?;
        let spec = json!({"rollout": {"steps": steps}, "backup": store.place("metrics")});
        let cluster = lab.apply(&Manifest::new("metrics").spec(spec)).await?;
        let typo = Manifest::new("typo").sizes(&[1]).with_managed_etcd().spec(json!({"etcd": {"replicas": 1}}));
        let typo = lab.apply(&typo).await?;
        typo.annotate(&format!("parallel-update={MARKUP}")).await?;
        lab.kubectl(&["label", "m3dbcluster", "metrics", &format!("of={}", lab.namespace())]).await?;

        let proxy = Proxy::start_for_all("10.88.0.1:6443").await?;
        let mut console = Console::start(&built_programs()?, &["--kubeconfig", &detour(lab, &proxy)?])?;
        let browser = &Browser::start(lab).await?;
        browser.open(&console.link().await?).await?;
        cluster.wait_ready().await?;
        let monitor = cluster.monitor().await?;

        the_list(lab, browser).await?;
        a_rollout(&cluster, browser).await?;
        an_outage(&cluster, browser, &proxy).await?;
        a_fault(&cluster, browser).await?;
        a_move(&cluster, browser).await?;
        act(browser, &verb("back-up"), &["to s3://backups/metrics", "kubectl m3db backup create metrics -n"]).await?;
        browser.sees("#backups tr", &["metrics-20", "completed"]).await?;
        browser.photograph("settled").await?;
        monitor.finish().await?;

        super::access::buttons_follow_rights(lab, browser).await?;
        assert_eq!(browser.complaints().await?, [""; 0]);
        Ok(())
    });
}

async fn the_list(lab: &Lab, browser: &Browser) -> Result<()> {
    let shows = async |names: &[&str]| browser.until("#clusters a", |shown| shown == names).await;
    browser.click(&format!("#namespace [value={}]", lab.namespace())).await?;
    browser.sees("#clusters tr", &["Stalled", "InvalidAnnotation", MARKUP]).await?;
    browser.sees("h1", &["1 of 2 clusters needs you"]).await?;
    shows(&["typo", "metrics"]).await?;
    assert_eq!(browser.texts("main img, main b").await?, [""; 0]);
    browser.photograph("list").await?;

    browser.click("a[href$='/typo']").await?;
    browser.sees(".branch", &["etcd", "1/1 healthy", "(leader)"]).await?;
    browser.sees("#blockers li", &["InvalidAnnotation", MARKUP]).await?;
    browser.photograph("tiers").await?;
    browser.run("history.back()", "").await?;

    browser.click(".level:has(.stalled)").await?;
    shows(&["typo"]).await?;
    browser.click(".level:has(.stalled)").await?;
    browser.type_into("#labels", &format!("of in ({}{}", lab.namespace(), Browser::ENTER)).await?;
    browser.sees("#trouble", &["Labels: write key=value"]).await?;
    browser.type_into("#labels", &format!("){}", Browser::ENTER)).await?;
    shows(&["metrics"]).await?;
    browser.choose_by_keyboard("#clusters a").await
}

async fn a_rollout(cluster: &Cluster, browser: &Browser) -> Result<()> {
    browser.sees("[data-pod=metrics-rep0-0]", &["Ready", "12 shards"]).await?;
    cluster.patch(json!({"image": NEXT_IMAGE})).await?;
    browser.sees(".head", &["Waits for you"]).await?;
    browser.choose_by_keyboard("#blockers [data-verb=update]").await?;
    let preview = [
        "restart metrics-rep0-0",
        "pause until `promote`",
        "3 pods would restart",
        "kubectl m3db update metrics -n",
        "--context lab",
    ];
    browser.sees("dialog[open]", &preview).await?;
    browser.sees("dialog .diff", &[&format!("spec.image: {IMAGE} → {NEXT_IMAGE}")]).await?;
    browser.photograph("preview").await?;
    assert!(cluster.get().await?["status"]["rollout"].is_null(), "the preview has approved it");
    browser.choose_by_keyboard("#confirm").await?;

    browser.sees("#toast", &["update approved"]).await?;
    eventually("the pause", async || {
        let errors = TimeSeries::new(&[("__name__", "query_errors")], now() * 1000, f64::from(fastrand::u8(1..7)));
        cluster.database()?.remote_write(vec![errors]).await?;
        ensure!(cluster.get().await?["status"]["rollout"]["phase"] == "Paused", "it has not come");
        Ok(())
    })
    .await?;
    browser.sees("#rollout", &["Paused", "1/3 pods", "5 passed", "max 9"]).await?;
    browser.sees("[aria-current=step]", &["pause"]).await?;
    assert_eq!(browser.texts(".plot .dot.good").await?.len(), 5);
    assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE, IMAGE, IMAGE]);
    browser.sees("[data-pod=metrics-rep1-0]", &["differs"]).await?;
    browser.photograph("rollout").await?;

    act(browser, &verb("pause"), &["no further pod is updated", "since the cluster is paused"]).await?;
    cluster.wait_blocker("NotPaused").await?;
    act(browser, "#blockers [data-verb=promote]", &["no longer paused", "kubectl m3db promote metrics"]).await?;
    cluster.wait_blocker("Promoted").await?;
    act(browser, &verb("promote"), &["2 pods would restart"]).await?;
    cluster.wait_ready().await?;
    assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE; 3]);
    browser.sees("#history li", &["Number 2", "Completed", &format!("image: {IMAGE} → {NEXT_IMAGE}")]).await?;

    // Leaving a revision that works takes the cluster's name, as in the terminal.
    browser.click("#history [data-verb=undo]").await?;
    browser.sees("dialog:has(#confirm:disabled)", &["was rolled out in full", "--tier nodes --to-revision 1"]).await?;
    browser.type_into("#typed", "metrics").await?;
    browser.sees("#confirm:enabled", &["Go back to number 1"]).await?;
    browser.press(Browser::ESCAPE).await?;
    browser.click(&verb("restart")).await?;
    browser.sees("dialog[open]", &["spec.rollout.restartAt", "3 pods would restart"]).await?;
    browser.press(Browser::ESCAPE).await
}

async fn an_outage(cluster: &Cluster, browser: &Browser, proxy: &Proxy) -> Result<()> {
    proxy.set(Link::Hanging);
    browser.sees("#trouble", &["No connection since", "API server: no answer"]).await?;
    browser.photograph("outage").await?;
    cluster.patch(json!({"image": WRONG_IMAGE})).await?;
    proxy.set(Link::Up);
    browser.until("#trouble p", <[_]>::is_empty).await?;
    browser.sees("#facts", &[WRONG_IMAGE]).await
}

async fn a_fault(cluster: &Cluster, browser: &Browser) -> Result<()> {
    browser.prefer("dark").await?;
    act(browser, &verb("update"), &["kubectl m3db update"]).await?;
    browser.sees("#blockers li", &["PodBroken", "metrics-rep0-0"]).await?;
    browser.sees("[data-pod=metrics-rep0-0]", &["✘", "CrashLoop"]).await?;
    browser.sees("#events tr", &["metrics-rep0-0", "BackOff"]).await?;
    browser.photograph("fault").await?;
    browser.click("[data-pod=metrics-rep0-0]").await?;
    browser.sees("dialog[open]", &["0-11", "m3dbnode: not found"]).await?;
    browser.photograph("pod").await?;
    browser.press(Browser::ESCAPE).await?;
    browser.prefer("light").await?;

    act(browser, &verb("abort"), &["restart metrics-rep0-0", "kubectl m3db abort metrics"]).await?;
    browser.sees("#rollout", &["RolledBack"]).await?;
    browser.sees("[data-pod=metrics-rep0-0]", &["Ready", "m3dbnode:next", "differs"]).await?;
    act(browser, "#blockers [data-verb=retry]", &["kubectl m3db retry metrics"]).await?;
    browser.sees("[data-pod=metrics-rep0-0]", &["prometheus:lab"]).await?;
    act(browser, &verb("undo"), &[&format!("{WRONG_IMAGE} → {NEXT_IMAGE}"), "kubectl m3db undo metrics"]).await?;
    cluster.wait_ready().await?;
    assert_eq!(cluster.each_pod(Pod::image).await?, [NEXT_IMAGE; 3]);
    Ok(())
}

async fn a_move(cluster: &Cluster, browser: &Browser) -> Result<()> {
    // A move can be over between two looks, so the page itself notes what it has shown.
    let note = "window.shown = new Set(); const map = document.querySelector('#map');
        new MutationObserver(() => shown.add(map.innerText)).observe(map, {subtree: true, childList: true, characterData: true})";
    browser.run(note, "").await?;
    cluster.resize(&[2, 1, 1]).await?;
    browser.sees("#map", &["metrics-rep0-1"]).await?;
    eventually("the map to show the move", async || {
        let has_shown = "return [...shown].some(text => arguments[0].split('|').every(part => text.includes(part)))";
        let parts = "6 shards: metrics-rep0-0 → metrics-rep0-1|6 arriving|6 leaving";
        ensure!(browser.run(has_shown, parts).await? == true, "it has not");
        Ok(())
    })
    .await?;
    browser.photograph("move").await?;
    cluster.wait_ready().await?;
    browser.sees("[data-pod=metrics-rep0-1]", &["Ready", "6 shards"]).await?;
    browser.until("#map .pod .arriving, #map .pod .leaving", <[_]>::is_empty).await
}
