package convert

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/decimal"
)

// ValidUTF8 has U+FFFD for each byte that is no UTF-8.
func ValidUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	text, _ = unicode.UTF8.NewDecoder().Bytes(text) // it replaces, and never fails
	return text
}

// plain reports whether text is ASCII with no control character, no quote and no special.
// It looks at eight bytes at a time, since nearly all text is plain.
func plain(text []byte, special byte) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; len(text) >= 8; text = text[8:] {
		// A subtraction sets a high bit where a byte is below what is subtracted.
		w := binary.LittleEndian.Uint64(text)
		if (w|(w-ones*' ')|((w^ones*'"')-ones)|((w^ones*uint64(special))-ones))&highs != 0 {
			return false
		}
	}
	for _, b := range text {
		if b < ' ' || b >= utf8.RuneSelf || b == '"' || b == special {
			return false
		}
	}
	return true
}

// AppendCSVCell appends text, with quotes if it is empty or needs them.
func AppendCSVCell(dst, text []byte) []byte {
	if len(text) == 0 {
		return append(dst, EmptyText...)
	}
	if plain(text, ',') {
		return append(dst, text...)
	}
	text = ValidUTF8(text)
	if !bytes.ContainsAny(text, ",\"\r\n") {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	for quote := bytes.IndexByte(text, '"'); quote >= 0; quote = bytes.IndexByte(text, '"') {
		dst, text = append(append(dst, text[:quote+1]...), '"'), text[quote+1:]
	}
	return append(append(dst, text...), '"')
}

// CutCSVCell takes the first cell off a line, with its quotes.
func CutCSVCell(line []byte) (cell, rest []byte, more bool) {
	end := bytes.IndexByte(line, ',')
	if end > 0 && line[0] == '"' {
		quoted := false
		end = slices.IndexFunc(line, func(b byte) bool {
			quoted = quoted != (b == '"')
			return b == ',' && !quoted
		})
	}
	if end < 0 {
		return line, nil, false
	}
	return line[:end], line[end+1:], true
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// appendJSONString escapes as the original does, which encoding/json cannot.
// It gives up once dst is longer than end, as escapes can make text six times as long.
func appendJSONString(dst, text []byte, end int) []byte {
	dst = append(dst, '"')
	if plain(text, '\\') {
		return append(append(dst, text...), '"')
	}
	for _, b := range ValidUTF8(text) {
		switch {
		case len(dst) > end:
			return dst
		case shortEscapes[b] != 0:
			dst = append(dst, '\\', shortEscapes[b])
		case b < ' ':
			dst = append(dst, '\\', 'u', '0', '0', '0'+b>>4, "0123456789ABCDEF"[b&15])
		default:
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}

// AppendText appends the bare text of a value of type t. Nulls, bytes and nested values have none, and stay unread.
func AppendText(dst []byte, d *avro.Decoder, t *avro.Type) []byte {
	switch t.Kind {
	case avro.String:
		return append(dst, d.Bytes()...)
	case avro.Int, avro.Long:
		return strconv.AppendInt(dst, d.Long(), 10)
	case avro.Float:
		return decimal.AppendFloat32(dst, d.Float())
	case avro.Double:
		return decimal.AppendFloat64(dst, d.Double())
	case avro.Boolean:
		return strconv.AppendBool(dst, d.Boolean())
	case avro.Enum:
		return append(dst, d.Symbol(t)...)
	}
	return dst
}
