package parquetfile

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
)

const (
	// maxDepth is low, since DuckDB's time doubles with every level of nested lists.
	maxDepth   = 16
	maxColumns = 2048
	// maxDecimalDigits is what 256 bits hold, the widest decimal that readers know.
	maxDecimalDigits = 76
	// WideDecimalSize is the bytes of those 256 bits.
	WideDecimalSize = 32
	durationSize    = 12
	uuidSize        = 16
)

// typeName gives the key of fieldTypes for a type that has no logical one.
func typeName(kind avro.Kind) string {
	if kind == avro.Enum {
		return "string"
	}
	return kind.String()
}

// planner chooses the fields for a schema. A record, array or map that Parquet
// cannot express becomes one column of JSON.
type planner struct {
	// raw leaves out logical types and widens ints, so that any value fits.
	raw     bool
	depth   int
	columns int
	within  []*avro.Type
}

// planLayout flattens the deepest levels to JSON until the columns are few enough:
// a short schema that reuses its types can stand for any number of them.
func planLayout(root *convert.Plan, raw bool) (*Layout, error) {
	for depth := maxDepth; ; depth-- {
		p := planner{raw: raw, depth: depth}
		field := p.field("", root)
		if p.columns <= maxColumns {
			return newLayout(field)
		}
	}
}

func (p *planner) field(name string, source *convert.Plan) *Field {
	if source.Kind == avro.Union {
		return p.union(name, source)
	}
	f := &Field{Name: name, Type: typeName(source.Kind), source: source}
	switch {
	case source.Kind < avro.Record:
		p.leaf(f, source.Type)
	case !p.expressible(source):
		f.Type = "json"
	default:
		p.within = append(p.within, source.Type)
		f.Members = p.members(source)
		p.within = p.within[:len(p.within)-1]
		return f
	}
	p.columns++
	return f
}

func (p *planner) members(source *convert.Plan) (members []*Field) {
	switch source.Kind {
	case avro.Array:
		return []*Field{p.field("", source.Elem)}
	case avro.Map:
		p.columns++
		return []*Field{{Type: "string"}, p.field("", source.Elem)}
	}
	for _, field := range source.Fields {
		if !field.Excluded {
			members = append(members, p.field(field.Name, field.Plan))
		}
	}
	return members
}

func (p *planner) expressible(source *convert.Plan) bool {
	if len(p.within) >= p.depth || p.columns > maxColumns || source.Excluded || slices.Contains(p.within, source.Type) || source.ItemsDiffer() {
		return false
	}
	names := map[string]bool{}
	for _, field := range source.Fields {
		if field.Excluded {
			continue
		}
		if field.Name == "" || names[field.Name] {
			return false
		}
		names[field.Name] = true
	}
	return source.Kind != avro.Record || len(names) > 0
}

// union gives a group of optional members, or the only type besides null.
func (p *planner) union(name string, source *convert.Plan) *Field {
	f := &Field{Type: "union"}
	branches := []unionBranch{}
	var nullable bool
	taken := map[string]bool{}
	for _, branch := range source.Branches {
		if branch.Kind == avro.Null {
			branches, nullable = append(branches, unionBranch{null: true}), true
			continue
		}
		member := p.field(unionMemberName(branch.Type, len(f.Members), taken), branch)
		member.Optional = true
		branches, f.Members = append(branches, unionBranch{member: len(f.Members)}), append(f.Members, member)
	}
	switch len(f.Members) {
	case 0:
		p.columns++
		f.Type, nullable = "null", true
	case 1:
		f = f.Members[0]
	}
	f.Name, f.Optional, f.branches = name, nullable, branches
	return f
}

// unionMemberName is the type's name without its namespace, made unique in any letter case.
func unionMemberName(t *avro.Type, index int, taken map[string]bool) string {
	name := t.Name[strings.LastIndexByte(t.Name, '.')+1:]
	if name == "" {
		name = typeName(t.Kind)
	}
	for taken[strings.ToLower(name)] {
		name += "_" + strconv.Itoa(index)
	}
	taken[strings.ToLower(name)] = true
	return name
}

func (p *planner) leaf(f *Field, t *avro.Type) {
	f.Optional, f.Size = t.Kind == avro.Null, t.Size
	switch {
	case t.Kind == avro.Fixed && t.Size == 0:
		f.Type = "bytes"
	case t.HoldsJSON():
		f.Type = "json"
	case p.raw && t.Kind == avro.Int:
		f.Type = "long"
	case p.raw:
	case t.Logical == "decimal" && validDecimal(t):
		f.Type, f.Precision, f.Scale = t.Logical, t.Precision, t.Scale
		if isWideDecimal(f.Precision) && f.Size != WideDecimalSize {
			f.Size = 0 // so that it can be padded
		}
	case t.Logical == "uuid" && t.Size == uuidSize, t.Logical == "duration" && t.Size == durationSize,
		(t.Kind == avro.Int || t.Kind == avro.Long) && fieldTypes[t.Meaning()].kind == t.Kind:
		f.Type = t.Meaning()
	}
}

func validDecimal(t *avro.Type) bool {
	if t.Precision < 1 || t.Precision > maxDecimalDigits || t.Scale < 0 || t.Scale > t.Precision {
		return false
	}
	digits := int(float64(8*t.Size-1) * math.Log10(2))
	return t.Kind == avro.Bytes || t.Kind == avro.Fixed && t.Precision <= digits && t.Size <= decimalSize(t.Precision)
}

// PadsDecimal tells a type whose values a file has in [WideDecimalSize] bytes, however few they need.
func PadsDecimal(t *avro.Type) bool {
	return t.Kind == avro.Bytes && t.Logical == "decimal" && isWideDecimal(t.Precision) && t.Precision <= maxDecimalDigits
}

// decimalSize is the most bytes that readers take for a decimal of that precision.
func decimalSize(precision int) int {
	if isWideDecimal(precision) {
		return WideDecimalSize
	}
	return 16
}
