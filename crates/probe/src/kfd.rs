//! AMD GPUs, from the topology that the kernel's KFD driver shows in sysfs.
//!
//! Reading it needs no ROCm, and runs none of its code. So the variables by which ROCm hides
//! devices are applied here.

use crate::{Driver, Node, State};
use devrt_diagnostic::count;
use devrt_target::Target;
use devrt_toolchain::{files, places};
use std::path::{Path, PathBuf};
use std::{env, fs};

const TOPOLOGY: &str = "/sys/class/kfd/kfd/topology";
/// ROCm's lower layer reads the first. HIP then picks among what is left, by one of the others.
const FILTERS: [&[&str]; 2] =
    [&["ROCR_VISIBLE_DEVICES"], &["HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"]];

#[derive(Clone, Debug, PartialEq, Eq)]
struct Gpu {
    target: Target,
    unique_id: Option<u64>,
}

pub(crate) fn probe(node: &mut Node) {
    let topology = places::variable("DEVRT_KFD_TOPOLOGY").unwrap_or_else(|| TOPOLOGY.into());
    let mut gpus = read(&topology);
    let (mut state, mut detail) = match (topology.exists(), gpus.is_empty()) {
        (false, _) => (State::Absent, "is not installed".to_owned()),
        (true, true) => (State::NoDevice, "is installed, but has no device".to_owned()),
        (true, false) => (State::Working, format!("has {}", count(gpus.len(), "device"))),
    };
    for names in FILTERS {
        let setting = names.iter().find_map(|name| Some((name, env::var(name).ok()?)));
        if let Some((name, list)) = setting.filter(|_| !gpus.is_empty()) {
            gpus = visible(&gpus, &list);
            detail += &format!(", of which {name} leaves {}", gpus.len());
            state = if gpus.is_empty() { State::NoDevice } else { state };
        }
    }
    gpus.iter().for_each(|gpu| node.add(format!("AMD {}", gpu.target), gpu.target));
    node.drivers.push(Driver::new("kfd", topology.display().to_string(), state, detail));
}

/// The GPUs in order of node. A control group that withholds one makes its properties unreadable.
fn read(topology: &Path) -> Vec<Gpu> {
    let mut nodes: Vec<PathBuf> = files::children(&topology.join("nodes"));
    nodes.sort_by_key(|node| files::name(node).parse::<u32>().ok());
    let properties = |node: &PathBuf| fs::read_to_string(node.join("properties")).ok();
    nodes.iter().filter_map(|node| parse(&properties(node)?)).collect()
}

fn parse(properties: &str) -> Option<Gpu> {
    let number = |key: &str| {
        let value = properties.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
        value?.trim().parse::<u64>().ok()
    };
    // Two decimal digits each for the minor and the stepping: 90010 is gfx90a. A CPU has 0.
    let version = number("gfx_target_version")?;
    let name = format!("gfx{}{:x}{:x}", version / 10_000, version / 100 % 100, version % 100);
    Some(Gpu { target: name.parse().ok()?, unique_id: number("unique_id").filter(|&id| id != 0) })
}

/// The GPUs that a list names by index or as `GPU-<unique ID>`, up to the first word that names
/// none.
fn visible(gpus: &[Gpu], list: &str) -> Vec<Gpu> {
    let index = |word: &str| match word.strip_prefix("GPU-") {
        None => word.parse().ok().filter(|&index| index < gpus.len()),
        Some(digits) => gpus.iter().position(|gpu| {
            gpu.unique_id.is_some_and(|id| format!("{id:016x}").starts_with(&digits.to_lowercase()))
        }),
    };
    let mut seen = std::collections::HashSet::new();
    let indices = list.split(',').map_while(|word| index(word.trim()));
    indices.filter(|&index| seen.insert(index)).map(|index| gpus[index].clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu(version: &str, id: u64) -> Option<Gpu> {
        parse(&format!("simd_count 440\ngfx_target_version {version}\nunique_id {id}\n"))
    }

    #[test]
    fn a_version_gives_the_processor() {
        for (version, name) in [("90010", "gfx90a"), ("90402", "gfx942"), ("110501", "gfx1151")] {
            assert_eq!(gpu(version, 0).unwrap().target.to_string(), name);
        }
        assert!(["0", "", "x", "18446744073709551615"].iter().all(|it| gpu(it, 0).is_none()));
    }

    #[test]
    fn a_list_ends_at_its_first_bad_word() {
        let gpus = [gpu("90010", 0xab << 56).unwrap(), gpu("90402", 0).unwrap()];
        for (list, indices) in [
            ("1, 0", &[1, 0][..]),
            ("GPU-AB00000000000000", &[0]),
            ("1,1", &[1]),
            ("1,2,0", &[1]),
            ("-1,0", &[]),
            ("", &[]),
        ] {
            let expected: Vec<Gpu> = indices.iter().map(|&index| gpus[index].clone()).collect();
            assert_eq!(visible(&gpus, list), expected, "{list}");
        }
    }
}
