use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{CachedMessage, Message};

/// A message that is kept as protobuf alone, which is a fraction of its size.
#[derive(Clone)]
pub struct Packed<M>(Arc<[u8]>, PhantomData<M>);

impl<M: Message> Packed<M> {
    pub fn new(message: &M) -> Self {
        Self(message.encode_to_vec().into(), PhantomData)
    }

    pub fn unpack(&self) -> M {
        self.unpack_part()
    }

    /// `P` has some of the fields of `M`. The others are skipped.
    pub fn unpack_part<P: prost::Message + Default>(&self) -> P {
        P::decode(&*self.0).expect("the bytes were made from such a message")
    }
}

impl<M: Message> Serialize for Packed<M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        CachedMessage::<M>::from_protobuf(self.0.to_vec()).serialize(serializer)
    }
}

impl<'de, M: Message> Deserialize<'de> for Packed<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        CachedMessage::<M>::deserialize(deserializer).map(|message| Self::new(&*message))
    }
}
