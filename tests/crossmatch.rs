//! The virtual crossmatch, on cases worked out by hand.

mod common;

use common::workbook::{ods, ods_rows, xlsx, xlsx_rows};
use kepflow::Result;
use kepflow::kidney::{
    Attribute, Crossmatch, CrossmatchSettings, Obstacle, Party, Pool, TableOptions, crossmatch,
    crossmatch_with,
};

fn matched(donors: &str, recipients: &str, full_typing: bool) -> Result<Crossmatch> {
    let folder = tempfile::tempdir().unwrap();
    let [donor_file, recipient_file] = ["donors.csv", "recipients.csv"].map(|name| folder.path().join(name));
    std::fs::write(&donor_file, donors).unwrap();
    std::fs::write(&recipient_file, recipients).unwrap();
    crossmatch(donor_file, recipient_file, &CrossmatchSettings { full_typing })
}

fn one_pair(hla: &str, unacceptable: &str, full_typing: bool) -> Result<bool> {
    let donors = format!("donor,paired_recipient,blood_group,hla\nn,,O,\"{hla}\"\n");
    let found = matched(
        &donors,
        &format!("recipient,blood_group,unacceptable\nr,O,\"{unacceptable}\"\n"),
        full_typing,
    )?;
    assert_eq!(found.arcs() == 1, found.obstacles("n", "r")?.is_empty());
    Ok(found.arcs() == 1)
}

#[test]
fn names_are_resolved_toward_no_arc() {
    // A donor's name, the unacceptable ones that rule it out, and some that do not.
    let cases = [
        ("A2", "A2 A*02 A*02:01 hla-a2 A*0201 A203", "A1 A28 Bw4 B7"),
        ("A23", "A9 Bw4", "A24 Bw6"),
        ("A9", "A23 A24 A*24:02", "A25"),
        ("A24(9)", "A24 A9", "A23"),
        ("B12", "B44 B45 Bw4 Bw6", "B13"),
        ("B*44:02:01G", "B44 B12 Bw4", "B45 Bw6"),
        ("B*15:01", "B62 B15 Bw6", "B63 B70 Bw4"),
        ("B*15:03", "B72 B70 B*15", "B62 B71"),
        ("B*15", "B62 B63 B71 B72 B77 Bw4 Bw6", "B35"),
        ("B*15:999", "B62 B75 B71", "B35"),
        ("B*15:24", "B62 Bw4", "B63"),
        ("B*44:09", "B44 B45 Bw6", "B13"),
        ("B*13:09", "B13 Bw6", "B44"),
        ("B*07:27", "B7 Bw4", "B27"),
        ("A*02:81", "A2 Bw4", "A24 Bw6"),
        ("B*40:01", "B60 B40", "B61"),
        ("B*40", "B60 B61", "B41 Bw4"),
        ("Bw4", "Bw4", "Bw6 B27"),
        ("C*03:03", "Cw9 Cw3 C3", "Cw10"),
        ("DQB1*03:02", "DQ8 DQ3", "DQ7 DQ9"),
        ("DQB1*03", "DQ7 DQ8 DQ9", "DQ2"),
        ("DRB1*03:01", "DR17 DR3 DR52 DRB3*01:01", "DR18 DR53"),
        ("DPB1*04:01", "DP4 DPB1*04:02", "DPB1*02:01"),
    ];
    for (hla, conflicting, harmless) in cases {
        for name in conflicting.split(' ') {
            assert!(!one_pair(hla, name, false).unwrap(), "{hla} against {name}");
        }
        assert!(one_pair(hla, &harmless.replace(' ', ", "), false).unwrap(), "{hla} against {harmless}");
    }
}

#[test]
fn a_name_that_is_not_known_is_refused_with_its_place() {
    for name in ["A5", "B99", "X2", "2", "A*09", "B*62", "A*02:AB", "A24(10)", "DQ", "A2é", "A*", "Bw5x"] {
        for (found, file) in
            [(one_pair(name, "", false), "donors"), (one_pair("A1", name, false), "recipients")]
        {
            let error = found.unwrap_err().to_string();
            assert!(error.contains(&format!("{file}.csv: line 2")) && error.contains(name), "{error}");
        }
    }
}

#[test]
fn a_locus_that_is_not_typed_can_rule_an_arc_out() {
    assert!(one_pair("A1 B8", "DQ7", false).unwrap() && !one_pair("A1 B8", "DQ7", true).unwrap());
    assert!(CrossmatchSettings::default().full_typing);
    assert!(one_pair("A1 B8", "Bw4", true).unwrap() && !one_pair("B8", "Bw4", true).unwrap());
    assert!(one_pair("DR17", "DR4", true).unwrap() && !one_pair("DR52", "DR4", true).unwrap());
    assert!(!one_pair("", "A2", false).unwrap() && one_pair("", "", true).unwrap());
}

const RECIPIENTS: &str =
    "Recipient;Blood group;Unacceptable;cPRA;centre\nr1;O;B8;40;North\nr2;A;DR4;0;South\nw;AB;;;\n";

