//! The CSV file of configurations.
//!
//! It is read as spreadsheets write it: in UTF-8 or UTF-16, with any line ending, with commas,
//! semicolons or tabs, and under a title. Every row with anything in it is either built or an
//! error.

use devrt_db_format::columns::{Configuration, Schema};
use devrt_db_format::manifest::Manifest;
use devrt_diagnostic::{Code, Diagnostic, Error, Result, list};
use devrt_toolchain::files;
use std::collections::BTreeMap;
use std::path::Path;

const MAX_SIZE: usize = 16 << 20;
const MAX_CONFIGURATIONS: usize = 100_000;
/// Only the first few are shown, and a file that is no table has one on every line.
const MAX_ERRORS: usize = 1000;
/// How far down the headings may be.
const MAX_TITLE_LINES: usize = 100;
const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

/// What a CSV file asks for.
pub struct Table {
    /// Its distinct configurations, in their own order and not the file's.
    pub rows: Vec<Row>,
    /// What the user may not expect.
    pub notes: Vec<String>,
}

/// One configuration.
pub struct Row {
    /// Its values.
    pub configuration: Configuration,
    /// The name of its device function.
    pub function: String,
    /// The file and line that first ask for it.
    pub place: String,
}

/// A line that is not blank.
struct Record {
    place: String,
    cells: Vec<String>,
}

impl Table {
    /// Reads a file, and reports all its faulty rows at once.
    pub fn read(path: &Path, manifest: &Manifest) -> Result<Self> {
        Self::parse(&path.display().to_string(), &files::read(path)?, manifest)
    }

    fn parse(file: &str, bytes: &[u8], manifest: &Manifest) -> Result<Self> {
        if bytes.len() > MAX_SIZE {
            return Err(bad(file, "it is larger than 16 MiB").into());
        }
        let schema = &manifest.schema;
        let records = records(file, &encoding_rs::UTF_8.decode(bytes).0, schema)?;
        let is_header = |record: &Record| record.cells.iter().any(|cell| schema.find(cell).is_ok());
        let start = records.iter().take(MAX_TITLE_LINES).position(is_header).unwrap_or(0);
        let (titles, [header, records @ ..]) = records.split_at(start) else {
            return Err(bad(file, "it is empty").into());
        };
        let positions = positions(header, schema)?;
        // Sorting a sheet can move its headings down among its rows.
        if let Some(row) = titles.iter().find(|title| title.has_a_value(&positions, schema)) {
            let cause =
                format!("it looks like a row, but is above the headings of {}", header.place);
            return Err(bad(&row.place, cause).help("move the headings to the top").into());
        }

        let (mut rows, mut notes, mut errors) = (BTreeMap::new(), Vec::new(), Vec::new());
        for record in records {
            let configurations = record.resolve(&positions, schema);
            let configurations = configurations.map_err(|error| errors.push(error));
            let (configurations, place) = (configurations.unwrap_or_default(), &record.place);
            for name in Configuration::differences(&configurations) {
                notes.push(format!("{place}: {name} is empty, so each {name} is built"));
            }
            for configuration in configurations {
                let values = configuration.settings().iter().map(|(_, value)| format!("_{value}"));
                let function = manifest.code.name.to_string() + &values.collect::<String>();
                match rows.get(&function) {
                    Some(Row { configuration: first, place: earlier, .. })
                        if *first == configuration =>
                    {
                        notes.push(format!("{place}: it repeats {earlier}"));
                    }
                    Some(Row { place: earlier, .. }) => {
                        errors.push(bad(
                            place,
                            format!("its function and that of {earlier} are both {function}"),
                        ));
                    }
                    None => drop(rows.insert(
                        function.clone(),
                        Row { configuration, function, place: place.clone() },
                    )),
                }
            }
            if rows.len() > MAX_CONFIGURATIONS {
                return Err(
                    bad(file, format!("it has over {MAX_CONFIGURATIONS} configurations")).into()
                );
            } else if errors.len() >= MAX_ERRORS {
                break;
            }
        }
        Error::check(errors)?;
        if rows.is_empty() {
            return Err(bad(file, "it has no rows below its header").into());
        }
        let mut rows: Vec<Row> = rows.into_values().collect();
        rows.sort_by(|a, b| a.configuration.cmp(&b.configuration));
        Ok(Self { rows, notes })
    }
}

impl Record {
    fn cell(&self, position: usize) -> String {
        format!("{}, column {}", self.place, position + 1)
    }

    fn has_a_value(&self, positions: &[Option<usize>], schema: &Schema) -> bool {
        let mut columns = schema.columns().iter().zip(positions);
        columns.any(|(column, at)| {
            at.and_then(|at| self.cells.get(at)).is_some_and(|cell| column.takes(cell))
        })
    }

    fn resolve(
        &self,
        positions: &[Option<usize>],
        schema: &Schema,
    ) -> Result<Vec<Configuration>, Diagnostic> {
        let is_stray = |at: &usize| !self.cells[*at].is_empty() && !positions.contains(&Some(*at));
        if let Some(position) = (0..self.cells.len()).find(is_stray) {
            return Err(bad(self.cell(position), "this cell's column has no heading"));
        }
        let text = |position: &Option<usize>| {
            position.and_then(|at| self.cells.get(at)).map_or("", String::as_str)
        };
        let cells: Vec<&str> = positions.iter().map(text).collect();
        schema.resolve(&cells).map_err(|objection| match positions[objection.column] {
            Some(position) => objection.at(self.cell(position)),
            None => objection.at(&self.place),
        })
    }
}

