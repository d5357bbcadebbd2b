package transcode

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

const (
	// textChunk is how much text is read at once.
	textChunk     = 128 << 10
	maxRecordText = 32 << 20
)

// jsonReader finds the records in lines, indented values, and arrays of them.
type jsonReader struct {
	buffered bufio.Reader
	file     io.Reader
	buffer   []byte
	text     []byte // the part of the buffer that is not yet used
	readErr  error  // what follows the text, once that is known
	line     int    // on which the text starts
	indent   int    // the blanks that begin that line
	inArray  bool
	// lost is set after a damaged record, until the next is found.
	lost, ended bool

	encoder jsonEncoder
	blocks  blocks
}

func (r *jsonReader) Open(file io.Reader, wrapping string) error {
	file, err := decompressed(file, wrapping)
	if err != nil {
		return err
	}
	if r.buffer == nil {
		r.buffer, r.buffered = make([]byte, textChunk), *bufio.NewReaderSize(nil, textChunk/2)
	}
	r.buffered.Reset(file)
	*r = jsonReader{buffered: r.buffered, buffer: r.buffer, encoder: r.encoder, blocks: blocks{data: r.blocks.data, ends: r.blocks.ends}, line: 1}
	r.file = transform.NewReader(&r.buffered, unicode.BOMOverride(transform.Nop))
	return nil
}

func (r *jsonReader) Close() {
	if len(r.buffer) > 16*textChunk {
		*r = jsonReader{encoder: jsonEncoder{unwrapping: r.encoder.unwrapping}}
	}
}

func (r *jsonReader) Next() (Block, error) { return r.blocks.next(r.record) }

// record appends the next record to dst.
func (r *jsonReader) record(dst []byte) (_ []byte, schema string, err error) {
	if r.lost {
		r.findRecord()
	}
	if r.ended {
		return dst, "", io.EOF
	}
	err = r.skipToRecord()
	if err == nil {
		dst, schema, err = r.encode(dst)
	}
	switch {
	case err == nil || err == io.EOF:
		return dst, schema, err
	case errors.Is(err, errTextEnds) && r.readErr != io.EOF:
		r.ended, err = true, r.readErr
	case errors.Is(err, avro.ErrLimit):
		r.ended = true
	case errors.As(err, new(encodingError)): // the record's end is known
	default:
		r.lost = true
		line, _, _ := bytes.Cut(r.text, []byte{'\n'})
		if len(line) < len(r.text) || r.readErr != nil { // or it may end within a character
			err = cmp.Or(r.checkEncoding(line), err)
		}
	}
	if errors.As(err, new(encodingError)) {
		return dst, "", err
	}
	return dst, "", fmt.Errorf("line %d: %w", r.line, err)
}

// encodingError is damage, since IDs and answers that differ would else become the same.
type encodingError struct {
	line   int
	likely string
}

func (e encodingError) Error() string {
	return fmt.Sprintf("line %d: the text is not UTF-8, but perhaps %s: save the file as UTF-8", e.line, e.likely)
}

// checkEncoding takes the start of the unused text.
func (r *jsonReader) checkEncoding(text []byte) error {
	if len(text) > 3 && (text[0] == 0) != (text[1] == 0) && (text[2] == 0 || text[3] == 0) {
		return encodingError{r.line, "UTF-16 without a byte-order mark"}
	}
	if utf8.Valid(text) {
		return nil
	}
	line := r.line
	for part := range bytes.Lines(text) {
		if !utf8.Valid(part) {
			break
		}
		line++
	}
	return encodingError{line, "Windows-1252"}
}

// skipToRecord passes over blanks, and the punctuation of an array of records.
func (r *jsonReader) skipToRecord() error {
	for len(r.text) > 0 || r.read() {
		b := r.text[0]
		switch {
		case b == '\n':
			r.line, r.indent = r.line+1, 0
		case b == ' ' || b == '\t':
			r.indent++
		case b == '\r' || b == ',':
		case b == '[' && !r.inArray, b == ']' && r.inArray:
			r.inArray = !r.inArray
		default:
			return nil
		}
		r.text = r.text[1:]
	}
	if r.inArray || r.readErr != io.EOF {
		return errTextEnds
	}
	return io.EOF
}

func (r *jsonReader) encode(dst []byte) ([]byte, string, error) {
	for {
		encoded, schema, err := r.encoder.encode(dst, r.text, r.readErr == io.EOF)
		if errors.Is(err, errTextEnds) && r.readErr == nil {
			if len(r.text) >= maxRecordText {
				return dst, "", avro.PastLimit("the size of a record", maxRecordText)
			}
			r.read()
			continue
		}
		if err != nil {
			return dst, "", err
		}
		rest := r.text[r.encoder.at:]
		if r.text[0] != '{' && !r.endsScalar(rest) {
			return dst, "", errors.New("this is not a JSON record")
		}
		err = r.checkEncoding(r.text[:r.encoder.at])
		r.text, r.line = rest, r.line+r.encoder.lines
		return encoded, schema, err
	}
}

// endsScalar keeps other text that starts with a number or a quote from giving a record.
func (r *jsonReader) endsScalar(rest []byte) bool {
	if len(rest) == 0 {
		return !r.inArray || r.readErr == nil
	}
	return rest[0] == '\n' || rest[0] == '\r' || r.inArray && (rest[0] == ',' || rest[0] == ']' || rest[0] == ' ')
}

// findRecord moves to the next line that opens an object at the depth of the damaged record.
// Deeper objects are parts of that record.
func (r *jsonReader) findRecord() {
	r.lost = false
	blanks, lineStart := 0, false
	for len(r.text) > 0 || r.read() {
		b := r.text[0]
		switch {
		case b == '\n':
			r.line, blanks, lineStart = r.line+1, 0, true
		case lineStart && (b == ' ' || b == '\t'):
			blanks++
		case lineStart && (b == '{' || bytes.HasPrefix(r.text, []byte(`"{`))) && (blanks == r.indent || blanks == 0):
			r.indent = blanks
			return
		default:
			lineStart = false
		}
		r.text = r.text[1:]
	}
	r.ended = true
}

// read adds to the text, and reports whether there was more.
func (r *jsonReader) read() bool {
	if r.readErr != nil {
		return false
	}
	// Doubling keeps the time linear, although a record is parsed anew after each read.
	if 2*len(r.text) > len(r.buffer) {
		r.buffer = slices.Grow(r.buffer[:0], 2*len(r.text))[:2*len(r.text)]
	}
	kept := copy(r.buffer, r.text)
	size := kept
	for size < min(len(r.buffer), maxRecordText) && r.readErr == nil {
		var n int
		n, r.readErr = r.file.Read(r.buffer[size:])
		size += n
	}
	r.text = r.buffer[:size]
	return size > kept
}
