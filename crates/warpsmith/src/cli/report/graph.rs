//! A control-flow graph as SVG, in layers: each block lies below all that reach it other than by a back edge.

use std::fmt::Write;

use html_escape::encode_text;
use warpsmith_ir::{Block, Function, SecondaryMap, reverse_postorder};

const NODE: [i64; 2] = [150, 26];
const STEP: [i64; 2] = [170, 56];
/// Room at the sides for the edges that go around.
const MARGIN: i64 = 110;
const LABEL_CHARACTERS: usize = 14;

/// Each block's column and layer.
fn places(function: &Function, order: &[Block]) -> SecondaryMap<Block, Option<[i64; 2]>> {
    let mut places = SecondaryMap::<Block, Option<[i64; 2]>>::new();
    let mut filled = Vec::new();
    for &block in order {
        let layer =
            function.predecessors(block).iter().filter_map(|&from| Some(places[from]?[1] + 1)).max().unwrap_or(0);
        filled.resize(filled.len().max(layer as usize + 1), 0);
        places[block] = Some([filled[layer as usize], layer]);
        filled[layer as usize] += 1;
    }
    places
}

pub fn draw(function: &Function) -> String {
    let order = reverse_postorder(function);
    let places = places(function, &order);
    let corner = |block: Block| places[block].map(|[column, layer]| [MARGIN + column * STEP[0], 10 + layer * STEP[1]]);
    let extent =
        |axis: usize| order.iter().filter_map(|&block| Some(corner(block)?[axis])).max().unwrap_or(0) + NODE[axis];
    let mut svg = format!("<svg width={} height={}>", extent(0) + MARGIN, extent(1) + 10);
    for &block in &order {
        for (from, to) in function.successors(block).iter().filter_map(|&target| corner(block).zip(corner(target))) {
            svg += &edge(from, to);
        }
    }
    for (block, label) in function.blocks().zip(warpsmith_llvm::steady_labels(function)) {
        let (Some([x, y]), size) = (corner(block), function.instructions(block).count()) else { continue };
        let short = String::from_iter(label.chars().take(LABEL_CHARACTERS));
        let [width, height] = NODE;
        _ = write!(
            svg,
            "<g transform='translate({x} {y})'><title>{}: {size} instructions</title><rect width={width} height={height} rx=4 />\
             <text x=6 y=17>{}</text><text class=size x={} y=17>{size}</text></g>",
            encode_text(&label),
            encode_text(&short),
            width - 6,
        );
    }
    svg + "</svg>"
}

/// An edge to the next layer is straight. A longer one goes round to the right, and one that goes back to the left.
fn edge([x0, y0]: [i64; 2], [x1, y1]: [i64; 2]) -> String {
    let [width, height] = NODE;
    let layers = (y1 - y0) / STEP[1];
    let bulge = (30 + 10 * layers.abs()).min(MARGIN + 20);
    let middle = height / 2;
    match layers {
        1 => format!("<path d='M{} {}L{} {y1}'/>", x0 + width / 2, y0 + height, x1 + width / 2),
        2.. => {
            let [x0, x1] = [x0, x1].map(|x| x + width);
            let [y0, y1] = [y0, y1].map(|y| y + middle);
            format!("<path d='M{x0} {y0}C{} {y0} {} {y1} {x1} {y1}'/>", x0 + bulge, x1 + bulge)
        }
        _ => {
            let y0 = y0 + middle + 7;
            let y1 = y1 + middle - 7;
            format!("<path class=back d='M{x0} {y0}C{} {y0} {} {y1} {x1} {y1}'/>", x0 - bulge, x1 - bulge)
        }
    }
}
