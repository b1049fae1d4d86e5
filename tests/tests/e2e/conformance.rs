//! Holds the stand-ins, `doctor` and attribution to the table that `make conformance` holds the real controllers to.

use clusternap_tests::conformance::{Stage, run_table};

use crate::lab::*;

#[test]
fn the_stand_ins_do_what_the_table_says() {
    with_lab(async |lab| {
        let stage = Stage::with_stand_ins(lab.plane).await?;
        let (count, mismatches) = run_table(&stage, &std::env::var("ONLY").unwrap_or_default()).await?;
        assert!(
            count > 0 && mismatches.is_empty(),
            "of {count} set-ups:\n{}",
            mismatches.join("\n\n")
        );
        Ok(())
    });
}
