//! Semantic versioning, with Cargo's reading of the versions before 1.0.0.

use semver::Version;
use serde::Serialize;

/// How far a version must move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Bump {
    /// The interface is the same.
    #[default]
    None,
    /// It has grown.
    Minor,
    /// It is broken.
    Major,
}

impl Bump {
    /// The lowest release after `old` that may carry such a change.
    pub(crate) fn after(self, old: &Version) -> Version {
        let Version { major, minor, patch, .. } = *old;
        let next = |number: u64| number.saturating_add(1);
        match (self, major, minor) {
            (Self::None, ..) => old.clone(),
            _ if !old.pre.is_empty() => Version::new(major, minor, patch),
            (Self::Major, 1.., _) => Version::new(next(major), 0, 0),
            (Self::Major, 0, 1..) | (Self::Minor, 1.., _) => Version::new(major, next(minor), 0),
            _ => Version::new(major, minor, next(patch)),
        }
    }

    /// Whether going from `old` to `new` covers such a change.
    pub(crate) fn is_covered(self, old: &Version, new: &Version) -> bool {
        let release = Version::new(new.major, new.minor, new.patch);
        self == Self::None || (new.cmp_precedence(old).is_gt() && release >= self.after(old))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_greatest_change_that_a_step_covers() {
        for (old, new, most) in [
            ("1.2.3", "1.2.3", Bump::None),
            ("1.2.3", "1.2.4", Bump::None),
            ("1.2.3", "1.3.0", Bump::Minor),
            ("1.2.3", "2.0.0-rc.1", Bump::Major),
            ("2.0.0", "1.9.0", Bump::None),
            ("0.1.0", "0.1.0+build", Bump::None),
            ("0.1.0", "0.1.1", Bump::Minor),
            ("0.1.5", "0.2.0", Bump::Major),
            ("0.0.1", "0.0.2", Bump::Major),
            ("1.0.0-rc.1", "1.0.0-rc.2", Bump::Major),
            ("1.0.0-rc.1", "1.0.0-rc.1", Bump::None),
        ] {
            for bump in [Bump::None, Bump::Minor, Bump::Major] {
                let covered = bump.is_covered(&old.parse().unwrap(), &new.parse().unwrap());
                assert_eq!(covered, bump <= most, "{old} {new} {bump:?}");
            }
        }
    }
}
