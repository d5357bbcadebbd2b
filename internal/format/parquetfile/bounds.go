package parquetfile

import (
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
)

// shortBoundSize is about how much of a value goes into a column's statistics.
const shortBoundSize = 256

// shortBounds is a type of text or bytes whose statistics stay small. The library would keep
// the least and greatest value whole, which triples a file of one audio clip. Its option to
// leave them out writes empty bounds to the page index, on which readers would skip rows.
type shortBounds struct{ parquet.Type }

func (t shortBounds) NewColumnBuffer(column, values int) parquet.ColumnBuffer {
	return shortBoundsBuffer{t.Type.NewColumnBuffer(column, values)}
}

func (t shortBounds) NewDictionary(column, values int, data encoding.Values) parquet.Dictionary {
	return shortBoundsDictionary{t.Type.NewDictionary(column, values, data)}
}

type shortBoundsDictionary struct{ parquet.Dictionary }

func (d shortBoundsDictionary) Type() parquet.Type { return shortBounds{d.Dictionary.Type()} }

type shortBoundsBuffer struct{ parquet.ColumnBuffer }

func (b shortBoundsBuffer) Page() parquet.Page { return shortBoundsPage{b.ColumnBuffer.Page()} }

type shortBoundsPage struct{ parquet.Page }

func (p shortBoundsPage) Bounds() (least, greatest parquet.Value, ok bool) {
	if words, data := p.Dictionary(), p.Data(); words != nil && p.NumValues() > 0 { // the library would compare each value of a run
		least, greatest = words.Bounds(slices.Compact(slices.Clone(data.Int32())))
		ok = true
	} else {
		least, greatest, ok = p.Page.Bounds()
	}
	return shortenBound(least, 0), shortenBound(greatest, 1), ok
}

// shortenBound ends a long value at the last byte of a character, so that text stays valid when that is raised.
func shortenBound(bound parquet.Value, raise byte) parquet.Value {
	data := bound.ByteArray()
	for i := shortBoundSize; i < len(data); i++ {
		endsCharacter := data[i] > 0x7f && data[i] < 0xbf && i+1 < len(data) && utf8.RuneStart(data[i+1])
		if data[i] < 0x7f || endsCharacter {
			return parquet.ByteArrayValue(append(slices.Clone(data[:i]), data[i]+raise))
		}
	}
	return bound
}
