//! Campaigns on a real Redis Cluster.

use medusa::internal::cluster::{Channel, Heartbeat};

use super::node::ClusterNode;
use super::redis::{PASSWORD, Redis, free_port, until};
use super::servers::assert_refused;
use super::{CRACK, RAISE, failure, one_call};
use crate::command;

const THIRDS: [(u16, u16); 3] = [(0, 5460), (5461, 10922), (10923, 16383)];

/// A server in cluster mode that has joined `others`.
fn member(others: &[Redis]) -> Option<Redis> {
    let redis = Redis::with_flags(&format!(
        "--cluster-enabled yes --cluster-port {} --cluster-require-full-coverage no \
         --masterauth {PASSWORD} --repl-diskless-sync-delay 0",
        free_port()
    ))?;
    for other in others {
        let (_, bus): (String, String) = other.ask(&["CONFIG", "GET", "cluster-port"]);
        redis.ask::<()>(&["CLUSTER", "MEET", "127.0.0.1", &other.port.to_string(), &bus]);
    }
    Some(redis)
}

/// One primary for each range of slots, once all of them know the whole table.
fn cluster(ranges: &[(u16, u16)]) -> Option<Vec<Redis>> {
    let mut members = Vec::new();
    for (first, last) in ranges {
        let redis = member(&members)?;
        redis.ask::<()>(&["CLUSTER", "ADDSLOTSRANGE", &first.to_string(), &last.to_string()]);
        members.push(redis);
    }
    let slots: u16 = ranges.iter().map(|(first, last)| last - first + 1).sum();
    for redis in &members {
        until_reply_has(
            redis,
            "CLUSTER INFO",
            &format!("state:ok\r\ncluster_slots_assigned:{slots}\r"),
        );
    }
    Some(members)
}

#[track_caller]
fn until_reply_has(redis: &Redis, command: &str, wanted: &str) {
    until(|| redis.ask::<String>(&Vec::from_iter(command.split(' '))).contains(wanted));
}

fn has_keys(redis: &Redis) -> bool {
    redis.ask::<u64>(&["DBSIZE"]) > 0
}

#[test]
fn nodes_meet_through_any_member_and_status_sees_every_shard() {
    let Some(members) = cluster(&THIRDS) else { return };
    let (finder, listener) =
        (ClusterNode::start(&members[0], |_| {}), ClusterNode::start(&members[1], |_| {}));
    members[2].until(|it| it.nodes.len() == 2);
    finder.run(CRACK);
    listener.until(|seen| seen.failure == Some(2));
    finder.stop();
    let listener = listener.stop();
    assert_eq!(failure(&ClusterNode::start(&members[2], one_call).end()), failure(&listener));
    assert_eq!(members.iter().filter(|redis| has_keys(redis)).count(), 1);

    // These hash to slots 3300, 7365 and 15495: one for each primary.
    let server = members[0].server();
    for campaign in ["b", "c", "a"] {
        Channel::open(&server, campaign).unwrap().beat(&Heartbeat::default()).unwrap();
    }
    assert!(members.iter().all(has_keys));
    let status =
        command::run(members[1].folder.path(), &format!("cluster status {}", members[1].url()));
    assert_eq!(
        (status.exit, status.stdout.matches("(campaign ").count()),
        (0, 4),
        "{}",
        status.stderr
    );
    assert!(status.stdout.contains("Safe.property_sound(): "), "{}", status.stdout);
}

#[test]
fn a_node_goes_on_with_the_replica_of_the_member_that_it_was_given() {
    let Some(mut members) = cluster(&[(0, 16383)]) else { return };
    let replica = member(&members).unwrap();
    let primary = &mut members[0];
    let id: String = primary.ask(&["CLUSTER", "MYID"]);
    until_reply_has(&replica, "CLUSTER NODES", &id);
    replica.ask::<()>(&["CLUSTER", "REPLICATE", &id]);
    let node = ClusterNode::start(primary, |_| {});
    // A primary lists a replica only once that has data.
    node.run(RAISE);
    let port = format!("int({})", replica.port);
    until(|| format!("{:?}", primary.ask::<redis::Value>(&["CLUSTER", "SLOTS"])).contains(&port));
    node.stop();

    let node = ClusterNode::start(primary, |_| {});
    primary.until(|it| it.nodes.len() == 1);
    primary.kill();
    replica.ask::<()>(&["CLUSTER", "FAILOVER", "TAKEOVER"]);
    node.run(CRACK);
    replica.until(|it| it.failures.len() == 1);
    node.stop();
}

#[test]
fn one_full_primary_is_refused() {
    let Some(members) = cluster(&THIRDS) else { return };
    for full in &members {
        full.ask::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
        assert_refused(&members[0].url(), "maxmemory");
        full.ask::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
    }
}

#[test]
fn unserved_slots_are_refused() {
    let Some(members) = cluster(&[(0, 16380)]) else { return };
    assert_refused(&members[0].url(), "3 of its 16384 hash slots are served by no node");
}
