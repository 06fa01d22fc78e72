//! Any image works.

use std::process::Command;

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use connect_tests::images::Image;
use connect_tests::server::Server;
use connect_tests::{World, succeed};
use serde_json::json;
use sha2::{Digest, Sha256};

#[test]
fn an_images_user_entrypoint_and_health_check_do_not_apply_and_its_variables_do() {
    let settings = [
        "USER root",
        "ENTRYPOINT [\"/bin/false\"]",
        "CMD [\"launch\"]",
        "WORKDIR /elsewhere",
        "HEALTHCHECK --interval=10ms CMD touch /workspace/checked",
        "ENV FROM_IMAGE=1 OVERRIDDEN=image HOME=/root",
    ];
    let (world, image) = (World::new(), Image::busybox("", &settings));
    let more = image.key() + "env = { OVERRIDDEN = 'phase' }";
    let ran = world
        .script("sleep 0.3; echo $(whoami) $PWD $HOME $FROM_IMAGE $OVERRIDDEN; touch ~/a /tmp/b", &more)
        .completed();
    assert!(ran.log.starts_with("agent /workspace /home/agent 1 phase\n"), "{ran:#?}");
    assert!(ran.result["commit"].is_null());
}

#[test]
fn an_image_with_no_shell_runs_plain_commands() {
    let (world, image) = (World::new(), Image::from_script("cp /bin/busybox touch", &[]));
    let ran = world.script("/touch new", &image.key()).completed();
    assert_eq!(world.git(&["diff", "--name-only", "main", ran.commit()]), "new");
    assert!(world.script("/touch $HOME", &image.key()).failed("exit").message().contains("no /bin/sh"));
}

#[test]
fn a_digest_pins() {
    let (world, image) = (World::new(), Image::busybox("", &[]));
    let id = succeed(Command::new("docker").args(["inspect", "-f", "{{.Id}}", &image.0]));
    let pin = |digest: &str| {
        world.write("policy.toml", format!("images = ['{}@{digest}']\ntools = ['shell', 'edit']", image.0))
    };
    pin(&id);
    assert_eq!(world.script("true", &image.key()).completed().receipt()["image_digest"], id);
    pin(&format!("sha256:{}", "0".repeat(64)));
    world.script("true", &image.key()).refused("missing");
}

/// Serves one image, `tool:latest`, as the distribution specification has it.
pub fn registry() -> Router {
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_path_with_name("/bin/busybox", "bin/sh").unwrap();
    let digest = |bytes: &[u8]| format!("sha256:{}", hex::encode(Sha256::digest(bytes)));
    let layer = archive.into_inner().unwrap();
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let config = json!({"architecture": architecture, "os": "linux", "config": {"Env": [format!("UNIQUE={}", rand::random::<u64>())]},
        "rootfs": {"type": "layers", "diff_ids": [digest(&layer)]}});
    let config = config.to_string().into_bytes();
    let part = |kind: &str, bytes: &[u8]| json!({"mediaType": format!("application/vnd.oci.image.{kind}"), "size": bytes.len(), "digest": digest(bytes)});
    let kind = "application/vnd.oci.image.manifest.v1+json";
    let manifest = json!({"schemaVersion": 2, "mediaType": kind, "config": part("config.v1+json", &config), "layers": [part("layer.v1.tar", &layer)]});
    let blob = async move |Path(wanted): Path<String>| if wanted == digest(&config) { config } else { layer };
    Router::new()
        .route("/v2/", get(async || "{}"))
        .route(
            "/v2/tool/manifests/{name}",
            get(async move || ([("content-type", kind)], manifest.to_string())),
        )
        .route("/v2/tool/blobs/{digest}", get(blob))
}

#[test]
fn a_missing_image_is_pulled_once() {
    let (world, server) = (World::new(), Server::plain(registry()));
    let image = Image(format!("{}/tool", server.address));
    world.write("policy.toml", format!("images = ['{}/*']\ntools = ['shell', 'edit']", server.address));
    assert!(world.script("echo ran", &image.key()).completed().log.contains("pulling"));
    assert!(world.script("echo ran", &image.key()).completed().log.starts_with("ran\n"));
    world.script("true", &format!("image = '{}/absent'", server.address)).refused("cannot pull");
    world.assert_nothing_left();
}

#[test]
fn a_recipe_that_fails_leaves_no_image() {
    let world = World::new();
    let mirror = format!("file://{}", world.path("absent").display());
    let output = world
        .connectd()
        .args(["image", "build", "--tag", "localhost/connectd-test-broken", "--mirror", &mirror])
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("the recipe failed"), "{output:?}");
    assert_eq!(succeed(Command::new("docker").args(["images", "-q", "localhost/connectd-test-broken"])), "");
}
