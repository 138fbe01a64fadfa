//! What the kernel says of the memory that SGX protects.

use std::{fs, path::Path};

use standby_admin::metrics::Page;

const PAGE: u64 = 4096;

/// In bytes. Either is absent where the kernel does not report it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Epc {
    total: Option<u64>,
    used: Option<u64>,
}

impl Epc {
    /// Mainline Linux gives each node's total. Only Intel's older `isgx` driver gives the use.
    pub(crate) fn read(sys: &Path) -> Self {
        let number = |path: &Path| fs::read_to_string(path).ok()?.trim().parse::<u64>().ok();
        let nodes = fs::read_dir(sys.join("devices/system/node")).into_iter().flatten().flatten();
        let totals = nodes.filter_map(|node| number(&node.path().join("x86/sgx_total_bytes")));
        let driver = |name| Some(number(&sys.join("module/isgx/parameters").join(name))? * PAGE);
        let total = totals.reduce(|sum, node| sum + node).or(driver("sgx_nr_total_epc_pages"));
        let used =
            total.zip(driver("sgx_nr_free_pages")).map(|(all, free)| all.saturating_sub(free));
        Self { total, used }
    }

    pub(crate) fn show(&self, page: &mut Page) {
        for (name, help, bytes) in [
            ("standby_epc_total_bytes", "The machine's enclave memory.", self.total),
            ("standby_epc_used_bytes", "Enclave memory in use.", self.used),
        ] {
            if let Some(bytes) = bytes {
                page.gauge(name, help).sample(&[], bytes as f64);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_with(files: &[(&str, &str)]) -> Epc {
        let sys = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = sys.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Epc::read(sys.path())
    }

    #[test]
    fn every_promised_metric_of_a_machine_with_sgx_still_exists() {
        let mut page = Page::default();
        Epc { total: Some(2), used: Some(1) }.show(&mut page);
        let text = page.into_text();
        let types = text.lines().filter_map(|line| line.strip_prefix("# TYPE "));
        let found = Vec::from_iter(types.map(|typed| format!("wrapper {typed}")));
        standby_testkit::check_surface("sgx-metric", &found);
    }

    #[test]
    fn only_what_the_kernel_reports_is_reported() {
        assert_eq!(read_with(&[]), Epc { total: None, used: None });
        let mainline = [
            ("devices/system/node/node0/x86/sgx_total_bytes", "1000\n"),
            ("devices/system/node/node1/x86/sgx_total_bytes", "24\n"),
        ];
        assert_eq!(read_with(&mainline), Epc { total: Some(1024), used: None });
        let isgx = [
            ("module/isgx/parameters/sgx_nr_total_epc_pages", "10\n"),
            ("module/isgx/parameters/sgx_nr_free_pages", "4\n"),
        ];
        assert_eq!(read_with(&isgx), Epc { total: Some(10 * PAGE), used: Some(6 * PAGE) });
    }
}
