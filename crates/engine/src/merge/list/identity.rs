//! What makes two elements of a list the same one.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHashSet, FxHasher};

use crate::doc::{Map, Node, Segment, Text};
use crate::merge::guide::Guide;

#[derive(Clone, Debug, Default)]
pub struct Identity {
    /// With none, an element is known by its whole value.
    pub keys: Vec<Key>,
    /// The keys are declared, so that the API server refuses a repeat. Natural keys are not.
    pub is_unique: bool,
    /// A port is also known by its name.
    pub is_ports: bool,
    /// Entries may refer to earlier ones, and the last of one name wins.
    pub is_env: bool,
}

#[derive(Clone, Debug, Hash)]
pub struct Key {
    /// A field, or a dotted path to one.
    pub name: Text,
    pub default: Option<Text>,
}

impl Key {
    pub fn new(name: &str, item: Guide<'_>) -> Self {
        Self {
            name: name.into(),
            default: item.default_of(name).map(comparable),
        }
    }

    pub fn node<'n>(&self, element: &'n Node) -> Option<&'n Node> {
        let node = element.get_dotted(&self.name)?;
        // The API server defaults an empty string as it does an absent one.
        (!node.is_null() && (self.default.is_none() || node.as_str() != Some(""))).then_some(node)
    }

    pub fn given(&self, element: &Node) -> Option<Text> {
        self.node(element).map(comparable)
    }

    pub fn effective(&self, element: &Node) -> Option<Text> {
        self.given(element).or_else(|| self.default.clone())
    }
}

/// As text, so that a port typed `"80"` is port 80.
pub fn comparable(node: &Node) -> Text {
    node.to_text().unwrap_or_else(|| node.to_string().into())
}

impl Identity {
    /// The identity that a schema or the user gives the list `field`.
    pub fn declared(field: &str, keys: &[Text], list: Guide<'_>) -> Self {
        let is_number = |key: &Text| matches!(key.as_str(), "port" | "containerPort");
        Self {
            is_unique: true,
            is_ports: (field == "ports" || field.ends_with("Ports")) && keys.iter().any(is_number),
            is_env: field == "env" && keys == ["name"],
            ..Self::natural(keys.iter().map(Text::as_str), list)
        }
    }

    pub fn natural<'k>(keys: impl IntoIterator<Item = &'k str>, list: Guide<'_>) -> Self {
        Self {
            keys: keys
                .into_iter()
                .map(|key| Key::new(key, list.item()))
                .collect(),
            ..Self::default()
        }
    }

    pub fn without_names(&self) -> Self {
        Self {
            is_ports: false,
            ..self.clone()
        }
    }

    /// `None` for an element that gives no key.
    pub fn of(&self, element: &Node) -> Option<Vec<Option<Text>>> {
        if self.keys.is_empty() {
            return Some(vec![Some(comparable(element))]);
        }
        self.identifies(element)
            .then(|| self.keys.iter().map(|key| key.effective(element)).collect())
    }

    /// The same for two elements with the same keys.
    pub fn hash(&self, element: &Node) -> u64 {
        let mut hasher = FxHasher::default();
        for key in &self.keys {
            match key.node(element) {
                Some(node) => node.scalar_text().as_deref().hash(&mut hasher),
                None => key.default.as_deref().hash(&mut hasher),
            }
        }
        hasher.finish()
    }

    /// The hash of each element, if no two have the same. That spares most lists the real test.
    pub fn distinct_hashes<'n>(
        &self,
        elements: impl Iterator<Item = &'n Node>,
    ) -> Option<Vec<u64>> {
        (!self.keys.is_empty()).then_some(())?;
        let hashes = Vec::from_iter(elements.map(|it| self.hash(it)));
        let are_distinct = if hashes.len() <= Map::SCAN_LIMIT {
            (1..hashes.len()).all(|count| !hashes[..count].contains(&hashes[count]))
        } else {
            let mut seen = FxHashSet::with_capacity_and_hasher(hashes.len(), FxBuildHasher);
            hashes.iter().all(|it| seen.insert(*it))
        };
        are_distinct.then_some(hashes)
    }

    pub fn given_keys(&self, element: &Node) -> Vec<Key> {
        let given = self.keys.iter().filter(|key| key.node(element).is_some());
        given.cloned().collect()
    }

    pub fn is_given(&self, element: &Node) -> bool {
        self.keys.iter().any(|key| key.node(element).is_some())
    }

    /// Whether the element gives a key, or needs none because each has a default.
    pub fn identifies(&self, element: &Node) -> bool {
        self.is_given(element)
            || self.is_unique && element.as_map().is_some() && self.has_required_keys(element)
    }

    /// The fields by which a patch picks an element.
    pub fn selecting_fields(&self) -> impl Iterator<Item = &str> {
        let keys = self.keys.iter().map(|key| key.name.as_str());
        keys.chain(self.is_ports.then_some("name"))
    }

    pub fn is_fully_given(&self, element: &Node) -> bool {
        self.keys.iter().all(|key| key.node(element).is_some())
    }

    /// Whether the element gives all the keys that have no default, as a port does its number.
    pub fn has_required_keys(&self, element: &Node) -> bool {
        self.keys
            .iter()
            .all(|key| key.default.is_some() || key.node(element).is_some())
    }

    /// The element as a step of a path.
    pub fn segment(&self, element: &Node, position: usize) -> Segment {
        let scalar = |key: &Key| Some((key.name.clone(), key.node(element)?.to_text()?));
        let fields: Vec<_> = self.keys.iter().filter_map(scalar).collect();
        if fields.is_empty() {
            Segment::Index(position)
        } else {
            Segment::Select(fields)
        }
    }

    /// The fields that tell the element from others, for messages.
    pub fn summary(&self, element: &Node) -> Node {
        let is_telling = |field: &str| {
            field == "name"
                || self
                    .keys
                    .iter()
                    .any(|key| key.name.split('.').next() == Some(field))
        };
        let entries = element
            .entries()
            .iter()
            .filter(|entry| is_telling(&entry.key));
        let summary = Node::map(entries.cloned().collect(), element.origin);
        if summary.fields().next().is_some() {
            summary
        } else {
            element.clone()
        }
    }
}
