//! The orchestrator's start, its health check, and senders without a token.

use std::convert::Infallible;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use bytes::Bytes;
use connect_tests::backends::Postgres;
use connect_tests::fleet::http::send;
use connect_tests::fleet::{Orchestrator, Puppet};
use connect_tests::measure::memory;
use connect_tests::state::DataFolder;
use connect_tests::{Running, binary, wait_until};
use futures_util::{StreamExt, stream};
use reqwest::{Body, RequestBuilder};
use ring::hmac;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

#[test]
fn the_admin_token_is_written_before_the_port_opens() {
    let folder = tempfile::tempdir().unwrap();
    let address = format!("127.0.0.1:{}", connect_tests::free_port());
    let mut command = Command::new(binary("connect-orchestrator"));
    command.args([
        "serve",
        "--listen",
        &address,
        "--metrics-listen",
        "127.0.0.1:0",
        "--data-dir",
    ]);
    let mut server = Running::start(command.arg(folder.path()));
    // With no pause, so that a short gap between the two would be seen.
    while TcpStream::connect(&address).is_err() {
        assert!(
            server.0.try_wait().unwrap().is_none(),
            "the server did not start"
        );
        std::thread::yield_now();
    }
    assert!(DataFolder::at(folder.path()).admin_token_file().exists());
}

fn health(orchestrator: &Orchestrator) -> u16 {
    send(orchestrator.http.request("GET /healthz")).0
}

#[test]
fn the_health_check_fails_while_postgresql_is_read_only() {
    let postgres = Postgres::start();
    let orchestrator = Orchestrator::start(&postgres.config());
    let set_read_only = |value: &str| {
        postgres.sql(&format!(
            "ALTER SYSTEM SET default_transaction_read_only = {value}"
        ));
        postgres.sql("SELECT pg_reload_conf()");
    };
    assert_eq!(health(&orchestrator), 200);

    set_read_only("on");
    wait_until("the check to fail", || health(&orchestrator) == 503);
    assert_eq!(
        send(orchestrator.monitor.request("GET /healthz")).1,
        "the database cannot be written\n"
    );
    assert_eq!(
        send(orchestrator.api("GET /runs", &orchestrator.token)).0,
        200,
        "it can still be read"
    );

    set_read_only("off");
    wait_until("the check to pass", || health(&orchestrator) == 200);
}

#[test]
fn the_health_check_fails_while_another_program_holds_the_write_lock_of_sqlite() {
    let orchestrator = Orchestrator::start("");
    assert_eq!(health(&orchestrator), 200);

    let mut command = Command::new("sqlite3");
    command
        .arg(orchestrator.data().database_file())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut sqlite = Running::start(&mut command);
    let statements = b".timeout 60000\nBEGIN IMMEDIATE;\nSELECT 'locked';\n";
    sqlite
        .0
        .stdin
        .as_mut()
        .unwrap()
        .write_all(statements)
        .unwrap();
    let said = BufReader::new(sqlite.0.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    assert_eq!((said.as_str(), health(&orchestrator)), ("locked", 503));

    drop(sqlite);
    wait_until("the check to pass", || health(&orchestrator) == 200);
}

/// Sends `size` bytes of a body, and never ends it. The task yields the status, or 0 for a closed connection.
async fn stall(request: RequestBuilder, size: usize) -> JoinHandle<u16> {
    static CHUNK: [u8; 4096] = [b' '; 4096];
    let (sending, sent) = oneshot::channel::<()>();
    let chunks = stream::repeat(Bytes::from_static(&CHUNK)).take(size / CHUNK.len());
    let silence = stream::once(async move {
        drop(sending);
        std::future::pending().await
    });
    let request = request.body(Body::wrap_stream(
        chunks.chain(silence).map(Ok::<_, Infallible>),
    ));
    let answer = tokio::spawn(async {
        request
            .send()
            .await
            .map_or(0, |response| response.status().as_u16())
    });
    // Ends when all is sent, or when the request has been given up.
    let _ = sent.await;
    answer
}

#[test]
fn unfinished_bodies_share_a_memory_cap_and_lock_no_webhook_out() {
    const NEARLY_4_MIB: usize = (4 << 20) - 4096;
    let orchestrator = Orchestrator::start(&format!(
        "[[intake]]\nrepository = {:?}\nlabel = 'agent'\ndesign = 'test'\nsecret_file = 'secret'\nallow = ['alice']",
        Puppet::REPOSITORY
    ));
    let webhook = |signature: &str| {
        let request = orchestrator.http.request("POST /api/v1/webhooks");
        request
            .header("x-github-event", "ping")
            .header("x-hub-signature-256", signature)
    };
    let runtime = Runtime::new().unwrap();
    let before = memory(orchestrator.pid(), "status", "VmHWM").unwrap();

    let forms = [
        "POST /api/v1/pairing/code",
        "POST /api/v1/pairing/token",
        "POST /api/v1/pairing/enrol",
        "POST /sign-in",
    ];
    let forms = forms.map(|route| runtime.block_on(stall(orchestrator.http.request(route), 8192)));
    let flood = (0..150).map(|_| stall(webhook("sha256=00"), NEARLY_4_MIB));
    let _stalled = runtime.block_on(futures_util::future::join_all(flood));

    let key = hmac::Key::new(hmac::HMAC_SHA256, Orchestrator::SECRET.as_bytes());
    for size in [100, 1 << 20] {
        let body = vec![b' '; size];
        let signature = format!("sha256={}", hex::encode(hmac::sign(&key, &body)));
        // What is still in the kernel's buffers belongs to older bodies, which give way first.
        assert_eq!(send(webhook(&signature).body(body)).0, 200);
    }
    let peak = memory(orchestrator.pid(), "status", "VmHWM").unwrap();
    // The flood has 600 MiB. Beside the cap's 16, each connection has a buffer of its own.
    assert!(peak - before < 80.0, "from {before} to {peak} MiB");
    // They were the oldest, so they gave way: every route without a token is under the one cap.
    assert_eq!(
        forms.map(|answer| runtime.block_on(answer).unwrap()),
        [503; 4]
    );
}
