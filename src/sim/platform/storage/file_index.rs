//! A project's files by their URIs. No transaction needs this, so none pays for it: it catches up
//! with the world when Cloud Storage is read.

use std::sync::Arc;

use imbl::OrdMap;

use super::files::edited;
use super::object::ByAge;
use super::{FileSource, Object};
use crate::sim::World;

#[derive(Clone, Default)]
pub struct FileIndex {
    world: Arc<World>,
    by_stem: OrdMap<Arc<str>, Group>,
    by_age: ByAge,
}

#[derive(Clone)]
struct Group {
    source: Arc<dyn FileSource>,
    number: usize,
}

impl FileIndex {
    pub fn project(&self) -> &Arc<str> {
        &self.world.project.id
    }

    pub fn is_of(&self, world: &Arc<World>) -> bool {
        Arc::ptr_eq(&self.world, world)
    }

    /// Takes time only for the rows that have changed.
    pub fn catch_up(&mut self, world: Arc<World>) {
        let earlier = std::mem::replace(&mut self.world, world.clone());
        // A stem can pass from one row to another, so all that go must go first.
        for old in world.changed_file_sources(&earlier).filter_map(|[old, _]| old) {
            for (stem, generation) in (0..old.group_count()).filter_map(|group| old.stem(group)) {
                if let Some((stem, _)) = self.by_stem.remove_with_key(&*stem) {
                    self.by_age.remove(&stem, generation);
                }
            }
        }
        for source in world.changed_file_sources(&earlier).filter_map(|[_, new]| new) {
            for number in 0..source.group_count() {
                let Some((stem, generation)) = source.stem(number) else { continue };
                let stem = Arc::from(stem);
                self.by_age.insert(&stem, generation);
                self.by_stem.insert(stem, Group { source: source.clone(), number });
            }
        }
    }

    pub fn find(&self, uri: &str) -> Option<Object> {
        self.objects_of(self.group_around(uri)?.1).find(|object| *object.uri == *uri)
    }

    pub fn under(&self, prefix: &str) -> impl Iterator<Item = Object> {
        self.list(prefix.into(), prefix.into())
    }

    /// The files whose URIs start with `prefix` and are not before `start`, in order.
    pub(super) fn list<'a>(
        &'a self,
        prefix: Arc<str>,
        start: Arc<str>,
    ) -> impl Iterator<Item = Object> + 'a {
        let first = self.group_around(&start).map_or(&start, |(stem, _)| stem).clone();
        let within = prefix.clone();
        let groups = self
            .by_stem
            .range(first..)
            .take_while(move |(stem, _)| **stem < within || stem.starts_with(&*within));
        let objects = groups.flat_map(|(_, group)| self.objects_of(group));
        objects.filter(move |object| object.uri >= start && object.uri.starts_with(&*prefix))
    }

    pub(super) fn newest_in<'a>(
        &'a self,
        directory: &str,
    ) -> impl Iterator<Item = Object> + use<'a> {
        self.by_age.newest_in(directory).filter_map(|uri| self.find(uri))
    }

    /// The group that would hold an object with this URI.
    fn group_around(&self, uri: &str) -> Option<(&Arc<str>, &Group)> {
        self.by_stem.get_prev(uri).filter(|(stem, _)| uri.starts_with(&***stem))
    }

    fn objects_of<'a>(&'a self, group: &Group) -> impl Iterator<Item = Object> + use<'a> {
        let objects = group.source.objects(group.number, &self.world);
        objects.into_iter().filter_map(|object| edited(&self.world, object))
    }
}
