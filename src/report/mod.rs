//! Results as documents. Everything here is a pure function of a result: nothing is solved, trained or written.
//!
//! ```
//! use kepflow::Control;
//! use kepflow::kidney::{Briefing, LotterySettings, MainJob, Pool, Problem};
//! use kepflow::report::{self, Document, Subject};
//!
//! let pool = Pool::from_csv("donor,paired_recipient,recipient\nd1,r1,r2\nd2,r2,r1\nd2,r2,r3\nd3,r3,r2")?;
//! let settings = LotterySettings::default();
//! let problem = Problem::new(&pool, &settings.rules, &Control::new())?;
//! let lottery = problem.lottery(None, &settings)?;
//!
//! let subject = Subject::new(&pool);
//! let json = Document::lottery(&subject, &settings, &lottery).text(); // What `SavedLottery::read` takes.
//! let csv = report::chances_csv(&pool, &lottery.chances);
//! let html = report::page(&subject, &Briefing::new(None, &problem, MainJob::Lottery(&settings, &lottery))?);
//! assert!(json.contains("\"outcome\":\"done\"") && csv.contains("\"r1\",0.5") && html.contains("50.0%"));
//! # Ok::<(), kepflow::Error>(())
//! ```

mod columns;
mod csv;
mod document;
mod page;
pub mod plot;
mod subject;
pub mod summary;
mod survey;

pub use self::csv::{chances_csv, plan_csv, study_csv};
pub use columns::PlanColumns;
pub use document::Document;
pub use page::{drawn_page, page, solved_page};
pub use subject::Subject;
pub use survey::survey;

pub use crate::text::{printable, printable_id};
