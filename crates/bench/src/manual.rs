//! Writes figures into the README and the pages under `docs`.
//!
//! A page marks the place of the figure `name` with `<!-- bench name -->` and `<!-- /bench -->`: on
//! lines of their own around a table, or within a line around a phrase. Only a run that includes
//! RedisBloom writes there, so that no table has gaps.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use harness::peer_path;

const END: &str = "<!-- /bench -->";

/// A table in Markdown. The first column names the rows, and the others hold figures.
pub struct Table(String);

impl Table {
    /// Starts a table. Cells are separated by ` | `, here and in the rows.
    pub fn new(columns: &str) -> Self {
        Self(format!("| {columns} |\n|---|{}\n", "--:|".repeat(columns.matches('|').count())))
    }

    pub fn row(&mut self, cells: impl Display) {
        self.0 += &format!("| {cells} |\n");
    }

    /// Adds a title for the rows that follow.
    pub fn group(&mut self, title: impl Display) {
        self.row(format!("**{title}**"));
    }

    pub fn publish(self, name: &str) {
        publish(name, &format!("\n\n{}\n", self.0));
    }
}

/// Formats a contender's figure, or a dash if that contender is absent.
pub fn cell<T>(figure: Option<T>, text: impl FnOnce(T) -> String) -> String {
    figure.map_or_else(|| "-".to_owned(), text)
}

/// Prints the text, and puts it wherever the manual has markers of this name.
pub fn publish(name: &str, text: &str) {
    println!("{}\n", text.trim());
    if !is_complete() {
        return;
    }
    let mut pages = vec![root().join("README.md")];
    collect_pages(&root().join("docs"), &mut pages);
    let mut is_placed = false;
    for page in pages {
        if let Some(filled) = fill(&fs::read_to_string(&page).expect("a page"), name, text) {
            fs::write(&page, filled).expect("a page to write");
            is_placed = true;
        }
    }
    if !is_placed {
        eprintln!("The manual has no place for this: add <!-- bench {name} --> and {END}\n");
    }
}

/// Returns where to draw a chart: in `docs/charts` if this run writes the manual, else in `target/charts`.
pub fn chart_path(name: &str) -> PathBuf {
    let folder = match is_complete() {
        true => root().join("docs/charts"),
        false => std::env::current_exe().expect("own path").with_file_name("../charts"),
    };
    fs::create_dir_all(&folder).expect("a folder for the charts");
    let path = folder.canonicalize().expect("the folder").join(format!("{name}.svg"));
    println!("Chart: {}\n", path.display());
    path
}

fn is_complete() -> bool {
    peer_path().is_some()
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn collect_pages(folder: &Path, pages: &mut Vec<PathBuf>) {
    for path in folder.read_dir().expect("the manual").map(|it| it.expect("an entry").path()) {
        if path.is_dir() {
            collect_pages(&path, pages);
        } else if path.extension().is_some_and(|it| it == "md") {
            pages.push(path);
        }
    }
}

/// Returns the page with `text` between the markers of this name, if it has them.
fn fill(page: &str, name: &str, text: &str) -> Option<String> {
    let start = format!("<!-- bench {name} -->");
    let (before, rest) = page.split_once(&start)?;
    let (old, after) = rest.split_once(END).unwrap_or_else(|| panic!("{start} lacks its {END}"));
    assert!(!old.contains("<!-- bench "), "{start} lacks its {END}");
    Some([before, &start, text, END, after].concat())
}
