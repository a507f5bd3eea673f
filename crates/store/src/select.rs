//! The one set of rules that picks a build for a link, and says why each other lost.
//!
//! Only stamps and content count, never the name of a file. Of the candidates that can serve, the
//! best by `CRITERIA` whose files are sound is chosen.

mod candidate;

pub use candidate::Candidate;

use crate::bundled;
use crate::entry::{Entry, Recipe};
use crate::library::Library;
use crate::query::Query;
use devrt_abi::provenance;
use devrt_diagnostic::{Code, Diagnostic};
use devrt_format::compiler::Compiler;
use devrt_format::stamp::{Kind, Stamp};
use devrt_target::Target;
use devrt_toolchain::cuda::Cuda;
use semver::Version;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;

/// What a build must be good for.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// The compiler that links.
    pub compiler: &'a Compiler,
    /// The image's target.
    pub target: Target,
    /// The variant to prefer.
    pub variant: Option<&'a str>,
    /// The toolkit whose nvlink will get the machine code, if that is known.
    pub cuda: Option<&'a Cuda>,
}

/// Why a candidate was not chosen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Another was asked for by name.
    Name,
    /// The requirement excludes its version.
    Version,
    /// It does not serve the target.
    Target,
    /// Another compiler major built it.
    Compiler,
    /// It is not the variant that was asked for.
    Variant,
    /// It has only machine code, from a ptxas of this later release.
    Ptxas(Version),
    /// A link built it from the sources in another devrt.
    Stale,
    /// A link built it with other tools or for another target.
    OtherSettings,
    /// Its files are not what was installed.
    Damaged(String),
    /// It would do, but the chosen one is better in this way.
    Outranked(&'static str),
}

/// The outcome for one runtime or library.
#[derive(Default)]
pub struct Selection {
    /// The winner, and the code to link.
    pub chosen: Option<(Candidate, Library)>,
    /// The others; those that could have served come first.
    pub losers: Vec<(Candidate, Loss)>,
}

/// What is being selected.
pub(crate) struct Rules<'a> {
    pub(crate) kind: Kind,
    pub(crate) query: &'a Query,
    pub(crate) wanted: Wanted<'a>,
    /// What the link would build if it found nothing.
    pub(crate) recipe: Option<&'a Recipe>,
}

