//! Bar and line charts, as SVG.

use std::path::Path;

use plotters::{
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use crate::cell::Cell;

/// Told apart with any kind of colour vision.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
];
const FONT: &str = "sans-serif";

pub(crate) struct Plot {
    pub(crate) title: String,
    axes: [&'static str; 2],
    /// The names of the groups of bars. Lines have none.
    groups: Vec<String>,
    series: Vec<(String, Vec<(f64, f64)>)>,
}

impl Plot {
    pub(crate) fn lines(title: &str, x: &'static str, y: &'static str) -> Self {
        Self { title: title.into(), axes: [x, y], groups: Vec::new(), series: Vec::new() }
    }

    pub(crate) fn bars(title: &str, y: &'static str) -> Self {
        Self::lines(title, "", y)
    }

    pub(crate) fn bar(&mut self, series: &str, group: &str, height: f64) {
        let known = self.groups.iter().position(|name| name == group);
        self.point(series, known.unwrap_or(self.groups.len()) as f64, height);
        self.groups.extend(known.is_none().then(|| group.into()));
    }

    pub(crate) fn point(&mut self, series: &str, x: f64, y: f64) {
        let point = y.is_finite().then_some((x, y));
        match self.series.iter_mut().find(|(name, _)| name == series) {
            Some((_, points)) => points.extend(point),
            None => self.series.push((series.into(), point.into_iter().collect())),
        }
    }

    pub(crate) fn write(&self, path: &Path) {
        let points = || self.series.iter().flat_map(|(_, points)| points);
        let top = points().map(|point| point.1).fold(1e-3, f64::max) * 1.1;
        let across = match self.groups.len() {
            0 => 0.0..points().map(|point| point.0).fold(1e-3, f64::max),
            groups => -0.5..groups as f64 - 0.5,
        };
        let page = SVGBackend::new(path, (860, 420)).into_drawing_area();
        page.fill(&WHITE).unwrap();
        let mut chart = ChartBuilder::on(&page)
            .caption(&self.title, (FONT, 20))
            .margin(14)
            .margin_right(190)
            .x_label_area_size(44)
            .y_label_area_size(66)
            .build_cartesian_2d(across, 0.0..top)
            .unwrap();
        let label = |value: &f64| format!("{}", (value * 1e4).round() / 1e4);
        chart
            .configure_mesh()
            .disable_x_mesh()
            .x_labels(if self.groups.is_empty() { 10 } else { 0 })
            .max_light_lines(0)
            .x_label_formatter(&label)
            .y_label_formatter(&label)
            .label_style((FONT, 15))
            .x_desc(self.axes[0])
            .y_desc(self.axes[1])
            .draw()
            .unwrap();
        let write = |text: &str, at, anchor: Pos| {
            page.draw_text(text, &TextStyle::from((FONT, 15)).pos(anchor), at).unwrap();
        };
        for (index, group) in self.groups.iter().enumerate() {
            let (x, y) = chart.backend_coord(&(index as f64, 0.0));
            write(group, (x, y + 10), Pos::new(HPos::Center, VPos::Top));
        }
        let width = 0.8 / self.series.len() as f64;
        for (index, (name, points)) in self.series.iter().enumerate() {
            let (colour, y) = (COLOURS[index % COLOURS.len()], 60 + 24 * index as i32);
            page.draw(&Rectangle::new([(682, y - 6), (694, y + 6)], colour.filled())).unwrap();
            write(name, (700, y), Pos::new(HPos::Left, VPos::Center));
            if self.groups.is_empty() {
                chart.draw_series(LineSeries::new(points.clone(), colour.stroke_width(2))).unwrap();
                continue;
            }
            for &(group, height) in points {
                let left = group - 0.4 + width * index as f64;
                let corners = [(left, 0.0), (left + width * 0.92, height)];
                chart.draw_series([Rectangle::new(corners, colour.filled())]).unwrap();
                let (x, y) = chart.backend_coord(&(left + width * 0.46, height));
                write(&height.text(), (x, y - 3), Pos::new(HPos::Center, VPos::Bottom));
            }
        }
        page.present().unwrap();
    }
}
