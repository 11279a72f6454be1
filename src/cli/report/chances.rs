//! The report's tables of chances: by group, and for each recipient.

use std::collections::HashSet;

use kepflow::kidney::{Chance, Plan, Pool, Recipient, Status};

use super::id;

/// The width of a bar's scale from 0 to 1.
const BAR: f64 = 120.0;

/// One way to pick a plan, and the chances that it gives.
pub(super) struct Column<'a> {
    pub name: String,
    pub settled: bool,
    chances: &'a [Chance],
}

impl<'a> Column<'a> {
    pub fn new(name: String, chances: &'a [Chance], settled: bool) -> Self {
        Self { name, settled, chances }
    }

    /// The mean chance of some recipients. The mean of their errors is at least the error of that.
    fn cell(&self, recipients: &[usize], shade: usize) -> String {
        let mean = |of: fn(&Chance) -> f64| {
            recipients.iter().map(|&at| of(&self.chances[at])).sum::<f64>() / recipients.len() as f64
        };
        let (chance, error) = (mean(|own| own.chance), 1.96 * mean(|own| own.stderr));
        let [low, end, high] = [chance - error, chance, chance + error].map(|x| BAR * x.clamp(0.0, 1.0));
        let (whisker, margin) = match error > 0.0 {
            true => (
                format!(r#"<path d="M{low:.1} 2v10m0-5H{high:.1}m0-5v10"/>"#),
                format!(" ± {:.1}", (1e3 * error).ceil() / 10.0),
            ),
            false => Default::default(),
        };
        format!(
            r#"<td class="chance"><svg viewBox="-1 0 {} 14" aria-hidden="true"><rect class="scale" width="{BAR}" height="14"/><rect class="shade{shade}" width="{end:.1}" height="14"/>{whisker}</svg><span>{:.1}%</span><small>{margin}</small></td>"#,
            BAR + 2.0,
            100.0 * chance
        )
    }
}

pub(super) fn sections(pool: &Pool, own: &[Chance], solver: &Plan, columns: &[Column]) -> String {
    let (recipients, matched) = (pool.recipients(), solver.recipients().collect::<HashSet<_>>());
    let in_plan = |at: &&usize| matched.contains(recipients[**at].id.as_str());
    let cells = |rows: &[usize]| {
        columns.iter().zip(0..).map(|(column, shade)| column.cell(rows, shade)).collect::<String>()
    };
    let heads = columns.iter().map(|column| {
        format!("<th>{}{}</th>", column.name, if column.settled { "" } else { " (not final)" })
    });
    let heads: String = heads.collect();
    let mut open: Vec<usize> =
        (0..own.len()).filter(|&at| matches!(own[at].status, Status::Sometimes | Status::Unknown)).collect();
    open.sort_by(|&a, &b| columns[0].chances[a].chance.total_cmp(&columns[0].chances[b].chance));

    let members = |group: Option<usize>| {
        (0..own.len())
            .filter(move |&at| group.is_none_or(|group| recipients[at].groups().any(|own| own == group)))
    };
    let named = [("everyone", None)].into_iter().chain(Recipient::GROUPS.into_iter().zip((0..).map(Some)));
    let group_row = |(name, group): (&str, Option<usize>)| {
        let rows = Some(members(group).collect::<Vec<_>>()).filter(|rows| !rows.is_empty())?;
        let with = |status| rows.iter().filter(|&&at| own[at].status == status).count();
        let counts = [rows.len(), with(Status::Always), with(Status::Sometimes), with(Status::Never)];
        let counts = counts.map(|count| format!("<td class=\"number\">{count}</td>")).concat();
        let share = 100.0 * rows.iter().filter(in_plan).count() as f64 / rows.len() as f64;
        Some(format!(
            "<tr><th>{name}</th>{counts}<td class=\"number\">{share:.1}%</td>{}</tr>\n",
            cells(&rows)
        ))
    };
    let mut html = format!(
        "<h2>Chances by group</h2><p>The mean chance in each group, as far as the file gives blood groups and PRA.</p>\
         <div class=\"wide\"><table id=\"groups\"><thead><tr><th>Group</th>{}{heads}</tr></thead><tbody>{}</tbody></table></div>",
        ["Recipients", "Always", "Sometimes", "Never", "One solver's plan"]
            .map(|head| format!("<th class=\"number\">{head}</th>"))
            .concat(),
        named.filter_map(group_row).collect::<String>()
    );

    let row = |at: &usize| {
        let Recipient { blood_group, pra, .. } = &recipients[*at];
        let group = blood_group.map(|group| group.to_string()).unwrap_or_default();
        let pra = pra.map(|pra| format!("{:.0}%", (100.0 * pra + 1e-9).floor())).unwrap_or_default();
        let chosen =
            if in_plan(&at) { "<td class=\"yes\">matched</td>" } else { "<td class=\"no\">left out</td>" };
        format!(
            "<tr><th>{}</th><td>{group}</td><td class=\"number\">{pra}</td>{chosen}{}</tr>\n",
            id(&recipients[*at].id),
            cells(&[*at])
        )
    };
    if !open.is_empty() {
        html += &format!(
            "<h2>Chances of those who are sometimes matched</h2>\
             <p>A solver returns one plan, by an accident of the file's order. A uniform draw gives each plan the same \
             chance. The leximin lottery raises the least chance as far as it can go, then the next least, and so on. \
             Error bars and ± are 95% intervals, in percentage points; a figure without one is exact.</p>\
             <div class=\"wide\"><table id=\"chances\"><thead><tr><th>Recipient</th><th>Blood group</th><th class=\"number\">PRA</th>\
             <th>One solver's plan</th>{heads}</tr></thead><tbody>{}</tbody></table></div>",
            open.iter().map(row).collect::<String>()
        );
    }
    html
}
