package export

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/formula"
)

// byteOrderMark tells Excel that a file is UTF-8.
const byteOrderMark = "\uFEFF"

func (j *job) writeCSV(ctx context.Context, out io.Writer) error {
	found, err := j.survey(ctx, j.sources, never)
	if err == nil {
		err = j.checkForHeader(found)
	}
	if err != nil {
		return err
	}
	h := j.newHeader(found, found.timeName())
	if _, err := out.Write(j.firstLine(h)); err != nil {
		return err
	}
	newEncoder := func() encoder {
		return (&csvEncoder{job: j, header: h, bySchema: map[*avro.Type]format.Encoder{}, byLayout: map[format.Layout]*scatter{}}).append
	}
	return j.writeRows(ctx, j.sources, newEncoder, out)
}

func (j *job) firstLine(h *header) (line []byte) {
	if j.ForSpreadsheet {
		line = []byte(byteOrderMark)
	}
	var cells [][]byte
	for _, title := range h.titles {
		text := []byte(title)
		if !j.KeepFormulas {
			text = formula.Escape(text)
		}
		cells = append(cells, convert.AppendCSVCell(nil, text))
	}
	if cells == nil {
		return line
	}
	return appendLine(line, cells)
}

func appendLine(dst []byte, cells [][]byte) []byte {
	if len(cells) == 0 || len(cells) == 1 && len(cells[0]) == 0 {
		return append(dst, convert.EmptyText+"\n"...)
	}
	for _, cell := range cells {
		dst = append(append(dst, cell...), ',')
	}
	dst[len(dst)-1] = '\n'
	return dst
}

func (e *Export) newCSVEncoder(schema *avro.Type) format.Encoder {
	encoder, _ := format.CSV{KeepFormulas: e.KeepFormulas, ReadableValues: true}.NewEncoder(schema, nil) // it takes any schema
	return encoder
}

// csvEncoder puts the cells of a row under a header that may have other columns.
type csvEncoder struct {
	*job
	*header
	bySchema map[*avro.Type]format.Encoder
	byLayout map[format.Layout]*scatter
	// The last row's, which the next nearly always shares.
	schema  *avro.Type
	encoder format.Encoder
	layout  format.Layout
	scatter *scatter

	in         avro.Decoder
	line, time []byte
	cells      [][]byte
}

// scatter says where the cells of one layout go.
type scatter struct {
	positions []int
	// isInPlace says that they are the first columns, and that the time is the last.
	isInPlace bool
	err       error
}

func (h *header) newScatter(layout format.Layout) *scatter {
	s := &scatter{isInPlace: len(layout.Columns()) > 1 && h.timePosition == len(h.titles)-1}
	for i, c := range columnsOf(layout.Columns()) {
		position, err := h.position(c)
		if err != nil {
			return &scatter{err: err}
		}
		s.positions, s.isInPlace = append(s.positions, position), s.isInPlace && position == i
	}
	return s
}

func (e *csvEncoder) append(dst []byte, r *row) ([]byte, error) {
	if r.Schema != e.schema {
		e.schema, e.encoder = r.Schema, cached(e.bySchema, r.Schema, func() format.Encoder { return e.newCSVEncoder(r.Schema) })
	}
	start := len(dst)
	e.in.Reset(r.Data)
	dst, layout := e.encoder.Encode(dst, &e.in)
	if e.in.Err() != nil {
		return dst, e.in.Err()
	}
	if layout != e.layout {
		e.layout, e.scatter = layout, cached(e.byLayout, layout, func() *scatter { return e.newScatter(layout) })
	}
	dst = dst[:len(dst)-1]
	if e.scatter.isInPlace {
		for range len(e.titles) - len(e.scatter.positions) {
			dst = append(dst, ',')
		}
		return append(appendTime(dst, r), '\n'), nil
	}
	e.line = append(e.line[:0], dst[start:]...)
	e.cells = append(e.cells[:0], make([][]byte, len(e.titles))...)
	rest := e.line
	for _, position := range e.scatter.positions {
		var cell []byte
		cell, rest, _ = convert.CutCSVCell(rest)
		if position >= 0 {
			e.cells[position] = cell
		}
	}
	if e.timePosition >= 0 {
		e.time = appendTime(e.time[:0], r)
		e.cells[e.timePosition] = e.time
	}
	return appendLine(dst[:start], e.cells), e.scatter.err
}

func appendTime(dst []byte, r *row) []byte {
	switch at := time.UnixMicro(r.Micros); {
	case !r.Timed || at.UTC().Year() < 1 || at.UTC().Year() > 9999:
		return dst
	case r.Zoneless:
		return bytes.TrimSuffix(at.UTC().AppendFormat(dst, time.RFC3339Nano), []byte{'Z'})
	default:
		return at.In(r.zone).AppendFormat(dst, time.RFC3339Nano)
	}
}
