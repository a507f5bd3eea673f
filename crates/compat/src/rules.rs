//! Compares one build of a library with the build that takes its place.

use crate::baseline::{Build, Evidence, Export};
use crate::change::Change;
use crate::layouts;
use crate::version::Bump;
use devrt_abi::digest::Audience;
use devrt_abi::module::Module;
use devrt_abi::provenance::{self, Subject};
use devrt_abi::structure;
use devrt_diagnostic::{Code, Diagnostic};
use devrt_target::Isa;

/// What the linker's messages call the two sides.
const CALLER: &str = "code built against the old release";
const OLD: &str = "the old release";
const NEW: &str = "the new one";

/// Every difference between two builds.
pub(crate) fn compare(old: &Build, new: &Build) -> Vec<Change> {
    let mut changes = Vec::from_iter(compiler(old, new));
    changes.extend(isa_version(old, new));
    changes.extend(module_properties(old, new));
    changes.extend(blind_spot(old, new));
    // Machine code does not say what is discardable, so its symbols are not those of its bitcode.
    if (old.evidence == Evidence::Names) != (new.evidence == Evidence::Names) {
        return changes;
    }
    for name in new.imports.difference(&old.imports) {
        let message = format!("the program must now define {name}");
        changes.push(Change::new(name, Code::ImportAdded, message).facing(Audience::Application));
    }

    // Another compiler major changes nearly every body, and another reader every hash.
    let same_tools =
        old.major() == new.major() && old.reader == new.reader && old.target == new.target;
    let mut intact: [Vec<&str>; 2] = Default::default();
    for (name, before) in &old.symbols {
        let audience = audience(name, before);
        let Some(after) = new.symbols.get(name) else {
            changes.push(
                Change::new(name, Code::SymbolRemoved, format!("{name} has been removed"))
                    .facing(audience),
            );
            continue;
        };
        let mut found = Vec::from_iter(structure_of(name, before, after));
        if found.is_empty() {
            intact[audience as usize].push(name);
        }
        found.extend(meaning(name, before, after));
        if found.is_empty()
            && same_tools
            && (before.body != after.body || before.align != after.align)
        {
            let message = format!("{name} is compatible, but changed");
            found.push(Change::new(name, Code::BodyChanged, message).needing(Bump::None));
        }
        changes.extend(found.into_iter().map(|change| change.facing(audience)));
    }
    for (name, added) in new.symbols.iter().filter(|(name, _)| !old.symbols.contains_key(*name)) {
        let change = Change::new(name, Code::Added, format!("{name} has been added"));
        changes.push(change.needing(Bump::Minor).facing(audience(name, added)));
    }
    for audience in [Audience::Application, Audience::Plugin] {
        changes.extend(layouts::compare(old, new, &intact[audience as usize], audience));
    }
    changes
}

fn audience(name: &str, export: &Export) -> Audience {
    export.variable.as_ref().map_or(Audience::Application, |_| Audience::of_variable(name))
}

fn compiler(old: &Build, new: &Build) -> Option<Change> {
    let (before, after) = old.made_by().zip(new.made_by())?;
    let name = new.name();
    let (code, consequence) = if new.is_bound() {
        let clue = provenance::Evidence::stated(after.clone(), "its baseline");
        provenance::check_compiler(&name, Subject::Runtime, &[clue], &before).err()?;
        (
            Code::CompilerMismatch,
            "calls and shared data change their meaning between majors, under the same signatures",
        )
    } else if after.major() > before.major() {
        (Code::BitcodeTooNew, "the older LLVM cannot read its bitcode")
    } else {
        return None;
    };
    let message = format!("{name} was built by {before}, and is now built by {after}");
    Some(Change::of(name, Diagnostic::new(code, message).note(consequence)))
}

fn isa_version(old: &Build, new: &Build) -> Option<Change> {
    let (before, after) = old.isa_version.zip(new.isa_version)?;
    let message = if Isa::of_triple(&new.triple) == Some(Isa::Amdgcn) {
        (before != after)
            .then(|| format!("the code-object version was {before}, and is now {after}"))?
    } else {
        let [before, after] =
            (before < after).then_some([before, after])?.map(|v| format!("{}.{}", v / 10, v % 10));
        format!("the PTX version was {before}, and is now {after}")
    };
    Some(Change::new("isa-version", Code::IsaVersionChanged, message))
}

