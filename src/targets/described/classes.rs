//! The register classes and subregisters of a `target` form.

use itertools::Itertools;

use super::words::{clause, name, number, one_of};
use crate::lang::syntax::Sexp;
use crate::support::error::Error;

const MAX_FILES: usize = 7;
const CLASS_CLAUSES: [&str; 2] = ["includes", "parts"];

struct Class<'s> {
    name: &'s str,
    bits: i64,
    count: i64,
    /// The number of its register file.
    file: usize,
    /// These may name classes that come later.
    includes: &'s [Sexp],
    parts: &'s [Sexp],
}

#[derive(Default)]
pub(super) struct Classes<'s> {
    all: Vec<Class<'s>>,
    files: Vec<&'s str>,
    /// Each with its width and its offset.
    subregisters: Vec<(i64, i64, &'s str)>,
}

impl<'s> Classes<'s> {
    pub fn names(&self) -> impl Iterator<Item = &'s str> {
        self.all.iter().map(|class| class.name)
    }

    fn file(&mut self, form: &Sexp, word: &'s Sexp) -> Result<usize, Error> {
        let file = name(word)?;
        if let Some(number) = self.files.iter().position(|&each| each == file) {
            return Ok(number);
        }
        if self.files.len() == MAX_FILES {
            return Err(form.error(format!("a target has at most {MAX_FILES} files of registers")));
        }
        self.files.push(file);
        Ok(self.files.len() - 1)
    }

    /// A `registers` clause: a file with one class, and any within that.
    pub fn add_file(&mut self, form: &'s Sexp) -> Result<(), Error> {
        let [_, class, bits, count, includes @ ..] = form.items() else {
            return Err(form.error("expected `(registers CLASS BITS COUNT SUBCLASS...)`"));
        };
        let (bits, count) = (number(bits, 1..=128)?, number(count, 1..=1024)?);
        let file = self.file(form, class)?;
        self.all.push(Class { name: name(class)?, bits, count, file, includes, parts: &[] });
        // With a count of one, no register is narrowed to a subclass.
        for inner in includes {
            self.all.push(Class {
                name: name(inner)?,
                bits,
                count: 1,
                file,
                includes: &[],
                parts: &[],
            });
        }
        Ok(())
    }

    pub fn add_class(&mut self, form: &'s Sexp) -> Result<(), Error> {
        let [_, class, file, bits, count, clauses @ ..] = form.items() else {
            return Err(form.error("expected `(class NAME FILE BITS COUNT CLAUSE...)`"));
        };
        let (bits, count) = (number(bits, 1..=128)?, number(count, 1..=1024)?);
        let file = self.file(form, file)?;
        let mut class = Class { name: name(class)?, bits, count, file, includes: &[], parts: &[] };
        for each in clauses {
            match clause(each, &CLASS_CLAUSES)? {
                ("includes", classes) => class.includes = classes,
                (_, parts) => class.parts = parts,
            }
        }
        self.all.push(class);
        Ok(())
    }

    pub fn add_subregister(&mut self, form: &'s Sexp) -> Result<(), Error> {
        let [index, offset, bits] = form.arguments("(subregister NAME OFFSET BITS)")?;
        self.subregisters.push((number(bits, 1..=128)?, number(offset, 0..=127)?, name(index)?));
        self.subregisters.sort_unstable();
        Ok(())
    }

    /// As the tables have them.
    pub fn records(&self) -> Result<Vec<String>, Error> {
        let classes = self.names().collect_vec();
        let indices = self.subregisters.iter().map(|each| each.2).collect_vec();
        let position = |word: &Sexp, what, known: &[&str]| {
            let found = one_of(word, what, known)?;
            Ok::<_, Error>(known.iter().take_while(|&&each| each != found).count())
        };
        let subregister =
            |(bits, offset, name): &(_, _, _)| format!("subreg {name} {offset} {bits}");
        let mut records = self.subregisters.iter().map(subregister).collect_vec();
        for (own, Class { name, bits, count, file, includes, parts }) in self.all.iter().enumerate()
        {
            let inner: Vec<_> =
                includes.iter().map(|it| position(it, "class", &classes)).try_collect()?;
            let within = inner.into_iter().chain([own]).sorted().dedup().join(",");
            let mut record = format!("class {name} {bits} {} {count} {within}", 1 << file);
            for part in *parts {
                let Some([index, class]) = part.list() else {
                    return Err(part.error("expected `(SUBREGISTER CLASS)`"));
                };
                let index = position(index, "subregister", &indices)?;
                record += &format!(" {}:{index}", position(class, "class", &classes)?);
            }
            records.push(record);
        }
        Ok(records)
    }
}
