package transcode

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/decimal"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/parquetfile"
)

// scalar reads the text of one cell as a value of one type.
type scalar struct {
	t        *avro.Type
	kind     format.CellKind
	readable bool
	isPadded bool
	// isAmbiguous says that the type is a union with more than one branch beside null.
	isAmbiguous bool
	// holdsText says that it is a union with a branch for empty text.
	holdsText bool
	// usual is as [convert.Usual] gives it, for a cell that may hold a value of that kind.
	usual avro.Kind
}

func (p *planner) newScalar(t *avro.Type, n *shapeNode) scalar {
	s := scalar{t: t, readable: p.ReadableValues, isPadded: p.padsDecimals}
	s.isAmbiguous = len(slices.DeleteFunc(slices.Clone(t.Branches), isNull)) > 1
	switch {
	case !p.JSON:
		s.kind = format.Untyped
		s.holdsText = slices.ContainsFunc(t.Branches, func(b *avro.Type) bool { return b.Kind == avro.Bytes || b.Kind == avro.String && !b.HoldsJSON() })
	case n.key[0] == nullShape:
		s.kind = format.Null
	case n.key[0] == stringShape:
		s.kind = format.String
	default:
		s.kind = format.Literal
	}
	usual := convert.Usual(t)
	if s.kind == format.Untyped || s.kind == format.String && usual == avro.String || s.kind == format.Literal && usual != avro.String {
		s.usual = usual
	}
	return s
}

// append reports whether the text fits. With exactly, a number must also be spelled as we print it. It tries the usual values first.
func (s *scalar) append(dst, text []byte, exactly bool) (_ []byte, fits bool) {
	usual := dst
	if s.t.Kind == avro.Union {
		usual = append(usual, convert.SecondBranch)
	}
	switch {
	case s.usual == avro.String && len(text) > 0:
		return convert.AppendBytes(usual, text), true
	case s.usual == avro.Double && !exactly:
		if v, ok := decimal.ParseFloat64(text); ok {
			return appendDouble(usual, v), true
		}
	case s.usual == avro.Float && !exactly:
		if v, ok := decimal.ParseFloat32(text); ok {
			return binary.LittleEndian.AppendUint32(usual, math.Float32bits(v)), true
		}
	}
	return s.appendAny(dst, text, exactly)
}

func (s *scalar) appendAny(dst, text []byte, exactly bool) (_ []byte, fits bool) {
	if s.t.Kind != avro.Union {
		return s.appendAs(s.t, dst, text, exactly)
	}
	if s.isNull(text) && (isNothing(text) || !s.holdsText) {
		branch := slices.IndexFunc(s.t.Branches, isNull)
		if branch >= 0 {
			return binary.AppendVarint(dst, int64(branch)), true
		}
	}
	encoded, fits := s.appendBranch(dst, text, exactly || s.isAmbiguous)
	if fits || exactly {
		return encoded, fits
	}
	return s.appendBranch(dst, text, false)
}

func (s *scalar) isNull(text []byte) bool {
	return s.kind == format.Null || s.kind == format.Untyped && len(text) == 0
}

func (s *scalar) appendBranch(dst, text []byte, exactly bool) (_ []byte, fits bool) {
	for i, branch := range s.t.Branches {
		encoded, fits := s.appendAs(branch, binary.AppendVarint(dst, int64(i)), text, exactly)
		if fits && !isNull(branch) {
			return encoded, true
		}
	}
	return dst, false
}

func (s *scalar) appendAs(t *avro.Type, dst, text []byte, exactly bool) (_ []byte, fits bool) {
	if t.Logical == "" || t.Kind == avro.String {
		return s.appendRaw(t, dst, text, exactly)
	}
	// Where the settings are not known, the other form is tried too.
	raw, fits := s.appendRaw(t, dst, text, exactly)
	if fits && !s.readable {
		return raw, true
	}
	parsed, isReadable := convert.ParseLogical(dst, text, t)
	if isReadable && s.kind != format.Null {
		return parsed, true
	}
	return s.appendRaw(t, dst, text, exactly)
}

