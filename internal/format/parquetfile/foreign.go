package parquetfile

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	footer "github.com/parquet-go/parquet-go/format"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
)

const (
	maxForeignFields = 1 << 14
	maxForeignDepth  = 64
	avroSchemaKey    = "parquet.avro.schema"
)

// foreignSchema makes fields of the elements of another program's schema, which lists them depth first.
type foreignSchema struct {
	elements []footer.SchemaElement
	fromAvro bool // parquet-avro wrote it, as Connect's sinks do
	err      error
}

// element is a node of that schema.
type element struct {
	*footer.SchemaElement
	children []element
}

func foreignRoot(file *metadata) (*Field, error) {
	s := foreignSchema{elements: file.Schema}
	_, s.fromAvro = file.label(avroSchemaKey)
	if len(s.elements) > maxForeignFields {
		return nil, avro.PastLimit("the number of Parquet fields", maxForeignFields)
	}
	top := s.take(0)
	switch {
	case s.err != nil:
		return nil, s.err
	case len(top.children) == 0 && !slices.ContainsFunc(file.Groups, hasRows):
		return &Field{fieldType: fieldTypes["record"]}, nil
	case len(top.children) == 0:
		return nil, errors.New("the Parquet file has rows but no columns")
	}
	root := &Field{Type: "record", Members: s.members(top)}
	_, err := root.place(0, 0, 0)
	return root, err
}

func hasRows(group groupMetadata) bool { return group.Rows > 0 }

// take leaves out groups that have no columns, and so no values.
func (s *foreignSchema) take(depth int) element {
	e := element{SchemaElement: &s.elements[0]}
	s.elements = s.elements[1:]
	if depth > maxForeignDepth {
		s.err = avro.PastLimit("the nesting of the Parquet schema", maxForeignDepth)
	}
	for i := int32(0); i < e.NumChildren.V && !e.Type.Valid && s.err == nil; i++ {
		child := s.take(depth + 1)
		if child.Type.Valid || len(child.children) > 0 {
			e.children = append(e.children, child)
		}
	}
	return e
}

func (e element) is(repetition footer.FieldRepetitionType) bool {
	return e.RepetitionType.Valid && e.RepetitionType.V == repetition
}

func (e element) converted(types ...deprecated.ConvertedType) bool {
	return e.ConvertedType.Valid && slices.Contains(types, e.ConvertedType.V)
}

func (s *foreignSchema) members(group element) (members []*Field) {
	for _, child := range group.children {
		members = append(members, s.field(child))
	}
	return members
}

func (s *foreignSchema) field(e element) *Field {
	f := s.value(e)
	if e.is(footer.Repeated) {
		f = &Field{Type: "array", Members: []*Field{f}}
	}
	f.Name, f.Optional = e.Name, e.is(footer.Optional)
	if _, isNull := e.LogicalType.Value.(*footer.NullType); isNull && f.Optional && e.Type.Valid {
		return &Field{Name: e.Name, Type: "null", Optional: true}
	}
	if f.Type == unsignedLong && f.Optional {
		f.convert = appendUnsignedLong(1)
	}
	return f
}

// value gives the type of one value of an element, whatever its repetition.
func (s *foreignSchema) value(e element) *Field {
	if e.Type.Valid {
		return foreignLeaf(e)
	}
	_, isList := e.LogicalType.Value.(*footer.ListType)
	_, isMap := e.LogicalType.Value.(*footer.MapType)
	if inner := e.children[0]; len(e.children) == 1 && inner.is(footer.Repeated) {
		if isList || e.converted(deprecated.List) {
			return s.list(e.Name, inner)
		}
		if isMap || e.converted(deprecated.Map, deprecated.MapKeyValue) {
			return s.mapOf(inner)
		}
	}
	members := s.members(e)
	if s.fromAvro && areUnion(members) {
		return &Field{Type: "union", Members: members}
	}
	return &Field{Type: "record", Members: members}
}

// list follows the specification's rules for the forms that older writers use.
func (s *foreignSchema) list(name string, repeated element) *Field {
	isItem := len(repeated.children) != 1 || repeated.children[0].is(footer.Repeated) || repeated.Name == "array" || repeated.Name == name+"_tuple"
	if isItem {
		return &Field{Type: "array", Members: []*Field{s.value(repeated)}}
	}
	return &Field{Type: "array", Members: []*Field{s.field(repeated.children[0])}}
}

// mapOf gives a list of entries, unless the keys are text.
func (s *foreignSchema) mapOf(entry element) *Field {
	if entry.Type.Valid {
		return &Field{Type: "array", Members: []*Field{foreignLeaf(entry)}}
	}
	members := s.members(entry)
	if len(members) == 2 && members[0].Type == "string" && !members[0].Optional {
		return &Field{Type: "map", Members: members}
	}
	return &Field{Type: "array", Members: []*Field{{Type: "record", Members: members}}}
}

// areUnion recognises how parquet-avro writes a union, if Avro has room for its branches.
func areUnion(members []*Field) bool {
	seen := map[string]bool{}
	for i, member := range members {
		named := member.Type == "record" || member.Type == "fixed"
		if member.Name != "member"+strconv.Itoa(i) || !member.Optional || seen[member.Type] && !named ||
			member.Type == "union" || member.Type == "null" || member.Type == unsignedLong {
			return false
		}
		seen[member.Type] = true
	}
	return len(members) > 1
}

