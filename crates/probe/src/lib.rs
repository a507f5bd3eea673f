//! Finds the GPUs and the CPU of this node, and so what `native` means.
//!
//! Each driver is asked in turn. One that has no hardware, fails, crashes or hangs is recorded and
//! passed over, so a probe always ends with an answer.

mod cpu;
pub mod cuda;
mod kfd;
pub mod native;

use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_target::{Isa, Target};
use serde::Serialize;
use std::cmp::Reverse;
use std::fmt;

/// What a probe found.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Node {
    /// The devices: GPUs before CPUs, then the most numerous, then by name.
    pub devices: Vec<Device>,
    /// Each GPU driver that was tried.
    pub drivers: Vec<Driver>,
}

/// One or more devices of one model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Device {
    /// GPU or CPU.
    #[serde(rename = "type")]
    pub kind: Kind,
    /// What to build for.
    pub target: Target,
    /// How many there are.
    pub count: usize,
    /// The model.
    pub name: String,
}

/// A type of device, in order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A GPU.
    Gpu,
    /// The host's processor.
    Cpu,
}

/// A driver, and what came of asking it.
#[derive(Clone, Debug, Serialize)]
pub struct Driver {
    /// `cuda` or `kfd`.
    pub name: &'static str,
    /// Its library or folder.
    pub path: String,
    /// The outcome.
    pub state: State,
    /// The outcome in words.
    pub detail: String,
    /// The newest CUDA that it supports, as major and minor.
    pub cuda: Option<(u64, u64)>,
}

/// What came of asking a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// It has devices.
    Working,
    /// It is not installed.
    Absent,
    /// It has no devices, or none that this process may use.
    NoDevice,
    /// It reported an error.
    Failed,
    /// It ended the process that asked.
    Crashed,
    /// It did not answer in time.
    Hung,
}

impl Node {
    /// Asks every driver. This fails only on a bad setting.
    pub fn probe() -> Result<Self> {
        let mut node = Self::without_gpus();
        cuda::probe(&mut node)?;
        kfd::probe(&mut node);
        node.sort();
        Ok(node)
    }

    /// The CPU alone, which needs no driver.
    pub fn without_gpus() -> Self {
        let mut node = Self::default();
        cpu::level().into_iter().for_each(|level| node.add(cpu::name(), Target::Cpu(level)));
        node
    }

    fn add(&mut self, name: String, target: Target) {
        let kind = if target.isa() == Isa::X86 { Kind::Cpu } else { Kind::Gpu };
        match self.devices.iter_mut().find(|known| known.name == name && known.target == target) {
            Some(known) => known.count += 1,
            None => self.devices.push(Device { kind, target, count: 1, name }),
        }
    }

    fn sort(&mut self) {
        self.devices.sort_by_key(|it| (it.kind, Reverse(it.count), it.name.clone(), it.target));
    }

    /// The distinct targets of the devices, the default first.
    pub fn targets(&self) -> Vec<Target> {
        native::distinct(self.devices.iter().map(|device| device.target))
    }

    /// The default device of a type.
    pub fn default_of(&self, kind: Kind) -> Result<&Device> {
        let device = self.devices.iter().find(|device| device.kind == kind);
        device
            .ok_or_else(|| self.lacks(if kind == Kind::Gpu { "GPU" } else { "x86-64 CPU" }).into())
    }

    /// The refusal for a device that is not here, with what each driver said.
    pub fn lacks(&self, device: &str) -> Diagnostic {
        let refusal = Diagnostic::new(Code::NoDevice, format!("this node has no usable {device}"));
        let notes = self.drivers.iter().map(Driver::to_string);
        notes.fold(refusal, Diagnostic::note).help("name the target, such as sm_90 or x86-64-v3")
    }

    /// A warning for each driver that may have hardware, and could not say.
    pub fn warnings(&self) -> impl Iterator<Item = Diagnostic> {
        self.drivers.iter().filter(|driver| driver.is_broken()).map(|driver| {
            Diagnostic::new(Code::BrokenDriver, driver.to_string())
                .note("it is passed over, and so is any GPU that it serves")
        })
    }
}

impl Driver {
    fn new(name: &'static str, path: String, state: State, detail: impl Into<String>) -> Self {
        Self { name, path, state, detail: detail.into(), cuda: None }
    }

    /// Whether it failed, crashed or hung.
    pub fn is_broken(&self) -> bool {
        matches!(self.state, State::Failed | State::Crashed | State::Hung)
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} driver {} {}", self.name, self.path, self.detail)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Gpu { "gpu" } else { "cpu" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_does_not_depend_on_the_drivers() {
        let mut found = [
            ("A CPU", "x86-64-v3"),
            ("Radeon", "gfx1100"),
            ("Z100", "sm_90"),
            ("Z100", "sm_90"),
            ("B200", "sm_100"),
        ];
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..50 {
            rng.shuffle(&mut found);
            let mut node = Node::default();
            found
                .iter()
                .for_each(|(name, target)| node.add((*name).into(), target.parse().unwrap()));
            node.sort();
            let order: Vec<_> =
                node.devices.iter().map(|it| (it.name.as_str(), it.count)).collect();
            assert_eq!(order, [("Z100", 2), ("B200", 1), ("Radeon", 1), ("A CPU", 1)]);
        }
    }
}
