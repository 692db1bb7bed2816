//! The index behind lists that are ordered by age. A *collection* is the rows of one region, and a
//! *facet* is an equality that a filter can ask for, such as `labels.team = data`.

use std::cmp::Reverse;
use std::ops::Bound::{self, Excluded, Included};
use std::sync::{Arc, OnceLock};

use imbl::{OrdMap, OrdSet};
use itertools::EitherOrBoth::{Both, Left, Right};
use itertools::Itertools;

use super::{Row, index_hash, index_hash_within};
use crate::api::filter::Filter;
use crate::api::names::last_segment;

/// The hash of a collection or a facet, and a row's serial. Hashes may collide, so lists apply their filter again.
type Place = (u64, Reverse<u64>);

/// One node of a tree.
const MAX_RECENT: usize = 15;

#[derive(Clone)]
pub struct ListIndex<R> {
    by_collection: OrdMap<Place, Arc<R>>,
    /// These name a row without holding it, so a change that keeps a facet costs nothing here.
    by_facet: OrdSet<Place>,
    /// The latest changes, which override the trees above and enter them together. A change to a
    /// tree copies a path through it, and a new row soon changes again.
    recent: OrdMap<Place, Arc<Listed<R>>>,
}

struct Listed<R> {
    row: Arc<R>,
    /// Worked out when they are first needed, by which time a new row has usually been replaced.
    facets: OnceLock<Facets>,
}

impl<R: Row> Listed<R> {
    fn facets(&self) -> &Facets {
        self.facets.get_or_init(|| Facets::of(&*self.row))
    }
}

/// A row's place under each of its facets, sorted so that they can be searched.
#[derive(Default)]
pub struct Facets(Vec<Place>);

impl<R> Default for ListIndex<R> {
    fn default() -> Self {
        Self { by_collection: OrdMap::new(), by_facet: OrdSet::new(), recent: OrdMap::new() }
    }
}

impl<R: Row> ListIndex<R> {
    pub fn insert(&mut self, row: &Arc<R>, facets: Option<Facets>) {
        let Some(place) = place_of(&**row) else { return };
        let facets = facets.map(OnceLock::from).unwrap_or_default();
        self.recent.insert(place, Listed { row: row.clone(), facets }.into());
        if self.recent.len() > MAX_RECENT {
            for (place, listed) in &std::mem::take(&mut self.recent) {
                let old = self.by_collection.insert(*place, listed.row.clone());
                self.replace_facets(old.as_deref(), listed.facets());
            }
        }
    }

    pub fn remove(&mut self, row: &R) {
        if let Some(place) = place_of(row) {
            self.recent.remove(&place);
            let old = self.by_collection.remove(&place);
            self.replace_facets(old.as_deref(), &Facets::default());
        }
    }

    pub fn has_place_of(&self, row: &R) -> bool {
        place_of(row)
            .is_some_and(|it| self.recent.contains_key(&it) || self.by_collection.contains_key(&it))
    }

    fn replace_facets(&mut self, old: Option<&R>, after: &Facets) {
        let before = old.map(Facets::of).unwrap_or_default();
        for place in before.0.iter().filter(|place| !after.has(place)) {
            self.by_facet.remove(place);
        }
        self.by_facet.extend(after.0.iter().filter(|place| !before.has(place)).copied());
    }

    /// The matching rows of `collection` that are older than `serial`, newest first. It follows the
    /// filter's rarest facet: the one that reaches furthest back in `sample` rows.
    pub fn older_than<'a, 'f>(
        &'a self,
        serial: u64,
        collection: &str,
        filter: &'f Filter<R>,
        sample: usize,
    ) -> impl Iterator<Item = &'a R> + use<'a, 'f, R> {
        let collection = index_hash(collection);
        let rest_of = move |facet: u64| -> (Bound<Place>, Bound<Place>) {
            (Excluded((facet, Reverse(serial))), Included((facet, Reverse(0))))
        };
        let reach = |facet: &u64| self.by_facet.range(rest_of(*facet)).nth(sample).map(|it| it.1.0);
        let facets = filter.facets().map(|facet| index_hash_within(collection, facet));
        let facet = facets.min_by_key(reach);
        let older: Box<dyn Iterator<Item = (&Place, &Arc<R>)>> = match facet {
            Some(facet) => {
                Box::new(self.by_facet.range(rest_of(facet)).filter_map(move |(_, serial)| {
                    self.by_collection.get_key_value(&(collection, *serial))
                }))
            }
            None => Box::new(self.by_collection.range(rest_of(collection))),
        };
        let merged = self
            .recent
            .range(rest_of(collection))
            .merge_join_by(older, |new, old| new.0.cmp(old.0));
        let rows = merged.filter_map(move |either| match either {
            Left(((_, serial), new)) | Both(((_, serial), new), _) => {
                facet.is_none_or(|facet| new.facets().has(&(facet, *serial))).then_some(&new.row)
            }
            Right((_, row)) => Some(row),
        });
        rows.map(Arc::as_ref).filter(|row| filter.matches(row))
    }
}

impl Facets {
    pub fn of<R: Row>(row: &R) -> Self {
        let Some((collection, serial)) = place_of(row) else { return Self::default() };
        let mut places = Vec::new();
        for field in R::FIELDS.iter().filter(|field| field.indexed) {
            field.facets(row, |facet| places.push((index_hash_within(collection, facet), serial)));
        }
        places.sort_unstable();
        Self(places)
    }

    fn has(&self, place: &Place) -> bool {
        self.0.binary_search(place).is_ok()
    }
}

/// The row's place in its collection, unless its kind is not listed by age.
fn place_of<R: Row>(row: &R) -> Option<Place> {
    let serial = row.serial().filter(|_| !R::FIELDS.is_empty())?;
    Some((index_hash(row.key().strip_suffix(last_segment(row.key()))?), Reverse(serial)))
}
