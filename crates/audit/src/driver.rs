//! NVIDIA's drivers, and what each can load.

use devrt_abi::release;
use devrt_diagnostic::{Code, Diagnostic};
use semver::Version;
use std::fmt;
use std::str::FromStr;

/// The first Linux driver branch of each CUDA release.
#[rustfmt::skip]
const BRANCHES: &[(u64, (u64, u64))] = &[
    (410, (10, 0)), (418, (10, 1)), (440, (10, 2)),
    (450, (11, 0)), (455, (11, 1)), (460, (11, 2)), (465, (11, 3)), (470, (11, 4)), (495, (11, 5)),
    (510, (11, 6)), (515, (11, 7)), (520, (11, 8)),
    (525, (12, 0)), (530, (12, 1)), (535, (12, 2)), (545, (12, 3)), (550, (12, 4)), (555, (12, 5)),
    (560, (12, 6)), (570, (12, 8)), (575, (12, 9)),
    (580, (13, 0)), (590, (13, 1)),
];

/// A driver, known by the CUDA release that it came with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Driver {
    cuda: (u64, u64),
}

impl FromStr for Driver {
    type Err = String;

    /// Reads either number that `nvidia-smi` shows: the driver's, as `535.104.05`, or CUDA's, as
    /// `12.2`.
    fn from_str(text: &str) -> Result<Self, String> {
        let numbers: Result<Vec<u64>, _> =
            text.trim().trim_start_matches(['r', 'R']).split('.').map(str::parse).collect();
        let cuda = match numbers.as_deref() {
            Ok(&[major @ 10..100]) => Some((major, 0)),
            Ok(&[major @ 10..100, minor, ..]) => Some((major, minor)),
            Ok(&[number, ..]) => {
                BRANCHES.iter().rfind(|&&(first, _)| first <= number).map(|&(_, cuda)| cuda)
            }
            _ => None,
        };
        let expected = "expected a driver's version from 410 up, like 535.104.05, or its CUDA version, like 12.2";
        cuda.map(|cuda| Self { cuda }).ok_or(expected.to_owned())
    }
}

impl Driver {
    /// Refuses `what`, a cubin that this toolkit made. Within a major, a driver loads later ones
    /// too.
    pub(crate) fn check_cubin(self, what: &str, toolkit: Option<(u32, u32)>) -> Option<Diagnostic> {
        let Some((major, minor)) = toolkit else {
            return Some(Diagnostic::new(
                Code::NotChecked,
                format!("{what} does not show which CUDA made it"),
            ));
        };
        (u64::from(major) > self.cuda.0).then(|| {
            Diagnostic::new(
                Code::DriverTooOld,
                format!(
                    "{what} is from CUDA {major}.{minor}, but {self} loads cubins up to CUDA {}.x",
                    self.cuda.0
                ),
            )
            .help(format!(
                "build it with a CUDA {} toolkit, or require a later driver",
                self.cuda.0
            ))
        })
    }

    /// Refuses `what`, which is PTX of this version, times ten.
    pub(crate) fn check_ptx(self, what: &str, version: u32) -> Option<Diagnostic> {
        let newest = release::newest_ptx(&Version::new(self.cuda.0, self.cuda.1, 0));
        let show = |version: u32| format!("{}.{}", version / 10, version % 10);
        (version > newest).then(|| {
            Diagnostic::new(
                Code::DriverTooOld,
                format!(
                    "{what} is PTX {}, but {self} reads PTX up to {}",
                    show(version),
                    show(newest)
                ),
            )
            .help("add a cubin for the target, or require a later driver")
        })
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a driver for CUDA {}.{}", self.cuda.0, self.cuda.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_number_names_a_driver() {
        for text in ["535", "r535", "535.104.05", "12.2", " 12.2.1"] {
            assert_eq!(text.parse(), Ok(Driver { cuda: (12, 2) }), "{text}");
        }
        for text in ["", "new", "390", "9.2", "12,2"] {
            assert!(text.parse::<Driver>().is_err(), "{text}");
        }
    }
}