func (s *scalar) appendRaw(t *avro.Type, dst, text []byte, exactly bool) (_ []byte, fits bool) {
	mayBeText := s.kind == format.Untyped || s.kind == format.String
	mayBeLiteral := s.kind == format.Untyped || s.kind == format.Literal
	switch t.Kind {
	case avro.Null:
		return dst, s.isNull(text)
	case avro.String:
		if t.Logical == avro.LogicalJSON {
			return convert.AppendBytes(dst, text), mayBeLiteral && (t.Precision == 0 || json.Valid(text))
		}
		return convert.AppendBytes(dst, text), mayBeText
	case avro.Enum:
		index := slices.Index(t.Symbols, string(text))
		return binary.AppendVarint(dst, int64(index)), mayBeText && index >= 0
	case avro.Boolean:
		isTrue := string(text) == "true"
		return convert.AppendBoolean(dst, isTrue), mayBeLiteral && (isTrue || string(text) == "false")
	case avro.Int, avro.Long:
		v, err := strconv.ParseInt(string(text), 10, 64)
		fits = mayBeLiteral && err == nil && isPlainNumber(text) && (t.Kind == avro.Long || v == int64(int32(v)))
		return binary.AppendVarint(dst, v), fits
	case avro.Float, avro.Double:
		return s.appendNumber(t.Kind, dst, text, exactly)
	case avro.Bytes, avro.Fixed:
		data, err := base64.RawStdEncoding.Strict().AppendDecode(nil, bytes.TrimRight(text, "="))
		fits = mayBeText && err == nil && !bytes.ContainsAny(text, "\r\n")
		if t.Kind == avro.Fixed {
			return append(dst, data...), fits && len(data) == t.Size
		}
		if s.isPadded && parquetfile.PadsDecimal(t) && len(data) == parquetfile.WideDecimalSize {
			data = convert.Unpadded(data)
		}
		return convert.AppendBytes(dst, data), fits
	}
	return dst, false
}

// isPlainNumber leaves out what strconv takes but no writer prints, such as "007", "+31", "0x1p2" and "inf".
func isPlainNumber(text []byte) bool {
	if len(text) > 1 && text[0] == '-' {
		text = text[1:]
	}
	return text[0]-'1' <= 8 || text[0] == '0' && (len(text) == 1 || text[1] == '.')
}

func (s *scalar) appendNumber(kind avro.Kind, dst, text []byte, exactly bool) (_ []byte, fits bool) {
	v, fits := s.parseNumber(text)
	var buffer [32]byte
	if kind == avro.Double {
		return appendDouble(dst, v), fits && (!exactly || bytes.Equal(text, decimal.AppendFloat64(buffer[:0], v)))
	}
	single := float32(v)
	if fits && !bytes.Equal(text, decimal.AppendFloat32(buffer[:0], single)) {
		// Rounding twice may be one off. And a double that stands in this column must not lose digits.
		rounded, _ := strconv.ParseFloat(string(text), 32)
		single = float32(rounded)
		printed := decimal.AppendFloat32(buffer[:0], single)
		again, _ := strconv.ParseFloat(string(printed), 64)
		fits = bytes.Equal(text, printed) || !exactly && (again == v || rounded == v)
	}
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(single)), fits
}

func (s *scalar) parseNumber(text []byte) (v float64, fits bool) {
	if s.kind == format.Null || len(text) == 0 {
		return 0, false
	}
	if s.kind != format.String {
		v, fits = decimal.ParseFloat64(text)
		if fits {
			return v, true
		}
	}
	v, err := strconv.ParseFloat(string(text), 64)
	switch string(text) {
	case "NaN", "Infinity", "-Infinity":
		return v, true
	}
	// A whole number may have more digits than a double holds, and in CSV "12e45" is more likely a code.
	return v, err == nil && (s.kind == format.Literal || s.kind == format.Untyped && isPlainNumber(text)) &&
		(bytes.IndexByte(text, '.') >= 0 || s.kind == format.Literal && bytes.ContainsAny(text, "eE"))
}