fn module_properties(old: &Build, new: &Build) -> Vec<Change> {
    let compare = |subject: &str, part: &dyn Fn(&Build) -> Module| {
        let refusals = structure::check_modules((OLD, &part(old)), (NEW, &part(new)));
        Vec::from_iter(
            refusals
                .into_iter()
                .map(|found| Change::of(subject, Diagnostic { help: None, ..found })),
        )
    };
    let mut changes = compare("data-layout", &|build| Module {
        data_layout: build.data_layout.clone(),
        ..Module::default()
    });
    // The code-object version is reported as the ISA's.
    for key in old.flags.keys().filter(|key| !key.ends_with("_code_object_version")) {
        changes.extend(compare(key, &|build| Module {
            flags: Vec::from_iter(build.flags.get(key).map(|value| (key.clone(), value.clone()))),
            ..Module::default()
        }));
    }
    changes
}

/// What one build shows and the other does not, unless their stamps vouch for it.
fn blind_spot(old: &Build, new: &Build) -> Option<Change> {
    let (least, most) = (old.evidence.min(new.evidence), old.evidence.max(new.evidence));
    let side = if old.evidence == least { "old" } else { "new" };
    let (lacks, help) = match least {
        _ if old.digests.is_some() && old.digests == new.digests => return None,
        Evidence::Names => (
            "is machine code, which has no signatures",
            "compare the bitcode; `devrt build` writes it beside the archive",
        ),
        Evidence::Signatures
            if most == Evidence::Types && old.version.is_some() == new.version.is_some() =>
        {
            ("has no record of its types", "build it again with `devrt build`")
        }
        _ => return None,
    };
    let message = format!("the {side} release of {} {lacks}", new.name());
    Some(
        Change::of(new.name(), Diagnostic::new(Code::NotChecked, message).help(help))
            .needing(Bump::None),
    )
}

/// The first way in which a symbol no longer is what its users were compiled for.
fn structure_of(name: &str, old: &Export, new: &Export) -> Option<Change> {
    let noun = |export: &Export| match export {
        Export { function: None, .. } => "a variable",
        Export { kernel: true, .. } => "a kernel",
        _ => "a function",
    };
    let typed = |export: &Export| export.body.is_some();
    let differs = |code: Code, was: String, is: String| {
        (was != is).then(|| Change::new(name, code, format!("{name} was {was}, and is now {is}")))
    };
    if old.function.is_some() != new.function.is_some()
        || (typed(old) && typed(new) && old.kernel != new.kernel)
    {
        return differs(Code::SignatureMismatch, noun(old).into(), noun(new).into());
    }
    if let Err(refusal) = structure::check_use(name, (CALLER, &old.kind()), (NEW, &new.kind())) {
        return Some(Change::of(name, Diagnostic { help: None, ..refusal }));
    }
    // The rest is what a link cannot tell from a loose declaration, and so lets pass.
    let layout = |describe: fn(&Export) -> String| {
        differs(Code::LayoutMismatch, describe(old), describe(new))
    };
    let size = layout(|export| format!("{} bytes", export.size.unwrap_or(0)));
    if !typed(old) || !typed(new) {
        return size;
    }
    // Clang shapes a variable's IR type after its value, so the declared type is the better
    // witness.
    let undeclared = old.declared.is_empty() || new.declared.is_empty();
    let widened = |export: &Export| format!("called with [{}]", export.extends.join(", "));
    size.or_else(|| layout(|export| format!("in address space {}", export.space)))
        .or_else(|| {
            layout(|export| format!("`{}`", export.variable.as_deref().unwrap_or_default()))
                .filter(|_| undeclared)
        })
        .or_else(|| {
            layout(|export| format!("aligned to {} bytes", export.align))
                .filter(|_| (1..old.align).contains(&new.align))
        })
        .or_else(|| {
            layout(|export| if export.constant { "constant" } else { "writable" }.into())
                .filter(|_| new.constant)
        })
        .or_else(|| differs(Code::SignatureMismatch, widened(old), widened(new)))
        .or_else(|| {
            let message = format!("{name} is now hidden from the host");
            (new.hidden && !old.hidden).then(|| Change::new(name, Code::SymbolRemoved, message))
        })
}

fn meaning(name: &str, old: &Export, new: &Export) -> Option<Change> {
    let now = new.meaning.as_ref().filter(|_| old.meaning != new.meaning && old.body.is_some())?;
    let found = Diagnostic::new(Code::MeaningChanged, format!("the meaning of {name} has changed"));
    let found = old.meaning.iter().fold(found, |found, was| found.note(format!("was: {was}")));
    Some(Change::of(name, found.note(format!("now: {now}"))))
}
