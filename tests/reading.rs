//! Files as people have them: spreadsheets and their mistakes, attributes, other groups' formats, and graphs.
#![cfg(all(feature = "cli", unix))]

mod common;

use common::command::{FOLDER, assert_refused, file, json_of, run, shell};
use common::workbook::{ods, ods_rows, xlsx, xlsx_rows};
use kepflow::envs::{Graph, GraphFormat};
use kepflow::kidney::{Attribute, BloodGroup, Party, Pool, PoolBuilder, ReadOptions};
use serde_json::{Value, json};

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data");
const REGISTRY: &str = include_str!("data/registry.csv");
const HEADER: &str = "donor,paired_recipient,recipient";

fn read(name: &str, content: impl AsRef<[u8]>, options: ReadOptions) -> kepflow::Result<Pool> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    Pool::read_with(folder.path().join(name), options)
}

fn with_columns(table: &str, choices: &[(&str, &str)]) -> kepflow::Result<Pool> {
    let columns = choices.iter().map(|&(role, header)| (role.into(), header.into())).collect();
    read("p.csv", table, ReadOptions { columns, ..Default::default() })
}

/// The columns after the usual three, and then the rows.
fn table(rest: &str) -> kepflow::Result<Pool> {
    Pool::from_csv(&format!("{HEADER}{rest}"))
}

/// Each donor as `id(own recipient)`, with their gifts.
fn graph(pool: &Pool) -> String {
    let mut donors = Vec::new();
    for donor in pool.donors() {
        let gifts =
            pool.gifts().filter(|gift| gift.0 == donor).map(|(_, to, score)| format!(" {}:{score}", to.id));
        donors.push(format!(
            "{}({}){}",
            donor.id,
            donor.recipient.as_deref().unwrap_or(""),
            gifts.collect::<String>()
        ));
    }
    donors.join(", ")
}

/// Every attribute, in no order of the file's.
fn attributes(pool: &Pool) -> Vec<String> {
    let donors = pool.donors().iter().map(|donor| Party::Donor(donor.id.clone()));
    let recipients = pool.recipients().iter().map(|recipient| Party::Recipient(recipient.id.clone()));
    let arcs = pool.gifts().map(|(donor, to, _)| Party::Arc(donor.id.clone(), to.id.clone()));
    let mut lines = Vec::new();
    for party in donors.chain(recipients).chain(arcs) {
        lines.extend(pool.attributes(&party).map(|(name, value)| format!("{party} {name} {value:?}")));
    }
    lines.sort();
    lines
}

fn pras(pool: &Pool) -> Vec<f64> {
    pool.recipients().iter().filter_map(|recipient| recipient.pra).collect()
}

#[track_caller]
fn assert_says(result: kepflow::Result<Pool>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} should say {words:?}");
}

#[track_caller]
fn assert_notes(result: kepflow::Result<Pool>, words: &str) {
    let notes = result.unwrap().notes().join("\n");
    assert!(notes.contains(words), "{notes:?} should say {words:?}");
}

