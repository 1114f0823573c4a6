//! Campaigns that several nodes share through a real server.

mod node;
mod redis;
mod servers;
mod sharded;

use std::process::Stdio;

use medusa::alloy_primitives::{Address, I256};
use medusa::internal::cluster::{Channel, Stream};
use medusa::{Results, Settings, Step};

use self::node::{ClusterNode, ScriptedCalls};
use self::redis::Redis;
use crate::command::{self, medusa};
use crate::support::copy_of;

const CRACK: ScriptedCalls = &[("note", 5), ("enter", 7), ("note", 9), ("crack", 123_456)];
const RAISE: ScriptedCalls = &[("enter", 7), ("raise", 200)];

fn failure(results: &Results) -> &[Step] {
    let test = results.tests().find(|test| test.name == "Safe.property_sound()").unwrap();
    &test.failures.first().expect("it has failed").sequence
}

fn best(results: &Results) -> I256 {
    results.tests().find_map(|test| test.best.as_ref()).unwrap().0
}

fn one_call(settings: &mut Settings) {
    settings.campaign.test_limit = 1;
}

#[test]
fn nodes_share_the_attackers_choices() {
    let Some(redis) = Redis::new() else { return };
    let (folder, name) = (copy_of("cases/reentrant-withdrawal"), "Case.property_reserve_kept()");
    let fuzz = |flags| command::fuzz(folder.path(), &format!("{flags} --cluster {}", redis.url()));
    let (first, late) = (fuzz("--attacker --fail-fast"), fuzz("--attacker --test-limit 1"));
    assert_eq!(late.test(name)["sequence"], first.test(name)["sequence"]);
    assert_eq!(late.test(name)["sequence"][1]["inner"][0]["function"], "leave()");
    assert_eq!(fuzz("--test-limit 1").exit, 0);
}

#[test]
fn a_late_node_takes_everything_before_its_first_call() {
    let Some(redis) = Redis::new() else { return };
    let first = ClusterNode::start(&redis, |_| {});
    first.run(RAISE);
    // A value does not wait for the end of the run.
    redis.until(|it| it.values.iter().any(|(_, value)| value == "200"));
    first.run(CRACK);
    first.until(|seen| seen.failure == Some(2));
    let first = first.stop();
    let before = redis.campaigns().remove(0);
    assert_eq!((before.nodes.len(), before.failures.len(), before.values.len()), (0, 1, 1));
    assert_eq!(before.calls, first.stats().calls);

    let late = ClusterNode::start(&redis, |settings| {
        one_call(settings);
        settings.campaign.workers = 2;
    });
    let late = late.end();
    assert_eq!((failure(&late), best(&late)), (failure(&first), I256::try_from(200).unwrap()));
    assert_eq!(late.stats().branches, first.stats().branches);
    let after = redis.campaigns();
    assert_eq!(after.len(), 1);
    assert_eq!((after[0].sequences, after[0].failures.len()), (before.sequences, 1));
}

#[test]
fn a_failure_stops_every_node_with_the_same_reproducer() {
    let Some(redis) = Redis::new() else { return };
    let start = |shrink_limit| {
        ClusterNode::start(&redis, |settings| {
            (settings.campaign.stop_on_failure, settings.campaign.shrink_limit) =
                (true, shrink_limit);
        })
    };
    let nodes = [start(0), start(5000), start(5000)];
    redis.until(|it| it.nodes.len() == 3);
    nodes[0].run(CRACK);
    let results = nodes.map(ClusterNode::end);
    assert_eq!(failure(&results[0]).len(), 2);
    assert!(results.iter().all(|it| failure(it) == failure(&results[0])));
    assert_eq!(redis.campaigns()[0].failures.len(), 1);
}

#[test]
fn other_harnesses_never_mix() {
    let Some(redis) = Redis::new() else { return };
    let first = ClusterNode::start(&redis, |_| {});
    first.run(CRACK);
    assert!(first.stop().failed());
    let changes: [fn(&mut Settings); 3] = [
        |it| it.calls.senders.push(Address::repeat_byte(9)),
        |it| it.tests.optimizations = false,
        |it| it.deploy.account_balance >>= 1,
    ];
    for change in changes {
        let other = ClusterNode::start(&redis, |settings| {
            one_call(settings);
            change(settings);
        });
        assert!(!other.end().failed());
    }
    assert_eq!(redis.campaigns().len(), 4);
}

#[test]
fn nodes_refill_a_server_that_has_lost_data() {
    let Some(mut redis) = Redis::new() else { return };
    let (finder, listener) =
        (ClusterNode::start(&redis, |_| {}), ClusterNode::start(&redis, |_| {}));
    redis.until(|it| it.nodes.len() == 2 && it.sequences > 0);
    redis.kill();
    finder.run(RAISE);
    redis.start("");
    redis.until(|it| it.nodes.len() == 2 && it.values.iter().any(|(_, value)| value == "200"));

    // It comes back with a copy from before the failure, and then is emptied under their feet.
    redis.ask::<()>(&["SAVE"]);
    finder.run(CRACK);
    listener.until(|seen| seen.failure == Some(2));
    let branches = finder.stop().stats().branches;
    listener.until(|seen| seen.branches == branches);
    redis.start("");
    redis.until(|it| it.failures.len() == 1);
    redis.ask::<()>(&["FLUSHALL"]);
    redis.until(|it| it.failures.len() == 1);
    let listener = listener.stop();

    let late = ClusterNode::start(&redis, one_call).end();
    assert_eq!((failure(&late), best(&late)), (failure(&listener), best(&listener)));
    assert_eq!(late.stats().branches, branches);
}

