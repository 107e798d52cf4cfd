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
    /// A hash table of their positions, from 1. Empty if they are too many for it.
    slots: Vec<u8>,
}

const MOST_HASHED: usize = 64;

impl Fields {
    pub(super) fn of_builtin(type_name: &'static str) -> Self {
        Self {
            builtin: type_name,
            read: OnceLock::new(),
        }
    }

    pub(super) fn named(&self, name: &str) -> Option<&Field> {
        let Sorted { fields, slots } = self.sorted();
        if slots.is_empty() {
            let position = fields.binary_search_by(|it| it.name.as_str().cmp(name));
            return fields.get(position.ok()?);
        }
        let positions = probes(name, slots.len()).map_while(|it| slots[it].checked_sub(1));
        positions
            .map(|it| &fields[usize::from(it)])
            .find(|it| it.name == name)
    }

    fn sorted(&self) -> &Sorted {
        self.read
            .get_or_init(|| Sorted::new(builtin::fields(self.builtin)))
    }
}

impl Sorted {
    fn new(mut fields: Vec<Field>) -> Self {
        fields.sort_by(|left, right| left.name.cmp(&right.name));
        let mut slots = Vec::new();
        if (1..=MOST_HASHED).contains(&fields.len()) {
            slots.resize((2 * fields.len()).next_power_of_two(), 0);
            for (position, field) in (1..).zip(&fields) {
                if let Some(free) = probes(&field.name, slots.len()).find(|it| slots[*it] == 0) {
                    slots[free] = position;
                }
            }
        }
        Self { fields, slots }
    }
}

/// The slots in which a name may be, of a `count` that is a power of two.
fn probes(name: &str, count: usize) -> impl Iterator<Item = usize> + use<> {
    let first = usize::from(name.bytes().next().unwrap_or_default());
    let start = first * 5 + name.len();
    (start..start + count).map(move |it| it & (count - 1))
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
