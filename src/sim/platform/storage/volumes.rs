//! A volume is a hidden bucket that holds what is not in Cloud Storage on Google, such as a
//! cluster's HDFS. As a bucket it is stored, reset and put into snapshots like any other. It lasts
//! while some project uses it, and its objects go when the last use does.

use super::BucketUseRow;
use crate::sim::Txn;

/// No bucket on Google can start so.
const PREFIX: &str = "_volume.";

pub fn is_volume(bucket: &str) -> bool {
    bucket.starts_with(PREFIX)
}

/// `id` is a UUID or a hash.
pub fn volume_name(id: &str) -> String {
    [PREFIX, id].concat()
}

pub fn drop_volume(txn: &mut Txn, volume: &str) {
    txn.delete_row::<BucketUseRow>(&volume.into());
}
