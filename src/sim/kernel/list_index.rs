//! The index behind lists that are ordered by age. A *collection* is the rows of one region, and a
//! *facet* is an equality that a filter can ask for, such as `labels.team = data`.

use std::cmp::Reverse;
use std::ops::Bound::{self, Excluded, Included};
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::{Row, index_hash, index_hash_within};
use crate::api::filter::Filter;

/// The hash of a collection or a facet, and a row's serial. Hashes may collide, so lists apply their filter again.
type Place = (u64, Reverse<u64>);

#[derive(Clone)]
pub struct ListIndex<R> {
    by_collection: OrdMap<Place, Arc<R>>,
    /// These name a row without holding it, so a change that keeps a facet costs nothing here.
    by_facet: OrdSet<Place>,
}

impl<R> Default for ListIndex<R> {
    fn default() -> Self {
        Self { by_collection: OrdMap::new(), by_facet: OrdSet::new() }
    }
}

impl<R: Row> ListIndex<R> {
    /// Updates a row's facets. The new one must then be given to [`Self::hold`].
    pub fn reindex(&mut self, old: Option<&R>, new: Option<&R>) {
        let [before, after] = [old, new].map(|row| row.map(facets_of).unwrap_or_default());
        for place in before.iter().filter(|place| after.binary_search(place).is_err()) {
            self.by_facet.remove(place);
        }
        self.by_facet.extend(after.iter().filter(|it| before.binary_search(it).is_err()).copied());
        if old.and_then(R::serial) != new.and_then(R::serial) {
            old.and_then(place_of).map(|place| self.by_collection.remove(&place));
        }
    }

    pub fn has_place_of(&self, row: &R) -> bool {
        place_of(row).is_some_and(|place| self.by_collection.contains_key(&place))
    }

    pub fn hold(&mut self, row: &Arc<R>) {
        self.by_collection.extend(place_of(&**row).map(|place| (place, row.clone())));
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
        let rows: Box<dyn Iterator<Item = &Arc<R>>> = match facets.min_by_key(reach) {
            Some(facet) => Box::new(
                self.by_facet
                    .range(rest_of(facet))
                    .filter_map(move |(_, serial)| self.by_collection.get(&(collection, *serial))),
            ),
            None => Box::new(self.by_collection.range(rest_of(collection)).map(|(_, row)| row)),
        };
        rows.map(Arc::as_ref).filter(|row| filter.matches(row))
    }
}

/// The row's place in its collection, unless its kind is not listed by age.
fn place_of<R: Row>(row: &R) -> Option<Place> {
    let serial = row.serial().filter(|_| !R::FIELDS.is_empty())?;
    Some((index_hash(row.key().trim_end_matches(|c| c != '/')), Reverse(serial)))
}

/// The row's place under each of its facets, sorted so that they can be searched.
fn facets_of<R: Row>(row: &R) -> Vec<Place> {
    let (Some((collection, serial)), mut places) = (place_of(row), Vec::new()) else {
        return Vec::new();
    };
    for field in R::FIELDS.iter().filter(|field| field.indexed) {
        field.facets(row, |facet| places.push((index_hash_within(collection, facet), serial)));
    }
    places.sort_unstable();
    places
}
