package parquetfile

import (
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	footer "github.com/parquet-go/parquet-go/format"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
)

// Field is a node of a file's schema. Its JSON is the layout's signature, and says
// what Parquet's own schema cannot: which groups are unions.
type Field struct {
	Name string `json:"name,omitempty"`
	// Type is a key of fieldTypes.
	Type      string `json:"type"`
	Optional  bool   `json:"optional,omitempty"`
	Size      int    `json:"size,omitempty"` // of fixed bytes
	Precision int    `json:"precision,omitempty"`
	Scale     int    `json:"scale,omitempty"`
	// Members are a record's fields, a union's branches, an array's item, or a map's key and value.
	Members []*Field `json:"members,omitempty"`
	// ID is Iceberg's, or 0.
	ID int `json:"-"`

	fieldType
	first, end int // the range of its columns
	// defined is the definition level at which it is present, and repeated the repetition level of its items.
	defined, repeated int

	// convert appends a value of another program's file whose type Avro lacks.
	convert func(dst, value []byte) []byte

	// Only an encoder's fields know their source.
	source *convert.Plan
	// branches has, if the source is a union, what each of its branches becomes.
	branches []unionBranch
}

type unionBranch struct {
	null   bool
	member int
}

type fieldType struct {
	kind avro.Kind // how its values stand in a row
	node parquet.Node
	// min and max bound the integers that other programs can read as this type.
	min, max int64
}

const (
	millisPerDay = 24 * 60 * 60 * 1000
	// maxMillis is the last time that readers can hold, as they count microseconds.
	maxMillis = math.MaxInt64 / 1000
)

// fieldTypes holds Avro's types and logical types by their names, and "json".
var fieldTypes = map[string]fieldType{
	"record": {kind: avro.Record},
	"union":  {kind: avro.Union},
	"array":  {kind: avro.Array},
	"map":    {kind: avro.Map},

	"null":     {kind: avro.Null, node: parquet.Leaf(nullType{parquet.Int32Type})},
	"boolean":  {kind: avro.Boolean, node: parquet.Leaf(parquet.BooleanType)},
	"int":      {avro.Int, parquet.Leaf(parquet.Int32Type), math.MinInt32, math.MaxInt32},
	"long":     {avro.Long, parquet.Leaf(parquet.Int64Type), math.MinInt64, math.MaxInt64},
	"float":    {kind: avro.Float, node: parquet.Leaf(parquet.FloatType)},
	"double":   {kind: avro.Double, node: parquet.Leaf(parquet.DoubleType)},
	"bytes":    {kind: avro.Bytes, node: parquet.Encoded(parquet.Leaf(shortBounds{parquet.ByteArrayType}), &parquet.Plain)},
	"string":   {kind: avro.String, node: parquet.Encoded(parquet.Leaf(shortBounds{parquet.String().Type()}), &parquet.RLEDictionary)},
	"json":     {kind: avro.String, node: parquet.Encoded(parquet.Leaf(shortBounds{parquet.JSON().Type()}), &parquet.Plain)},
	"fixed":    {kind: avro.Fixed},
	"decimal":  {kind: avro.Bytes}, // or Fixed, if it has a size
	"uuid":     {kind: avro.Fixed, node: parquet.UUID()},
	"duration": {kind: avro.Fixed, node: parquet.IntervalNode()},

	// Only other programs' files have this type.
	unsignedLong: {kind: avro.Long, node: parquet.Leaf(parquet.Int64Type)},

	"date":                   {avro.Int, parquet.Date(), math.MinInt32, math.MaxInt32},
	"time-millis":            {avro.Int, parquet.TimeAdjusted(parquet.Millisecond, false), 0, millisPerDay - 1},
	"time-micros":            {avro.Long, parquet.TimeAdjusted(parquet.Microsecond, false), 0, millisPerDay*1000 - 1},
	"timestamp-millis":       {avro.Long, parquet.Timestamp(parquet.Millisecond), -maxMillis, maxMillis},
	"timestamp-micros":       {avro.Long, parquet.Timestamp(parquet.Microsecond), math.MinInt64, math.MaxInt64},
	"timestamp-nanos":        {avro.Long, parquet.Timestamp(parquet.Nanosecond), math.MinInt64, math.MaxInt64},
	"local-timestamp-millis": {avro.Long, parquet.TimestampAdjusted(parquet.Millisecond, false), -maxMillis, maxMillis},
	"local-timestamp-micros": {avro.Long, parquet.TimestampAdjusted(parquet.Microsecond, false), math.MinInt64, math.MaxInt64},
	"local-timestamp-nanos":  {avro.Long, parquet.TimestampAdjusted(parquet.Nanosecond, false), math.MinInt64, math.MaxInt64},
}

