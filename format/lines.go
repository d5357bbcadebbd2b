package format

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
)

var errCutRow = errors.New("the last row is cut short")

// lineReader reads CSV or JSON rows back. Every row that it gives ends in a line feed.
type lineReader struct {
	scanner *bufio.Scanner
	// buffer is nil once the end is reached.
	buffer *lineBuffer
	layout Layout
}

// lineBuffer is used again, since most files are far smaller.
type lineBuffer [32 << 10]byte

var lineBuffers = sync.Pool{New: func() any { return new(lineBuffer) }}

func newLineReader(content io.Reader, split bufio.SplitFunc) *lineReader {
	buffer := lineBuffers.Get().(*lineBuffer)
	scanner := bufio.NewScanner(fullReader{content})
	scanner.Buffer(buffer[:], 2*convert.MaxRowSize)
	scanner.Split(split)
	return &lineReader{scanner: scanner, buffer: buffer}
}

// fullReader fills the scanner's buffer, which is searched from its start after every read:
// with a decompressor's short reads, one stray quote would cost quadratic time.
// io.ReadFull will not do, since it reports the end as a cut gzip file does.
type fullReader struct{ io.Reader }

func (r fullReader) Read(p []byte) (total int, err error) {
	for total < len(p) && err == nil {
		var n int
		n, err = r.Reader.Read(p[total:])
		total += n
	}
	return total, err
}

func (r *lineReader) Layout() Layout { return r.layout }

func (r *lineReader) Next() ([]byte, error) {
	if r.buffer == nil {
		return nil, io.EOF
	}
	// A scanner delivers what it has left when its reader fails, which may be half a row.
	found := r.scanner.Scan()
	row, err := r.scanner.Bytes(), r.scanner.Err()
	switch {
	case found && row[len(row)-1] == '\n':
		return row, nil
	case err != nil:
		return nil, err
	case found:
		return append(row[:len(row):len(row)], '\n'), nil
	}
	lineBuffers.Put(r.buffer)
	r.buffer = nil
	return nil, io.EOF
}

// NewReader implements [Format].
func (f CSV) NewReader(content io.Reader) (Reader, error) {
	var layout *csvLayout
	reader := newLineReader(content, func(text []byte, atEOF bool) (int, []byte, error) {
		size := len(text)
		if layout != nil && len(layout.columns) > 1 { // then a blank line, as editors leave, is no row
			text = bytes.TrimLeft(text, "\r\n")
		}
		start := size - len(text)
		if end := csvRowEnd(text); end > 0 {
			return start + end, text[:end], nil
		}
		if !atEOF || len(text) == 0 {
			return start, nil, nil
		}
		// Editors drop the last line feed, so only missing cells or an open quote prove a cut.
		if bytes.Count(text, []byte{'"'})%2 == 1 || layout != nil && len(layout.Cells(nil, text)) < len(layout.columns) {
			return 0, nil, errCutRow
		}
		return size, text, nil
	})
	header, err := reader.Next()
	if err == io.EOF {
		err = errors.New("there is no header")
	}
	if err == nil {
		layout, err = newCSVLayout(header, !f.KeepFormulas)
	}
	if err != nil {
		return nil, err
	}
	reader.layout = layout
	return reader, nil
}

// NewReader implements [Format].
func (JSON) NewReader(content io.Reader) (Reader, error) {
	reader := newLineReader(content, splitObjects)
	reader.layout = jsonLayout{}
	return reader, nil
}

// splitObjects goes by brackets and not by lines: the original left its last line open,
// and so put two objects on one line when it appended.
func splitObjects(text []byte, atEOF bool) (int, []byte, error) {
	start := len(text) - len(bytes.TrimLeft(text, " \t\r\n\uFEFF"))
	if start == len(text) {
		return start, nil, nil
	}
	if text[start] != '{' {
		return 0, nil, errors.New("a line is not a JSON object")
	}
	for at, depth := start, 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = stringEnd(text, at) - 1
		case '{':
			depth++
		case '}':
			depth--
			if depth == 0 {
				if at+1 < len(text) && text[at+1] == '\n' {
					at++
				}
				return at + 1, text[start : at+1], nil
			}
		}
	}
	if atEOF {
		return 0, nil, errCutRow
	}
	return 0, nil, nil
}
