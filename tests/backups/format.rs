//! Backups that earlier code has written. Users' buckets hold this form, so never edit the sample to make a test pass.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::block_on;
use crate::site::Site;

#[test]
fn a_backup_in_format_1_restores_and_is_built_on() {
    block_on(async {
        let mut site = Site::with_points();
        let objects: BTreeMap<String, String> = serde_json::from_str(include_str!("../formats/backup-1.json")).unwrap();
        for (key, content) in objects {
            site.store.write(&key, BASE64_STANDARD.decode(content).unwrap()).await;
        }
        assert_eq!(site.restore("sample", 3).await.unwrap(), site.points());
        assert_eq!(site.back_up("next").await.unwrap().uploaded_bytes, 0);
        site.unpack("sample").await.unwrap();
    });
}