// hasBranches tells that it is a union in Avro even when it is not optional.
func (f *Field) hasBranches() bool { return f.kind == avro.Union || f.Type == unsignedLong }

// firstBranch is the index that a union's first member has in a row.
func (f *Field) firstBranch() int {
	if f.Optional {
		return 1
	}
	return 0
}

func (f *Field) appendNull(row []byte) []byte {
	if f.kind == avro.Null { // which is no union, and takes no bytes
		return row
	}
	return append(row, Absent)
}

// isWideDecimal tells a decimal that takes more than 128 bits. DuckDB misreads it unless it
// is padded to its full width, which earlier releases did not do: its padding means nothing.
func isWideDecimal(precision int) bool { return precision > maxDecimalDigits/2 }

// place gives the field and its members their columns and levels, and returns its node.
func (f *Field) place(column, defined, repeated int) (parquet.Node, error) {
	var known bool
	f.fieldType, known = fieldTypes[f.Type]
	if !known || !f.wellFormed() {
		return nil, fmt.Errorf("field %.80q is not a valid %.80q", f.Name, f.Type)
	}
	if f.Optional {
		defined++
	}
	f.first, f.end, f.defined = column, column, defined
	if f.kind == avro.Array || f.kind == avro.Map {
		defined, repeated = defined+1, repeated+1
	}
	f.repeated = repeated

	var members []parquet.Field
	for _, member := range f.Members {
		node, err := member.place(f.end, defined, repeated)
		if err != nil {
			return nil, err
		}
		if member.ID > 0 {
			node = parquet.FieldID(node, member.ID)
		}
		members, f.end = append(members, groupMember{node, member.Name}), member.end
	}
	if len(members) == 0 {
		f.end++
	}
	if f.Size > 0 {
		f.kind = avro.Fixed
	}
	if f.Optional {
		return parquet.Optional(f.requiredNode(members)), nil
	}
	return f.requiredNode(members), nil
}

// wellFormed checks what the walks over a row rely on, since a field may come from a file.
func (f *Field) wellFormed() bool {
	for _, member := range f.Members {
		if member == nil || f.kind == avro.Union && !member.Optional {
			return false
		}
	}
	if f.Type != "decimal" && (f.Size > 0) != (f.kind == avro.Fixed) {
		return false
	}
	switch f.kind {
	case avro.Record, avro.Union:
		return len(f.Members) > 0
	case avro.Array:
		return len(f.Members) == 1
	case avro.Map:
		return len(f.Members) == 2 && f.Members[0].Type == "string" && !f.Members[0].Optional
	case avro.Null:
		return len(f.Members) == 0 && f.Optional
	}
	return len(f.Members) == 0 && (f.kind != avro.Fixed || f.node == nil || f.Size == f.node.Type().Length())
}

func (f *Field) requiredNode(members []parquet.Field) parquet.Node {
	switch f.Type {
	case "record", "union":
		return orderedGroup{members: members}
	case "array":
		return parquet.List(members[0])
	case "map":
		return parquet.Map(members[0], members[1])
	case "fixed":
		return parquet.Leaf(parquet.FixedLenByteArrayType(f.Size))
	case "decimal":
		if f.Size > 0 {
			return parquet.Decimal(f.Scale, f.Precision, parquet.FixedLenByteArrayType(f.Size))
		}
		return parquet.Encoded(parquet.Decimal(f.Scale, f.Precision, parquet.ByteArrayType), &parquet.Plain)
	}
	return f.node
}

// nullType is the type of a column that is always null. The library's own
// has no physical type to put in a column chunk.
type nullType struct{ parquet.Type }

func (nullType) LogicalType() *footer.LogicalType { return parquet.NullType.LogicalType() }

func (nullType) ConvertedType() *deprecated.ConvertedType { return nil }
