//! Pairs the builds of two baselines, and judges their differences against their versions.

use crate::baseline::{Baseline, Build, Evidence};
use crate::change::Change;
use crate::rules;
use crate::version::Bump;
use devrt_abi::digest::Audience;
use devrt_diagnostic::{Code, Diagnostic, count, list};
use devrt_findings::{Finding, Report, Severity, Waivers};
use semver::Version;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// What a library's changes come to.
#[derive(Default, Serialize)]
struct Verdict {
    library: String,
    old_version: Option<Version>,
    new_version: Option<Version>,
    /// The bump that each ABI needs.
    application: Bump,
    plugin: Bump,
    needs: Bump,
    /// The lowest version that covers the change.
    lowest_version: Option<Version>,
    /// Whether everything could be compared.
    complete: bool,
    /// Whether the layouts of the types behind pointers were among that.
    types_compared: bool,
}

/// What has changed from `old` to `new`. Findings are attached to `file`.
pub fn diff(old: &Baseline, new: &Baseline, file: &str, waivers: &mut Waivers) -> Report {
    let (mut old, mut new) = (libraries(old), libraries(new));
    // Two single libraries are meant to be compared, whatever their files are called.
    if old.len() == 1 && new.len() == 1 {
        old = new.keys().cloned().zip(old.into_values()).collect();
    }
    let (mut report, mut verdicts) = (Report::default(), Vec::new());
    let names: BTreeSet<String> = old.keys().chain(new.keys()).cloned().collect();
    for name in &names {
        let (old, new) =
            (old.remove(name).unwrap_or_default(), new.remove(name).unwrap_or_default());
        let mut findings = Vec::new();
        for (change, places) in changes(&old, &new) {
            let mut finding = finding(&change).in_file(file);
            if names.len() > 1 && !old.is_empty() && !new.is_empty() {
                finding.diagnostic.notes.push(format!("in {name}"));
            }
            finding
                .diagnostic
                .notes
                .extend(places.map(|places| format!("only for {}", list(places))));
            waivers.apply(&mut finding);
            findings.push((change, finding));
        }
        let verdict = Verdict::new(name, &old, &new, &findings);
        let covered = verdict.is_covered();
        for (_, mut finding) in findings {
            if covered == Some(true) && finding.severity == Severity::Error {
                finding.severity = Severity::Note;
            }
            report.findings.push(finding);
        }
        report
            .findings
            .extend(verdict.refusal().map(|refusal| Finding::from(refusal).in_file(file)));
        if !old.is_empty() && !new.is_empty() {
            report.summary.push(verdict.summary(old.len()));
        }
        verdicts.push(verdict);
    }
    if verdicts.iter().any(|verdict| !verdict.types_compared) {
        report.summary.push(
            "what pointers point to was not compared where a release was not made by `devrt build`"
                .to_owned(),
        );
    }
    report.findings.extend(waivers.unused());
    report.add_detail("libraries", &verdicts);
    report
}

fn libraries(baseline: &Baseline) -> BTreeMap<String, Vec<&Build>> {
    let mut libraries: BTreeMap<String, Vec<&Build>> = BTreeMap::new();
    baseline.builds.iter().for_each(|build| libraries.entry(build.name()).or_default().push(build));
    libraries
}

/// A library's changes, each once, with the builds that it is in unless that is all of them.
fn changes<'a>(old: &[&'a Build], new: &[&'a Build]) -> Vec<(Change, Option<Vec<String>>)> {
    let mut found: BTreeMap<_, (Change, Vec<String>)> = BTreeMap::new();
    let (mut changes, mut pairs) = (Vec::new(), Vec::new());
    // As a link would choose: the same compiler major if there is one, then the closest target.
    let closest = |builds: &[&'a Build], to: &Build| {
        let serving = builds.iter().copied().filter(|build| build.serves(to));
        serving.max_by_key(|&build| {
            (build.major() == to.major(), build.target, build == to, build.major())
        })
    };
    for &before in old {
        let (name, place) = (before.name(), before.place());
        match closest(new, before) {
            Some(after) => pairs.push((before, after)),
            None => changes.push(Change::new(
                &place,
                Code::TargetDropped,
                format!("{name} no longer serves {place}"),
            )),
        }
    }
    // A new build for sm_86 takes the place of the old one for sm_80 there.
    for &after in new {
        let (name, place) = (after.name(), after.place());
        let added = |what: String| {
            Change::new(&place, Code::Added, format!("{name} now serves {what}"))
                .needing(Bump::Minor)
        };
        match (closest(old, after), after.major()) {
            _ if pairs.iter().any(|&(_, taken)| std::ptr::eq(taken, after)) => {}
            (Some(before), Some(major))
                if before.major() != Some(major)
                    && new.iter().any(|build| build.major() == before.major()) =>
            {
                changes.push(added(format!("clang {major}")))
            }
            (Some(before), _) => pairs.push((before, after)),
            (None, _) => changes.push(added(place.clone())),
        }
    }
    let several_majors = old.iter().any(|build| build.major() != old[0].major());
    for &(before, after) in &pairs {
        let compiler =
            before.major().filter(|_| several_majors).map(|major| format!(" with clang {major}"));
        let closer = if after.target > before.target { after } else { before };
        let place = closer.place() + &compiler.unwrap_or_default();
        for change in rules::compare(before, after) {
            let Diagnostic { code, message, notes, .. } = change.diagnostic.clone();
            let key = (std::cmp::Reverse(change.needs), code, change.audience, message, notes);
            found.entry(key).or_insert_with(|| (change, Vec::new())).1.push(place.clone());
        }
    }
    changes.sort_by(|a, b| a.diagnostic.message.cmp(&b.diagnostic.message));
    changes.dedup_by(|a, b| a.diagnostic == b.diagnostic);
    let found = found
        .into_values()
        .map(|(change, places)| (change, (places.len() < pairs.len()).then_some(places)));
    changes.into_iter().map(|change| (change, None)).chain(found).collect()
}

