//! A forge's rate limit, from a server that has nothing but one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::http::StatusCode;
use connect_policy::Span;
use connect_tests::fleet::text;
use connect_tests::server::Server;
use connect_tests::{Running, wait_until};
use serde_json::json;

use super::played::Played;

#[test]
fn a_short_limit_is_waited_out_and_during_a_long_one_no_call_is_made() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let refuse = async move || {
        let is_first = counter.fetch_add(1, Ordering::SeqCst) == 0;
        let seconds = if is_first { "1" } else { "600" };
        (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds)])
    };
    let forge = Server::plain(Router::new().fallback(refuse));
    let repository = format!("http://{}/acme/app", forge.address);
    let played = Played::start("a-token-for-this-test", &[&repository]);

    let errand = json!({"kind": "acknowledge", "repository": repository, "comment": 1});
    for _ in 0..3 {
        let failed = played.expect(&errand, "failed");
        let wait: Span = text(&failed["retry_after"]).parse().unwrap();
        assert!((500..=600).contains(&wait.0.as_secs()), "{failed}");
        assert_eq!(calls.load(Ordering::SeqCst), 2);
    }

    // A delivery waits, however long it takes.
    let mut delivery = Running::start(&mut played.delivery(&repository));
    let note = "waiting, because the forge's rate limit is reached for another 10m";
    wait_until(note, || {
        let journals = played.daemon.world.state().journals();
        journals.iter().any(|journal| journal.has_logged(note))
    });
    assert!(delivery.is_alive());
    assert_eq!(calls.load(Ordering::SeqCst), 3);
}