fn records(file: &str, text: &str, schema: &Schema) -> Result<Vec<Record>> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // No heading has a separator in it, so the first one on their line is the file's.
    let is_header =
        |line: &&str| line.split(SEPARATORS).any(|cell| schema.find(unquoted(cell.trim())).is_ok());
    let mut lines = text.lines().filter(|line| !line.trim().is_empty()).take(MAX_TITLE_LINES);
    let header = lines.find(is_header).unwrap_or(&text);
    let separator = header.chars().find(|c| SEPARATORS.contains(c)).unwrap_or(',');

    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).delimiter(separator as u8);
    let mut records = Vec::new();
    for record in reader.from_reader(text.as_bytes()).into_records() {
        let record = record.map_err(|cause| bad(file, cause))?;
        // A record's position is that of the empty lines before it.
        let line = record.position().map_or(0, |start| {
            let rest = text.bytes().skip(start.byte() as usize);
            start.line() as usize + rest.take_while(|&byte| byte == b'\n').count()
        });
        let cells = record.iter().map(|cell| unquoted(cell.trim()).to_owned());
        let record = Record { place: format!("{file}, line {line}"), cells: cells.collect() };
        records.extend(record.cells.iter().any(|cell| !cell.is_empty()).then_some(record));
    }
    Ok(records)
}

/// After a space, the CSV reader takes a quote for text.
fn unquoted(cell: &str) -> &str {
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(cell, str::trim)
}

/// For each of the schema's columns, where the file has it.
fn positions(header: &Record, schema: &Schema) -> Result<Vec<Option<usize>>> {
    let (mut positions, mut errors) = (vec![None; schema.columns().len()], Vec::new());
    for (position, heading) in header.cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty())
    {
        let cause = match schema.find(heading).map(|column| positions[column].replace(position)) {
            Ok(None) => continue,
            Ok(Some(earlier)) => format!("{heading} repeats column {}", earlier + 1),
            Err(cause) => cause,
        };
        errors.push(bad(header.cell(position), cause));
    }
    if positions.iter().all(Option::is_none) {
        errors.truncate(1);
        errors = errors
            .into_iter()
            .map(|error| error.help("start the file with the line of headings"))
            .collect();
    }
    Error::check(errors)?;
    let columns = schema.columns().iter().zip(&positions);
    let missing = columns.filter(|(column, at)| at.is_none() && column.defaults().is_empty());
    match list(missing.map(|(column, _)| &column.name)) {
        names if names.is_empty() => Ok(positions),
        names => Err(bad(&header.place, format!("the headings lack {names}")).into()),
    }
}

fn bad(place: impl std::fmt::Display, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(Code::BadConfiguration, format!("{place}: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "size,direction,exec_op\n8,fft_direction::forward,Block\n16,,Thread\n";
    const FUNCTIONS: [&str; 3] = [
        "fft_8_block_c2c_forward_float_normal_0",
        "fft_16_thread_c2c_forward_float_normal_0",
        "fft_16_thread_c2c_inverse_float_normal_0",
    ];

    fn parse(bytes: impl AsRef<[u8]>) -> Result<Table> {
        Table::parse("t.csv", bytes.as_ref(), &Manifest::open(None).unwrap())
    }

    #[test]
    fn files_from_spreadsheets_read_the_same() {
        let texts = [
            format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
            CLEAN.replace('\n', "\r"),
            format!("Sizes, for the solver\n\n{}", CLEAN.replace(',', ";")),
            CLEAN.replace(',', "\t"),
            CLEAN.replace('\n', ",,\n,,,,\n\n").replace(',', " , "),
            format!("sep=;\n{}", CLEAN.replace(',', ";").replace('8', "8,00")),
            "Execution Type, \"SIZE\",direction\nthread,16\n\"block\",8.0,FORWARD".to_owned(),
        ];
        let utf16 = texts[0].encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
            let table = parse(bytes).unwrap();
            assert_eq!(table.rows.iter().map(|row| &row.function).collect::<Vec<_>>(), FUNCTIONS);
            assert!(matches!(&table.notes[..], [note] if note.contains("each direction is built")));
        }
    }

    #[test]
    fn an_error_gives_the_line_and_the_column() {
        for (old, new, expected) in [
            ("direction,", "dir,", "line 1, column 2: \"dir\" is not a column"),
            ("direction,", "execution_type,", "line 1, column 3: exec_op repeats column 2"),
            (",exec_op", "", "line 1: the headings lack exec_op"),
            ("16,", "\r\n\r\n16);f(,", "line 5, column 1: size is \"16);f(\""),
            ("16,", "\"16,", "line 3, column 1: size is"),
            (",Thread", "", "line 3, column 3: exec_op needs a value"),
            ("Block", "Block,,4", "line 2, column 5: this cell's column has no heading"),
            ("size,direction,exec_op", "My sizes", "start the file with the line of headings"),
            ("size,", "32,,Block\nsize,", "line 1: it looks like a row, but is above the headings"),
        ] {
            let error = parse(CLEAN.replacen(old, new, 1)).err().unwrap().to_string();
            assert!(error.contains("t.csv, ") && error.contains(expected), "{error}");
        }
    }

    #[test]
    fn no_row_of_a_mutated_file_is_dropped() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let mut bytes = CLEAN.as_bytes().to_vec();
            bytes[rng.usize(..CLEAN.len())] = rng.choice(*b",;\"\n\r\t 019.x\0\xff").unwrap();
            match parse(bytes) {
                Ok(table) => assert_eq!(table.rows.len(), FUNCTIONS.len()),
                Err(error) => assert_eq!(error.diagnostics()[0].code, Code::BadConfiguration),
            }
        }
    }
}