#[test]
fn an_altruist_is_one_however_it_is_said() {
    let expected = "n() r1:1, d1(r1) r2:1, d2(r2)";
    for word in [
        "Altruistic",
        "altruist donor",
        "Non-directed",
        "NDD 2",
        "unpaired",
        "\u{2014}",
        "None (altruist)",
        "living non-directed",
        "Good Samaritan donor",
        "Unspecified",
        "<NA>",
    ] {
        let pool = table(&format!("\nn,{word},r1\nd1,r1,r2\nd2,r2,")).unwrap();
        assert_eq!((&graph(&pool)[..], pool.notes()), (expected, &[][..]), "{word}");
    }
    assert_eq!(graph(&table(",Is NDD\nn,n,r1,TRUE\nd1,r1,r2,no\nd2,r2,,").unwrap()), expected);
    assert_says(
        table(",altruist\nd1,r1,r2,yes"),
        "line 2: donor d1 is marked as an altruist, but is paired with r1",
    );
    assert_says(table(",altruist\nd1,,r2,no"), "paired with nobody");
    assert_notes(table("\nn,keiner,r1\nd1,r1,r2\nd2,r2,"), "leave the paired recipient empty: keiner");
    assert_notes(table("\nn,ALT,r0\nd0,r0,r1\nd1,r1,"), "leave the paired recipient empty: ALT");
    assert_notes(table("\n9,0,1\n1,1,2\n2,2,"), "leave the paired recipient empty: 0");
    assert!(table("\nd0,r0,r1\nd1,r1,r2\nd2,r2,r1").unwrap().notes().is_empty());
    assert_notes(table("\nn1,n1,r1\nd1,r1,r2\nd2,r2,"), "leave the paired recipient empty: n1");
    assert_notes(
        Pool::from_json(r#"{"data": {"1": {"own_recipient": 1}}}"#),
        "rule nobody out: own_recipient",
    );
    assert_notes(table(",type\nn,r9,r1,Altruistic\nd1,r1,,Paired"), "rule nobody out: type");
    assert_eq!(
        graph(&table("\nd1,Nobody,Bridge\nd2,Bridge,Nobody").unwrap()),
        "d1(Nobody) Bridge:1, d2(Bridge) Nobody:1"
    );
}

#[test]
fn a_row_that_says_no_is_no_arc() {
    for (column, no, yes) in [
        ("compatible", "no", "yes"),
        ("Is Compatible?", "0", "TRUE"),
        ("incompatible", "Y", ""),
        ("Virtual XM", "positive", "neg"),
        ("compat", "Not compatible", "Compatible"),
        ("can_donate", "FALSCH", "WAHR"),
        ("Flow crossmatch", "pos", "compatible"),
    ] {
        let pool = table(&format!(",{column}\nd1,r1,r2,{no}\nd2,r2,r1,{yes}")).unwrap();
        assert_eq!(graph(&pool), "d1(r1), d2(r2) r1:1", "{column}");
    }
    assert_says(table(",compatible\nd1,r1,r2,maybe"), "line 2: `compatible`: \"maybe\" is not yes or no");
    assert_says(table(",crossmatch\nd1,r1,r2,yes"), "is not positive or negative");
    assert_says(table(",compatible\nd1,r1,r2,yes\nd1,r1,r2,no"), "compatible in one row, and not in another");
    assert_notes(table(",arc_ok\nd1,r1,r1,no"), "rule nobody out: ok");
    assert_notes(table(",arc_result\nd1,r1,r1,not compatible"), "rule nobody out: result");
    assert_notes(table(",isActive\nd1,r1,r1,0"), "rule nobody out: isActive");
    assert_notes(table(",donor_status\nd1,r1,r1,Withdrawn"), "rule nobody out: status");
}

#[test]
fn a_matrix_in_long_form_is_refused_until_its_zeros_are_explained() {
    let melted = format!("{HEADER},score\nd1,r1,r1,0\nd1,r1,r2,4\nd2,r2,r1,0\nd2,r2,r2,0");
    assert_says(Pool::from_csv(&melted), "the scores of 0 are ambiguous");
    assert_says(
        Pool::from_csv(&melted.replace("recipient,score", "variable,value")),
        "the scores of 0 are ambiguous",
    );
    assert_says(table(",score\nd1,r1,r2,1\nd2,r2,r1,0"), "the scores of 0 are ambiguous");
    assert_eq!(graph(&with_columns(&melted, &[("compatible", "score")]).unwrap()), "d1(r1) r2:4, d2(r2)");
    let pool = with_columns(&melted, &[("score", "score")]).unwrap();
    assert_eq!(pool.gifts().count(), 4);
    assert_notes(table(",score\nd1,r1,r2,0\nd2,r2,r1,55"), "arcs with a score of 0 may be planned");

    let path = format!("{FOLDER}/zeros.csv");
    pool.write(&path).unwrap();
    assert_eq!(graph(&Pool::read(path).unwrap()), graph(&pool));
}

#[test]
fn damaged_ids_are_refused_and_implausible_pools_are_said_to_be() {
    for (rows, words) in [
        ("d1,1.23457E+11,1.23458E+11", "a spreadsheet has rounded"),
        ("d1,1.23457e11,r1", "a spreadsheet has rounded"),
        ("1E+15,r1,r1", "a spreadsheet has rounded"),
        ("d1,R1,r2\nd2,R2,R1", "\"r2\" has no donor, and differs from \"R2\""),
        ("d1,P007,P8\nd2,P008,P007", "only by letter case, spaces or zeros"),
        ("d1,r1,\"r2, r3\"\nd2,r2,r1", "is a list of recipients"),
        ("d1,r1,r2 r3\nd2,r2,r1\nd3,r3,", "is a list of recipients"),
        ("d1,r1,r1\nTotal,,1", "\"Total\" would be read as an altruist"),
    ] {
        assert_says(table(&format!("\n{rows}")), words);
    }
    assert_notes(table("\nd1,7,07\nd2,07,7"), "different people, though their ids differ only by");
    assert_notes(table("\nd1,r1,d2\nd2,r2,d1"), "2 of the 4 recipients have no donor");
    let groups = ",donor_blood_group,paired_blood_group";
    assert_notes(
        table(&format!("{groups}\nd1,r1,r2,AB,O\nd2,r2,r1,AB,O")),
        "2 arcs, such as donor d1 (AB) to recipient r2 (O), go against",
    );
    assert_notes(
        table(&format!("{groups}\nd1,r1,r2,A,B\nd1,r1,r3,A,B\nd2,r2,,B,O\nd3,r3,,O,O")),
        "the other way round",
    );
    assert_notes(table(",weight\nd1,r1,r2,82\nd2,r2,r1,61"), "could be body weights");
    assert_eq!(graph(&table(",weight,score\nd1,r1,r1,82,3").unwrap()), "d1(r1) r1:3");
}

#[test]
fn pra_and_blood_groups_are_read_as_laboratories_write_them() {
    for (header, cells, expected) in [
        ("paired_pra", ["95", "0"], [0.95, 0.0]),
        ("Paired PRA (%)", ["1", "0"], [0.01, 0.0]),
        ("paired_cpra_percent", ["0.5", "50"], [0.005, 0.5]),
        ("paired_pra", [">99%", "< 5 %"], [0.99, 0.05]),
        ("paired_pra", ["<1", "1"], [0.01, 0.01]),
        ("paired_pra", ["0.95", "1"], [0.95, 1.0]),
    ] {
        assert_eq!(
            pras(&table(&format!(",{header}\nd1,r1,r2,{}\nd2,r2,r1,{}", cells[0], cells[1])).unwrap()),
            expected
        );
    }
    assert_says(table(",paired_pra\nd1,r1,r2,0.5\nd2,r2,r1,85"), "the PRA has both 0.5 and 85");
    assert_notes(table(",paired_pra\nd1,r1,r2,1\nd2,r2,r1,0"), "a PRA of 1 is read as 100%");

    let later = |keys: [&str; 2]| {
        Pool::from_json(&format!(
            r#"{{"schema": 3, "donors": [], "recipients": [{{"id": "p", {}}}, {{"id": "q", {}}}]}}"#,
            keys[0], keys[1]
        ))
    };
    assert_eq!(pras(&later([r#""pra": 0.97"#, r#""cPRA": 35"#]).unwrap()), [0.97, 0.35]);
    assert_eq!(pras(&later([r#""pra": 97"#, r#""pra": 1"#]).unwrap()), [0.97, 0.01]);
    assert_notes(later([r#""cPRA": 0.97"#, r#""cPRA": 0"#]), "`cPRA` is in percent in schema 3");

    let groups = ["0 Rh-", "o pos", "A2", "A1 +ve", "B Rh(D) negative", "b\u{2212}", "A1B", "AB RhD+"];
    assert_eq!(groups.map(|text| text.parse::<BloodGroup>().unwrap() as usize), [0, 0, 1, 1, 2, 2, 3, 3]);
    assert!(["C", "A or B", "ABO", "A4", "+"].iter().all(|text| text.parse::<BloodGroup>().is_err()));
}

#[test]
fn columns_go_by_many_names_and_a_refusal_lists_them() {
    assert_eq!(
        graph(&Pool::from_csv("source,target,weight\n1,2,40\n2,3,55").unwrap()),
        "1(1) 2:40, 2(2) 3:55, 3(3)"
    );
    assert_eq!(graph(&Pool::from_csv("from,to,altruist\n1,2,yes").unwrap()), "1() 2:1, 2(2)");
    assert_notes(Pool::from_csv("from,to\n1,2"), "mark any altruist in a column `altruist`: 1");

    for text in [
        "Donor ID,Patient ID,Compatible Patient ID,Patient PRA,Patient centre\nd1,r1,r2,95,N\nd2,r2,r1,5,S",
        "Donor,Patient,Patient PRA,Patient centre,r1,r2\nd1,r1,95,N,0,1\nd2,r2,5,S,1,0",
    ] {
        let pool = Pool::from_csv(text).unwrap();
        assert_eq!((&graph(&pool)[..], pras(&pool)), ("d1(r1) r2:1, d2(r2) r1:1", vec![0.95, 0.05]));
        assert_eq!(attributes(&pool)[0], "recipient:r1 centre Text(\"N\")");
    }

    let both = "donor,patient,recipient,patient_pra,recipient_pra\nd1,r1,r2,95,5\nd2,r2,r1,5,95";
    assert_eq!(pras(&with_columns(both, &[("paired_recipient", "patient")]).unwrap()), [0.95, 0.05]);

    let path = file("german.csv", "Spender;Patient;Passt zu;Punkte\nd1;r1;r2;1,5\nd2;r2;r1;2\n");
    let solve = format!("solve {path} --objective weight");
    assert_refused(&solve, 1, "its columns are \"Spender\", \"Patient\", \"Passt zu\", \"Punkte\"");
    assert_refused(&solve, 1, "(--column ROLE=HEADER)");
    let found = json_of(&format!(
        "{solve} --column donor=Spender --column paired_recipient=patient --column recipient=Passt_zu --column score=Punkte"
    ));
    assert_eq!(
        (&found["optimum"], &found["settings"]["column"][0]),
        (&json!(3.5), &json!(["donor", "Spender"]))
    );
    assert_refused(&format!("{solve} --column giver=Spender"), 2, "the roles are donor, paired_recipient");
    assert_refused(&format!("{solve} --column donor=Geber"), 1, "no column `Geber`");
    assert_refused(&format!("{solve} --sheet 1"), 2, "only in an .xlsx or .ods file");
}

#[test]
fn a_matrix_gives_the_pool_of_its_cells() {
    let expected = "d1(r1) r2:1, d2(r2) r1:1 r3:1, d3(r3) r1:1";
    let matrix = include_str!("data/matrix.csv");
    for text in [
        matrix.into(),
        matrix.replace(",0", ",").replace(",1", ",x"),
        matrix.replace(",0", ",no").replacen("r1", "R1", 1),
        format!("March,,\n\n{matrix}"),
    ] {
        let pool = Pool::from_csv(&text).unwrap();
        assert_eq!((&graph(&pool)[..], pool.notes()), (expected, &[][..]), "{text}");
    }
    let square = Pool::from_csv(";a;b\na;0;2,5\nb;1;0\nAltruist 1;3;0").unwrap();
    assert_eq!(graph(&square), "a(a) b:2.5, b(b) a:1, Altruist 1() a:3");
    assert_says(
        Pool::from_csv(&matrix.replace("r2,1,0,1", "r2,1,-1,1")),
        "line 3: under r2: -1 could be a score or no arc",
    );
    assert_says(Pool::from_csv(&matrix.replace("r2,1,0,1", "r2,1,0")), "line 3: this row is shorter");
}

#[test]
fn a_square_matrix_may_strike_out_its_diagonal_and_give_altruists_columns() {
    let expected = "P1(P1) P2:1, P2(P2) P1:1, NDD1() P1:1";
    for rows in [
        "P1,0,1,0\nP2,1,0,0\nNDD1,1,0,0",
        "P1,X,1,0\nP2,1,X,0\nNDD1,1,0,X",
        "P1,\u{2014},compatible,incompatible\nP2,compatible,\u{2014},\nNDD1,compatible,no match,\u{2014}",
    ] {
        let square = format!(",P1,P2,NDD1\n{rows}");
        assert_eq!(graph(&Pool::from_csv(&square).unwrap()), expected, "{rows}");
        assert_notes(Pool::from_csv(&square.replace("NDD1", "P3")), "in a column `altruist`: P3");
    }
    let marked = Pool::from_csv("pair,altruist,1,2\n1,no,0,0\n2,yes,1,0").unwrap();
    assert_eq!(graph(&marked), "1(1), 2() 1:1");
    assert_says(Pool::from_csv(",P1,P2\nP1,0,X\nP2,1,0"), "under P2: \"X\" is not a number");
    assert_says(Pool::from_csv(",R1,R2\nD1,0,1\nD2,1,0"), "line 1: this looks like a matrix");
}

#[test]
fn an_ods_cell_that_a_program_left_unfinished_is_not_taken_for_empty() {
    let open = |attributes: &str, content: &str| {
        let cell = format!("<table:table-cell {attributes}>{content}</table:table-cell>");
        let marker = ods_rows("own");
        let marker =
            &marker[marker.find("<table:table-cell").unwrap()..marker.find("</table:table-row>").unwrap()];
        let rows = ods_rows(&format!("{HEADER}\nn,own,r1\nd1,r1,")).replace(marker, &cell);
        read("p.ods", ods(&[("Pool", rows)]), ReadOptions::default())
    };
    let formula = "table:formula='of:=A1'";
    assert_says(open("", "<text:p>r2</text:p>"), "row 2: a cell has text but no type");
    assert_says(open(formula, ""), "row 2: a formula has no saved value");
    let comment = "<office:annotation><text:p>Checked</text:p></office:annotation>";
    for pool in [open(formula, "<text:p/>"), open("", comment)] {
        assert_eq!(graph(&pool.unwrap()), "n() r1:1, d1(r1)");
    }
}

#[test]
fn what_may_stand_for_something_else_is_said() {
    let melted = format!("{HEADER},score\nd1,r1,r2,-1\nd2,r2,r1,3");
    assert_notes(Pool::from_csv(&melted), "a negative score may be planned, and the table has 1");
    assert_eq!(graph(&with_columns(&melted, &[("compatible", "score")]).unwrap()), "d1(r1), d2(r2) r1:3");
    assert_notes(table(",paired_pra\nd1,r1,r2,95%\nd2,r2,r1,0.5"), "0.5 has none, and is read as a fraction");
    let keyed = r#"{"data": {"n": {"sources": ["Altruistic"], "matches": []}}}"#;
    assert_notes(Pool::from_json(keyed), "their donors are altruists: Altruistic");
    assert_eq!(graph(&table(",altruist\nn,,r1,Non-directed\nd1,r1,,Directed").unwrap()), "n() r1:1, d1(r1)");
}

#[test]
fn details_may_be_written_as_in_a_report() {
    let pool = table(",paired_pra,donor_abo\nd1,r1,r2,99+,Type A\u{2082}\nd2,r2,r1,5%+,group O").unwrap();
    assert_eq!(pras(&pool), [0.99, 0.05]);
    let groups: Vec<_> = pool.donors().iter().filter_map(|donor| donor.blood_group).collect();
    assert_eq!(groups, [BloodGroup::A, BloodGroup::O]);
}

#[test]
fn generate_writes_schema_1_and_convert_what_the_ids_need() {
    let written = |name| serde_json::from_slice::<Value>(&common::command::read(name)).unwrap();
    assert_eq!(run(&["generate", "--pairs", "5", "--out", "generated.json"]).code, 0);
    assert_eq!(written("generated.json")["data"]["R1_D1"]["sources"], json!(["R1"]));
    assert_eq!(run(&["convert", "generated.json", "regenerated.json"]).code, 0);
    assert_eq!(written("regenerated.json")["schema"], 3);
}

#[test]
fn bench_takes_the_flags_for_reading() {
    let path = file("bench.csv", format!("{HEADER}\nd1,r1,r1"));
    let output = run(&["bench", &path, "--column", "score=Nutzen"]);
    assert!(output.err.contains("no column `Nutzen`"), "{}", output.err);
}

#[test]
fn neighbours_and_matrices_are_not_taken_for_edges() {
    let open = |text: &str| Graph::read(format!("{FOLDER}/{}", file("neighbours.txt", text)));
    for text in ["4 9\n2 3 4\n1 3\n1 2 4\n1 3\n", "0 1 0 0 1\n1 0 1 0 0\n0 1 0 1 0\n0 0 1 0 1\n1 0 0 1 0\n"] {
        assert!(open(text).unwrap_err().to_string().contains("do not fit a list of edges"), "{text}");
    }
    assert_eq!(open("0 1 {}\n1 2 {'weight': 3}\n").unwrap().vertices(), 3);
}

#[test]
fn text_exports_keep_their_ids() {
    let text = format!("{HEADER}\r\nM\u{fc}ller,Jos\u{e9},Zo\u{eb}\r\nd2,Zo\u{eb},Jos\u{e9}\r\n");
    let windows: Vec<u8> = text.chars().map(|character| character as u8).collect();
    let unicode =
        format!("\u{feff}{}", text.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mislabelled = ["\u{feff}".as_bytes(), &windows].concat();
    assert_says(read("p.csv", mislabelled, ReadOptions::default()), "line 2: not UTF-8");
    for (name, bytes) in [("p.csv", windows), ("p.txt", unicode)] {
        assert_eq!(
            graph(&read(name, bytes, ReadOptions::default()).unwrap()),
            graph(&Pool::from_csv(&text).unwrap())
        );
    }
}

#[test]
fn a_workbook_gives_the_pool_of_its_sheet() {
    assert_eq!(Pool::read(format!("{DATA}/pool.xlsx")).unwrap().gifts().count(), 2);
    let clean = Pool::from_csv(REGISTRY).unwrap();
    let titled = format!(",Match run\n,\n{}", REGISTRY.replace("007", "'007"));
    for (name, pack, rows) in
        [("p.xlsx", xlsx as fn(&[(&str, String)]) -> _, xlsx_rows as fn(&str) -> _), ("p.ods", ods, ods_rows)]
    {
        let open = |sheets: &[(&str, &str)], sheet: Option<&str>| {
            let sheets: Vec<_> = sheets.iter().map(|&(name, table)| (name, rows(table))).collect();
            read(name, pack(&sheets), ReadOptions { sheet: sheet.map(Into::into), ..Default::default() })
        };
        let pool = open(&[("Notes", "By hand"), ("Pool", &titled), ("Empty", "")], None).unwrap();
        assert_eq!(
            (graph(&pool), attributes(&pool), pras(&pool)),
            (graph(&clean), attributes(&clean), pras(&clean))
        );
        assert_notes(Ok(pool), "from the sheet \"Pool\", and these are ignored: Notes");

        let percent = format!("{HEADER},Paired PRA (%)\nd1,1,2,100%\nd2,2,1,0%,,checked");
        let two = [("March", &titled[..]), ("April", &percent)];
        assert_eq!(pras(&open(&two, Some("april")).unwrap()), [1.0, 0.0], "{name}");
        assert_says(open(&two, None), "several sheets could hold the pool: March, April");
        assert_says(open(&two, Some("May")), "the sheets are: March, April");
        assert_says(open(&[("Pool", &titled.replace("55", "high"))], None), "sheet \"Pool\": row 6: `score`");
        assert_says(open(&[("Pool", &format!("{HEADER}\nd1,12345678901234567,1"))], None), "has rounded");
        assert_says(read(name, "not an archive", ReadOptions::default()), "the workbook cannot be opened");
    }
}

#[test]
fn merged_cells_padded_ids_and_formulas_mean_what_they_show() {
    let rows = format!("{HEADER}\nd1,r1,r2\nd2,,r2\nd3,r2,7");
    let open = |sheet: String| read("p.xlsx", xlsx(&[("Pool", sheet)]), ReadOptions::default());
    let merged = xlsx_rows(&rows.replace('7', "r1")) + "<mergeCells><mergeCell ref='B2:B3'/></mergeCells>";
    let spanned = ods_rows(&rows.replace('7', "r1")).replacen(
        "><text:p>r1",
        " table:number-rows-spanned='2'><text:p>r1",
        1,
    );
    for pool in [open(merged), read("p.ods", ods(&[("Pool", spanned)]), ReadOptions::default())] {
        assert_eq!(graph(&pool.unwrap()), "d1(r1) r2:1, d2(r1) r2:1, d3(r2) r1:1");
    }
    assert_eq!(open(xlsx_rows(&rows).replace("<c><v>7", "<c s='2'><v>7")).unwrap().recipients()[2].id, "007");
    assert_says(
        open(xlsx_rows(&rows).replace("<c/>", "<c><f>B2</f><v/></c>")),
        "row 3: a formula has no saved value",
    );
}

#[test]
fn attributes_are_kept_through_every_format_that_can_hold_them() {
    let pool = Pool::from_csv(REGISTRY).unwrap();
    assert_eq!(graph(&pool), "d1(r1) r2:40, d2(r2) r1:55 r3:5, d3(r3), n1() r3:7");
    assert_eq!(pras(&pool), [0.99, 0.01, 0.0]);
    assert_eq!([pool.failure("d2", "r1"), pool.failure("d2", "r3")], [Some(0.25), None]);
    for (party, name, value) in [
        ("recipient:r2", "Centre", Attribute::Text("South".into())),
        ("donor:n1", "Centre", Attribute::Text("East".into())),
        ("donor:d1", "since", Attribute::Text("2021-03-04".into())),
        ("recipient:r2", "code_name", Attribute::Text("007".into())),
        ("arc:d2:r3", "km", Attribute::Number(300.0)),
    ] {
        let party = pool.party(party).unwrap();
        let part = pool.excluding(&[Party::Donor("d3".into())]).unwrap();
        assert_eq!([pool.attribute(&party, name), part.attribute(&party, name)], [Some(&value); 2]);
    }

    let mut odd = PoolBuilder::new();
    odd.pair("d", "r").unwrap().arc("d", "r", 1.0).unwrap();
    let texts = ["12", "true", "NA", "'x", "1,5", "=1+1", "a\"<b>"].map(|text| Attribute::Text(text.into()));
    let values =
        texts.into_iter().chain([Attribute::Flag(true), Attribute::Number(-1.125), Attribute::Number(1e20)]);
    for (name, value) in
        ["id", "age", "score", "recipient_x", "pra", "a, b", "name", "flag", "x", "y"].into_iter().zip(values)
    {
        for party in
            [Party::Donor("d".into()), Party::Recipient("r".into()), Party::Arc("d".into(), "r".into())]
        {
            odd.attribute(&party, name, value.clone()).unwrap();
        }
    }
    let folder = tempfile::tempdir().unwrap();
    for pool in [pool, odd.build().unwrap()] {
        for name in ["p.json", "p.yaml", "p.csv", "p.tsv", "p.xml", "p.wmd"] {
            let losses = pool.write(folder.path().join(name)).unwrap().losses.join("\n");
            let mut expected = attributes(&pool);
            expected.retain(|line| name != "p.wmd" && !(name == "p.xml" && line.starts_with("recipient")));
            assert_eq!(attributes(&Pool::read(folder.path().join(name)).unwrap()), expected, "{name}");
            assert_eq!(losses.contains("attributes"), expected != attributes(&pool), "{name}");
        }
    }
}

#[test]
fn other_groups_formats_give_one_pool_from_a_file_or_a_pipe() {
    let failing = "Nr_Pairs = 4\nNr_NDD = 1\nNr_Arcs = 5\n0\t0.1\n1\t0\n2\t0\n3\t0\n4\t0.0\n\
        (0,1), 0.1, 7\n(1,0), 0.3, 4\n(1,2), 0, 9\n(2,3), 0.5, 2\n(4,2), 0.2, 6\n";
    let failing = format!("{FOLDER}/{}", file("failing.txt", failing));
    let data = |name: &str| format!("{DATA}/{name}");
    for (path, format) in [
        (data("generator-details.xml"), "xml"),
        (data("five-columns.input"), "input"),
        (data("counted-header.txt"), "nr-pairs"),
        (data("bracket-lists.txt"), "brackets"),
        (failing.clone(), "nr-pairs"),
    ] {
        let solve = "$0 solve --objective transplants,weight --json";
        for script in [
            format!("{solve} '{path}'"),
            format!("{solve} - < '{path}'"),
            format!("{solve} - --format {format} < '{path}'"),
        ] {
            let found: Value = serde_json::from_slice(&shell(&script).stdout).unwrap();
            assert_eq!(
                (&found["optimum"], &found["pool"]),
                (&json!(19), &json!({"recipients": 4, "altruists": 1})),
                "{script}"
            );
        }
    }
    let detailed = Pool::read(data("generator-details.xml")).unwrap();
    let recipient = &detailed.recipients()[2];
    assert_eq!(
        (&recipient.id[..], recipient.blood_group, recipient.pra),
        ("72", Some(BloodGroup::B), Some(0.97))
    );
    assert!(detailed.notes().is_empty());
    for path in [data("five-columns.input"), failing] {
        assert_eq!(Pool::read(path).unwrap().failure("1", "0"), Some(0.3));
    }
    let counted = Pool::read(data("counted-header.txt")).unwrap();
    assert_eq!((counted.donors()[3].blood_group, counted.failure("1", "0")), (Some(BloodGroup::AB), None));

    let named = |text: &str| read("p.txt", text, ReadOptions::default());
    assert_eq!(graph(&named("2, 2\n0, 1, 7\n1, 0, 4\n").unwrap()), "0(0) 1:7, 1(1) 0:4");
    assert_says(
        named(&include_str!("data/counted-header.txt").replace("(4,2),1,6", "")),
        "says 5 arcs, but the file has 4",
    );
    assert_says(
        named(&include_str!("data/bracket-lists.txt").replace("[7]", "[]")),
        "vertex 1 does not have as many weights",
    );
    let path = file(
        "pool.data",
        "# NUMBER ALTERNATIVES: 1\n# NUMBER EDGES: 1\n# ALTERNATIVE NAME 1: Pair 1\n1,1,1\n",
    );
    assert_refused(&format!("solve {path}"), 1, "(--format NAME)");
    assert_eq!(json_of(&format!("solve {path} --format wmd"))["optimum"], 1);
}

#[test]
fn what_is_written_has_what_its_owners_readers_need() {
    let converted = |rows: &str, name: &str| {
        let output = run(&["convert", &file("owners.csv", format!("{HEADER},paired_pra\n{rows}")), name]);
        assert_eq!(output.code, 0, "{}", output.err);
        (String::from_utf8(common::command::read(name)).unwrap(), output.err)
    };
    let parsed = |rows: &str| serde_json::from_str::<Value>(&converted(rows, "owners.json").0).unwrap();
    let numbered = "1,70,70,0.07\n9,,70,";
    let first = parsed(numbered);
    assert_eq!(first["data"]["9"], json!({"altruistic": true, "matches": [{"recipient": 70, "score": 1}]}));
    assert_eq!(first["data"]["1"]["sources"], json!([70]));
    let third = parsed(&numbered.replace("70", "070"));
    assert_eq!(
        (&third["schema"], &third["recipients"]["070"]),
        (&json!(3), &json!({"id": "070", "cPRA": 7.0}))
    );
    assert_eq!(third["donors"]["9"]["paired_recipients"], json!([]));

    assert!(
        converted(numbered, "owners.xml")
            .0
            .contains("<entry donor_id=\"9\">\n    <altruistic>true</altruistic>")
    );
    let wmd = converted(numbered, "owners.wmd").0;
    assert_eq!(wmd.lines().nth(6), Some("# RELATED FILES: owners.dat"));
    assert_eq!(wmd.lines().nth(10), Some("# NUMBER EDGES: 3"));
    assert!(converted(numbered, "owners.input").1.contains("kidney_solver refuses"));
}

#[test]
fn a_graph_is_the_same_in_each_format() {
    let ring = Graph::new(6, [(1, 2), (2, 3), (3, 4), (4, 5), (5, 1), (5, 6)]).unwrap();
    let made = |name: &str, text: &str| format!("{FOLDER}/{}", file(name, text));
    let metis = include_str!("data/ring.graph");
    for (path, notes) in [
        (format!("{DATA}/ring.gr"), 0),
        (format!("{DATA}/ring.graph"), 0),
        (format!("{DATA}/ring.edges"), 0),
        (made("metis.txt", &metis.replace('\n', "\r\n")), 0),
        (
            made(
                "weights.graph",
                "6 6 11\n9 2 1 5 1\n9 1 1 3 1\n9 2 1 4 1\n9 3 1 5 1\n9 1 1 4 1 6 1\n9 5 1\n",
            ),
            1,
        ),
        (made("ones.clq", &ring.to_dimacs().replacen("\ne", "\nn 1 1\ne", 1)), 0),
        (made("weights.clq", &ring.to_dimacs().replacen("\ne", "\nn 1 8\ne", 1)), 1),
        (made("edges.csv", "source,target\n1,2\n2,3\n3,4\n4,5\n5,1\n5,6\n6,6\n2,1"), 1),
        (made("counted.txt", "6 6\n0 1\n1 2\n2 3\n3 4\n4 0\n4 5"), 1),
    ] {
        let graph = Graph::read(&path).unwrap();
        assert_eq!((graph.to_dimacs(), graph.notes().len()), (ring.to_dimacs(), notes), "{path}");
    }
    assert_eq!(Graph::read(format!("{DATA}/ring.edges")).unwrap().label(6), 50);
    let lopsided = made("lopsided.txt", &metis.replace("1 4 6", "1 4"));
    assert!(
        Graph::read_as(lopsided, GraphFormat::Metis).unwrap_err().to_string().contains("listed at both ends")
    );

    let found = run(&["mis", &format!("{DATA}/ring.edges"), "--trajectories", "256", "--json"]).json();
    assert_eq!(found["best"], 3);
    assert!(found["sets"][0].as_array().unwrap().contains(&json!(50)), "{found}");
}

#[test]
fn a_row_of_nines_for_a_paired_recipient_is_doubted_unless_it_could_be_an_id() {
    let is_doubted =
        |rows: &str| table(rows).unwrap().notes().iter().any(|note| note.ends_with("altruists: 999"));
    assert!(is_doubted("\n1,1,2\n2,2,1\n3,999,1"));
    assert!(!is_doubted("\n1,1,2\n2,2,999\n3,999,1"));
    assert!(!is_doubted("\n1,997,998\n2,998,997\n3,999,997"));
}