#[test]
fn tables_become_a_pool_that_keeps_their_other_columns() {
    let donors = "donor,paired_recipient,blood_group,A1,A2,B,DRB1,age\nd1,r1,A,1,2,8,15:01,50\nd2,r2,O,3,,7,04,\nn,,B,1,,8,1,\n";
    let found = matched(donors, RECIPIENTS, false).unwrap();
    let folder = tempfile::tempdir().unwrap();
    for name in ["pool.json", "pool.csv"] {
        found.pool().with_waiting_list().write(folder.path().join(name)).unwrap();
        let pool = Pool::read(folder.path().join(name)).unwrap().with_waiting_list();
        let mut arcs: Vec<_> =
            pool.gifts().map(|(donor, recipient, _)| format!("{}>{}", donor.id, recipient.id)).collect();
        arcs.sort();
        assert_eq!(arcs, ["d1>r2", "d1>w", "d2>r1", "d2>w", "n>w"]);
        assert_eq!(
            pool.attribute(&Party::Recipient("r2".into()), "centre"),
            Some(&Attribute::Text("South".into()))
        );
        assert_eq!((pool.recipients()[0].pra, pool.donors()[0].age), (Some(0.4), Some(50.0)));
    }
    assert!(matches!(
        found.obstacles("d1", "r1").unwrap()[..],
        [Obstacle::BloodGroup { .. }, Obstacle::Antigen { .. }]
    ));
}

#[test]
fn a_table_that_could_lose_an_antigen_or_a_person_is_refused() {
    for (donors, cause) in [
        ("donor,paired_recipient,blood_group,hla\n\nd1,r1,A,A1,B8\n", "line 3: there are more cells"),
        ("donor,paired_recipient,blood_group,hla\nd1,r1,A\n", "the row ends before"),
        ("donor,paired_recipient,blood_group,hla,\nd1,r1,A,A1,B8\n", "column 5 holds HLA names"),
        ("donor,paired_recipient,blood_group,hla\n1.23457E+11,r1,A,A1\n", "rounded"),
        (
            "donor,paired_recipient,blood_group,hla\r\nd1,r1,A,A1\r\nd2,r9,A,A1\r\n",
            "line 3: the paired recipient r9",
        ),
        ("donor,paired_recipient,blood_group,hla\nd1,r1,,A1\n", "`blood_group`: the cell is empty"),
        ("donor,paired_recipient,blood_group,hla,more\nd1,r1,A,A1,B*08\n", "`more` holds HLA alleles"),
        ("donor,paired_recipient,blood_group\nd1,r1,A\n", "no column `hla`"),
        ("", "empty"),
    ] {
        let error = matched(donors, RECIPIENTS, false).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_tables_may_be_the_sheets_of_a_workbook_as_people_type_it() {
    let donors =
        "March run\nDonor no,Patient,ABO,HLA-A,HLA-B\nd1,7,O,A1,B8\nd2,8,O,A2,B7\nn,Altruist,O,A3,B7";
    let recipients = "Patient ID,Group,Antibodies,cPRA,Max cycle,Status\n7,A,A3,>99%,2,\n8,B,,0%,,withdrawn";
    let workbooks = [
        xlsx(&[("Donors", xlsx_rows(donors)), ("Patients", xlsx_rows(recipients))]),
        ods(&[("Patients", ods_rows(recipients)), ("Donors", ods_rows(donors))]),
    ];
    let folder = tempfile::tempdir().unwrap();
    let read = |path: &std::path::Path, columns: &[(&str, &str)]| {
        let columns = columns.iter().map(|&(role, header)| (role.into(), header.into())).collect();
        crossmatch_with(path, path, &Default::default(), &TableOptions { columns, sheets: Vec::new() })
    };
    let chosen = [("blood_group", "Group"), ("unacceptable", "Antibodies"), ("hla", "HLA-C")];
    for (name, workbook) in ["lab.xlsx", "lab.ods"].into_iter().zip(workbooks) {
        let path = folder.path().join(name);
        std::fs::write(&path, workbook).unwrap();
        let found = read(&path, &chosen[..2]).unwrap();
        let pool = found.pool();
        assert_eq!((found.arcs(), found.obstacles("n", "7").unwrap().len()), (5, 1));
        assert_eq!((pool.recipients()[0].pra, pool.altruists().count()), (Some(0.99), 1));
        assert_eq!(pool.attribute(&Party::Recipient("7".into()), "max_cycle"), Some(&Attribute::Number(2.0)));
        assert!(
            pool.notes().iter().any(|note| note.ends_with("rule nobody out: Status")),
            "{:?}",
            pool.notes()
        );
        assert!(read(&path, &chosen[..1]).unwrap_err().to_string().contains("no column `unacceptable`"));
        assert!(read(&path, &chosen).unwrap_err().to_string().contains("no column \"HLA-C\""));
    }
}

#[test]
fn antigens_in_a_column_with_no_role_get_a_note() {
    let recipients = "recipient,blood_group,unacceptable,historic\nr,O,,A2 B7\n";
    let found = matched("donor,paired_recipient,blood_group,hla\nn,,O,A2\n", recipients, true).unwrap();
    assert!(found.pool().notes().iter().any(|note| note.ends_with("rule no arc out: historic")));
}
