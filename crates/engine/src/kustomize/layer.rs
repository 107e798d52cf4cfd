//! One kustomization or Overlay with all its files read, and what comes of it.

use super::build_metadata::BuildMetadata;
use super::fields::invalid;
use super::generate::Generated;
use super::order::Order;
use super::resource::Objects;
use super::rules::Rules;
use super::set::Resources;
use super::shared::Shared;
use super::transform::{Run, Transform};
use super::vars::{self, Var};
use crate::doc::{Origin, Session, Text};
use crate::merge;
use crate::schema::Schemas;

/// The fields are in the order in which they take effect.
#[derive(Default)]
pub struct Layer {
    pub(super) is_component: bool,
    /// It stands for a directory with no kustomization.
    pub(super) is_scanned: bool,
    pub parts: Vec<Part>,
    pub(super) rules: Rules,
    pub(super) generated: Vec<Generated>,
    pub components: Vec<Layer>,
    pub(super) steps: Vec<Step>,
    pub(super) validators: Vec<(Origin, Step)>,
    pub(super) vars: Vec<Var>,
    /// Only the outermost layer's counts.
    pub output: Output,
}

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub(super) order: Order,
    pub(super) metadata: BuildMetadata,
}

/// An entry of `resources` or `bases`.
pub enum Part {
    Objects(Objects),
    Layer(Box<Layer>),
}

pub(super) struct Step {
    pub transform: Box<dyn Transform>,
    /// Its entry in the annotation that lists transformations. Empty unless that is asked for.
    pub provenance: Text,
}

/// What a layer hands to the one around it.
#[derive(Default)]
pub struct Built {
    layer: usize,
    pub(super) resources: Resources,
    pub(super) rules: Rules,
    pub(super) vars: Vec<Var>,
}

impl Part {
    /// Whether this is a directory in which no manifest and no kustomization was found.
    pub(super) fn is_bare_directory(&self) -> bool {
        matches!(self, Self::Layer(layer) if layer.is_scanned && layer.parts.iter().all(Self::is_bare_directory))
    }

    pub(super) fn is_component(&self) -> bool {
        matches!(self, Self::Layer(layer) if layer.is_component)
    }
}

impl From<Layer> for Part {
    fn from(layer: Layer) -> Self {
        Self::Layer(Box::new(layer))
    }
}

impl Layer {
    /// A layer that adds nothing to its parts, and is sorted as the first one asks.
    pub fn around(parts: Vec<Part>) -> Self {
        let output = match parts.first() {
            Some(Part::Layer(first)) => first.output.clone(),
            _ => Output::default(),
        };
        Self {
            parts,
            output,
            ..Self::default()
        }
    }

    pub fn add_step(&mut self, transform: impl Transform + 'static) {
        self.steps.push(Step {
            transform: Box::new(transform),
            provenance: Text::default(),
        });
    }

    pub fn evaluate(
        self,
        shared: &mut Shared,
        schemas: &mut Schemas,
        session: &mut Session,
    ) -> Built {
        self.evaluate_within(None, shared, schemas, session)
    }

    fn evaluate_within(
        self,
        outer: Option<usize>,
        shared: &mut Shared,
        schemas: &mut Schemas,
        session: &mut Session,
    ) -> Built {
        let mut built = Built {
            layer: shared.number_layer(outer),
            ..Built::default()
        };
        self.extend(&mut built, shared, schemas, session);
        built
    }

    /// A component starts from what its parent has so far; any other layer from nothing.
    fn extend(
        self,
        built: &mut Built,
        shared: &mut Shared,
        schemas: &mut Schemas,
        session: &mut Session,
    ) {
        for part in self.parts {
            let objects = match part {
                Part::Objects(mut objects) => {
                    objects.iter_mut().for_each(|it| it.layer = built.layer);
                    objects
                }
                Part::Layer(layer) => {
                    let inner = layer.evaluate_within(Some(built.layer), shared, schemas, session);
                    built.rules.extend(inner.rules);
                    built.vars.extend(inner.vars);
                    inner.resources.into_vec()
                }
            };
            built.resources.extend(objects);
        }
        built.resources.check_unique(None, session);
        built.rules.extend(self.rules);
        for generated in self.generated {
            generated
                .in_layer(built.layer)
                .add_to(&mut built.resources, shared, schemas, session);
        }
        for component in self.components {
            component.extend(built, shared, schemas, session);
            built.rules.settle();
        }

        let mut patches = merge::Layer::default();
        patches.is_component = self.is_component;
        let mut run = Run {
            rules: &built.rules,
            shared,
            schemas,
            session,
            patches,
        };
        for step in self.steps {
            step.transform.apply(&mut built.resources, &mut run);
            if !step.provenance.is_empty() {
                built
                    .resources
                    .iter_mut()
                    .for_each(|it| it.transformations += &step.provenance);
            }
        }
        built.resources.check_unique(None, run.session);
        for (at, validator) in self.validators {
            if !run.session.may_look(built.resources.iter().count(), at) {
                break;
            }
            let mut copy = built.resources.clone();
            validator.transform.apply(&mut copy, &mut run);
            if !copy
                .iter()
                .map(|it| &it.1.node)
                .eq(built.resources.iter().map(|it| &it.1.node))
            {
                let conflict = invalid(at, "this validator changes objects");
                run.session
                    .report(conflict.with_hint("list it under `transformers`"));
            }
        }
        vars::bind(&self.vars, &mut built.resources, session);
        built.vars.extend(self.vars);
    }
}
