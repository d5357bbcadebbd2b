package format

import (
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
)

// This file writes rows under a header that is not their own.

// maxJoinedColumns keeps records whose names always differ from making a file of nothing but commas.
const maxJoinedColumns = 2048

// IsOpen tells rows of CSV whose fields come and go, as those of JSON without a schema do.
// They share a file whatever their columns, and a column that a row lacks is empty.
func IsOpen(layout Layout) bool {
	csv, ok := layout.(*csvLayout)
	return ok && csv.open
}

// Join gives an open layout with the columns of a file of CSV, and then the others that some open rows have.
// It gives the file's own if there are no others, and fails if there would be too many.
func Join(file, rows Layout) (_ Layout, ok bool) {
	own, other := file.(*csvLayout), rows.(*csvLayout)
	if own.header == other.header {
		return file, true
	}
	names, added := own.names(), false
	otherNames := other.names()
	for i, position := range positionsIn(own, other) {
		if position < 0 {
			names, added = append(names, otherNames[i]), true
		}
	}
	if !added || len(names) > maxJoinedColumns {
		return file, !added
	}
	joined, err := newCSVLayout([]byte(strings.Join(names, ",")+"\n"), own.escaped)
	if err != nil {
		return file, false
	}
	joined.open = true
	return joined, true
}

// Narrow gives the layout of a file of CSV without some columns. It gives the file's own if none go, or all, and for other formats.
func Narrow(file Layout, goes func(column string) bool) Layout {
	own, isCSV := file.(*csvLayout)
	if !isCSV || !slices.ContainsFunc(own.columns, goes) {
		return file
	}
	var names []string
	for i, name := range own.names() {
		if !goes(own.columns[i]) {
			names = append(names, name)
		}
	}
	narrowed, err := newCSVLayout([]byte(strings.Join(names, ",")+"\n"), own.escaped)
	if err != nil || len(names) == 0 {
		return file
	}
	return narrowed
}

// names gives those of the columns as the header has them.
func (l *csvLayout) names() (names []string) {
	for _, name := range cutCells(nil, trimLineEnd([]byte(l.header)), len(l.columns)) {
		names = append(names, string(name))
	}
	return names
}

// cutCells gives that many cells of a line, with their quotes.
func cutCells(reuse [][]byte, line []byte, count int) [][]byte {
	cells := slices.Grow(reuse[:0], count)[:count]
	for i := range cells {
		cells[i], line, _ = convert.CutCSVCell(line)
	}
	return cells
}

// positionsIn gives the position in one layout of each column of another, or -1.
func positionsIn(one, other *csvLayout) []int {
	free := map[string][]int{} // a list, since map keys can make two columns share a name
	for i, name := range one.columns {
		free[name] = append(free[name], i)
	}
	positions := make([]int, len(other.columns))
	for i, name := range other.columns {
		positions[i] = -1
		if len(free[name]) > 0 {
			positions[i], free[name] = free[name][0], free[name][1:]
		}
	}
	return positions
}

// rearrange gives rows as they stand under the writer's header, which has their columns and perhaps more.
func (w *csvWriter) rearrange(rows []byte, from *csvLayout) []byte {
	positions := w.positions[from.header]
	if positions == nil {
		if len(w.positions)*len(w.layout.columns) > maxCachedLayouts/8 {
			clear(w.positions)
		}
		positions = positionsIn(from, w.layout)
		w.positions[from.header] = positions
	}
	w.out = w.out[:0]
	for len(rows) > 0 {
		var row []byte
		row, rows = from.Split(rows)
		w.appendRow(trimLineEnd(row), len(from.columns), positions)
	}
	return w.out
}

func (w *csvWriter) appendRow(line []byte, columns int, positions []int) {
	if string(line) == convert.EmptyText { // alone, it may be a null
		line = nil
	}
	w.cells = cutCells(w.cells, line, columns)
	start := len(w.out)
	for i, position := range positions {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		if position >= 0 {
			w.out = append(w.out, w.cells[position]...)
		}
	}
	if len(w.out) == start {
		w.out = append(w.out, convert.EmptyText...)
	}
	w.out = append(w.out, '\n')
}