var convertedTypes = map[deprecated.ConvertedType]string{
	deprecated.UTF8: "string", deprecated.Enum: "string", deprecated.Json: "string", deprecated.Decimal: "decimal",
	deprecated.Date: "date", deprecated.TimeMillis: "time-millis", deprecated.TimeMicros: "time-micros",
	deprecated.TimestampMillis: "timestamp-millis", deprecated.TimestampMicros: "timestamp-micros",
	deprecated.Uint32: "unsigned", deprecated.Uint64: "unsigned", deprecated.Interval: "duration",
}

// annotation names what a column's values mean, mostly as fieldTypes does.
func annotation(e element) string {
	switch t := e.LogicalType.Value.(type) {
	case *footer.StringType, *footer.EnumType, *footer.JsonType:
		return "string"
	case *footer.DecimalType:
		return "decimal"
	case *footer.DateType:
		return "date"
	case *footer.TimeType:
		return "time-" + strings.ToLower(t.Unit.String())
	case *footer.TimestampType:
		if !t.IsAdjustedToUTC {
			return "local-timestamp-" + strings.ToLower(t.Unit.String())
		}
		return "timestamp-" + strings.ToLower(t.Unit.String())
	case *footer.UUIDType:
		return "uuid"
	case *footer.Float16Type:
		return "float16"
	case *footer.IntType:
		if !t.IsSigned && t.BitWidth >= 32 {
			return "unsigned"
		}
		return ""
	}
	if e.ConvertedType.Valid {
		return convertedTypes[e.ConvertedType.V]
	}
	return ""
}

// foreignLeaf gives the physical type, where the annotation is unknown or does not suit it.
func foreignLeaf(e element) *Field {
	f := &Field{Type: physicalTypes[e.Type.V].name}
	if f.Type == "fixed" {
		f.Size = int(e.TypeLength.V)
	}
	physical, meaning := fieldTypes[f.Type].kind, annotation(e)
	isInteger := physical == avro.Int || physical == avro.Long
	switch {
	case e.Type.V == footer.Int96:
		f.Type, f.convert = "timestamp-micros", appendInt96
	case meaning == "decimal" && (isInteger || physical == avro.Bytes || physical == avro.Fixed):
		f.Type, f.Precision, f.Scale = meaning, int(e.Precision.V), int(e.Scale.V)
		if t, ok := e.LogicalType.Value.(*footer.DecimalType); ok {
			f.Precision, f.Scale = int(t.Precision), int(t.Scale)
		}
		if isInteger {
			f.convert = appendIntegerDecimal
		}
	case meaning == "unsigned" && physical == avro.Int:
		f.Type, f.convert = "long", appendUnsignedInt
	case meaning == "unsigned" && physical == avro.Long:
		f.Type, f.convert = unsignedLong, appendUnsignedLong(0)
	case meaning == "float16" && f.Size == 2:
		f.Type, f.Size, f.convert = "float", 0, appendFloat16
	case meaning == "string" && physical == avro.Bytes, meaning == "uuid" && f.Size == uuidSize,
		meaning == "duration" && f.Size == durationSize, isInteger && fieldTypes[meaning].kind == physical:
		f.Type = meaning
	}
	return f
}

// appendInt96 gives Spark's and Impala's timestamps in microseconds, since nanoseconds
// would not reach the years 1 and 9999 that they use for "always".
func appendInt96(dst, value []byte) []byte {
	const julianDayOf1970 = 2_440_588
	nanos, days := integer(value[4:8])<<32|int64(binary.NativeEndian.Uint32(value)), integer(value[8:])-julianDayOf1970
	return binary.AppendVarint(dst, days*millisPerDay*1000+nanos/1000)
}

// appendIntegerDecimal gives the shortest two's complement, as Avro's writers do.
func appendIntegerDecimal(dst, value []byte) []byte {
	var data [8]byte
	binary.BigEndian.PutUint64(data[:], uint64(integer(value)))
	return convert.AppendBytes(dst, convert.Unpadded(data[:]))
}

func appendUnsignedInt(dst, value []byte) []byte {
	return binary.AppendVarint(dst, int64(binary.NativeEndian.Uint32(value)))
}

// unsignedLong is a long or, if it is too large for one, its digits.
const unsignedLong = "unsigned-long"

func unsignedLongType(optional bool) *avro.Type {
	branches := []*avro.Type{{Kind: avro.Null}, {Kind: avro.Long}, {Kind: avro.String, Logical: avro.LogicalJSON}}
	if !optional {
		branches = branches[1:]
	}
	return &avro.Type{Kind: avro.Union, Branches: branches}
}

// appendUnsignedLong takes the index of the long in the union.
func appendUnsignedLong(branch int64) func(dst, value []byte) []byte {
	return func(dst, value []byte) []byte {
		number := integer(value)
		if number >= 0 {
			return binary.AppendVarint(binary.AppendVarint(dst, branch), number)
		}
		return convert.AppendBytes(binary.AppendVarint(dst, branch+1), strconv.AppendUint(nil, uint64(number), 10))
	}
}

func appendFloat16(dst, value []byte) []byte {
	half := binary.LittleEndian.Uint16(value)
	exponent, fraction := int(half>>10&31), float64(half&1023)
	var size float64
	switch {
	case exponent == 0:
		size = math.Ldexp(fraction, -24)
	case exponent < 31:
		size = math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		size = math.Inf(1)
	default:
		size = math.NaN()
	}
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(size))|uint32(half>>15)<<31)
}
