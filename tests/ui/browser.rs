//! A person's way through the page, in Chromium. One browser serves all steps, because it is slow to start.

use freshet_testbed::{Browser, Reply, Ui};

use super::{approved_by_hand, offer, own_list, page_of, start};
use crate::support::{World, app, assert_has, eventually};

const RELEASE: &str = "/v1.0.0/shop.yaml";
const MARKUP: &str = "<img src=x onerror=alert(1)>";

#[tokio::test]
async fn a_person_finds_a_failure_approves_and_rolls_back() {
    let (world, browser) = tokio::join!(World::new(), Browser::start());
    let browser = browser.unwrap();
    let long = format!("a-{}", "long".repeat(40));
    world.install(&long, "1h", app("x").replace("name: app", "name: other")).await;
    world.origin.put(RELEASE, app("one"));
    world.declare("shop", &approved_by_hand(&world, RELEASE)).await;
    world.condition("shop", "UpToDate", "AwaitingApproval").await;
    world.says(0, "approve shop --wait").await;

    let mut ui = start(&world, "").await;
    browser.open(&ui.url).await.unwrap();
    assert_eq!(browser.evaluate("location.search + document.cookie").await.unwrap(), "");
    browser.open(&format!("{}{}", ui.origin, own_list(&world))).await.unwrap();
    browser.shows("#liveness", "Live").await.unwrap();

    finds_a_failure(&world, &browser, &long).await;
    approves_only_what_was_shown(&world, &browser, &ui).await;
    rolls_back(&world, &browser).await;
    fits_a_narrow_window_in_both_themes(&world, &browser, &ui, &long).await;
    assert_eq!(browser.errors().await.unwrap(), [""; 0]);

    browser.shows("#liveness", "Live").await.unwrap();
    assert!(ui.process.terminate().await.unwrap().success());
    browser.shows("#offline", "Connection lost").await.unwrap();
}

/// With the keyboard alone, and with no reload.
async fn finds_a_failure(world: &World, browser: &Browser, name: &str) {
    browser.evaluate("window.isSamePage = true").await.unwrap();
    browser.press("/lo").await.unwrap();
    browser.shows("#rest h2", "Components 1").await.unwrap();
    world.origin.reply(&format!("/{name}"), Reply::status(404));
    world.refresh(name).await;
    assert_has(browser.shows("#failed", name).await.unwrap(), "404");
    // The change has left the focus and the typed text as they were.
    browser.press("ng").await.unwrap();
    let query = format!("?q=long&namespace={}", world.namespace);
    eventually("the URL", async || browser.evaluate("location.search").await.unwrap() == *query)
        .await;
    assert_eq!(browser.evaluate("window.isSamePage").await.unwrap(), true);

    // Four more fields and a button lie between the search and the first row.
    browser.press("\t\t\t\t\t\t\n").await.unwrap();
    browser.shows("#path [aria-current]", "1. Source ✕ Failed").await.unwrap();
    assert_has(browser.text("#cause").await.unwrap(), "NotFound");
}

async fn approves_only_what_was_shown(world: &World, browser: &Browser, ui: &Ui) {
    browser.open(&format!("{}{}", ui.origin, own_list(world))).await.unwrap();
    offer(world, "shop", RELEASE, app("two")).await;
    browser.shows("#waiting", "shop").await.unwrap();
    let groups = "[...document.querySelectorAll('#list section')].map(it => it.id).join()";
    assert_eq!(browser.evaluate(groups).await.unwrap(), "failed,waiting");
    browser.click("Review and approve").await.unwrap();
    browser.shows("#preview", "- one + two").await.unwrap();
    assert_has(browser.text("#intent").await.unwrap(), "v1.0.0 was republished");

    let digest = offer(world, "shop", RELEASE, app(MARKUP)).await;
    browser.shows("#stale", "Out of date").await.unwrap();
    assert_has(browser.text("#preview").await.unwrap(), "+ two");
    let approval =
        async || world.get("shop").await["metadata"]["annotations"]["freshet.dev/approve"].take();
    let before = approval().await;
    browser.click("Approve sha256").await.unwrap();
    browser.shows("#failure", "changed since the page was drawn").await.unwrap();
    assert_eq!(approval().await, before);

    browser.click("Review it again").await.unwrap();
    browser.shows("#preview", &format!("- one + {MARKUP:?}")).await.unwrap();
    let command = format!("freshet approve shop -n {} {digest}", world.namespace);
    browser.shows(".command", &command).await.unwrap();
    browser.click("Approve sha256").await.unwrap();
    browser.shows("#outcome", &format!("Approved {}", &digest[..19])).await.unwrap();
    world.delivers("shop", MARKUP).await;
    assert_has(browser.shows("#revision-2", "Healthy").await.unwrap(), "Republished");
}

async fn rolls_back(world: &World, browser: &Browser) {
    browser.click("Roll back").await.unwrap();
    browser.shows("#preview", &format!("- {MARKUP:?} + one")).await.unwrap();
    let command = format!("freshet rollback shop -n {} --to 1", world.namespace);
    browser.shows(".command", &command).await.unwrap();
    assert_eq!(world.value("app").await, MARKUP);
    browser.click("Roll back to revision 1").await.unwrap();
    browser.shows("#revision-3", "A rollback").await.unwrap();
    browser.shows("#revision-2", "Rolled back").await.unwrap();
    world.delivers("shop", "one").await;
    browser.click("End the rollback").await.unwrap();
    browser.shows("#intent", "This is the revision that was rolled back").await.unwrap();
}

async fn fits_a_narrow_window_in_both_themes(
    world: &World,
    browser: &Browser,
    ui: &Ui,
    name: &str,
) {
    browser.emulate(360, "dark").await.unwrap();
    let diff = format!("{}/diff?from=1&to=2", page_of(world, "shop"));
    for path in [own_list(world), page_of(world, name), diff] {
        browser.open(&format!("{}{path}", ui.origin)).await.unwrap();
        let overflow =
            "document.documentElement.scrollWidth - document.documentElement.clientWidth";
        assert_eq!(browser.evaluate(overflow).await.unwrap(), 0, "{path}");
    }
    let background = "getComputedStyle(document.body).backgroundColor";
    let dark = browser.evaluate(background).await.unwrap();
    browser.emulate(360, "light").await.unwrap();
    assert_ne!(browser.evaluate(background).await.unwrap(), dark);
}