fn finding(change: &Change) -> Finding {
    let section = match change.audience {
        Some(Audience::Application) => "application-facing ABI",
        Some(Audience::Plugin) => "plugin-facing ABI",
        None => "targets and toolchain",
    };
    let severity = match change.needs {
        _ if change.diagnostic.code == Code::NotChecked => Severity::Unchecked,
        Bump::Major => Severity::Error,
        Bump::Minor | Bump::None => Severity::Note,
    };
    Finding {
        severity,
        section: Some(section),
        ..Finding::from(change.diagnostic.clone()).about(&change.subject)
    }
}

impl Verdict {
    fn new(name: &str, old: &[&Build], new: &[&Build], findings: &[(Change, Finding)]) -> Self {
        let standing = || findings.iter().filter(|(_, finding)| finding.waived.is_none());
        let needs = |audience: Audience| {
            let own =
                standing().filter(|(change, _)| change.audience.is_none_or(|own| own == audience));
            own.map(|(change, _)| change.needs).max().unwrap_or_default()
        };
        let (application, plugin) = (needs(Audience::Application), needs(Audience::Plugin));
        // Of mixed versions, the least favourable count.
        let old_version = old.iter().filter_map(|build| build.version.clone()).max();
        Self {
            library: name.to_owned(),
            lowest_version: old_version.as_ref().map(|old| application.max(plugin).after(old)),
            old_version,
            new_version: new.iter().map(|build| build.version.clone()).min().flatten(),
            application,
            plugin,
            needs: application.max(plugin),
            complete: standing().all(|(_, finding)| finding.severity != Severity::Unchecked),
            types_compared: old
                .iter()
                .chain(new)
                .all(|build| build.evidence == Evidence::Types || build.version.is_some()),
        }
    }

    /// Whether the versions cover the change, if there are versions.
    fn is_covered(&self) -> Option<bool> {
        Some(self.needs.is_covered(self.old_version.as_ref()?, self.new_version.as_ref()?))
    }

    fn refusal(&self) -> Option<Diagnostic> {
        let (old, new) = self.old_version.as_ref().zip(self.new_version.as_ref())?;
        let change = if self.needs == Bump::Major { "a breaking change" } else { "an addition" };
        let message =
            format!("{} goes from {old} to {new}, which does not cover {change}", self.library);
        let help =
            format!("set its version to {}, or undo or waive the change", self.needs.after(old));
        (!self.is_covered()?).then(|| Diagnostic::new(Code::VersionTooLow, message).help(help))
    }

    fn summary(&self, builds: usize) -> String {
        let state = |bump: Bump| match bump {
            Bump::Major => "broken",
            _ if !self.complete => "not fully checked",
            Bump::Minor => "extended",
            Bump::None => "compatible",
        };
        let versions = self.old_version.as_ref().zip(self.new_version.as_ref());
        let versions = versions.map(|(old, new)| format!(" {old} -> {new}")).unwrap_or_default();
        let at_least = self.lowest_version.as_ref().map(|version| format!(" ({version} or later)"));
        let bump = match self.needs {
            Bump::Major => format!("needs a major bump{}", at_least.unwrap_or_default()),
            _ if !self.complete => "the bump that it needs is unknown".to_owned(),
            Bump::Minor => format!("needs a minor bump{}", at_least.unwrap_or_default()),
            Bump::None => "needs no bump".to_owned(),
        };
        let (name, builds) = (&self.library, count(builds, "build"));
        format!(
            "{name}{versions}, {builds}: application ABI {}, plugin ABI {}; {bump}",
            state(self.application),
            state(self.plugin)
        )
    }
}
