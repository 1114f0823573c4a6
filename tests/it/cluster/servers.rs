//! Servers that can hold a campaign, and servers that cannot.

use std::collections::BTreeSet;
use std::process::Command;

use medusa::internal::cluster::Server;
use regex::Regex;

use super::node::ClusterNode;
use super::redis::{PASSWORD, Redis, free_port};
use super::{CRACK, failure, one_call};
use crate::command::{self, medusa};
use crate::support::{copy_of, lacks};

/// Asserts that a campaign on `url` ends before its first call, with an error that has `cause`.
#[track_caller]
pub fn assert_refused(url: &str, cause: &str) {
    let folder = copy_of("cluster");
    let run = command::fuzz(folder.path(), &format!("Safe.sol --test-limit 100 --cluster {url}"));
    assert_eq!((run.exit, run.stdout.as_str()), (6, ""), "{cause}: {}", run.stderr);
    assert!(
        run.stderr.contains(cause) && !run.stderr.contains("SECRET"),
        "{cause}: {}",
        run.stderr
    );
}

/// The URL of a user who may do all but what `rules` take away.
fn limited_user(redis: &Redis, rules: &str) -> String {
    let words = format!("ACL SETUSER limited reset on >{PASSWORD} ~* +@all {rules}");
    redis.ask::<()>(&Vec::from_iter(words.split(' ')));
    redis.url().replace("//:", "//limited:")
}

#[test]
fn a_server_that_takes_no_writes_is_refused_but_shows_its_status() {
    let Some(mut redis) = Redis::new() else { return };
    let node = ClusterNode::start(&redis, |_| {});
    node.run(CRACK);
    node.stop();
    redis.ask::<()>(&["SAVE"]);
    let primary = Redis::new().unwrap();
    for (flags, cause) in [
        // The primary wants a password, so the replica keeps the data that it has loaded.
        (format!("--replicaof 127.0.0.1 {}", primary.port).as_str(), "read only replica"),
        ("--maxmemory 1", "maxmemory"),
        ("--min-replicas-to-write 1", "Not enough good replicas"),
    ] {
        redis.start(flags);
        assert_refused(&redis.url(), cause);
        let status = command::run(redis.folder.path(), &format!("cluster status {}", redis.url()));
        assert!(status.stdout.contains("Failures: 1"), "{flags}: {}", status.stderr);
    }
}

#[test]
fn a_user_without_the_keys_or_scripts_is_refused() {
    let Some(redis) = Redis::new() else { return };
    assert_refused(&limited_user(&redis, "resetkeys ~other:*"), "keys used as arguments");
    assert_refused(&limited_user(&redis, "-@scripting"), "'script");
    assert_refused(&limited_user(&redis, "-evalsha"), "'evalsha'");
    assert_refused(&limited_user(&redis, "-time"), "(in TIME)");
}

#[test]
fn each_command_of_the_script_is_tried_at_the_start_and_leaves_no_key() {
    let Some(redis) = Redis::new() else { return };
    let script = include_str!("../../../src/cluster/channel.lua");
    let calls = Regex::new(r#"call\("(\w+)""#).unwrap();
    let commands = BTreeSet::from_iter(calls.captures_iter(script).map(|it| it[1].to_owned()));
    assert!(commands.contains("TIME"));
    for command in commands {
        let url = limited_user(&redis, &format!("-{command}"));
        let error = Server::reach(&url.parse().unwrap()).err().expect(&command);
        assert!(format!("{error:#}").contains(&format!("(in {command})")), "{error:#}");
        assert_eq!(redis.ask::<u64>(&["DBSIZE"]), 0, "{command}");
    }
}

#[test]
fn the_acl_in_the_manual_is_enough() {
    let Some(redis) = Redis::new() else { return };
    let mut manual = include_str!("../../../docs/clusters.md").lines();
    let rules = manual.find_map(|line| line.strip_prefix("ACL SETUSER medusa on >PASSWORD "));
    let url = limited_user(&redis, &format!("resetkeys -@all {}", rules.unwrap()));
    let node = ClusterNode::start(&redis, |it| it.campaign.cluster = Some(url.parse().unwrap()));
    node.run(CRACK);
    node.stop();
    let status = command::run(redis.folder.path(), &format!("cluster status {url}"));
    assert!(status.stdout.contains("Failures: 1"), "{}", status.stderr);
}

#[test]
fn a_campaign_under_keys_without_a_hash_tag_goes_on() {
    let Some(redis) = Redis::new() else { return };
    let first = ClusterNode::start(&redis, |_| {});
    first.run(CRACK);
    first.until(|seen| seen.failure == Some(2));
    let first = first.stop();
    for key in redis.ask::<Vec<String>>(&["KEYS", "*"]) {
        assert!(key.starts_with("medusa:{"), "{key}");
        redis.ask::<()>(&["RENAME", &key, &key.replace(['{', '}'], "")]);
    }
    let calls = redis.campaigns()[0].calls;
    assert_eq!(failure(&ClusterNode::start(&redis, one_call).end()), failure(&first));
    let after = redis.campaigns();
    assert_eq!((after.len(), after[0].failures.len(), after[0].calls), (1, 1, calls + 1));
}

#[test]
fn a_server_that_cannot_be_used_is_an_error_without_the_password() {
    let Some(mut redis) = Redis::new() else { return };
    let folder = copy_of("cluster");
    let refused = |url: &str, exit| {
        for command in ["fuzz Safe.sol --cluster", "cluster status"] {
            let run = command::run(folder.path(), &format!("{command} {url}"));
            assert_eq!(run.exit, exit, "{}", run.stderr);
            assert!(
                run.stderr.contains("cluster") && !run.stderr.contains("SECRET"),
                "{}",
                run.stderr
            );
        }
    };
    refused(&redis.url().replace("hunter2", "wrong"), 6);
    refused(&redis.url().replace("redis:", "http:"), 1);
    redis.kill();
    refused(&redis.url(), 6);
}

#[test]
fn tls_needs_a_trusted_certificate() {
    let Some(mut redis) = Redis::new().filter(|_| !lacks(&["openssl"])) else { return };
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem \
        -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1 \
        -addext basicConstraints=critical,CA:FALSE";
    let mut openssl = Command::new("openssl");
    let made = openssl.args(request.split_whitespace()).current_dir(&redis.folder).output();
    assert!(made.unwrap().status.success());
    let port = free_port();
    redis.start(&format!(
        "--tls-port {port} --tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no"
    ));

    let (folder, url) = (copy_of("cluster"), format!("rediss://:{PASSWORD}@127.0.0.1:{port}"));
    let mut command = medusa(folder.path());
    command.args(["fuzz", "Safe.sol", "--workers=1", "--test-limit=100000", "--cluster", &url]);
    let untrusted = command.output().unwrap();
    assert_eq!(untrusted.status.code(), Some(6), "{untrusted:?}");
    let trusted = command.env("MEDUSA_CLUSTER_CA", redis.folder.path().join("cert.pem")).output();
    assert_eq!(trusted.as_ref().unwrap().status.code(), Some(7), "{trusted:?}");
    assert_eq!(redis.campaigns()[0].failures.len(), 1);
}