/// Compares two candidates; the greater is the better.
type Criterion = fn(&Candidate, &Candidate, Wanted<'_>) -> Ordering;

/// What makes the winner better, the weightiest first.
const CRITERIA: [(&str, Criterion); 10] = [
    ("was installed, and this was only built by a link", |a, b, _| {
        by(a, b, |c| c.automatic().is_none())
    }),
    ("has a stamp", |a, b, _| by(a, b, |c| c.stamp().is_some())),
    ("is the variant that was asked for", |a, b, wanted| {
        by(a, b, |c| c.stamp().map(|stamp| stamp.variant.as_deref() == wanted.variant))
    }),
    ("is closer to the target", |a, b, _| by(a, b, Candidate::target)),
    ("is earlier in the search order", |a, b, _| by(b, a, Candidate::place)),
    ("comes first by name, with devrt's own before all", |a, b, _| {
        by(b, a, |c| c.stamp().map(|stamp| (!bundled::is_named(&stamp.name), &stamp.name)))
    }),
    ("has a later version", |a, b, _| by(a, b, |c| c.stamp().map(|stamp| &stamp.version))),
    ("has more forms that this link can use", |a, b, wanted| by(a, b, |c| c.forms(wanted))),
    ("was built by this very release of clang", |a, b, wanted| {
        by(a, b, |c| c.stamp().map(|stamp| stamp.compiler == *wanted.compiler))
    }),
    ("was installed later", |a, b, _| by(a, b, |c| c.entry().map(Entry::installed_at))),
];

fn by<'c, K: Ord>(
    a: &'c Candidate,
    b: &'c Candidate,
    key: impl Fn(&'c Candidate) -> K,
) -> Ordering {
    key(a).cmp(&key(b))
}

/// The first criterion that tells two candidates apart.
fn compare(a: &Candidate, b: &Candidate, wanted: Wanted<'_>) -> (&'static str, Ordering) {
    let mut verdicts = CRITERIA.iter().map(|(merit, criterion)| (*merit, criterion(a, b, wanted)));
    verdicts.find(|(_, order)| order.is_ne()).unwrap_or(("is as good, and first", Ordering::Equal))
}

impl Rules<'_> {
    pub(crate) fn select(&self, candidates: Vec<Candidate>) -> Selection {
        let (mut usable, mut unfit) = (Vec::new(), Vec::new());
        for candidate in candidates {
            match self.objection(&candidate) {
                None => usable.push(candidate),
                Some(loss) => unfit.push((candidate, loss)),
            }
        }
        let best = |usable: &[Candidate]| {
            (0..usable.len()).min_by(|&a, &b| compare(&usable[b], &usable[a], self.wanted).1)
        };
        let mut selection = Selection::default();
        while let Some(index) = best(&usable) {
            let candidate = usable.remove(index);
            match candidate.load(self.wanted) {
                Ok(library) => {
                    selection.losers.extend(usable.into_iter().map(|loser| {
                        let (merit, _) = compare(&candidate, &loser, self.wanted);
                        (loser, Loss::Outranked(merit))
                    }));
                    selection.chosen = Some((candidate, library));
                    break;
                }
                // It was removed a moment ago.
                Err(_) if candidate.entry().is_some_and(|entry| !entry.exists()) => {}
                Err(cause) => selection.losers.push((candidate, Loss::Damaged(cause))),
            }
        }
        selection.losers.extend(unfit);
        selection
    }

    fn objection(&self, candidate: &Candidate) -> Option<Loss> {
        let (wanted, stamp) = (self.wanted, candidate.stamp());
        if stamp.is_some_and(|stamp| !self.query.allows_name(&stamp.name)) {
            Some(Loss::Name)
        } else if stamp.is_some_and(|stamp| !self.query.allows_version(&stamp.version)) {
            Some(Loss::Version)
        } else if !candidate.serves(wanted.target) {
            Some(Loss::Target)
        } else if candidate.check_compiler(self.kind, wanted.compiler).is_err() {
            Some(Loss::Compiler)
        } else if candidate.entry().is_some_and(|entry| !self.allows_variant(&entry.record.stamp)) {
            Some(Loss::Variant)
        } else if candidate.forms(wanted) == (false, false) {
            candidate.ptxas().cloned().map(Loss::Ptxas)
        } else {
            // Were any other automatic build to serve, a link's output would depend on earlier
            // links.
            let own = candidate.automatic().filter(|&own| Some(own) != self.recipe)?;
            Some(if bundled::is_stale(own) { Loss::Stale } else { Loss::OtherSettings })
        }
    }

    /// The plain build stands in for a variant, unless the link can build that variant.
    fn allows_variant(&self, stamp: &Stamp) -> bool {
        let can_build = || self.recipe.is_some() && bundled::is_named(&stamp.name);
        stamp.variant.as_deref() == self.wanted.variant || (stamp.variant.is_none() && !can_build())
    }

    /// Why nothing was chosen from `place`, if the reason is the compiler, ptxas or the target.
    pub(crate) fn refusal(&self, place: &str, selection: &Selection) -> Option<Diagnostic> {
        let lost_by = |reason: Loss| {
            selection.losers.iter().filter(move |(_, loss)| *loss == reason).map(|(loser, _)| loser)
        };
        let misfit =
            |loser: &Candidate| loser.check_compiler(self.kind, self.wanted.compiler).err();
        let too_new = selection.losers.iter().find_map(|(loser, loss)| {
            let (Loss::Ptxas(ptxas), Some(cuda)) = (loss, self.wanted.cuda) else { return None };
            let message =
                format!("{cuda} cannot link {}, from ptxas {ptxas}", loser.path().display());
            let refusal = Diagnostic::new(Code::CudaMismatch, message);
            Some(refusal.help("put its .bc file beside it, or build it with this toolkit"))
        });
        // A build for the right target by the wrong compiler is the nearer miss.
        too_new.or_else(|| lost_by(Loss::Compiler).find_map(misfit)).or_else(|| {
            let first = lost_by(Loss::Target).next()?;
            if lost_by(Loss::Target).all(|loser| misfit(loser).is_some()) {
                return misfit(first);
            }
            let built: BTreeSet<String> =
                lost_by(Loss::Target).filter_map(Candidate::target_name).collect();
            Some(provenance::wrong_target(place, &Vec::from_iter(built), self.wanted.target))
        })
    }
}

impl Loss {
    /// A word for it that does not change.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Version => "version",
            Self::Target => "target",
            Self::Compiler => "compiler",
            Self::Variant => "variant",
            Self::Ptxas(_) => "ptxas",
            Self::Stale => "stale",
            Self::OtherSettings => "settings",
            Self::Damaged(_) => "damaged",
            Self::Outranked(_) => "outranked",
        }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name => f.write_str("another name was asked for"),
            Self::Version => f.write_str("its version does not meet the requirement"),
            Self::Target => f.write_str("it does not serve this target"),
            Self::Compiler => f.write_str("it is for another compiler"),
            Self::Variant => f.write_str("it is not the variant that was asked for"),
            Self::Ptxas(ptxas) => write!(f, "this nvlink cannot take code from ptxas {ptxas}"),
            Self::Stale => f.write_str("a link built it from the sources in another devrt"),
            Self::OtherSettings => f.write_str("a link built it for other tools or another target"),
            Self::Damaged(cause) => f.write_str(cause),
            Self::Outranked(merit) => write!(f, "the chosen one {merit}"),
        }
    }
}

#[cfg(test)]
mod tests;