#[test]
fn junk_and_false_claims_change_nothing() {
    let Some(redis) = Redis::new() else { return };
    let node = ClusterNode::start(&redis, |_| {});
    redis.until(|it| it.sequences > 0);
    let claim = |test: &str, rest: &str| {
        format!(r#"{{"sequence":{{"version":1,"test":"Safe.{test}()","steps":[]}},{rest}}}"#)
    };
    let bodies = [
        String::new(),
        "\u{0}\u{1b}[2J not JSON".to_owned(),
        "[".repeat(5 << 20),
        claim("property_sound", r#""reason":"\u001b[2J""#),
        claim("optimize_level", r#""value":"999""#),
        claim("unknown", r#""reason":"no such test""#),
    ];
    for key in [redis.key("corpus"), redis.key("outcomes")] {
        bodies.iter().for_each(|body| redis.ask(&["XADD", &key, "*", "anything", body]));
    }
    let campaign = redis.campaigns().remove(0);
    assert!(campaign.failures.iter().all(|(_, reason, _)| !reason.contains('\u{1b}')));
    let server = redis.server();
    let page = Channel::open(&server, &campaign.identity).unwrap().read(Stream::Corpus, &None);
    assert_eq!(page.unwrap().entries.iter().filter(|(_, body)| body.is_empty()).count(), 2);
    let late = ClusterNode::start(&redis, one_call).end();
    assert_eq!((late.failed(), best(&late)), (false, I256::ZERO));

    // The false claim is shorter than the real failure, and must not stand in its way.
    node.run(CRACK);
    node.until(|seen| seen.failure == Some(2));
    node.stop();
    assert_eq!(failure(&ClusterNode::start(&redis, one_call).end()).len(), 2);
}

#[test]
fn a_full_corpus_drops_its_oldest_and_keeps_the_failures() {
    let Some(redis) = Redis::new() else { return };
    let server = redis.server();
    let mut channel = Channel::open(&server, "full").unwrap();
    let entry = |size| [(vec![b' '; size], None)];
    channel.post(Stream::Results, None, &entry(1)).unwrap();
    let mut post = || channel.post(Stream::Corpus, None, &entry(100)).unwrap().remove(0);
    let mut ids = vec![post(), post()];
    // As if it held much more, with room for just one of these.
    let room = ((256 << 20) - 300).to_string();
    redis.ask::<()>(&["HINCRBY", "medusa:{full}:about", "medusa:{full}:corpus", &room]);
    ids.extend([post(), post(), post()]);
    let kept = channel.read(Stream::Corpus, &None).unwrap().entries;
    assert_eq!(Vec::from_iter(kept.into_iter().map(|(id, _)| id)), ids[2..]);
    assert_eq!(channel.read(Stream::Results, &None).unwrap().entries.len(), 1);
    // A node that has not read to the end must do so first.
    let behind = Some(ids[3].clone());
    assert!(channel.post(Stream::Corpus, Some(&behind), &entry(1)).unwrap().is_empty());
}

#[test]
fn what_a_killed_node_found_outlives_it() {
    let Some(redis) = Redis::new() else { return };
    let listener = ClusterNode::start(&redis, |_| {});
    let folder = copy_of("cluster");
    let mut command = medusa(folder.path());
    command.args("fuzz Safe.sol --workers 1 --timeout 120 --fail-fast=false".split(' '));
    command.env("MEDUSA_CLUSTER", redis.url()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    redis.until(|it| it.nodes.len() == 2 && !it.failures.is_empty());
    child.kill().unwrap();
    child.wait().unwrap();
    listener.until(|seen| seen.failure == Some(2));
    redis.until(|it| it.nodes.len() == 1 && it.failures.iter().all(|failure| failure.2 == 2));

    let status = command::run(folder.path(), &format!("cluster status {}", redis.url()));
    assert_eq!(status.exit, 0);
    for part in ["Safe (campaign ", "Nodes: 1", " a second", " branches", "Safe.property_sound(): "]
    {
        assert!(status.stdout.contains(part), "{}", status.stdout);
    }
    listener.stop();
    let late =
        command::fuzz(folder.path(), &format!("Safe.sol --test-limit 1 --cluster {}", redis.url()));
    assert_eq!(late.exit, 7);
    assert_eq!(late.calls("Safe.property_sound()"), ["enter(7)", "crack(1000)"]);
    assert!(!format!("{}{}{}", late.stdout, late.stderr, late.report).contains("SECRET"));
}
