//! The fields of a type. Those of a built-in one are read when a render first looks at them.

use std::fmt;
use std::sync::OnceLock;

use super::builtin;
use super::types::Field;

/// Sorted by name.
pub struct Fields {
    /// The name of the type in the built-in table.
    builtin: &'static str,
    read: OnceLock<Sorted>,
}

struct Sorted {
    fields: Vec<Field>,
    /// The [`mark`] of each field. None if they are too many to scan.
    marks: Vec<u32>,
}

const MOST_SCANNED: usize = 64;

impl Fields {
    pub(super) fn of_builtin(type_name: &'static str) -> Self {
        Self {
            builtin: type_name,
            read: OnceLock::new(),
        }
    }

    pub(super) fn named(&self, name: &str) -> Option<&Field> {
        let Sorted { fields, marks } = self.sorted();
        if fields.len() > MOST_SCANNED {
            let position = fields.binary_search_by(|it| it.name.as_str().cmp(name));
            return fields.get(position.ok()?);
        }
        let (wanted, mut all) = (mark(name), marks.iter().zip(fields));
        all.find_map(|(mark, field)| (*mark == wanted && field.name == name).then_some(field))
    }

    fn sorted(&self) -> &Sorted {
        self.read
            .get_or_init(|| Sorted::new(builtin::fields(self.builtin)))
    }
}

impl Sorted {
    fn new(mut fields: Vec<Field>) -> Self {
        fields.sort_by(|left, right| left.name.cmp(&right.name));
        let scanned = fields.iter().filter(|_| fields.len() <= MOST_SCANNED);
        let marks = scanned.map(|it| mark(&it.name)).collect();
        Self { fields, marks }
    }
}

/// Tells most names apart, and sooner than comparing them.
fn mark(name: &str) -> u32 {
    let first = name.bytes().next().unwrap_or_default();
    (name.len() as u32) << 8 | u32::from(first)
}

impl From<Vec<Field>> for Fields {
    fn from(fields: Vec<Field>) -> Self {
        Self {
            builtin: "",
            read: Sorted::new(fields).into(),
        }
    }
}

impl std::ops::Deref for Fields {
    type Target = [Field];

    fn deref(&self) -> &[Field] {
        &self.sorted().fields
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Debug for Fields {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(out)
    }
}
