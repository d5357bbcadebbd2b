package parquetfile

import (
	"encoding/binary"
	"io"
	"slices"
	"sync"

	footer "github.com/parquet-go/parquet-go/format"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
)

// columnReader reads one column of a row group, a page at a time. It takes values straight
// from the arrays of a decoded page, which is several times as fast as the library's values.
type columnReader struct {
	chunk
	*decodedPage // nil at the end
	// values are the page's own, or the dictionary.
	values           pageValues
	at, count, taken int
	// runEnd is where the last value that was taken stops repeating, once that is known.
	runEnd int
}

// decodedPage is reused for page after page.
type decodedPage struct {
	// The levels, each of which is empty if all are zero.
	repetitions, definitions []byte
	own, dictionary          pageValues
	// indexes are empty, or say for each value which of own or of the dictionary it is.
	indexes        []int32
	usesDictionary bool
}

var decodedPages = sync.Pool{New: func() any { return new(decodedPage) }}

// pageValues stand side by side, and numbers in the machine's byte order. Booleans are bits.
type pageValues struct {
	data    []byte
	offsets []uint32
}

func (c *columnReader) repetition() int {
	if len(c.repetitions) == 0 {
		return 0
	}
	return int(c.repetitions[c.at])
}

func (c *columnReader) definition() int {
	if len(c.definitions) == 0 {
		return 0
	}
	return int(c.definitions[c.at])
}

// position gives where a value stands that is so many ahead of the next.
func (c *columnReader) position(ahead int) int {
	if len(c.indexes) > 0 {
		return int(c.indexes[c.taken+ahead])
	}
	return c.taken + ahead
}

// repeats counts the values that follow the last and have its index.
func (c *columnReader) repeats() int {
	c.runEnd = max(c.runEnd, c.taken)
	for c.runEnd < len(c.indexes) && c.indexes[c.runEnd] == c.indexes[c.taken-1] {
		c.runEnd++
	}
	return c.runEnd - c.taken
}

// appendNext appends the next value that is not null, but gives up once dst is too long for a row.
// It panics if the page is damaged, as the library does.
func (c *columnReader) appendNext(dst []byte, f *Field) []byte {
	i := c.position(0)
	c.taken++
	var value []byte
	data := c.values.data
	switch c.physical {
	case footer.Double:
		return binary.LittleEndian.AppendUint64(dst, binary.NativeEndian.Uint64(data[8*i:]))
	case footer.Float:
		return binary.LittleEndian.AppendUint32(dst, binary.NativeEndian.Uint32(data[4*i:]))
	case footer.Boolean:
		return append(dst, data[i/8]>>(i%8)&1)
	case footer.ByteArray:
		value = data[c.values.offsets[i]:c.values.offsets[i+1]]
	default:
		value = data[i*c.size : (i+1)*c.size]
	}
	switch {
	case f.convert != nil:
		return f.convert(dst, value)
	case f.kind == avro.Int || f.kind == avro.Long:
		return binary.AppendVarint(dst, integer(value))
	case len(dst) > convert.MaxRowSize:
		return dst
	case f.kind == avro.Fixed:
		return append(dst, value...)
	}
	return convert.AppendBytes(dst, value)
}

// integer reads an INT32 or an INT64.
func integer(data []byte) int64 {
	if len(data) == 4 {
		return int64(int32(binary.NativeEndian.Uint32(data)))
	}
	return int64(binary.NativeEndian.Uint64(data))
}

func (c *columnReader) start(of chunk) {
	*c = columnReader{chunk: of, decodedPage: decodedPages.Get().(*decodedPage)}
	c.dictionary.data, c.dictionary.offsets = c.dictionary.data[:0], c.dictionary.offsets[:0]
}

// turnPage moves to the next page that has values, if there is one.
func (c *columnReader) turnPage(stored io.ReaderAt) (err error) {
	for err == nil && c.decodedPage != nil && c.at == c.count {
		if len(c.pages) == 0 {
			decodedPages.Put(c.decodedPage)
			*c = columnReader{}
			return nil
		}
		c.at, c.count, c.taken, c.runEnd = 0, 0, 0, 0
		c.count, err = c.readPage(stored, c.decodedPage)
		c.values = c.own
		if c.usesDictionary {
			c.values = c.dictionary
		}
		c.values.data = slices.Clip(c.values.data) // what follows is of an earlier page
	}
	return err
}
