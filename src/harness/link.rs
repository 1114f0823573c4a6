//! Finds the libraries that code needs, and fills in their addresses.

use std::collections::BTreeMap;

use alloy_primitives::{Address, Bytes};
use anyhow::{Context, Result};

use crate::compile::{Code, Link, Project};

/// The address of each linked library, by artifact.
pub(super) type Libraries = BTreeMap<usize, Address>;

fn library_of(project: &Project, link: &Link) -> Result<usize> {
    let name = match link.path.as_str() {
        "" => link.name.clone(),
        path => format!("{path}:{}", link.name),
    };
    project.find(&name).with_context(|| format!("cannot link the library {name}"))
}

/// The libraries that `artifacts` need, each after those that it needs itself.
pub(super) fn needed(
    project: &Project,
    artifacts: impl IntoIterator<Item = usize>,
) -> Result<Vec<usize>> {
    fn visit(
        project: &Project,
        user: usize,
        seen: &mut [bool],
        order: &mut Vec<usize>,
    ) -> Result<()> {
        for link in &project.artifacts[user].init.links {
            let library = library_of(project, link)?;
            if !std::mem::replace(&mut seen[library], true) {
                visit(project, library, seen, order)?;
                order.push(library);
            }
        }
        Ok(())
    }

    let (mut seen, mut order) = (vec![false; project.artifacts.len()], Vec::new());
    for artifact in artifacts {
        visit(project, artifact, &mut seen, &mut order)?;
    }
    Ok(order)
}

/// `code` with the addresses of its libraries.
pub(super) fn link(project: &Project, code: &Code, libraries: &Libraries) -> Result<Bytes> {
    let mut bytes = code.bytes.to_vec();
    for link in &code.links {
        let address = libraries.get(&library_of(project, link)?);
        let address =
            address.with_context(|| format!("the library {} is not deployed", link.name))?;
        let place = bytes.get_mut(link.offset..link.offset + Address::len_bytes());
        place.context("the compiler put a link outside the code")?.copy_from_slice(&address[..]);
    }
    Ok(bytes.into())
}
