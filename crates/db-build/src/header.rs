//! `lto_database.hpp.inc`: a class template with a specialization for each row.

use crate::table::Row;
use devrt_db_format::columns::{Column, Value};
use devrt_db_format::manifest::Manifest;
use semver::Version;

/// The part that is the same for every manifest.
const PRELUDE: &str = include_str!("prelude.hpp.inc");

/// The header for `rows`. `cuda` is the toolkit that made their LTO-IR, if there is any.
pub(crate) fn text(manifest: &Manifest, rows: &[&Row], cuda: Option<&Version>) -> String {
    let (name, columns) = (&manifest.code.name, manifest.schema.columns());
    let enumerations = columns.iter().filter(|column| !column.values.is_empty()).map(|column| {
        let values: Vec<&str> = column.values.iter().map(|value| &**value).collect();
        format!("enum class {} {{ {} }};\n", column.name, values.join(", "))
    });
    format!(
        "// Written by `devrt db build`: the kernels of {name} {version}. Do not edit.

#pragma once

{toolkit}
{PRELUDE}
namespace devrt_db {{
namespace {name} {{

{enumerations}
template <{parameters}>
struct kernel {{
  static constexpr bool exists = false;
  template <class... Arguments> static DEVRT_DB_DEVICE void execute(Arguments...) {{
    static_assert(sizeof...(Arguments) + 1 == 0, \"no row of the CSV file has this configuration\");
  }}
}};

#if DEVRT_DB_OPENMP
#pragma omp begin declare target
#endif
{specializations}
#if DEVRT_DB_OPENMP
#pragma omp end declare target
#endif

}} // namespace {name}
}} // namespace devrt_db
",
        version = manifest.code.version,
        toolkit = toolkit_check(cuda),
        enumerations = enumerations.collect::<String>(),
        parameters = template_parameters(columns),
        specializations = rows.iter().map(|row| specialization(manifest, row)).collect::<String>(),
    )
}

/// NVIDIA promises that LTO-IR links only within its major, and only by a linker as new as it.
fn toolkit_check(cuda: Option<&Version>) -> String {
    match cuda {
        Some(Version { major, minor, .. }) => format!(
            "#if defined(__NVCC__) && (__CUDACC_VER_MAJOR__ != {major} || __CUDACC_VER_MINOR__ < {minor})
#error \"this LTO-IR is from CUDA {major}.{minor} and needs that or a later {major}.x; rebuild it with --cuda-path\"
#endif
"
        ),
        None => "#if defined(__NVCC__)\n#error \"these kernels were built without LTO-IR\"\n#endif\n".to_owned(),
    }
}

/// As in any template, only the last parameters can have defaults.
fn template_parameters(columns: &[Column]) -> String {
    let required = columns.iter().rposition(|column| column.defaults().len() != 1);
    let parameters = columns.iter().enumerate().map(|(index, column)| {
        let kind = match column {
            _ if column.is_integer() => "unsigned",
            _ if column.values.is_empty() => "class",
            _ => &column.name,
        };
        match column.defaults().first().filter(|_| Some(index) > required) {
            Some(default) => {
                format!("{kind} /* {} */ = {}", column.name, argument(column, default))
            }
            None => format!("{kind} /* {} */", column.name),
        }
    });
    parameters.collect::<Vec<_>>().join(",\n          ")
}

fn argument(column: &Column, value: &Value) -> String {
    if column.values.is_empty() { value.to_string() } else { format!("{}::{value}", column.name) }
}

fn specialization(manifest: &Manifest, row: &Row) -> String {
    let (settings, function) = (row.configuration.settings(), &row.function);
    let fill = |text: &str| {
        settings.iter().fold(text.to_owned(), |text, (name, value)| {
            text.replace(&format!("{{{name}}}"), &value.to_string())
        })
    };
    let columns = manifest.schema.columns().iter().zip(settings);
    let arguments: Vec<String> =
        columns.map(|(column, (_, value))| argument(column, value)).collect();
    let constants = manifest.code.constants.iter().map(|(name, expression)| {
        format!("  static constexpr auto {name} = {};\n", fill(expression))
    });
    format!(
        "
extern \"C\" DEVRT_DB_DEVICE void {function}({parameters});
template <> struct kernel<{arguments}> {{
{constants}  DEVRT_DB_MEMBERS({function})
}};
",
        parameters = fill(&manifest.code.parameters.as_deref().unwrap_or_default().join(", ")),
        arguments = arguments.join(", "),
        constants = constants.collect::<String>(),
    )
}
