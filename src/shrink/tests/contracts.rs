//! Modelled contracts that several tests use.

use alloy_primitives::{U256, keccak256};

use super::model::{CLOCK, Model};
use crate::sequence::children;

pub fn n(number: u64) -> U256 {
    U256::from(number)
}

pub fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// Fails when a counter is exactly 15.
pub fn counter() -> Model {
    Model::new(&["addTwo()", "addFive()", "check()"], |m, name| {
        let total = m.get(0);
        m.fail_if(name == "check" && total == 15);
        m.add(0, n(2 * u64::from(name == "addTwo") + 5 * u64::from(name == "addFive")))
    })
}

/// Fails when claimed at least 50,000 seconds after the start.
pub fn timelock() -> Model {
    Model::new(&["start()", "knock()", "claim()"], |m, name| {
        let (started, now) = (m.get(0) == 1, m.get(CLOCK));
        require(name == if started { "claim" } else { "start" })?;
        if started {
            require(now - m.get(1) >= 50_000)?;
            m.fail_if(true);
        }
        m.set(0, n(1));
        m.set(1, now);
        Some(())
    })
}

/// Fails after a proposal by one sender is seconded by another.
pub fn motion() -> Model {
    Model::new(&["propose()", "second()", "enact()", "stamp(address)"], |m, name| {
        let sender = m.sender.into_word().into();
        match name {
            "propose" if m.get(0) == 0 => m.set(0, sender),
            "second" if ![n(0), sender].contains(&m.get(0)) => m.set(1, n(1)),
            "enact" if m.get(1) == 1 => m.fail_if(true),
            "stamp" => m.set(2, m.word(0)),
            _ => return None,
        }
        Some(())
    })
}

/// Fails once each of three slots has been set by a call whose three numbers are all huge.
pub fn thresholds() -> Model {
    let signatures =
        ["a", "b", "c"].map(|name| format!("{name}(uint256,int256,uint256,bool,uint256)"));
    Model::new(&signatures.each_ref().map(String::as_str), |m, name| {
        require([0, 2, 4].iter().all(|&at| m.word(at) >= n(10).pow(n(70)) + n(at as u64)))?;
        let slot = u64::from(name.as_bytes()[0] - b'a');
        require(slot == 0 || m.get(slot - 1) == 1)?;
        m.set(slot, n(1));
        m.fail_if(slot == 2);
        Some(())
    })
}

/// Fails when more than 1,000 is withdrawn. Amounts wrap, and deposits are at most 699.
pub fn vault() -> Model {
    Model::new(&["deposit(uint256)", "withdraw(uint256)", "note(uint256)"], |m, name| {
        match name {
            "deposit" => {
                let amount = m.modulo(m.word(0), 700);
                return m.add(0, amount);
            }
            "withdraw" => {
                let amount = m.modulo(m.word(0), 1_000_003) / n(500);
                let left = m.get(0).checked_sub(amount)?;
                m.set(0, left);
                m.fail_if(amount > 1000);
            }
            _ => m.set(1, m.word(0)),
        }
        Some(())
    })
}

/// Fails on two lists of one length whose items at some index are above 100 and below -5.
pub fn lists() -> Model {
    Model::new(&["batch(uint64[],int8[],string)"], |m, _| {
        let (amounts, signs) = (children(&m.arguments[0]), children(&m.arguments[1]));
        require(amounts.len() == signs.len() && m.arguments[2].as_str()?.chars().count() > 1)?;
        let mut pairs = amounts.iter().zip(signs);
        let hit =
            pairs.any(|(a, b)| a.as_uint().unwrap().0 > 100 && b.as_int().unwrap().0.as_i8() < -5);
        m.fail_if(hit);
        Some(())
    })
}

/// The id that [`orders`] gives to an amount opened after `count` others.
pub fn order_id(count: u64, amount: U256) -> U256 {
    keccak256([n(count).to_be_bytes::<32>(), amount.to_be_bytes()].concat()).into()
}

/// Fails when an order of at least 77 is paid.
pub fn orders() -> Model {
    fn slot(id: U256) -> u64 {
        order_id(0, id).wrapping_to()
    }
    Model::new(&["open(uint256)", "pay(uint256)"], |m, name| {
        if name == "open" {
            let id = order_id(m.get(0).to(), m.word(0));
            m.set(slot(id), m.word(0));
            m.output(id);
            return m.add(0, n(1));
        }
        let amount = m.get(slot(m.word(0)));
        m.fail_if(amount >= 77);
        Some(())
    })
}

/// Fails at the 60th tick with an argument of at least 1,000.
pub fn ticks() -> Model {
    Model::new(&["tick(uint256)", "memo(uint256)"], |m, name| {
        if name == "memo" {
            return m.add(1, n(1));
        }
        require(m.word(0) >= 1000)?;
        let ticks = m.get(0);
        m.fail_if(ticks == 59);
        m.add(0, n(1))
    })
}

/// Fails after 60 calls in order, each with an argument of at least its own threshold.
pub fn ladder() -> Model {
    Model::new(&["climb(uint256)"], |m, _| {
        let rung = m.get(0);
        require(m.word(0) >= n(1000) + rung * n(37))?;
        m.fail_if(rung == 59);
        m.add(0, n(1))
    })
}
